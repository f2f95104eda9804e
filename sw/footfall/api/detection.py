"""Recordings to boxes or decisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from footfall.events.errors import InputError
from footfall.events.open import is_live
from footfall.runner.batches.batch import Batch
from footfall.runner.device import DeviceKeywords
from footfall.runner.inputs import Input, Inputs, input_paths, names_collide, peeked
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import LiveResults, open_run
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.progress import Progress
from footfall.vision.results import Result


def detect(
    sources: Inputs = (),
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    batch: Batch | None = None,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> Iterator[Result]:
    """A result for each window that holds an event, in order.

    `backend`, `design`, `board`, `port` and `baud` say where the model runs; the results are the
    same everywhere. Packet files are inputs too. With `backend="board"` and no source, the board's
    own sensor is. `stages` adds tracking, counting and fusion, or puts a baseline in the network's
    place.
    """
    pipeline = Pipeline.of(model, options=options, stages=stages, **device)
    paths = input_paths(sources := peeked(sources), packets=True)
    if not paths or (len(paths) == 1 and is_live(paths[0])):
        source: Any = sources if paths is None else next(iter(paths), None)
        run = open_run(pipeline, source, progress)
        return LiveResults(run, run.results()) if run.live else run.results()
    if stages.frames and len(paths) > 1:
        raise InputError("A video belongs to one recording. Give --frames with a single input.")
    job = _Detect(pipeline, whole_paths=names_collide(paths))
    return pipeline.device.batch(batch).map(job, paths, progress)


@dataclass(frozen=True)
class _Detect:
    pipeline: Pipeline
    whole_paths: bool

    def __call__(self, source: Input, progress: Progress) -> Iterator[Result]:
        run = open_run(self.pipeline, source, progress)
        if self.whole_paths:
            run.name = str(source)
        return run.results()
