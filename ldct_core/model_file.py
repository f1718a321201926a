"""The file of models and checkpoints: a zip of `model.json` and plain `.npy` arrays. Reading one runs no code."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ldct_core.atomic import atomic_write
from ldct_core.errors import DamagedModel, InputError
from ldct_core.hu import Array
from ldct_core.paths import AnyPath, as_path

FORMAT_VERSION = 1
MAX_BYTES = 2 << 30
_MALFORMED = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)


def write_model(path: AnyPath, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    # ZipInfo's fixed date makes the same model the same bytes.
    with atomic_write(as_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps({"format": FORMAT_VERSION, **metadata}, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)


@contextmanager
def open_model(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Yield the metadata and the arrays. What fails while the caller builds from them is reported as damage too."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_BYTES >> 30} GiB for a model")
            metadata = json.loads(archive.read("model.json"))
            if metadata["format"] != FORMAT_VERSION:
                raise InputError(f"{path}: has model format {metadata['format']!r}; upgrade ldct to read it")
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}
        require(not any(np.isnan(array).any() for array in arrays.values()), "an array holds NaN")
        yield metadata, arrays
    except InputError:
        raise
    except _MALFORMED as error:
        raise DamagedModel(f"{path}: is damaged, or is not an ldct model file ({error})") from error


def model_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def require(condition: Any, otherwise: str) -> None:
    """For checks on what a model file holds; `open_model` adds the file's name."""
    if not condition:
        raise ValueError(otherwise)


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays named `prefix/...`, without the prefix."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
