"""Recordings to boxes or decisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.events.errors import InputError
from footfall.runner.backends import Backend, BackendName
from footfall.runner.batches.batch import Batch
from footfall.runner.inputs import (
    Input,
    Inputs,
    input_paths,
    is_packet_file,
    names_collide,
    open_input,
)
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.model import Design
from footfall.system.progress import Progress, reporting
from footfall.vision.results import Result

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike


def detect(
    sources: Inputs = (),
    *,
    model: ModelLike = None,
    backend: BackendName = "onnx",
    design: Design | None = None,
    board: "BoardLike" = None,
    port: str | None = None,
    baud: int | None = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    batch: Batch | None = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """A result for each window that holds an event, in order. Every back end gives the same.

    Packet files are inputs too. With `backend="board"` and no source, the board's own sensor is.
    `stages` adds tracking, counting and fusion, or puts a baseline in the network's place.
    """
    runner = Backend(
        model=load_model(model, design=design),
        name=backend,
        design=design,
        board=board,
        port=port,
        baud=baud,
        options=options,
    )
    paths = input_paths(sources, packets=True)
    pipeline = Pipeline.of(runner, stages)
    if stages.frames and len(paths or []) > 1:
        raise InputError("A video belongs to one recording. Give --frames with a single input.")
    job = _Detect(pipeline, whole_paths=names_collide(paths or []))
    if paths is None:
        return job(sources, progress)  # type: ignore[arg-type]
    if paths:
        one_at_a_time = Batch(jobs=1, resume=False)
        return (one_at_a_time if port else batch or Batch()).map(job, paths, progress)
    if not port:
        raise InputError(
            "Give a recording or a folder, or a board with --backend board --port PORT."
        )
    return pipeline.results_of_packets(pipeline.packets(), port)


@dataclass(frozen=True)
class _Detect:
    pipeline: Pipeline
    whole_paths: bool

    def __call__(self, source: Input, progress: Progress | None) -> Iterator[Result]:
        backend = self.pipeline.backend
        if not is_packet_file(source):
            recording = open_input(source, backend.options)
            if self.whole_paths:
                recording.name = str(source)
            return reporting(self.pipeline.results(recording), recording, progress)
        from footfall.runner.packet_files import check_fits_packets, read_packets

        path = Path(str(source))
        check_fits_packets(path, backend)
        name = str(path) if self.whole_paths else path.name
        return self.pipeline.results_of_packets(read_packets(path, progress), name)
