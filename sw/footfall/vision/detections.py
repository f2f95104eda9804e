"""Another program's boxes, or an export of ours, as the results of a recording."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.datasets import Labelled
from footfall.events.errors import InputError, naming, parsing
from footfall.events.labels.annotations import Annotations, BoxFile, Rows, in_time_order
from footfall.events.labels.boxes import FrameClock
from footfall.events.labels.classes import class_numbers, listed_names, main_classes, person_numbers
from footfall.events.labels.coco import CocoBoxes, CocoPictures
from footfall.events.labels.geometry import check_pixels
from footfall.events.labels.layouts import LabelFinder, base_name
from footfall.events.labels.times import Extent, picture_times
from footfall.vision.results import Detection, Result, read_results

Span = tuple[int, int]


def find_detections(path: Path, items: Sequence[Labelled]) -> list[BoxFile | None]:
    """Each recording's part of JSON lines, of a COCO file, or of a folder of MOT or NumPy files."""
    finder = LabelFinder(path)
    with naming(path):
        head = b"" if path.is_dir() else _head(path)
    if head.startswith(b"["):
        return list(_coco_results(path, items))
    if (head.startswith(b"{") and b'"images"' not in head and b'"boxes"' in head) or (
        path.suffix.lower() == ".jsonl"
    ):
        sources = _json_lines(path)
        return [_part_for(item.path, sources, len(items)) for item in items]
    found = [finder.find(item.path) for item in items]
    owners = [file.identity for file in found if file]
    if len(set(owners)) < len(owners):
        raise InputError(
            f"{path}: several recordings would take the same boxes from it. Give a folder with a "
            "file for each recording, or JSON lines."
        )
    return found


def read_detections(
    file: BoxFile | None, item: Labelled, windows: Iterable[Span], rate_hz: float | None
) -> tuple[Iterator[Result], bool]:
    """The results, and whether their boxes have ids.

    There is one for each of the file's pictures, and an empty one for each other of the recording's
    `windows`: most formats list no picture without a box, and yet it counts as a window.
    """
    spans: NDArray[Any] = np.fromiter(windows, np.dtype((np.int64, 2)))
    if file is None:
        if len(spans):
            raise InputError(f"{item.path}: the detections have nothing for it. Check their names.")
        return iter(()), False
    found = file.read(item.open().size)
    boxes, scores = found.boxes, found.boxes["class_confidence"]
    with naming(file.path):
        check_pixels(boxes, item.open().size)
        if len(found.ignore) and not len(boxes):
            raise InputError("each of its boxes is marked to be ignored, or scores 0. Give scores.")
        if (scores == -1).all():
            scores[:] = 1  # MOTChallenge writes -1 for a score that is not given.
        if ((scores < 0) | (scores > 1)).any():
            raise InputError(
                f"its scores run from {scores.min():g} to {scores.max():g}. Scale them to 0 to 1."
            )
        names = _class_names(file, found, item)
        times = _times(found, item, spans, rate_hz)
        if len(spans):
            Extent(spans[0, 0], spans[-1, 1]).check(times)
    boxes["t"] = times[boxes["t"]]
    return _results(item.path.name, found, names, np.unique(times), spans), found.has_ids


def _class_names(file: BoxFile, found: Annotations, item: Labelled) -> dict[int, str | None]:
    """As a detector of ours would name its boxes: with None for the class that is scored."""
    present, options = np.unique(found.boxes["class_id"]).tolist(), item.label_options
    names = found.class_names or listed_names(file.path, present)
    if not names and any(present):
        protocol = item.labels.protocol
        names = dict(enumerate(protocol.classes if protocol else options.classes))
    if names and (unknown := set(present) - set(names)):
        raise InputError(f"its class {min(unknown)} has no name. Number classes as the labels do.")
    main = person_numbers(names) + class_numbers(options.person_class or "", present, names)
    main += class_numbers(",".join(main_classes(options.classes)), (), names)
    if present and not set(main) & {*present, *names}:
        listed = ", ".join(names.get(number, str(number)) for number in present)[:200]
        raise InputError(
            f"none of its classes is the pedestrian. Add one of {listed} to --person-class."
        )
    return {n: None if n in main else names.get(n, str(n)) for n in present}


def _times(
    found: Annotations, item: Labelled, spans: NDArray[np.int64], rate_hz: float | None
) -> NDArray[np.int64]:
    """Frame numbers are those of the labels if these have any, and otherwise count the windows."""
    if found.stamp_kind != "frame" or not (len(spans) and len(found.stamps)):
        return picture_times(found, item.open(), rate_hz or item.label_options.label_rate_hz)[0]
    first, theirs = min(1, int(found.stamps[0])), item.labels.frames
    first_us, last_us = int(spans[0, 0]), int(spans[-1, 1])
    if rate_hz := rate_hz or found.rate_hz:
        return FrameClock(first_us, 1e6 / rate_hz, first).ends_us(found.stamps)
    stride_us = int(np.diff(spans[:, 1]).min(initial=spans[0, 1] - first_us))
    clocks = [FrameClock(int(spans[0, 1]) - stride_us, stride_us, first)]
    if theirs:
        theirs = theirs._replace(first=min(first, theirs.first))
        clocks = [theirs] if abs(theirs.period_us - stride_us) < 1 else [theirs, *clocks]
    spare = [(last_us - c.ends_us(found.stamps[-1])) / c.period_us for c in clocks]
    fitting = [clock for clock, frames in zip(clocks, spare, strict=True) if frames >= -2]
    filling = [clock for clock, frames in zip(clocks, spare, strict=True) if abs(frames) <= 2]
    if len(chosen := filling or fitting) != 1:
        rates = " or ".join(f"{1e6 / clock.period_us:g}" for clock in clocks)
        cause = (
            f"could be at {rates} a second"
            if fitting
            else f"outlast the events at {rates} a second"
        )
        raise InputError(f"its frames {cause}. Give their rate with --detection-rate.")
    return chosen[0].ends_us(found.stamps)


