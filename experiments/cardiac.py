"""The AdaIN paper's Figs. 5 and 6: unpaired training on two cardiac phases, from --low and --full or on a phantom."""

import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adain_cyclegan.config import CARDIAC
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import slices_of
from data_prep.phantoms import cardiac_dataset
from experiments import script
from experiments.claims import add_claims
from experiments.names import PAPER_WINDOW_HU, named
from experiments.runs import Job
from experiments.study import Study, Trained, describe_troubles, weights_note
from ldct import sources
from ldct.evaluation import Assessment, Denoise
from ldct.report import quality
from ldct.report.measures import ANATOMY, METHOD
from ldct.report.pictures import Panel, gallery
from ldct.report.results import Picture
from ldct.report.tables import INPUT, Column, Table
from ldct.trial import Scored
from ldct_core.errors import InputError, exit_code
from ldct_core.hu import Array, tame
from ldct_core.noise import noise_left, noise_level
from ldct_core.quality.tissue import anatomy_share, tissue_shifts
from ldct_core.slices import join, pick

JOBS = {"Proposed": Job("proposed"), "CycleGAN": Job("cyclegan")}
MOST_SLICES = 12
COLUMNS = [
    METHOD,
    Column("noise_hu", "Noise HU", 1, about="Its standard deviation. Each row's name says what it should do."),
    Column("change_hu", "RMS change HU", 1, about="How far the output lies from its input."),
    Column("shift_hu", "Shift soft HU", about="The mean change in soft tissue. Nearer 0 is better."),
    replace(ANATOMY, better="", about=f"{ANATOMY.about} Lower is better."),
]
SWITCHED = {  # label: whether the input is the low dose, and whether the code is F(c)
    "G(low; c_x): denoised": (True, False),
    "G(low; F(c)): should not change": (True, True),
    "G(full; F(c)): noise added": (False, True),
    "G(full; c_x): should not change": (False, False),
}


