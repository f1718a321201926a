"""The folder of a training run, which belongs to one configuration on one set of data."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, field, fields
from pathlib import Path
from typing import Any

from ldct_core.atomic import held, write_text
from ldct_core.errors import InputError

RECORD = "run.json"


def stored_if_changed(default: Any) -> Any:
    """A configuration's field that `settings_of` leaves out at its default, so that earlier runs keep their key."""
    return field(default=default, metadata={"quiet": True})


def settings_of(config: Any) -> dict[str, Any]:
    """A configuration as runs and model files record it."""
    quiet = {one.name: one.default for one in fields(config) if one.metadata}
    return {name: value for name, value in asdict(config).items() if name not in quiet or value != quiet[name]}


def recorded_settings(folder: Path) -> dict[str, Any]:
    """Those of the run that was begun in `folder`, if there is one."""
    path = folder / RECORD
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError, TypeError:
        raise InputError(f"{path}: is damaged; choose another output, or delete its folder to start anew") from None


@contextmanager
def claim(folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for this run. Refuse it while another process trains there, or if other settings began it."""
    wanted = json.loads(json.dumps(settings))
    with held(folder / "run.lock", "another process is training here"):
        if found := recorded_settings(folder):
            both = {key: (found.get(key), wanted.get(key)) for key in found | wanted}
            changes = [f"{key} {before} -> {now}" for key, (before, now) in both.items() if before != now]
            if changes:
                raise InputError(
                    f"{folder}: holds a run with other settings ({', '.join(changes)}); "
                    "choose another output, or delete this folder to start anew"
                )
        else:
            write_text(folder / RECORD, json.dumps(wanted, indent=1))
        yield
