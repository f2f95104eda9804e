"""A back end with the host's stages around it: a baseline, fusion, tracking and counting."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.recording import Recording
from footfall.golden.front_end.chain import windows
from footfall.runner.backends import Backend
from footfall.runner.inputs import input_files
from footfall.runner.models import load_model
from footfall.runner.stages import Stages
from footfall.runner.tee import branch
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.spec.settings import Settings
from footfall.spec.view import View
from footfall.spec.wire.packets import Packet
from footfall.vision.results import Result

if TYPE_CHECKING:
    from footfall.vision.baselines.detector import Baseline

BASELINES = ("dbscan-svm", "dbscan-gabp", "hierarchical-svm", "hierarchical-gabp")

WEAK_SCORE = 0.05
"""Tracking and fusion take boxes down to this score, and judge them with what else they know."""

KEEP_US = 5_000_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """It pickles with all that its results depend on, so that workers can share a run."""

    backend: Backend
    stages: Stages
    baseline: "Baseline | None"
    frame_model: Model
    stamps: tuple[int, ...]

    @classmethod
    def of(cls, backend: Backend, stages: Stages) -> Self:
        wants_boxes = stages.tracks or stages.fuses or stages.baseline
        if wants_boxes and not isinstance(backend.model.head, BoxHead):
            raise InputError(
                f"The model {backend.model.name} gives no boxes, which tracking, fusion and "
                "baselines need. Use a detector, such as --model yolo."
            )
        if stages.baseline and backend.on_chip:
            raise InputError("A baseline runs on the host. Leave out --backend.")
        if stages.frames and not (stages.fuses or backend.grey):
            raise InputError("Nothing reads --frames. Add --fuse, or a model with a grey channel.")
        for path in filter(None, (stages.frames, stages.frame_onnx)):
            if not Path(path).is_file():
                raise InputError(f"{path}: no such file. Check the path.")
        files_read = input_files(options=backend.options, stages=stages)
        return cls(
            backend=replace(backend, stages=stages),
            stages=stages,
            baseline=_load_baseline(str(stages.baseline)) if stages.baseline else None,
            frame_model=load_model(stages.frame_model) if stages.frame_model else backend.model,
            stamps=tuple(path.stat().st_mtime_ns for path in files_read),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def name(self) -> str:
        return Path(self.stages.baseline).stem if self.stages.baseline else self.backend.model.name

    @property
    def front_end(self) -> FrontEnd:
        return (self.baseline or self.backend.model).front_end

    @property
    def default_score(self) -> float:
        return self.baseline.min_score if self.baseline else self.backend.model.head.min_score

    @property
    def min_score(self) -> float:
        wanted = self.backend.options.min_score
        return self.default_score if wanted is None else wanted

    def down_to(self, min_score: float) -> Self:
        """The same pipeline with another least score. The boxes above both do not change."""
        options = replace(self.backend.options, min_score=min_score)
        return replace(self, backend=replace(self.backend, options=options))

    def settings(self, recording: Recording) -> Settings:
        return self.backend.options.settings(self.front_end, recording)

    def branch(self, recording: Recording, count: int) -> list[Recording]:
        """The recording for several readers. Finding hot pixels takes a pass of its own."""
        return [recording] * count if self.backend.options.hot_pixels else branch(recording, count)

    def results(self, recording: Recording) -> Iterator[Result]:
        """A result for each window. The events are read once."""
        stages = self.stages
        if not stages.tracks:
            return self._above_min_score(self._untracked(recording))
        first, second = self.branch(recording, 2)
        view = self.backend.options.view(recording.size)
        return self._tracked(self._untracked(first), view, second.chunks())

    def packets(self) -> Iterator[Packet]:
        """What a board sends of its own sensor."""
        return self._detector.packets(None)

    def results_of_packets(self, packets: Iterable[Packet], source: str) -> Iterator[Result]:
        """Packets hold no events, so the tracker goes by the boxes alone."""
        if self.stages.fuses or self.stages.frames or self.baseline:
            raise InputError(f"{source}: fusion and baselines need a recording, not packets.")
        if not self.stages.tracks:
            return self.backend.results_of_packets(packets, source)
        packets, passed = iter(packets), []
        for packet in packets:
            passed.append(packet)
            if packet.is_window:
                results = self._detector.results_of_packets(chain(passed, packets), source)
                return self._tracked(results, View.from_fields(packet.header), None)
        return iter(())

    @cached_property
    def _detector(self) -> Backend:
        judged = self.stages.tracks or self.stages.fuses
        return self.down_to(WEAK_SCORE).backend if judged else self.backend

    @cached_property
    def _frame_detector(self) -> Any:
        from footfall.vision.fusion.frame_detectors import ModelDetector, OnnxDetector

        if self.stages.frame_onnx:
            return OnnxDetector(Path(self.stages.frame_onnx), WEAK_SCORE)
        return ModelDetector(self.frame_model, WEAK_SCORE)

    def _untracked(self, recording: Recording) -> Iterator[Result]:
        if self.baseline:
            results = self._of_baseline(self.baseline, recording)
        else:
            results = self._detector.results(recording)
        return self._fused(results, recording) if self.stages.fuses else results

    def _of_baseline(self, baseline: "Baseline", recording: Recording) -> Iterator[Result]:
        wanted = self._detector.options.min_score
        for window in windows(recording.chunks(), baseline.front_end, self.settings(recording)):
            boxes = baseline.detect(window, baseline.min_score if wanted is None else wanted)
            yield Result(recording.name, window.t_start_us, window.t_end_us, boxes)

    def _fused(self, results: Iterator[Result], recording: Recording) -> Iterator[Result]:
        from footfall.runner.grey_frames import aligned
        from footfall.vision.fusion.late_fusion import fuse

        view = self.backend.options.view(recording.size)
        join = partial(fuse, detector=self._frame_detector, view=view)
        return aligned(results, recording, self.stages, join)

    def _above_min_score(self, results: Iterator[Result]) -> Iterator[Result]:
        if not self.stages.fuses:
            return results
        least = self.min_score
        return (
            replace(result, boxes=tuple(box for box in result.boxes or () if box.score >= least))
            for result in results
        )

    def _tracked(
        self, results: Iterator[Result], view: View, chunks: Iterator[Events] | None
    ) -> Iterator[Result]:
        from footfall.vision.tracking.counting import Line, count_crossings
        from footfall.vision.tracking.tracker import Tracker, track

        stages = self.stages
        keep_us = KEEP_US if stages.keep_us is None else stages.keep_us
        tracker = Tracker(
            view,
            motion=stages.motion or "velocity",
            keep_us=keep_us,
            sure_score=self.default_score,
            min_score=self.min_score,
        )
        results = track(results, chunks, view, tracker)
        if lines := [Line(*line) for line in stages.count_lines]:
            results = count_crossings(results, lines, keep_us + 1_000_000)
        result = None
        for result in results:
            yield result
        for line, counts in zip(lines, result.crossings if result else (), strict=False):
            where = ",".join(f"{value:g}" for value in line)
            _log.info(
                "%s: line %s: %d forward, %d backward", result and result.source, where, *counts
            )


def _load_baseline(name: str) -> "Baseline":
    from footfall.vision.baselines.detector import Baseline

    if name in BASELINES:
        return Baseline.read(
            Path(str(files("footfall.vision.baselines") / "fitted" / f"{name}.json"))
        )
    if not Path(name).is_file():
        raise InputError(
            f"{name}: no such baseline file. Those shipped are {', '.join(BASELINES)}."
        )
    return Baseline.read(Path(name))
