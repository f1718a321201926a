"""The one training loop of every network: resumable, watched, and the same on every backend and strategy."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from adain_cyclegan.backend import ON_TENSORFLOW, check_not_forked, device_note, devices
from adain_cyclegan.denoiser import NetworkDenoiser
from adain_cyclegan.logs import write_logs
from adain_cyclegan.monitor import Monitor, Signs
from adain_cyclegan.patches import PatchCache, Patches
from adain_cyclegan.recipe import Noise, Recipe
from adain_cyclegan.record import Record, Row, is_finite
from ldct_core.denoiser import describe_training, noise_ratio
from ldct_core.errors import InputError, TrainingError
from ldct_core.paths import AnyPath, as_path
from ldct_core.progress import progress, say
from ldct_core.runs import claim, settings_of
from ldct_core.slices import Slices, fingerprint

CHECKS = 16  # of the signs in a run, each with a checkpoint; long runs have more
FEWEST_STEPS_BETWEEN_CHECKS, MOST_STEPS_BETWEEN_CHECKS = 20, 2000
STEPS_BETWEEN_LOGGED_LOSSES = 10  # reading every loss would make a GPU wait
LEAST_NOISE_RATIO = 1.05
CHECKPOINT, BEST = "checkpoint.ldct", "best.ldct"
EMA_MODEL, STEP_MODEL = "ema.ldct", "step-{}.ldct"  # beside a model of the last weights; see `Recipe.kept_checkpoints`


class Trained(NamedTuple):
    model: NetworkDenoiser
    is_chief: bool  # of several workers, the one that writes


class Setup(NamedTuple):
    """A run's untrained networks. Their graphs compile on first use, which a timed step can share with training."""

    step: Any
    model: NetworkDenoiser


def make_step(recipe: Recipe, strategy: str = "single") -> Any:
    if ON_TENSORFLOW:
        from adain_cyclegan import step_tensorflow

        return step_tensorflow.Step(recipe, strategy)
    from adain_cyclegan import step_jax

    return step_jax.Step(recipe, strategy)


def create_setup(low: Slices, full: Slices, recipe_for: Callable[[Noise], Recipe], strategy: str = "single") -> Setup:
    """Measure the slices' noise and build the networks. Raises InputError if the method cannot train on the slices."""
    check_not_forked()
    counts = f"{len(low)} low-dose and {len(full)} full-dose slices"
    if not len(low) or not len(full):
        raise InputError(f"cannot train on {counts}")
    summary = describe_training(low, full) | {"trained_with": devices()}
    noise_ratio(summary, LEAST_NOISE_RATIO)
    recipe = recipe_for(Noise.of(summary))
    if recipe.paired and len(low) != len(full):
        raise InputError(f"{recipe.config.method} needs pairs, not {counts}")
    step = make_step(recipe, strategy)
    return Setup(step, NetworkDenoiser(recipe, summary, step.state.model_weights()))


