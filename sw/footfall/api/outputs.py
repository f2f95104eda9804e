"""Results to a file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from footfall.system.output import until_failure, whole_file
from footfall.vision.results import Result

ResultFormat = Literal["jsonl", "coco", "mot", "prophesee"]


def save_results(
    results: Iterable[Result],
    output: str | os.PathLike[str],
    *,
    format: ResultFormat = "jsonl",
    stride_us: int | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Write JSON lines, or another tool's format. `stride_us` is the length of a MOT frame.

    If a board fails midway, or some of the recordings do, the results so far are kept.
    """
    with until_failure(results) as kept:
        if format == "jsonl":
            with whole_file(Path(output), inputs=inputs) as scratch, scratch.open("w") as file:
                file.writelines(f"{result.to_json()}\n" for result in kept)
        else:
            from footfall.vision.exports import write_detections

            write_detections(kept, Path(output), format, stride_us=stride_us, inputs=inputs)
