"""How well tracks keep to one person: IDF1 (Ristani et al.) and CLEAR MOT's id switches."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

MIN_IOU = 0.5 - np.finfo(float).eps
_KEEPS_MATCH = 1000
"""More than any sum of overlaps: a match that still holds goes before a better new one."""


class IdentityCounts(NamedTuple):
    """`hits` are the boxes on their own person, under the best one-to-one pairing of the ids."""

    hits: int
    labels: int
    boxes: int
    switches: int


class IdentityTally:
    """Takes a recording's windows in order. In each, no id may come twice."""

    def __init__(self) -> None:
        self._together: Counter[tuple[int, int]] = Counter()
        self._last_track: dict[int, int] = {}
        self._matched: dict[int, int] = {}
        self._labels = self._boxes = self._switches = 0

    def add(self, people: list[int], tracks: list[int], iou: NDArray[np.float64]) -> None:
        """`iou` has a row for each of `people`, and a column for each of `tracks`."""
        self._labels += len(people)
        self._boxes += len(tracks)
        if not iou.size:
            return
        gain = np.zeros_like(iou)
        for i, j in np.argwhere(iou >= MIN_IOU).tolist():
            self._together[people[i], tracks[j]] += 1
            gain[i, j] = iou[i, j] + _KEEPS_MATCH * (self._matched.get(people[i]) == tracks[j])
        pairs = zip(*linear_sum_assignment(-gain), strict=True)
        self._matched = {people[i]: tracks[j] for i, j in pairs if gain[i, j]}
        for person, track in self._matched.items():
            self._switches += self._last_track.get(person, track) != track
        self._last_track |= self._matched

    def counts(self) -> IdentityCounts:
        return IdentityCounts(self._best_hits(), self._labels, self._boxes, self._switches)

    def _best_hits(self) -> int:
        """A sparse assignment, since a day has thousands of ids. A person may go unpaired."""
        if not self._together:
            return 0
        rows, columns = (
            np.unique(ids, return_inverse=True)[1] for ids in zip(*self._together, strict=True)
        )
        gains = coo_array((np.array([*self._together.values()]) + 1.0, (rows, columns)))
        graph = hstack([gains, eye_array(gains.shape[0])], "csr")
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        chosen = min_weight_full_bipartite_matching(graph, maximize=True)
        return int(graph[chosen].sum()) - gains.shape[0]