def get_check_steps(step_count: int) -> list[int]:
    """Return the evenly spaced steps after which a run is validated and saved. The last is `step_count`."""
    usual_count = min(CHECKS, math.ceil(step_count / FEWEST_STEPS_BETWEEN_CHECKS))
    count = max(usual_count, math.ceil(step_count / MOST_STEPS_BETWEEN_CHECKS))
    return [step_count * index // count for index in range(1, count + 1)]


def get_kept_steps(recipe: Recipe) -> list[int]:
    """Return the steps before the last whose weights are saved as STEP_MODEL, latest first."""
    return get_check_steps(recipe.config.steps)[::-1][1 : recipe.kept_checkpoints]


def train(
    low: Slices,
    full: Slices,
    recipe_for: Callable[[Noise], Recipe],
    folder: AnyPath,
    *,
    data: str = "",
    strategy: str = "single",
    start: NetworkDenoiser | None = None,
    keep_diverged: bool = False,
    on_check: Callable[[NetworkDenoiser], Row] | None = None,
    setup: Setup | None = None,
    patch_cache: PatchCache | None = None,
) -> Trained:
    """Train on slices in HU, which need to be pairs only for a paired method. The same call resumes from `folder`.

    `recipe_for` is such as `partial(PaperRecipe, config)`, and `data` is the slices' fingerprint, if it is known.
    `start` is a model of the same networks to go on from.
    With `keep_diverged`, a harmful model, or a checkpoint chosen before the run diverged, is a result and no error.
    `on_check` may add columns to the log, such as a score on pairs; they take no part in choosing the checkpoint.
    `setup` is from `create_setup` with the same arguments, and `patch_cache` is shared with other runs.
    Raises TrainingError if the run inverts the image or diverges.
    """
    folder = as_path(folder)
    step, model = setup or create_setup(low, full, recipe_for, strategy)
    recipe, summary, data = model.recipe, model.training, data or fingerprint(low, full)
    config, record, monitor = recipe.config, Record(keep_last=not recipe.chooses), Monitor(low, recipe.noise.ratio)
    if start:
        step.state.start_from(recipe, start)
    say(device_note())
    folder.mkdir(parents=True, exist_ok=True)
    with (
        claim(folder, {**settings_of(config), "data": data, "replicas": step.replicas})
        if step.is_chief
        else nullcontext(),
        nullcontext(patch_cache) if patch_cache else PatchCache(folder) as cache,
    ):
        record.resume(folder / CHECKPOINT, step.state.variables)
        if not step.agree(record.step):
            raise InputError(f"{folder}: the workers found different checkpoints; they must share this folder")
        batches = step.batches(Patches(cache.get_store(low, full, recipe, data), recipe), record.step)
        with progress(None, config.method, config.steps, record.step) as bar:
            for check_step in [one for one in get_check_steps(config.steps) if one > record.step]:
                if record.failure(finished=False):
                    break
                started = time.perf_counter()
                losses = _advance(step, batches, check_step - record.step, bar)
                model.set_weights(step.state.model_weights())
                signs, preview = monitor(model)
                row = {"step": check_step, "seconds": time.perf_counter() - started, **losses}
                row |= _verdict(signs, recipe, check_step) | (on_check(model) if on_check else {})
                improved = record.add(row, model.weights)
                if signs.is_inverted:
                    say(f"Step {check_step}: the generator inverts the image (contrast gain {signs.contrast_gain:.2f})")
                model.training = summary | {"chosen_step": record.best["step"]}
                if step.is_chief and improved and record.usable:
                    model.save(folder / BEST)
                if step.is_chief:
                    write_logs(folder, record.history, preview)
                if step.is_chief and is_finite(row):
                    _save_kept_models(model, step.state, check_step, folder)
                    record.save(folder / CHECKPOINT, step.state.variables)
    model.set_weights(record.best_weights)
    model.training = summary | {"chosen_step": record.best["step"]} | _check_outcome(record, folder, keep_diverged)
    return Trained(model, step.is_chief)


def _save_kept_models(model: NetworkDenoiser, state: Any, check_step: int, directory: Path) -> None:
    """Save the weights of one of the last checkpoints, or at the last step their EMA, if the recipe keeps those."""
    recipe = model.recipe
    if check_step in get_kept_steps(recipe):
        model.save(directory / STEP_MODEL.format(check_step))
    elif check_step == recipe.config.steps and recipe.kept_checkpoints:
        NetworkDenoiser(recipe, model.training | {"is_ema": True}, state.get_ema_weights()).save(directory / EMA_MODEL)


def _check_outcome(record: Record, directory: Path, keep_diverged: bool) -> dict[str, Any]:
    """Return what the model file records of a run that went wrong, or raise TrainingError if it gives no result."""
    if failure := record.failure(finished=True):
        if keep_diverged and record.has_chosen_model:
            return {"diverged": failure}
        is_kept = (directory / BEST).exists()
        kept = f"Its last usable model is {directory / BEST}" if is_kept else "No model is usable"
        raise TrainingError(failure, f"{kept}; try another seed or recipe")
    if record.best["harmful"] and not keep_diverged:
        advice = f"It is kept as {directory / BEST}, beside its log; try another seed or recipe"
        raise TrainingError("the last model shifts a tissue or removes more than noise", advice)
    return {"harmful": True} if record.best["harmful"] else {}


def _advance(step: Any, batches: Any, count: int, bar: Any) -> Row:
    """Take `count` steps. Returns the mean of a few of their losses."""
    sampled = []
    for number in range(count):
        losses = step(next(batches))
        if (count - 1 - number) % STEPS_BETWEEN_LOGGED_LOSSES == 0:
            sampled.append({name: float(loss) for name, loss in losses.items()})
        bar.update()
    step.sync()
    return {f"{name}_loss": sum(sample[name] for sample in sampled) / len(sampled) for name in sampled[0]}


def _verdict(signs: Signs, recipe: Recipe, step: float) -> Row:
    # A supervised network aims at the mean and not at full-dose noise, and only improves: its last checkpoint is best.
    penalty = 1 - step / recipe.config.steps if recipe.paired else signs.penalty
    return {**asdict(signs), "harmful": int(signs.harmful), "inverted": int(signs.is_inverted), "penalty": penalty}
