"""Results to a file, or drawn on a video."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from footfall.events.errors import InputError
from footfall.events.labels.guard import check_not_labels
from footfall.runner.inputs import Inputs, input_files, input_paths, names_collide
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.output import until_failure, whole_file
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

    If a board fails midway, or some of the recordings do, the results so far are kept.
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
    with (
        until_failure(results) as kept,
        whole_file(path, inputs=inputs) as scratch,
        scratch.open("w") as file,
    ):
        file.writelines(f"{result.to_json()}\n" for result in kept)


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

    The sources are read a second time for their events. The video is whole once the results end.
    """
    from footfall.report.video import CODECS, VideoWriter, painter

    path, paths = Path(output), input_paths(sources, packets=True)
    if path.suffix.lower() not in CODECS:
        raise InputError(f"{path}: a video's name ends in .mp4 or .gif.")
    if paths is not None and not (paths and all(source.exists() for source in paths)):
        raise InputError("A video needs recordings in files. Save the stream first.")
    inputs = input_files(paths or [], model=model, options=options, stages=stages)
    whole_paths = names_collide(paths or [])
    by_name: dict[str, Any] = {str(p) if whole_paths else p.name: p for p in paths or []}

    def drawn() -> Iterator[Result]:
        with (
            until_failure(results) as kept,
            whole_file(path, inputs=inputs) as scratch,
            VideoWriter(scratch, options) as writer,
        ):
            for name, group in groupby(kept, lambda result: result.source):
                picture_of = painter(by_name.get(name, sources), model, options)
                for result in group:
                    writer.add(picture_of(result), result)
                    yield result
            if not writer.count:
                raise InputError(f"{path}: not written, since the input holds no event.")

    return drawn()
