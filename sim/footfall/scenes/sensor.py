"""An event sensor: pictures of log brightness go in, and events come out.

A pixel fires each time that its brightness has moved by a threshold since it last fired. Between
two pictures the brightness is taken to move in a straight line, which gives each event its time.

The pictures may be coarser than the sensor. One of their pixels then stands for a block of n real
ones, whose references are spread evenly over a threshold: it fires n times as often, each time at
a random place in the block. With n = 1 that is exactly the plain pixel.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.scenes.jit import f32, kernel
from footfall.scenes.noise import (
    P_SHIFT,
    T_SHIFT,
    X_SHIFT,
    Y_SHIFT,
    Noise,
    NoiseSource,
    Packed,
    pack,
    unpack,
)


@dataclass(frozen=True, kw_only=True)
class Pixels:
    """How a sensor responds. Thresholds are steps of log brightness."""

    on_threshold: float = 0.2
    off_threshold: float = 0.2
    mismatch: float = 0.1
    """The standard deviation of the thresholds between pixels, as a share of them."""
    refractory_us: float = 300.0
    lag_us: float = 500.0
    """The photoreceptor's time constant at mid grey. It is longer in the dark."""
    jitter_us: float = 100.0
    dark_noise_hz: float = 0.0
    """More shot noise, for each unit of log brightness under mid grey."""
    density: float = 1.0
    """Multiplies the number of events, with no change to where they come."""
    max_rate_hz: float = 1e9
    """Above this many events a second, the readout drops them at random."""
    noise: Noise = field(default_factory=Noise)


class _Step(NamedTuple):
    """The sensor's parameters for the time between two pictures."""

    on: float
    off: float
    block: float
    slack: float
    start_us: float
    span_us: float
    lag_us: float
    refractory_us: float
    jitter_us: float
    dark_noise: float
    width: int
    height: int


class Sensor:
    """Feed it pictures in time order with `expose`, and take their events with `read`."""

    def __init__(
        self, pixels: Pixels, size: Size, first: NDArray[np.float32], t_us: int, seed: int
    ) -> None:
        self.pixels, self.size = pixels, size
        self._rng = rng = np.random.default_rng(seed)
        self._noise = NoiseSource(pixels.noise, size, rng)
        self._area = size.width * size.height / first.size
        self._now_us = self._read_us = t_us
        self._packed: list[Packed] = []
        self._state = np.empty((_PLANES, first.size), np.float32)
        self._shape = first.shape
        # References start near the level. At the edge of their dead band they would fire at the
        # faintest texture, which real pixels, having crossed it many times, do not.
        reach = min(pixels.on_threshold, pixels.off_threshold) / 6
        _power_on(self._state, first.ravel(), pixels.mismatch, reach, self._seed())
        self._nobody = np.zeros(first.size, np.int16)

    def expose(
        self,
        image: NDArray[np.float32],
        t_us: int,
        owner: NDArray[np.int16] | None = None,
        keep: NDArray[np.float64] | None = None,
        quota: NDArray[np.float64] | None = None,
    ) -> NDArray[np.int64]:
        """Move on to `image`, and return how many events each owner made.

        Of the events on pixels whose `owner` is n, the share `keep[n]` survives, or fewer if
        that would be more than `quota[n]` for each pixel of the picture that n owns.
        """
        step = self._step(t_us)
        crossings = _compare(self._state, image.ravel(), step)
        block = self._area * self.pixels.density
        allowed = self.pixels.max_rate_hz * step.span_us / 1e6
        share = min(block, 1.0, allowed / max(crossings, 1))
        keep = share * (np.ones(1) if keep is None else keep)
        owners = self._nobody if owner is None else owner.ravel()
        if quota is not None:
            keep = np.minimum(keep, quota / _activity(self._state, owners, len(keep)))
        counts = np.zeros(len(keep), np.int64)
        room = np.empty(int(crossings * share) + 2 * image.size + 1, np.int64)
        used = _fire(self._state, self._shape[1], step, owners, keep, counts, room, self._seed())
        self._packed.append(room[:used].copy())
        self._now_us = t_us
        return counts

    def settle(self, image: NDArray[np.float32], t_us: int) -> None:
        """Move on to `image` unheard, so that the pixels have a past when recording starts."""
        _compare(self._state, image.ravel(), self._step(t_us))
        self._now_us = self._read_us = t_us

    def mark(self) -> None:
        """Add one noise event now, since windows start at a recording's first event."""
        self._packed.append(pack([self._now_us - self._read_us], 0, 0, 1))

    def read(self) -> tuple[Events, NDArray[np.bool_]]:
        """The events since the last reading in time order, and which of them are not noise."""
        start_us, end_us = self._read_us, self._now_us
        packed = np.concatenate([*self._packed, self._noise.between(start_us, end_us)])
        packed.sort()
        self._state[_FIRED] -= end_us - start_us
        self._packed, self._read_us = [], end_us
        return unpack(packed, start_us)

    def _seed(self) -> np.uint64:
        return np.uint64(self._rng.bit_generator.random_raw())

    def _step(self, t_us: int) -> _Step:
        pixels, span_us = self.pixels, float(t_us - self._now_us)
        block = max(self._area * pixels.density, 1.0)
        return _Step(
            float(pixels.on_threshold),
            float(pixels.off_threshold),
            block,
            # An edge moves only some of a block's pixels, and only those have a dead band to cross.
            min(self._area, block) ** -0.12,
            float(self._now_us - self._read_us),
            span_us,
            float(pixels.lag_us),
            pixels.refractory_us / block,
            float(pixels.jitter_us),
            pixels.dark_noise_hz * self._area * span_us / 1e6,
            *self.size,
        )


