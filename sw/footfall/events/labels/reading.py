"""From a label file of any format to the labels of its recording."""

import logging
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError, naming
from footfall.events.labels.annotations import Annotations, BoxFile, in_time_order, where
from footfall.events.labels.boxes import (
    ALL_TIME,
    GEN1_PROTOCOL,
    MEGAPIXEL_PROTOCOL,
    PROTOCOLS,
    FrameClock,
    LabelOptions,
    Labels,
    Protocol,
)
from footfall.events.labels.classes import (
    class_numbers,
    is_person,
    listed_names,
    main_classes,
    person_numbers,
)
from footfall.events.labels.geometry import (
    check_corners,
    check_percent,
    check_pixels,
    clipped,
    is_visible,
)
from footfall.events.labels.prophesee import PropheseeFile
from footfall.events.labels.times import picture_times
from footfall.events.recording import Recording
from footfall.events.sensors import GEN1, HD

_log = logging.getLogger(__name__)


def read_labels(file: BoxFile, recording: Recording, options: LabelOptions) -> Labels:
    """Raises `InputError` for labels that cannot be this recording's as they stand."""
    found, sensor = file.read(recording.size), recording.size
    data_set = _data_set(file, recording)
    protocol = PROTOCOLS.get(options.protocol, data_set)
    with naming(file.path):
        check_pixels(found.boxes, sensor, strays=bool(protocol or data_set))
        present = np.union1d(found.boxes["class_id"], found.ignore["class_id"]).tolist()
        names = _class_names(file, found, present, options, protocol or data_set, sensor)
        times, frames = picture_times(found, recording, options.label_rate_hz)
        for array in (found.boxes, found.ignore):
            array["t"] = times[array["t"]]
        check_corners(found.boxes, recording)
        check_percent(found.boxes, recording)
    boxes, ignore, times = in_time_order(found.boxes), found.ignore, np.unique(times)
    wanted = {name: _numbers_of(name, present, names, options) for name in options.classes}
    main = _numbers_of(next(iter(main_classes(options.classes)), "person"), present, names, options)
    if protocol:
        scored = present if found.class_names else [*range(len(protocol.classes)), *main]
        boxes = _under_protocol(boxes[np.isin(boxes["class_id"], scored)], protocol, sensor)
        times = np.unique(boxes["t"])
    known = set(main) & {*present, *names}
    passed_over = () if known else tuple(names.get(number, str(number)) for number in present)
    if passed_over:
        _note_no_person(file.path.parent, ", ".join(passed_over)[:100])

    def of_classes(numbers: list[int]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Nothing can match a box with no area, or one that the sensor does not see."""
        own = where(boxes, np.isin(boxes["class_id"], numbers))
        findable = is_visible(own, sensor) & (own["w"] * own["h"] > 0)
        regions = ignore[np.isin(ignore["class_id"], numbers) | isinstance(file, PropheseeFile)]
        return where(own, findable), in_time_order(np.concatenate([regions, own[~findable]]))

    people, regions = of_classes(main)
    return Labels(
        boxes=people,
        ignore=regions,
        times=times,
        span_us=_span_us(found, times, frames),
        frames=frames,
        has_ids=found.has_ids,
        protocol=protocol,
        passed_over=passed_over,
        by_class={name: of_classes(numbers) for name, numbers in wanted.items()},
    )


def _numbers_of(
    name: str, present: list[int], names: Mapping[int, str], options: LabelOptions
) -> list[int]:
    """The labels' classes that a detector's class stands for."""
    if options.person_class and name in (main_classes(options.classes) or [name]):
        return class_numbers(options.person_class, present, names)
    return person_numbers(names) if is_person(name) else class_numbers(name, (), names)


def _data_set(file: BoxFile, recording: Recording) -> Protocol | None:
    """GEN1 and 1Mpx name a recording NAME_td.dat, and their repackings keep the _td."""
    theirs = "_td." in recording.name or (recording.format, recording.size) == ("dat", GEN1)
    if theirs and isinstance(file, PropheseeFile):
        return {GEN1: GEN1_PROTOCOL, HD: MEGAPIXEL_PROTOCOL}.get(recording.size)
    return None


def _class_names(
    file: BoxFile,
    found: Annotations,
    present: list[int],
    options: LabelOptions,
    protocol: Protocol | None,
    sensor: Size,
) -> Mapping[int, str]:
    """From the file, else a list near it, else the data set, else the detector."""
    by_number = (options.person_class or "").replace(",", "").replace(" ", "").isdecimal()
    if found.class_names or (by_number and not options.classes):
        return found.class_names
    if names := listed_names(file.path, present):
        return names
    if protocol:
        return dict(enumerate(protocol.classes))
    if by_number:
        return {}
    if options.classes and main_classes(options.classes)[0] == options.classes[0]:
        return dict(enumerate(options.classes))
    if options.classes and any(present):
        raise InputError(
            "its classes have no names, and the detector's do not start with the pedestrian. "
            "Name them in a classes.txt beside it, one a line."
        )
    if sensor == GEN1 and 1 in present and isinstance(file, PropheseeFile):
        raise InputError(
            "its classes have no names, and on a sensor of GEN1's size class 0 may be cars. "
            "Use --protocol gen1, or --person-class."
        )
    return {}


def _under_protocol(boxes: NDArray[Any], protocol: Protocol, sensor: Size) -> NDArray[Any]:
    """The boxes of every class that make a time count. RVT clips to the last pixel's near edge."""
    boxes = clipped(boxes, 0, 0, sensor.width - 1, sensor.height - 1)
    return boxes[protocol.is_large(boxes["w"], boxes["h"]) & (boxes["t"] > protocol.skip_us)]


def _span_us(
    found: Annotations, times: NDArray[np.int64], frames: FrameClock | None
) -> tuple[int, int] | None:
    """Numbered frames may be labelled only in part, unless the sequence's length is stated."""
    if found.lists_empty:
        return None
    if found.stamp_kind == "time" or not len(times):
        return ALL_TIME
    if frames and found.last_frame:
        return frames.start_us, int(frames.ends_us(np.array(found.last_frame + 0.5)))
    return int(times[0]), int(times[-1])


@lru_cache(maxsize=64)
def _note_no_person(folder: Path, classes: str) -> None:
    """Once for a folder."""
    _log.warning(
        "%s: some labels hold only the class(es) %s, which were not taken for pedestrians. "
        "Use --person-class if that is wrong.",
        folder,
        classes,
    )
