"""Pictures between two frames of a video, along their optical flow.

A cross-fade would have a moving person vanish in one place and appear in another, and the events
would show two people.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from footfall.scenes.jit import f32, kernel

Plane = NDArray[np.float32]

_COARSEST_SIDE = 24
_FINEST_PIXELS = 120_000
_WINDOW = 7
_STIFFNESS = 2e-3
"""A squared gradient below which the flow stays as it was, so that noise does not move it."""


def optical_flow(first: Plane, second: Plane) -> Plane:
    """The motion in pixels as seen halfway, `(2, height, width)`: pyramidal Lucas-Kanade."""
    pyramid = [(first, second)]
    while min(pyramid[-1][0].shape) >= 2 * _COARSEST_SIDE:
        pyramid.append((_halved(pyramid[-1][0]), _halved(pyramid[-1][1])))
    flow = np.zeros((2, *pyramid[-1][0].shape), np.float32)
    for a, b in reversed(pyramid):
        if flow.shape[1:] != a.shape:
            flow = _doubled(flow, a.shape)
        for _ in range(3 if a.size <= _FINEST_PIXELS else 0):
            flow = _refined(flow, _warp(a, flow, -0.5), _warp(b, flow, 0.5))
    return flow


def between(first: Plane, second: Plane, flow: Plane, share: float) -> Plane:
    """The picture `share` of the way from `first` to `second`."""
    earlier, later = _warp(first, flow, -share), _warp(second, flow, 1 - share)
    return earlier + f32(share) * (later - earlier)


def _halved(plane: Plane) -> Plane:
    even = plane[: len(plane) // 2 * 2, : plane.shape[1] // 2 * 2]
    return (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2]) / f32(4)


def _doubled(flow: Plane, shape: tuple[int, ...]) -> Plane:
    twice = (2 * flow).repeat(2, axis=1).repeat(2, axis=2)
    return np.pad(twice, ((0, 0), (0, shape[0] % 2), (0, shape[1] % 2)), mode="edge")


def _refined(flow: Plane, a: Plane, b: Plane) -> Plane:
    dy, dx = np.gradient((a + b) / 2)
    # Each pixel's own flow is linearised away, so that a window solves for one whole motion.
    change = dx * flow[0] + dy * flow[1] + a - b
    products = np.stack([dx * dx, dx * dy, dy * dy, dx * change, dy * change, *flow])
    xx, xy, yy, xt, yt, u, v = ndimage.uniform_filter(products, (1, _WINDOW, _WINDOW))
    xx, yy, xt, yt = xx + _STIFFNESS, yy + _STIFFNESS, xt + _STIFFNESS * u, yt + _STIFFNESS * v
    return np.stack([yy * xt - xy * yt, xx * yt - xy * xt]) / (xx * yy - xy * xy)


@kernel
def _warp(plane: Plane, flow: Plane, share: float) -> Plane:
    height, width = plane.shape
    warped = np.empty_like(plane)
    for y in range(height):
        for x in range(width):
            u = min(max(f32(x) + f32(share) * flow[0, y, x], f32(0)), f32(width - 1.001))
            v = min(max(f32(y) + f32(share) * flow[1, y, x], f32(0)), f32(height - 1.001))
            left, top = np.uint32(u), np.uint32(v)
            right, bottom = np.uint32(left + 1), np.uint32(top + 1)
            across, down = u - f32(left), v - f32(top)
            upper = plane[top, left] + (plane[top, right] - plane[top, left]) * across
            lower = plane[bottom, left] + (plane[bottom, right] - plane[bottom, left]) * across
            warped[y, x] = upper + (lower - upper) * down
    return warped
