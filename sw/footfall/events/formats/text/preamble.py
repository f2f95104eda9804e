"""What a table's first lines say: its dialect, its header, and where its rows start."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from footfall.events.arrays import Size
from footfall.events.columns.names import find_named, role_of
from footfall.events.errors import InputError
from footfall.events.formats.text.dialect import Dialect, is_comment
from footfall.events.sensors import size_in_text

_TYPICAL_ROWS = 64


class Preamble:
    """`start` is the index of the first row, and `width` the usual number of cells in a row."""

    def __init__(self, lines: Sequence[str]) -> None:
        filled = [line for line in lines if len(line) > 6]
        spread = filled[_TYPICAL_ROWS :: len(filled) // 256 + 1]
        self.dialect = dialect = Dialect.of([*filled[:_TYPICAL_ROWS], *spread])
        split = ((n, dialect.cells(line)) for n, line in enumerate(lines) if not is_comment(line))
        numeric = ((n, cells) for n, cells in split if dialect.count_numbers(cells) >= 4)
        rows = dict(islice(numeric, _TYPICAL_ROWS))
        self.width = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 4
        self.start = self._first_row(lines, min(rows, default=len(lines)))
        self.first_cells = next(iter(rows.values()), [])
        numbers = [cells[0] for cells in rows.values()]
        self._is_numbered = len(rows) > 2 and numbers == [str(n + 1) for n in range(len(rows))]
        above = [line.strip() for line in lines[: self.start] if line.strip()]
        self.names = self._header(above)
        # With no row, only a header that has nothing under it is a table.
        last = "" if not above or is_comment(above[-1]) else above[-1]
        if not rows and (not find_named(self.names) or re.match(r"\W*\d", last)):
            raise InputError(
                "this is not a table of events: no row holds t, x, y and p as numbers."
            )
        self.size = size_in_text("\n".join(above)) or self._size_row(above)
        self.unit = self._stated_unit(above)

    def _first_row(self, lines: Sequence[str], start: int) -> int:
        # pandas numbers the columns that have no names.
        if start < len(lines) and re.fullmatch(r"\W?0\W1\W2\W3(\W4(\W5)?)?\s*", lines[start]):
            return start + 1
        # A damaged first row is to be reported, and not taken for a title.
        under_header = False
        for n, line in enumerate(lines[:start]):
            cells = self.dialect.cells(line)
            numbers = 0 if is_comment(line) else self.dialect.count_numbers(cells)
            if numbers >= 3 or (numbers == 2 and under_header):
                return n
            under_header |= bool(find_named(cells[:64]))
        return start

    def _header(self, above: list[str]) -> list[str]:
        for line in reversed(above):
            text = line.lstrip("#%/ ")
            if self.dialect.separator == " ":
                text = re.sub(r"\s+(?=[(\[])", "", text)
            for dialect in (self.dialect, *map(Dialect, ",;\t ")):
                names = dialect.cells(text)[:64]
                if not (roles := find_named(names)):
                    continue
                # R gives the column of row numbers no name.
                if len(names) == self.width - 1 and self._is_numbered:
                    return ["", *names]
                # A line with more or fewer words than there are columns may be a sentence.
                fits = not is_comment(line) and max(roles.places) < self.width
                if fits or len(names) == self.width or not self.first_cells:
                    return names
            if names := self._names_in_prose(text):
                return names
        last = self.dialect.cells(above[-1]) if above and not is_comment(above[-1]) else []
        is_header = len(last) == self.width and self.dialect.separator != " "
        is_header &= not any(cell.isdigit() for cell in last)
        return last if is_header else []

    def _names_in_prose(self, text: str) -> list[str]:
        """From a sentence such as "Format is time (float s), x, y, polarity (0=off, 1=on)".

        It lists the first columns, so those after polarity need no names.
        """
        text = re.sub(r"\band\b", "", re.sub(r"\bin (\w+)", r"(\1)", text[:500]))
        matches = list(re.finditer(r"\w+\s*(?:\([^()]*\)|\[[^\[\]]*\])?", text))
        words = [match[0] for match in matches]
        bare = [re.sub(r"\W.*", "", word) for word in words]
        for at in range(len(words) - 3):
            if find_named(bare[at : at + 4]):
                # With more columns, only a list that begins with these says where they are.
                listed = re.search(r"[,;]\s*$", text[: matches[at].start()])
                if self.width > 4 and listed:
                    return []
                pairs = zip(words[at : at + 4], bare[at : at + 4], strict=True)
                return [word if role_of(word)[0] else name for word, name in pairs]
        return []

    def _size_row(self, above: list[str]) -> Size | None:
        """E2VID's tables begin with a row of the width and the height."""
        match = re.fullmatch(r"([0-9]{1,9})[ ,;\t]+([0-9]{1,9})", above[-1] if above else "")
        return Size(int(match[1]), int(match[2])) if match else None

    def _stated_unit(self, above: list[str]) -> str | None:
        """From a row of units under the header, or a remark such as "time in us"."""
        roles = find_named(self.names)
        under = self.dialect.cells(above[-1])[roles.places[0] :][:1] if roles else []
        pattern = r"\btime(?:stamp)?s?\W+(?:(?:in|float|units?|are|is)\W+)*(\w+)"
        words = under + re.findall(pattern, "\n".join(above).lower())
        return next(filter(None, (role_of(word)[1] for word in words)), None)
