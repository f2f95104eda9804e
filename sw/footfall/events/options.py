"""The options that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Literal, get_args

from footfall.events.errors import InputError

US_PER_UNIT = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
WordFormat = Literal["evt2", "evt21", "evt21-legacy", "evt3", "evt4"]
WORD_FORMATS: tuple[str, ...] = get_args(WordFormat)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is needed only where reading stops with a message that names it.

    `columns` names the columns of a table or plain array in order, as in `"x,y,p,t"`, with `_` for
    one to skip. `time_unit` is `s`, `ms`, `us` or `ns`. `stream` picks a ROS topic, an HDF5 group
    or an AEDAT source. `word_format` is the encoding of a RAW stream whose header names none.
    """

    columns: str | None = None
    time_unit: str | None = None
    stream: str | None = None
    word_format: str | None = None

    def __post_init__(self) -> None:
        if self.time_unit not in (None, *US_PER_UNIT):
            raise InputError(f"--time-unit takes s, ms, us or ns, not {self.time_unit}.")
        if self.word_format not in (None, *WORD_FORMATS):
            raise InputError(
                f"--word-format takes {', '.join(WORD_FORMATS)}, not {self.word_format}."
            )
        names = self.column_names
        if names is not None and sorted(name for name in names if name != "_") != list("ptxy"):
            raise InputError(
                "--columns takes t, x, y and p in the file's order, with _ for a column to skip "
                f"(for example x,y,p,t), not {self.columns}."
            )

    @property
    def column_names(self) -> list[str] | None:
        if self.columns is None:
            return None
        return [letter for letter in self.columns.lower() if letter not in ", "]

    def pick_stream(self, names: list[str]) -> str:
        """The one of a file's streams of events to read. `stream` may be any part of its name."""
        wanted = (self.stream or "").strip("/")
        exact = [name for name in names if name.strip("/") == wanted and wanted]
        chosen = exact or [name for name in names if wanted in name]
        if len(chosen) != 1:
            raise InputError(
                f"it holds events in {', '.join(names)[:300]}. Choose one with --stream."
            )
        return chosen[0]


NO_OPTIONS = ReadOptions()
