"""How the commands that write scans end."""

import sys
from pathlib import Path

from data_prep.inventory import Inventory
from data_prep.rewrite import Outcome
from data_prep.series import Verdict
from ldct_core.errors import PARTLY_DONE, REFUSED


def conclude(outcome: Outcome, inventory: Inventory, output: Path) -> int:
    for path, reason in outcome.failures.items():
        print(f"error: {path}: {reason}", file=sys.stderr)
    parts = [f"Wrote {outcome.written} slices of {len(outcome.series)} series to {output}"]
    if outcome.already_done:
        parts.append(f"{outcome.already_done} were already done")
    if others := len(inventory.series) - len(outcome.series):
        parts.append(f"{others} series were not chosen")
    if strays := inventory.problems(Verdict.STRAY):
        parts.append(f"skipped {len(strays)} copies and files that are not CT slices (`ldct inspect` lists them)")
    if outcome.failures:
        parts.append(f"{len(outcome.failures)} files, named above, were NOT done")
    print("; ".join(parts) + ".")
    return 0 if not outcome.failures else PARTLY_DONE if outcome.written or outcome.already_done else REFUSED
