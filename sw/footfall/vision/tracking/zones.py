"""Who is inside a zone, and for how long."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from footfall.vision.results import Detection

GRACE_US = 500_000
"""Someone who steps out of a zone, or is not seen, for less than this has not left it."""


class Polygon:
    """Its corners' x and y by turns. Where it overlaps itself, the even-odd rule holds."""

    def __init__(self, points: Sequence[float]) -> None:
        corners = list(zip(points[::2], points[1::2], strict=True))
        self._edges = list(zip(corners, corners[1:] + corners[:1], strict=True))

    def holds(self, x: Any, y: Any) -> Any:
        """For a point, or for arrays that broadcast."""
        inside = x + y != x + y
        for (x1, y1), (x2, y2) in self._edges:
            if y1 != y2:
                inside = inside ^ (
                    ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
                )
        return inside


class Visit(NamedTuple):
    """From the start of someone's first window inside a zone to the end of their last."""

    t_start_us: int
    t_end_us: int


class ZoneCounter:
    """Someone is where the centre of their box is, as for a counting line."""

    def __init__(self, points: Sequence[float]) -> None:
        self._polygon = Polygon(points)
        self._visits: dict[int, Visit] = {}

    @property
    def occupancy(self) -> int:
        return len(self._visits)

    def feed(self, t_start_us: int, t_end_us: int, boxes: Iterable[Detection]) -> list[Visit]:
        """Take a window's tracks, and return the visits that have ended."""
        for box in boxes:
            if box.track_id is not None and self._polygon.holds(
                box.x + box.w / 2, box.y + box.h / 2
            ):
                visit = self._visits.get(box.track_id)
                self._visits[box.track_id] = Visit(visit[0] if visit else t_start_us, t_end_us)
        gone = [track for track, visit in self._visits.items() if t_end_us - visit[1] >= GRACE_US]
        return [self._visits.pop(track) for track in gone]

    def finish(self) -> list[Visit]:
        """End the visits of those who are still inside."""
        visits, self._visits = list(self._visits.values()), {}
        return visits
