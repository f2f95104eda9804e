"""Frames to learn from: labelled windows, seen in many ways through the golden front end."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.golden.front_end.chain import windows
from footfall.models.data.bodies import WHOLE
from footfall.scenes.labelling import Support
from footfall.scenes.noise import add_noise, haze
from footfall.scenes.rng import Rng
from footfall.spec.body import MASK
from footfall.spec.encodings import COUNTER_BITS
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View
from footfall.vision.fusion.grey import grey_channel

MAX_BOXES = 16
HIDDEN = -1.0
"""In place of the evidence for a person who is to be ignored however many events they make."""
LEAST_VISIBLE = 0.45
"""A person is ignored once a crop or a shift leaves less than this share of their box."""

_MOST_EVENTS = 200_000
_ORIGIN = Events.of([0], [0], [0], [0])


class Clip(NamedTuple):
    """Frames that follow each other, or a single one.

    Each has `MAX_BOXES` rows of left, top, right and bottom in cells, and the evidence for that
    person in that frame (see `scenes.labelling`). A person keeps their row. Unused rows are zero.
    For a network that gives bodies, a row goes on with the person's `body_targets`.
    """

    frames: NDArray[np.uint8]
    boxes: NDArray[np.float32]


class Moment(NamedTuple):
    """One window's events from time zero, with its people and ignore regions as `LABEL` arrays."""

    events: Events
    size: Size
    window_us: int
    boxes: NDArray[Any]
    ignore: NDArray[Any]
    grey: NDArray[np.uint8] | None = None
    support: Mapping[int, Support] | None = None
    """By track, where the simulator knows it. Otherwise a box's evidence is the cells that fire."""
    bodies: Mapping[int, NDArray[np.float32]] | None = None
    """For a network that gives bodies, the `body_targets` of each track that has any."""


class _Sensing(NamedTuple):
    """How a sensor with other biases would differ."""

    density: float = 1.0
    noise_hz: float = 0.0


def plain_clip(moments: Sequence[Moment], front_end: FrontEnd) -> Clip:
    """The frames that `detect` would make."""
    settings = Settings.of(front_end, moments[0].size, window_us=moments[0].window_us)
    return _clip(moments, _joined(moments), front_end, settings, _Sensing())


def varied_clip(moments: Sequence[Moment], front_end: FrontEnd, rng: Rng, *, crop: bool) -> Clip:
    """The frames from a sensor with other biases, behind other settings."""
    events, size = _joined(moments), moments[0].size
    view = View.of(size, roi=_crop(rng.choice(moments), front_end.grid, rng) if crop else None)
    density, noise_hz = 1.0, rng.log_uniform(1.5, 8) * rng.bernoulli(0.18)
    if rng.bernoulli(0.5):
        # Thinned and then drowned, a person leaves nothing to learn from.
        density = rng.log_uniform(0.5 if noise_hz else 0.14, 3)
        density = min(density, max(_MOST_EVENTS * len(moments) / (len(events) + 1), 1))
        draws = np.random.default_rng(rng.getrandbits(63)).random(len(events), np.float32)
        events = events[np.repeat(np.arange(len(events)), (draws + density).astype(np.intp))]
    if rng.bernoulli(0.33):
        draw, span_us = (
            np.random.default_rng(rng.getrandbits(63)),
            len(moments) * moments[0].window_us,
        )
        events = Events.join(
            [events, *(haze(size, span_us, draw) for _ in range(rng.randint(1, 3)))]
        )
        events = events[np.argsort(events.t, kind="stable")]
    if noise_hz:
        mixed = add_noise([events], size, shot_hz=noise_hz, seed=rng.getrandbits(63))
        events = Events.join(chunk for chunk, _ in mixed)
    usual = Settings.of(front_end, view)
    changes = {"window_us": moments[0].window_us}
    if rng.bernoulli(0.12):
        changes |= {"neighbours": 0, "refractory_us": 0}
    elif len(moments) == 1 and rng.bernoulli(0.25):
        # A first window is always a quiet one, and later ones need not be.
        changes |= {"neighbours": rng.randint(min(2, usual.neighbours), usual.neighbours)}
    if usual.count_shift and rng.bernoulli(0.3):
        shift = usual.count_shift + rng.choice([-1, -1, 1])
        changes |= {"count_shift": min(shift, COUNTER_BITS - 1)}
    settings = Settings.of(front_end, view, **changes)
    return _clip(moments, events, front_end, settings, _Sensing(density, noise_hz))


