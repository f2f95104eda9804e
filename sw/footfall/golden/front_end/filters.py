"""The refractory and correlation filters, which share one timestamp per cell."""

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.codecs.simd import STRETCH, count_bits, scratch
from footfall.events.codecs.vectors import Array, Vector, vector_step
from footfall.golden.front_end.windower import StrideEvents
from footfall.spec.front_end import ELAPSED_BITS, MAX_AGE_TICKS
from footfall.spec.hot_cells import ACTIVE_NEIGHBOURS, BURST_TICKS
from footfall.spec.settings import Settings

_LANES = 32
_MAX_START = np.iinfo(np.int16).max - (1 << ELAPSED_BITS)


class FilterModel:
    """Gives each event on the grid its `spec.hot_cells.Verdict`.

    A cell's age is the ticks since its last event, of either polarity, kept or not. An event is
    kept if its own cell's age is at least `refractory_ticks`, and at least `neighbours` of the
    eight cells around it have an age of at most `correlation_ticks`. Cells off the grid never fire.

    An event with fewer is isolated. If a stride has over `quiet_events` of those, repeats aside,
    the next is noisy. In any other, one neighbour is enough, unless `quiet_events` is 0.
    """

    def __init__(self, settings: Settings, grid: Size) -> None:
        self._limits = settings.refractory_ticks, settings.correlation_ticks, settings.neighbours
        self._neighbours, self._quiet_events = settings.neighbours, settings.quiet_events
        self.kept, self._isolated, self._noisy = 0, 0, False
        # 16-bit stamps count from an origin that moves on, and is always too old to matter. The
        # grid has a border, a further column since a row is read as four, and three spare rows.
        self._stamps = np.zeros((grid.height + 5, grid.width + 3), np.int16)
        self._origin = -MAX_AGE_TICKS - 1

    def end_stride(self) -> None:
        """At a window's end, and again at a silence, which so leaves the next stride quiet."""
        self._noisy, self._isolated = self._isolated > self._quiet_events, 0

    def verdicts(self, events: StrideEvents) -> NDArray[np.uint8]:
        if events.start_tick - self._origin > _MAX_START:
            shift = events.start_tick - MAX_AGE_TICKS - 1 - self._origin
            self._stamps -= np.minimum(self._stamps, min(shift, np.iinfo(np.int16).max))
            self._origin += shift
        quiet = self._quiet_events and not self._noisy
        enough = min(self._neighbours, 1) if quiet else self._neighbours
        count = len(events.x)
        start, verdicts = events.start_tick - self._origin, np.empty(count + _LANES, np.uint8)
        kept, isolated = _judge(
            start, events.ticks, events.x, events.y, self._stamps, *self._limits, enough, verdicts
        )
        self.kept, self._isolated = self.kept + kept, self._isolated + isolated
        return verdicts[:count]


@numba.njit(cache=True, nogil=True)
def _judge(
    start: int,
    ticks: NDArray[np.uint16],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    stamps: NDArray[np.int16],
    refractory: int,
    correlation: int,
    neighbours: int,
    enough: int,
    verdicts: NDArray[np.uint8],
) -> tuple[int, int]:
    """Fill `verdicts`, and count the kept events and the isolated ones that are no repeats.

    Only the middle loop depends on order, so the other two take more events at once.
    """
    kept, isolated, (rows, columns) = 0, 0, stamps.shape
    above, level, below = stamps.ravel(), stamps[1:].ravel(), stamps[2:].ravel()
    corners, now = scratch(STRETCH + _LANES, np.uint32), scratch(STRETCH + _LANES, np.int16)
    ages, active = scratch(STRETCH + _LANES, np.int16), scratch(STRETCH + _LANES, np.uint16)
    for first in range(0, len(ticks), STRETCH):
        ts, xs, ys, out = ticks[first : first + STRETCH], x[first:], y[first:], verdicts[first:]
        for i in range(len(ts)):
            corners[i] = np.uint32(ys[i]) * np.uint32(columns) + np.uint32(xs[i])
            now[i] = ts[i] + start
        # What fills the last vectors lands in the spare rows.
        corners[len(ts) :][:4] = (rows - 3) * columns
        for at in range(0, len(ts), 4):
            _visit_four(above, level, below, corners, now, at, correlation + 1, ages, active)
        for at in range(0, len(ts), _LANES):
            keeps, isolates = _decide(ages, active, at, refractory, neighbours, enough, out)
            real = (1 << min(len(ts) - at, _LANES)) - 1
            kept += count_bits(keeps & real)
            isolated += count_bits(isolates & real)
    return kept, isolated


@vector_step()
def _visit_four(
    above: Array,
    level: Array,
    below: Array,
    corners: Array,
    now: Array,
    at: Vector,
    period: Vector,
    ages: Array,
    active: Array,
) -> None:
    """Stamp four events' cells in turn, and give each cell's age before that.

    `active` gets a bit for each neighbour younger than `period`, then than `BURST_TICKS`.
    """
    times = before = now.load(at, 4)
    rings = []
    for n in range(4):
        # The rows above and below are read as four stamps each, and left and right take the spare
        # lanes. A wide read of the event's own row would stall on the write of the event before.
        corner = corners.load(at + n).to(64)
        ring = above.load(corner, 4).pick(range(8), below.load(corner, 4))
        rings.append(ring.with_lane(3, level.load(corner)).with_lane(7, level.load(corner + 2)))
        before = before.with_lane(n, level.load(corner + 1))
        level.store(corner + 1, now.load(at + n))
    ages.store(at, times - before)
    for n in (0, 2):
        around = times.pick([n] * 8 + [n + 1] * 8) - rings[n].pick(range(16), rings[n + 1])
        by_event = [start + lane for start in (0, 16, 8, 24) for lane in range(8)]
        bits = (around < period).pick(by_event, around < BURST_TICKS).bits()
        active.store(at + n, bits.to(32).view(16))


@vector_step(results=2)
def _decide(
    ages: Array,
    active: Array,
    at: Vector,
    refractory: Vector,
    neighbours: Vector,
    enough: Vector,
    verdicts: Array,
) -> tuple[Vector, Vector]:
    """Write the verdicts from `at` on. Give a bit for each kept event, and each isolated one."""
    age = ages.load(at, _LANES)
    counts = active.load(at, _LANES).view(8).count_bits().view(16)
    support, lately = counts & 0xFF, counts >> 8
    kept = (age > refractory - 1) & (support > enough - 1)
    suspect = kept & (age < BURST_TICKS) & (lately < ACTIVE_NEIGHBOURS)
    alone = suspect & (support < ACTIVE_NEIGHBOURS)
    verdicts.store(at, kept.to(16) + suspect.to(16) + alone.to(16))
    return kept.bits(), ((support < neighbours) & (age > BURST_TICKS - 1)).bits()
