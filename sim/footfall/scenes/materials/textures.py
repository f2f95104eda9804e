"""Procedural surfaces and outlines, so that a scene needs no data files.

A surface is log brightness about a mean of zero. An outline is a signed distance, which gives a
clean edge at any magnification. Both are stored as bytes, with sides that are powers of two.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from footfall.scenes.rng import Rng

ZERO = 128
STEPS_PER_LOG = 32
STEPS_PER_TEXEL = 8
SIDE = 256
OUTLINE_SIDE = 128

Picture = NDArray[np.floating]


class Texture(NamedTuple):
    """Texels, the group that they are picked from, and the true width over the height."""

    group: str
    texels: NDArray[np.uint8]
    aspect: float = 1.0


def surface(group: str, log_brightness: Picture, aspect: float = 1.0) -> Texture:
    return Texture(group, _bytes((log_brightness - log_brightness.mean()) * STEPS_PER_LOG), aspect)


def outline(group: str, inside: NDArray[np.bool_]) -> Texture:
    padded = np.pad(inside, 1)
    distance = np.where(
        padded,
        ndimage.distance_transform_edt(padded) - 0.5,
        0.5 - ndimage.distance_transform_edt(~padded),
    )
    return Texture(group, _bytes(distance[1:-1, 1:-1] * STEPS_PER_TEXEL))


def procedural_textures(rng: Rng, rounds: int) -> Iterator[Texture]:
    """Each kind of surface and outline, `rounds` times over."""
    surfaces: list[tuple[str, Callable[[Rng], Picture]]] = [
        ("natural", _fractal),
        ("natural", _patches),
        ("natural", _leaves),
        ("natural", _twigs),
        ("facade", _facade),
        ("built", _furniture),
        ("built", _masonry),
        ("built", _slats),
        ("folds", _folds),
        ("folds", _folds),
        ("print", _print),
    ]
    y, x = np.mgrid[-1 : 1 : OUTLINE_SIDE * 1j, -1 : 1 : OUTLINE_SIDE * 1j]
    yield outline("disc", np.hypot(x, y) < 0.98)
    for _ in range(rounds):
        for group, make in surfaces:
            yield surface(group, _unit(make(rng)))
        radius = np.hypot(x, y)
        yield outline("ring", (radius < 0.98) & (radius > rng.uniform(0.6, 0.92)))
        yield outline("blob", radius + 0.17 * _noise(rng, 2.2, side=OUTLINE_SIDE) < 0.7)
        foliage = _noise(rng, rng.uniform(0.7, 1.2), side=OUTLINE_SIDE)
        yield outline("bush", radius**2 + 0.3 * foliage < 0.55)
        bars, rails = rng.randint(4, 16), rng.choice([1, 2, 3, 8])
        fence = (x * bars / 2 % 1 < rng.uniform(0.15, 0.5)) | (y * rails / 2 % 1 < 0.03 * rails)
        yield outline("fence", fence)
        ridge = _noise(rng, rng.uniform(1.2, 2), side=OUTLINE_SIDE)[0]
        if rng.bernoulli(0.5):
            ridge = np.repeat(ridge[::8], 8)
        yield outline("skyline", y > 0.3 * (ridge - ridge.mean()) - 0.2)


def _bytes(values: Picture) -> NDArray[np.uint8]:
    return np.clip(np.rint(values + ZERO), 0, 255).astype(np.uint8)


def _unit(picture: Picture) -> Picture:
    return (picture - picture.mean()) / (picture.std() + 1e-6)


def _noise(
    rng: Rng, slope: float, stretch: float = 1.0, *, side: int = SIDE, waves: float = 2
) -> Picture:
    """Noise that tiles, with amplitudes that fall by the power `slope` beyond `waves` a side."""
    white = np.random.default_rng(rng.getrandbits(64)).standard_normal((side, side), np.float32)
    frequency = np.hypot(np.fft.fftfreq(side)[:, None] * stretch, np.fft.rfftfreq(side))
    shape = ((frequency + waves / side) ** -slope).astype(np.float32)
    return _unit(np.fft.irfft2(np.fft.rfft2(white) * shape))


def _canvas(rng: Rng) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    # Twice the size, for smooth edges once reduced.
    image = Image.new("L", (2 * SIDE, 2 * SIDE), rng.randint(60, 200))
    return image, ImageDraw.Draw(image)


def _weathered(rng: Rng, image: Image.Image) -> Picture:
    picture = _unit(np.asarray(image.reduce(2), np.float32))
    return picture + rng.log_uniform(0.03, 0.3) * _noise(rng, 1.2)


def _fractal(rng: Rng) -> Picture:
    return _noise(rng, rng.uniform(0.6, 1.6), rng.log_uniform(0.5, 2))


def _patches(rng: Rng) -> Picture:
    patches = np.tanh(
        rng.uniform(3, 12) * (_noise(rng, rng.uniform(1.2, 2.2)) + rng.symmetric(0.8))
    )
    return patches + 0.3 * _noise(rng, 0.8) * (patches > 0)


def _leaves(rng: Rng) -> Picture:
    image, draw = _canvas(rng)
    smallest = rng.log_uniform(2, 12)
    for _ in range(int(5000 / smallest)):
        x, y = rng.uniform(0, 512), rng.uniform(0, 512)
        radius = min(smallest / (rng.random() + 1e-3) ** 0.5, 90)
        corners = [(x + rng.symmetric(2 * radius), y + rng.symmetric(2 * radius)) for _ in range(3)]
        if rng.bernoulli(0.5):
            draw.polygon(corners, rng.getrandbits(8))
        else:
            draw.ellipse((x, y, x + radius * rng.uniform(1, 3), y + 2 * radius), rng.getrandbits(8))
    return _weathered(rng, image)


def _twigs(rng: Rng) -> Picture:
    image, draw = _canvas(rng)
    tilt, bend = rng.choice([0.15, 0.6, 3.0]), rng.log_uniform(0.05, 0.7)
    for _ in range(int(rng.log_uniform(25, 250))):
        points, heading = [(rng.uniform(0, 512), rng.uniform(0, 512))], rng.symmetric(tilt)
        for _ in range(rng.randint(2, 9)):
            heading += rng.symmetric(bend)
            x, y = points[-1]
            points.append((x + 25 * np.sin(heading), y - 25 * np.cos(heading)))
        draw.line(points, rng.getrandbits(8), int(rng.log_uniform(1, 12)))
    return _weathered(rng, image)


def _facade(rng: Rng) -> Picture:
    image, draw = _canvas(rng)
    columns, rows = rng.randint(3, 9), rng.randint(3, 6)
    width, height = 512 / columns, 512 / rows
    wide, tall = rng.uniform(0.3, 0.85) * width, rng.uniform(0.4, 0.8) * height
    glass, frame, panes = rng.randint(0, 70), rng.randint(120, 255), rng.randint(1, 3)
    for row in range(rows):
        top = row * height + 8
        draw.line((0, top - 6, 512, top - 6), frame, rng.randint(0, 4))
        for column in range(columns):
            level = glass + rng.randint(0, 50) if rng.bernoulli(0.85) else rng.getrandbits(8)
            for pane in range(panes):
                left = column * width + 4 + pane * wide / panes
                draw.rectangle((left, top, left + wide / panes, top + tall), level, frame, 2)
    return _weathered(rng, image)


def _furniture(rng: Rng) -> Picture:
    """Doors, shelves, pictures and what stands on them: boxes within boxes."""
    image, draw = _canvas(rng)
    for _ in range(int(rng.log_uniform(12, 90))):
        left, top = rng.randint(-40, 500), rng.randint(-40, 500)
        width, height = int(rng.log_uniform(10, 200)), int(rng.log_uniform(10, 260))
        box = (left, top, left + width, top + height)
        radius = rng.choice([0, 0, 0, min(width, height) // 3])
        draw.rounded_rectangle(
            box, radius, rng.getrandbits(8), rng.getrandbits(8), rng.randint(0, 4)
        )
        for _ in range(rng.choice([0, 0, 3, 14])):
            x, y = left + rng.random() * width, top + rng.randint(1, 3) * height / 3
            item = (x, y - rng.random() * height / 3, x + rng.log_uniform(2, 20), y)
            draw.rectangle(item, rng.getrandbits(8))
    return _weathered(rng, image)


def _masonry(rng: Rng) -> Picture:
    image, draw = _canvas(rng)
    width, height = 512 / rng.choice([4, 8, 16, 24]), 512 / rng.choice([4, 8, 16, 32])
    stagger, joint, variety = rng.choice([0, 0.5]), rng.randint(1, 5), rng.randint(5, 90)
    for row in range(round(512 / height)):
        for column in range(-1, round(512 / width)):
            left, top = (column + stagger * (row % 2)) * width, row * height
            box = (left, top, left + width, top + height)
            draw.rectangle(box, 150 + int(rng.symmetric(variety)), 50, joint)
    return _weathered(rng, image)


def _slats(rng: Rng) -> Picture:
    image, draw = _canvas(rng)
    left, pitch, even = 0.0, rng.log_uniform(8, 70), rng.bernoulli(0.4)
    while left < 512:
        width = pitch if even else pitch * rng.log_uniform(0.2, 3)
        draw.rectangle((left, 0, left + width / 2, 512), 20 if even else rng.getrandbits(8))
        left += width
    picture = _weathered(rng, image)
    return picture.T if rng.bernoulli(0.3) else picture


def _folds(rng: Rng) -> Picture:
    """Creases that run mostly along the y axis, which is the length of a limb."""
    folds = _noise(
        rng, rng.uniform(2.2, 3.2), rng.log_uniform(0.7, 6), waves=rng.log_uniform(8, 50)
    )
    return np.abs(folds) ** rng.uniform(0.5, 1) if rng.bernoulli(0.6) else folds


def _print(rng: Rng) -> Picture:
    y, x = np.mgrid[:SIDE, :SIDE] * (2 * np.pi / SIDE)
    warp = 0.7 * _noise(rng, 2.5)
    across, along = (np.tanh(4 * np.sin(rng.randint(5, 20) * axis + warp)) for axis in (y, x))
    return rng.choice([across, along, across + along, across * along]) + 0.5 * _folds(rng)
