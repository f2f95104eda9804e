"""What the design `counter` adds to the detector: the tracker, and then each of its lines."""

from numpy.typing import ArrayLike

from footfall.golden.line_counter import LineCounterModel, Position
from footfall.golden.tracker import TrackerModel
from footfall.spec.lines import CHIP_LINES, NO_LINE
from footfall.spec.tracker import Counting, Tracking, Tracks
from footfall.spec.view import View


class CounterModel:
    """Takes the results from one restart to the next, in order."""

    def __init__(self, tracking: Tracking, view: View, counting: Counting) -> None:
        self._tracker = TrackerModel(
            tracking, view, keep=counting.keep_ticks, min_confidence=counting.min_confidence
        )
        self._lines = [*(counting.lines or ()), *[NO_LINE] * CHIP_LINES][:CHIP_LINES]
        self._counters = list(map(LineCounterModel, self._lines))
        self._counted, self._results = tracking.counted, 0

    def feed(self, boxes: ArrayLike, t_start_us: int, t_end_us: int) -> Tracks:
        tracks = self._tracker.feed(boxes, t_start_us, t_end_us)
        positions = [
            Position.of(t.track_id, *t[:4]) for t in tracks if t.class_index in self._counted
        ]
        self._results = (self._results + 1) % (1 << 32)
        totals = [counter.feed(positions) for counter in self._counters]
        return Tracks(tracks, self._lines, totals, self._results)
