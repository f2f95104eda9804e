"""MOTChallenge's text: `frame, id, x, y, w, h[, confidence, class, visibility]`."""

import configparser
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from footfall.events.arrays import Size
from footfall.events.errors import InputError, naming, parsing
from footfall.events.labels.annotations import Annotations, BoxFile, Rows, index_by
from footfall.events.labels.frame_files import FrameFiles
from footfall.events.labels.rows import number_rows

_PEDESTRIAN = 1
_DISTRACTORS = (2, 7, 8, 12)
"""A person on a vehicle, a static person, a likeness and a reflection."""

_ROWS_TO_JUDGE = 64


class MotFile(BoxFile):
    @property
    def files(self) -> list[Path]:
        return [self.path, self._sequence_file, self._class_list]

    @property
    def _class_list(self) -> Path:
        """CVAT numbers its own classes from 1, in the order of this file."""
        return self.path.with_name("labels.txt")

    @property
    def _sequence_file(self) -> Path:
        folder = self.path.parent
        return (folder.parent if folder.name in ("gt", "det") else folder) / "seqinfo.ini"

    def read(self, sensor: Size) -> Annotations:
        parser = configparser.ConfigParser()
        with naming(self._sequence_file), parsing("seqinfo.ini"):
            parser.read(self._sequence_file, "utf-8-sig")
            rate_hz, length, *size = (
                max(parser.getfloat("Sequence", name, fallback=0), 0)
                for name in ("frameRate", "seqLength", "imWidth", "imHeight")
            )
        across, down = np.divide(sensor, size if min(size) else sensor).tolist()
        rows, listed = Rows(), self._listed_names()
        names = listed or {_PEDESTRIAN: "person"}
        distractors = () if listed else _DISTRACTORS
        with naming(self.path):
            for line, values in number_rows(self.path):
                if len(values) < 6 or values[0] % 1 or values[0] < 0:
                    raise InputError(
                        f"line {line} is not a MOT label: a whole frame number, then id, x, y, w "
                        "and h. Correct it."
                    )
                frame, track_id, x, y, w, h, *rest = values
                # With ten columns, the last three are a place in the world.
                kind = max(int(rest[1]), _PEDESTRIAN) if len(rest) in (2, 3) else _PEDESTRIAN
                names.setdefault(kind, "person" if kind in distractors else "other")
                rows.add(
                    int(frame),
                    (x * across, y * down, w * across, h * down),
                    kind,
                    track_id=int(track_id),
                    score=rest[0] if rest else 1,
                    ignore=rest[:1] == [0] or kind in distractors,
                )
        boxes, ignore = rows.arrays()
        frames = np.union1d(boxes["t"], ignore["t"])
        index_by(frames, boxes, ignore)
        return Annotations(
            boxes=boxes,
            ignore=ignore,
            stamps=frames,
            stamp_kind="frame",
            lists_empty=False,
            has_ids=rows.has_ids,
            class_names=names,
            rate_hz=rate_hz or None,
            last_frame=int(length) or None,
        )

    def _listed_names(self) -> dict[int, str]:
        if self._class_list == self.path or not self._class_list.is_file():
            return {}
        with naming(self._class_list):
            lines = self._class_list.read_text("utf-8-sig", "replace").strip().splitlines()
        return dict(enumerate(map(str.strip, lines), 1))

    def holds_detections(self) -> bool:
        """In ground truth the seventh column is a flag, and in results a score."""
        with suppress(InputError, OSError):
            rows = islice(number_rows(self.path), _ROWS_TO_JUDGE)
            return any(len(values) > 6 and values[6] % 1 for _, values in rows)
        return False


def text_file(path: Path) -> BoxFile:
    """`NAME.txt` is YOLO if its rows are short and in fractions, and otherwise MOT."""
    with suppress(InputError, OSError):
        _, first = next(number_rows(path), (0, []))
        if len(first) < 6 or (len(first) == 6 and max(first[1:]) <= 1):
            return FrameFiles(path)
    return MotFile(path)
