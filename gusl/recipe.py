"""The steps of training that a configuration chooses, and the paper's way of taking them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from gusl.config import Config, PaperConfig
from gusl.lnt import LNT, path_subsets
from gusl.model import GUSL
from gusl.rft import RFT, rft_losses
from gusl.rows import Rows, Transformed
from gusl.seed import fit_centroids
from ldct_core.hu import Array


class Recipe(ABC):
    """It defaults to what the paper states. Each step also returns what Figs. 3 to 5 show of it."""

    MODEL = GUSL
    LEAST_LEAF_ROWS = 1

    def __init__(self, config: Config) -> None:
        self.config = config

    def taught(self, low: Array, full: Array, noise_hu: float, seed: Sequence[int]) -> tuple[Array, Array]:
        """A pair as the levels are fitted to it."""
        return low, full

    def centroids(self, images: Iterable[Array]) -> Array:
        return fit_centroids(images, self.config.centroids, self.config.seed)

    def select(self, training: Rows, validation: Rows) -> tuple[Array, dict[str, Array]]:
        """Step 2: the numbers of the candidates to keep."""
        rft = RFT(most=self.config.most_selected).fit(training, validation)
        return rft.selected, {"training_loss": rft.training_loss, "validation_loss": rft.validation_loss}

    def complete(self, model: GUSL, folder: Path) -> None:  # noqa: B027 (the paper ends with level 1)
        """Fit whatever follows the last level. `folder` takes scratch files."""

    @abstractmethod
    def generate(self, rows: Rows) -> tuple[LNT, dict[str, Array]]:
        """Step 2: new features from the selected ones."""


class PaperRecipe(Recipe):
    config: PaperConfig

    def generate(self, rows: Rows) -> tuple[LNT, dict[str, Array]]:
        subsets = path_subsets(rows, count=self.config.subsets, depth=self.config.path_depth, seed=self.config.seed)
        lnt = LNT(subsets=subsets).fit(rows)
        return lnt, {"lnt_loss": rft_losses(Transformed(rows, lnt.transform))}
