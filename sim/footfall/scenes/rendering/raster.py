"""Anti-aliased, textured limbs and panels, drawn in log brightness.

Pixel `x`, `y` has its centre at `x + 0.5`, `y + 0.5`. Each routine also writes `who` into the owner
map wherever it hides enough of a pixel, and grows that person's row of `silhouettes`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.scenes.jit import f32, kernel
from footfall.scenes.materials.textures import STEPS_PER_LOG, STEPS_PER_TEXEL, ZERO
from footfall.scenes.rendering.stage import FACE, NONE, ROD

Vector = tuple[float, float, float]

_PERSON_CLAIMS = 0.08
"""A person owns a pixel that they only graze, since the edge is where their events are."""


class Canvas(NamedTuple):
    """The picture and its owner map, the textures, and the lens in pixels."""

    image: NDArray[np.float32]
    owner: NDArray[np.int16]
    silhouettes: NDArray[np.float64]
    texels: NDArray[np.uint8]
    layout: NDArray[np.int64]
    focal: float
    softness: float


class Warp(NamedTuple):
    """How far the parts of a photographed figure have moved, in shares of its panel's sides."""

    stride: float = 0.0
    """The legs, apart."""
    swing: float = 0.0
    """The legs, together."""
    lift: float = 0.0
    arms: float = 0.0
    lean: float = 0.0
    bob: float = 0.0
    creases: float = 0.0
    phase: float = 0.0


class Paint(NamedTuple):
    """What changes about a part's finish from one frame to the next."""

    level: float
    gain: float
    u: float
    v: float
    shade: float
    light: bool
    who: int
    warp: Warp


@kernel
def _texel(texels: NDArray[np.uint8], texture: tuple[int, int, int], u: Any, v: Any) -> Any:
    """Bilinear and wrapping. Unsigned indices spare numba its test for negative ones."""
    offset, width, height = texture
    left, top = np.floor(u), np.floor(v)
    across, down = u - left, v - top
    x0, x1 = int(left) & (width - 1), (int(left) + 1) & (width - 1)
    row0 = offset + (int(top) & (height - 1)) * width
    row1 = offset + ((int(top) + 1) & (height - 1)) * width
    a, b = f32(texels[np.uint64(row0 + x0)]), f32(texels[np.uint64(row0 + x1)])
    c, d = f32(texels[np.uint64(row1 + x0)]), f32(texels[np.uint64(row1 + x1)])
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return upper + (lower - upper) * down - f32(ZERO)


@kernel
def _texture(layout: NDArray[np.int64], number: int) -> tuple[int, int, int]:
    return layout[number, 0], layout[number, 1], layout[number, 2]


@kernel
def _pixels(low: float, high: float, count: int) -> tuple[int, int]:
    """The range of pixels whose centres lie between `low` and `high`."""
    return int(min(max(low + 0.5, 0.0), count)), int(min(max(high + 0.5, 0.0), count))


@kernel
def _grow(
    silhouettes: NDArray[np.float64], who: int, y: int, first: int, last: int, count: int
) -> None:
    """Add row `y` to a silhouette, which fills it from `first` to `last` and owns `count`."""
    if first <= last:
        silhouettes[who, 0] = min(silhouettes[who, 0], first)
        silhouettes[who, 1] = min(silhouettes[who, 1], y)
        silhouettes[who, 2] = max(silhouettes[who, 2], last + 1)
        silhouettes[who, 3] = max(silhouettes[who, 3], y + 1)
    silhouettes[who, 4] += count


@kernel
def _wave(turns: float) -> float:
    """Nearly a sine, at a fraction of the cost."""
    x = 2 * (turns - np.floor(turns)) - 1
    return 4 * x * (abs(x) - 1)


@kernel
def _warped(warp: Warp, u: float, v: float, pinned: bool) -> tuple[float, float]:
    """The place in a figure's texture that is now seen at `u`, `v`. `pinned` holds its edges."""
    side, legs, waist = 2 * u - 1, max(2 * v - 0.9, 0.0), 4 * v * (1 - v)
    # Each leg moves as a whole, so the sides meet in a narrow band.
    which = side / (abs(side) + 0.12)
    ripple = warp.creases * _wave(5 * v + 1.5 * u + warp.phase)
    du = legs * (warp.stride * which + warp.swing) + warp.lean * (1 - v) + ripple
    du += warp.arms * side * side * which * waist**2
    dv = warp.bob * (1 - 0.6 * v) + legs * warp.lift * which - 0.4 * warp.arms * side * waist**2
    dv += 0.3 * warp.creases * _wave(2.5 * u - 3 * v - warp.phase)
    if pinned:
        hold = (1 - side**4) * min(3 * waist, 1.0)
        du, dv = du * hold, dv * hold
    return min(max(u + du, 0.0), 1.0), min(max(v + dv, 0.0), 1.0)


