"""The AdaIN paper's Fig. 10: without the wavelet, without the identity loss, and without both."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments import script
from experiments.claims import Claim, add_claims
from experiments.names import PAPER_WINDOW_HU, named
from experiments.runs import Job
from experiments.study import Study
from ldct.report import quality
from ldct.report.differences import add_differences
from ldct.report.measures import ANATOMY, BIASES, METHOD, MIN_MAX, NOTE, SHIFTS, WINDOW, get_checkpoint_columns
from ldct.report.tables import Table, filled
from ldct.trial import Scored, lead
from ldct_core.hu import Array
from ldct_core.quality.tissue import TISSUES_HU

BOTH_PARTS = ("No wavelet", "No identity")
VARIANTS: dict[str, dict[str, Any]] = {
    "Proposed": {},
    "No wavelet": {"wavelet": False},
    "No identity": {"identity_weight": 0.0},
    "Neither": {"wavelet": False, "identity_weight": 0.0},
}
REFERENCES = {"shift": "the input", "bias": "full dose"}
EXPLANATION = "In strong noise the input is biased itself, as clipping at -1024 HU raises air and lung."


def worst_tissue(scored: Scored, kind: str) -> Array:
    """The largest size of a tissue's shift or bias. Leaving out slices without a tissue does not change its own."""
    sizes = np.abs([scored.estimates(f"{tissue}_{kind}_hu") for tissue in TISSUES_HU])
    return np.fmax.reduce(np.where(np.isnan(sizes), sizes[..., :1], sizes))


def _claims(own: Mapping[str, Scored]) -> list[Claim]:
    claims: list[Claim] = []
    for kind, reference in REFERENCES.items() if "No wavelet" in own else ():
        gaps = worst_tissue(own["No wavelet"], kind) - worst_tissue(own["Proposed"], kind)
        claims.append((f"Without the wavelet, intensity moves from {reference}", f"worst tissue's {kind}, HU", gaps))
    if "No identity" in own:
        gaps = lead("anatomy", own["No identity"], own["Proposed"])
        claims.append(("Without the identity loss, edges are removed", "anatomy share", gaps))
    return claims


def list_jobs(removed: Sequence[str]) -> dict[str, Job]:
    """Return the jobs by label, those with the wavelet first, so that each patch cache is built once."""
    labels = sorted(("Proposed", *removed, "Neither"), key=lambda label: "wavelet" in VARIANTS[label])
    return {label: Job("proposed", changes=VARIANTS[label]) for label in labels}


def run(study: Study, name: str = "ablation", removed: Sequence[str] = BOTH_PARTS) -> None:
    results, trial = study.results(name), study.trial
    own = {label: study.scored(named(label, study.recipe), job) for label, job in list_jobs(removed).items()}
    networks = [own[label] for label in VARIANTS if label in own]
    scored, about = [trial.input, *networks, *trial.predictions], study.caption(networks)
    rows = [one.row | ({"recipe": study.recipe} if one in networks else {}) for one in scored]
    columns = [METHOD, *MIN_MAX, *get_checkpoint_columns(MIN_MAX[0]), *WINDOW, ANATOMY, NOTE]
    results.add_table(Table(name, "Ablation", about, filled(columns, rows), rows))
    intensity = filled(SHIFTS + BIASES, rows)
    caption = f"{EXPLANATION} {quality.slices_note(intensity, trial.input)} {study.setting()}"
    results.add_table(Table(f"{name}_intensity", "Intensity", caption, [METHOD, *intensity], rows))
    add_differences(results, name, study.setting(around=False), scored, trial, MIN_MAX + WINDOW)
    add_claims(results, study, _claims(own))
    figure = quality.comparison(quality.figure_images(scored, trial), trial.box, window_hu=PAPER_WINDOW_HU)
    results.add_figure(f"{name}_{study.recipe}", f"Fig. 10: the ablations ({trial.views[0].name})", figure)
    quality.add_views(results, f"{name}_{study.recipe}", scored, trial)
    study.add_training_curves(results, networks)
    results.finish(announce=False)


def main(description: str | None, name: str = "ablation", removed: Sequence[str] = BOTH_PARTS) -> None:
    """`name` is the section's, and `removed` the parts to remove."""
    options = script.parser(description, predictions=True).parse_args()
    script.main(lambda study: run(study, name, removed), options, list(list_jobs(removed).values()))


if __name__ == "__main__":
    main(__doc__)
