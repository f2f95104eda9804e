"""Active cuboids of events, each described at several scales of space and time."""

from collections import deque

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import ndimage

from footfall.spec.window import Window

Floats = NDArray[np.float32]

SIDE = 8
"""A cuboid is so many cells a side, and one window long."""

MIN_DENSITY = 0.4
"""A cuboid is active if its frame values sum to this much for each cell."""

RADII = (1, 2)
"""The scales of space: so many cuboids to each side."""
SPANS = (2, 6)
"""The scales of time, in windows up to the latest."""

REACH_X, REACH_Y = 8, 5
"""The largest motion that is measured, in cells a window."""

_SHIFTS_X, _SHIFTS_Y = 2 * REACH_X + 1, 2 * REACH_Y + 1
_LEAST_ACROSS, _LEAST_DOWN = 0.7, 0.4
"""A shift counts by how far its match exceeds this share of the best. Someone who falls moves many
ways at once, so the histogram of motion downwards takes in more."""

FEATURES = _SHIFTS_X + _SHIFTS_Y
"""At each scale, the cumulative histograms of the motion across and then down."""
LENGTH = 3 + FEATURES * len(RADII) * len(SPANS)
"""A descriptor is the cuboid's column and row, its features, and its pace."""
_LEAST_TALL = 3
"""In cuboids. Anything shorter is taken for a part of something."""

_BY_AXIS = np.repeat((1, 1.5), (_SHIFTS_X, _SHIFTS_Y))
WEIGHTS = np.array([0.01, 0.1, *np.outer((0.5, 1) * len(SPANS), _BY_AXIS).flat, 120], "f4")
"""What each value counts in a distance. The small scale is noisy, as limbs swing through it."""


class Describer:
    """Takes the windows of one recording in order."""

    def __init__(self) -> None:
        self._earlier: deque[Window] = deque()
        self._sums: deque[Floats] = deque(maxlen=max(SPANS))

    def feed(self, window: Window) -> Floats:
        """A descriptor for each active cuboid. There are none until a motion can be measured."""
        earlier = self._earlier
        while earlier and earlier[0].t_end_us < window.t_start_us:
            earlier.popleft()
        earlier.append(window)
        if earlier[0].t_end_us != window.t_start_us:
            self._sums.clear()
            return np.empty((0, LENGTH), np.float32)
        before = np.pad(earlier[0].frame, ((0, 0), (REACH_Y, REACH_Y), (REACH_X, REACH_X)))
        self._sums.append(_shared_activity(window.frame, before))
        active = np.argwhere(self._sums[-1][..., -1] >= MIN_DENSITY * SIDE**2)
        history = list(self._sums)
        means = np.stack([sum(history[-span:]) / len(history[-span:]) for span in SPANS])
        found = _descriptors(means, active)
        found[:, -1] = _paces(found[:, -1 - FEATURES :][:, :_SHIFTS_X], means[0, ..., -1], active)
        return found


def _paces(across: Floats, activity: Floats, active: NDArray[np.intp]) -> Floats:
    """Each cuboid's speed in heights of what moves there, which is the same near and far."""
    busy = ndimage.maximum_filter1d(activity >= MIN_DENSITY * SIDE**2, 3, axis=1)
    busy[*active.T] = True
    runs, _ = ndimage.label(busy, [[0, 1, 0]] * 3)
    tall = np.bincount(runs.ravel())[runs[*active.T]].clip(_LEAST_TALL)
    # Where nothing matches the frame before, the histogram is empty.
    return np.abs((1 - across).sum(1) - REACH_X) * across[:, -1] / (tall * SIDE)


@njit(cache=True, nogil=True)
def _shared_activity(frame: NDArray[np.uint8], before: NDArray[np.uint8]) -> Floats:
    """For each cuboid, the activity that it shares with the padded frame before, at each shift.

    The last of its values is its own activity.
    """
    channels, height, width = frame.shape
    sums = np.zeros((-(-height // SIDE), -(-width // SIDE), _SHIFTS_Y * _SHIFTS_X + 1), np.float32)
    for channel in range(channels):
        for y in range(height):
            for x in range(width):
                value, own = frame[channel, y, x], sums[y // SIDE, x // SIDE]
                if value == 0:
                    continue
                own[-1] += value
                for down in range(_SHIFTS_Y):
                    for across in range(_SHIFTS_X):
                        earlier = before[channel, y + down, x + across]
                        own[down * _SHIFTS_X + across] += min(value, earlier)
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _descriptors(means: Floats, active: NDArray[np.intp]) -> Floats:
    rows, columns, values = means.shape[1:]
    found, total = np.empty((len(active), LENGTH), np.float32), np.empty(values, np.float32)
    for number in range(len(active)):
        row, column, at = active[number, 0], active[number, 1], 2
        found[number, 0], found[number, 1] = column, row
        for mean in means:
            for radius in RADII:
                total[:] = 0
                for y in range(max(row - radius, 0), min(row + radius + 1, rows)):
                    for x in range(max(column - radius, 0), min(column + radius + 1, columns)):
                        for n in range(values):
                            total[n] += mean[y, x, n]
                _features(total, found[number, at:])
                at += FEATURES
    return found


@njit(cache=True, nogil=True, fastmath=True)
def _features(total: Floats, features: Floats) -> None:
    """Cumulative, so that the distance between two histograms grows with that between motions."""
    best = total[:-1].max()
    features[:FEATURES] = 0
    for down in range(_SHIFTS_Y):
        for across in range(_SHIFTS_X):
            match = total[down * _SHIFTS_X + across]
            features[_SHIFTS_X - 1 - across] += max(match - _LEAST_ACROSS * best, 0)
            features[FEATURES - 1 - down] += max(match - _LEAST_DOWN * best, 0)
    for first, end in ((0, _SHIFTS_X), (_SHIFTS_X, FEATURES)):
        for n in range(first + 1, end):
            features[n] += features[n - 1]
        whole = max(features[end - 1], 1e-6)
        for n in range(first, end):
            features[n] /= whole
