"""The tracker's accuracy, by TrackEval, and its speed.

python -m benchmarks.tracking              # simulated crowds
python -m benchmarks.tracking RECORDING... # any whose labels have track ids
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Row, cpu_seconds
from footfall import api
from footfall.events.arrays import Size
from footfall.events.datasets import find_labelled
from footfall.events.labels.boxes import Labels
from footfall.runner.pipeline import WEAK_SCORE
from footfall.runner.scoring import LEAST_SCORE
from footfall.runner.tracking import KEEP_US
from footfall.spec.lines import Line
from footfall.spec.view import View
from footfall.vision.matching import IGNORED, match, overlaps
from footfall.vision.metrics.protocol import pair_windows
from footfall.vision.metrics.scores import score_pairs
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.counting import count_crossings
from footfall.vision.tracking.tracker import Tracker

CROWDS, SECONDS, FIRST_SEED = 8, 20, 1000
WINDOW_US = 40_000


def identity_counts(results: Sequence[Result], labels: Labels) -> np.ndarray:
    """IDTP, IDFP, IDFN and id switches. As in MOT, a box on an ignore region is left out."""
    from trackeval.metrics import CLEAR, Identity

    by_end = {result.t_end_us: result.boxes or () for result in results}
    truths, tracks, similarities = [], [], []
    for pair in pair_windows(results, labels, WINDOW_US):
        counted = match(pair.found, pair.truth, pair.ignore, np.array([0.5]))[0] != IGNORED
        ids = np.array([box.track_id for box in by_end.get(pair.t_end_us or 0, ())], int)
        truths.append(pair.truth[:, 4].astype(int))
        tracks.append(ids[counted])
        similarities.append(overlaps(pair.truth, pair.found[counted]))
    data = {"similarity_scores": similarities, "num_timesteps": len(truths)}
    for name, rows in (("gt", truths), ("tracker", tracks)):
        names = np.unique(np.concatenate(rows))
        data[f"{name}_ids"] = [names.searchsorted(row) for row in rows]
        data |= {f"num_{name}_ids": len(names), f"num_{name}_dets": sum(map(len, rows))}
    quiet = {"PRINT_CONFIG": False}
    identity, clear = Identity(quiet).eval_sequence(data), CLEAR(quiet).eval_sequence(data)
    return np.array([identity["IDTP"], identity["IDFP"], identity["IDFN"], clear["IDSW"]], int)


def line_counts(results: Sequence[Result], labels: Labels, size: Size) -> np.ndarray:
    """Rows of counted and true crossings, each way over three upright lines.

    The truth is each labelled track's changes of side, once it is 2% of the width clear.
    """
    xs = size.width * np.array([0.3, 0.5, 0.7])
    lines = [Line(x, 0, x, size.height) for x in xs]
    *_, last = count_crossings(results, lines)
    boxes, truth = np.sort(np.concatenate([labels.boxes, labels.ignore]), order="t"), []
    for x in xs:
        offsets = boxes["x"] + boxes["w"] / 2 - x
        ids = boxes["track_id"] * (np.abs(offsets) > 0.02 * size.width)
        people = set(labels.boxes["track_id"].tolist()) - {0}
        steps = np.concatenate([np.diff(np.sign(offsets[ids == person])) for person in people])
        truth += [np.sum(steps > 0), np.sum(steps < 0)]
    return np.c_[np.ravel(last.crossings), truth]


def above(results: Iterable[Result], least: float) -> list[Result]:
    return [
        Result(
            r.source, r.t_start_us, r.t_end_us, tuple(b for b in r.boxes or () if b.score >= least)
        )
        for r in results
    ]


def summary(runs: Sequence[tuple[list[Result], Labels, Size]], least: float, tracked: bool) -> str:
    """The cells of a table's row, from each recording's results down to a low score."""
    pairs = [list(pair_windows(results, labels, WINDOW_US)) for results, labels, _ in runs]
    scores = score_pairs(pairs, False, least, 0)
    cells = " | ".join(f"{scores[name]:.3f}" for name in ("ap50", "precision", "recall"))
    if not tracked:
        return f"{cells} | | | |"
    shown = [(above(results, least), labels, size) for results, labels, size in runs]
    hits, false, missed, switches = sum(identity_counts(*run[:2]) for run in shown)
    counted, true = np.vstack([line_counts(*run) for run in shown]).T
    crossings = f"{counted.sum()} of {true.sum()} | {np.abs(counted - true).sum()}"
    return f"{cells} | {2 * hits / (2 * hits + false + missed):.3f} | {switches} | {crossings}"


def table(paths: Sequence[Path]) -> Iterator[str]:
    yield "| Tracking | AP50 | Precision | Recall | IDF1 | Id switches | Crossings | Miscounts |"
    yield "|---|---|---|---|---|---|---|---|"
    options, least = api.Options(min_score=LEAST_SCORE), api.load_model().head.min_score
    for motion in (None, "velocity", "turn"):
        stages = api.Stages(motion=motion)
        runs = [
            (
                list(api.detect(item.path, options=options, stages=stages)),
                item.labels,
                item.open().size,
            )
            for item in find_labelled(paths)
        ]
        yield f"| {motion or 'none'} | {summary(runs, least, bool(motion))} |"


def run() -> Iterator[Row]:
    """Association and filtering alone, on the same boxes as Similari's SORT, which is in Rust."""
    import similari

    rng, windows = np.random.default_rng(0), 500
    for people in (3, 30):
        start, speed = rng.uniform(300, 1700, (people, 2)), rng.normal(0, 0.3, (people, 2))
        results = []
        for n in range(windows):
            places = (start + n * speed + rng.normal(0, 1, start.shape))[rng.random(people) < 0.9]
            boxes = tuple(Detection(x, y, 40, 100, 0.9) for x, y in places.tolist())
            results.append(Result("crowd", n * WINDOW_US, (n + 1) * WINDOW_US, boxes))

        def ours(results: list[Result] = results) -> None:
            view, scores = View.of(Size(2048, 2048)), {"sure_score": 0.5, "min_score": WEAK_SCORE}
            tracker = Tracker(view, motion="velocity", keep_us=KEEP_US, **scores)
            for result in results:
                tracker.feed(result)

        def peer(results: list[Result] = results) -> None:
            sort = similari.Sort(shards=1, method=similari.PositionalMetricType.iou(0.3))
            for result in results:
                sort.predict(
                    [(similari.BoundingBox(*b[:4]).as_xyaah(), None) for b in result.boxes]
                )

        seconds = cpu_seconds(ours), "similari", cpu_seconds(peer)
        yield Row("Track", f"{people} people", windows, "windows", *seconds)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        paths = [Path(name) for name in sys.argv[1:]] or api.simulate(
            folder, scenario="crowd", seconds=SECONDS, seed=FIRST_SEED, count=CROWDS, grey=False
        )
        print(*table(paths), sep="\n")
