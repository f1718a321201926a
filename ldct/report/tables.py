"""One table, as terminal text, Markdown, CSV, LaTeX and HTML. Text from users' files stays text in each."""

import csv
import html
import io
import math
import re
from dataclasses import dataclass
from typing import Any

INPUT, FULL = "LDCT input", "Full dose"
BETTER = {
    "higher": "Higher is better.",
    "lower": "Lower is better.",
    "0": "Nearer 0 is better.",
    "1": "Nearer 1 is better.",
    "full": "Nearer the full dose's is better.",
}
LATEX_SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
LATEX_SIGNS |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {
    sign: f"\\{sign}" for sign in "&%$#_{}"
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    digits: int = 2
    better: str = ""  # a key of BETTER
    about: str = ""  # what it measures, in a line
    input_competes: bool = False  # for being the best; by most measures, doing nothing is perfect
    paired: bool = False  # whether ± is always its interval


def filled(columns: list[Column], rows: list[dict[str, Any]]) -> list[Column]:
    """The columns for which some row has a value: an abdomen has no lung to score."""
    return [column for column in columns if any(row.get(column.key) is not None for row in rows)]


@dataclass(frozen=True)
class Table:
    """A row may hold more than is shown. `<key>_spread` (over seeds), or else `<key>_ci`, is shown after ±."""

    name: str
    title: str
    caption: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    folded: bool = False  # too long to print, and shown in the report on request

    def cells(self) -> list[list[str]]:
        """The headings, then the rows."""
        body = [[_cell(row, column) for column in self.columns] for row in self.rows]
        return [[column.heading for column in self.columns], *body]

    def text(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells)]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]
        lines.insert(1, "  ".join("-" * width for width in widths))
        return "\n".join(filter(None, (self.title, *lines, self.caption))) + "\n"

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)

        lines = [f"| {' | '.join(map(escape, row))} |" for row in self.cells()]
        lines.insert(1, "|" + " --- |" * len(self.columns))
        return "\n".join((f"## {escape(self.title)}", "", *lines, "", escape(self.caption), ""))

    def csv(self) -> str:
        """Every value, unrounded, and the caption, so that the file names its data too."""
        return csv_text([inert(row | {"about": self.caption}) for row in self.rows])

    def latex(self) -> str:
        """Needs the booktabs package."""
        signs = str.maketrans(LATEX_SIGNS)
        head, *body = ("{}" + " & ".join(cell.translate(signs) for cell in row) + r" \\" for row in self.cells())
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{f'{self.title}. {self.caption}'.translate(signs)}}}"]
        rules = [rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}", r"\toprule", head, r"\midrule", *body]
        return "\n".join((*opening, *rules, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""))

    def best(self, column: Column) -> list[int]:
        """The rows with the best value as it is shown."""
        values = {
            number: round(value, column.digits)
            for number, row in enumerate(self.rows)
            if isinstance(value := row.get(column.key), int | float) and math.isfinite(value)
        }
        named = {self.rows[number].get("method"): number for number in values}
        full = values.pop(named.get(FULL, -1), None)
        if not column.input_competes:
            values.pop(named.get(INPUT, -1), None)
        aim = {"0": 0, "1": 1, "full": full}.get(column.better)
        if len(values) < 2 or (aim is None and column.better not in ("higher", "lower")):
            return []
        sign = -1 if column.better == "higher" else 1
        costs = {at: sign * value if aim is None else round(abs(value - aim), 9) for at, value in values.items()}
        return [number for number, cost in costs.items() if cost == min(costs.values())]

    def html(self) -> str:
        best, (headings, *body) = list(map(self.best, self.columns)), self.cells()
        kinds = [' class="quoted"' if column.key.startswith("quoted") else "" for column in self.columns]
        rows = ["".join(f"<th{kind}>{html.escape(text)}</th>" for kind, text in zip(kinds, headings))]
        for number, row in enumerate(body):
            marks = [' class="best"' if number in own else kind for own, kind in zip(best, kinds)]
            rows.append("".join(f"<td{mark}>{html.escape(text)}</td>" for mark, text in zip(marks, row)))
        lines = "".join(
            f"<li><b>{html.escape(one.heading)}</b>: {html.escape(one.about)} {BETTER.get(one.better, '')}</li>"
            for one in self.columns
            if one.about
        )
        title, table = html.escape(self.title), "".join(f"<tr>{row}</tr>" for row in rows)
        content = (
            f'<div class="wide" tabindex="0"><table>{table}</table></div>'
            f'<p class="caption">{html.escape(self.caption)}</p><ul class="caption">{lines}</ul>'
        )
        return (
            f"<details><summary>{title}</summary>{content}</details>" if self.folded else f"<h3>{title}</h3>{content}"
        )


def inert(row: dict[str, Any]) -> dict[str, Any]:
    """With no text that a spreadsheet would take for a formula."""
    starts = tuple("=+-@\t\r")
    return {key: f"'{own}" if isinstance(own, str) and own.startswith(starts) else own for key, own in row.items()}


def csv_text(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _cell(row: dict[str, Any], column: Column) -> str:
    value, digits = row.get(column.key), column.digits
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else " ".join(str(value).split())
    around = row.get(f"{column.key}_ci")
    around = around if column.paired else row.get(f"{column.key}_spread", around)
    return f"{value:z.{digits}f}" + (f" ± {around:.{digits}f}" if around is not None and math.isfinite(around) else "")
