"""How well people are tracked and counted, as the table of docs/tracking.md.

    python -m benchmarks.counting [SET...] [--model FILE] [--cache FOLDER] [--films FOLDER]

The sets are crowd, doorway, films, noise and no-people. `--films` holds labelled recordings of
fixed cameras, and `FOOTFALL_DATA` those without people. Simulated recordings (4 GB) and each
model's boxes stay in the cache folder; empty it after a change to the simulator or the front end.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall import api
from footfall.events.arrays import LABEL, Events, Size
from footfall.events.datasets import Labelled, find_labelled
from footfall.events.labels.boxes import Labels
from footfall.runner.pipeline import Pipeline
from footfall.runner.tracking import tracked
from footfall.scenes.noise import Noise, NoiseSource, unpack
from footfall.spec.lines import Line
from footfall.spec.model import Model
from footfall.spec.view import View
from footfall.vision.metrics.protocol import pair_windows
from footfall.vision.metrics.scores import pair_score, score_tallies
from footfall.vision.metrics.tally import Tally, TrackTally
from footfall.vision.results import Result, read_results

WINDOW_US = 40_000
SENSOR = Size(346, 260)


class Scenes(NamedTuple):
    """Simulated recordings, and lines across the way at these shares of the width or the height."""

    scenario: str
    seeds: range
    seconds: int
    axis: int
    shares: tuple[float, ...]


CROWD = Scenes("crowd", range(1000, 1008), 20, 0, (0.3, 0.5, 0.7))
DOORWAY = Scenes("doorway", range(1000, 1016), 40, 1, (0.5,))
"""These are only ever reported. `benchmarks.tuning` has other seeds."""


def lines_at(shares: Sequence[float], axis: int, size: Size) -> list[Line]:
    places = [share * size[axis] for share in shares]
    return [Line.of((0, at, size.width, at) if axis else (at, 0, at, size.height)) for at in places]


@dataclass(frozen=True)
class Cache:
    folder: Path
    model: Model

    def simulated(self, scenes: Scenes) -> list[Labelled]:
        paths = [self.folder / f"{scenes.scenario}-{seed}.npz" for seed in scenes.seeds]
        for path, seed in zip(paths, scenes.seeds, strict=True):
            if not path.exists():
                length = {"seconds": scenes.seconds, "seed": seed, "grey": False}
                api.simulate(path, scenario=scenes.scenario, **length)
        return find_labelled(paths)

    def boxes(self, name: str, source: object) -> Iterator[Result]:
        """The detector's results, down to a score below what either tracker takes."""
        path = self.folder / f"boxes-{self.model.identity:08x}" / f"{name}.jsonl"
        if not path.exists():
            size = None if isinstance(source, Path) else SENSOR
            options = api.Options(min_score=self.model.head.min_score / 4, size=size)
            results = api.detect(source, model=self.model, options=options)
            api.save_results((result for result in results), path)
        return read_results(path)


def one_box_each(labels: Labels) -> Labels:
    """Labels made from masks can give an id twice in a window. Its largest box stays."""
    boxes = labels.boxes[np.argsort(-labels.boxes["w"] * labels.boxes["h"], kind="stable")]
    _, firsts = np.unique(np.c_[boxes["t"], boxes["track_id"]], axis=0, return_index=True)
    return replace(labels, boxes=boxes[firsts])


class Case(NamedTuple):
    name: str
    source: object
    size: Size
    labels: Labels
    lines: list[Line]

    @classmethod
    def of(cls, item: Labelled, shares: Sequence[float], axes: Sequence[int]) -> "Case":
        size = item.open().size
        lines = [line for axis in axes for line in lines_at(shares, axis, size)]
        return cls(item.path.stem, item.path, size, one_box_each(item.labels), lines)

    def chunks(self) -> Iterator[Events]:
        return (
            api.open_recording(self.source).chunks()
            if isinstance(self.source, Path)
            else iter(self.source)
        )


