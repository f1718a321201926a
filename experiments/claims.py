"""Verdicts on the papers' claims."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.study import Study
from ldct.report.about import FEWEST_SLICES
from ldct.report.results import Results
from ldct.report.tables import Column, Table, filled
from ldct.trial import Gap, Scored, lead
from ldct_core.hu import Array

HELD, FAILED, OPEN = "held", "did not hold", "inconclusive"
COLUMNS = [
    Column("claim", "The paper's claim"),
    Column("gap", "Gap in its favour", 3, about="With its paired 95% interval. Above 0 bears it out.", paired=True),
    Column("gap_spread", "Over seeds", 3, about="The gap's standard deviation."),
    Column("gap_checkpoint_spread", "Over checkpoints", 3, about="The same over the last checkpoints of last weights."),
    Column("measure", "Measure"),
    Column("verdict", "Verdict"),
    Column("why", "Why"),
]
# A claim, its measure, and its gaps as `Scored.estimates`: or those against each of several rivals, by name.
Claim = tuple[str, str, Array | Mapping[str, Array]]


def leads(key: str, ahead: Scored, others: Sequence[Scored]) -> dict[str, Array]:
    return {other.label: lead(key, ahead, other) for other in others if other is not ahead}


def obstacle(study: Study, recipe: str) -> str:
    """Why this run can give no verdict at all, if it cannot."""
    reasons = (
        (study.budget == "smoke", "a smoke run"),
        (recipe != "paper", "not the paper's recipe"),
        (study.changed, "changed settings"),
        (study.data.simulated, "simulated data"),
        (len(study.test.low) < FEWEST_SLICES, f"only {len(study.test.low)} test slices"),
    )
    return next((reason for applies, reason in reasons if applies), "")


def verdict(gap: Gap) -> tuple[str, str]:
    if not gap.is_complete:
        return OPEN, "a run failed, or it was not measured"
    if np.isnan(gap.spread) and np.isnan(gap.checkpoint_spread):
        return OPEN, "one seed"
    if not abs(gap.value) > gap.ci:
        return OPEN, "within the paired interval"
    for spread, over in ((gap.spread, "seeds"), (gap.checkpoint_spread, "the last checkpoints")):
        if abs(gap.value) <= spread:
            return OPEN, f"within the spread of {over}"
    return HELD if gap.value > 0 else FAILED, "beyond the interval and the spread"


def decisive(gaps: Mapping[str, Gap]) -> str:
    """The rival against whom a claim fares worst: it holds only if it does against all."""
    return min(gaps, key=lambda rival: ((FAILED, OPEN, HELD).index(verdict(gaps[rival])[0]), gaps[rival].value))


def add_claims(results: Results, study: Study, claims: Sequence[Claim], recipe: str = "") -> None:
    """`recipe` is the caption's, for a table whose rows each have their own."""
    rows: list[dict[str, Any]] = []
    for claim, measure, estimates in claims:
        gaps = {
            name: Gap.of(own)
            for name, own in (estimates if isinstance(estimates, Mapping) else {"": estimates}).items()
        }
        gap, reason = gaps[rival := decisive(gaps)], obstacle(study, "paper" if recipe else study.recipe)
        outcome, why = (OPEN, reason) if reason else verdict(gap)
        row = {"claim": claim, "gap": gap.value, "gap_ci": gap.ci, "measure": measure, "verdict": outcome, "why": why}
        rows.append(row | ({"gap_spread": gap.spread} if study.seeds[1:] else {}))
        rows[-1] |= {} if np.isnan(gap.checkpoint_spread) else {"gap_checkpoint_spread": gap.checkpoint_spread}
        rows[-1] |= {"measure": f"{measure}, against {rival}, the hardest of {len(gaps)}"} if rival else {}
    caption = study.setting(recipe, around=False)
    results.add_table(Table(f"{results.name}_claims", "Claims", caption, filled(COLUMNS, rows), rows))
