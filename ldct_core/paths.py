"""Paths that users give."""

import argparse
import os
from pathlib import Path

from ldct_core.errors import InputError

AnyPath = str | os.PathLike[str]


def as_path(path: AnyPath) -> Path:
    """Neither Python nor make expands the tilde of `~/ct`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's fails on a name such as `~draft`)


def user_path(text: str) -> Path:
    """For argparse."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return as_path(text)


def real(path: Path) -> Path:
    """With its links followed. Unlike `resolve`, it leaves a looping link to the call that opens it."""
    return Path(os.path.realpath(path))


def check_outside(path: Path, source: Path) -> None:
    if real(path).is_relative_to(real(source)) or (path.exists() and path.samefile(source)):
        raise InputError(f"{path}: is the input or lies inside it; choose an output outside {source}")
