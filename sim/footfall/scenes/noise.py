"""Events that no change of light caused: shot noise, leak noise and hot pixels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError

T_SHIFT, Y_SHIFT, X_SHIFT, P_SHIFT = 24, 13, 2, 1
"""A packed event is one integer that sorts by time. Its lowest bit says that it is signal."""

MAX_NOISE_HZ = 100.0
_SLICE_US = 40_000
_LONGEST_SILENCE_US = 10_000_000

Packed = NDArray[np.int64]


def pack(t: ArrayLike, x: ArrayLike, y: ArrayLike, p: ArrayLike) -> Packed:
    t, x, y, p = (np.asarray(column, np.int64) for column in (t, x, y, p))
    return t << T_SHIFT | y << Y_SHIFT | x << X_SHIFT | p << P_SHIFT


def unpack(packed: Packed, start_us: int) -> tuple[Events, NDArray[np.bool_]]:
    """The events, with times counted from `start_us`, and which of them are signal."""
    low = packed.astype(np.uint32)
    x, y, p = low >> X_SHIFT & 2047, low >> Y_SHIFT & 2047, low >> P_SHIFT & 1
    return Events.of((packed >> T_SHIFT) + start_us, x, y, p), (low & 1).astype(np.bool_)


@dataclass(frozen=True, kw_only=True)
class Noise:
    """Rates are for one pixel. Shot noise is Poisson; leak noise is periodic, and always ON."""

    shot_hz: float = 0.1
    shot_on_share: float = 0.5
    leak_hz: float = 0.1
    hot_pixels: int = 0
    hot_hz: float = 300.0

    def __post_init__(self) -> None:
        if not (0 <= self.shot_hz <= MAX_NOISE_HZ and 0 <= self.leak_hz <= MAX_NOISE_HZ):
            raise InputError(f"A noise rate is 0 to {MAX_NOISE_HZ:g} Hz a pixel.")


class NoiseSource:
    """The noise of one sensor, for one stretch of time after another."""

    def __init__(self, noise: Noise, size: Size, rng: np.random.Generator) -> None:
        self._noise, self._size, self._rng = noise, size, rng
        count = noise.hot_pixels
        x, y = rng.integers(size.width, size=count), rng.integers(size.height, size=count)
        self._hot = pack(0, x, y, rng.random(count) < 0.75)
        self._hot_hz = noise.hot_hz * np.exp(rng.normal(-0.5, 1, count))
        self._leak_key = int(rng.integers(1 << 22))

    def between(self, start_us: int, end_us: int) -> Packed:
        """Unsorted events, with times counted from `start_us`."""
        noise, rng, (width, height) = self._noise, self._rng, self._size
        span_us = end_us - start_us
        count = rng.poisson(noise.shot_hz * width * height * span_us / 1e6)
        t, x, y = (rng.integers(limit, size=count) for limit in (span_us, width, height))
        shot = pack(t, x, y, rng.random(count, np.float32) < noise.shot_on_share)
        hot = np.repeat(self._hot, rng.poisson(self._hot_hz * span_us / 1e6))
        hot |= rng.integers(span_us, size=len(hot)) << T_SHIFT
        return np.concatenate([shot, hot, self._leak(start_us, end_us)])

    def _leak(self, start_us: int, end_us: int) -> Packed:
        # Pixels take turns in a scrambled order, which needs no state for each of them.
        width, height = self._size
        bits = (width * height).bit_length()
        turns_per_us = self._noise.leak_hz * (1 << bits) / 1e6
        turn = np.arange(int(np.ceil(start_us * turns_per_us)), int(np.ceil(end_us * turns_per_us)))
        pixel = turn + self._leak_key
        for odd in (0x2C1B3D, 0x297A2D, 0x1B873):
            pixel = (pixel & (1 << bits) - 1) * odd & (1 << bits) - 1
            pixel ^= pixel >> (bits + 1) // 2
        real = pixel < width * height
        t = np.clip(turn[real] / turns_per_us - start_us, 0, end_us - start_us - 1)
        return pack(t, pixel[real] % width, pixel[real] // width, 1)


def add_noise(
    chunks: Iterable[Events],
    size: Size,
    *,
    shot_hz: float = 5.0,
    leak_hz: float = 0.3,
    seed: int = 0,
) -> Iterator[tuple[Events, NDArray[np.bool_]]]:
    """Mix noise into a stream, and yield chunks with a mask that is true for its own events.

    They keep their order, and the result does not depend on the chunking. Noise runs from the
    first event to the last, but not through a silence of more than ten seconds.
    """
    noise = Noise(shot_hz=shot_hz, leak_hz=leak_hz)
    source = NoiseSource(noise, size, np.random.default_rng(seed))
    pending = Events.empty(0)
    first = now = made_us = 0
    for number, chunk in enumerate(filter(len, chunks)):
        if number == 0:
            first = now = made_us = int(chunk.t[0])
        clock = chunk.clock(now)
        while len(chunk):
            if not len(pending) and clock[0] >= made_us:
                if clock[0] - made_us > _LONGEST_SILENCE_US:
                    made_us = int(clock[0])
                packed = source.between(made_us - first, made_us - first + _SLICE_US)
                pending = unpack(np.sort(packed), made_us)[0]
                made_us += _SLICE_US
            taken = int(np.searchsorted(clock, made_us))
            now = int(clock[-1]) if taken == len(chunk) else made_us
            due = int(np.searchsorted(pending.t, now))
            order = np.argsort(np.concatenate([clock[:taken], pending.t[:due]]), kind="stable")
            yield Events.join([chunk[:taken], pending[:due]])[order], order < taken
            chunk, clock, pending = chunk[taken:], clock[taken:], pending[due:]


def haze(size: Size, span_us: int, rng: np.random.Generator) -> Events:
    """A drifting cloud of events with no shape, as stray light in a lens makes. In time order."""
    # Half of them stand upright, so that a person's proportions alone never make a person.
    stretch = rng.normal(0, 0.3, 2) + np.array([-0.4, 0.4]) * rng.integers(2)
    radius = np.exp(rng.uniform(np.log(0.02), np.log(0.25)) + stretch)
    per_window = np.exp(rng.uniform(np.log(160), np.log(8000))) * np.sqrt(radius.prod())
    radius *= size.height
    count = rng.poisson(per_window * span_us / _SLICE_US)
    t = np.sort(rng.integers(span_us, size=count))
    # From an even disc to a dense core in a wide halo.
    angle, reach = (
        rng.uniform(0, 2 * np.pi, count),
        rng.random(count) ** rng.choice([0.5, 0.5, 1, 2]),
    )
    offset = np.stack([np.cos(angle), np.sin(angle)], axis=1) * reach[:, None]
    drift = rng.normal(0, 0.15, 2) * size.height * t[:, None] / 1e6
    x, y = (rng.random(2) * size + drift + offset * radius).T
    # What moves has one polarity ahead and the other behind.
    on = rng.random(count) < rng.random() + offset @ rng.normal(0, 0.5, 2)
    inside = np.flatnonzero((x >= 0) & (x < size.width) & (y >= 0) & (y < size.height))
    return Events.of(t[inside], x[inside], y[inside], on[inside])
