"""The figures of the model cards, on real recordings, as Markdown tables.

    python -m benchmarks.accuracy FOLDER [--yolo FILE] [--presence FILE]

FOLDER holds the labelled sets pedro, walkers, robe, street and empty. The exit status is 1 if a
figure misses its goal.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from footfall.events.arrays import Events, Size
from footfall.events.datasets import find_labelled
from footfall.events.recording import Recording
from footfall.golden.packetiser import frame_packets
from footfall.runner.models import load_model
from footfall.runner.options import Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.scoring import ALL_LABELS, LEAST_SCORE, RESAMPLES
from footfall.scenes.noise import add_noise
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.vision.metrics.protocol import Pair
from footfall.vision.metrics.scores import Scores, score_pairs

AP50_GOALS = {"walkers": 0.96, "robe": 0.98, "street": 0.95, "pedro": 0.80}
HEADING = "| Figure | Value | 95% interval | Goal | Met |\n|---|---|---|---|---|"

Change = Callable[[Events, Size, int], Events]


class Figure(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None = None
    least: float | None = None
    most: float | None = None

    @property
    def met(self) -> bool:
        return (self.least or -np.inf) <= self.value <= (self.most or np.inf)

    def __str__(self) -> str:
        interval = "{:.3f} to {:.3f}".format(*self.interval) if self.interval else ""
        goal = f"≥ {self.least}" if self.least else f"≤ {self.most}" if self.most else ""
        met = ("yes" if self.met else "**no**") if goal else ""
        return f"| {self.name} | {self.value:.3f} | {interval} | {goal} | {met} |"


def unchanged(events: Events, size: Size, seed: int) -> Events:
    return events


def noisy(events: Events, size: Size, seed: int) -> Events:
    """With 5 Hz a pixel of shot noise, and 0.3 Hz of leak noise."""
    return Events.join(chunk for chunk, _ in add_noise([events], size, seed=seed))


def denser(factor: float) -> Change:
    """Keep each event with this probability, or repeat it this often within 2 ms of itself."""

    def change(events: Events, size: Size, seed: int) -> Events:
        rng = np.random.default_rng(seed)
        if factor < 1:
            return events[rng.random(len(events)) < factor]
        copies = events[np.repeat(np.arange(len(events)), int(factor))]
        t = (copies.t + rng.integers(-2000, 2001, len(copies))).clip(events.t[0], events.t[-1])
        return Events(t, copies.x, copies.y, copies.p)[np.argsort(t, kind="stable")]

    return change


@dataclass(frozen=True)
class Bench:
    folder: Path
    model: Model

    def pairs(
        self, name: str, change: Change = unchanged, denoise: bool = True
    ) -> list[list[Pair]]:
        """Each recording's scored windows, as `footfall eval` pairs them."""
        pipeline = Pipeline.of(self.model, options=Options(denoise=denoise, min_score=LEAST_SCORE))
        pairs = []
        for number, labelled in enumerate(find_labelled([self.folder / name])):
            given = labelled.open()
            events = change(Events.join(given.chunks()), given.size, number)
            run = EventRun(pipeline, Recording.of(events, given.size))
            pairs.append(ALL_LABELS.pairs(labelled, run.results(), run.settings))
        return pairs

    def score(self, pairs: list[list[Pair]], resamples: int = RESAMPLES) -> Scores:
        head = self.model.head
        return score_pairs(pairs, not isinstance(head, BoxHead), head.min_score, resamples)


def _figure(title: str, scores: Scores, name: str, **goal: float) -> Figure:
    return Figure(title, scores[name] or 0, scores.intervals.get(name), **goal)


def yolo_figures(bench: Bench) -> Iterator[Figure]:
    clean = {name: bench.score(bench.pairs(name)) for name in [*AP50_GOALS, "empty"]}
    for name, goal in AP50_GOALS.items():
        yield _figure(f"AP50, {name}", clean[name], "ap50", least=goal)
    for name in AP50_GOALS:
        yield _figure(f"AP50:95, {name}", clean[name], "ap")
    yield _figure("Recall at the default score, walkers", clean["walkers"], "recall", least=0.85)
    yield _figure(
        "False boxes a window, empty", clean["empty"], "false_boxes_per_window", most=0.02
    )

    def loss(name: str, *how: Any) -> float:
        return (clean[name]["ap50"] or 0) - (bench.score(bench.pairs(name, *how), 0)["ap50"] or 0)

    for name in ("walkers", "robe"):
        yield Figure(f"AP50 lost to 5 Hz of noise, {name}", loss(name, noisy), most=0.02)
        yield Figure("The same without the filters", loss(name, noisy, False))
    for name in AP50_GOALS:
        cost = -loss(name, unchanged, False)
        yield Figure(f"AP50 lost to the filters, {name}", cost + 0.0, most=0.01)
    for factor in (0.25, 0.5, 2, 4):
        lost = loss("walkers", denser(factor))
        yield Figure(f"AP50 lost at {factor} times the events, walkers", lost, most=0.05)


def presence_figures(bench: Bench) -> Iterator[Figure]:
    sets = {name: bench.pairs(name) for name in [*AP50_GOALS, "empty"]}
    scores = bench.score([pairs for each in sets.values() for pairs in each])
    yield _figure("Balanced F1, people against empty", scores, "balanced_f1", least=0.9)
    yield _figure("Recall", scores, "recall")
    for name in AP50_GOALS:
        yield _figure(f"Recall, {name}", bench.score(sets[name]), "recall")
    yield _figure("False alarms a window, empty", scores, "false_alarm_rate")

    recordings = find_labelled([bench.folder / "pedro", bench.folder / "walkers"])
    seen = [list(EventRun(Pipeline.of(bench.model), each.open()).windows()) for each in recordings]
    packets = [packet for each in seen for packet in frame_packets(each, bench.model)]
    sent = sum(len(packet.to_bytes()) for packet in packets)
    raw = sum(4 * window.events for each in seen for window in each)
    yield Figure("Bytes a window, pedro and walkers", sent / sum(map(len, seen)))
    yield Figure("Less data than 32 bits an event, %", 100 - 100 * sent / raw, least=99.6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    measures = {"yolo": yolo_figures, "presence": presence_figures}
    for name in measures:
        parser.add_argument(f"--{name}", metavar="FILE", help="Measure this model file alone.")
    arguments = vars(parser.parse_args())
    chosen = {name: arguments[name] for name in measures if arguments[name]}
    met = True
    for name, model in (chosen or {name: name for name in measures}).items():
        print(f"\n{model}\n\n{HEADING}")
        for figure in measures[name](Bench(arguments["folder"], load_model(model))):
            print(figure, flush=True)
            met &= figure.met
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