_LEVEL, _REFERENCE, _GAIN, _FIRED, _CROSSINGS, _FIRST, _SPACING, _PLANES = range(8)
"""The planes of a sensor's state. The last three describe the latest step's threshold crossings:
their signed count, and the time of the first and between them as shares of the step."""


@kernel
def _random(state: np.uint64) -> tuple[np.uint64, float, float, float]:
    """Knuth's 64-bit congruential generator, and three fractions from its upper bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    bits = np.int64(state >> np.uint64(16))
    return state, (bits >> 32) / 65536, (bits >> 16 & 65535) / 65536, (bits & 65535) / 65536


@kernel
def _power_on(
    state: NDArray[np.float32],
    image: NDArray[np.float32],
    mismatch: float,
    reach: float,
    seed: np.uint64,
) -> None:
    for pixel in range(len(image)):
        seed, a, b, c = _random(seed)
        gain = max(1 + mismatch * 6**0.5 * (a - b), 0.3)
        state[_LEVEL, pixel], state[_GAIN, pixel], state[_FIRED, pixel] = image[pixel], gain, -1e9
        state[_REFERENCE, pixel] = image[pixel] + (2 * c - 1) * reach * gain


@kernel
def _compare(state: NDArray[np.float32], image: NDArray[np.float32], step: _Step) -> int:
    """Filter the picture, count each pixel's threshold crossings, and return their total."""
    levels, references, gains = state[_LEVEL], state[_REFERENCE], state[_GAIN]
    crossings, firsts, spacings = state[_CROSSINGS], state[_FIRST], state[_SPACING]
    on, off, lag = f32(step.on), f32(step.off), f32(step.lag_us / step.span_us)
    fine, trigger = f32(1 / step.block), f32((step.slack + 1 / step.block) / 2)
    zero, one, total = f32(0), f32(1), 0
    for pixel in range(len(image)):
        before = levels[pixel]
        change = (image[pixel] - before) / (one + lag * max(one - image[pixel], f32(0.3)))
        gap = before + change - references[pixel]
        sign = one if gap > 0 else -one
        threshold = (on if gap > 0 else off) * gains[pixel]
        excess, pitch = abs(gap) - threshold * trigger, threshold * fine
        count = max(np.floor(excess / pitch) + one, zero)
        per_change = one / max(abs(change), f32(1e-6))
        levels[pixel] = before + change
        references[pixel] += sign * count * pitch
        crossings[pixel] = sign * count
        firsts[pixel], spacings[pixel] = one - excess * per_change, pitch * per_change
        total += int(np.int32(count))
    return total


@kernel
def _activity(
    state: NDArray[np.float32], owners: NDArray[np.int16], count: int
) -> NDArray[np.float64]:
    """Each owner's mean crossings a pixel, from every third pixel. It is never quite zero."""
    crossings, pixels = np.full(count, 1e-3), np.ones(count)
    for pixel in range(0, len(owners), 3):
        crossings[owners[pixel]] += abs(state[_CROSSINGS, pixel])
        pixels[owners[pixel]] += 1
    return crossings / pixels


@kernel
def _fire(
    state: NDArray[np.float32],
    columns: int,
    step: _Step,
    owners: NDArray[np.int16],
    keep: NDArray[np.float64],
    counts: NDArray[np.int64],
    packed: Packed,
    seed: np.uint64,
) -> int:
    """Turn crossings into packed events, and return how many there are."""
    rows = len(owners) // columns
    wide, tall = step.width / columns, step.height / rows
    jitter, used = min(step.jitter_us / step.span_us, 1.0), 0
    for row in range(rows):
        for column in range(columns):
            pixel = np.uint64(row * columns + column)
            signed = state[_CROSSINGS, pixel]
            if step.dark_noise > 0:
                seed, a, b, c = _random(seed)
                if a < -state[_LEVEL, pixel] * step.dark_noise:
                    seed, a, p, _ = _random(seed)
                    t = int(step.start_us + a * step.span_us)
                    x, y = int((column + b) * wide), int((row + c) * tall)
                    packed[used] = t << T_SHIFT | y << Y_SHIFT | x << X_SHIFT | (p < 0.5) << P_SHIFT
                    used += 1
            if signed == 0:
                continue
            seed, rounding, offset, delay = _random(seed)
            kept = int(abs(signed) * keep[owners[pixel]] + rounding)
            for index in range(kept):
                crossing = int((index + offset) * abs(signed) / kept)
                share = state[_FIRST, pixel] + crossing * state[_SPACING, pixel]
                # Jitter bounces off the step's ends, so that a reading is complete when taken.
                share = abs(share + (delay - 0.5) * jitter)
                share = min(max(min(share, 2 - share), 0.0), 1 - 1e-9)
                t = int(step.start_us + share * step.span_us)
                if abs(t - state[_FIRED, pixel]) < step.refractory_us - 0.5:
                    continue
                state[_FIRED, pixel] = t
                seed, a, b, _ = _random(seed)
                x, y = int((column + a) * wide), int((row + b) * tall)
                packed[used] = (
                    t << T_SHIFT | y << Y_SHIFT | x << X_SHIFT | (signed > 0) << P_SHIFT | 1
                )
                used += 1
                counts[owners[pixel]] += 1
    return used
