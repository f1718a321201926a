"""The AdaIN paper's Table II: parameters of one switchable generator against two, with measured memory and time."""

import json
from subprocess import CalledProcessError
from typing import Any

import numpy as np

from adain_cyclegan.config import PaperConfig
from experiments import quoted, script
from experiments.names import named
from experiments.speed.timing import call_in_own_process, seconds
from experiments.study import Study
from ldct.recipes import NETWORK_PRESETS, network_recipe
from ldct.report.measures import NOTE
from ldct.report.results import circumstances
from ldct.report.tables import Column, Table, filled
from ldct.score_cache import hash_source
from ldct_core.atomic import write_text
from ldct_core.slices import fingerprint

NOISE_HU = (30.0, 15.0)  # at low and full dose; no count or cost depends on it
COUNTS = [
    Column("network", "Network"),
    Column("parameters", "Parameters", about="The number of weights. It should equal the quoted one."),
    Column("quoted_parameters", "Quoted"),
]
COSTS = [
    Column("method", "Method"),
    Column("step_seconds", "Seconds a step", 3, "lower", "One update of all the networks."),
    Column("peak_mb", "Peak memory of the process (MB)", 0, "lower", "Its largest resident size."),
    Column("gpu_peak_mb", "Peak GPU memory (MB)", 0, "lower", "As the backend reports it."),
]


def parameter_counts() -> dict[str, int]:
    from adain_cyclegan.recipe import Noise, PaperRecipe

    one, two = (
        PaperRecipe(PaperConfig(method), Noise(*NOISE_HU)).generators() for method in ("proposed", "wavcyclegan")
    )
    networks: tuple[Any, ...] = (one.to_full, one.codes, one, two.to_low, two.to_full, two)
    return {name: network.count_params() for name, network in zip(quoted.ADAIN_PARAMETERS, networks)}


def step_cost(method: str, recipe: str, budget: str) -> dict[str, Any]:
    from adain_cyclegan.backend import gpu_peak_mb
    from adain_cyclegan.recipe import Noise
    from adain_cyclegan.training import make_step

    config = NETWORK_PRESETS[recipe](method, budget)
    step = make_step(network_recipe(config, Noise(*NOISE_HU)))
    batch = tuple(np.random.default_rng(0).normal(0, 0.03, (2, 1, config.patch, config.patch, 1)).astype(np.float32))
    return {"step_seconds": seconds(lambda: float(step(batch)["generator"]), 3), "gpu_peak_mb": gpu_peak_mb()}


def _measure(study: Study, method: str) -> dict[str, Any]:
    """Return the cost of a step, timed once for this code and machine; or a note if the timing process fails."""
    from adain_cyclegan.backend import devices

    machine = circumstances()
    key = fingerprint(
        settings=[method, study.recipe, hash_source(), machine["versions"], machine["hardware"], devices()]
    )
    path = study.out / "scores" / f"step-cost-{key}.json"
    if not path.exists():
        try:
            cost, peak_mb = call_in_own_process("experiments.table2", "step_cost", method, study.recipe, "standard")
        except CalledProcessError as error:
            return {"note": f"not measured: the timing process ended with exit status {error.returncode}"}
        write_text(path, json.dumps(cost | {"peak_mb": peak_mb}))
    return json.loads(path.read_bytes())


def run(study: Study, measure: bool = True) -> None:
    results = study.results("table2")
    rows = [
        {"network": name, "parameters": count, "quoted_parameters": quoted.ADAIN_PARAMETERS[name]}
        for name, count in parameter_counts().items()
    ]
    caption = (
        f"Counted from the built networks at the paper's width, whatever the budget. {study.setting(around=False)}"
    )
    results.add_table(Table("table2", "Table II: parameters of the generators", caption, COUNTS, rows))
    if measure:
        methods = {"Proposed: one generator": "proposed", "WavCycleGAN: two": "wavcyclegan"}
        costs = [{"method": named(label, study.recipe), **_measure(study, own)} for label, own in methods.items()]
        caption = f"The paper's width and patch, {study.recipe} recipe, discriminators included; a process for each."
        results.add_table(
            Table("table2_cost", "One generator against two", caption, COSTS + filled([NOTE], costs), costs)
        )
    results.finish(announce=False)


if __name__ == "__main__":
    script.main(run, script.parser(__doc__).parse_args(), jobs=[])
