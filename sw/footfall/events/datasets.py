"""Labelled recordings, in the layouts and splits that data sets come in."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.events.labels.annotations import BoxFile
from footfall.events.labels.boxes import LabelOptions, Labels, Protocol, ProtocolName
from footfall.events.labels.classes import SPLIT_FOLDER
from footfall.events.labels.layouts import LabelFinder, base_name
from footfall.events.labels.reading import read_labels
from footfall.events.open import find_recordings, is_label_name, open_recording
from footfall.events.options import NO_OPTIONS, ReadOptions
from footfall.events.recording import Recording

SPLITS = ("train", "val", "test")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Labelled:
    """A recording and its labels. Neither is read until it is wanted."""

    path: Path
    label_file: BoxFile
    split: str | None = None
    size: Size | None = None
    options: ReadOptions = NO_OPTIONS
    label_options: LabelOptions = field(default_factory=LabelOptions)

    def open(self) -> Recording:
        return self._recording

    @cached_property
    def _recording(self) -> Recording:
        return open_recording(
            self.path, size=self.size, options=self.options, likely_size=self.label_file.image_size
        )

    @cached_property
    def labels(self) -> Labels:
        return read_labels(self.label_file, self._recording, self.label_options)

    @property
    def boxes(self) -> NDArray[Any]:
        """The pedestrians, as `LABEL`s in sensor pixels."""
        return self.labels.boxes

    @property
    def ignore(self) -> NDArray[Any]:
        """Regions that count neither as misses nor as false alarms."""
        return self.labels.ignore

    @property
    def times(self) -> NDArray[np.int64]:
        """The ends of the labelled windows, with or without people; none if all are without."""
        return self.labels.times

    @property
    def protocol(self) -> Protocol | None:
        """Prophesee's rules for scoring, if this is a recording of GEN1 or 1Mpx."""
        return self.labels.protocol

    @property
    def files(self) -> list[Path]:
        """Every file that the recording and its labels are read from, if it exists."""
        return [self.path, *self.label_file.files]

    def absolute(self) -> "Labelled":
        """The same, for a process with another working folder."""
        return replace(self, path=self.path.absolute())

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def find_labelled(
    paths: Iterable[str | os.PathLike[str]],
    *,
    split: str | None = None,
    size: Size | None = None,
    options: ReadOptions = NO_OPTIONS,
    person_class: str | int | None = None,
    label_rate_hz: float | None = None,
    protocol: ProtocolName = "auto",
    labels: str | os.PathLike[str] | None = None,
    classes: tuple[str, ...] = (),
    required: bool = True,
) -> list[Labelled]:
    """The recordings among `paths` that have labels, in any layout of docs/datasets.md.

    `split` keeps those in a `train`, `val` or `test` folder, if the data has such folders.
    `person_class` names or numbers the classes to take, with commas between. `label_rate_hz` is
    the rate of numbered frames. `labels` is the one file or folder to take labels from, even if a
    detector wrote them. `classes` names those that a detector has, if it finds more than people.

    Recordings without labels are left out; if labels are `required`, with a note, and with an
    `InputError` if that leaves none. A recording that is there twice is given once.
    """
    if split not in (None, *SPLITS):
        raise InputError(f"--split takes train, val or test, not {split}.")
    wanted = None if person_class is None else str(person_class)
    label_options = LabelOptions(
        person_class=wanted, label_rate_hz=label_rate_hz, protocol=protocol, classes=classes
    )
    splits = {
        path: _split_of(path, Path(root)) for root in paths for path in _recordings(Path(root))
    }
    if split and any(splits.values()):
        present = sorted(set(filter(None, splits.values())))
        if split not in present:
            raise InputError(f"The data has no {split} split, only {' and '.join(present)}.")
        splits = {path: name for path, name in splits.items() if name == split}
    finder, found, bare = LabelFinder(Path(labels) if labels else None), [], []
    for path, name in splits.items():
        if label_file := finder.find(path):
            details: dict[str, Any] = {"size": size, "options": options, "split": name}
            found.append(
                Labelled(path=path, label_file=label_file, label_options=label_options, **details)
            )
        else:
            bare.append(path)
    if required and not found:
        path = bare[0] if bare else Path("recording.npz")
        if export := finder.passed_over.get(path):
            raise InputError(
                f"{path}: it has no labels. {export} holds a detector's boxes: score those with "
                "--detections, or take them for labels with --labels."
            )
        if labels:
            raise InputError(f"{labels}: it has no labels for {path}. Check their names.")
        raise InputError(
            f"{path}: it has no labels. Put them beside it as {base_name(path.name)}_bbox.npy, "
            "or in the Pascal VOC, YOLO, COCO or MOT format."
        )
    if required and bare:
        _log.warning("left out %d recording(s) with no labels, such as %s", len(bare), bare[0])
    return _each_once(found, finder)


def _each_once(items: list[Labelled], finder: LabelFinder) -> list[Labelled]:
    """Recordings that share their labels must be copies of each other, and then one is enough."""
    groups: dict[object, list[Labelled]] = {}
    seen = set()
    for item in items:
        files = item.path.resolve(), item.label_file.path.resolve()
        if files not in seen:
            seen.add(files)
            groups.setdefault(item.label_file.identity, []).append(item)
    kept = []
    for group in groups.values():
        first, named = group[0], {item.path.resolve() for item in group}
        others = [
            p for p in finder.namesakes(first.path, first.label_file) if p.resolve() not in named
        ]
        copies = [*group, *(replace(first, path=path) for path in others)]
        if len(copies) == 1:
            kept.append(first)
            continue
        summaries = [_summary(replace(item).open()) for item in copies]
        for item, (content, _) in zip(copies, summaries, strict=True):
            if content != summaries[0][0]:
                raise InputError(
                    f"{first.label_file.path}: both {first.path} and {item.path} take these "
                    "labels, but their events differ. Give each its own, beside it and of its "
                    "name, or name one recording and its --labels."
                )
        kept.append(group[min(range(len(group)), key=lambda n: summaries[n][1])])
    return kept


def _summary(recording: Recording) -> tuple[tuple[int, ...], tuple[bool, int]]:
    """What a conversion keeps of the events; and a rank, by which the original goes first."""
    sums, first_us, last_us = np.zeros(4, np.int64), None, 0
    for chunk in filter(len, recording.chunks()):
        first_us, last_us = int(chunk.t[0]) if first_us is None else first_us, int(chunk.t[-1])
        sums += len(chunk), *(int(column.sum()) for column in (chunk.x, chunk.y, chunk.p))
    start_us = first_us or 0
    return (*sums.tolist(), last_us - start_us), (recording.size_from == "events", -start_us)


def _recordings(root: Path) -> list[Path]:
    """A shell pattern such as clips/* names the labels too."""
    return [] if root.is_file() and is_label_name(root.name) else find_recordings([root])


def _split_of(path: Path, root: Path) -> str | None:
    """From the nearest folder named for one, no higher than the folder that was asked for."""
    top = root.absolute() if root.is_dir() else root.absolute().parent
    folders = [top.name, *path.absolute().parent.parts[len(top.parts) :]]
    matches = (SPLIT_FOLDER.fullmatch(name.lower()) for name in reversed(folders))
    return next((match[1] for match in matches if match), None)
