"""What the trained network does to a layer's integers, value by value, and its thresholds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from footfall.compiler.lowering.elementwise import Step
from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.spec.graph import MAX_SHIFT, Levels, Thresholds


@dataclass(frozen=True)
class Transfer:
    """`steps` applied in turn to `integers * scale + offset`, with a row for each channel."""

    scale: Array
    offset: Array
    steps: tuple[Step, ...] = ()
    dtype: type[np.floating] = np.float32

    @classmethod
    def linear(cls, scale: Array, offset: Array | float = 0.0) -> Self:
        column = scale.astype(np.float64).reshape(-1, 1)
        return cls(column, np.zeros_like(column) + np.reshape(offset, (-1, 1)))

    def then(self, step: Step) -> Self:
        return replace(self, steps=(*self.steps, step))

    def sliced(self, rows: slice) -> Self:
        steps = tuple(step.sliced(len(self.scale), rows) for step in self.steps)
        return replace(self, scale=self.scale[rows], offset=self.offset[rows], steps=steps)

    def __call__(self, integers: Array, dtype: type[np.floating] | None = None) -> Array:
        """In float32, the executor's value but for the rounding inside its sums."""
        values = (integers * self.scale + self.offset).astype(dtype or self.dtype)
        for step in self.steps:
            values = step.apply(values)
        if np.isnan(values).any():
            raise UnsupportedError("values become NaN on the way here. Check the parameters.")
        return values

    @property
    def falls(self) -> Array:
        """The channels in which a larger integer gives a smaller value."""
        falls = self.scale < 0
        for step in self.steps:
            falls = falls ^ step.falls
        return falls

    def flattened(self, levels: Levels) -> Self | None:
        """The same function of `levels` with no steps, if it is a straight line."""
        if not self.steps:
            return self
        codes = np.unique(np.linspace(0, max(levels.count - 1, 1), 256).round())
        integers = levels.low + levels.step * codes
        values = self(integers, np.float64)
        scale = (values[:, -1:] - values[:, :1]) / (integers[-1] - integers[0])
        offset = values[:, :1] - scale * integers[0]
        noise = 1e-9 * np.abs(values).max(axis=1, keepdims=True)
        if not (np.abs(integers * scale + offset - values) <= noise).all():
            return None
        return self.linear(scale, np.where(np.abs(offset) <= noise, 0, offset))


def find_thresholds(
    level: Callable[[Array], Array], inputs: Levels, levels: Levels, channels: int
) -> Thresholds:
    """The least input at which the rising function `level` reaches each of `levels`.

    Bisection on the function itself, and not algebra, keeps its rounding and its ties.
    """
    wanted = levels.low + levels.step * np.arange(1, levels.count)
    low = np.full((channels, len(wanted)), inputs.low)
    high = np.full_like(low, inputs.high + 1)
    while (low < high).any():
        middle = (low + high) >> 1
        reached = level(middle) >= wanted
        low, high = (
            np.where(reached, low, np.minimum(middle + 1, high)),
            np.where(reached, middle, high),
        )
    # A plain shift is far cheaper on every back end, so take one that agrees wherever inputs reach.
    for shift in range(MAX_SHIFT + 1 if levels.step == 1 else 0):
        plain = Thresholds.of_shift(shift, levels, 1)
        if (plain.steps.clip(inputs.low, inputs.high + 1) == low).all():
            return Thresholds.of_shift(shift, levels, channels)
    return Thresholds(steps=low.astype(np.int32), levels=levels)
