"""Where the labels of a recording lie."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from footfall.events.errors import InputError
from footfall.events.labels.annotations import BoxFile
from footfall.events.labels.classes import LABEL_FOLDERS
from footfall.events.labels.coco import CocoFile
from footfall.events.labels.frame_files import FrameFiles, numbered_files
from footfall.events.labels.mot import MotFile, text_file
from footfall.events.labels.prophesee import PropheseeFile
from footfall.events.open import SUFFIXES, is_label_name

_BY_ENDING: dict[str, Callable[[Path], BoxFile]] = {
    "_bbox.npy": PropheseeFile,
    "_box.npy": PropheseeFile,
    ".xml": FrameFiles,
    "_gt.txt": MotFile,
    "_gt.csv": MotFile,
    ".txt": text_file,
}
_BY_SUFFIX: dict[str, Callable[[Path], BoxFile]] = {".npy": PropheseeFile, ".xml": FrameFiles}


def base_name(recording: str) -> str:
    """The name that a recording shares with its labels: `a` for `a.raw` and `a_td.dat.h5`."""
    return re.sub(r"(_td|_cd)?(\.dat)?\.\w+$", "", Path(recording).name)


def label_places(folder: Path) -> list[Path]:
    """Beside a recording, in a folder of labels, or in a twin tree, as `xml/val` to `numpy/val`."""
    homes = [(folder, ""), (folder.parent, folder.name), (folder.parent, "")]
    homes += [(folder.parent.parent, folder.name)]
    return [folder, *(home / name / below for home, below in homes for name in LABEL_FOLDERS)]


def box_file(path: Path) -> BoxFile:
    """The reader for a file of one recording's boxes, whatever its name."""
    return _BY_SUFFIX.get(path.suffix.lower(), text_file)(path)


class LabelFinder:
    """Lists each folder and reads each COCO file once, however many recordings it serves.

    With `given`, a file or a folder, it looks only there, and takes a detector's boxes as well.
    """

    def __init__(self, given: Path | None = None) -> None:
        if given and not given.exists():
            raise InputError(f"{given}: no such file or folder. Check the path.")
        self._given = given and given.absolute()
        self._listings: dict[Path, set[str]] = {}
        self._names: dict[Path, dict[str, list[Path]]] = {}
        self._places: dict[Path, list[Path]] = {}
        self._cocos: dict[Path, CocoFile] = {}
        self._coco_paths: dict[Path, list[list[Path]]] = {}
        self.passed_over: dict[Path, Path] = {}
        """For a recording, a file in the place of its labels that holds detections."""

    def find(self, recording: Path) -> BoxFile | None:
        for rivals in self._candidates(recording.absolute()):
            found = [file for file in rivals if self._given or not file.holds_detections()]
            if len(found) > 1:
                raise InputError(
                    f"{recording}: both {found[0].path} and {found[1].path} have labels for it. "
                    "Name the right one with --labels."
                )
            if found:
                return found[0]
            if rivals:
                self.passed_over[recording] = rivals[0].path
        return None

    def namesakes(self, recording: Path, labels: BoxFile) -> Iterator[Path]:
        """The recordings of the same name in sibling folders, if the labels serve those too."""
        folder = recording.absolute().parent
        if self._given or folder.name in labels.path.parts[len(folder.parent.parts) - 1 :]:
            return
        for sibling in self._folders_in(folder.parent):
            for other in self._recordings_in(sibling).get(base_name(recording.name), ()):
                if (
                    sibling != folder
                    and (its := self.find(other))
                    and its.identity == labels.identity
                ):
                    yield other

    def _candidates(self, recording: Path) -> Iterator[list[BoxFile]]:
        """In order of precedence. Files that come together have an equal claim."""
        names = dict.fromkeys([recording.stem, base_name(recording.name)])
        given, folder = self._given, recording.parent
        if given and given.is_file() and given.suffix.lower() != ".json":
            yield [box_file(given)]
            return
        places = self._places_for(folder)
        for place in places:
            listing = self._list(place)
            for name in names:
                for ending, reader in _BY_ENDING.items():
                    if name + ending in listing and place / (name + ending) != recording:
                        yield [reader(place / (name + ending))]
                if name in listing and (frames := place / name).is_dir():
                    if (frames / "gt" / "gt.txt").is_file():
                        yield [MotFile(frames / "gt" / "gt.txt")]
                    if numbered_files(frames):
                        yield [FrameFiles(frames)]
        home = given or folder
        for place in (home, home / "gt"):
            if "gt.txt" in self._list(place) and (given or len(self._recordings_in(folder)) <= 1):
                yield [MotFile(place / "gt.txt")]
        for paths in self._cocos_for(folder):
            for name in names:
                parts = (self._coco(path).of(name, recording) for path in paths)
                yield [part for part in parts if part]

    def _list(self, folder: Path) -> set[str]:
        if folder not in self._listings:
            readable = os.access(folder, os.R_OK) and folder.is_dir()
            self._listings[folder] = {path.name for path in folder.iterdir()} if readable else set()
        return self._listings[folder]

    def _folders_in(self, folder: Path) -> list[Path]:
        return [folder / name for name in sorted(self._list(folder)) if self._list(folder / name)]

    def _recordings_in(self, folder: Path) -> dict[str, list[Path]]:
        """By their base names. A `.txt` is far more often a label than a recording."""
        if folder not in self._names:
            found = self._names[folder] = {}
            for path in (folder / name for name in sorted(self._list(folder))):
                if path.suffix.lower() in set(SUFFIXES) - {".txt"} and not is_label_name(path.name):
                    found.setdefault(base_name(path.name), []).append(path)
        return self._names[folder]

    def _places_for(self, folder: Path) -> list[Path]:
        if folder not in self._places:
            places = (
                [self._given / folder.name, self._given] if self._given else label_places(folder)
            )
            self._places[folder] = list(filter(Path.is_dir, places))
        return self._places[folder]

    def _cocos_for(self, folder: Path) -> list[list[Path]]:
        """Splits often reuse names, so the files of this folder and its split go first."""
        if self._given and self._given.is_file():
            return [[self._given]]
        if folder not in self._coco_paths:
            above = [] if self._given else [folder.parent, folder.parent.parent / "annotations"]
            files = [
                place / name
                for place in dict.fromkeys([*self._places_for(folder), *above])
                for name in sorted(self._list(place))
                if name.endswith(".json") and not name.startswith(".") and (place / name).is_file()
            ]
            own = [p for p in files if folder.name in p.stem or folder.name == p.parent.name]
            self._coco_paths[folder] = [own, [path for path in files if path not in own]]
        return self._coco_paths[folder]

    def _coco(self, path: Path) -> CocoFile:
        if path not in self._cocos:
            self._cocos[path] = CocoFile(path)
        return self._cocos[path]
