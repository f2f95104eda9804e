"""What a report says, gathered window by window."""

import heapq
import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.datasets import Labelled
from footfall.events.errors import InputError
from footfall.events.labels.classes import main_classes
from footfall.report.digest import Gallery, Moment, Reason, Timeline
from footfall.report.figures import figure_rows, what_was_scored
from footfall.report.mistakes import mistakes_in
from footfall.report.overlay import strokes
from footfall.report.pictures import to_png
from footfall.report.settings import setting_rows
from footfall.report.windows import Described, described
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun, PacketRun, open_run
from footfall.runner.scoring import LEAST_SCORE, RESAMPLES, Scoring
from footfall.spec.lines import Line
from footfall.system.progress import Progress
from footfall.vision.metrics.protocol import Pair
from footfall.vision.metrics.scores import score_tallies
from footfall.vision.metrics.tally import Tally
from footfall.vision.results import Result
from footfall.vision.tracking.counting import LineCounter

MAX_CROSSINGS = 2000
MAX_MISTAKES = 100
MAX_FILES = 5000
"""The longest that the page's lists get. Its totals cover everything."""

_AROUND = 6
"""The player should hold this many windows before and after a crossing."""

_LEAST_SHOWN_SCORE = 0.05
_CURVE_POINTS = 400
_TOTALS = ("events", "kept", "packet_bytes", "with_people", "dropped", "misses", "false_boxes")


@dataclass
class _File:
    """`window` is its worst or, without mistakes, its busiest."""

    name: str
    windows: int = 0
    most_people: int = 0
    misses: int | None = None
    false_boxes: int | None = None
    window: int | None = None
    failure: str | None = None


