"""Prophesee's `NAME_bbox.npy`, and our `NAME_ignore.npy` and `NAME_windows.npy` beside it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import LABEL, Size
from footfall.events.errors import InputError, naming
from footfall.events.formats.npy import load_array
from footfall.events.labels.annotations import Annotations, BoxFile
from footfall.events.labels.classes import class_lists

_OLD_NAMES = {"t": "ts", "class_confidence": "confidence"}
_ROWS_TO_JUDGE = 4096


class PropheseeFile(BoxFile):
    @property
    def files(self) -> list[Path]:
        beside = map(self._beside, ("ignore", "windows", "bodies"))
        return [self.path, *beside, *class_lists(self.path)]

    def _beside(self, kind: str) -> Path:
        return self.path.with_name(f"{self.path.stem.rpartition('_')[0]}_{kind}.npy")

    def read(self, sensor: Size) -> Annotations:
        parts = [_read_boxes(self.path), (np.empty(0, LABEL), np.empty(0, np.int64))]
        if (path := self._beside("ignore")).exists():
            parts[1] = _read_boxes(path)
        listed = [np.unique(t) for _, t in parts if len(t)]
        windows = self._windows()
        stamps = np.unique(np.concatenate([*listed, *windows] or [np.empty(0, np.int64)]))
        for boxes, t in parts:
            boxes["t"] = stamps.searchsorted(t)
        (boxes, _), (ignore, _) = parts
        return Annotations(
            boxes=boxes,
            ignore=ignore,
            stamps=stamps,
            stamp_kind="time",
            lists_empty=bool(windows),
            has_ids=bool(boxes["track_id"].any()),
        )

    def _windows(self) -> list[NDArray[Any]]:
        if not (path := self._beside("windows")).exists():
            return []
        with naming(path):
            ends = load_array(path)
            if ends.ndim != 1 or ends.dtype.kind not in "iuf" or not np.isfinite(ends).all():
                raise InputError("it must be a list of times. Save it again.")
        return [_signed(ends)] if len(ends) else []

    def holds_detections(self) -> bool:
        """1Mpx's labels have confidences too, but only a detector sorts its boxes by them."""
        with suppress(OSError, ValueError, EOFError):
            stored = np.load(self.path, mmap_mode="r")
            if stored.dtype == LABEL and stored.ndim == 1 and len(stored):
                t, score = (stored[name][:_ROWS_TO_JUDGE] for name in ("t", "class_confidence"))
                ranked = ((np.diff(score) <= 0) | (np.diff(t) != 0)).all()
                return bool(ranked and 0 < score.min() < score.max() and np.median(score) < 1)
        return False


def _read_boxes(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """The boxes, and their times as they are stored, under either generation of field names."""
    with naming(path):
        stored = load_array(path).ravel()
        fields, columns = stored.dtype.names or (), {}
        for name in LABEL.names or ():
            field = name if name in fields else _OLD_NAMES.get(name)
            if field in fields and stored.dtype[field].kind in "biuf":
                if not np.isfinite(stored[field]).all():
                    raise InputError(f"a box's {field} is not a number. Correct or remove it.")
                columns[name] = stored[field]
            elif name in ("t", "x", "y", "w", "h") and len(stored):
                raise InputError(
                    f"it has no field {name}. Labels are a structured array with the fields "
                    "t, x, y, w, h and class_id."
                )
    times = _signed(columns.pop("t", np.empty(0, np.int64)))
    if stored.dtype == LABEL and stored.flags.writeable:
        return stored, times
    boxes = np.zeros(len(stored), LABEL)
    boxes["class_confidence"] = 1
    for name, column in columns.items():
        boxes[name] = column.clip(0) if name == "track_id" else column
    return boxes, times


def _signed(times: NDArray[Any]) -> NDArray[Any]:
    """NumPy would join signed and unsigned times as floats."""
    return times if times.dtype.kind == "f" else times.astype(np.int64, copy=False)
