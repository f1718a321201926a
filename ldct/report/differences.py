"""Each slice's scores, and the differences between methods with their paired intervals."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from ldct.evaluation import interval_unit
from ldct.report.measures import METHOD
from ldct.report.results import Results
from ldct.report.tables import Column, Table
from ldct.trial import Gap, Scored, Trial, lead, select_scored


def _gap(key: str, one: Scored, other: Scored, name: str = "") -> dict[str, float]:
    gap = Gap.of(lead(key, one, other))
    return {name or key: gap.value, f"{name or key}_ci": gap.ci}


def add_differences(
    results: Results, name: str, setting: str, scored: Sequence[Scored], trial: Trial, measures: Sequence[Column]
) -> None:
    """The methods are ranked by the first of the `measures`."""
    results.per_slice += [row for one in scored for row in one.per_slice]
    main, unit = measures[0], interval_unit(trial.data)
    ranked = sorted(
        select_scored(scored), key=lambda one: one.row.get(main.key, np.nan), reverse=main.better == "higher"
    )
    beyond = "" if unit == "patients" else ", so it says nothing of other patients"
    caption = (
        f"All are scored on the same slices, and ± is the 95% interval of their difference over {unit}{beyond}. "
        f"A difference smaller than it may be chance. {setting}"
    )
    rows: list[dict[str, Any]] = []
    for one, following in zip_longest(ranked, ranked[1:]):
        rows.append({"method": one.label} | _gap(main.key, one, trial.input, "gain"))
        if following:
            rows[-1] |= {"next": following.label} | _gap(main.key, one, following, "lead")
    columns = [
        METHOD,
        Column("gain", "Less the input", main.digits, main.better, f"Its {main.heading} less the input's."),
        Column("lead", "Less the next", main.digits, "", f"Its {main.heading} less that of the row below."),
    ]
    results.add_table(Table(f"{name}_differences", f"Paired differences in {main.heading}", caption, columns, rows))
    pairs = [
        {"method": one.label, "other": other.label}
        | {key: value for column in measures for key, value in _gap(column.key, one, other).items()}
        for one, other in combinations(ranked, 2)
    ]
    columns = [METHOD, Column("other", "Less"), *(replace(column, better="", about="") for column in measures)]
    results.add_table(Table(f"{name}_pairs", "Every pair of methods", caption, columns, pairs, folded=True))
