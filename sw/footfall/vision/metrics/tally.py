"""What one recording adds to the figures, gathered window by window in little memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from footfall.spec.lines import Line
from footfall.vision.matching import FALSE, HIT, IGNORED, Boxes, match, overlaps
from footfall.vision.metrics.protocol import FOUND_ID, LABEL_ID, SCORE, Pair
from footfall.vision.metrics.ranking import MIN_IOUS, RUN, runs_of
from footfall.vision.results import Detection
from footfall.vision.tracking.counting import LineCounter

if TYPE_CHECKING:
    from footfall.vision.metrics.identity import IdentityCounts

MAX_BOXES = 100
"""COCO scores a window's best 100 boxes."""

_BLOCK_BOXES = 1 << 12


@dataclass(kw_only=True)
class Tally:
    """`labels` are the people to find. For a presence model they are the windows with people.

    `crossings` has a row for each line: counted forward and backward, then the labels' own.
    """

    runs: NDArray[Any] = field(default_factory=lambda: np.empty(0, RUN))
    windows: int = 0
    labels: int = 0
    silent: int = 0
    by_class: dict[str, "Tally"] = field(default_factory=dict)
    identity: "IdentityCounts | None" = None
    crossings: NDArray[np.int64] | None = None

    @classmethod
    def of(
        cls, pairs: Iterable[Pair], *, presence: bool, tracks: "TrackTally | None" = None
    ) -> Self:
        main, silent = BoxTally(), 0
        classes: dict[str, BoxTally] = {}
        for pair in pairs:
            silent += not pair.answered
            if not presence:
                main.add(pair.found, pair.truth, pair.ignore)
            elif len(pair.truth) or not len(pair.ignore):
                # A window with only ignore regions may or may not show a person.
                main.add_decision(pair.score, len(pair.truth) > 0)
            for name, arrays in pair.by_class.items():
                classes.setdefault(name, BoxTally()).add(*arrays)
            if tracks:
                tracks.add(pair)
        return cls(
            runs=main.runs(),
            windows=main.windows,
            labels=main.labels,
            silent=silent,
            by_class={name: each.tally() for name, each in classes.items()},
            identity=tracks.identity() if tracks else None,
            crossings=tracks.crossings() if tracks else None,
        )


class BoxTally:
    """Matches each window's detections to its labels, and keeps only their scores and outcomes."""

    def __init__(self) -> None:
        self.windows = self.labels = 0
        self._runs, self._scores, self._outcomes = bytearray(), bytearray(), bytearray()

    def add(self, found: Boxes, truth: Boxes, ignore: Boxes) -> None:
        ranked = found[np.argsort(-found[:, SCORE], kind="stable")[:MAX_BOXES]]
        self._add(ranked[:, SCORE], match(ranked, truth, ignore, MIN_IOUS).T, len(truth))

    def add_decision(self, score: float, has_person: bool) -> None:
        outcomes = np.full(len(MIN_IOUS), HIT if has_person else FALSE, np.uint8)
        self._add(np.array([score], np.float64), outcomes, has_person)

    def _add(self, scores: NDArray[np.float64], outcomes: NDArray[np.uint8], labels: int) -> None:
        self.windows += 1
        self.labels += labels
        self._scores += scores.tobytes()
        self._outcomes += outcomes.tobytes()
        if len(self._scores) >= 8 * _BLOCK_BOXES:
            self._compress()

    def _compress(self) -> None:
        outcomes = np.frombuffer(self._outcomes, np.uint8).reshape(-1, len(MIN_IOUS))
        self._runs += runs_of(np.frombuffer(self._scores), outcomes.T).tobytes()
        self._scores, self._outcomes = bytearray(), bytearray()

    def runs(self) -> NDArray[Any]:
        """Nothing can be added afterwards."""
        self._compress()
        return np.frombuffer(self._runs, RUN)

    def tally(self) -> Tally:
        return Tally(runs=self.runs(), windows=self.windows, labels=self.labels)


class TrackTally:
    """Identity and crossings, of the boxes from `min_score` up, against the labels' tracks.

    `fault` says why there are none after all, if an id comes twice in a window.
    """

    def __init__(self, min_score: float, lines: Sequence[Line] = ()) -> None:
        from footfall.vision.metrics.identity import IdentityTally

        self.fault: str | None = None
        self._min_score = min_score
        self._identity = IdentityTally()
        self._counters = [(LineCounter(line), LineCounter(line)) for line in lines]

    def add(self, pair: Pair) -> None:
        found = pair.found[pair.found[:, SCORE] >= self._min_score]
        people, tracks = pair.truth[:, LABEL_ID].astype(int), found[:, FOUND_ID].astype(int)
        for whose, ids in (("labels", people), ("boxes", tracks)):
            if len(set(ids.tolist()) - {-1}) < len(ids):
                self.fault = (
                    self.fault or f"its {whose} at {pair.t_us} us do not each have their own id"
                )
        if self.fault:
            return
        # As in MOTChallenge, a box on an ignore region is left out.
        kept = match(found, pair.truth, pair.ignore, MIN_IOUS[:1])[0] != IGNORED
        self._identity.add(
            people.tolist(), tracks[kept].tolist(), overlaps(pair.truth, found[kept])
        )
        if self._counters:
            # Someone who is hard to see still walks over the line.
            truth = np.vstack([pair.truth, pair.ignore[pair.ignore[:, LABEL_ID] > 0]])
            both = _tracks(found, FOUND_ID), _tracks(truth, LABEL_ID)
            for counters in self._counters:
                for counter, boxes in zip(counters, both, strict=True):
                    counter.feed_boxes(boxes)

    def identity(self) -> "IdentityCounts | None":
        return None if self.fault else self._identity.counts()

    def crossings(self) -> NDArray[np.int64] | None:
        rows = [[*ours.totals, *theirs.totals] for ours, theirs in self._counters]
        return np.array(rows, np.int64) if rows and not self.fault else None


def _tracks(rows: Boxes, id_column: int) -> list[Detection]:
    columns = rows[:, [0, 1, 2, 3, id_column]].tolist()
    return [Detection(x, y, w, h, 1, int(track_id)) for x, y, w, h, track_id in columns]
