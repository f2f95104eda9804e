"""Search for the integer tracker's constants, and print them for `spec/tracker.py`.

    python -m benchmarks.tuning [--model FILE] [--cache FOLDER] [--generations N]

It starts from today's constants, and uses only simulated scenes that are never reported.
Three recordings in four steer the search, and the others show whether the result holds.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

from benchmarks.counting import SENSOR, WINDOW_US, Cache, Scenes, arguments
from footfall import api
from footfall.events.labels.boxes import Labels
from footfall.golden.tracker import SLOT, advance, strengths
from footfall.spec.lines import CLEARANCE
from footfall.spec.tracker import NOMINAL_STEP, Tracking, Tuning, keep_ticks
from footfall.vision.matching import shared_area
from footfall.vision.results import Result
from footfall.vision.tracking.tracker import chip_boxes

_SIDEWAYS, _DOWN = tuple(np.linspace(0.2, 0.8, 13)), tuple(np.linspace(0.35, 0.65, 7))
SETS = {
    "crowd": Scenes("crowd", range(2000, 2012), 20, 0, _SIDEWAYS),
    "doorway": Scenes("doorway", range(2000, 2016), 40, 1, _DOWN),
}
MISCOUNT_WEIGHT = 2
FIXED = ("still_sizes_per_s",)
"""The simulator's people are seen while they stand, so its scenes say nothing of this."""


class Clip(NamedTuple):
    """A recording as rows that start x, y, w, h, each array with the first row of each window."""

    boxes: tuple[Any, Any]
    people: tuple[Any, Any]
    ignore: tuple[Any, Any]
    axis: int
    lines: Any
    crossings: Any

    @classmethod
    def of(
        cls, results: Sequence[Result], labels: Labels, scenes: Scenes, tracking: Tracking
    ) -> "Clip":
        def by_window(array: Any) -> tuple[Any, Any]:
            rows = np.array(array[[*"xywh", "track_id"]].tolist()).reshape(-1, 5)
            return rows, array["t"].searchsorted(np.arange(1, len(results) + 2) * WINDOW_US)

        scored = (np.array([(*b[:5], 0) for b in r.boxes]).reshape(-1, 6) for r in results)
        parts = [chip_boxes(rows, (0, 0, *SENSOR), tracking.logit_scale) for rows in scored]
        boxes = (
            strengths(np.vstack(parts), *tracking.strength_gain),
            np.cumsum([0, *map(len, parts)]),
        )
        everyone = by_window(np.sort(np.concatenate([labels.boxes, labels.ignore]), order="t"))[0]
        lines = np.multiply(scenes.shares, SENSOR[scenes.axis])
        true = _crossings(everyone, scenes.axis, lines)
        return cls(
            boxes, by_window(labels.boxes), by_window(labels.ignore), scenes.axis, lines, true
        )

    def errors(self, tracking: Tracking) -> Any:
        """IDF1's numerator and denominator, the miscounts, and the true crossings."""
        slots, bounds = np.zeros(tracking.slots, SLOT), np.c_[[0, 0], SENSOR]
        tracks = _tracks(*self.boxes, slots, bounds, tracking.constants, keep_ticks(None))
        together, kept = _together(tracks, *self.people, *self.ignore)
        hits = together[linear_sum_assignment(-together)].sum()
        miscounts = abs(_crossings(tracks, self.axis, self.lines) - self.crossings).sum()
        return np.array([2 * hits, kept + len(self.people[0]), miscounts, self.crossings.sum()])


@njit
def _tracks(boxes, starts, slots, bounds, constants, keep):
    """Rows of x, y, w, h, id and window."""
    rows, count, last_id = np.empty((len(starts) * len(slots), 6)), 0, np.zeros(1, np.int64)
    for n in range(len(starts) - 1):
        own, step = boxes[starts[n] : starts[n + 1]], NOMINAL_STEP
        for t in advance(slots, last_id, bounds, constants, own, step, step, keep, constants.sure):
            for column, value in enumerate((t[0], t[1], t[2], t[3], t[5], n)):
                rows[count, column] = value
            count += 1
    return rows[:count]


