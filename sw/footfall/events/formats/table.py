"""Events as text, a row for each, however a program or a spreadsheet saved them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.columns import Columns, Layout, find_named, role_of
from footfall.events.errors import InputError
from footfall.events.formats.dialect import MAX_LINE_CHARS, Dialect, is_comment
from footfall.events.options import ReadOptions
from footfall.events.sensors import size_in_text
from footfall.events.source import Reading, Source

_SAMPLE_LINES = 2048
_BLOCK_BYTES = 1 << 21
_WORTH_BULK_BYTES = 1 << 17
"""Below this, loading polars takes longer than parsing in Python."""

_NOT_TEXT = "this is not a table in plain text. Save it as CSV, in UTF-8."


def _decoded(stream: BinaryIO) -> TextIO:
    return TextIOWrapper(stream, "utf-8-sig", "replace")


def _text(data: bytes) -> str:
    return _decoded(BytesIO(data)).read()


def _line(stream: TextIO) -> str:
    line = stream.readline(MAX_LINE_CHARS)
    if len(line) == MAX_LINE_CHARS or "\0" in line:
        raise InputError(_NOT_TEXT)
    return line


class _Table:
    """What the first lines say: the dialect, the header, and where the rows start."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._bulk = path, path.stat().st_size >= _WORTH_BULK_BYTES
        with _decoded(path.open("rb")) as stream:
            lines = list(islice(iter(lambda: _line(stream), ""), _SAMPLE_LINES))
        self._dialect = dialect = Dialect.of(lines)
        split = {n: dialect.cells(line) for n, line in enumerate(lines) if not is_comment(line)}
        rows = {n: cells for n, cells in split.items() if dialect.count_numbers(cells) >= 4}
        widths = Counter(map(len, rows.values()))
        self._width = widths.most_common(1)[0][0] if rows else 4
        self._start = self._first_row(lines, min(rows, default=len(lines)))
        above = [line.strip() for line in lines[: self._start] if line.strip()]
        self._names = self._header(above)
        # With no row, only a header that has nothing under it is a table.
        last = "" if not above or is_comment(above[-1]) else above[-1]
        if not rows and (not find_named(self._names) or re.match(r"\W*\d", last)):
            raise InputError(
                "this is not a table of events: no row holds t, x, y and p as numbers."
            )
        self.size = size_in_text("\n".join(above)) or self._size_row(above)
        sampled = [rows[n] for n in rows if lines[n].endswith("\n") or len(rows) == 1]
        sample = self._sample(sampled)
        if not options.time_unit:
            options = replace(options, time_unit=self._stated_unit(above))
        self.layout = Layout.of(self._names, sample, options, text=True)
        self._whole = [sample[place].dtype.kind == "i" for place in self.layout.places]
        for cells in sampled[:1]:
            time = "".join(cells[self.layout.places[0] :][:1])
            if re.fullmatch(r"\d([.,]\d{1,5})?E\+[1-9]\d", time):
                raise InputError(
                    f"a spreadsheet has rounded its times to {time}. Use the original."
                )

    def _first_row(self, lines: list[str], start: int) -> int:
        # pandas numbers the columns that have no names.
        if start < len(lines) and re.fullmatch(r"\W?0\W1\W2\W3\s*", lines[start]):
            return start + 1
        # A damaged first row is to be reported, and not taken for a title.
        under_header = False
        for n, line in enumerate(lines[:start]):
            cells = self._dialect.cells(line)
            numbers = 0 if is_comment(line) else self._dialect.count_numbers(cells)
            if numbers >= 3 or (numbers == 2 and under_header):
                return n
            under_header |= bool(find_named(cells[:64]))
        return start

    def _header(self, above: list[str]) -> list[str]:
        for line in reversed(above):
            text = line.lstrip("#%/ ")
            if self._dialect.separator == " ":
                text = re.sub(r"\s+(?=[(\[])", "", text)
            for dialect in (self._dialect, *map(Dialect, ",;\t ")):
                if find_named(names := dialect.cells(text)[:64]):
                    return names
        last = self._dialect.cells(above[-1]) if above and not is_comment(above[-1]) else []
        is_header = len(last) == self._width and self._dialect.separator != " "
        is_header &= not any(cell.isdigit() for cell in last)
        return last if is_header else []

    def _size_row(self, above: list[str]) -> Size | None:
        """E2VID's tables begin with a row of the width and the height."""
        match = re.fullmatch(r"([0-9]{1,9})[ ,;\t]+([0-9]{1,9})", above[-1] if above else "")
        return Size(int(match[1]), int(match[2])) if match else None

    def _stated_unit(self, above: list[str]) -> str | None:
        """From a row of units under the header, or a remark such as "time in us"."""
        named = find_named(self._names)
        if named and named[1]:
            return None
        under = self._dialect.cells(above[-1])[named[0][0] :][:1] if named else []
        pattern = r"\btime(?:stamp)?s?\W+(?:(?:in|float|units?|are|is)\W+)*(\w+)"
        words = under + re.findall(pattern, "\n".join(above).lower())
        return next(filter(None, (role_of(word)[1] for word in words)), None)

    def _sample(self, rows: list[list[str]]) -> Columns:
        width = max(self._width, len(self._names))
        columns = ([row[i] for row in rows if i < len(row)] for i in range(width))
        return [np.array(self._dialect.numbers(column)) for column in columns]

    def blocks(self, reading: Reading) -> Iterator[Events]:
        layout = replace(self.layout, places=range(4))
        number, last_time = self._start + 1, None
        for data in self._whole_lines(reading):
            if not data.endswith((b"\n", b"\r")) and self._is_cut(_text(data), last_time):
                reading.damage.cut_short = True
                return
            if columns := self._by_polars(data):
                number += len(columns[0])
            else:
                text = _text(data)
                columns = self._by_line(text, number)
                number += text.count("\n")
            if len(columns[0]):
                last_time = columns[0][-1]
                yield layout.events(columns, reading.damage)

    def _whole_lines(self, reading: Reading) -> Iterator[bytes]:
        """The bytes from the first row on, a block of lines at a time, then any unended line."""
        with self._path.open(encoding="latin-1", newline="") as lines:
            offset = sum(map(len, islice(lines, self._start)))
        total = self._path.stat().st_size
        with self._path.open("rb", buffering=0) as stream:
            while stream.seek(offset) < total and (data := stream.read(_BLOCK_BYTES)):
                # A last carriage return may have its line feed in the next block.
                end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                if not end and len(data) >= min(MAX_LINE_CHARS, _BLOCK_BYTES):
                    raise InputError(_NOT_TEXT)
                offset += end or len(data)
                reading.progress = offset / total
                yield data[: end or None]

    def _is_cut(self, line: str, last_time: float | None) -> bool:
        """Whether a last line with no newline lacks a cell, or the last digits of its time."""
        cells, places = self._dialect.cells(line), self.layout.places
        if not cells or is_comment(line) or not re.match(r"[\d+-]", "".join(cells)):
            return False
        if len(cells) <= max(places) or cells[-1] == "-":
            return True
        time = self._dialect.number(cells[places[0]])
        at_end = places[0] == len(cells) - 1
        return at_end and (time is None or (last_time is not None and time < last_time))

    def _by_polars(self, data: bytes) -> list[NDArray[Any]] | None:
        """None for whatever is not a regular table, which `_by_line` then reads or explains."""
        if not (self._bulk and self._dialect.decimal):
            return None
        import polars

        places = self.layout.places
        schema: dict[str, Any] = {str(i): polars.String for i in range(self._width)}
        for place, whole in zip(places, self._whole, strict=True):
            schema[str(place)] = polars.Int64 if whole else polars.Float64
        try:
            frame = polars.read_csv(
                data if b"\n" in data else data.replace(b"\r", b"\n"),
                has_header=False,
                separator=self._dialect.separator,
                decimal_comma=self._dialect.decimal == ",",
                schema=schema,
            )
        except polars.exceptions.PolarsError:
            return None
        columns = [frame[str(place)] for place in places]
        return None if any(c.has_nulls() for c in columns) else [c.to_numpy() for c in columns]

    def _by_line(self, text: str, first_number: int) -> list[NDArray[Any]]:
        rows = []
        for number, line in enumerate(text.split("\n"), first_number):
            cells = self._dialect.cells(line)
            if cells and cells != self._names and not is_comment(line) and line != "\x1a":
                rows.append(self._row(cells, number))
        return [np.array([row[i] for row in rows]) for i in range(4)]

    def _row(self, cells: Sequence[str], number: int) -> list[int | float]:
        if not max(self.layout.places) < len(cells) <= max(self._width, len(self._names)):
            raise InputError(
                f"line {number} has {len(cells)} cell(s), where the others have {self._width}. "
                "Correct it, or put # before it."
            )
        values = []
        for role, place in zip("txyp", self.layout.places, strict=True):
            if (value := self._dialect.number(cells[place])) is None:
                raise InputError(
                    f"line {number} has {cells[place][:40]!r} for {role}, which is not a number. "
                    "Correct it, or put # before the line."
                )
            values.append(value)
        return values


def open_table(path: Path, options: ReadOptions) -> Source:
    table = _Table(path, options)
    return Source(format="table", blocks=table.blocks, size=table.size, notes=table.layout.notes)
