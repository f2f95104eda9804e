"""Times in order, from files and from live sources. `jumps` decides what is wrong with them.

Events after a jump are held until it is clear that time does not come back. A file is read ahead
for that. A live source cannot be, so it is waited for, and only after a jump that the computer's
own clock does not confirm.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.jumps import (
    JUMP_US,
    LIMIT_US,
    LOOKAHEAD_EVENTS,
    RESTART_US,
    RUN,
    Repair,
    find_runs,
    merge_runs,
    plan_repair,
)
from footfall.events.source import Damage, Reading
from footfall.system.kernels import follow_imports

follow_imports(__name__)
PATIENCE_S = 0.25
"""The longest wait for a live source's time to come back."""

_START_US = 20_000
"""A live source's first events are held for this long, which is less than a window."""

_MAX_HELD_EVENTS = 8 * LOOKAHEAD_EVENTS
_RECENT_EVENTS = 1024
"""So many of the events passed on stand for all, to tell a restart from events sorted wrongly."""

_LONE_US = 1_000_000
_HEARTBEAT_S = 0.1
_NO_RUN = np.empty(0, RUN)


class _Timeline:
    """Takes blocks as recorded, holds those near a jump, and passes them on repaired."""

    def __init__(self, damage: Damage) -> None:
        self.damage = damage
        self.held: deque[tuple[Events, bool, int]] = deque()
        """Each block, whether its time only rises, and the count of events at which it is due."""
        self.taken = self.passed = self.offset_us = 0
        self.first_us: int | None = None
        self.latest_us = self.last_us = 0
        self.fell = False
        self.doubt_at: int | None = None
        """The count of events at the last fall or long rise, if that is not settled."""
        self._ends: list[int] = []

    def take(self, block: Events) -> None:
        if self.first_us is None:
            self.first_us = self.latest_us = self.last_us = _limited(int(block.t[0]))
        smooth = self.last_us == self.latest_us and _is_smooth(block.t, self.last_us)
        jumps = not self.taken
        if smooth:
            self.latest_us = int(block.t[-1])
        else:
            block = _within_limits(block)
            self.latest_us, rise_us, fell = _scan(block.t, self.latest_us)
            jumps, self.fell = jumps or rise_us > JUMP_US, self.fell or fell
            if fell or rise_us > RESTART_US:
                self.doubt_at = self.taken + len(block)
        self.taken, self.last_us = self.taken + len(block), int(block.t[-1])
        self.held.append((block, smooth, self.taken + LOOKAHEAD_EVENTS * jumps))

    def pass_due(self) -> Iterator[Events]:
        while self.held and self.held[0][2] <= self.taken:
            yield self.passing(*self.held.popleft()[:2])

    def pass_held(self, repair: Repair | None = None, origin: int = 0) -> Iterator[Events]:
        """All that is held. `repair` counts its events from number `origin`."""
        while self.held:
            block, smooth, _ = self.held.popleft()
            yield self.passing(block, smooth, repair, origin)

    def passing(
        self, block: Events, smooth: bool, repair: Repair | None = None, origin: int = 0
    ) -> Events:
        t = block.t
        if repair:
            t = repair.apply(t, self.passed - origin)
        elif self.offset_us:
            t = t + self.offset_us
        if repair or not smooth:
            falls = np.count_nonzero(t[1:] < t[:-1]) + bool(self._ends and t[0] < self._ends[-1])
            self.damage.steps_back += int(falls)
        if self.passed < 3 <= self.passed + len(t):
            self.damage.lone_ends += _is_lone(*(self._ends + t[:3].tolist())[:3])
        self._ends = (self._ends + t[-3:].tolist())[-3:]
        self.passed += len(t)
        return Events(t, block.x, block.y, block.p)

    def count(self, repair: Repair) -> None:
        self.damage.wild_times += repair.wild_times
        self.damage.restarts += repair.restarts

    def finish(self) -> None:
        if self.passed >= 3:
            self.damage.lone_ends += _is_lone(*reversed(self._ends))


def file_in_order(
    blocks: Iterable[Events], again: Callable[[], Iterable[Events]], damage: Damage
) -> Iterator[Events]:
    """The same events with their times repaired. `again` reads the file from its start."""
    timeline, blocks = _Timeline(damage), iter(blocks)
    repair = None
    for block in filter(len, blocks):
        timeline.take(block)
        if timeline.doubt_at is not None:
            if timeline.fell or _ever_falls(again()):
                repair = plan_repair(*find_runs(map(_within_limits, again()), _NO_RUN))
                timeline.count(repair)
            break
        yield from timeline.pass_due()
    yield from timeline.pass_held(repair)
    for block in filter(len, blocks):
        timeline.take(block)
        yield from timeline.pass_held(repair)
    timeline.finish()


def _ever_falls(blocks: Iterable[Events]) -> bool:
    timeline = _Timeline(Damage())
    for block in filter(len, blocks):
        timeline.take(block)
        timeline.held.clear()
        if timeline.fell:
            return True
    return False