@dataclass(frozen=True)
class NoiseEvents:
    """Ten minutes of a sensor that sees nothing."""

    shot_hz: float

    def __iter__(self) -> Iterator[Events]:
        noise = Noise(shot_hz=self.shot_hz, leak_hz=0.3, hot_pixels=8)
        source = NoiseSource(noise, SENSOR, np.random.default_rng(round(10 * self.shot_hz)))
        for start_us in range(0, 600_000_000, WINDOW_US):
            yield unpack(np.sort(source.between(start_us, start_us + WINDOW_US)), start_us)[0]


def cases(name: str, cache: Cache, films: Path | None) -> list[Case]:
    quarters = 0.25, 0.5, 0.75
    if scenes := {"crowd": CROWD, "doorway": DOORWAY}.get(name):
        return [Case.of(item, scenes.shares, [scenes.axis]) for item in cache.simulated(scenes)]
    if name == "films":
        return [Case.of(item, quarters, [0]) for item in find_labelled([films])] if films else []
    if name == "noise":
        nobody = Labels(boxes=np.empty(0, LABEL), times=np.empty(0, np.int64))
        lines = lines_at(quarters, 0, SENSOR) + lines_at(quarters, 1, SENSOR)
        rates = 0.1, 0.3, 0.5, 1, 2, 5
        return [Case(f"noise-{hz}", NoiseEvents(hz), SENSOR, nobody, lines) for hz in rates]
    real = Path(os.environ.get("FOOTFALL_DATA", "")) / "real"
    items = find_labelled([real / "empty", real / "flare"]) if real.is_dir() else []
    return [Case.of(item, quarters, [0, 1]) for item in items]


def tally(case: Case, cache: Cache, motion: str | None) -> Tally:
    pipeline = Pipeline.of(cache.model, stages=api.Stages(track=True, motion=motion))
    boxes = cache.boxes(case.name, case.source)
    results = tracked(boxes, pipeline, View.of(case.size), case.chunks)
    tracks = TrackTally(pair_score(pipeline.min_score), case.lines)
    found = Tally.of(pair_windows(results, case.labels, WINDOW_US), presence=False, tracks=tracks)
    if tracks.fault:
        raise SystemExit(f"{case.name} cannot be scored: {tracks.fault}.")
    return found


def row(name: str, tracker: str, tallies: Sequence[Tally]) -> str:
    scores = score_tallies(tallies, False, 0, 0)
    figures = [scores[key] for key in ("precision", "recall", "idf1")]
    cells = [f"{figure:.3f}" if scores["labels"] else "" for figure in figures]
    share = f" ({scores['miscounts'] / scores['crossings']:.1%})" if scores["crossings"] else ""
    counts = [scores["id_switches"], f"{scores['counted']} of {scores['crossings']}"]
    return (
        "| "
        + " | ".join(map(str, [name, tracker, *cells, *counts, f"{scores['miscounts']}{share}"]))
        + " |"
    )


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", default="yolo")
    parser.add_argument("--cache", type=Path, default=Path("out/counting"))
    return parser


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "sets", nargs="*", default=["crowd", "doorway", "films", "noise", "no-people"]
    )
    parser.add_argument("--films", type=Path)
    parser.add_argument("--trackers", nargs="+", default=["integer", "velocity"])
    given = parser.parse_args()
    cache = Cache(given.cache, api.load_model(given.model))
    print("| Set | Tracker | Precision | Recall | IDF1 | Id switches | Counted | Miscounts |")
    print("|---" * 8 + "|")
    for name in given.sets:
        chosen = cases(name, cache, given.films)
        for tracker in given.trackers if chosen else ():
            motion = None if tracker == "integer" else tracker
            print(row(name, tracker, [tally(case, cache, motion) for case in chosen]), flush=True)


if __name__ == "__main__":
    main()
