"""Whether boxes are in the sensor's pixels, and the part of them that lies in a region."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.events.labels.annotations import MAX_COORDINATE
from footfall.events.labels.coverage import coverage
from footfall.events.recording import Recording

_AS_PIXELS = "Give x, y, w, h in pixels, with x, y the top-left corner."


def check_pixels(boxes: NDArray[Any], sensor: Size, *, strays: bool = False) -> None:
    """Refuse `LABEL` boxes that follow another convention, and would only ever score 0.

    With `strays`, any number of them may lie off the sensor, but not all.
    """
    if not len(boxes):
        return
    x, y, w, h = (boxes[name] for name in "xywh")
    bad = ~((np.minimum(w, h) >= 0) & (abs(x) + abs(y) + w + h < MAX_COORDINATE))
    if bad.any():
        box = ", ".join(f"{value:g}" for value in boxes[bad.argmax()].tolist()[1:5])
        raise InputError(f"{box} is not a box: a side is negative, or out of range. {_AS_PIXELS}")
    if max(w.max(), h.max()) <= 1 and max(x.max(), y.max()) <= 1.5 and w.any():
        raise InputError(
            f"its boxes are in fractions of the picture, from a corner or a centre. {_AS_PIXELS}"
        )
    off = ~is_visible(boxes, sensor)
    centre_off = (abs(2 * x + w - sensor.width) > sensor.width) | (
        abs(2 * y + h - sensor.height) > sensor.height
    )
    if off.all() or (not strays and (off.mean() > 0.2 or centre_off.mean() > 0.5)):
        raise InputError(
            f"{np.count_nonzero(off | centre_off)} of its {len(boxes)} boxes lie off the {sensor} "
            f"sensor. {_AS_PIXELS} If the sensor is larger, use --size."
        )
    fit_as_corners = (x < w) & (w <= sensor.width) & (y < h) & (h <= sensor.height)
    if len(boxes) >= 8 and fit_as_corners.all() and _overhanging(boxes, sensor) > 0.5:
        raise InputError(f"its boxes look like two corners, x1, y1, x2, y2. {_AS_PIXELS}")


def check_corners(boxes: NDArray[Any], recording: Recording) -> None:
    """Refuse timed boxes that fit both the sensor and the events only if x, y is their centre."""
    if len(boxes) < 8 or _overhanging(boxes, recording.size) < 0.1:
        return
    centred = boxes.copy()
    centred["x"] -= boxes["w"] / 2
    centred["y"] -= boxes["h"] / 2
    if not _overhanging(centred, recording.size):
        as_given, as_centres = coverage([boxes, centred], recording)
        if as_centres > 1.6 * as_given:
            raise InputError(f"its x, y look like the centres of its boxes. {_AS_PIXELS}")


def check_percent(boxes: NDArray[Any], recording: Recording) -> None:
    """Refuse timed boxes that hold the events far better as percentages of the sensor's sides."""
    width, height = recording.size
    reach = np.maximum(boxes["x"] + boxes["w"], boxes["y"] + boxes["h"])
    if not len(boxes) or reach.max() > 101 or width * height < 200 * 150:
        return
    scaled = boxes.copy()
    for name, side in zip("xywh", (width, height) * 2, strict=True):
        scaled[name] *= side / 100
    as_given, as_percent = coverage([boxes, scaled], recording)
    # Larger boxes cover more events anywhere, so it is their density that tells.
    if as_percent > max(2 * as_given * width * height / 100**2, 0.2):
        raise InputError(f"its boxes look like percent of the picture. {_AS_PIXELS}")


def _overhanging(boxes: NDArray[Any], sensor: Size) -> float:
    """The share of boxes that reach over an edge."""
    x, y, w, h = (boxes[name] for name in "xywh")
    beyond = np.max([-x, -y, x + w - sensor.width, y + h - sensor.height], axis=0)
    return float((beyond > 1).mean())


def is_visible(boxes: NDArray[Any], sensor: Size) -> NDArray[np.bool_]:
    """Which boxes reach onto the sensor."""
    x, y, w, h = (boxes[name] for name in "xywh")
    return (x < sensor.width) & (y < sensor.height) & (x + w > 0) & (y + h > 0)


def clipped(boxes: NDArray[Any], left: int, top: int, right: int, bottom: int) -> NDArray[Any]:
    """A copy, cut to these edges. A box outside them is left with no area."""
    cut = boxes.copy()
    for start, side, low, high in (("x", "w", left, right), ("y", "h", top, bottom)):
        cut[start] = boxes[start].clip(low, high)
        cut[side] = (boxes[start] + boxes[side]).clip(low, high) - cut[start]
    return cut
