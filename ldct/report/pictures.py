"""Drawing slices and curves."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ldct_core.atomic import atomic_write
from ldct_core.hu import Array
from ldct_core.metrics import WINDOW_HU

matplotlib.rcParams["text.parse_math"] = False  # a dollar sign in a user's label is a dollar sign
matplotlib.rcParams["pdf.fonttype"] = 42  # journals refuse the usual Type 3

DIFFERENCE_HU = (-100.0, 100.0)
LOCATOR = "#f5b301"


class Panel(NamedTuple):
    title: str
    image: Array
    window_hu: tuple[float, float] | None = None  # if not the gallery's
    box: tuple[slice, slice] | None = None  # around a part that is enlarged elsewhere


def difference(title: str, image: Array) -> Panel:
    return Panel(title, image, DIFFERENCE_HU)


def _wrapped(title: str, letters: int) -> str:
    return "\n".join(textwrap.fill(line, letters) for line in title.splitlines())


def gallery(
    rows: Sequence[Sequence[Panel | None]],
    window_hu: tuple[float, float] = WINDOW_HU,
    inches: float = 3.2,
    footer: str = "",
) -> Figure:
    columns = max(map(len, rows))
    figure = Figure((inches * columns, (inches + 0.3) * len(rows) + 0.3), layout="constrained")
    for panels, axes in zip(rows, figure.subplots(len(rows), columns, squeeze=False)):
        for axis in axes:
            axis.set_axis_off()
        for panel, axis in zip(panels, axes):
            if panel:
                lowest, highest = panel.window_hu or window_hu
                axis.imshow(panel.image, cmap="gray", vmin=lowest, vmax=highest)
                axis.set_title(_wrapped(panel.title, round(12 * inches)), fontsize=10)
            if panel and panel.box:
                down, across = panel.box
                sides = across.stop - across.start, down.stop - down.start
                axis.add_patch(Rectangle((across.start - 0.5, down.start - 0.5), *sides, fill=False, color=LOCATOR))
    windows = f"Images {window_hu[0]:g} to {window_hu[1]:g} HU"
    if any(panel and panel.window_hu == DIFFERENCE_HU for panels in rows for panel in panels):
        windows += f"; differences ±{DIFFERENCE_HU[1]:g} HU"
    figure.supxlabel(footer or windows, fontsize=9)
    return figure


def charts(plots: Sequence[tuple[str, str, Mapping[str, tuple[Any, Any]]]], **style: Any) -> Figure:
    """Side by side, from (x label, y label, curves by name)."""
    figure = Figure((4.6 * len(plots), 3.8), layout="constrained")
    for (across, up, curves), axis in zip(plots, figure.subplots(1, len(plots), squeeze=False)[0]):
        for name, (x, y) in curves.items():
            axis.plot(np.asarray(x), np.asarray(y), label=name, **style)
        axis.set(xlabel=across, ylabel=up)
        axis.grid(alpha=0.3)
        if curves:
            axis.legend(fontsize=8)
    return figure


def save(figure: Figure, path: Path, description: str = "") -> None:
    """As PDF or PNG, by the name's ending. Only a PNG takes the description."""
    png = {"format": "png", "dpi": 120, "metadata": {"Description": description}, "pil_kwargs": {"compress_level": 3}}
    options: Any = {"format": "pdf", "dpi": 200} if path.suffix == ".pdf" else png
    with atomic_write(path) as file:
        figure.savefig(file, **options)
    figure.set_layout_engine("none")  # a second copy needs no second layout
