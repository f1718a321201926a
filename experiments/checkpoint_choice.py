"""How far the checkpoint that is chosen without pairs falls short of the best one, which pairs reveal."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from data_prep.inventory import slices_of
from experiments import script
from experiments.runs import Job
from experiments.study import Study
from ldct import sources
from ldct.recipes import network_recipe
from ldct.report.measures import NOTE
from ldct.report.pictures import charts
from ldct.report.tables import Column, Table, filled
from ldct.training import run_key, training_log
from ldct_core.errors import DamagedModel, TrainingError, exit_code
from ldct_core.metrics import window_scores
from ldct_core.paths import user_path
from ldct_core.slices import Slices, fingerprint, join

COLUMNS = [
    Column("pool", "Low-dose pool"),
    Column("seed", "Seed"),
    Column("chosen_step", "Chosen step"),
    *(Column(key, f"Window PSNR, {key}") for key in ("input", "chosen", "best", "last")),
    Column("shortfall", "Best - chosen", about="The window PSNR that choosing without pairs costs. Lower is better."),
]


def run(study: Study, pools: dict[str, Slices]) -> None:
    from adain_cyclegan.training import train

    def score(denoise: Any) -> float:
        return float(
            np.mean([window_scores(denoise(low), full)[0] for low, full in zip(study.test.low, study.test.full)])
        )

    def score_checkpoint(model: Any) -> dict[str, float]:
        try:
            return {"window_psnr": score(model.denoise)}
        except DamagedModel:  # its output is not finite, which ends the run
            return {"window_psnr": np.nan}

    results, full, rows, curves = study.results("checkpoint_choice"), study.training.full, list[dict[str, Any]](), {}
    for name, low in pools.items():
        for seed in study.seeds:
            config = study.config("proposed", seed, slices=len(low))
            folder = study.out / "runs" / f"watched-{run_key(config, fingerprint(low, full, study.test.low), 'single')}"
            recipe = partial(network_recipe, config)
            try:
                model, _ = train(low, full, recipe, folder, keep_diverged=True, on_check=score_checkpoint)
            except TrainingError as error:
                rows.append({"pool": name, "seed": seed, "note": f"no result: {error.reason}"})
                continue
            log = {int(row["step"]): float(row["window_psnr"]) for row in training_log(folder)}
            log = {step: psnr for step, psnr in log.items() if np.isfinite(psnr)}
            step, best = model.training["chosen_step"], max(log.values())
            scores = {"input": score(np.asarray), "chosen": log[step], "best": best, "last": log[max(log)]}
            rows.append({"pool": name, "seed": seed, "chosen_step": step, **scores, "shortfall": best - log[step]})
            if "diverged" in model.training:
                rows[-1]["note"] = f"stopped early: {model.training['diverged']}"
            results.per_slice += replace(study.trial.score(f"Chosen, {name}", model), seeds=[seed]).per_slice
            curves[f"{name}, seed {seed}"] = list(log), list(log.values())
    columns = COLUMNS + filled([NOTE], rows)
    results.add_table(Table("checkpoint_choice", "Choosing a checkpoint", study.caption(), columns, rows))
    results.add_figure("checkpoint_choice", "The score of each checkpoint", charts([("Step", "Window PSNR", curves)]))
    results.finish(announce=False)


def main() -> int:
    own = script.parser(__doc__)
    own.add_argument(
        "--other-low", type=user_path, metavar="DIR", help="also train with these other patients' low dose"
    )
    own.set_defaults(recipe="stable")  # the paper's keeps its last step, so there "chosen" is "last"
    options = own.parse_args()
    (study,) = script.studies(options, ["aapm"], [Job("proposed")])
    pools: dict[str, Slices] = {"same patients": study.training.low}
    if options.other_low:
        pools["other patients"] = join(map(slices_of, sources.pool(options.other_low, options)))
    with script.begin_work((study, [])):
        run(study, pools)
    return script.conclude(study)


if __name__ == "__main__":
    sys.exit(exit_code(main))