def _joined(moments: Sequence[Moment]) -> Events:
    return Events.join(
        Events(each.events.t + number * each.window_us, each.events.x, each.events.y, each.events.p)
        for number, each in enumerate(moments)
    )


def _crop(moment: Moment, grid: Size, rng: Rng) -> Region:
    """A part of the sensor, of another shape, with a pixel for each cell and a person if any."""
    zoom, stretch = rng.uniform(0.62, 1), rng.log_uniform(0.85, 1.18)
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


def _clip(
    moments: Sequence[Moment],
    events: Events,
    front_end: FrontEnd,
    settings: Settings,
    sensing: _Sensing,
) -> Clip:
    frames = np.zeros((len(moments), *front_end.frame[:3]), np.uint8)
    # Windows start at the first event.
    for window in windows([_ORIGIN, events], front_end, settings):
        frames[window.t_start_us // settings.window_us] = window.frame
    width = 5 if moments[0].bodies is None else 5 + MASK.stop
    boxes = np.zeros((len(moments), MAX_BOXES, width), np.float32)
    slots: dict[int, int] = {}
    for moment, frame, rows in zip(moments, frames, boxes, strict=True):
        if moment.grey is not None:
            bits = front_end.encoding.parts[-1].bits
            frame[-1] = grey_channel(moment.grey, settings.view, front_end.grid, bits)
        for number, (track, row) in enumerate(_rows(moment, frame, settings.view.roi, sensing)):
            slot = slots.setdefault(track if len(moments) > 1 else number, len(slots))
            if slot >= MAX_BOXES - 1:
                # One region covers those without a row, lest they pass for background.
                slot, other = MAX_BOXES - 1, rows[-1] if rows[-1].any() else row
                row = (*np.minimum(row[:2], other[:2]), *np.maximum(row[2:4], other[2:4]), HIDDEN)
            rows[slot] = (*row, *[np.nan] * (width - len(row)))
    return Clip(frames, boxes)


def _rows(
    moment: Moment, frame: NDArray[np.uint8], roi: Region, sensing: _Sensing
) -> list[tuple[int, tuple[float, ...]]]:
    """The track and the row of each box that is in the region."""
    across, down = frame.shape[2] / roi.width, frame.shape[1] / roi.height
    rows: list[tuple[int, tuple[float, ...]]] = []
    for labels, plain in ((moment.boxes, True), (moment.ignore, False)):
        for x, y, w, h, track in labels[["x", "y", "w", "h", "track_id"]].tolist():
            left, top = max(x - roi.x, 0) * across, max(y - roi.y, 0) * down
            right = min(x + w - roi.x, roi.width) * across
            bottom = min(y + h - roi.y, roi.height) * down
            if right <= left or bottom <= top:
                continue
            # The filters may have erased what the sensor saw.
            cells = frame[:, int(top) : int(bottom) + 1, int(left) : int(right) + 1]
            evidence = np.count_nonzero(cells) / (2 + (bottom - top) * 0.4)
            clear = plain
            if moment.support is not None and (clear := track in moment.support):
                own, noise, clutter = np.multiply(moment.support[track], sensing.density)
                noise += sensing.noise_hz * w * h * moment.window_us / 1e6
                support = Support(own, noise, clutter)
                evidence = min(evidence, support.evidence(h / moment.size.height, w / h))
            area = (right - left) * (bottom - top)
            clear &= area >= LEAST_VISIBLE * w * across * h * down
            whole = area >= WHOLE * w * across * h * down
            body = moment.bodies.get(track, ()) if moment.bodies and whole else ()
            rows.append((track, (left, top, right, bottom, evidence if clear else HIDDEN, *body)))
    return rows
