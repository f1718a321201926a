"""Dose simulation against real quarter-dose pairs, and GUSL trained on simulated pairs against real ones."""

import sys
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from scipy import ndimage

from data_prep.dataset import Scan
from data_prep.simulate import simulated_scan
from experiments import script
from experiments.names import GUSL_ROWS
from experiments.runs import Job
from experiments.study import Study
from ldct.recipes import GUSL_METHOD
from ldct.report.differences import add_differences
from ldct.report.measures import METHOD, WINDOW
from ldct.report.tables import Column, Table
from ldct_core.errors import exit_code
from ldct_core.hu import Array
from ldct_core.quality import nps
from ldct_core.slices import spooled

JOB = Job(GUSL_METHOD, "stable")
TILE = 32
CALIBRATED_ON = "L143 and L192"
COLUMNS = [
    Column("patient", "Patient"),
    Column("slices", "Slices"),
    Column(
        "deviation_ratio", "Standard deviation, simulated / real", 3, about="Of the added noise. Nearer 1 is better."
    ),
    Column("map_error", "Map error", 3, about="How far it differs from place to place. Lower is better."),
    Column("spectrum_error", "Spectrum error", 3, about="How far its grain differs. Lower is better."),
]
HOW = (
    f"The added noise against the real low-minus-full difference in the body. Map error is the mean relative error "
    f"of the standard deviation in {TILE}-pixel tiles; spectrum error is the summed absolute error of the radial power "
    f"spectrum over its sum, with every tile scaled to unit variance. The model was calibrated on {CALIBRATED_ON}."
)


def _tiles(image: Array) -> Array:
    rows, columns = (side // TILE for side in image.shape)
    return image[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE).swapaxes(1, 2)


def compare(scan: Scan, dose: float) -> dict[str, float]:
    parts: list[list[Array]] = [[], []]
    for simulated, real, full in zip(simulated_scan(scan, dose).low, scan.low, scan.full):
        inside = _tiles(ndimage.binary_fill_holes(full > -500)).all((2, 3))
        for own, low in zip(parts, (simulated, real)):
            own.append(_tiles(low - full)[inside])
    made, real = (np.concatenate(own) for own in parts)
    spectra = [nps.radial(nps.noise_power(x / x.std((1, 2), keepdims=True), 1.0), 1.0)[1] for x in (made, real)]
    return {
        "deviation_ratio": float(made.std() / real.std()),
        "map_error": float(np.abs(made.std((1, 2)) / real.std((1, 2)) - 1).mean()),
        "spectrum_error": float(np.abs(spectra[0] - spectra[1]).sum() / spectra[1].sum()),
    }


def run(study: Study, dose: float) -> None:
    results, scans = study.results("simulation"), study.data.thinned(100).scans
    rows = [{"patient": scan.patient, "slices": len(scan.low), **compare(scan, dose)} for scan in scans]
    results.add_table(Table("simulation", "Simulated noise", f"{HOW} Data: {study.data.name}.", COLUMNS, rows))
    with ExitStack() as stack:
        made = [simulated_scan(scan, dose) for scan in study.training.scans]
        made = [replace(scan, low=stack.enter_context(spooled(scan.low, study.out, "simulating"))) for scan in made]
        other = study.trained_on(replace(study.training, scans=made))
        scored = [
            one.scored(f"{GUSL_ROWS['stable']}, {kind} pairs", JOB)
            for kind, one in (("real", study), ("simulated", other))
        ]
    caption, rows = study.caption(recipe="guided"), [one.row for one in scored]
    results.add_table(Table("simulation_training", "Scored on real pairs", caption, [METHOD, *WINDOW], rows))
    add_differences(results, "simulation", study.setting("guided", around=False), scored, study.trial, WINDOW)
    results.finish(announce=False)


def main() -> int:
    own = script.parser(__doc__)
    own.add_argument("--dose", type=float, default=0.25, help="of the real low-dose scans")
    options = own.parse_args()
    (study,) = script.studies(options, ["aapm"], [JOB])
    with script.begin_work((study, [JOB])):
        run(study, options.dose)
    return script.conclude(study)


if __name__ == "__main__":
    sys.exit(exit_code(main))