@njit
def _together(tracks, people, people_starts, regions, region_starts):
    """A quick form of `eval`'s tally: how often people and tracks overlap, and the boxes kept."""
    together, kept = np.zeros((int(people[:, 4].max()) + 1, int(tracks[:, 4].max()) + 1)), 0
    for box in tracks:
        n, area, hit, ignored = int(box[5]), box[2] * box[3], False, False
        for person in people[people_starts[n] : people_starts[n + 1]]:
            if 3 * shared_area(box, person) >= area + person[2] * person[3]:
                together[int(person[4]), int(box[4])] += 1
                hit = True
        for region in regions[region_starts[n] : region_starts[n + 1]]:
            ignored |= 2 * shared_area(box, region) >= area
        kept += hit or not ignored
    return together, kept


@njit
def _crossings(tracks, axis, lines):
    """A quick form of the line rule, for lines across the whole picture."""
    counts, sides = (
        np.zeros((len(lines), 2)),
        np.full((int(tracks[:, 4].max()) + 1, len(lines)), -1),
    )
    for box in tracks:
        own = sides[int(box[4])]
        for n, line in enumerate(lines):
            offset = box[axis] + box[2 + axis] / 2 - line
            side = int(offset > 0)
            if own[n] < 0 or (own[n] != side and abs(offset) * CLEARANCE >= max(box[2], box[3])):
                counts[n, side] += own[n] >= 0
                own[n] = side
    return counts


def figures(sets: dict[str, list[Clip]], tracking: Tracking) -> dict[str, tuple[float, float]]:
    """Each set's IDF1 and share of miscounts."""
    totals = {name: sum(clip.errors(tracking) for clip in clips) for name, clips in sets.items()}
    return {name: (a / b, c / d) for name, (a, b, c, d) in totals.items()}


def search(loss: Callable[[Tuning], float], start: Tuning, generations: int) -> Tuning:
    """An evolution strategy on the constants' logarithms: move to the mean of the better trials."""
    names = [name for name in asdict(start) if name not in FIXED]
    place, rng = np.log([getattr(start, name) for name in names]), np.random.default_rng(0)
    weights = np.log(8.5) - np.log(np.arange(1, 9))

    def tuning(logs: Any) -> Tuning:
        return replace(
            start, **{n: float(f"{v:.2g}") for n, v in zip(names, np.exp(logs), strict=True)}
        )

    for generation in range(generations):
        steps = rng.normal(0, 0.25 - 0.17 * generation / generations, (12, len(names)))
        steps = np.vstack([steps, -steps])
        best = np.argsort([loss(tuning(place + step)) for step in steps])[: len(weights)]
        place = place + np.average(steps[best], 0, weights)
    return tuning(place)


def tune(sets: dict[str, list[Clip]], tracking: Tracking, generations: int) -> Tuning:
    steering = {name: [c for n, c in enumerate(own) if n % 4] for name, own in sets.items()}
    held_out = {name: own[::4] for name, own in sets.items()}

    def loss(tuning: Tuning) -> float:
        found = figures(steering, replace(tracking, tuning=tuning)).values()
        return sum(MISCOUNT_WEIGHT * miscounts - idf1 for idf1, miscounts in found)

    best = search(loss, tracking.tuning, generations)
    for when, tuning in (("before", tracking.tuning), ("after", best)):
        for part, clips in (("steering", steering), ("held out", held_out)):
            found = figures(clips, replace(tracking, tuning=tuning)).items()
            cells = (f"{name}: IDF1 {idf1:.3f}, {wrong:.1%}" for name, (idf1, wrong) in found)
            print(f"# {when}, {part}.", "; ".join(cells))
    return best


def clips(cache: Cache, scenes: Scenes, tracking: Tracking) -> list[Clip]:
    return [
        Clip.of(list(cache.boxes(item.path.stem, item.path)), item.labels, scenes, tracking)
        for item in cache.simulated(scenes)
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--generations", type=int, default=40)
    given = parser.parse_args()
    cache = Cache(given.cache, api.load_model(given.model))
    tracking = Tracking.of(cache.model.head)
    sets = {name: clips(cache, scenes, tracking) for name, scenes in SETS.items()}
    for name, value in asdict(tune(sets, tracking, given.generations)).items():
        print(f"    {name}: float = {value}")


if __name__ == "__main__":
    main()
