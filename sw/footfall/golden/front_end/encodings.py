"""Each encoding's channels, from the events of one window."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.spec import encodings as spec
from footfall.spec.front_end import TICK_US, neuron_ticks, surface_scale

Planes = NDArray[np.uint8]
Counts = NDArray[np.uint8]

_MOST = (1 << spec.COUNTER_BITS) - 1
_MAX_STEPS = 8
"""No code rises more often: a count has eight bits, and 255 tanh(n / 2) rounds to 255 at 7."""


class Piece(NamedTuple):
    """`StrideEvents` on the grid, and whether each is kept."""

    start_tick: int
    ticks: NDArray[np.uint16]
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    p: NDArray[np.uint8]
    kept: NDArray[np.bool_]


class Contents(NamedTuple):
    """A window's `counts` in each cell, and for timed parts its events.

    OFF and ON have a plane each if any part `counts_polarities`.
    """

    counts: Counts
    pieces: list[Piece]
    first_tick: int
    ticks: int


def is_timed(part: spec.Part) -> bool:
    surfaces = spec.ActiveSurface | spec.SuppressedSurface
    return isinstance(part, surfaces | spec.IntegrateAndFire | spec.Voxels | spec.Integral)


def counts_polarities(part: spec.Part) -> bool:
    return isinstance(part, spec.PolarityFusion) or (part.polarities and not is_timed(part))


@lru_cache(maxsize=16)
def _code_steps(part: spec.LogCount | spec.Frequency, count_shift: int) -> NDArray[np.uint8]:
    """The counts above which the code rises, and by how much."""
    rises = np.diff(np.array(part.codes)[np.arange(_MOST + 1) >> count_shift])
    above = np.argsort(rises == 0, kind="stable")[:_MAX_STEPS]
    return np.array([above, rises[above]], np.uint8)


class EncodingModel:
    """One part of a frame. Only a blended integral remembers the window before."""

    def __init__(self, part: spec.Part, grid: Size, count_shift: int) -> None:
        self._part = part
        self._shape = (2 if part.polarities else 1, grid.height, grid.width)
        self._before: NDArray[np.float32] | None = None
        if isinstance(part, spec.LogCount | spec.Frequency):
            self._steps = _code_steps(part, count_shift)

    def planes(self, window: Contents) -> Planes:
        part, shape, folded = self._part, self._shape, partial(self._folded, window)
        match part:
            case spec.IntegrateAndFire():
                _, spikes = folded(_fire, np.zeros((2, *shape), np.uint16), *neuron_ticks(part))
                return _coded(spikes.astype(np.uint8), self._steps)
            case spec.Voxels():
                sums = np.zeros((part.bins + 1, *shape), np.uint32)
                folded(_share, sums, ((part.bins - 1) << 24) // window.ticks)
                return _coded(_rounded(sums[:-1].reshape(-1, *shape[1:])), self._steps)
            case spec.LogCount() | spec.Frequency():
                return _coded(self._counts(window), self._steps)
            case spec.ActiveSurface():
                places = spec.SURFACE_FRACTION_BITS + 8 - part.bits
                return folded(
                    _stamp, np.zeros(shape, np.uint8), surface_scale(window.ticks), places
                )
            case spec.SuppressedSurface():
                state = np.zeros((2, shape[0], *(n + 2 * part.radius for n in shape[1:])), np.int32)
                folded(_suppress, state, part.radius, -(-part.period_us // TICK_US))
                due, depth = state[:, :, part.radius :, part.radius :][:, :, : shape[1], : shape[2]]
                return (np.maximum(part.top - depth, 1) * (due > 0)).astype(np.uint8)
            case spec.Integral():
                decay = np.exp(np.arange(-window.ticks, 0) * TICK_US / part.decay_us)
                weights = np.stack([-decay, decay], axis=1).astype(np.float32)
                image = self._smoothed(part, folded(_sum, np.zeros(shape[1:], np.float32), weights))
                return _sides(image, part.gain, shape[0], part.top)
            case spec.PolarityFusion():
                lead = window.counts[1].astype(np.float32) - window.counts[0]
                return _sides(lead * (np.abs(lead) > part.threshold), part.top, shape[0], part.top)
            case spec.Density():
                counts = self._counts(window).astype(np.uint16)
                counts = counts - counts.min()
                return (counts * part.top // max(counts.max(), 1)).astype(np.uint8)
        return np.zeros(shape, np.uint8)

    def _folded(
        self, window: Contents, kernel: Callable[..., None], state: NDArray[Any], *settings: Any
    ) -> NDArray[Any]:
        """The state after `kernel` has taken each of the window's pieces."""
        for piece in window.pieces:
            offset = piece.start_tick - window.first_tick
            kernel(piece[1:], offset, np.uint8(self._part.polarities), state, *settings)
        return state

    def _counts(self, window: Contents) -> Counts:
        counts = window.counts
        if len(counts) == self._shape[0]:
            return counts
        return counts[:1] + np.minimum(counts[1:], _MOST - counts[:1])

    def _smoothed(self, part: spec.Integral, image: NDArray[np.float32]) -> NDArray[np.float32]:
        if part.sigma:
            from scipy.ndimage import gaussian_filter

            image = gaussian_filter(image, part.sigma, mode="constant")
        if self._before is not None and part.blend < 1:
            image = part.blend * image + (1 - part.blend) * self._before
        self._before = image
        return image


_kernel = numba.njit(cache=True, nogil=True)
_in_registers: Any = to_fixed_tuple
_Array = NDArray[Any]
_Columns = tuple[_Array, ...]


