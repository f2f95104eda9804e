"""No output may replace labels, nor lie where it would pass for them."""

import filecmp
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.errors import InputError
from footfall.events.labels.coco import CocoFile
from footfall.events.labels.layouts import LabelFinder, base_name, box_file, label_places
from footfall.events.open import SUFFIXES

_ANY_SENSOR = Size(MAX_SIDE, MAX_SIDE)
_BESIDE_LABELS = ("_ignore.npy", "_windows.npy", "_bodies.npy")


def check_not_labels(output: Path, recordings: Iterable[Path] = ()) -> None:
    """Refuse an output that is one of these recordings' label files, or holds other labels."""
    if output.is_file() and (_is_read_for(output, recordings) or _holds_labels(output)):
        raise InputError(f"{output}: the output would replace labels. Choose another name.")


def check_own_labels(recording: Path, labels: Path, new: Path) -> None:
    """Refuse `new` labels for a recording in place of different ones, which a namesake reads."""
    others = [recording.with_suffix(suffix) for suffix in SUFFIXES if suffix != recording.suffix]
    if labels.exists() and any(map(Path.exists, others)) and not filecmp.cmp(labels, new, False):
        raise InputError(f"{labels}: it labels another recording of that name. Choose a new name.")


def check_no_label_place(output: Path, recordings: Iterable[Path]) -> None:
    """Refuse a MOT or Prophesee export, a file or a folder, where labels are looked for.

    Those formats cannot say that they hold detections when they hold none.
    """
    target = output.resolve()
    names: dict[Path, set[str]] = {}
    for recording in recordings:
        names.setdefault(recording.absolute().parent, set()).add(base_name(recording.name))
    for folder, stems in names.items():
        places = {place.resolve() for place in label_places(folder)}
        owner = target.stem.removesuffix("_bbox").removesuffix("_box").removesuffix("_gt")
        if target in places or (
            target.suffix and target.parent in places and owner in {*stems, "gt"}
        ):
            raise InputError(
                f"{output}: detections here would pass for labels. Choose another place."
            )


def _is_read_for(output: Path, recordings: Iterable[Path]) -> bool:
    finder = LabelFinder()
    for recording in recordings:
        with suppress(InputError):
            labels = finder.find(recording)
            if labels and any(path.exists() and path.samefile(output) for path in labels.files):
                return True
    return False


def _holds_labels(path: Path) -> bool:
    """By its content, so that an earlier export can be written over."""
    suffix = path.suffix.lower()
    with suppress(InputError):
        if suffix == ".json":
            coco = CocoFile(path)
            return bool(coco.images) and not coco.holds_detections
        if suffix in (".npy", ".txt", ".csv", ".xml"):
            file = box_file(path)
            if path.name.endswith(_BESIDE_LABELS):
                return True
            if not file.holds_detections():
                found = file.read(_ANY_SENSOR)
                return len(found.boxes) + len(found.ignore) > 0
    return False
