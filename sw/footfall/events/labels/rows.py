"""The rows of numbers in a text file of labels."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from footfall.events.errors import InputError
from footfall.events.formats.text.dialect import Dialect, is_comment


def number_rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """The numbers on each line, with the line's number. Titles are passed over."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.removesuffix("\n") for line in file)
        head = list(islice(lines, 2048))
        if any("\0" in line for line in head[:2]):
            raise InputError("this is not plain text. Save it in UTF-8.")
        dialect, begun = Dialect.of(head), False
        for number, line in enumerate(chain(head, lines), 1):
            cells = [] if is_comment(line) else dialect.cells(line)
            values = [dialect.number(cell) for cell in cells]
            numbers = [value for value in values if value is not None and abs(value) < 1e15]
            begun |= 2 * len(numbers) > len(cells)
            if begun and len(numbers) < len(cells):
                raise InputError(
                    f"line {number} is not all numbers. Correct it, or put # before it."
                )
            if begun and cells:
                yield number, numbers
    if not begun and any(re.search(r"\d", line) for line in head if not is_comment(line)):
        raise InputError("no line is a row of numbers. Give labels in the YOLO or MOT format.")
