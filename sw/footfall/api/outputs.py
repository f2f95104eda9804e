"""Results to a file, or drawn on a video."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from footfall.events.arrays import MAX_SIDE
from footfall.events.errors import InputError
from footfall.events.labels.guard import check_not_labels
from footfall.events.open import is_live
from footfall.runner.inputs import Inputs, input_files, input_paths, names_collide
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.run import LiveResults
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.output import until_failure, whole_file, write_stream
from footfall.vision.results import Result

ResultFormat = Literal["jsonl", "coco", "mot", "prophesee"]


def save_results(
    results: Iterable[Result],
    output: str | os.PathLike[str],
    *,
    format: ResultFormat = "jsonl",
    stride_us: int | None = None,
    classes: Sequence[str] = (),
    recordings: Iterable[Path] = (),
    inputs: Iterable[Path] = (),
) -> None:
    """Write JSON lines, or another tool's format. `stride_us` is the length of a MOT frame.

    `classes` gives the order in which a format numbers them. In a folder, each of `recordings` gets
    a file, even if it has no result. The output never replaces labels, or any of `inputs`.

    If a board fails midway, or some of the recordings do, the results so far are kept. The JSON
    lines of a live source appear one by one.
    """
    path, recordings = Path(output), list(recordings)
    if format != "jsonl":
        from footfall.vision.exports import write_detections

        write_detections(
            results,
            path,
            format,
            stride_us=stride_us,
            classes=classes,
            recordings=recordings,
            inputs=inputs,
        )
        return
    inputs = [*recordings, *inputs]
    check_not_labels(path, inputs)
    with until_failure(results) as kept:
        lines = (f"{result.to_json()}\n".encode() for result in kept)
        write_stream(path, lines, inputs=inputs, live=isinstance(results, LiveResults))


def with_video(
    results: Iterable[Result],
    sources: Inputs,
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
) -> Iterator[Result]:
    """Pass on the results of `detect(sources)`, and write an `.mp4` or `.gif` with a picture each.

    Stored sources are read a second time for their events. The video is whole once the results end.
    `stages` names the counting lines, which are drawn with their directions and counts.
    """
    from footfall.report.pictures import file_painter, painter
    from footfall.report.video import CODECS, VideoWriter

    path, live = Path(output), results if isinstance(results, LiveResults) else None
    if path.suffix.lower() not in CODECS:
        raise InputError(f"{path}: a video's name ends in .mp4 or .gif.")
    paths = [] if live else input_paths(sources, packets=True)
    if not live and (paths == [] or is_live(sources) or any(map(is_live, paths or []))):
        raise InputError("A video takes recordings in files, or the results of one live source.")
    inputs = input_files(paths or [], model=model, options=options, stages=stages)
    whole_paths = names_collide(paths or [])
    by_name: dict[str, Any] = {str(p) if whole_paths else p.name: p for p in paths or []}
    live_painter = live and painter(live.run, MAX_SIDE)

    def drawn() -> Iterator[Result]:
        with (
            until_failure(results) as kept,
            whole_file(path, inputs=inputs) as scratch,
            VideoWriter(scratch, options, stages) as writer,
        ):
            for name, group in groupby(kept, lambda result: result.source):
                painter_of = live_painter or file_painter(by_name.get(name, sources), options)
                for result in group:
                    yield result
                    writer.add(painter_of(result)(), result)
            if not writer.count:
                raise InputError(f"{path}: not written, since the input holds no event.")

    return LiveResults(live.run, drawn()) if live else drawn()
