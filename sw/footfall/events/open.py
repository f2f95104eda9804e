"""Opening any recording, and finding the recordings in folders."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.arrays import Batch, Events, Size
from footfall.events.errors import InputError, naming
from footfall.events.live.address import STANDARD_INPUT, Address
from footfall.events.options import NO_OPTIONS, ReadOptions
from footfall.events.recording import Recording
from footfall.events.source import Source

PACKET_SUFFIX = ".ffp"

_BY_MAGIC = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"#!AER-DAT4": "aedat4",
    b"#!AER-DAT3": "aedat3",
    b"#!AER-DAT": "aedat2",
    b"\x89HDF": "hdf5",
    b"#ROSBAG": "ros",
    b"\x89MCAP": "ros",
    b"SQLite format 3": "ros",
}
_TABLES = (".csv", ".tsv", ".txt")
_VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".webm")
SUFFIXES = (
    *(".raw", ".dat", ".aedat", ".aedat2", ".aedat3", ".aedat4", ".h5", ".hdf5"),
    *(".bag", ".mcap", ".db3", ".npz", ".npy", *_TABLES),
)
_BESIDE = re.compile(
    r".*_(bbox|box|ignore|windows|gt)\.(npy|csv|txt)|.*\.(xml|json)"
    r"|.*_gt\.(hdf5|bag)|rectify_map\.h5|tracks\.npy"
    r"|(gt|det|classes|labels|info|readme|licen[cs]e|notes|calib|imu|images|groundtruth"
    r"|timestamps|train|val|test)\.txt"
)
_LABEL_FOLDERS = ("labels", "yolo", "xml", "annotations", "gt", "det")


def open_recording(
    source: str | os.PathLike[str] | Batch | Iterable[Batch] | Recording,
    *,
    size: Size | None = None,
    options: ReadOptions = NO_OPTIONS,
    likely_size: Callable[[], Size | None] | None = None,
) -> Recording:
    """Open a file of any format, a live source, events in memory, or an iterable of such batches.

    A live source is `"-"` for standard input, `tcp://HOST:PORT`, `udp://HOST:PORT`,
    `dv://HOST:PORT`, `camera` or `camera:SERIAL`. A file's format is told by its first bytes.
    `size` overrides what the source says of its sensor. `likely_size` is asked only if neither
    gives one.

    Raises `InputError` for what is not a recording, and `SourceLostError` for a camera or a peer
    that is not there.
    """
    if isinstance(source, Recording):
        return source
    if isinstance(source, Events):
        return Recording.of(source, size)
    if not isinstance(source, str | os.PathLike):
        with naming("events"):
            if isinstance(source, np.ndarray):
                opened = _format("npy").open_array(source, options)
            else:
                opened = import_module("footfall.events.live.batches").open_batches(source, options)
        return Recording(opened, name="events", size=size)
    if address := Address.of(source):
        with naming("standard input" if address.name == STANDARD_INPUT else address.name):
            opened = address.open(size, options)
        return Recording(opened, name=address.name, size=size)
    path = Path(source)
    with naming(path):
        opened = _open_path(path, options)
    if likely_size and not (size or opened.size):
        opened = replace(opened, size=likely_size(), size_from="data set")
    return Recording(opened, name=path.name, path=path, size=size)


def is_live(source: object) -> bool:
    """Whether `source` can be read only once, as it comes. This does not open it."""
    if isinstance(source, str | os.PathLike):
        return Address.of(source) is not None
    if isinstance(source, Recording):
        return source.live
    return isinstance(source, Iterable) and not isinstance(source, Sequence | np.ndarray)


def find_recordings(
    paths: Iterable[str | os.PathLike[str]], *, also: tuple[str, ...] = ()
) -> list[Path]:
    """The files among `paths`, and the recordings at any depth in the folders, sorted by name.

    Labels and notes beside recordings are left out. `also` gives more suffixes to look for.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            inside = list(_walk(path, SUFFIXES + also, set()))
            if not inside:
                raise InputError(
                    f"{path}: there is no recording in this folder. "
                    f"Recordings end in {' '.join(SUFFIXES)}."
                )
            found += inside
        elif path.exists() or is_live(path):
            found.append(path)
        else:
            raise InputError(f"{path}: no such file or folder. Check the path.")
    # A shell pattern such as clips/* names the labels too.
    inputs = [path for path in found if not is_label_name(path.name)]
    return list(dict.fromkeys(inputs or found))


def is_label_name(name: str) -> bool:
    """Whether a file is named as labels and notes are, and recordings are not."""
    return _BESIDE.fullmatch(name.lower()) is not None


def _format(name: str) -> Any:
    return import_module(f"footfall.events.formats.{name}")


def _open_path(path: Path, options: ReadOptions) -> Source:
    if path.is_dir():
        if not _is_ros2_bag(path):
            raise InputError("this is a folder. Name one recording in it.")
        return _format("ros").open_ros(path, options)
    with path.open("rb") as stream:
        head = stream.read(4096)
    if not head:
        raise InputError("the file is empty. Record or copy it again.")
    name = _format_of(head, path.suffix.lower(), options)
    return getattr(_format(name), f"open_{name}")(path, options)


def _format_of(head: bytes, suffix: str, options: ReadOptions) -> str:
    for magic, name in _BY_MAGIC.items():
        if head.startswith(magic):
            return name
    if options.word_format and suffix not in (".dat", *_TABLES):
        return "raw"
    if suffix in _TABLES:
        return "table"
    if head.startswith(b"%") and not head.startswith(b"%PDF"):
        is_raw = re.search(rb"^% (evt|format) ", head, re.MULTILINE)
        is_dat = b"Data file containing" in head or (suffix == ".dat" and not is_raw)
        return "dat" if is_dat else "raw"
    if head.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the recording. Run: git lfs pull")
    if suffix == ".raw" or _format("raw").guess_format(head):
        return "raw"
    if suffix == PACKET_SUFFIX or head.startswith(b"~"):
        raise InputError(
            "this looks like a packet file, which holds no events. `detect`, `decode` and "
            f"`report` take one whose name ends in {PACKET_SUFFIX}."
        )
    if suffix in _VIDEOS:
        raise InputError("this is a video. Turn it into events with `footfall simulate --video`.")
    raise InputError(
        "this is not a recording in a format that footfall reads: RAW, DAT, AEDAT, HDF5, a ROS "
        "bag, .npy, .npz, or a table named .csv, .tsv or .txt."
    )


def _is_ros2_bag(folder: Path) -> bool:
    storage = (path.suffix in (".mcap", ".db3") for path in folder.iterdir())
    return (folder / "metadata.yaml").is_file() and any(storage)


def _walk(
    folder: Path, suffixes: tuple[str, ...], seen: set[Path], *, for_labels: bool = False
) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    with naming(folder):
        if _is_ros2_bag(folder):
            yield folder
            return
        names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    entries = [folder / name for name in names]
    stems = {path.stem for path in entries if path.suffix.lower() in set(suffixes) - {".txt"}}
    stems |= {stem.removesuffix("_td") for stem in stems}
    for path in entries:
        suffix = path.suffix.lower()
        if path.is_dir():
            below = for_labels or path.name.lower() in _LABEL_FOLDERS or path.name in stems
            yield from _walk(path, suffixes, seen, for_labels=below)
        elif suffix == ".txt" and (for_labels or path.stem in stems):
            continue  # YOLO and MOT labels take their recording's name.
        elif suffix in suffixes and not is_label_name(path.name):
            yield path
