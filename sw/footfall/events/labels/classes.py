"""Which classes of a label file are the pedestrian."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from footfall.events.errors import InputError, naming, parsing

LABEL_FOLDERS = ("xml", "Annotations", "annotations", "labels", "yolo", "gt")
SPLIT_FOLDER = re.compile(r"(train|val|test)(ing|id|idation)?(_[a-z]|_?\d{1,2}|20\d\d)?")

_PERSON = re.compile(r"(person|pedestrian|people|human|ped|walker)s?")
_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "label_map_dictionary.json")


def is_person(name: str) -> bool:
    return _PERSON.fullmatch(name.strip().lower()) is not None


def main_classes(classes: Sequence[str]) -> list[str]:
    """The classes of a detector that are scored and counted: its people, or else its first."""
    return [name for name in classes if is_person(name)] or list(classes[:1])


def class_numbers(wanted: str, present: Collection[int], names: Mapping[int, str]) -> list[int]:
    """The classes that `wanted` lists by name or number, with commas between."""
    parts = {part.strip() for part in wanted.lower().split(",")}
    numbers = {*present, *names}
    return [n for n in numbers if parts & {str(n), names.get(n, str(n)).strip().lower()}]


def person_numbers(names: Mapping[int, str]) -> list[int]:
    """Class 0 if they have no names."""
    return [number for number, name in names.items() if is_person(name)] if names else [0]


def class_lists(labels: Path) -> list[Path]:
    """Each file that `listed_names` may read for the labels at this path."""
    return [path for path, _ in _lists(labels)]


def listed_names(labels: Path, present: Collection[int]) -> dict[int, str]:
    """The names of numbered classes, from a list beside the labels or up to two folders above.

    Above, a list is the labels' own if only folders such as `labels/val` lie between. Any other may
    belong to something else, and counts only where the labels bear it out.
    """
    for path, is_own in _lists(labels):
        names = _read_names(path)
        people = set(person_numbers(names))
        if is_own or people & set(present):
            return names
        if people and 0 in present:
            raise InputError(
                f"its class 0 is {names.get(0)} if the list {path} belongs to it. Move that list "
                "beside the labels if so, or else use --person-class 0."
            )
    return {}


def _lists(labels: Path) -> Iterator[tuple[Path, bool]]:
    """A folder of frames is named for its recording, so a list just above it is still its own."""
    place = labels.absolute()
    folders = [place] * place.is_dir() + list(place.parents)[:3]
    is_own = True
    for below, folder in pairwise([place, *folders]):
        is_layout = below.name in LABEL_FOLDERS or SPLIT_FOLDER.fullmatch(below.name.lower())
        is_own &= below == place or bool(is_layout)
        yield from ((folder / name, is_own) for name in _LISTS if (folder / name).is_file())


def _read_names(path: Path) -> dict[int, str]:
    with naming(path), parsing("class list"):
        text = path.read_text("utf-8-sig", "replace")
        if path.suffix == ".yaml":
            import yaml

            names = (yaml.safe_load(text) or {}).get("names", {})
        else:
            names = json.loads(text) if path.suffix == ".json" else text.strip().splitlines()
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name) for number, name in pairs}
