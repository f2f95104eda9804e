"""What a format's reader hands to `Recording`, and what a pass over it finds wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size

CHUNK_EVENTS = 1 << 17
"""Smaller chunks lose more in Python than they gain in the processor's cache."""

GreyFrame = tuple[int, NDArray[np.uint8]]
"""A time in microseconds and a `(height, width)` picture."""


def _count(note: str) -> Any:
    return field(default=0, metadata={"note": note})


@dataclass
class Damage:
    """How often each rule for damaged data applied. docs/recordings.md gives the rules."""

    cut_short: bool = field(
        default=False,
        metadata={"note": "the file is cut short; read every whole event before the cut"},
    )
    untimed: int = _count("skipped {:,} event word(s) that come before the first time word")
    outside: int = _count("dropped {:,} event(s) outside the sensor; check its size, or use --size")
    rounded: int = _count("rounded {:,} coordinate(s) to whole pixels")
    steps_back: int = _count("time steps back {:,} time(s); kept those events as recorded")
    wild_times: int = _count("moved {:,} event(s) with a wild timestamp between their neighbours")
    restarts: int = _count("the clock restarts {:,} time(s); moved what follows to carry on")
    lone_ends: int = _count(
        "{:,} event(s) at the very start or end lie over a second from the rest; kept as recorded"
    )
    resyncs: int = _count("bytes are lost or corrupt in {:,} place(s); resynchronised after each")
    lost_datagrams: int = _count("at least {:,} datagram(s) seem lost, and their events with them")
    overruns: int = _count("fell behind {:,} time(s), and dropped a stretch of events each time")
    dropped_events: int = _count("the dropped stretches held {:,} event(s)")
    dropped_us: int = _count("the dropped stretches lasted {:,} us")

    def notes(self) -> dict[str, str]:
        """The note of each rule that applied, by the name of its count."""
        counts = ((item, getattr(self, item.name)) for item in fields(self))
        return {item.name: item.metadata["note"].format(count) for item, count in counts if count}


@dataclass
class Reading:
    """One pass over a source: what its reader and the stages after it tell each other."""

    chunk_events: int = CHUNK_EVENTS
    size: Size | None = None
    """The recording's size; None in the pass that looks for it."""
    progress: float = 0.0
    damage: Damage = field(default_factory=Damage)
    idle: bool = False
    """A live source has no more data at hand."""
    waited_s: float = 0.0
    """How long the reader has been blocked on a live source, in all."""
    holding: bool = False
    """The timeline holds events back, so a live source's reader must not block for long."""
    stopped: bool = False


@dataclass(frozen=True, kw_only=True)
class Source:
    """An opened file or stream, before the rules for damaged data.

    `blocks` yields the events as recorded, in pieces of about `chunk_events`. `size` is None if the
    file does not tell. `notes` say what the reader had to assume. A reader's `InputError` leaves
    out the file's name, which `Recording` adds. A `live` source can be read only once, and yields
    empty blocks while it is silent.
    """

    format: str
    blocks: Callable[[Reading], Iterator[Events]]
    size: Size | None = None
    size_from: str = "file"
    grey_frames: Callable[[], Iterator[GreyFrame]] | None = None
    signal: Callable[[], NDArray[np.bool_]] | None = None
    notes: tuple[str, ...] = ()
    live: bool = False
    date: datetime | None = None
    """When the recording began, if its header says. Without a time zone, it is local time."""
    axes_known: bool = True
    """False if only the order of two unnamed columns says which is x and which is y."""
