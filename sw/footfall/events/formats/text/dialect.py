"""How a text table separates its cells and writes its numbers."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

COMMENT_MARKS = ("#", "%", "//")
MAX_LINE_CHARS = 1 << 16

_SEPARATORS = (";", "\t", "|", " ", ",")
_WORDS = {"true": 1, "on": 1, "+": 1, "false": 0, "off": 0, "-": 0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_NUMERIC = re.compile(r"[+-]?\d[\d.,' ]*([eE][+-]?\d+)?")
_WHOLE = re.compile(r"[0-9]{1,18}(?:\n[0-9]{1,18})*")
_PLAIN = re.compile(r"[0-9]{1,19}\.[0-9]{1,19}")
SHEET_ERROR = re.compile(r'#(N/A|NV|[A-Z0/]+[!?])"?[,;\t|]')
"""A first cell such as #DIV/0! is a damaged row, which must not pass for a comment."""
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u00a0\u202f\u2019]\d{3})+", re.ASCII)


@dataclass(frozen=True)
class Dialect:
    """A `separator` of one space stands for any run of white space."""

    separator: str = ","
    decimal: str | None = "."

    @classmethod
    def of(cls, lines: Sequence[str]) -> "Dialect":
        """The dialect in which these lines hold the most rows of at least four numbers."""
        lines = [line for line in lines if not is_comment(line)]

        def rows(separator: str) -> int:
            dialects = cls(separator), cls(separator, ",")
            wide = (cells for cells in map(cls(separator).cells, lines[-32:]) if len(cells) >= 4)
            return sum(any(d.count_numbers(cells) >= 4 for d in dialects) for cells in wide)

        separator = max(_SEPARATORS, key=rows)
        if not re.search(r'[."]' if separator == "," else "[.,]", "".join(lines)):
            return cls(separator)
        table = [cells for cells in map(cls(separator).cells, lines) if len(cells) >= 4]
        # Only a column with a point or a comma in it can say what those stand for.
        numeric = [
            list(filter(_NUMERIC.fullmatch, column))
            for column in zip_longest(*table, fillvalue="")
            if re.search("[.,]", "".join(column))
        ]
        marks = (mark for mark in ".," if _is_decimal(mark, numeric))
        return cls(separator, next(marks, None if _has_groups(".", numeric) else "."))

    def cells(self, line: str) -> list[str]:
        """A line's cells, without quotes, padding, or the empty ones at its end."""
        if self.separator == " ":
            cells = line.split()
        elif '"' in line:
            text = line.strip("\n")[:MAX_LINE_CHARS]
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True), [])
        else:
            cells = line.split(self.separator)
        cells = [cell.strip().strip("\"'") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def number(self, cell: str) -> int | float | None:
        """A cell's value, or None if it is no number. The words for polarity count as 0 and 1."""
        if cell.isascii() and cell.isdigit() and len(cell) < 19:
            return int(cell)
        if self.decimal == "." and _PLAIN.fullmatch(cell):
            return float(cell)
        whole, mark, fraction = cell.partition(self.decimal or "\0")
        if _GROUPED.fullmatch(whole):
            whole = re.sub(r"[^\d+-]", "", whole)
        elif "." in whole or (mark == "," and not fraction):
            return None
        text = (f"{whole}.{fraction}" if mark else whole).replace("\u2212", "-")
        if len(text) > 40 or not _NUMBER.fullmatch(text):
            return _WORDS.get(cell.lower())
        return (
            int(text) if text.lstrip("+-").isdigit() and abs(int(text)) < 1 << 63 else float(text)
        )

    def numbers(self, cells: list[str]) -> list[int | float]:
        """The values of those cells that are numbers."""
        if _WHOLE.fullmatch("\n".join(cells)):
            return list(map(int, cells))
        return [value for value in map(self.number, cells) if value is not None]

    def count_numbers(self, cells: list[str]) -> int:
        """A row has one polarity, so a word for it counts once."""
        if _WHOLE.fullmatch("\n".join(cells := cells[:64])):
            return len(cells)
        words = sum(cell.lower() in _WORDS for cell in cells)
        return len(self.numbers(cells)) - words + bool(words)


def is_comment(line: str) -> bool:
    text = line.lstrip(' \t"')
    return text.startswith(COMMENT_MARKS) and not SHEET_ERROR.match(text)


def _has_groups(mark: str, columns: list[list[str]]) -> bool:
    """Whether `mark` parts thousands: it is twice in a cell, or in just the larger cells."""
    for column in columns:
        marked = [cell for cell in column if mark in cell]
        if any(re.search(rf"[{mark}]\d{{3}}[.,]", cell) for cell in marked):
            return True
        plain = [cell for cell in column if mark not in cell and cell != "0"]
        small = plain and all(len(cell) <= 3 for cell in plain)
        if small and marked and all(map(_GROUPED.fullmatch, marked)):
            return True
    return False


def _is_decimal(mark: str, columns: list[list[str]]) -> bool:
    used = any(mark in cell for column in columns for cell in column)
    return used and not _has_groups(mark, columns)
