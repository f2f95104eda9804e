"""The state of a count: its places and their totals."""

import json
import logging
import threading
from collections import deque
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from footfall.events.errors import InputError
from footfall.runner.counting.clock import FileClock, LiveClock
from footfall.runner.counting.database import Database
from footfall.runner.counting.places import MAX_PLACES, Key, Place
from footfall.spec.view import View
from footfall.vision.results import Result
from footfall.vision.tracking.counting import LineCounter
from footfall.vision.tracking.zones import Visit, ZoneCounter

WHOLE_FILE_US = 2**63 - 1
_NOTHING_US = -(2**63)
_DIRECTIONS: tuple[Literal["forward", "backward"], ...] = ("forward", "backward")

_log = logging.getLogger(__name__)


class Crossing(NamedTuple):
    """Someone crossed `line` in the window that ends at `t_us`. The totals include them."""

    t_us: int
    line: str
    direction: Literal["forward", "backward"]
    forward: int
    backward: int
    time: datetime | None = None
    """For a live source, and wherever there is a database."""

    def to_dict(self) -> dict[str, Any]:
        values = self._asdict()
        if time := values.pop("time"):
            values["time"] = time.isoformat(timespec="milliseconds")
        return values

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


class Counter:
    """Turns tracks into crossings and visits, and stores each before anyone hears of it.

    Any thread may edit the places or read the state. `listeners` are told of each change, with the
    crossings that it brought, and must return at once.
    """

    def __init__(
        self, database: Database, given: list[Place], classes: Collection[str] = ()
    ) -> None:
        self.lock = threading.RLock()
        self.database = database
        self.listeners: list[Callable[[list[Crossing]], None]] = []
        self.places = {place.key: place for place in database.merge_places(given, keep=False)}
        self._given = given
        self.recent: deque[Crossing] = deque(maxlen=8)
        self.view: View | None = None
        self._sums = {each.key: each.values for each in database.sums(by_quarter=False)}
        self._lines: dict[str, LineCounter] = {}
        self._zones: dict[str, ZoneCounter] = {}
        self._source, self._classes = "", classes
        self._clock: LiveClock | FileClock | None = None
        self._through: dict[Key, int] = {}
        for place in given:
            if self.places.get(place.key) != place:
                _log.info("the %s %s stays as it was last set on the page", *place.key)

    def begin(self, source: str, clock: LiveClock | FileClock | None) -> None:
        """A source starts, with new tracks. Of a file, what was counted before is passed over."""
        with self.lock:
            self._source, self._clock, self._through = source, clock, {}
            if isinstance(clock, FileClock):
                query = "SELECT kind, name, through_us FROM files WHERE digest = ?"
                self._through = {
                    (k, n): us for k, n, us in self.database.query(query, [clock.digest])
                }
            for place in self.places.values():
                self._watch(place)

    @property
    def counted_before(self) -> bool:
        """Whether the file has been counted to its end, at every place."""
        return bool(self.places) and all(self._through.get(k) == WHOLE_FILE_US for k in self.places)

    def set_view(self, view: View) -> None:
        """Raises `InputError` if a place lies outside the view."""
        with self.lock:
            for place in self.places.values():
                place.check(view)
            self.view = view
            self._keep_given()

    def feed(self, result: Result) -> list[Crossing]:
        with self.lock:
            t_us, boxes, steps = result.t_end_us, result.boxes or (), []
            for name, line in self._lines.items():
                before, after = line.totals, line.feed(result)
                if after != before and self._is_new(("line", name), t_us):
                    for way, was, now in zip(_DIRECTIONS, before, after, strict=True):
                        steps += [(name, way)] * (now - was)
            occupancy = [zone.occupancy for zone in self._zones.values()]
            visits = {n: z.feed(result.t_start_us, t_us, boxes) for n, z in self._zones.items()}
            if steps or any(visits.values()):
                return self._store(t_us, steps, visits)
            if occupancy != [zone.occupancy for zone in self._zones.values()]:
                self.announce([])
            return []

    def end(self, *, whole: bool) -> None:
        """The source has ended, been lost or been stopped. `whole` says that a file is all read."""
        with self.lock:
            if whole or not isinstance(self._clock, FileClock):
                self._store(WHOLE_FILE_US, [], {n: z.finish() for n, z in self._zones.items()})

    def edit(self, key: Key, points: list[float] | None) -> None:
        """Add or move a place or, with no `points`, remove it. Raises `InputError` if it is bad."""
        place = None if points is None else Place.of(*key, points)
        if place and (view := self.view):
            place.check(view)
        with self.lock:
            if place and key not in self.places and len(self.places) >= MAX_PLACES:
                raise InputError(f"A count has at most {MAX_PLACES} lines and zones. Remove one.")
            self._keep_given()
            self.database.edit_place(key, place.points if place else None)
            (self._lines if key[0] == "line" else self._zones).pop(key[1], None)
            if place:
                self.places[key] = place
                self._watch(place)
            else:
                self.places.pop(key, None)
            self.announce([])

    def totals(self) -> dict[Key, dict[str, Any]]:
        """For a line `forward` and `backward`; for a zone `occupancy`, `visits`, `mean_dwell_s`."""
        with self.lock:
            return {key: self._totals_of(key) for key in self.places}

    def announce(self, crossings: list[Crossing]) -> None:
        for listener in self.listeners:
            listener(crossings)

    def _keep_given(self) -> None:
        """Not before they are known to be good, lest a typing error replace a line."""
        self.database.merge_places(self._given)
        self._given = []

    def _totals_of(self, key: Key) -> dict[str, Any]:
        first, second = self._sums.get(key, (0, 0))
        if key[0] == "line":
            return {"forward": first, "backward": second}
        zone, mean = self._zones.get(key[1]), round(second / first, 1) if first else None
        return {"occupancy": zone.occupancy if zone else 0, "visits": first, "mean_dwell_s": mean}

    def _watch(self, place: Place) -> None:
        if place.kind == "line":
            self._lines[place.name] = LineCounter(place.points, self._classes)
        else:
            self._zones[place.name] = ZoneCounter(place.points)

    def _is_new(self, key: Key, t_us: int) -> bool:
        return t_us > self._through.get(key, _NOTHING_US)

    def _store(
        self,
        t_us: int,
        steps: list[tuple[str, Literal["forward", "backward"]]],
        visits: dict[str, list[Visit]],
    ) -> list[Crossing]:
        """One window's news, and how far a file has got, in one transaction."""
        clock, crossings, sums = self._clock, [], dict(self._sums)

        def time_s(t_us: int) -> float:
            return clock.time_s(t_us) if clock else t_us / 1e6

        def add(key: Key, first: float, second: float) -> tuple[int, int]:
            before = sums.get(key, (0, 0))
            sums[key] = before[0] + first, before[1] + second
            return int(sums[key][0]), int(sums[key][1])

        with self.database.changing() as database:
            for name, way in steps:
                row = time_s(t_us), name, way, t_us, self._source
                database.execute("INSERT INTO crossings VALUES (?, ?, ?, ?, ?)", row)
                totals = add(("line", name), int(way == "forward"), int(way == "backward"))
                time = datetime.fromtimestamp(row[0], UTC).astimezone() if clock else None
                crossings.append(Crossing(t_us, name, way, *totals, time))
            for name, ended in visits.items():
                for start_us, end_us in ended if self._is_new(("zone", name), t_us) else ():
                    span = time_s(start_us), time_s(end_us)
                    database.execute("INSERT INTO visits VALUES (?, ?, ?)", (name, *span))
                    add(("zone", name), 1, (end_us - start_us) / 1e6)
            if isinstance(clock, FileClock):
                rows = [
                    (clock.digest, *key, t_us) for key in self.places if self._is_new(key, t_us)
                ]
                database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)
                if t_us == WHOLE_FILE_US:
                    database.execute(
                        "INSERT INTO spans VALUES (?, ?)", (clock.first_s, clock.last_s)
                    )
        self._sums = sums
        self.recent += crossings
        self.announce(crossings)
        return crossings