@kernel
def draw_limb(
    canvas: Canvas, part: Any, paint: Paint, a: Vector, b: Vector, length_m: float
) -> None:
    """Draw between `a` and `b`, which are each x, y and a radius in pixels."""
    image, owner, texels, softness = canvas.image, canvas.owner, canvas.texels, canvas.softness
    (ax, ay, ra), (bx, by, rb) = a, b
    reach = max(ra, rb) + softness / 2
    length = math.hypot(bx - ax, by - ay)
    dx, dy = ((bx - ax) / length, (by - ay) / length) if length > 1e-3 else (0.0, 1.0)
    per_length, per_edge = 1 / max(length, 1e-3), 1 / softness
    # A foreshortened limb would squeeze its texture without bound.
    along_texels = part.texels_per_m_v * max(length_m, part.radius_a) / max(length, ra)
    across_texels = part.texels_per_m_u * part.radius_a / ra
    gain = paint.gain / STEPS_PER_LOG / max(1.0, 0.4 * across_texels)
    texture, flat = _texture(canvas.layout, part.texture), part.kind == ROD
    top, bottom = _pixels(min(ay, by) - reach, max(ay, by) + reach, image.shape[0])
    for y in range(top, bottom):
        py = y + 0.5 - ay
        low, high = min(ax, bx) - reach, max(ax, bx) + reach
        if abs(dy) > 0.05:
            middle = ax + py * dx / dy
            low, high = max(low, middle - reach / abs(dy)), min(high, middle + reach / abs(dy))
        left, right = _pixels(low, high, image.shape[1])
        first, last, claimed = image.shape[1], -1, 0
        for x in range(np.uint64(left), np.uint64(right)):
            px = x + 0.5 - ax
            along, across = px * dx + py * dy, px * dy - py * dx
            nearest = min(max(along, 0.0), length)
            radius = ra + (rb - ra) * nearest * per_length
            if flat:
                inside = min(radius - abs(across), along, length - along)
            else:
                inside = radius - math.sqrt(across * across + (along - nearest) ** 2)
            cover = min(inside * per_edge + 0.5, 2 * radius * per_edge, 1.0)
            if cover <= 0:
                continue
            side = across / (radius + 0.5)
            value = paint.level + paint.shade * side - abs(paint.shade) * side * side
            if gain != 0:
                u, v = paint.u + across * across_texels, paint.v + along * along_texels
                value += gain * _texel(texels, texture, f32(u), f32(v))
            if paint.light:
                image[y, x] += cover * value
            else:
                image[y, x] += cover * (value - image[y, x])
                if cover > (_PERSON_CLAIMS if paint.who else 0.5):
                    claimed += owner[y, x] != paint.who
                    owner[y, x] = paint.who
                if cover > 0.5:
                    first, last = min(first, int(x)), int(x)
        if paint.who:
            _grow(canvas.silhouettes, paint.who, y, first, last, claimed)


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _line(normal: Vector, scale: float, canvas: Canvas) -> Vector:
    """`scale` times the product of `normal` and a pixel's ray, as a linear function of x and y."""
    height, width = canvas.image.shape
    a, b = normal[0] * scale / canvas.focal, normal[1] * scale / canvas.focal
    return a, b, normal[2] * scale - a * width / 2 - b * height / 2


@kernel
def _edge(a: float, b: float, c: float, softness: float) -> Vector:
    """A line rescaled to give how much of a pixel lies on its positive side."""
    scale = 1 / (math.hypot(a, b) * softness + 1e-30)
    return a * scale, b * scale, c * scale + 0.5


