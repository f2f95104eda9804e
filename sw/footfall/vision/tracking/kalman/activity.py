"""What the events of a window say about a box."""

import math
from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.spec.view import View

Counts = NDArray[np.uint8]
"""A window's events on a coarse grid: `(rows, columns, polarity)`."""

_CELLS = 192
"""About this many cells span the longer side of the sensor."""

_MOST = 6
"""A cell of four pixels counts up to this, so that a hot pixel weighs no more than an edge."""

_REACH = 8
_TORSO = 0.6


def cell_pixels(view: View) -> int:
    return 1 << max(round(math.log2(max(view.sensor) / _CELLS)), 0)


def count_events(pieces: Iterable[Events], view: View) -> Counts:
    """The grid's axes are swapped if the view's are, so that people are upright on it."""
    shift, step = cell_pixels(view).bit_length() - 1, -1 if view.transpose else 1
    columns, rows = (((side - 1) >> shift) + 1 for side in view.sensor[::step])
    counts = np.zeros((rows, columns, 2), np.uint8)
    for events in pieces:
        x, y = (events.x, events.y)[::step]
        _count(x, y, events.p, shift, min(_MOST * 4**shift // 4, 255), counts)
    return counts


@njit(cache=True, nogil=True)
def _count(
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
    shift: int,
    most: int,
    counts: Counts,
) -> None:
    for i in range(len(x)):
        place = y[i] >> shift, x[i] >> shift, p[i]
        counts[place] += counts[place] < most


@njit(cache=True, nogil=True)
def blob(counts: Counts, cell: int, box: NDArray[np.float64]) -> NDArray[np.float64]:
    """The events in a centred box: how many to a cell, their mean x and y, and their deviations.

    The emptiest of three bands, the box and one on each side of it, is taken for noise.
    """
    x, y, w, h = box[0] / cell, box[1] / cell, box[2] / cell, box[3] / cell
    top, bottom = max(int(y - h / 2), 0), min(int(y + h / 2) + 1, counts.shape[0])
    # For each band, sums of 1, x, y, x² and y²: over its cells, and weighted by their events.
    cells, events = np.zeros((3, 5)), np.zeros((3, 5))
    for column in range(max(int(x - w), 0), min(int(x + w) + 1, counts.shape[1])):
        dx = column + 0.5 - x
        band = 1 if abs(dx) <= w / 2 else 0 if dx < 0 else 2
        for row in range(top, bottom, 2):
            dy, count = row + 0.5 - y, float(counts[row, column, 0]) + counts[row, column, 1]
            terms = (1.0, dx, dy, dx * dx, dy * dy)
            for k in range(5 if band == 1 else 1):
                cells[band, k] += terms[k]
                events[band, k] += terms[k] * count
    noise = math.inf
    for band in range(3):
        if cells[band, 0]:
            noise = min(noise, events[band, 0] / cells[band, 0])
    found, mass = np.zeros(5), events[1, 0] - noise * cells[1, 0]
    if mass > 1e-6:
        found[0] = mass / cells[1, 0]
        for axis in range(2):
            mean = (events[1, 1 + axis] - noise * cells[1, 1 + axis]) / mass
            square = (events[1, 3 + axis] - noise * cells[1, 3 + axis]) / mass
            found[1 + axis] = box[axis] + cell * mean
            found[3 + axis] = cell * math.sqrt(max(square - mean * mean, 0))
    return found


@njit(cache=True, nogil=True)
def flow(
    before: Counts, now: Counts, cell: int, box: NDArray[np.float64], upright: bool
) -> tuple[float, float, float]:
    """How far the events in a centred box have moved, in pixels, and how alike they are, 0 to 1.

    It climbs to the shift at which the two windows agree best. Of someone `upright` it looks at the
    head and torso alone, since legs swing.
    """
    x, y, w, h = box[0] / cell, box[1] / cell, box[2] / cell, box[3] / cell
    bottom = y + ((_TORSO if upright else 1) - 0.5) * h
    area = int(x - w / 2), int(y - h / 2), int(x + w / 2) + 1, int(bottom) + 1
    likeness = np.full((2 * _REACH + 3, 2 * _REACH + 3), -1.0)
    i = j = middle = _REACH + 1
    if not upright:
        # From above a step is long beside a body's pattern, so the nearest peak is often false.
        for shift in range(-_REACH + 2, _REACH, 2):
            for row, column in ((middle + shift, middle), (middle, middle + shift)):
                likeness[row, column] = _likeness(before, now, area, column - middle, row - middle)
                if likeness[row, column] > likeness[i, j]:
                    i, j = row, column
    for _ in range(2 * _REACH):
        start = i, j
        for di, dj in ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)):
            row, column = start[0] + di, start[1] + dj
            if likeness[row, column] < 0:
                likeness[row, column] = _likeness(before, now, area, column - middle, row - middle)
            if likeness[row, column] > likeness[i, j]:
                i, j = row, column
        if (i, j) == start:
            dx = j - middle + _vertex(likeness[i, j - 1], likeness[i, j], likeness[i, j + 1])
            dy = i - middle + _vertex(likeness[i - 1, j], likeness[i, j], likeness[i + 1, j])
            return dx * cell, dy * cell, likeness[i, j]
        if max(abs(i - middle), abs(j - middle)) > _REACH:
            break
    return 0.0, 0.0, 0.0


@njit(cache=True, nogil=True)
def _likeness(
    before: Counts, now: Counts, area: tuple[int, int, int, int], dx: int, dy: int
) -> float:
    """The correlation of an area of `now` with that of `before` which would have moved there."""
    rows, columns, _ = now.shape
    left, right = max(area[0], dx, 0), min(area[2], columns + dx, columns)
    cells = shared = old = new = old_sum = new_sum = np.int64(0)
    flat_before, flat_now = before.reshape(-1), now.reshape(-1)
    for row in range(max(area[1], dy, 0), min(area[3], rows + dy, rows)):
        a = flat_before[2 * ((row - dy) * columns + left - dx) :]
        b = flat_now[2 * (row * columns + left) :]
        for k in range(2 * (right - left)):
            shared += np.int64(a[k]) * b[k]
            old += np.int64(a[k]) * a[k]
            new += np.int64(b[k]) * b[k]
            old_sum, new_sum, cells = old_sum + np.int64(a[k]), new_sum + np.int64(b[k]), cells + 1
    covariance = cells * shared - old_sum * new_sum
    if covariance <= 0:
        return 0.0
    return covariance / math.sqrt(float(cells * old - old_sum**2) * (cells * new - new_sum**2))


@njit(cache=True, nogil=True)
def _vertex(left: float, middle: float, right: float) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    bend = 2 * middle - left - right
    return (right - left) / (2 * bend) if bend > 0 else 0.0
