"""Train a bundled model. The test patients, L506 and LIDC-IDRI-0314, are never used."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from adain_cyclegan.stable import config as networks
from data_prep.choice import Choice, usable_series
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import scan
from data_prep.pairing import find_datasets
from experiments import mixture
from gusl.guided import config as gusl
from ldct import BUNDLED
from ldct.options import BUDGETS
from ldct.recipes import Config
from ldct.training import train_once
from ldct_core.errors import InputError, exit_code
from ldct_core.paths import user_path
from ldct_core.slices import join, marks_of, spooled

NEVER = ("L506", "LIDC-IDRI-0314")
GUSL_STANDARD: dict[str, Any] = {"trees": (50, 70, 110), "rows": 5_000_000, "fit_views": 300, "runs": 96}
ADAIN_STANDARD: dict[str, Any] = {"width": 16, "steps": 6000, "transplant_weight": 45.0}


def _config(method: str, budget: str) -> Config:
    """At the standard budget, `gusl` is fitted to more than usual, and `adain` has a quarter of the paper's width."""
    if method == "gusl":
        return replace(gusl.preset(budget), **GUSL_STANDARD) if budget == "standard" else gusl.preset(budget)
    config = networks.MixedConfig(**asdict(networks.preset(budget=budget)))
    return replace(config, **ADAIN_STANDARD) if budget == "standard" else config


def _pairs(folder: Path, kernel: str, left_out: list[str]) -> list[Scan]:
    data = find_datasets(scan(folder), Choice(kernel, 3.0))[0]
    scans = [one for one in data.scans if one.patient not in left_out]
    if data.collection != "aapm" or not scans:
        raise InputError(f"{folder}: expected {kernel} pairs of AAPM 2016 patients other than {', '.join(left_out)}")
    return scans


def _routine(folders: list[Path], left_out: list[str]) -> list[Scan]:
    series = [one for folder in folders for one in usable_series(scan(folder), Choice())]
    return [Scan.alone(one) for one in series if one.traits.patient not in left_out]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=BUNDLED)
    parser.add_argument("--soft", type=user_path, required=True, metavar="DIR", help="holds 3 mm B30 pairs")
    parser.add_argument("--sharp", type=user_path, required=True, metavar="DIR", help="holds 3 mm D45 pairs")
    parser.add_argument("--routine", type=user_path, nargs="*", default=[], metavar="DIR", help="scans without pairs")
    parser.add_argument("--out", type=user_path, required=True, metavar="MODEL")
    parser.add_argument("--budget", choices=BUDGETS[:3], default="standard")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="PATIENT", help="for a trial on unseen patients")
    options = parser.parse_args()

    left_out = [*NEVER, *options.leave_out]
    sources = _pairs(options.soft, "B30", left_out), _pairs(options.sharp, "D45", left_out)
    routine, folder = _routine(options.routine, left_out), Path(f"{options.out}.run")
    config, mix = _config(options.method, options.budget), {"gusl": mixture.for_gusl, "adain": mixture.for_adain}
    data = Dataset("bundle", list(mix[options.method](*sources, routine)))
    marks = marks_of(join(one.full for one in chain(*sources, routine)))
    with ExitStack() as stack:
        low, full = (stack.enter_context(spooled(pool, folder, "mixing")) for pool in (data.low, data.full))
        runs: Any = ()
        if isinstance(config, gusl.GuidedConfig):
            runs = stack.enter_context(spooled(mixture.runs(routine, config.runs), folder, "making volumes"))
        train_once(config, low, full, options.out, folder, marks=marks, runs=runs)
    print(f"Trained on {len(low)} slices of each dose: {options.out}")
    return 0


if __name__ == "__main__":
    sys.exit(exit_code(main))