def _user_data(options: Namespace) -> tuple[Dataset, list[Dataset]]:
    """The phases need not be pairs: each is spread evenly over as many slots as the larger has slices."""
    pools = sources.pools(options)
    names = sorted({series.traits.patient for side in pools for series in side})
    own = {name: [join(slices_of(s) for s in side if s.traits.patient == name) for side in pools] for name in names}
    whole = all(all(sides) for sides in own.values())
    parts = own if whole else {"all": [join(map(slices_of, side)) for side in pools]}
    scans = []
    for name, sides in parts.items():
        count = max(map(len, sides))
        low, full = (pick(side, np.arange(count) * len(side) // count) for side in sides)
        scans.append(Scan(name, low, full))
    if len(scans) > 1:
        return Dataset("cardiac", scans), []
    data = Dataset("cardiac", scans, notes=("The patients could not be split, so the slices shown were trained on.",))
    return data, [data, data]


def _signs(hu: Array, out: Array) -> dict[str, float]:
    shifts = tissue_shifts(out, hu)
    return {
        "noise_hu": noise_level(hu) * noise_left(hu, out),
        "change_hu": float(np.sqrt(np.mean((out - hu) ** 2))),
        **({"shift_hu": shifts["soft"]} if "soft" in shifts else {}),
        "anatomy": anatomy_share(hu, out),
    }


def _switched(model: Any, is_low: bool, to_low: bool, hu: Array) -> Array:
    ratio = 1 if is_low else model.training["low_noise_hu"] / model.training["full_noise_hu"]
    return model.switch(hu, noise_level(hu) * ratio, to_low)


def _scored(study: Study, label: str, is_low: bool, methods: list[Denoise]) -> Scored:
    """`methods` has one for each seed, or none for the phase as it is. Its one image is of the figures' slice."""
    few, view, own = study.test.thinned(MOST_SLICES), study.trial.views[0], methods or [np.asarray]
    slices, scan = list(map(tame, few.low if is_low else few.full)), study.test.scans[view.scan]
    runs = [Assessment.of_slices([_signs(hu, method(hu)) for hu in slices], few) for method in own]
    runs[0].images = [own[0](tame((scan.low if is_low else scan.full)[view.at]))]
    return Scored(label, runs, study.seeds if methods else ())


def _train(study: Study, name: str) -> Trained:
    """Raises InputError if a run fails, since every figure and claim here needs both methods."""
    runs = study.train(JOBS[name])
    if any(run.failure for run in runs):
        raise InputError(f"{name}: {describe_troubles(runs)}. Try another --seed")
    return Trained(study.label(named(name, study.recipe), runs[0]), [], trainings=runs)


def run(study: Study) -> None:
    results = study.results("cardiac")
    proposed, rival = (_train(study, name) for name in JOBS)
    scored = [_scored(study, "Low-dose phase", True, []), _scored(study, "Full-dose phase", False, [])]
    for label, (is_low, to_low) in SWITCHED.items():
        methods: list[Denoise] = [partial(_switched, model, is_low, to_low) for model in proposed.models]
        scored.append(_scored(study, named(label, study.recipe), is_low, methods))
    scored.append(_scored(study, f"{rival.label}: denoised", True, [model.denoise for model in rival.models]))
    notes = quality.slices_note(COLUMNS[1:], scored[0]), study.setting(), weights_note([proposed, rival])
    caption = " ".join(("The phases are not pairs, so there is no PSNR.", *notes))
    results.add_table(Table("cardiac", "Cardiac phases", caption, COLUMNS, [one.row for one in scored]))
    results.per_slice = [row for one in scored for row in one.per_slice]
    low, full, denoised, low_kept, noised, full_kept, other = (one.estimates("noise_hu") for one in scored)
    add_claims(results, study, [
        ("The constant code removes noise", "noise, HU", low_kept - denoised),
        ("The learned code adds noise", "noise, HU", noised - full_kept),
        ("Same-dose outputs change less than switched ones", "noise, HU",
         abs(denoised - low) + abs(noised - full) - abs(low_kept - low) - abs(full_kept - full)),
        ("Proposed removes more noise than CycleGAN", "noise, HU", other - denoised),
    ])  # fmt: skip
    shown = [Panel(one.label, one.images[0]) for one in scored]
    fifth = gallery([[shown[0], shown[2], shown[3]], [shown[1], shown[4], shown[5]]], PAPER_WINDOW_HU)
    results.add_figure("adain_fig5", "Fig. 5: one generator under both codes", fifth)
    images = {INPUT: shown[0].image, rival.label: shown[6].image, proposed.label: shown[2].image}
    sixth = quality.comparison(images, study.trial.box, window_hu=PAPER_WINDOW_HU, beside=shown[1])
    results.add_figure("adain_fig6", "Fig. 6: the two denoisers, and the other phase", sixth)
    under_code = {f"{proposed.label}, under F(c)": shown[3].image}
    results.add_views("cardiac", [Picture(study.trial.views[0].name, images | under_code)])
    study.add_training_curves(results, [proposed, rival])
    results.finish()


def main() -> int:
    options = script.parser(__doc__).parse_args()
    if options.data or bool(options.low) != bool(options.full):
        raise InputError(
            "the cardiac experiment takes the two phases as --low DIR and --full DIR (LOW= and FULL= for make)"
        )
    phantoms = cardiac_dataset(*script.phantom_size(options.budget))
    changed = script.checked_changes(options, list(JOBS.values()))
    data, halves = _user_data(options) if options.low else (phantoms, [])
    study = Study(options, data, script.output_folder(options, data.name, changed), halves, CARDIAC, changed)
    with script.begin_work((study, list(JOBS.values()))):
        run(study)
    if not options.low:
        print("These results are simulated. For your own scans give LOW=<folder> FULL=<folder>.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_code(main))
