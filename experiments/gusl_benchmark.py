"""The GUSL paper's Table 1 and Figs. 2 to 5, with its rival networks and some cheap ones on the same split."""

import argparse
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from adain_cyclegan.config import NARROW_BUDGETS, PAPER_WIDTH
from experiments import gusl_figures, quoted, script
from experiments.baselines import GaussianBlur, NonLocalMeans, matching_strength, red_cnn_forward
from experiments.claims import Claim, add_claims, leads
from experiments.names import GUSL_ROWS
from experiments.runs import Job
from experiments.speed.plain_gusl import plain_copy
from experiments.speed.timing import seconds
from experiments.study import Study, Trained
from gusl import complexity
from gusl.model import GUSL
from ldct.baselines.config import AD_NET, BASELINES, CTFORMER, MAP_NN, RED_CNN, TITLES, WGAN_VGG
from ldct.recipes import GUSL_METHOD, method_named, typed_name
from ldct.report.differences import add_differences
from ldct.report.measures import METHOD, MIN_MAX, NOTE, WINDOW, get_checkpoint_columns
from ldct.report.quality import add_quality, comparison, figure_images
from ldct.report.results import Results
from ldct.report.tables import Column, Table, filled
from ldct.trial import Scored, lead
from ldct_core.errors import InputError
from ldct_core.model_file import model_digest

SECONDS = Column("seconds_per_slice", "Seconds a slice", 3, "lower", "From HU to HU, measured in this run.")
COLUMNS = quoted.beside([
    *(replace(column, key=column.key.removeprefix("window_")) for column in WINDOW),
    Column("parameters", "Parameters", 0, "lower",
           "Those trained for denoising: two a split, one a leaf, one a weight or centroid value."),
    Column("macs_per_pixel", "MACs a pixel", 0, "lower",
           "In GUSL each multiplication, division, lone addition or comparison, with every node of every tree; "
           "in a network each use of a weight, and attention's products."),
])  # fmt: skip
RECIPE = "as each row names"
MATCHED = "Guided GUSL at full dose's noise (ours)"
PAPERS_VGG = "VGG-19"


def _baselines(text: str) -> str:
    if text.lower() in ("all", "none"):
        return text.lower()
    with suppress(InputError):
        if set(names := list(map(method_named, text.replace(",", " ").split()))) <= set(BASELINES):
            return ",".join(names)
    raise argparse.ArgumentTypeError(f"expected all, none, or some of {', '.join(map(typed_name, BASELINES))}")


def parser(description: str | None) -> argparse.ArgumentParser:
    result = script.parser(description, predictions=True)
    about = "the rival networks to train (default: red-cnn, and all from the standard budget on)"
    result.add_argument("--baselines", type=_baselines, metavar="all|none|A,B", help=about)
    return result


def chosen_baselines(options: argparse.Namespace) -> list[str]:
    asked = options.baselines or (RED_CNN if options.budget in NARROW_BUDGETS else "all")
    return [method for method in BASELINES if asked == "all" or method in asked.split(",")]


def list_jobs(options: argparse.Namespace) -> list[Job]:
    return [*map(Job, chosen_baselines(options)), *(Job(GUSL_METHOD, recipe) for recipe in GUSL_ROWS)]


def _networks(study: Study) -> tuple[dict[str, Trained], list[str]]:
    """By method, and a note if one had to be left out."""
    methods = chosen_baselines(study.options)
    networks = {method: study.scored(TITLES[method], Job(method)) for method in methods if study.can_train(Job(method))}
    if WGAN_VGG in networks and (vgg := networks[WGAN_VGG].trainings[0].vgg) and vgg.name != PAPERS_VGG:
        more = networks[WGAN_VGG].more
        more["note"] = "; ".join(filter(None, (f"{vgg.name}'s features, not {PAPERS_VGG}'s", more.get("note"))))
    return networks, [f"WGAN-VGG was left out. {study.vgg}."] if len(networks) < len(methods) else []