@kernel
def draw_panel(
    canvas: Canvas, part: Any, paint: Paint, corner: Vector, across: Vector, down: Vector
) -> None:
    """Draw in perspective. The vectors are in the camera's frame, and may reach behind it."""
    image, owner, texels, softness = canvas.image, canvas.owner, canvas.texels, canvas.softness
    normal = _cross(across, down)
    volume = normal[0] * corner[0] + normal[1] * corner[1] + normal[2] * corner[2]
    if abs(volume) < 1e-12 or (part.kind == FACE and volume < 0):
        return
    # A pixel shows the point (U / W, V / W) of the unit square, and all three are linear in it.
    ux, uy, u0 = _line(_cross(down, corner), 1 / volume, canvas)
    vx, vy, v0 = _line(_cross(corner, across), 1 / volume, canvas)
    wx, wy, w0 = _line(normal, 1 / volume, canvas)
    edges = (
        _edge(ux, uy, u0, softness),
        _edge(vx, vy, v0, softness),
        _edge(wx - ux, wy - uy, w0 - u0, softness),
        _edge(wx - vx, wy - vy, w0 - v0, softness),
    )
    wide = f32(part.texels_per_m_u * math.sqrt(part.bx**2 + part.by**2 + part.bz**2))
    tall = f32(part.texels_per_m_v * math.sqrt(part.cx**2 + part.cy**2 + part.cz**2))
    texture, cut = _texture(canvas.layout, part.texture), part.outline != NONE
    outline = _texture(canvas.layout, max(part.outline, 0))
    cut_wide, cut_tall = f32(outline[1] - 1), f32(outline[2] - 1)
    gain, level = f32(paint.gain / STEPS_PER_LOG), f32(paint.level)
    zero, half, one = f32(0), f32(0.5), f32(1)
    us, vs, covers, gains, sharpness = np.empty((5, image.shape[1]), f32)
    for y in range(image.shape[0]):
        py, low, high = y + 0.5, 0.0, float(image.shape[1])
        for a, b, c in edges:
            if a > 1e-12:
                low = max(low, -(b * py + c) / a)
            elif a < -1e-12:
                high = min(high, -(b * py + c) / a)
            elif b * py + c <= 0:
                high = 0.0
        left, right = _pixels(low, high, image.shape[1])
        first, last, claimed = image.shape[1], -1, 0
        # The geometry has a loop of its own, which compiles to vector instructions.
        for x in range(np.uint64(left), np.uint64(right)):
            px, cover = f32(x) + half, one
            for a, b, c in edges:
                cover = min(cover, f32(a) * px + f32(b * py + c))
            depth = one / max(f32(wx) * px + f32(wy * py + w0), f32(1e-6))
            u = min(max((f32(ux) * px + f32(uy * py + u0)) * depth, zero), one)
            v = min(max((f32(vx) * px + f32(vy * py + v0)) * depth, zero), one)
            du = (abs(f32(ux) - u * f32(wx)) + abs(f32(uy) - u * f32(wy))) * depth
            dv = (abs(f32(vx) - v * f32(wx)) + abs(f32(vy) - v * f32(wy))) * depth
            us[x], vs[x], covers[x] = u, v, max(cover, zero)
            # Detail finer than a pixel fades, where it would otherwise alias.
            gains[x] = gain / max(one, f32(0.4) * max(du * wide, dv * tall))
            sharpness[x] = f32(2 / STEPS_PER_TEXEL / softness) / (du * cut_wide + dv * cut_tall)
        for x in range(np.uint64(left), np.uint64(right)):
            u, v, cover, value = us[x], vs[x], covers[x], level
            if part.warp != 0:
                moved = _warped(paint.warp, u, v, not cut)
                u, v = f32(moved[0]), f32(moved[1])
            if cut:
                inside = _texel(texels, outline, u * cut_wide, v * cut_tall)
                cover = min(cover, inside * max(sharpness[x], f32(1 / 200)) + half)
                if cover <= 0:
                    continue
            if gain != 0:
                u, v = f32(paint.u) + u * wide, f32(paint.v) + v * tall
                value += gains[x] * _texel(texels, texture, u, v)
            if paint.light:
                image[y, x] += cover * value
            else:
                image[y, x] += cover * (value - image[y, x])
                if cover > (_PERSON_CLAIMS if paint.who else 0.5):
                    claimed += owner[y, x] != paint.who
                    owner[y, x] = paint.who
                if cover > 0.5:
                    first, last = min(first, int(x)), int(x)
        if paint.who:
            _grow(canvas.silhouettes, paint.who, y, first, last, claimed)
