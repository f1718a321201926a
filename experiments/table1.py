"""The AdaIN paper's Table I with Figs. 7 and 8: supervised U-Net, CycleGAN, WavCycleGAN and the proposed method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from experiments import quoted, script
from experiments.claims import Claim, add_claims, leads
from experiments.names import METHODS, PAPER_WINDOW_HU, named
from experiments.runs import Job
from experiments.study import Study
from ldct.report.differences import add_differences
from ldct.report.measures import METHOD, MIN_MAX, NOTE, WINDOW, get_checkpoint_columns
from ldct.report.pictures import Panel, gallery
from ldct.report.quality import add_quality, figure_images
from ldct.report.tables import FULL, Table, filled
from ldct.trial import Box, Scored, Trial, box_around, lead
from ldct.views import AXIAL
from ldct_core.metrics import LUNG_WINDOW_HU
from ldct_core.quality.tissue import tissue_masks

STABLE_JOB = Job("proposed", "stable")
JOBS = [*map(Job, METHODS.values()), STABLE_JOB]
PATCH = 128
LUNG_TITLE = "lung, {:g} to {:g} HU".format(*LUNG_WINDOW_HU)  # it is black in the paper's window
SHOWN_TISSUES = ("lung", "bone", "soft")


def tissue_patches(trial: Trial) -> dict[str, tuple[int, Box]]:
    """For each tissue that is there, the view and the patch with the most of it, unless the user chose them."""
    if trial.has_chosen_region:
        return {"the chosen region": (0, trial.box)}
    best: dict[str, tuple[float, int, Box]] = {}
    for number, view in enumerate(trial.views[:1] if trial.has_chosen_slice else trial.views):
        for tissue, mask in tissue_masks(trial.full[0].images[number]).items() if view.axis == AXIAL else ():
            share = ndimage.uniform_filter(mask.astype(np.float32), PATCH, mode="constant")
            if share.max() > best.get(tissue, (0,))[0]:
                middle = divmod(int(share.argmax()), share.shape[1])
                best[tissue] = share.max(), number, box_around(middle, min(PATCH, *mask.shape), mask.shape)
    return {tissue: best[tissue][1:] for tissue in SHOWN_TISSUES if tissue in best}


def _figure(scored: Sequence[Scored], trial: Trial) -> Any:
    """Whole slices, then a row for each patch, which ends with where it lies."""
    rows = [[Panel(name, hu) for name, hu in figure_images(scored, trial).items()]]
    for tissue, (view, box) in tissue_patches(trial).items():
        images = figure_images(scored, trial, view)
        title, window_hu = (LUNG_TITLE, LUNG_WINDOW_HU) if tissue == "lung" else (tissue, None)
        rows.append([Panel(f"{name}: {title}", hu[box], window_hu) for name, hu in images.items()])
        rows[-1].append(Panel(trial.views[view].name, images[FULL], box=box))
    return gallery(rows, PAPER_WINDOW_HU, 2.4)


def _claims(own: Mapping[str, Scored], rivals: Sequence[Scored]) -> list[Claim]:
    supervised, cyclegan, wavelet, proposed = (own[label] for label in METHODS)
    nearer = np.abs(np.log(supervised.estimates("noise_ratio"))) - np.abs(np.log(proposed.estimates("noise_ratio")))
    return [
        ("Proposed beats CycleGAN", "min-max PSNR", lead("psnr", proposed, cyclegan)),
        ("Proposed beats WavCycleGAN", "min-max PSNR", lead("psnr", proposed, wavelet)),
        ("Supervised scores highest", "min-max PSNR", leads("psnr", supervised, rivals)),
        ("Proposed is nearer full dose in noise", "|log noise ratio|", nearer),
        ("Proposed is nearer full dose in texture", "texture gap", lead("texture_gap", supervised, proposed)),
        ("Proposed blurs less than supervised", "TTF50, low contrast", lead("ttf50_low", proposed, supervised)),
        ("Proposed blurs less than WavCycleGAN", "TTF50, high contrast", lead("ttf50_high", proposed, wavelet)),
    ]


def run(study: Study) -> None:
    results, trial = study.results("table1"), study.trial
    own = {name: study.scored(named(name, study.recipe), Job(method)) for name, method in METHODS.items()}
    networks = list(own.values())
    if study.recipe != "stable":
        networks.append(study.scored(named("Proposed", "stable"), STABLE_JOB))
    scored = [trial.input, *networks, *trial.predictions]
    rows = [one.row for one in scored]
    for row, one in zip(rows, scored):
        is_ours = one in (trial.input, *networks)
        row |= zip(quoted.ADAIN_KEYS, quoted.ADAIN_SCORES.get(one.label if is_ours else "", (None, None)))
    columns = filled([METHOD, *quoted.beside(MIN_MAX), *get_checkpoint_columns(MIN_MAX[0]), *WINDOW, NOTE], rows)
    caption = f"{study.caption(networks)} {quoted.ADAIN_SOURCE}"
    results.add_table(Table("table1", "Table I: the AdaIN-switchable CycleGAN", caption, columns, rows))
    add_differences(results, "table1", study.setting(around=False), scored, trial, MIN_MAX + WINDOW)
    add_claims(results, study, _claims(own, scored))
    add_quality(results, "table1", study.setting(), scored, trial)
    for key, title, labels in (
        ("adain_fig7", "Fig. 7: the proposed and the comparative methods", ("Supervised", "CycleGAN", "Proposed")),
        ("adain_fig8", "Fig. 8: the proposed method and WavCycleGAN", ("WavCycleGAN", "Proposed")),
    ):
        results.add_figure(key, title, _figure([trial.input, *map(own.__getitem__, labels)], trial))
    study.add_training_curves(results, networks)
    study.store.free_patch_cache()
    results.finish(announce=False)


if __name__ == "__main__":
    script.main(run, script.parser(__doc__, predictions=True).parse_args(), JOBS)
