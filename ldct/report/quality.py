"""What every report shows beside its scores: image quality, spectra, pictures and the viewer's slices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ldct.report.measures import METHOD, QUALITY
from ldct.report.pictures import Panel, charts, difference, gallery
from ldct.report.results import Picture, Results
from ldct.report.tables import INPUT, Column, Table, filled
from ldct.trial import Box, Scored, Trial, select_scored
from ldct_core.hu import Array
from ldct_core.quality import ttf

MOST_ACROSS = 6


def slices_note(columns: Sequence[Column], scored: Scored) -> str:
    """How many slices are behind each column. Objects go into a few, and not every slice has every tissue."""
    counts, headings, total = scored.runs[0].counts, defaultdict(list), len(scored.runs[0].per_slice)
    for column in columns:
        headings[counts[column.key]].append(column.heading)
    parts = [
        f"{count} slice{'s' * (count > 1)}{f' of {total}' * (count < total)}"
        + f" ({', '.join(own)})" * (len(headings) > 1)
        for count, own in headings.items()
    ]
    return f"Measured in {'; '.join(parts)}."


def comparison(
    images: Mapping[str, Array], box: Box, differences: bool = True, beside: Panel | None = None, **style: Any
) -> Any:
    """Each image with a locator; under it that part enlarged; under that what was taken from the input."""
    columns: list[list[Panel | None]] = []
    for name, hu in images.items():
        removed = None if name == INPUT else difference("Input less this", images[INPUT] - hu)
        columns.append([Panel(name, hu, box=box), Panel("", hu[box]), *[removed] * differences])
    columns += [[beside, *[None] * (len(columns[0]) - 1)]] if beside else []
    across = -(-len(columns) // -(-len(columns) // MOST_ACROSS))
    return gallery([row for at in range(0, len(columns), across) for row in zip(*columns[at : at + across])], **style)


def figure_images(scored: Sequence[Scored], trial: Trial, view: int = 0) -> dict[str, Array]:
    """By default, of the slice that the figures show."""
    return {one.label: one.images[view] for one in select_scored([*scored, *trial.full])}


def add_views(results: Results, name: str, scored: Sequence[Scored], trial: Trial) -> None:
    views = enumerate(trial.views)
    results.add_views(name, [Picture(v.name, figure_images(scored, trial, at), v.aspect, v.lung) for at, v in views])


def add_quality(results: Results, name: str, setting: str, scored: Sequence[Scored], trial: Trial) -> None:
    """`scored` begins with the input. `setting` names the data, the budget and the recipe."""
    everyone = select_scored([*scored, *trial.full])
    rows = [one.row for one in everyone]
    for suffix, (title, explanation, columns) in QUALITY.items():
        keys = ("method", *(column.key for column in columns))
        own = [{key: value for key, value in row.items() if key.startswith(keys)} for row in rows]
        if shown := filled(columns, own):
            shown = [replace(one, better="") if one.better == "full" and not trial.full else one for one in shown]
            caption = f"{explanation} {slices_note(shown, trial.input)} {setting}".strip()
            results.add_table(Table(f"{name}_{suffix}", title, caption, [METHOD, *shown], own))
    if results.folder is None:
        return

    def curves(kind: str) -> dict[str, Any]:
        by_label = {one.label: one.scored_runs[0].curves for one in everyone}
        return {label: own[kind] for label, own in by_label.items() if kind in own}

    if spectra := curves("nps"):
        plots = [("cycles/mm", f"TTF at {hu:g} HU", curves(f"ttf_{kind}")) for kind, hu in ttf.CONTRASTS_HU.items()]
        figure = charts([("cycles/mm", "NPS (HU² mm²)", spectra), *plots])
        results.add_figure(f"{name}_spectra", "Noise power spectra and task transfer functions", figure)
    figure = comparison(figure_images(scored, trial), trial.box, inches=2.6)
    results.add_figure(f"{name}_images", f"Each method, and what it removed ({trial.views[0].name})", figure)
    add_views(results, name, scored, trial)
