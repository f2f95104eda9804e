"""Count the tracks that cross a line, in integers throughout."""

from collections.abc import Iterable
from typing import NamedTuple

from footfall.spec.lines import CLEARANCE, FORGET_AFTER, TOTAL_BITS, Line


class Position(NamedTuple):
    """A track in one result: its box's centre in half pixels, and its longer side in pixels."""

    track_id: int
    x: int
    y: int
    size: int

    @classmethod
    def of(cls, track_id: int, x: float, y: float, w: float, h: float) -> "Position":
        return cls(track_id, round(2 * x + w), round(2 * y + h), round(max(w, h)))


class LineCounterModel:
    """Someone who lingers on the line, or walks around an end of it, is not counted.

    With `d` the line's direction, a point's `offset` is its cross product with `d`, which is
    positive on the forward side. For each track of a result:

        if it is new, or was missing from the last `FORGET_AFTER` results:
            side = offset > 0; through = False
        elif (offset > 0) != (its last offset > 0):
            through = the step from its last centre met the line between the ends, inclusive
        if (offset > 0) != side and it is size / `CLEARANCE` from the line:
            side = offset > 0
            if through: count one, forward if side

    The line's length is taken as the longer of |dx| and |dy| plus half the shorter, rounded down.
    """

    def __init__(self, line: Line) -> None:
        self._x, self._y = 2 * line.x1, 2 * line.y1
        self._dx, self._dy = line.x2 - line.x1, line.y2 - line.y1
        shorter, longer = sorted((abs(self._dx), abs(self._dy)))
        self._length = longer + shorter // 2
        self._results = 0
        self._tracks: dict[int, tuple[int, int, int, int, bool, bool]] = {}
        self.forward = self.backward = 0

    def feed(self, positions: Iterable[Position]) -> tuple[int, int]:
        """The totals, forward and backward, up to this result."""
        now = self._results = self._results + 1
        for track_id, x, y, size in positions:
            x, y = x - self._x, y - self._y
            offset = x * self._dy - y * self._dx
            known = self._tracks.get(track_id)
            side, through = offset > 0, False
            if known and now - known[0] <= FORGET_AFTER:
                _, last_x, last_y, last_offset, side, through = known
                if (offset > 0) != (last_offset > 0):
                    # Where the step met the line, times the change in offset: 0 at its start.
                    along = last_x * y - last_y * x
                    end = 2 * (last_offset - offset)
                    through = min(0, end) <= along <= max(0, end)
                if (offset > 0) != side and abs(offset) * CLEARANCE >= 2 * size * self._length:
                    side = offset > 0
                    self.forward = (self.forward + (through and side)) % (1 << TOTAL_BITS)
                    self.backward = (self.backward + (through and not side)) % (1 << TOTAL_BITS)
            self._tracks[track_id] = now, x, y, offset, side, through
        if now % FORGET_AFTER == 0:
            self._tracks = {n: t for n, t in self._tracks.items() if now - t[0] <= FORGET_AFTER}
        return self.forward, self.backward
