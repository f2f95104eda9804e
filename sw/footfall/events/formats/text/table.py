"""A table's rows, read by Polars a block at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import polars as pl
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.columns.layout import SAMPLE_ROWS, Layout
from footfall.events.errors import InputError
from footfall.events.formats.text.dialect import (
    COMMENT_MARKS,
    MAX_LINE_CHARS,
    SHEET_ERROR,
    is_comment,
)
from footfall.events.formats.text.preamble import Preamble
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

_BLOCK_BYTES = 1 << 22
_NOT_TEXT = "this is not a table in plain text. Save it as CSV, in UTF-8."


def _decoded(stream: BinaryIO) -> TextIO:
    return TextIOWrapper(stream, "utf-8-sig", "replace")


def _text(data: bytes) -> str:
    return _decoded(BytesIO(data)).read()


class _Table:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with _decoded(path.open("rb")) as stream:
            lines = list(islice(iter(lambda: stream.readline(MAX_LINE_CHARS), ""), SAMPLE_ROWS))
        if max(map(len, lines), default=0) == MAX_LINE_CHARS or "\0" in "".join(lines):
            raise InputError(_NOT_TEXT)
        self._preamble = preamble = Preamble(lines)
        self._dialect, self._width = preamble.dialect, max(preamble.width, len(preamble.names))
        # A last line with no end may be cut short, unless it is the only row.
        body = lines[preamble.start :]
        rows = self._rows("".join(body if len(body) < 2 or "\n" in body[-1] else body[:-1]), 1)
        numbers = (self._numbers(rows, place) for place in range(self._width))
        sample = [column.drop_nulls().to_numpy() for column in numbers]
        self.layout = Layout.of(
            preamble.names,
            sample,
            options,
            size=preamble.size,
            unit=preamble.unit,
        )
        self._schema: dict[str, Any] = {str(i): pl.String for i in range(preamble.width)}
        for role, place in enumerate(self.layout.places):
            whole = pl.Int32 if role in (1, 2, 3) else pl.Int64
            self._schema[str(place)] = pl.Float64 if sample[place].dtype.kind == "f" else whole
        time = "".join(preamble.first_cells[self.layout.places[0] :][:1])
        if re.fullmatch(r"\d([.,]\d{1,5})?E\+[1-9]\d", time):
            raise InputError(f"a spreadsheet has rounded its times to {time}. Use the original.")

    def blocks(self, reading: Reading) -> Iterator[Events]:
        layout = replace(self.layout, places=range(len(self.layout.places)))
        number, last_time = self._preamble.start + 1, None
        for data in self._whole_lines(reading):
            if not data.endswith((b"\n", b"\r")) and self._is_cut(_text(data), last_time):
                reading.damage.cut_short = True
                return
            columns, lines = self._columns(data, number)
            number += lines
            if len(columns[0]):
                last_time = columns[0][-1]
                yield layout.events(columns, reading.damage)

    def _whole_lines(self, reading: Reading) -> Iterator[bytes]:
        """The bytes from the first row on, a block of lines at a time, then any unended line."""
        with self._path.open(encoding="latin-1", newline="") as lines:
            offset = sum(map(len, islice(lines, self._preamble.start)))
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

    def _columns(self, data: bytes, first_line: int) -> tuple[list[NDArray[Any]], int]:
        """A block's t, x, y and p, and its number of lines.

        Where Polars cannot take the block as it is, it tidies the lines first.
        """
        places = self.layout.places
        if self._dialect.decimal:
            try:
                frame = pl.read_csv(
                    data,
                    has_header=False,
                    separator=self._dialect.separator,
                    eol_char="\n" if b"\n" in data else "\r",
                    decimal_comma=self._dialect.decimal == ",",
                    schema=self._schema,
                )
                columns = [frame[str(place)] for place in places]
                if not any(
                    c.has_nulls() or (c.dtype.is_float() and not c.is_finite().all())
                    for c in columns
                ):
                    return [column.to_numpy() for column in columns], len(frame)
            except pl.exceptions.PolarsError:
                pass
        text = _text(data)
        rows = self._rows(text, first_line)
        columns = [self._numbers(rows, place) for place in places]
        self._check(rows, columns)
        return [column.to_numpy() for column in columns], text.count("\n")

    def _rows(self, text: str, first_line: int) -> pl.DataFrame:
        """Each `line` number and its `cells`, but for empty lines, comments and headers."""
        line, separator = pl.col("text"), re.escape(self._dialect.separator)
        bare = line.str.strip_chars_start(' \t"')
        marked = bare.str.contains(f"^({'|'.join(COMMENT_MARKS)})")
        is_remark = marked & ~bare.str.contains(f"^{SHEET_ERROR.pattern}")
        if self._dialect.separator == " ":
            cells = line.str.extract_all(r"\S+")
        else:
            line = line.str.replace(rf"""({separator}|\s|""|'')+$""", "")
            cells = line.str.split(self._dialect.separator)
            if '"' in text:
                cell = rf' *"[^"]*"[^{separator}]*{separator}|[^{separator}]*{separator}'
                ended = (line + self._dialect.separator).str.extract_all(cell)
                cells = ended.list.eval(pl.element().str.head(-1))
        cells = cells.list.eval(pl.element().str.strip_chars().str.strip_chars("\"'"))
        return (
            pl.DataFrame({"text": text.split("\n")}, {"text": pl.String})
            .with_row_index("line", first_line)
            .filter(~is_remark, line.str.strip_chars().str.strip_chars("\x1a") != "")
            .select("line", cells=cells)
            .filter(pl.col("cells").list.join("\n") != "\n".join(self._preamble.names))
        )

    def _numbers(self, rows: pl.DataFrame, place: int) -> pl.Series:
        """A column's values, with nulls for what is no number."""
        cells = rows["cells"].list.get(place, null_on_oob=True)
        if not (whole := cells.cast(pl.Int64, strict=False)).has_nulls():
            return whole
        # What Polars would refuse or misread, such as 1.000,5 or "on", the dialect spells for it.
        mark = re.escape(self._dialect.decimal or "\n")
        is_plain = cells.str.contains(
            rf"^[+-]?[0-9]{{1,19}}({mark}[0-9]+)?([eE][+-]?[0-9]{{1,2}})?$"
        )
        others = cells.filter(~is_plain).unique().to_list()
        spelt = [None if (n := self._dialect.number(cell)) is None else str(n) for cell in others]
        cells = cells.replace(others, pl.Series(spelt, dtype=pl.String)).str.replace(
            ",", ".", literal=True
        )
        whole = cells.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == cells.null_count() else cells.cast(pl.Float64)

    def _check(self, rows: pl.DataFrame, columns: Sequence[pl.Series]) -> None:
        """Report the first row that is not an event."""
        places, widths = self.layout.places, rows["cells"].list.len()
        faulty = uneven = (widths <= max(places)) | (widths > self._width)
        for column in columns:
            faulty = faulty | column.is_null()
        if not faulty.any():
            return
        at = faulty.arg_true()[0]
        number, cells = rows.row(at)
        if uneven[at]:
            raise InputError(
                f"line {number} has {len(cells)} cell(s), where the others have "
                f"{self._preamble.width}. Correct it, or put # before it."
            )
        role = next(n for n, column in enumerate(columns) if column[at] is None)
        raise InputError(
            f"line {number} has {cells[places[role]][:40]!r} for {'txypttt'[role]}, which is not "
            "a number. Correct it, or put # before the line."
        )


def open_table(path: Path, options: ReadOptions) -> Source:
    table = _Table(path, options)
    return table.layout.source("table", table.blocks)
