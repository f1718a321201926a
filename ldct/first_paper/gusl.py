"""LNT subsets from whole trees, and not from single paths."""

from gusl.guided.recipe import merged_lnt
from gusl.lnt import LNT
from gusl.recipe import Recipe
from gusl.rows import Rows
from ldct_core.hu import Array


class FirstPaperRecipe(Recipe):
    def generate(self, rows: Rows) -> tuple[LNT, dict[str, Array]]:
        return merged_lnt(rows, self.config), {}
