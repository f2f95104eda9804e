"""3x3 convolutions by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), to train faster on a CPU.

A tile of 4x4 outputs takes 36 products for each pair of channels, where the direct way takes 144.
PyTorch has no such kernel for the backward pass. Maps are channels last throughout.
"""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

_LEAST_CHANNELS = 32
"""With fewer, the transforms cost more than they save."""
_VALUES_AT_ONCE = 200_000
_TILE, _PATCH = 4, 6
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_B_TRANSPOSED = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_A = ((1, 0, 0, 0), (1, 1, 1, 1), (1, -1, 1, -1), (1, 2, 4, 8), (1, -2, 4, -8), (0, 0, 0, 1))

Array = NDArray[np.float32]
Matrix = tuple[tuple[int, ...], ...]
"""In tuples, whose lengths numba knows when it compiles, so that it unrolls the sums."""


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int, step: float = 0
) -> Tensor:
    """PyTorch's `conv2d`, up to the rounding of floats.

    Sums that are known to be multiples of a `step` are exact, so that ties round as on the chip.
    """
    suited = weight.shape[2:] == (3, 3) and stride == padding == 1
    suited &= min(weight.shape[:2]) >= _LEAST_CHANNELS and x.dtype == torch.float32 and x.is_cpu
    if not suited or torch.is_autocast_enabled("cpu"):
        return functional.conv2d(x, weight, bias, stride, padding)
    filters = (torch.kron(_G, _G) @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(
        _PATCH**2, weight.shape[1], -1
    )
    y = _Winograd.apply(x.permute(0, 2, 3, 1), filters, step).permute(0, 3, 1, 2)
    return y if bias is None else y + bias[:, None, None]


class _Winograd(torch.autograd.Function):
    """A few maps at a time, so that their tiles stay in the cache."""

    @staticmethod
    def forward(context: Any, x: Tensor, filters: Tensor, step: float) -> Tensor:
        context.save_for_backward(x, filters)
        y, count = x.new_zeros(*x.shape[:3], filters.shape[2]), _maps_at_once(x)
        for maps, out in zip(x.split(count), y.split(count), strict=True):
            _add_tiles(torch.bmm(_to_tiles(maps, _B_TRANSPOSED), filters), _A, out)
            if step:
                out.div_(step).round_().mul_(step)
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, filters), (dy,) = context.saved_tensors, gradients
        dx, d_filters, count = x.new_zeros(x.shape), torch.zeros_like(filters), _maps_at_once(x)
        backwards = filters.mT.contiguous()
        for maps, d_out, d_in in zip(x.split(count), dy.split(count), dx.split(count), strict=True):
            tiles = _to_tiles(d_out, _A)
            _add_tiles(torch.bmm(tiles, backwards), _B_TRANSPOSED, d_in)
            d_filters.baddbmm_(_to_tiles(maps, _B_TRANSPOSED).mT, tiles)
        return dx, d_filters, None


def _maps_at_once(maps: Tensor) -> int:
    return max(_VALUES_AT_ONCE // maps[0].numel(), 1)


def _to_tiles(maps: Tensor, matrix: Matrix) -> Tensor:
    """`matrix @ patch @ matrix.T` for every patch, as `(36, tiles, channels)`."""
    count, height, width, channels = maps.shape
    tiles = maps.new_empty(_PATCH**2, count * -(-height // _TILE) * -(-width // _TILE), channels)
    _expand(maps.detach().contiguous().flatten(2).numpy(), tiles.numpy(), matrix)
    return tiles


def _add_tiles(tiles: Tensor, matrix: Matrix, maps: Tensor) -> None:
    """The transpose of `_to_tiles`, added to `maps`."""
    _collapse(tiles.numpy(), maps.flatten(2).numpy(), tuple(zip(*matrix, strict=True)))


@numba.njit(cache=True, fastmath=True, inline="always")
def _mix(
    row: tuple[int, ...],
    source: Array,
    at: int,
    step: int,
    out: Array,
    to: int,
    count: int,
    add: bool,
) -> None:
    """Weigh runs of `source` that are `step` apart by `row`, into the run of `out` at `to`."""
    for n in range(np.uint64(count)):
        total = out[np.uint64(to) + n] if add else np.float32(0)
        for k in range(len(row)):
            total += np.float32(row[k]) * source[np.uint64(at + k * step) + n]
        out[np.uint64(to) + n] = total


@numba.njit(cache=True, fastmath=True)
def _expand(maps: Array, tiles: Array, matrix: Matrix) -> None:
    (count, height, line), channels, side = maps.shape, tiles.shape[2], len(matrix[0])
    margin, across = (side - _TILE) // 2, -(-line // (channels * _TILE))
    pitch = (across * _TILE + 2) * channels
    padded, mixed = np.zeros(side * pitch, np.float32), np.empty(pitch, np.float32)
    flat, plane, first = tiles.reshape(-1), tiles[0].size, 0
    for image in range(count):
        for top in range(-margin, height - margin, _TILE):
            for row in range(side):
                inside, start = 0 <= top + row < height, row * pitch + margin * channels
                source, target = maps[image, (top + row) * inside], padded[start:]
                for n in range(line):
                    target[n] = source[n] * np.float32(inside)
            for i in range(_PATCH):
                _mix(matrix[i], padded, 0, pitch, mixed, 0, pitch, False)
                for j in range(_PATCH):
                    for tile in range(across):
                        at, to = tile * _TILE * channels, (i * _PATCH + j) * plane + first
                        _mix(
                            matrix[j],
                            mixed,
                            at,
                            channels,
                            flat,
                            to + tile * channels,
                            channels,
                            False,
                        )
            first += across * channels


@numba.njit(cache=True, fastmath=True)
def _collapse(tiles: Array, maps: Array, matrix: Matrix) -> None:
    (count, height, line), channels, side = maps.shape, tiles.shape[2], len(matrix)
    margin, across = (side - _TILE) // 2, -(-line // (channels * _TILE))
    pitch = (across * _TILE + 2) * channels
    mixed, flat, plane = np.empty(_PATCH * pitch, np.float32), tiles.reshape(-1), tiles[0].size
    first = 0
    for image in range(count):
        for top in range(-margin, height - margin, _TILE):
            mixed[:] = 0
            for i in range(_PATCH):
                for j in range(side):
                    for tile in range(across):
                        at = i * _PATCH * plane + first + tile * channels
                        to = i * pitch + (tile * _TILE + j) * channels
                        _mix(matrix[j], flat, at, plane, mixed, to, channels, True)
            for row in range(max(-top, 0), min(side, height - top)):
                _mix(
                    matrix[row],
                    mixed,
                    margin * channels,
                    pitch,
                    maps[image, top + row],
                    0,
                    line,
                    True,
                )
            first += across * channels
