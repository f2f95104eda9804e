"""Opening any recording, and finding the recordings in folders."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.arrays import Batch, Events, Size
from footfall.events.errors import InputError, naming
from footfall.events.formats.npy import column_files, open_array
from footfall.events.live.address import STANDARD_INPUT, Address
from footfall.events.options import NO_OPTIONS, WORD_FORMATS, ReadOptions
from footfall.events.recording import Recording
from footfall.events.source import Source

PACKET_SUFFIX = ".ffp"

_BY_MAGIC = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "zip",
    b"#!AER-DAT4": "aedat4",
    b"#!AER-DAT3": "aedat3",
    b"#!AER-DAT": "aedat2",
    b"Event Stream": "event_stream",
    b"MATLAB 5": "matlab",
    b"#ROSBAG": "ros",
    b"\x89MCAP": "ros",
    b"SQLite format 3": "ros",
    b"\x1f\x8b\x08": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
}
_PACKERS = ("zip", "gzip", "bzip2", "xz", "zstd")
_MODULES = {"table": "text.table", "aedat2": "aedat.v2", "aedat3": "aedat.v3", "aedat4": "aedat.v4"}
_PACKET_START = re.compile(rb"~+[\x10-\x1f]")
_HDF5_MAGIC, _HDF5_OFFSETS = b"\x89HDF", (0, 512, 1024, 2048)
_TABLES = (".csv", ".tsv", ".txt")
_VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".webm")
SUFFIXES = (
    *(".raw", ".dat", ".aedat", ".aedat2", ".aedat3", ".aedat4", ".es", ".h5", ".hdf5"),
    *(".bag", ".mcap", ".db3", ".npz", ".npy", *_TABLES),
)
_SHARED_SUFFIXES = (".mat", ".bin", ".gz", ".bz2", ".xz", ".zst", ".zip")
"""Many files that end so are no recordings, so they count only where there is no other."""

_BESIDE = re.compile(
    r".*_(bbox|box|ignore|windows|gt)\.(npy|csv|txt)|.*_bodies\.npy|.*\.(xml|json)"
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
                opened = open_array(source, options)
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
            inside = inside or list(_walk(path, _SHARED_SUFFIXES, set()))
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
    return import_module(f"footfall.events.formats.{_MODULES.get(name, name)}")


def _open_path(path: Path, options: ReadOptions, *, may_unpack: bool = True) -> Source:
    if path.is_dir():
        if _is_ros2_bag(path):
            return _format("ros").open_ros(path, options)
        if column_files(path):
            return _format("npz").open_array_folder(path, options)
        raise InputError("this is a folder. Name one recording in it.")
    with path.open("rb") as stream:
        head = stream.read(4096)
    if not head:
        raise InputError("the file is empty. Record or copy it again.")
    name, member = _format_of(head, path.suffix.lower(), options), None
    if name == "zip":
        members = _format("archives").zip_members(path)
        if any("/" not in each and each.endswith(".npy") for each in members):
            name = "npz"
        else:
            member = _recording_among(members)
    if name not in _PACKERS:
        return getattr(_format(name), f"open_{name}")(path, options)
    if not may_unpack:
        raise InputError(f"it holds another {name} file. Unpack it, and give the recording.")
    open_plain = partial(_open_path, options=options, may_unpack=False)
    return _format("archives").open_packed(path, name, member, open_plain)


def _recording_among(members: list[str]) -> str:
    """The recording in a zip archive, which may also hold labels, notes and pictures."""
    named = [each for each in members if each.lower().endswith(SUFFIXES + _SHARED_SUFFIXES)]
    recordings = [each for each in named if not is_label_name(each.rpartition("/")[2])]
    if len(recordings) != 1:
        raise InputError(
            f"this zip archive holds {len(recordings)} recordings, and only one can be read from "
            "it. Unpack it, and give a recording or the folder."
        )
    return recordings[0]


def _format_of(head: bytes, suffix: str, options: ReadOptions) -> str:
    if any(head.startswith(_HDF5_MAGIC, offset) for offset in _HDF5_OFFSETS):
        return "hdf5"
    for magic, name in _BY_MAGIC.items():
        if head.startswith(magic):
            return name
    if options.word_format and suffix not in (".dat", *_TABLES):
        return "raw"
    if suffix in _TABLES:
        return "table"
    if head.startswith(b"% ") or (head.startswith(b"%") and suffix in (".raw", ".dat")):
        is_raw = re.search(rb"^% (evt|format) ", head, re.MULTILINE)
        is_dat = b"Data file containing" in head or (suffix == ".dat" and not is_raw)
        return "dat" if is_dat else "raw"
    if head.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the recording. Run: git lfs pull")
    if suffix in _VIDEOS:
        raise InputError("this is a video. Turn it into events with `footfall simulate --video`.")
    if suffix == ".bin" and _format("nmnist").is_nmnist(head):
        return "nmnist"
    if suffix == ".raw" or (suffix != PACKET_SUFFIX and _format("raw").guess_format(head)):
        return "raw"
    if suffix == PACKET_SUFFIX or _PACKET_START.match(head):
        raise InputError(
            "this looks like a packet file, which holds no events. `detect`, `decode` and "
            f"`report` take one whose name ends in {PACKET_SUFFIX}."
        )
    raise InputError(
        "this is not a recording in a format that footfall reads: RAW, DAT, AEDAT, Event Stream, "
        "HDF5, MATLAB, a ROS bag, .npy or .npz. If it is a table in text, end its name in .csv. "
        f"If it is sensor words with no header, give --word-format {'|'.join(WORD_FORMATS)}. "
        "Otherwise save its events as arrays t, x, y and p in a .npz file."
    )


def _is_ros2_bag(folder: Path) -> bool:
    storage = (path.suffix in (".mcap", ".db3", ".zstd") for path in folder.iterdir())
    return (folder / "metadata.yaml").is_file() and any(storage)


def _walk(
    folder: Path, suffixes: tuple[str, ...], seen: set[Path], *, for_labels: bool = False
) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    with naming(folder):
        if _is_ros2_bag(folder) or column_files(folder):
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
