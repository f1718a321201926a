"""XGBoost on a level's residual (Sec. 3, step 3)."""

import time
import warnings
from functools import cache
from typing import Any

import numpy as np
import xgboost
from xgboost.core import XGBoostError

from gusl.checkpoint import LevelCheckpoint
from gusl.config import Config
from gusl.forest import Forest
from gusl.rows import Rows, quantised
from ldct_core.progress import progress, say

EARLY_STOPPING_ROUNDS = 50
CHECKPOINT_INTERVAL_SECONDS = 60.0


@cache
def device() -> str:
    """A GPU if this build of XGBoost can train on one. Asked for one that is not there, it falls back and says so."""
    if not xgboost.build_info()["USE_CUDA"]:
        return "cpu"
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.zeros((2, 1)), [0, 1]), 1)
    except XGBoostError:  # the GPU is full, or too old for this build
        return "cpu"
    return "cuda" if '"device":"cuda' in trial.save_config() else "cpu"


class _ResumableEarlyStopping(xgboost.callback.TrainingCallback):
    """Stops on the validation error, and saves the trees with that error's history, which XGBoost's own forgets."""

    def __init__(self, checkpoint: LevelCheckpoint, errors: list[float], bar: Any) -> None:
        self.checkpoint, self.errors, self.bar, self.saved_at = checkpoint, errors, bar, time.monotonic()

    @property
    def best_tree_count(self) -> int:
        return int(np.argmin(self.errors)) + 1

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.errors.append(evals_log["validation"]["rmse"][-1])
        self.bar.update()
        should_stop = len(self.errors) - self.best_tree_count >= EARLY_STOPPING_ROUNDS
        if not should_stop and time.monotonic() - self.saved_at >= CHECKPOINT_INTERVAL_SECONDS:
            booster = np.frombuffer(model.save_raw("ubj"), np.uint8)
            self.checkpoint.save_part("trees", {"booster": booster, "errors": np.array(self.errors)})
            self.saved_at = time.monotonic()
        return should_stop


def _boost(settings: dict[str, Any], rows: Any, held_out: Any, tree_count: int, checkpoint: LevelCheckpoint) -> Any:
    """Return the booster with the lowest error on `held_out`, going on from the checkpoint's trees."""
    saved = checkpoint.get_part("trees")
    errors, start = (saved["errors"].tolist(), bytearray(saved["booster"])) if saved else ([], None)
    with progress(None, "GUSL trees", tree_count, len(errors)) as bar:
        stopping = _ResumableEarlyStopping(checkpoint, errors, bar)
        booster = xgboost.train(
            settings, rows, tree_count - len(errors), evals=[(held_out, "validation")], xgb_model=start,
            callbacks=[stopping], verbose_eval=False,
        )  # fmt: skip
    return booster[: stopping.best_tree_count]


def fit_forest(
    training: Rows,
    validation: Rows,
    trees: int,
    config: Config,
    least_leaf_rows: int,
    checkpoint: LevelCheckpoint | None = None,
) -> Forest:
    """Boost up to `trees` trees, and keep as many as lower the error on the validation rows.

    If the GPU fails, as it does when its memory is short, the CPU goes on from the last checkpoint.
    """
    rows = quantised(training, config.bins)
    arguments = rows, quantised(validation, config.bins, rows), trees, checkpoint or LevelCheckpoint()
    settings = {
        "max_depth": config.depth,
        "eta": config.learning_rate,
        "max_bin": config.bins,
        "min_child_weight": least_leaf_rows,
        "base_score": 0.0,
        "seed": config.seed,
    }
    if device() == "cuda":
        try:
            return Forest.from_booster(_boost(settings | {"device": "cuda"}, *arguments))
        except XGBoostError as error:
            say(f"XGBoost failed on the GPU and goes on with the CPU: {str(error).splitlines()[0]}")
    return Forest.from_booster(_boost(settings | {"device": "cpu"}, *arguments))