def _cheap_rivals(study: Study, guided: Trained) -> list[Scored]:
    few, rivals = study.training.thinned(1 if study.budget == "smoke" else 4), []
    for label, model in (
        ("Gaussian blur", GaussianBlur.tuned_on(few)),
        ("Non-local means", NonLocalMeans.tuned_on(few)),
    ):
        rivals.append(study.trial.score(label, model, f"{label} {model.smoothing}"))
        rivals[-1].more["seconds_per_slice"] = seconds(partial(model.denoise, study.test.low[0]), 1, warm_up=False)
        if isinstance(model, GaussianBlur):
            rivals[-1].more["note"] = f"sigma {model.smoothing:g} pixels"
    if len(guided.models) < len(study.seeds):
        return rivals
    label, strengths = study.label(MATCHED, guided.trainings[0]), [matching_strength(one, few) for one in guided.models]
    assessments = [
        study.trial.assess(label, partial(run.model.denoise, strength=strength), f"{model_digest(run.path)} {strength}")
        for run, strength in zip(guided.trainings, strengths)
    ]
    more = guided.more | {"strength": strengths[0], "note": f"strength {strengths[0]:g}"}
    return [*rivals, Scored(label, assessments, study.seeds, more)]


def _cost(model: Any, study: Study) -> dict[str, float]:
    if is_gusl := isinstance(model, GUSL):
        parameters, macs = complexity.parameters(model), complexity.macs_per_pixel(model)
    else:
        parameters = sum(math.prod(weight.shape) for weight in model.generator.trainable_weights)
        macs = model.generator.macs_per_pixel()
    taken = seconds(partial(model.denoise, study.test.low[0]), 9 if is_gusl else 1, warm_up=False)
    return {"parameters": parameters, "macs_per_pixel": macs, "seconds_per_slice": taken}


def _in_the_window(row: dict[str, Any]) -> dict[str, Any]:
    """This paper's PSNR and SSIM are the window protocol's."""
    keys = [key for key in row if key.startswith(("psnr", "ssim"))]
    return row | {f"min_max_{key}": row[key] for key in keys} | {key: row[f"window_{key}"] for key in keys}


def _claims(paper: Scored, networks: Mapping[str, Scored], everyone: Sequence[Scored]) -> list[Claim]:
    beaten = [(RED_CNN, "psnr"), *((method, "ssim") for method in (RED_CNN, WGAN_VGG, MAP_NN, AD_NET))]
    claims: list[Claim] = [
        (f"GUSL beats {TITLES[method]}", f"window {kind.upper()}", lead(f"window_{kind}", paper, networks[method]))
        for method, kind in beaten
        if method in networks
    ]
    if CTFORMER in networks:
        claims.append(("CTformer scores highest", "window PSNR", leads("window_psnr", networks[CTFORMER], everyone)))
    return claims


def _add_speed(results: Results, study: Study, guided: Trained) -> None:
    low, own_seconds = study.test.low[0], guided.more["seconds_per_slice"]
    rivals: dict[str, Any] = {}
    if study.budget != "smoke":  # which runs no network at its paper's width
        rivals["RED-CNN's forward pass at its paper's width (1,848,865 parameters)"] = red_cnn_forward(low)
    plain_gusl = plain_copy(guided.models[0])
    rivals[f"{guided.label} with plain NumPy features and XGBoost's predictor"] = partial(plain_gusl.denoise, low)
    times = {f"{guided.label}, HU in to HU out": own_seconds}
    times |= {name: seconds(work, 1 if study.budget in NARROW_BUDGETS else 3) for name, work in rivals.items()}
    rows = [{"method": name, "seconds_per_slice": taken, "ratio": taken / own_seconds} for name, taken in times.items()]
    caption = f"One {low.shape[0]}x{low.shape[1]} slice, measured in this run. {study.setting(RECIPE, around=False)}"
    results.add_table(Table("gusl_speed", "Speed", caption, [METHOD, SECONDS, Column("ratio", "Times ours", 1)], rows))


