"""Detections in the formats of other tools: COCO, MOTChallenge and Prophesee."""

import json
import shutil
from collections.abc import Iterable
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

import numpy as np

from footfall.events.arrays import LABEL
from footfall.events.errors import InputError
from footfall.events.labels.layouts import base_name
from footfall.system.output import whole_file
from footfall.vision.results import Detection, Result

Format = Literal["coco", "mot", "prophesee"]

_ENDINGS = {"mot": ".txt", "prophesee": "_bbox.npy"}


def write_detections(
    results: Iterable[Result],
    path: Path,
    format: Format,
    *,
    stride_us: int | None = None,
    class_id: int = 0,
    inputs: Iterable[Path] = (),
) -> None:
    """Write a detector's results as one COCO file, or as a MOT or Prophesee file a recording.

    For the last two, `path` is a folder, or for one recording a `.txt` or `.npy` file. MOT counts
    frames of `stride_us`, by default the window's length. `class_id` is Prophesee's: GEN1 has 1.
    """
    if format not in ("coco", *_ENDINGS):
        raise InputError(f"Detections export as coco, mot or prophesee, not {format}.")
    if format == "coco":
        with whole_file(path, inputs=inputs) as scratch:
            _write_coco(results, scratch)
    else:
        _write_each(results, path, format, stride_us, class_id, list(inputs))


def _write_each(
    results: Iterable[Result],
    path: Path,
    format: str,
    stride_us: int | None,
    class_id: int,
    inputs: list[Path],
) -> None:
    def write(windows: Iterable[Result], scratch: Path) -> None:
        if format == "mot":
            _write_mot(windows, scratch, stride_us)
        else:
            _write_prophesee(windows, scratch, class_id)

    ending = _ENDINGS[format]
    recordings = groupby(results, lambda result: result.source)
    is_file = path.suffix.lower() in (".txt", ".csv", ".npy") and not path.is_dir()
    labels = [source.with_name(base_name(source.name) + ending) for source in inputs if source.name]
    if is_file:
        with whole_file(path, inputs=inputs + labels) as scratch:
            write(next(recordings, ("", ()))[1], scratch)
            if next(recordings, None):
                raise InputError(f"{path}: a {format} file holds one recording. Give -o a folder.")
        return
    if path.resolve() in {label.parent.resolve() for label in labels}:
        raise InputError(f"{path}: detections here would pass for labels. Choose another folder.")
    written = set()
    for source, windows in recordings:
        target = path / (base_name(source) + ending)
        if target in written:
            raise InputError(f"{target}: two recordings have this name. Export them one by one.")
        written.add(target)
        with whole_file(target, inputs=inputs) as scratch:
            write(windows, scratch)


def _boxes(result: Result) -> tuple[Detection, ...]:
    if result.boxes is None:
        raise InputError("The presence model finds no boxes to export. Use a detector's model.")
    return result.boxes


def _write_coco(results: Iterable[Result], path: Path) -> None:
    with path.open("w") as file, TemporaryFile("w+") as annotations:
        file.write('{"info": {}, "categories": [{"id": 1, "name": "person"}],\n"images": [')
        count = 0
        for image_id, result in enumerate(results, 1):
            image = {
                "id": image_id,
                "file_name": f"{Path(result.source).stem}/{result.t_end_us}.png",
                "source": result.source,
                "t_start_us": result.t_start_us,
                "t_end_us": result.t_end_us,
            }
            file.write(("\n" if image_id == 1 else ",\n") + json.dumps(image))
            for x, y, w, h, score, track_id, _ in _boxes(result):
                count += 1
                note: dict[str, Any] = {"id": count, "image_id": image_id, "category_id": 1}
                note |= {"bbox": [x, y, w, h], "area": w * h, "iscrowd": 0, "score": score}
                note |= {} if track_id is None else {"track_id": track_id}
                annotations.write(("\n" if count == 1 else ",\n") + json.dumps(note))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("]}\n")


def _write_mot(results: Iterable[Result], path: Path, stride_us: int | None) -> None:
    with path.open("w") as file:
        first = None
        for result in results:
            first = first or result
            step_us = stride_us or first.t_end_us - first.t_start_us
            frame = round((result.t_end_us - first.t_end_us) / step_us) + 1
            for x, y, w, h, score, track_id, _ in _boxes(result):
                track = -1 if track_id is None else track_id
                file.write(f"{frame},{track},{x:g},{y:g},{w:g},{h:g},{score:.6g},-1,-1,-1\n")


def _write_prophesee(results: Iterable[Result], path: Path, class_id: int) -> None:
    rows = (
        [(result.t_end_us, *box[:4], class_id, box.track_id or 0, box.score) for box in boxes]
        for result in results
        if (boxes := _boxes(result))
    )
    with path.open("wb") as file:
        np.save(file, np.fromiter(chain.from_iterable(rows), LABEL))
