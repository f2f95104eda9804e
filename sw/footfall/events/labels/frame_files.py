"""Pascal VOC and YOLO labels: a file for each picture."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from footfall.events.arrays import Size
from footfall.events.errors import InputError, naming, parsing
from footfall.events.formats.dialect import Dialect, is_comment
from footfall.events.labels.classes import class_names
from footfall.events.labels.pictures import FRACTIONS, Mark, Picture, PictureLabels


class FrameFiles(PictureLabels):
    """One file for the whole of a short recording, or a folder of numbered ones for a long one."""

    def pictures(self) -> Sequence[Picture]:
        if self.path.is_file():
            return [_read(self.path)]
        return [
            _read(path)._replace(number=frame_number(path.stem))
            for path in numbered_files(self.path)
        ]

    def image_size(self) -> Size | None:
        path = self.path if self.path.is_file() else numbered_files(self.path)[0]
        return _read(path).size if path.suffix == ".xml" else None


def numbered_files(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.iterdir()) if frame_number(path.stem) is not None]
    voc = [path for path in files if path.suffix == ".xml"]
    return voc or [path for path in files if path.suffix == ".txt"]


def frame_number(name: str) -> int | None:
    match = re.search(r"(?<![0-9])[0-9]{1,18}$", name)
    return int(match[0]) if match else None


def number_rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """The numbers on each line of a text file, with the line's number. Titles are passed over."""
    lines = path.read_text("utf-8-sig", "replace").split("\n")
    if any("\0" in line for line in lines[:2]):
        raise InputError("this is not plain text. Save it in UTF-8.")
    dialect, begun = Dialect.of(lines[:2048]), False
    for number, line in enumerate(lines, 1):
        cells = [] if is_comment(line) else dialect.cells(line)
        values = [dialect.number(cell) for cell in cells]
        numbers = [value for value in values if value is not None and abs(value) < 1e15]
        begun |= 2 * len(numbers) > len(cells)
        if begun and len(numbers) < len(cells):
            raise InputError(f"line {number} is not all numbers. Correct it, or put # before it.")
        if begun and cells:
            yield number, numbers
    if not begun and any(re.search(r"\d", line) for line in lines if not is_comment(line)):
        raise InputError("no line is a row of numbers. Give labels in the YOLO or MOT format.")


def _read(path: Path) -> Picture:
    if path.suffix != ".xml":
        names = class_names(path)
        with naming(path):
            return Picture(list(_yolo_marks(path, names)), FRACTIONS)
    with naming(path), parsing("Pascal VOC"):
        root = ElementTree.fromstring(path.read_bytes())
        if root.tag != "annotation":
            raise InputError("it has no <annotation>. Give labels in the Pascal VOC format.")
        size = Size(*(int(float(root.findtext(f"size/{side}") or 0)) for side in Size._fields))
        return Picture(
            list(map(_voc_mark, root.findall("object"))), size if min(size) > 0 else None
        )


def _voc_mark(node: ElementTree.Element) -> Mark:
    corners = ("xmin", "ymin", "xmax", "ymax")
    left, top, right, bottom = (float(node.findtext(f"bndbox/{name}", "")) for name in corners)
    name = node.findtext("name", "").strip()
    difficult = node.findtext("difficult", "").strip().lower() in ("1", "true")
    number = int(name) if name.isdecimal() else None
    return Mark(left, top, right - left, bottom - top, name, number, ignore=difficult)


def _yolo_marks(path: Path, names: dict[int, str]) -> Iterator[Mark]:
    for line, values in number_rows(path):
        if len(values) not in (5, 6) or values[0] % 1 or max(values[1:5]) > 1.5:
            raise InputError(
                f"line {line} is not a YOLO label: a class, then the centre's x and y, the width "
                "and the height, as fractions of the picture. Correct it."
            )
        number, (x, y, w, h) = int(values[0]), values[1:5]
        yield Mark(x - w / 2, y - h / 2, w, h, names.get(number), number)