def _results(
    source: str,
    found: Annotations,
    names: dict[int, str | None],
    times: NDArray[np.int64],
    spans: NDArray[np.int64],
) -> Iterator[Result]:
    boxes = in_time_order(found.boxes)
    lengths = spans[:, 1] - spans[:, 0]
    window_us = int(np.median(lengths)) if len(spans) else 0
    if len(times):
        near_us = 0.9 * np.minimum(lengths, np.diff(spans[:, 1]).min(initial=window_us))
        spans = spans[
            times.searchsorted(spans[:, 1] - near_us) == times.searchsorted(spans[:, 1] + near_us)
        ]

    def listed() -> Iterator[Result]:
        stops = np.ascontiguousarray(boxes["t"]).searchsorted(times, "right")
        for end_us, first, stop in zip(map(int, times), np.append(0, stops), stops, strict=False):
            own = tuple(
                Detection(x, y, w, h, score, track_id if found.has_ids else None, names[kind])
                for _, x, y, w, h, kind, track_id, score in boxes[first:stop].tolist()
            )
            yield Result(source, end_us - window_us, end_us, own)

    empty = (Result(source, int(start_us), int(end_us), ()) for start_us, end_us in spans)
    return merge(listed(), empty, key=lambda result: result.t_end_us)


@dataclass(frozen=True)
class _JsonLines(BoxFile):
    """The results of one source."""

    found: Annotations = field(repr=False)

    def read(self, sensor: Size) -> Annotations:
        return replace(self.found, boxes=self.found.boxes.copy())


def _json_lines(path: Path) -> dict[str, _JsonLines]:
    sources: dict[str, tuple[Rows, dict[int, int]]] = {}
    classes: dict[str, int] = {}
    for result in read_results(path):
        with naming(path), parsing("JSON lines"):
            if result.boxes is None:
                raise InputError("it holds no boxes. Give the results of a detector.")
            rows, stamps = sources.get(result.source) or sources.setdefault(
                result.source, (Rows(), {})
            )
            if result.t_end_us in stamps:
                raise InputError(
                    f"it has the window of {result.source} at {result.t_end_us} us twice. "
                    "Give each window one line."
                )
            picture = stamps[result.t_end_us] = len(stamps)
            for x, y, w, h, score, track_id, name, _ in result.boxes:
                kind = classes.setdefault(name or "person", len(classes))
                rows.add(
                    picture,
                    (x, y, w, h),
                    kind,
                    score=score,
                    track_id=-1 if track_id is None else int(track_id),
                )
    names = {number: name for name, number in classes.items()}

    def part(rows: Rows, stamps: dict[int, int]) -> _JsonLines:
        boxes, ignore = rows.arrays()
        found = Annotations(
            boxes=boxes,
            ignore=ignore,
            stamps=np.array(list(stamps)),
            stamp_kind="time",
            lists_empty=True,
            has_ids=rows.has_ids,
            class_names=names,
        )
        return _JsonLines(path, found)

    return {source: part(*gathered) for source, gathered in sources.items()}


def _part_for(recording: Path, sources: dict[str, _JsonLines], count: int) -> BoxFile | None:
    """By its name, and among namesakes by the folders that the source names."""
    if count == 1 and list(sources) == ["-"]:
        return sources["-"]
    name = base_name(recording.name)
    own = [
        source for source in sources if name in (source, base_name(PureWindowsPath(source).name))
    ]
    for narrower in (
        lambda source: PureWindowsPath(source).parent.name == recording.absolute().parent.name,
        lambda source: PureWindowsPath(source).name == recording.name,
        lambda source: recording.absolute().match(source),
    ):
        own = list(filter(narrower, own)) or own
    if len(own) > 1:
        raise InputError(
            f"{recording}: the detections of both {own[0]} and {own[1]} may be its own. Remove one."
        )
    return sources[own[0]] if own else None


def _coco_results(path: Path, items: Sequence[Labelled]) -> Iterator[BoxFile]:
    """A bare list of results names its pictures by their ids in the labels."""
    with naming(path), parsing("COCO results"):
        boxes = CocoBoxes(path)
    for item in items:
        if not isinstance(labels := item.label_file, CocoPictures):
            raise InputError(
                f"{path}: a list of COCO results needs COCO labels to name its images, and "
                f"{item.path} has none. Give a whole COCO file, with its `images`."
            )
        yield labels.with_boxes(path, boxes)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(1 << 16).removeprefix(b"\xef\xbb\xbf").lstrip()