class Contents:
    """It runs at a low score, for the curves and the slider, and counts at the pipeline's own."""

    def __init__(self, pipeline: Pipeline, scoring: Scoring) -> None:
        self._files: list[_File] = []
        self._pipeline, self._scoring, self._least = pipeline, scoring, pipeline.min_score
        stages = replace(
            pipeline.stages, track=pipeline.stages.tracks, count_lines=(), line_names=()
        )
        self._generous = replace(pipeline, stages=stages).down_to(min(LEAST_SCORE, self._least))
        self._gallery = Gallery()
        self._timeline = Timeline(self._gallery, "people", "events", "kept", "packet_bytes")
        self._totals = dict.fromkeys(_TOTALS, 0)
        self._lines: list[dict[str, Any]] = [
            {"kind": "line", "name": name, "points": Line.of(ends), "forward": 0, "backward": 0}
            for name, ends in pipeline.stages.named_lines
        ]
        self._crossings: list[dict[str, Any]] = []
        self._mistakes: list[tuple[int, int]] = []
        self._tallies: list[Tally] = []
        self._views: dict[str, int] = {}
        self._settings: dict[str, dict[str, None]] = {}
        self._recent: deque[Moment] = deque(maxlen=_AROUND + 1)
        self._best: tuple[tuple[int, int], Moment] | None = None
        self._period_us = 0

    def read(
        self, source: Path, name: str | None, item: Labelled | None, progress: Progress
    ) -> None:
        """Take in one recording or packet file. One that fails is listed, and the error raised."""
        self._files.append(file := _File(name or source.name))
        self._recent.clear()
        try:
            run = open_run(self._generous, item.open() if item else source, progress)
            run.name = file.name = name or run.name
            results = self._results(run, file)
            if item and isinstance(run, EventRun):
                pairs = self._marking(self._scoring.each_pair(item, results, run.settings), file)
                tally = Tally.of(pairs, presence=not self._pipeline.gives_boxes)
                self._tallies += [tally] * bool(tally.windows)
                self._totals["misses"] += file.misses or 0
                self._totals["false_boxes"] += file.false_boxes or 0
            else:
                deque(results, maxlen=0)
        except InputError as error:
            file.failure, file.misses, file.false_boxes = str(error), None, None
            raise
        finally:
            if self._best:
                (weight, _), moment = self._best
                self._gallery.keep(moment, Reason.FILE, weight)
                self._best, file.window = None, moment.window

    def _results(self, run: EventRun | PacketRun, file: _File) -> Iterator[Result]:
        counters: list[LineCounter] = []
        view, result, crossed_at = 0, None, -np.inf
        for each in described(run, self._totals):
            if result is None:
                view, counters = self._begin(run, each.result)
            result = each.result
            moment = self._moment(each, view)
            self._recent.append(moment)
            if self._count(moment, result, counters):
                crossed_at = moment.window
                for earlier in self._recent:
                    self._gallery.keep(earlier, Reason.AROUND, earlier.window - crossed_at)
            elif moment.window - crossed_at <= _AROUND:
                self._gallery.keep(moment, Reason.AROUND, crossed_at - moment.window)
            self._gallery.offer_clip(moment)
            people, per_second = moment.facts["people"], 1e6 / (result.t_end_us - result.t_start_us)
            rates = each.events * per_second, each.kept * per_second
            self._timeline.add(moment, result.t_end_us, people, *rates, each.packet_bytes)
            self._totals["packet_bytes"] += each.packet_bytes
            self._totals["with_people"] += people > 0
            file.windows, file.most_people = file.windows + 1, max(file.most_people, people)
            self._consider(moment, 0)
            yield result
        self._totals["dropped"] += result.dropped if result else 0

    def _begin(self, run: EventRun | PacketRun, first: Result) -> tuple[int, list[LineCounter]]:
        """Note a run's settings. Returns the number of its view, and a counter for each line."""
        pipeline, view = self._pipeline, run.view
        assert view
        for name, value in setting_rows(pipeline, run, view, first):
            self._settings.setdefault(name, {})[value] = None
        self._period_us = pipeline.options.stride_us or first.t_end_us - first.t_start_us
        hot_pixels = run.settings.hot_pixels if isinstance(run, EventRun) else None
        text = json.dumps(vars(view) | {"hot_pixels": hot_pixels})
        lines = [Line.of(ends, view) for ends in pipeline.stages.count_lines]
        people = main_classes(pipeline.classes)
        counters = [LineCounter(line, people, from_restart=True) for line in lines]
        return self._views.setdefault(text, len(self._views)), counters

    def _moment(self, each: Described, view: int) -> Moment:
        result, least = each.result, self._least
        scores = [result.score or 0] if result.boxes is None else [b.score for b in result.boxes]
        boxes = [
            # Rounding must not carry a box across the least score.
            (
                *box[:4],
                box.score if abs(box.score - least) < 1e-3 else round(box.score, 3),
                *box[5:7],
                *([box.body.distance_m, strokes(box.body)] if box.body else ()),
            )
            for box in result.boxes or ()
            if box.score >= min(_LEAST_SHOWN_SCORE, least)
        ]
        facts = {
            "source": result.source,
            "view": view,
            "t_start_us": result.t_start_us,
            "t_end_us": result.t_end_us,
            "events": each.events,
            "kept": each.kept,
            "packet_bytes": each.packet_bytes,
            "score": result.score,
            "boxes": boxes,
            "people": sum(score >= least for score in scores),
        }
        return Moment(self._timeline.windows, facts, lambda: to_png(each.paint()))

    def _count(self, moment: Moment, result: Result, counters: list[LineCounter]) -> bool:
        """Whether anyone crossed a line in this window."""
        boxes = tuple(box for box in result.boxes or () if box.score >= self._least)
        shown, crossed = replace(result, boxes=boxes), []
        for number, (line, counter) in enumerate(zip(self._lines, counters, strict=True)):
            steps = zip(("forward", "backward"), counter.totals, counter.feed(shown), strict=True)
            for way in (way for way, before, after in steps for _ in range(after - before)):
                line[way] += 1
                crossed.append(number)
                if len(self._crossings) < MAX_CROSSINGS:
                    self._gallery.keep(moment, Reason.CROSSING, -moment.window)
                    when = {
                        "window": moment.window,
                        "source": result.source,
                        "t_end_us": result.t_end_us,
                    }
                    self._crossings.append(when | {"line": number, "backward": way == "backward"})
        moment.facts |= {"totals": [counter.totals for counter in counters], "crossed": crossed}
        return bool(crossed)

    def _marking(self, pairs: Iterable[Pair], file: _File) -> Iterator[Pair]:
        """Pass on the scored windows, which come a result or two late, and mark their mistakes."""
        file.misses = file.false_boxes = 0
        for pair in pairs:
            moment = next((m for m in self._recent if m.facts["t_end_us"] == pair.t_end_us), None)
            boxes = moment.facts["boxes"] if moment else []
            marks = mistakes_in(pair, boxes, self._least, not self._pipeline.gives_boxes)
            file.misses += marks["misses"]
            file.false_boxes += marks["false_boxes"]
            if moment:
                moment.facts |= marks
                self._consider(moment, marks["misses"] + marks["false_boxes"])
            yield pair

    def _consider(self, moment: Moment, mistakes: int) -> None:
        """For the window that stands for its file, and for the list of the worst."""
        rank = mistakes, moment.facts["people"]
        if not self._best or rank > self._best[0]:
            self._best = rank, moment
        worst, entry = self._mistakes, (mistakes, -moment.window)
        if mistakes and (len(worst) < MAX_MISTAKES or entry > worst[0]):
            self._gallery.keep(moment, Reason.MISTAKE, mistakes)
            heapq.heappush(worst, entry)
            if len(worst) > MAX_MISTAKES:
                self._gallery.release(-heapq.heappop(worst)[1], Reason.MISTAKE)

    def to_dict(self) -> dict[str, Any]:
        pipeline, (timeline, peaks) = self._pipeline, self._timeline.finish()
        frames, failed = self._gallery.frames(), sum(bool(file.failure) for file in self._files)
        files = sorted(
            self._files, key=lambda f: (not f.failure, -(f.misses or 0) - (f.false_boxes or 0))
        )
        counts = {"windows": self._timeline.windows, "recordings": len(files), "failed": failed}
        return {
            "model": pipeline.name,
            "version": version("footfall"),
            "presence": not pipeline.gives_boxes,
            "min_score": self._least,
            "least_score": min(_LEAST_SHOWN_SCORE, self._least),
            "period_ms": max(self._period_us / 1000, 20),
            "totals": self._totals | counts,
            "lines": self._lines,
            "crossings": self._crossings,
            "recordings": [asdict(file) for file in files[:MAX_FILES]],
            "mistakes": [-window for _, window in sorted(self._mistakes, reverse=True)],
            "settings": [(name, _some(list(seen))) for name, seen in self._settings.items()],
            "views": [json.loads(view) for view in self._views],
            "timeline": timeline,
            "peaks": peaks,
            "frames": frames,
            "first_window": next((frame["window"] for frame in frames if frame["people"]), 0),
            "accuracy": self._accuracy() if self._tallies else None,
        }

    def _accuracy(self) -> dict[str, Any]:
        presence = not self._pipeline.gives_boxes
        scores = score_tallies(self._tallies, presence, self._least, RESAMPLES)
        curve = None
        if scores["recall"] is not None and (count := len(scores.curve.score)):
            # Most points lie in the tail of weak false boxes, where nothing changes.
            at = np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(int)) - 1
            curve = {name: v[at].round(5).tolist() for name, v in scores.curve._asdict().items()}
        scored = what_was_scored(scores, self._least)
        return {"rows": figure_rows(scores), "scored": scored, "curve": curve}


def _some(values: list[str]) -> str:
    return "; ".join(values[:8]) + f"; and {len(values) - 8} more" * (len(values) > 8)
