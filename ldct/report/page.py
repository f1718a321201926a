"""The report: one HTML file that needs nothing else."""

import base64
import json
import zlib
from collections import defaultdict
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ldct.report.tables import Column, Table

SUMMARY = {"data": "Data", "budget": "Budget", "recipe": "Recipe", "conclusion": "What it allows one to conclude"}
Sections = dict[str, dict[str, Any]]


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _worded(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {inner}" for key, inner in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _facts(facts: dict[str, Any]) -> str:
    items = (f"<dt>{escape(key)}</dt><dd>{escape(_worded(value))}</dd>" for key, value in facts.items())
    return f"<dl>{''.join(items)}</dl>"


def _link(name: str) -> str:
    return f'<a href="#{escape(name)}">{escape(name.replace("_", " "))}</a>'


def _summary(sections: Sections) -> str:
    """Each fact once, with the sections that it holds for if that is not all of them."""
    facts = {}
    for key, label in SUMMARY.items():
        holders = defaultdict(list)
        for name, section in sections.items():
            about = section["about"]
            if value := about.get("extent" if key == "data" and "extent" in about else key):
                holders[_worded(value)].append(name.replace("_", " "))
        if holders:
            apart = (f"{', '.join(names)}: {value}" for value, names in holders.items())
            facts[label] = "\n".join(apart if len(holders) > 1 else holders)
    return f"{_facts(facts)}<nav>{' '.join(map(_link, sections))}</nav>"


def _tables(tables: list[dict[str, Any]], rows: dict[str, Any]) -> str:
    whole: list[Any] = [table | {"columns": [Column(**one) for one in table["columns"]]} for table in tables]
    return "".join(Table(**table, rows=rows[table["name"]]).html() for table in whole)


def _section(name: str, section: dict[str, Any], rows: dict[str, Any], folder: Path) -> str:
    """All but its first table, which stands at the top of the page."""
    parts = [f'<h2 id="{escape(name)}">{escape(name.replace("_", " "))}</h2>', _tables(section["tables"][1:], rows)]
    for file, title in section["figures"].items():
        if (folder / file).is_file():
            source = f"data:image/png;base64,{_encoded((folder / file).read_bytes())}"
            parts.append(f'<h3>{escape(title)}</h3><img alt="{escape(title)}" src="{source}">')
    facts = {key: value for key, value in section["about"].items() if key not in ("command", "conclusion")}
    parts.append("<h3>How to repeat this run</h3>")
    if command := section["about"].get("command"):
        hint = "In a clone of ldct, after <code>make setup</code>. Put your paths in place of the words in capitals."
        parts.append(f'<pre class="command">{escape(command)}</pre><p class="caption">{hint}</p>')
    return "".join(parts) + _facts(facts)


def _view(view: dict[str, Any], section: str, folder: Path) -> dict[str, Any]:
    """Each image is stored as its difference from the first, which packs far smaller."""
    stack = np.load(folder / view["file"])
    stack[1:] -= stack[0]
    name = view.get("name", f"slice {Path(view['file']).stem.rpartition('-')[2]}")
    packed = {"rows": stack.shape[1], "columns": stack.shape[2], "data": _encoded(zlib.compress(stack.tobytes(), 1))}
    return {"aspect": 1, **view, **packed, "name": f"{section}{name}"}


def render_page(stored: dict[str, Any], folder: Path) -> str:
    sections, own = stored["sections"], files("ldct.report")
    views = [
        _view(view, f"{name.replace('_', ' ')}: " * (len(sections) > 1), folder)
        for name, section in sections.items()
        for view in section["views"]
        if (folder / view["file"]).is_file()
    ]
    return Template((own / "page.html").read_text("utf-8")).substitute(
        summary=_summary(sections),
        headlines="".join(_tables(section["tables"][:1], stored["tables"]) for section in sections.values()),
        sections="".join(_section(name, section, stored["tables"], folder) for name, section in sections.items()),
        views=json.dumps(views).replace("<", "\\u003c"),
        script=(own / "viewer.js").read_text("utf-8"),
    )
