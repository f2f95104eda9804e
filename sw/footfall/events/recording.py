"""A recording: any source of events, with a size, behind the rules for damaged data."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.columns.layout import checked_events
from footfall.events.errors import InputError, SourceLostError, naming
from footfall.events.sensors import checked_size, infer_sensor
from footfall.events.source import CHUNK_EVENTS, Damage, GreyFrame, Reading, Source

_FEW_EVENTS = 8
_ENOUGH_EVENTS = 1 << 14
_NOTE_EVERY_S = 60.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Health:
    """How a live source is doing. `silent_s` is the time since its last event or time word."""

    events: int
    silent_s: float
    overruns: int
    dropped_events: int
    dropped_us: int
    resyncs: int
    lost_datagrams: int


class Recording:
    """Events that stream in chunks, and the grey frames beside them if the camera took any.

    `size_from` says where `size` came from: `option`, `file`, `camera`, `data set` or `events`.
    `date` is when it began, if a header says, and in local time if it has no time zone.
    `progress` and `damage` describe the latest pass of `chunks`. A `live` one has a single pass.
    """

    def __init__(
        self, source: Source, *, name: str, path: Path | None = None, size: Size | None = None
    ) -> None:
        self.name = name
        self.path = path
        self.format = source.format
        self.live = source.live
        self.date = source.date
        self._label = str(path or name)
        self._reading = Reading()
        self._passes = self._events = 0
        self._heard_at_s = time.monotonic()
        self._noted: dict[str, tuple[str, float]] = {}
        self.size_from = "option" if size else source.size_from if source.size else "events"
        with naming(self._label):
            if not (size := size or source.size):
                if source.live:
                    raise InputError(
                        "the stream does not give its sensor's size. Use --size WIDTHxHEIGHT."
                    )
                source, size = infer_sensor(source)
            self.size = checked_size(*size)
        self._source = source
        for note in source.notes:
            _log.warning("%s: %s", self._label, note)

    @classmethod
    def of(cls, events: Events, size: Size | None = None, *, name: str = "events") -> Recording:
        """A recording of events that are in memory."""

        def blocks(reading: Reading) -> Iterator[Events]:
            for start in range(0, len(events), reading.chunk_events):
                reading.progress = start / len(events)
                yield checked_events(events[start : start + reading.chunk_events], reading.damage)

        return cls(Source(format="array", blocks=blocks), name=name, size=size)

    def __repr__(self) -> str:
        return f"<Recording {self.name}: {self.format}, {self.size}>"

    @property
    def progress(self) -> float:
        return self._reading.progress

    @property
    def damage(self) -> Damage:
        return self._reading.damage

    @property
    def health(self) -> Health:
        """Any thread may ask."""
        damage = self.damage
        return Health(
            events=self._events,
            silent_s=time.monotonic() - self._heard_at_s,
            overruns=damage.overruns,
            dropped_events=damage.dropped_events,
            dropped_us=damage.dropped_us,
            resyncs=damage.resyncs,
            lost_datagrams=damage.lost_datagrams,
        )

    @property
    def has_grey_frames(self) -> bool:
        return self._source.grey_frames is not None

    def chunks(self, chunk_events: int = CHUNK_EVENTS) -> Iterator[Events]:
        """All the events from the start, about `chunk_events` at a time.

        They lie inside `size`. Time may step back, by at most 100 ms. Each kind of damage is logged
        once, or on a live source as it happens. Only a live source gives empty chunks: they bring
        `until_us`, and one comes ten times a second while it is silent.

        Raises `SourceLostError` after the last events of a source that broke off.
        """
        from footfall.events.timeline import file_in_order

        if chunk_events < 1:
            raise InputError(f"A chunk holds at least one event, not {chunk_events}.")
        with naming(self._label):
            if self._passes and self.live:
                raise InputError("a live source can be read only once. Save it to a file first.")
            self._passes += 1
            reading = Reading(chunk_events, self.size, stopped=self._reading.stopped)
            self._reading = reading
            if self.live:
                yield from self._live_chunks(reading)
            else:
                yield from file_in_order(
                    self._inside(reading),
                    lambda: self._inside(Reading(size=self.size)),
                    reading.damage,
                )
        reading.progress = 1.0
        self._note_damage(0.0)

    def stop(self) -> None:
        """End a live source's `chunks` normally. Any thread or signal handler may call this."""
        self._reading.stopped = True

    def read(self) -> Events:
        """All the events at once, at 13 bytes each."""
        return Events.join(self.chunks())

    def grey_frames(self) -> Iterator[GreyFrame]:
        """Each grey frame with its time; none if the file holds none."""
        if self._source.grey_frames:
            with naming(self._label):
                yield from self._source.grey_frames()

    def signal(self) -> NDArray[np.bool_] | None:
        """For a simulated recording, whether the scene and not noise caused each event."""
        if self._source.signal is None:
            return None
        with naming(self._label):
            inside = [self._is_inside(block) for block in self._source.blocks(Reading())]
            return self._source.signal()[np.concatenate([np.empty(0, np.bool_), *inside])]

    def _live_chunks(self, reading: Reading) -> Iterator[Events]:
        from footfall.events.timeline import live_in_order

        lost: list[SourceLostError] = []

        def until_lost() -> Iterator[Events]:
            try:
                yield from self._inside(reading)
            except SourceLostError as error:
                lost.append(error)

        noted = Damage()
        for events in live_in_order(until_lost(), reading):
            self._events += len(events)
            if noted != reading.damage and self._note_damage(_NOTE_EVERY_S):
                noted = replace(reading.damage)
            yield events
        if lost:
            self._note_damage(0.0)
            raise lost[0]

    def _note_damage(self, every_s: float) -> bool:
        """Log each count that has changed, unless it was logged lately. True if none is left."""
        now_s, done = time.monotonic(), True
        for name, note in self.damage.notes().items():
            last, at_s = self._noted.get(name, ("", now_s - every_s))
            if note != last and at_s <= now_s - every_s:
                self._noted[name] = note, now_s
                _log.warning("%s: %s", self._label, note)
            elif note != last:
                done = False
        return done

    def _is_inside(self, events: Events) -> NDArray[np.bool_]:
        return (events.x < self.size.width) & (events.y < self.size.height)

    def _inside(self, reading: Reading) -> Iterator[Events]:
        from footfall.events.timeline import all_inside

        (width, height), damage, kept = self.size, reading.damage, 0
        for block in _resized(self._source.blocks(reading), reading.chunk_events):
            if self.live and (len(block) or block.until_us is not None):
                self._heard_at_s = time.monotonic()
            if not all_inside(block.x, block.y, width, height):
                inside = replace(block[self._is_inside(block)], until_us=block.until_us)
                damage.outside += len(block) - len(inside)
                block = inside
            kept += len(block)
            if self.live:
                self._check_losses(damage, kept, _ENOUGH_EVENTS)
            yield block
        self._check_losses(damage, kept, _FEW_EVENTS)

    def _check_losses(self, damage: Damage, kept: int, least: int) -> None:
        """Refuse to lose much of a recording. Up to `least` events can always be lost."""
        # Strays are far rarer than a tenth, so a file that loses more has misstated its size.
        misstated = self.size_from != "option" and damage.outside > max(kept // 10, least)
        if damage.outside + damage.untimed <= max(kept, least) and not misstated:
            return
        if damage.untimed > damage.outside:
            raise InputError(
                "most of its events come before any time word. If its words are of another "
                "format, name that with --word-format."
            )
        raise InputError(
            f"{damage.outside / (damage.outside + kept):.0%} of its events have coordinates "
            f"outside the {self.size} sensor. Give the true size with --size, or name the columns "
            "with --columns. To use a part of the sensor, give --roi."
        )


def _resized(blocks: Iterator[Events], count: int) -> Iterator[Events]:
    """Split the blocks of readers that cannot choose their length, such as a file's packets."""
    for block in blocks:
        if len(block) > 2 * count:
            *earlier, last = (block[start : start + count] for start in range(0, len(block), count))
            yield from earlier
            block = replace(last, until_us=block.until_us)
        yield block
