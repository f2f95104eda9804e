"""The sensors that we know, by size, by the names that files give them, and by their events."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Events, Size
from footfall.events.errors import InputError
from footfall.events.source import Reading, Source

DVS128 = Size(128, 128)
DAVIS240 = Size(240, 180)
GEN1 = Size(304, 240)
DAVIS346 = Size(346, 260)
GENX320 = Size(320, 320)
VGA = Size(640, 480)
HD = Size(1280, 720)

# The first match wins, so a variant stands before its family.
_CAMERAS = {
    r"dvs128|davis128|tmpdiff128": DVS128,
    r"davis208": Size(208, 192),
    r"d(avi|v)s240|sbret[12]0": DAVIS240,
    r"gen1(?!\d)|atis304": GEN1,
    r"dvxplorerlite": Size(320, 240),
    r"genx320": GENX320,
    r"davis346": DAVIS346,
    r"hvga": Size(480, 360),
    r"gen3|imx637|imx647|d(avi|v)s640|dvxplorer|silkyevcam(?!hd)": VGA,
    r"gen4|imx636|imx646|silkyevcamhd|evk4": HD,
    r"celex(5|v)": Size(1280, 800),
}
_GUESSED = (DVS128, DAVIS240, GEN1, Size(320, 240), DAVIS346, GENX320, VGA, HD, Size(1280, 800))
_KNOWN = (*_GUESSED, Size(1280, 960), Size(MAX_SIDE, MAX_SIDE))

_SIDE_NAMES = ("width", "height"), ("sensor_width", "sensor_height"), ("sizeX", "sizeY")
_PAIR_NAMES = {"geometry": 1, "sensor_size": 1, "sensor_resolution": -1, "resolution": 0}
"""1 if the width comes first, -1 if the height does, and 0 where programs differ."""


def camera_size(name: str) -> Size | None:
    """The size of the camera that `name` mentions, if we know it."""
    plain = re.sub(r"[\s_-]", "", name.lower())
    return next((size for camera, size in _CAMERAS.items() if re.search(camera, plain)), None)


def size_in_text(text: str) -> Size | None:
    """The size in a remark such as "geometry 640x480" or "width=640, height=480"."""
    text = text.lower()
    if pair := re.search(
        r"(?:geometry|resolution|size)\W*b?\W*([0-9]{1,18}) ?x ?([0-9]{1,18})", text
    ):
        return Size(int(pair[1]), int(pair[2]))
    width, height = (re.search(rf"\b{side}\W+([0-9]{{1,18}})", text) for side in Size._fields)
    return Size(int(width[1]), int(height[1])) if width and height else None


def size_in_values(value_of: Callable[[str], Any]) -> Size | None:
    """The size among a file's attributes or small arrays. `value_of` gives None for the rest."""

    def numbers(name: str, count: int) -> list[int] | None:
        if (value := value_of(name)) is None:
            return None
        values = np.ravel(value)[:count]
        if values.dtype.kind in "SUO" and len(values):
            text = values.astype(str)[0]
            values = np.array(re.findall(r"[0-9]{1,18}", text)[:count], np.int64)
        if len(values) < count or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"its {name} is not a size. Correct the file.")
        return [int(each) for each in values]

    for names in _SIDE_NAMES:
        if (width := numbers(names[0], 1)) and (height := numbers(names[1], 1)):
            return Size(*width, *height)
    for name, order in _PAIR_NAMES.items():
        if pair := numbers(name, 2):
            return Size(*(pair[::order] if order else sorted(pair, reverse=True)))
    return None


def infer_sensor(source: Source) -> tuple[Source, Size]:
    """The size of a file that gives none, from a pass over its events, and the source with a note.

    Where the events fill a known sensor exactly, but count from 1 or have y first, the source is
    corrected for that.
    """
    counts = np.zeros((2, MAX_SIDE + 2), np.int64)
    for block in source.blocks(Reading()):
        for axis, values in zip(counts, (block.x, block.y), strict=True):
            axis += np.bincount(np.minimum(values, MAX_SIDE + 1), minlength=len(axis))
    if counts[:, -1].max() > max(counts[0].sum() // 10, 4):
        raise InputError(
            f"many of its coordinates are negative or over {MAX_SIDE}, so they are not pixels. "
            "If they are stored scaled, divide them first. If the wrong columns were taken, name "
            "them with --columns."
        )
    used = [np.flatnonzero(axis[:-1]) for axis in counts]
    if min(map(len, used)) >= 16 and (scale := np.gcd.reduce(np.concatenate(used))) > 1:
        raise InputError(
            f"its coordinates are all multiples of {scale}. If they are stored scaled, divide them "
            "first. If they are pixels, give the sensor's --size."
        )
    from_one = not counts[:, 0].any() and counts[:, 1].all()
    size = _smallest_sensor(counts)
    right, bottom = (np.flatnonzero(axis).max(initial=0) for axis in counts)
    how = "the smallest known sensor that holds its events"
    blocks = source.blocks
    if from_one and (right, bottom) in _GUESSED:
        size, how = Size(int(right), int(bottom)), "with pixels counted from 1"
        blocks = _mapped(blocks, lambda e: replace(e, x=e.x - 1, y=e.y - 1))
    elif not source.axes_known and bottom > right:
        turned = _smallest_sensor(counts[::-1])
        if turned != size and min(bottom / turned.width, right / turned.height) > 0.95:
            size, how = turned, "with y in the column before x (--columns overrides that)"
            blocks = _mapped(blocks, lambda e: replace(e, x=e.y, y=e.x))
    note = f"no sensor size is given, so took {size}, {how}. Use --size if that is wrong."
    return replace(source, blocks=blocks, notes=(*source.notes, note)), size


def _smallest_sensor(counts: NDArray[np.int64]) -> Size:
    """The smallest known sensor that holds all but stray events, given counts by x and by y."""
    columns, rows = counts[:, :MAX_SIDE]
    total = int(columns.sum())
    for width, height in _KNOWN:
        beyond = max(columns[width:].sum(), rows[height:].sum())
        # A scene that crosses an edge has events just beyond it, and strays lie anywhere.
        crosses = columns[width : width + 8].sum() + rows[height : height + 8].sum() > 2
        filled = columns[width - 2 : width].any() and rows[height - 2 : height].any()
        strays = total // 200 if filled else min(total // 100, 4)
        if not beyond or (beyond <= strays and not crosses):
            break
    return Size(width, height)


def _mapped(
    blocks: Callable[[Reading], Iterator[Events]], change: Callable[[Events], Events]
) -> Callable[[Reading], Iterator[Events]]:
    return lambda reading: map(change, blocks(reading))


def checked_size(width: int, height: int) -> Size:
    """Raise `InputError` for a size that no sensor has."""
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise InputError(
            f"a sensor has 1 to {MAX_SIDE} pixels a side, not {width}x{height}. "
            "Give the true size with --size WIDTHxHEIGHT."
        )
    return Size(int(width), int(height))
