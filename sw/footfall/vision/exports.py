"""Detections in the formats of other tools: COCO, MOTChallenge and Prophesee."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

import numpy as np

from footfall.events.arrays import LABEL
from footfall.events.errors import InputError
from footfall.events.labels.bodies import BONES, KEYPOINTS
from footfall.events.labels.guard import check_no_label_place, check_not_labels
from footfall.events.labels.layouts import base_name
from footfall.system.output import until_failure, whole_file
from footfall.vision.results import Body, Detection, Result

Format = Literal["coco", "mot", "prophesee"]

_ENDINGS = {"mot": ".txt", "prophesee": "_bbox.npy"}


def write_detections(
    results: Iterable[Result],
    path: Path,
    format: Format,
    *,
    stride_us: int | None = None,
    class_id: int = 0,
    classes: Sequence[str] = (),
    recordings: Iterable[Path] = (),
    inputs: Iterable[Path] = (),
) -> None:
    """Write a detector's results as one COCO file, or as a MOT or Prophesee file a recording.

    For the last two, `path` is a folder, or for one recording a `.txt` or `.npy` file. MOT counts
    frames of `stride_us`, by default the window's length. `class_id` is Prophesee's: GEN1 has 1.
    Classes are numbered in the order of `classes`, and then as they come.

    Each of `recordings` gets a file, even with no result. No file replaces labels or `inputs`. If
    the results end in a board's failure, or that of some recordings, those so far are kept.
    """
    if format not in ("coco", *_ENDINGS):
        raise InputError(f"Detections export as coco, mot or prophesee, not {format}.")
    recordings, numbers = list(recordings), _Numbers(classes)
    inputs = [*recordings, *inputs]
    check_not_labels(path, inputs)
    if format == "coco":
        with until_failure(results) as kept, whole_file(path, inputs=inputs) as scratch:
            _write_coco(kept, scratch, numbers)
        return

    def write(windows: Iterable[Result], scratch: Path) -> None:
        if format == "mot":
            _write_mot(windows, scratch, stride_us, numbers)
        else:
            _write_prophesee(windows, scratch, class_id, numbers)

    check_no_label_place(path, recordings or inputs)
    is_file = path.suffix.lower() in (".txt", ".csv", ".npy") and not path.is_dir()
    missing = [] if is_file else [path / (base_name(r.name) + _ENDINGS[format]) for r in recordings]
    for target in missing:
        check_not_labels(target)
    with until_failure(results) as kept:
        groups = groupby(kept, lambda result: result.source)
        if is_file:
            with whole_file(path, inputs=inputs) as scratch:
                write(next(groups, ("", ()))[1], scratch)
                if next(groups, None):
                    raise InputError(
                        f"{path}: a {format} file holds one recording. Give -o a folder."
                    )
        written = set()
        for source, windows in groups:
            target = path / (base_name(source) + _ENDINGS[format])
            if target in written:
                raise InputError(
                    f"{target}: two recordings have this name. Export them one by one."
                )
            written.add(target)
            check_not_labels(target)
            with whole_file(target, inputs=inputs) as scratch:
                write(windows, scratch)
        # An earlier export of a recording that has failed, or become empty, must not stay.
        missing = [target for target in missing if target not in written]
        for target in missing:
            target.unlink(missing_ok=True)
        _write_class_list(path.parent if is_file else path, format, numbers.names)
    for target in missing:
        with whole_file(target, inputs=inputs) as scratch:
            write((), scratch)


class _Numbers:
    """The number of each class, from 0. A box without a class is of the model's only one."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.names = list(classes)

    def of(self, box: Detection) -> int:
        if box.class_name is None:
            return 0
        if box.class_name not in self.names:
            self.names.append(box.class_name)
        return self.names.index(box.class_name)


def _boxes(result: Result) -> tuple[Detection, ...]:
    if result.boxes is None:
        raise InputError("This model finds no boxes to export. Use a detector's model.")
    return result.boxes


def _write_coco(results: Iterable[Result], path: Path, numbers: _Numbers) -> None:
    with path.open("w") as file, TemporaryFile("w+") as annotations:
        file.write('{"info": {},\n"images": [')
        count, bodies = 0, False
        for image_id, result in enumerate(results, 1):
            image = {
                "id": image_id,
                "file_name": f"{Path(result.source).stem}/{result.t_end_us}.png",
                "source": result.source,
                "t_start_us": result.t_start_us,
                "t_end_us": result.t_end_us,
            }
            file.write(("\n" if image_id == 1 else ",\n") + json.dumps(image))
            for box in _boxes(result):
                count, bodies = count + 1, bodies or bool(box.body)
                note: dict[str, Any] = {"id": count, "image_id": image_id}
                note |= {"category_id": numbers.of(box) + 1, "bbox": box[:4], "area": box.w * box.h}
                note |= {"iscrowd": 0, "score": box.score}
                note |= {} if box.track_id is None else {"track_id": box.track_id}
                note |= _coco_body(box.body) if box.body else {}
                annotations.write(("\n" if count == 1 else ",\n") + json.dumps(note))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        kinds = [{"id": n, "name": name} for n, name in enumerate(numbers.names or ["person"], 1)]
        if bodies:
            skeleton = [[KEYPOINTS.index(end) + 1 for end in bone] for bone in BONES]
            kinds = [kind | {"keypoints": KEYPOINTS, "skeleton": skeleton} for kind in kinds]
        file.write(f'],\n"categories": {json.dumps(kinds)}}}\n')


def _coco_body(body: Body) -> dict[str, Any]:
    """A keypoint's flag of 1 says that it is given, and not that it can be seen."""
    return {
        "keypoints": [value for x, y in body.keypoints.values() for value in (x, y, 1)],
        "num_keypoints": len(body.keypoints),
        "segmentation": [[value for point in body.outline for value in point]] * bool(body.outline),
        "distance_m": body.distance_m,
    }


def _write_mot(
    results: Iterable[Result], path: Path, stride_us: int | None, numbers: _Numbers
) -> None:
    with path.open("w") as file:
        first = None
        for result in results:
            first = first or result
            step_us = stride_us or first.t_end_us - first.t_start_us
            frame = round((result.t_end_us - first.t_end_us) / step_us) + 1
            for box in _boxes(result):
                track = -1 if box.track_id is None else box.track_id
                values = ",".join(str(np.float32(value)).removesuffix(".0") for value in box[:5])
                rest = f"{numbers.of(box) + 1},-1" if box.class_name else "-1,-1,-1"
                file.write(f"{frame},{track},{values},{rest}\n")


def _write_prophesee(
    results: Iterable[Result], path: Path, class_id: int, numbers: _Numbers
) -> None:
    def rows() -> Iterator[tuple[float, ...]]:
        for result in results:
            for box in _boxes(result):
                kind = numbers.of(box) if box.class_name else class_id
                yield result.t_end_us, *box[:4], kind, box.track_id or 0, box.score

    with path.open("wb") as file:
        np.save(file, np.fromiter(rows(), LABEL))


def _write_class_list(folder: Path, format: str, names: list[str]) -> None:
    """These formats have only numbers. CVAT and Prophesee keep the names in such a file."""
    if len(names) < 2:
        return
    path, text = folder / "labels.txt", "".join(f"{name}\n" for name in names)
    if format == "prophesee":
        path, text = folder / "label_map_dictionary.json", json.dumps(dict(enumerate(names)))
    if path.exists() and path.read_bytes() != text.encode():
        raise InputError(f"{path}: it names other classes than this export's. Use another folder.")
    with whole_file(path) as scratch:
        scratch.write_bytes(text.encode())
