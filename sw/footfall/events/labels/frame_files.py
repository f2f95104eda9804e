"""Pascal VOC and YOLO labels: a file for each picture."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from footfall.events.arrays import Size
from footfall.events.errors import InputError, naming, parsing
from footfall.events.labels.annotations import Annotations, BoxFile, Rows
from footfall.events.labels.classes import class_lists
from footfall.events.labels.rows import number_rows

_NAMED_CLASSES = 1 << 20
"""VOC's classes have only names. Their numbers start here, clear of any that a user may ask for."""


class FrameFiles(BoxFile):
    """One file for the whole of a short recording, or a folder of numbered ones for a long one."""

    @property
    def files(self) -> list[Path]:
        return [*self._pictures(), *class_lists(self.path)]

    def _pictures(self) -> list[Path]:
        return numbered_files(self.path) if self.path.is_dir() else [self.path]

    def read(self, sensor: Size) -> Annotations:
        rows, pictures = Rows(), self._pictures()
        numbers: dict[str, int] = {}
        for index, path in enumerate(pictures):
            with naming(path):
                if path.suffix == ".xml":
                    _read_voc(path, index, sensor, rows, numbers)
                else:
                    _read_yolo(path, index, sensor, rows)
        boxes, ignore = rows.arrays()
        is_sample = not self.path.is_dir()
        return Annotations(
            boxes=boxes,
            ignore=ignore,
            stamps=np.array([0] if is_sample else [frame_number(path.stem) for path in pictures]),
            stamp_kind="sample" if is_sample else "name",
            # Some tools write an empty file for a frame without people, and others write none.
            lists_empty=is_sample or len(np.union1d(boxes["t"], ignore["t"])) < len(pictures),
            class_names={number: name for name, number in numbers.items()},
        )

    def image_size(self) -> Size | None:
        if (path := self._pictures()[0]).suffix != ".xml":
            return None
        with naming(path), parsing("Pascal VOC"):
            return _voc_size(ElementTree.fromstring(path.read_bytes()))


def numbered_files(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.iterdir())
        if frame_number(path.stem) is not None and not path.name.startswith(".")
    ]
    voc = [path for path in files if path.suffix == ".xml"]
    return voc or [path for path in files if path.suffix == ".txt"]


def frame_number(name: str) -> float | None:
    """The number that ends a picture's name, or the seconds that are the whole of it."""
    if re.fullmatch(r"[0-9]{1,10}\.[0-9]+", name):
        return float(name)
    match = re.search(r"(?<![0-9])[0-9]{1,19}$", name)
    return int(match[0]) if match and int(match[0]) < 1 << 62 else None


def _voc_size(root: ElementTree.Element) -> Size | None:
    size = Size(*(int(float(root.findtext(f"size/{side}") or 0)) for side in Size._fields))
    return size if min(size) > 0 else None


def _read_voc(path: Path, picture: int, sensor: Size, rows: Rows, numbers: dict[str, int]) -> None:
    with parsing("Pascal VOC"):
        root = ElementTree.fromstring(path.read_bytes())
        if root.tag != "annotation":
            raise InputError("it has no <annotation>. Give labels in the Pascal VOC format.")
        scales = np.tile(np.divide(sensor, _voc_size(root) or sensor), 2)
        for node in root.findall("object"):
            edges = [
                node.findtext(f"bndbox/{name}", "") for name in ("xmin", "ymin", "xmax", "ymax")
            ]
            left, top, right, bottom = (scales * list(map(float, edges))).tolist()
            name = node.findtext("name", "").strip() or "0"
            if not name.isdecimal():
                numbers.setdefault(name, _NAMED_CLASSES + len(numbers))
            rows.add(
                picture,
                (left, top, right - left, bottom - top),
                numbers.get(name) or int(name),
                ignore=node.findtext("difficult", "").strip().lower() in ("1", "true"),
            )


def _read_yolo(path: Path, picture: int, sensor: Size, rows: Rows) -> None:
    width, height = sensor
    for line, values in number_rows(path):
        if len(values) not in (5, 6) or values[0] % 1 or max(values[1:5]) > 1.5:
            raise InputError(
                f"line {line} is not a YOLO label: a class, then the centre's x and y, the width "
                "and the height, as fractions of the picture. Correct it."
            )
        x, y, w, h = values[1:5]
        box = (x - w / 2) * width, (y - h / 2) * height, w * width, h * height
        rows.add(picture, box, int(values[0]))