def _add_table(results: Results, study: Study, scored: Sequence[Scored], notes: list[str]) -> None:
    rows, own = [_in_the_window(one.row) for one in scored], scored[: len(scored) - len(study.trial.predictions)]
    for row, one in zip(rows, own):
        row |= zip(quoted.GUSL_KEYS, quoted.GUSL_TABLE.get(one.label, ()))
    caption = " ".join((study.caption(recipe=RECIPE), *notes, quoted.GUSL_SOURCE))
    columns = [METHOD, *COLUMNS[:2], *get_checkpoint_columns(COLUMNS[0]), *COLUMNS[2:], SECONDS, NOTE]
    results.add_table(Table("gusl", "GUSL: Table 1", caption, filled(columns, rows), rows))
    others = [
        {"method": name, **dict(zip(quoted.GUSL_KEYS, row))}
        for name, row in quoted.GUSL_TABLE.items()
        if name not in (one.label for one in own)
    ]
    if others:
        caption, columns = f"{quoted.GUSL_SOURCE} BASELINES=all trains the networks.", [METHOD, *COLUMNS[1::2]]
        results.add_table(Table("gusl_quoted", "The other rows of that table", caption, columns, others))


def _add_figures(results: Results, study: Study, scored: Sequence[Scored], *gusl_rows: Trained) -> None:
    """`gusl_rows` are the paper's and ours."""
    images = figure_images(scored, study.trial)
    second = comparison(images, study.trial.box, differences=False, inches=2.6)
    results.add_figure("gusl_fig2", f"Fig. 2: whole, and the box enlarged ({study.trial.views[0].name})", second)
    if not all(row.models for row in gusl_rows):
        return
    paper, guided = (row.models[0] for row in gusl_rows)
    levels = gusl_figures.level_by_level(paper, study.trial.input.images[0])
    results.add_figure("gusl_fig3", "Fig. 3: sorted RFT loss (paper configuration)", gusl_figures.sorted_losses(paper))
    results.add_figure("gusl_fig4", "Fig. 4: joint training and validation ranking", gusl_figures.joint_ranking(paper))
    results.add_figure("gusl_fig5", "Fig. 5: RFT loss of LNT features", gusl_figures.lnt_losses(paper))
    results.add_figure("gusl_kernels", "Kernels at level 1", gusl_figures.kernels(paper, guided))
    results.add_figure("gusl_levels", "Level by level (paper configuration)", levels)


def run(study: Study) -> None:
    results, trial = study.results("gusl_benchmark", RECIPE), study.trial
    networks, notes = _networks(study)
    paper, guided = (study.scored(label, Job(GUSL_METHOD, recipe)) for recipe, label in GUSL_ROWS.items())
    for one in (trained := [*networks.values(), paper, guided]):
        one.more |= _cost(one.models[0], study) if one.models else {}
    if networks:
        narrow = any(one.trainings[0].config.width < PAPER_WIDTH for one in networks.values())
        how = "The networks have their papers' layers and losses with our initialisation and schedule"
        notes.insert(0, f"{how}{', and are narrower here' * narrow}.")
    scored = [trial.input, *_cheap_rivals(study, guided), *trained, *trial.predictions]
    _add_table(results, study, scored, notes)
    add_differences(results, "gusl", study.setting(RECIPE, around=False), scored, trial, WINDOW + MIN_MAX)
    results.per_slice = list(map(_in_the_window, results.per_slice))
    if claims := _claims(paper, networks, scored):
        add_claims(results, study, claims, RECIPE)
    if guided.models:
        _add_speed(results, study, guided)
    add_quality(results, "gusl", study.setting(RECIPE), scored, trial)
    _add_figures(results, study, [trial.input, *trained, *trial.predictions], paper, guided)
    if networks:
        study.add_training_curves(results, list(networks.values()))
    results.finish(announce=False)


if __name__ == "__main__":
    given = parser(__doc__).parse_args()
    script.main(run, given, list_jobs(given), "aapm")
