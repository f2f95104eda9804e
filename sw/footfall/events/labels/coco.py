"""COCO annotations: one JSON file for many pictures, of one recording or of many."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError, naming, parsing
from footfall.events.labels.annotations import Annotations, BoxFile, Rows, in_time_order
from footfall.events.labels.frame_files import frame_number

_FRAME_ENDING = re.compile(r"[-_.]?(frame_?)?\d+$")


class _Image(NamedTuple):
    key: str
    size: Size | None
    t_us: float | None
    number: float | None
    folder: str
    """Where its name says that its recording lies."""


class CocoBoxes:
    """The `annotations` of a file, or a bare list of results, by the id of their image."""

    def __init__(self, path: Path) -> None:
        self._rows = Rows()
        self._images: dict[str, int] = {}
        self._tracks: dict[str, int] = {}
        self.all_scored = True
        # The hook keeps each annotation as a row of an array, and not as a dict.
        self.rest = json.loads(path.read_bytes(), object_hook=self._take)
        self._arrays = [in_time_order(rows) for rows in self._rows.arrays()]
        self._places = [np.ascontiguousarray(rows["t"]) for rows in self._arrays]
        self.has_ids = self._rows.has_ids
        self.image_keys = self._images.keys()

    @property
    def scores_differ(self) -> bool:
        scores = self._arrays[0]["class_confidence"]
        return self.all_scored and len(scores) > 0 and scores.min() < scores.max()

    def of(self, keys: Sequence[str]) -> list[NDArray[Any]]:
        """The boxes and the ignore regions of these images, with `t` their image's place."""
        wanted = np.array([self._images.get(key, -1) for key in keys], np.int64)
        found = []
        for rows, places in zip(self._arrays, self._places, strict=True):
            first, stop = places.searchsorted([wanted, wanted + 1])
            counts = stop - first
            found.append(
                rows[(first + counts - counts.cumsum()).repeat(counts) + np.arange(counts.sum())]
            )
            found[-1]["t"] = np.arange(len(keys)).repeat(counts)
        return found

    def _take(self, note: dict[str, Any]) -> dict[str, Any] | None:
        if "image_id" not in note or "file_name" in note or "caption" in note:
            return note
        x, y, w, h = map(float, note["bbox"])
        self.all_scored &= "score" in note
        self._rows.add(
            self._images.setdefault(_key(note["image_id"]), len(self._images)),
            (x, y, w, h),
            int(float(note.get("category_id", 1))),
            track_id=self._track_id(note),
            score=float(note.get("score", 1)),
            ignore=_flag(note.get("iscrowd")) or _flag(note.get("ignore")),
        )
        return None

    def _track_id(self, note: dict[str, Any]) -> int:
        """CVAT puts it among the attributes, and some tools give names."""
        attributes = note.get("attributes")
        given = note.get(
            "track_id", attributes.get("track_id") if isinstance(attributes, dict) else None
        )
        if given in (None, ""):
            return -1
        key = _key(given)
        is_number = key.removeprefix("-").isdecimal()
        return (
            int(key) if is_number else self._tracks.setdefault(key, (1 << 31) + len(self._tracks))
        )


@dataclass(frozen=True)
class CocoPictures(BoxFile):
    """The part of a COCO file that belongs to one recording."""

    images: Sequence[_Image] = field(repr=False)
    arrays: Sequence[NDArray[Any]] = field(repr=False)
    class_names: Mapping[int, str]
    has_ids: bool
    detections: bool

    def read(self, sensor: Size) -> Annotations:
        scales = np.divide(sensor, [image.size or sensor for image in self.images])
        boxes, ignore = (rows.copy() for rows in self.arrays)
        for rows in (boxes, ignore):
            for axis, names in enumerate(("xw", "yh")):
                for name in names:
                    rows[name] *= scales[rows["t"], axis]
        kind: Literal["time", "name", "sample"] = "time"
        stamps = [image.t_us for image in self.images]
        if None in stamps:
            kind, stamps = "name", [image.number for image in self.images]
        if None in stamps:
            if len(stamps) > 1:
                raise InputError(
                    f"{self.path}: it has {len(stamps)} images of one recording, and not all say "
                    "when they are. End each name in its frame's number, or give each a t_end_us."
                )
            kind, stamps = "sample", [0]
        return Annotations(
            boxes=boxes,
            ignore=ignore,
            stamps=np.array(stamps),
            stamp_kind=kind,
            lists_empty=True,
            has_ids=self.has_ids,
            class_names=self.class_names,
        )

    def with_boxes(self, path: Path, boxes: CocoBoxes) -> "CocoPictures":
        """The same pictures, with the boxes that another file has for them."""
        arrays = boxes.of([image.key for image in self.images])
        return replace(self, path=path, arrays=arrays, has_ids=boxes.has_ids)

    def image_size(self) -> Size | None:
        return self.images[0].size

    def holds_detections(self) -> bool:
        return self.detections

    @property
    def identity(self) -> object:
        return super().identity, self.images[0].key


