"""Frames to learn from: labelled windows, seen in many ways through the golden front end."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.golden.front_end.chain import windows
from footfall.scenes.noise import add_noise
from footfall.scenes.rng import Rng
from footfall.spec.encodings import COUNTER_BITS
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View
from footfall.vision.fusion.grey import grey_channel

MAX_BOXES = 16
_MOST_EVENTS = 200_000
PERSON, IGNORED = 1, -1
LEAST_VISIBLE = 0.45
"""A person is ignored once a crop or a shift leaves less than this share of their box."""


class Samples(NamedTuple):
    """Frames, and for each `MAX_BOXES` rows of left, top, right, bottom in cells, and a kind.

    The kind is `PERSON`, `IGNORED` for a region that may or may not be reported, or 0 if unused.
    """

    frames: NDArray[np.uint8]
    boxes: NDArray[np.float32]

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Moment(NamedTuple):
    """One window's events, with its people and ignore regions as `LABEL` arrays."""

    events: Events
    size: Size
    window_us: int
    boxes: NDArray[Any]
    ignore: NDArray[Any]
    grey: NDArray[np.uint8] | None = None


def plain_sample(moment: Moment, front_end: FrontEnd) -> Samples:
    """The frame that `detect` would make."""
    settings = Settings.of(front_end, moment.size, window_us=moment.window_us)
    return _sample(moment, front_end, settings)


def varied_sample(moment: Moment, front_end: FrontEnd, rng: Rng, *, crop: bool) -> Samples:
    """The frame from a sensor with other biases, behind other settings."""
    events, size = moment.events, moment.size
    view = View.of(size, roi=_crop(moment, front_end.grid, rng) if crop else None)
    noisy = rng.bernoulli(0.2)
    if rng.bernoulli(0.55):
        # Thinned and then drowned, a person leaves nothing to learn from.
        density = rng.log_uniform(0.5 if noisy else 0.14, 3)
        density = min(density, max(_MOST_EVENTS / (len(events) + 1), 1))
        draws = np.random.default_rng(rng.getrandbits(63)).random(len(events), np.float32)
        events = events[np.repeat(np.arange(len(events)), (draws + density).astype(np.intp))]
    if noisy:
        mixed = add_noise([events], size, shot_hz=rng.log_uniform(2, 8), seed=rng.getrandbits(63))
        events = Events.join(chunk for chunk, _ in mixed)
    usual = Settings.of(front_end, view)
    changes = {"window_us": moment.window_us}
    if rng.bernoulli(0.25):
        changes |= {"neighbours": 0, "refractory_us": 0}
    elif rng.bernoulli(0.25):
        # A first window is always a quiet one, and later ones need not be.
        changes |= {"neighbours": rng.randint(min(2, usual.neighbours), usual.neighbours)}
    if usual.count_shift and rng.bernoulli(0.3):
        changes |= {
            "count_shift": min(usual.count_shift + rng.choice([-1, -1, 1]), COUNTER_BITS - 1)
        }
    settings = Settings.of(front_end, view, **changes)
    return _sample(moment._replace(events=events), front_end, settings, drop_faint=True)


def _crop(moment: Moment, grid: Size, rng: Rng) -> Region:
    """A part of the sensor, of another shape, with a pixel for each cell and a person if any."""
    zoom, stretch = rng.uniform(0.65, 1), rng.log_uniform(0.85, 1.18)
    person = rng.choice(moment.boxes) if len(moment.boxes) else None
    spans = []
    for axis, (start, extent) in enumerate([("x", "w"), ("y", "h")]):
        side = moment.size[axis]
        length = min(max(round(side * zoom * stretch ** (1 - 2 * axis)), grid[axis]), side)
        first = rng.uniform(0, side - length)
        if person is not None:
            first = rng.uniform(person[start] + person[extent] - length, person[start])
        spans.append((min(max(round(first), 0), side - length), length))
    (x, width), (y, height) = spans
    return Region(x, y, width, height)


def _sample(
    moment: Moment, front_end: FrontEnd, settings: Settings, *, drop_faint: bool = False
) -> Samples:
    window = next(windows([moment.events], front_end, settings), None)
    frame = window.frame if window else np.zeros(front_end.frame[:3], np.uint8)
    roi, grid = settings.view.roi, front_end.grid
    if moment.grey is not None:
        bits = front_end.encoding.parts[-1].bits
        frame[-1] = grey_channel(moment.grey, settings.view, grid, bits)
    across, down = grid.width / roi.width, grid.height / roi.height
    rows: list[tuple[float, ...]] = []
    for labels, given in ((moment.boxes, PERSON), (moment.ignore, IGNORED)):
        for x, y, w, h in labels[["x", "y", "w", "h"]].tolist():
            left, top = max(x - roi.x, 0) * across, max(y - roi.y, 0) * down
            right = min(x + w - roi.x, roi.width) * across
            bottom = min(y + h - roi.y, roi.height) * down
            if right <= left or bottom <= top:
                continue
            clear = (right - left) * (bottom - top) >= LEAST_VISIBLE * w * across * h * down
            if drop_faint:
                cells = frame[:, int(top) : int(bottom) + 1, int(left) : int(right) + 1]
                clear &= np.count_nonzero(cells) >= 2 + (bottom - top) * 0.4
            rows.append((left, top, right, bottom, given if clear else IGNORED))
    if len(rows) > MAX_BOXES:
        # One region covers those for which there is no room, lest they be learnt as background.
        rest = np.array(rows[MAX_BOXES - 1 :])
        rows[MAX_BOXES - 1 :] = [(*rest[:, :2].min(axis=0), *rest[:, 2:4].max(axis=0), IGNORED)]
    boxes = np.zeros((1, MAX_BOXES, 5), np.float32)
    boxes[0, : len(rows)] = np.reshape(rows, (-1, 5))
    return Samples(frame[None], boxes)
