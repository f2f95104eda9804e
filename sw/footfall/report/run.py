"""What a report says, gathered window by window."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.arrays import Events
from footfall.events.cursor import EventCursor
from footfall.events.datasets import Labelled
from footfall.events.recording import Recording
from footfall.golden.front_end.chain import FrontEndModel, windows
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.report.digest import Clips, Timeline, events_png, frame_png
from footfall.report.figures import figure_rows, what_was_scored
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun, PacketRun, open_run
from footfall.runner.scoring import LEAST_SCORE, RESAMPLES, Scoring
from footfall.spec.heads import BoxHead
from footfall.spec.settings import Settings
from footfall.spec.view import View
from footfall.spec.window import Window
from footfall.system.progress import Progress
from footfall.vision.metrics.protocol import Pair
from footfall.vision.metrics.scores import score_pairs
from footfall.vision.results import Result

_LEAST_SHOWN_SCORE = 0.05
_CURVE_POINTS = 400


@dataclass
class ReportRun:
    pipeline: Pipeline
    scoring: Scoring
    clips: Clips = field(default_factory=Clips)
    scored: list[list[Pair]] = field(default_factory=list)
    settings: dict[str, dict[str, None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.timeline = Timeline("events", "kept", "packet_bytes", "people")
        names = ("recordings", "events", "kept", "packet_bytes", "with_people", "dropped")
        self.totals = dict.fromkeys(names, 0)
        self.crossings = np.zeros((len(self.pipeline.stages.count_lines), 2), int)
        self._origin_us: int | None = None
        self._generous = self.pipeline.down_to(min(LEAST_SCORE, self.pipeline.min_score))

    def read(self, recording: Recording, item: Labelled | None, progress: Progress) -> None:
        """Take in one recording, and its labels if it has any."""
        run, first = EventRun(self._generous, recording, progress), self.timeline.windows
        settings, results = run.settings, self._results(run)
        if not item:
            deque(results, maxlen=0)
        elif pairs := self.scoring.pairs(item, results, settings):
            self.scored.append(pairs)
            shown = {f["t_end_us"]: f for f in self.clips.frames if f["window"] >= first}
            for pair in pairs:
                if frame := shown.get(pair.t_end_us):
                    frame["truth"] = pair.truth[:, :4].round(1).tolist()
                    frame["ignore"] = pair.ignore[:, :4].round(1).tolist()

    def _results(self, run: EventRun) -> Iterator[Result]:
        pipeline, settings = self.pipeline, run.settings
        self._note(settings.view, run.recording.format, _front_end_rows(settings))
        cursor = EventCursor(self._marked(run.chunks(), settings))
        frames = windows(run.chunks(), pipeline.front_end, settings)
        result = None
        for result, window in zip(run.results(), frames, strict=True):
            pieces = cursor.between(window.t_start_us, window.t_end_us)
            packets = frame_packets([window], pipeline.model, first=self.timeline.windows)
            size = sum(len(packet.to_bytes()) for packet in packets)
            self._add(result, window, size, partial(_marked_png, pieces, window))
            yield result
        self._end(result)

    def read_packets(self, path: Path, progress: Progress) -> None:
        """Take in a packet file. It holds no events, so the pictures show its frames."""
        run = open_run(self._generous, path, progress)
        assert isinstance(run, PacketRun)
        packets, results = run.packets(), run.results()
        frames = unpack(run.packets(), str(path), self.pipeline.model, blank_results=True)
        sizes = (len(packet.to_bytes()) for packet in packets if packet.is_window)
        result = None
        for result, window, size in zip(results, frames, sizes, strict=True):
            length = "Window", f"{(window.t_end_us - window.t_start_us) / 1000:g} ms"
            self._note(window.view, "packets", [length])
            self._add(result, window, size, partial(frame_png, window))
        self._end(result)

    def _note(self, view: View, format: str, front_end: Iterable[tuple[str, str]]) -> None:
        """Add to the table of settings, which lists each value that a recording had."""
        pipeline, frame = self.pipeline, self.pipeline.front_end.frame
        used = (("fusion", pipeline.stages.fuses), ("tracking", pipeline.stages.tracks))
        rows = [
            ("Sensor", f"{view.sensor} ({format})"),
            ("Region", "{2}x{3} at {0},{1}".format(*view.roi)),
            ("Frame", f"{frame.width}x{frame.height}, {frame.channels} x {frame.bits} bits a cell"),
            *front_end,
            ("Least score", f"{pipeline.min_score:.3g}"),
            ("Back end", ", ".join([pipeline.device.backend, *(name for name, on in used if on)])),
        ]
        for name, value in rows:
            self.settings.setdefault(name, {})[value] = None

    def _end(self, last: Result | None) -> None:
        self.totals["recordings"] += 1
        self._origin_us = None
        if last:
            self.totals["dropped"] += last.dropped
            self.crossings += np.array(last.crossings, int).reshape(-1, 2)

    def _marked(self, chunks: Iterator[Events], settings: Settings) -> Iterator[Events]:
        """The events, with 2 added to the polarity of those that the front end removes."""
        front_end = FrontEndModel(self.pipeline.front_end, settings)
        for events in chunks:
            keep = front_end.verdicts(events)
            self.totals["events"] += len(keep)
            self.totals["kept"] += int(np.count_nonzero(keep))
            yield Events.of(events.t, events.x, events.y, events.p + np.uint8(2) * ~keep)

    def _add(self, result: Result, window: Window, size: int, png: Callable[[], str]) -> None:
        self._origin_us = window.t_start_us if self._origin_us is None else self._origin_us
        seconds = (window.t_end_us - self._origin_us) / 1e6
        least, index = self.pipeline.min_score, self.timeline.windows
        scores = [result.score or 0] if result.boxes is None else [b.score for b in result.boxes]
        people = sum(score >= least for score in scores)

        def describe() -> dict[str, Any]:
            shown = [b for b in result.boxes or () if b.score >= min(_LEAST_SHOWN_SCORE, least)]
            return {
                "png": png(),
                "size": window.view.sensor,
                "source": result.source,
                "t_end_us": window.t_end_us,
                "seconds": seconds,
                "events": window.events,
                "kept": window.kept,
                "packet_bytes": size,
                "score": result.score,
                "boxes": [box._replace(score=round(box.score, 4)) for box in shown],
                "people": people,
                "truth": [],
                "ignore": [],
            }

        self.clips.offer(index, describe)
        per_second = 1e6 / (window.t_end_us - window.t_start_us)
        rates = window.events * per_second, window.kept * per_second
        self.timeline.add(seconds, *rates, size, people)
        self.totals["packet_bytes"] += size
        self.totals["with_people"] += people > 0
        self.period_us = self.pipeline.options.stride_us or 1e6 / per_second

    def to_dict(self) -> dict[str, Any]:
        pipeline, frames = self.pipeline, self.clips.frames
        presence = not isinstance(pipeline.model.head, BoxHead)
        return {
            "model": pipeline.name,
            "version": version("footfall"),
            "presence": presence,
            "min_score": pipeline.min_score,
            "least_score": min(_LEAST_SHOWN_SCORE, pipeline.min_score),
            "period_ms": max(self.period_us / 1000, 20) if frames else 0,
            "totals": self.totals | {"windows": self.timeline.windows},
            "lines": [list(map(float, line)) for line in pipeline.stages.count_lines],
            "crossings": self.crossings.tolist(),
            "settings": [(name, "; ".join([*seen][:8])) for name, seen in self.settings.items()],
            "timeline": self.timeline.to_dict(),
            "frames": frames,
            "first_frame": next((n for n, frame in enumerate(frames) if frame["people"]), 0),
            "accuracy": self._accuracy(presence) if self.scored else None,
        }

    def _accuracy(self, presence: bool) -> dict[str, Any]:
        scores = score_pairs(self.scored, presence, self.pipeline.min_score, RESAMPLES)
        curve = None
        if scores["recall"] is not None and (count := len(scores.curve.score)):
            # Most points lie in the tail of weak false boxes, where nothing changes.
            at = np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(int)) - 1
            curve = {name: v[at].round(5).tolist() for name, v in scores.curve._asdict().items()}
        scored = what_was_scored(scores, self.pipeline.min_score)
        return {"rows": figure_rows(scores), "scored": scored, "curve": curve, "presence": presence}


def _marked_png(pieces: list[Events], window: Window) -> str:
    events = Events.join(pieces)
    removed = events.p > 1
    return events_png(events[~removed], events[removed], window.view.sensor)


def _front_end_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    yield "Window", f"{settings.window_us / 1000:g} ms, every {settings.stride_us / 1000:g} ms"
    yield "Refractory filter", f"{settings.refractory_us} us" if settings.refractory_us else "off"
    correlation = f"{settings.neighbours} of 8 within {settings.correlation_us / 1000:.3g} ms"
    correlation += ", or 1 while the scene is quiet" * bool(settings.quiet_events)
    yield "Correlation filter", correlation if settings.neighbours else "off"
