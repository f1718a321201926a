"""One file of a series, and how it is written back in kind with a change to each of its slices."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from data_prep import dicom_pixels, dicom_write, volumes
from data_prep.dicom_header import rescale
from data_prep.series import Frame, Series, Traits, reading
from ldct_core.errors import NotUsable
from ldct_core.hu import Array, check_hu
from ldct_core.slices import Slices, lazily
from ldct_core.window import Window

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Change = Callable[[int], Array]  # what to add to a series' slice of this number


@dataclass(frozen=True)
class Job:
    """What is done to one series."""

    derivation: dicom_write.Derivation
    change_for: Callable[[Slices, Traits], Change]  # given its slices in HU, in order of position
    reach: int = 0  # how many slices to either side a change draws on


def no_change(slices: Slices, _: Traits) -> Change:
    return lambda number: np.zeros_like(slices[number])


def _read(kind: str, frame: Frame) -> tuple[Array | None, Array]:
    """A DICOM frame as stored, and any frame in HU."""
    if kind != "dicom":
        return None, volumes.read_hu(kind, frame)
    stored, hu = dicom_pixels.read_values(frame.path, frame.number)
    check_hu(hu, frame.path)
    return stored, hu


class Work:
    """A job on one series. Each slice is decoded once, for its own file and for its neighbours'."""

    def __init__(self, series: Series, job: Callable[[], Job]) -> None:
        self.series, self.job, self._lock = series, job, threading.Lock()
        self._begun: tuple[Window[Any], Change] | None = None

    def __call__(self, position: int) -> tuple[Any, Array]:
        """A slice as stored, if it is DICOM, and the change to it."""
        with self._lock:
            if not self._begun:
                traits, frames, job = self.series.traits, self.series.frames, self.job()
                read = Window(lambda at: _read(traits.kind, frames[at]), len(frames), job.reach)
                self._begun = read, job.change_for(lazily(lambda at: read[at][1], len(frames)), traits)
        return self._begun[0][position][0], self._begun[1](position)


def _changed(stored: Array, change: Array, slope: float, limits: tuple[int, int] | None = None) -> Array:
    """Rounded and never wrapped. Working in stored values leaves an unchanged pixel exactly as it was."""
    values = stored + change.astype(np.float64) / slope
    if stored.dtype.kind != "f":
        values = np.clip(np.rint(values), *(limits or (np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)))
    return values.astype(stored.dtype)


@dataclass
class SourceFile:
    frame: Frame  # any one of its own
    traits: Traits
    job: Callable[[], Job]
    places: dict[int, tuple[Work, int]] = field(default_factory=dict)  # of its frames, series by series and in order

    def neighbours(self) -> list[str]:
        """The other files that its result draws on."""
        reach = self.job().reach
        near = (work.series.frames[max(at - reach, 0) : at + reach + 1] for work, at in self.places.values())
        return list(dict.fromkeys(one.path for frames in near for one in frames if one.path != self.frame.path))

    def instance_uid(self) -> Any:
        with reading(self.frame.path):
            return dicom_write.instance_uid(self.frame.path, self.job().derivation, self.neighbours())

    def write(self, map_frames: Map, file: BinaryIO) -> None:
        (self._write_dicom if self.traits.kind == "dicom" else self._write_volume)(map_frames, file)

    def _in_order(self, count: int) -> list[int]:
        """A frame that repeats one of another file is in no series, and is changed as a series of its own."""
        for number in set(range(count)) - self.places.keys():
            alone = Series(self.traits, [Frame(self.frame.path, number, slice_axis=self.frame.slice_axis)])
            self.places[number] = Work(alone, self.job), 0
        return list(self.places)

    def _write_dicom(self, map_frames: Map, file: BinaryIO) -> None:
        path, instance = self.frame.path, self.instance_uid()
        with reading(path):
            dataset = dicom_pixels.open_dicom(path)

        def frame(number: int) -> Array:
            work, position = self.places[number]
            stored, change = work(position)
            new = _changed(stored, change, rescale(dataset, number)[0], dicom_write.stored_range(dataset))
            # Padding stays padding, and nothing else becomes it.
            keep = dicom_pixels.declared_padding(dataset, stored) | dicom_pixels.declared_padding(dataset, new)
            return np.where(keep, stored, new)

        numbers = self._in_order(int(dataset.get("NumberOfFrames") or 1))
        frames = dict(zip(numbers, list(map_frames(frame, numbers))))
        stack = np.stack([frames.pop(number) for number in range(len(numbers))])
        try:
            dicom_write.write_derived(dataset, stack, self.job().derivation, instance, file)
        except (AttributeError, TypeError, ValueError) as error:
            raise NotUsable(path, f"its header cannot be written back ({str(error).splitlines()[0]})") from error

    def _write_volume(self, map_frames: Map, file: BinaryIO) -> None:
        volume = volumes.open_volume(self.frame.path, self.traits.kind, self.frame.slice_axis)
        job, result = self.job(), np.array(volume.stored, order="K")

        def frame(number: int) -> None:
            view, (work, position) = volume.frame(result, number), self.places[number]
            view[...] = _changed(view, work(position)[1], volume.rescale[0])

        list(map_frames(frame, self._in_order(len(volume))))
        volume.save(result, file, job.derivation.mark)