@_kernel
def _coded(counts: Counts, steps: Planes) -> Planes:
    """A code rises at a few counts only. Comparing with those vectorises; a look-up does not."""
    values = np.empty(counts.shape, np.uint8)
    given, found = counts.ravel(), values.ravel()
    above, rises = _in_registers(steps[0], _MAX_STEPS), _in_registers(steps[1], _MAX_STEPS)
    for i in range(len(given)):
        value = np.uint8(0)
        for step in range(_MAX_STEPS):
            value = np.uint8(value + (rises[step] if given[i] > above[step] else np.uint8(0)))
        found[i] = value
    return values


@_kernel
def _rounded(sums: NDArray[np.uint32]) -> Counts:
    counts = np.empty(sums.shape, np.uint8)
    given, found = sums.ravel(), counts.ravel()
    for i in range(len(given)):
        found[i] = min(np.uint32(given[i] + np.uint32(128)) >> np.uint32(8), np.uint32(_MOST))
    return counts


@_kernel
def _sides(image: NDArray[np.float32], gain: float, channels: int, top: int) -> Planes:
    """The negative side and the positive one, or in one channel the magnitude."""
    planes = np.zeros((channels, *image.shape), np.uint8)
    values, negative, positive = image.ravel(), planes[0].ravel(), planes[-1].ravel()
    for sign, side in ((np.float32(-gain), negative), (np.float32(gain), positive)):
        for i in range(len(values)):
            level: Any = np.int32(np.rint(values[i] * sign))
            side[i] += np.uint8(min(max(level, 0), top))
    return planes


# Each of these takes a `Piece`'s columns, the ticks from the window's start to the piece's, a mask
# for the polarity, and its state.


@_kernel
def _stamp(piece: _Columns, start: int, on: int, surface: _Array, scale: int, places: int) -> None:
    """Times only rise, so the greatest value is the latest."""
    t, x, y, p, keep = piece
    cells, indices = surface.ravel(), _cell_indices(x, y, p, on, surface.shape)
    values = np.empty(len(t), np.uint8)
    for i in range(len(t)):
        values[i] = (np.uint32(t[i] + start) * np.uint32(scale) >> np.uint32(places)) * keep[i]
    for i in range(len(t)):
        cells[indices[i]] = max(cells[indices[i]], values[i])


@_kernel
def _fire(piece: _Columns, start: int, on: int, state: _Array, step: int, threshold: int) -> None:
    """A potential is held as the tick at which it will have leaked away."""
    t, x, y, p, keep = piece
    empty_at, spikes = state[0].ravel(), state[1].ravel()
    for i, cell in enumerate(_cell_indices(x, y, p, on, state[0].shape)):
        now = t[i] + start
        potential = max(empty_at[cell] - now, 0) + step * keep[i]
        fires = potential > threshold
        empty_at[cell] = (now + potential) * (not fires)
        spikes[cell] += fires & (spikes[cell] < _MOST)


@_kernel
def _share(piece: _Columns, start: int, on: int, sums: _Array, scale: int) -> None:
    """Sums are in 256ths of an event, and stop far above what a code can show."""
    t, x, y, p, keep = piece
    cells, plane = sums.ravel(), np.uint32(sums[0].size)
    indices, later = _cell_indices(x, y, p, on, sums[0].shape), np.empty(len(t), np.uint16)
    for i in range(len(t)):
        place = np.uint32(np.uint32(t[i] + start) * np.uint32(scale)) >> np.uint32(16)
        indices[i] += np.uint32(place >> np.uint32(8)) * plane
        later[i] = (place & 255) * keep[i]
    for i in range(len(t)):
        first, second = indices[i], indices[i] + plane
        cells[first] = min(cells[first] + 256 * keep[i] - later[i], 1 << 30)
        cells[second] = min(cells[second] + later[i], 1 << 30)


@_kernel
def _suppress(
    piece: _Columns, start: int, on: int, state: _Array, radius: int, period: int
) -> None:
    """`due` is one more than the tick from which a cell may stamp again, or 0 if it never has."""
    t, x, y, p, keep = piece
    due, depth = state[0], state[1]
    for i in np.flatnonzero(keep):
        plane, cell = p[i] & on, (p[i] & on, y[i] + radius, x[i] + radius)
        if t[i] + start + 1 >= due[cell]:
            due[cell] = t[i] + start + 1 + period
            for row in range(y[i], y[i] + 2 * radius + 1):
                for column in range(x[i], x[i] + 2 * radius + 1):
                    depth[plane, row, column] += 1
        depth[cell] = 0


@_kernel
def _sum(piece: _Columns, start: int, on: int, image: _Array, weights: _Array) -> None:
    t, x, y, p, keep = piece
    cells, table = image.ravel(), weights.ravel()
    for i, cell in enumerate(_cell_indices(x, y, p, 0, (1, *image.shape))):
        cells[cell] += table[np.uint64(2 * (t[i] + start) + (p[i] & 1))] * np.float32(keep[i])


@_kernel
def _cell_indices(
    x: _Array, y: _Array, p: _Array, on: int, shape: tuple[int, ...]
) -> NDArray[np.uint32]:
    indices, height, width = np.empty(len(x), np.uint32), np.uint32(shape[1]), np.uint32(shape[2])
    for i in range(len(x)):
        indices[i] = (np.uint32(p[i] & on) * height + np.uint32(y[i])) * width + np.uint32(x[i])
    return indices
