"""Count the tracked people who cross a line, by the chip's rule, whichever tracker gave them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from footfall.golden.line_counter import LineCounterModel, Position
from footfall.spec.lines import Line
from footfall.vision.results import Detection, Result


class LineCounter:
    """Takes one recording's results in order. Of boxes with a class, it counts only `classes`.

    Where a chip has counted on the same line, its totals are followed, since they miss no window.
    With `from_restart`, they include what it had counted before the first result.
    """

    def __init__(
        self, line: Sequence[float], classes: Collection[str] = (), *, from_restart: bool = False
    ) -> None:
        self._line = Line.of(line)
        self._model = LineCounterModel(self._line)
        self._classes = {None, *classes}
        self._earlier = (0, 0) if from_restart else None

    @property
    def totals(self) -> tuple[int, int]:
        """The people who have crossed forward and backward so far."""
        return self._model.forward, self._model.backward

    def feed(self, result: Result) -> tuple[int, int]:
        if self._line not in result.lines:
            return self.feed_boxes(result.boxes or ())
        forward, backward = totals = result.crossings[result.lines.index(self._line)]
        self._earlier = self._earlier or totals
        self._model.forward = forward - self._earlier[0]
        self._model.backward = backward - self._earlier[1]
        return self.totals

    def feed_boxes(self, boxes: Iterable[Detection]) -> tuple[int, int]:
        return self._model.feed(
            Position.of(track_id, x, y, w, h)
            for x, y, w, h, _, track_id, class_name, _ in boxes
            if track_id is not None and class_name in self._classes
        )


def count_crossings(
    results: Iterable[Result], lines: Sequence[Line], classes: Collection[str] = ()
) -> Iterator[Result]:
    """One recording's tracked results, each with the running counts of every line."""
    counters = [LineCounter(line, classes, from_restart=True) for line in lines]
    for result in results:
        yield replace(
            result, crossings=tuple(counter.feed(result) for counter in counters), lines=()
        )
