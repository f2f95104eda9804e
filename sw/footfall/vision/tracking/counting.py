"""Count the tracked people who cross a line, by the chip's rule, whichever tracker gave them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from footfall.golden.line_counter import LineCounterModel, Position
from footfall.spec.lines import Line
from footfall.vision.results import Detection, Result


class LineCounter:
    """Takes one recording's results in order. Of boxes with a class, it counts only `classes`."""

    def __init__(self, line: Sequence[float], classes: Collection[str] = ()) -> None:
        self._model = LineCounterModel(Line.of(line))
        self._classes = {None, *classes}

    @property
    def totals(self) -> tuple[int, int]:
        """The people who have crossed forward and backward so far."""
        return self._model.forward, self._model.backward

    def feed(self, result: Result) -> tuple[int, int]:
        return self.feed_boxes(result.boxes or ())

    def feed_boxes(self, boxes: Iterable[Detection]) -> tuple[int, int]:
        return self._model.feed(
            Position.of(track_id, x, y, w, h)
            for x, y, w, h, _, track_id, class_name in boxes
            if track_id is not None and class_name in self._classes
        )


def count_crossings(
    results: Iterable[Result], lines: Sequence[Line], classes: Collection[str] = ()
) -> Iterator[Result]:
    """One recording's tracked results, each with the running counts of every line."""
    counters = [LineCounter(line, classes) for line in lines]
    for result in results:
        yield replace(result, crossings=tuple(counter.feed(result) for counter in counters))
