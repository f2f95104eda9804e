"""The figures of the model cards, as Markdown tables.

    python -m benchmarks.accuracy FOLDER... [--model yolo] [--model mine.onnx]

The folders hold the labelled sets, each in a folder of its name: walkers, robe, street, pedro,
empty, flare, pets, doorways, and fixed and carried for the films. One that is absent is left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from footfall.events.arrays import Events, Size
from footfall.events.datasets import Labelled, find_labelled
from footfall.events.recording import Recording
from footfall.runner.models import SHIPPED, load_model
from footfall.runner.options import Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.scoring import ALL_LABELS, LEAST_SCORE, RESAMPLES
from footfall.scenes.noise import add_noise
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.vision.metrics.protocol import Pair
from footfall.vision.metrics.scores import Scores, score_pairs

PEOPLED = ("walkers", "robe", "street", "pedro")
UNPEOPLED = ("empty", "flare")
FILMS = ("fixed", "carried")

Change = Callable[[Events, Size, int], Events]


class Figure(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        interval = "{:.3f} to {:.3f}".format(*self.interval) if self.interval else ""
        return f"| {self.name} | {self.value:.3f} | {interval} |"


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
    sets: dict[str, Path]
    model: Model

    def present(self, *names: str) -> list[str]:
        return [name for name in names if name in self.sets]

    def recordings(self, *names: str) -> list[Labelled]:
        return find_labelled([self.sets[name] for name in self.present(*names)])

    def score(self, recordings: list[Labelled], change: Change | None = None) -> Scores:
        """As `footfall eval` scores them."""
        pipeline = Pipeline.of(self.model, options=Options(min_score=LEAST_SCORE))
        pairs: list[list[Pair]] = []
        for number, labelled in enumerate(recordings):
            recording = labelled.open()
            if change:
                events = change(recording.read(), recording.size, number)
                recording = Recording.of(events, recording.size)
            run = EventRun(pipeline, recording)
            pairs.append(ALL_LABELS.pairs(labelled, run.results(), run.settings))
        head = self.model.head
        resamples = 0 if change else RESAMPLES
        return score_pairs(pairs, not isinstance(head, BoxHead), head.min_score, resamples)


def _figure(title: str, scores: Scores, name: str) -> Figure:
    return Figure(title, scores[name] or 0, scores.intervals.get(name))


def detector_figures(bench: Bench) -> Iterator[Figure]:
    for camera in bench.present(*FILMS):
        films: dict[str, Any] = {e.path.stem: bench.score([e]) for e in bench.recordings(camera)}
        yield Figure(f"Mean AP50, {camera} films", np.mean([s["ap50"] for s in films.values()]))
        for name, scores in films.items():
            yield Figure(f"AP50, {camera} {name}", scores["ap50"])
            yield Figure(f"Recall, {camera} {name}", scores["recall"])
    names = bench.present(*PEOPLED, "pets", "doorways")
    clean: dict[str, Any] = {name: bench.score(bench.recordings(name)) for name in names}
    for name, scores in clean.items():
        for title, key in (("AP50", "ap50"), ("AP50:95", "ap"), ("Recall", "recall")):
            yield _figure(f"{title}, {name}", scores, key)
    for name in bench.present(*UNPEOPLED):
        scores = bench.score(bench.recordings(name))
        yield _figure(f"False boxes a window, {name}", scores, "false_boxes_per_window")
    changes = {"5 Hz of noise": noisy, "a quarter of the events": denser(0.25)}
    for title, change in (changes | {"four times the events": denser(4)}).items():
        for name in bench.present("walkers", "robe"):
            lost = clean[name]["ap50"] - bench.score(bench.recordings(name), change)["ap50"]
            yield Figure(f"AP50 lost to {title}, {name}", lost)


def presence_figures(bench: Bench) -> Iterator[Figure]:
    scores = bench.score(bench.recordings(*PEOPLED, *UNPEOPLED))
    yield _figure("Balanced F1, people against none", scores, "balanced_f1")
    for name in bench.present(*PEOPLED, *FILMS, "doorways"):
        yield _figure(f"Recall, {name}", bench.score(bench.recordings(name)), "recall")
    for name in bench.present(*UNPEOPLED):
        scores = bench.score(bench.recordings(name))
        yield _figure(f"False alarms a window, {name}", scores, "false_alarm_rate")


def main(
    folders: list[Path],
    model: Annotated[list[str] | None, typer.Option(help="By default, each shipped one.")] = None,
) -> None:
    sets = {path.name: path for folder in folders for path in folder.iterdir() if path.is_dir()}
    for name in model or SHIPPED:
        bench = Bench(sets, load_model(name))
        figures = detector_figures if isinstance(bench.model.head, BoxHead) else presence_figures
        print(f"\n{name}\n\n| Figure | Value | 95% interval |\n|---|---|---|")
        for figure in figures(bench):
            print(figure, flush=True)


if __name__ == "__main__":
    typer.run(main)