class _LiveTimeline(_Timeline):
    """Settles what it holds as soon as the source has no more at hand, unless it is in doubt."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.damage)
        self._reading = reading
        self._recent: deque[Events] = deque()
        self._recent_events = 0
        self._trusted_us: int | None = None
        self._trusted_at_s = 0.0
        self._anchor_us = 0
        """The latest time of what has been passed on, which the next jump is measured from."""
        self._waiting_since_s: float | None = None
        self._ended_wild = False
        self._until_us: int | None = None

    def step(self, block: Events) -> Iterator[Events]:
        if len(block):
            self.take(block)
        if block.until_us is not None:
            self._until_us = block.until_us
        if self.held and self._is_due():
            yield from self.settle()
        elif self.doubt_at is None:
            for events in self.pass_due():
                self._trust(events, int(events.t.max()) - self.offset_us)
                yield events
        self._reading.holding = bool(self.held) or self._waiting_since_s is not None

    def until_us(self) -> int | None:
        """The time that the source's time words have reached, if it is new and can be trusted."""
        until, trusted = self._until_us, self._trusted_us
        if self.held or until is None or trusted is None:
            return None
        if until > trusted and not self._is_plausible(until) and not self._has_waited(PATIENCE_S):
            return None
        self._until_us = self._waiting_since_s = None
        if until <= trusted:
            return None
        self._trusted_us, self._trusted_at_s = until, self._reading.waited_s
        if until > self.latest_us + RESTART_US:
            # Windows have closed up to here, so this is the time that a restart carries on from.
            self.latest_us = self._anchor_us = until
        return until + self.offset_us

    def settle(self) -> Iterator[Events]:
        repair, origin = None, self.passed
        if self.fell:
            runs = find_runs((block for block, *_ in self.held), self._passed_run())
            repair = plan_repair(*runs, self.offset_us, may_end_wild=not self._ended_wild)
            self.count(repair)
            self.latest_us, self.offset_us = repair.latest_us, repair.offset_us
        self._ended_wild = bool(repair and repair.ends_wild)
        self.fell, self.doubt_at, self._waiting_since_s = False, None, None
        for events in self.pass_held(repair, origin):
            self._trust(events, self.latest_us)
            yield events

    def _trust(self, events: Events, latest_us: int) -> None:
        self._recent.append(events)
        self._recent_events += len(events)
        while self._recent_events - len(self._recent[0]) >= _RECENT_EVENTS:
            self._recent_events -= len(self._recent.popleft())
        self._trusted_us = self._anchor_us = latest_us
        self._trusted_at_s = self._reading.waited_s

    def _passed_run(self) -> NDArray[np.void]:
        """All the events that have been passed on, as one run."""
        if not self.passed:
            return _NO_RUN
        run = merge_runs(find_runs([Events.join(self._recent)], _NO_RUN)[0], np.zeros(1, np.intp))
        run["start"], run["max_t"] = -self.passed, self._anchor_us
        run["first"] = run["min_t"] = self._anchor_us
        return run

    def _is_due(self) -> bool:
        if self.taken - self.passed >= _MAX_HELD_EVENTS:
            return True
        if self.doubt_at is not None:
            if self.taken - self.doubt_at >= LOOKAHEAD_EVENTS or self._has_waited(PATIENCE_S):
                return True
            return self._reading.idle and self._is_plausible(self.last_us)
        if not self.passed and self.last_us - (self.first_us or 0) < _START_US:
            until = self._until_us or 0
            return self._has_waited(_START_US / 1e6) or until - self.last_us >= _START_US
        return self._reading.idle

    def _is_plausible(self, time_us: int) -> bool:
        trusted = (self.first_us or 0) if self._trusted_us is None else self._trusted_us
        waited_us = 1e6 * (self._reading.waited_s - self._trusted_at_s)
        return -JUMP_US <= time_us - trusted <= RESTART_US + waited_us

    def _has_waited(self, seconds: float) -> bool:
        """Whether this long has passed, blocked on the source, since the question was first put."""
        if self._waiting_since_s is None:
            self._waiting_since_s = self._reading.waited_s
        return self._reading.waited_s - self._waiting_since_s >= seconds


def live_in_order(blocks: Iterable[Events], reading: Reading) -> Iterator[Events]:
    """The same for a live source. An empty chunk brings the time, or says that we still listen."""
    timeline, spoke_at_s = _LiveTimeline(reading), 0.0
    for block in blocks:
        chunks = list(timeline.step(block))
        until_us = timeline.until_us()
        if chunks or until_us is not None or reading.waited_s - spoke_at_s >= _HEARTBEAT_S:
            spoke_at_s = reading.waited_s
            *earlier, last = chunks or [Events.empty(0)]
            yield from chain(earlier, [replace(last, until_us=until_us)])
    yield from timeline.settle()
    timeline.finish()


def _is_lone(end_us: int, next_us: int, third_us: int) -> bool:
    return abs(next_us - end_us) > _LONE_US >= abs(third_us - next_us)


def _limited(time_us: int) -> int:
    return max(-LIMIT_US, min(time_us, LIMIT_US))


def _within_limits(block: Events) -> Events:
    return Events(block.t.clip(-LIMIT_US, LIMIT_US), block.x, block.y, block.p)


@njit(cache=True, nogil=True)
def _is_smooth(t: NDArray[np.int64], last_us: int) -> bool:
    """Whether time only rises from `last_us`, in steps that are no jumps."""
    signs, later = t[0] - last_us | JUMP_US - (t[0] - last_us), t[1:]
    for i in range(len(later)):
        step = later[i] - t[i]
        signs |= step | JUMP_US - step
    return bool(signs >= 0 and t[-1] <= LIMIT_US)


@njit(cache=True, nogil=True)
def _scan(t: NDArray[np.int64], latest_us: int) -> tuple[int, int, bool]:
    """The latest time of the last run, the longest rise, and whether time falls."""
    rise_us, fell = 0, False
    for time in t:
        falls = time < latest_us - JUMP_US
        rise_us, fell = max(rise_us, time - latest_us), fell or falls
        latest_us = time if falls else max(latest_us, time)
    return latest_us, rise_us, fell


@njit(cache=True, nogil=True)
def all_inside(x: NDArray[np.uint16], y: NDArray[np.uint16], width: int, height: int) -> bool:
    """The other check that every event goes through."""
    right = bottom = np.uint16(0)
    for i in range(len(x)):
        right, bottom = max(right, x[i]), max(bottom, y[i])
    return bool(right < width and bottom < height)