class CocoFile:
    """Its pictures by the recording that their names point to. Any other JSON file has none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.holds_detections = False
        self._whole: dict[str, list[_Image]] = defaultdict(list)
        self._frames: dict[str, list[_Image]] = defaultdict(list)
        self.images: list[_Image] = []
        with naming(path), parsing("COCO"):
            if is_coco(path):
                self._boxes = CocoBoxes(path)
                self._index(self._boxes.rest)

    def of(self, name: str, recording: Path) -> CocoPictures | None:
        """The pictures named `NAME`, `NAME_0001` or `NAME/0001`, or all in `NAME.json`."""
        images = self._whole.get(name) or self._frames.get(name)
        if images and len({image.folder for image in images}) > 1:
            images = self._in_folder(images, recording)
        elif not images and self.path.stem in (name, f"{name}_coco"):
            images = self.images
        if not images:
            return None
        arrays, has_ids = self._boxes.of([image.key for image in images]), self._boxes.has_ids
        return CocoPictures(self.path, images, arrays, self._names, has_ids, self.holds_detections)

    def _in_folder(self, images: list[_Image], recording: Path) -> list[_Image]:
        """Of `day1/a/0001` and `day2/a/0001`, those that name the recording's own folder."""
        folders = {image.folder for image in images}
        own = [f for f in folders if PureWindowsPath(f).name == recording.absolute().parent.name]
        own = [f for f in own if len(own) == 1 or recording.absolute().parent.match(f)]
        if len(own) != 1:
            raise InputError(
                f"{self.path}: it has images for {recording.stem} in several folders, such as "
                f"{min(folders)!r} and {max(folders)!r}. Put each recording in its own."
            )
        return [image for image in images if image.folder == own[0]]

    def _index(self, content: dict[str, Any]) -> None:
        categories = content.get("categories") or [{"id": 1, "name": "person"}]
        self._names = {int(float(kind["id"])): str(kind["name"]) for kind in categories}
        for entry in content["images"]:
            size = Size(*(int(float(entry.get(side) or 0)) for side in Size._fields))
            t_us = _number(entry["t_end_us"]) if "t_end_us" in entry else None
            if not abs(t_us or 0) < 1 << 62:
                raise ValueError(f"{t_us} is not a time")
            # This flavour of path takes both kinds of slash.
            file = PureWindowsPath(entry["file_name"])
            folder, number = file.parent.as_posix(), frame_number(file.stem)
            image = _Image(_key(entry["id"]), size if min(size) > 0 else None, t_us, number, folder)
            self.images.append(image)
            if "t_start_us" in entry and "source" in entry:
                self.holds_detections = True
                source = PureWindowsPath(entry["source"])
                self._frames[source.stem].append(image._replace(folder=source.parent.as_posix()))
                continue
            self._whole[file.stem].append(image._replace(number=None))
            if number is not None:
                owners = {file.parent.name: file.parent.parent.as_posix()}
                for owner, above in ({_FRAME_ENDING.sub("", file.stem): folder} | owners).items():
                    self._frames[owner].append(image._replace(folder=above))
        keys = {image.key for image in self.images}
        if len(keys) < len(self.images):
            raise InputError("two of its images have the same id. Give each its own.")
        if strays := self._boxes.image_keys - keys:
            raise InputError(
                f"no image has the id {min(strays)}, which an annotation names. Add it."
            )
        self.holds_detections |= self._boxes.scores_differ


def is_coco(path: Path) -> bool:
    data = path.read_bytes()
    return b'"annotations"' in data and b'"images"' in data


def _number(value: Any) -> float:
    """Spreadsheets and scripts often leave numbers in quotes. Whole ones keep every digit."""
    return _number(json.loads(value)) if isinstance(value, str) else value + 0


def _key(value: Any) -> str:
    """The same for 7, 7.0, "7" and "007"."""
    text = str(value).strip()
    return str(int(text.removesuffix(".0"))) if re.fullmatch(r"-?\d+(\.0)?", text) else text


def _flag(value: Any) -> bool:
    text = str(value).strip().lower()
    return text == "true" or (text not in ("false", "none", "") and float(text) != 0)
