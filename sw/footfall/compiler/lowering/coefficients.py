"""Whole numbers in place of the float coefficients of a sum.

A sum is `(channels, parts)` coefficients. Each part has a `largest` value, which bounds the integer
sum, and a `typical` one, by which its coefficient's error counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footfall.compiler.lowering.nodes import Array
from footfall.spec.graph import COEFFICIENT_BITS, MAX_SHIFT, SUM_BITS

LARGEST = (1 << COEFFICIENT_BITS - 1) - 1

AS_FLOAT = 2.0**-22
"""An error of this share of a sum is as small as those of PyTorch's own float32."""


class Multiples(NamedTuple):
    """The coefficients are `whole * unit`, but for a share `error` of the sum or of a step."""

    whole: Array
    unit: Array
    error: float


@dataclass(frozen=True)
class Coefficients:
    values: Array
    offset: Array
    largest: Array
    typical: Array

    def closest(self, *, most: int = LARGEST, bits: int = SUM_BITS) -> Multiples:
        """For each channel, the smallest numbers that are as good as floats, or else the best."""
        rows, inverse = np.unique(self.values, axis=0, return_inverse=True)
        finest = self._finest(most, bits)
        found = [self._search(row, finest[inverse == n].max()) for n, row in enumerate(rows)]
        unit, error = np.array(found)[inverse].T
        return Multiples(np.rint(self.values / unit[:, None]).astype(int), unit, error.max())

    def refined(self, multiples: Multiples) -> Multiples:
        """The same sum in units that are all nearly as fine as they can be."""
        times = np.maximum(multiples.unit // self._finest(LARGEST, SUM_BITS - 6), 1).astype(int)
        return multiples._replace(
            whole=multiples.whole * times[:, None], unit=multiples.unit / times
        )

    def for_shift(self, step: Array, enough: float) -> Multiples | None:
        """Numbers in units of `step / 2**shift`, with the offset whole too.

        It takes the least shift whose error is `enough`, or else the best.
        """
        best, finest = None, self._finest(LARGEST, SUM_BITS)
        parts, weights = np.column_stack([self.values, self.offset]), np.append(self.typical, 1)
        for shift in range(MAX_SHIFT + 1):
            if ((unit := step / 2**shift) < finest).any():
                break
            whole = np.rint(exact := parts / unit[:, None])
            error = (np.abs(exact - whole) @ weights).max() / 2**shift
            best = Multiples(whole[:, :-1].astype(int), unit, error)
            if error <= enough:
                break
        return best

    def _finest(self, most: int, bits: int) -> Array:
        """Each channel's least unit. Half the range is left for the rounding of coefficients."""
        sizes = np.abs(self.values)
        span = sizes @ self.largest + np.abs(self.offset)
        return np.maximum(sizes.max(axis=1) / most, span / 2 ** (bits - 1)).clip(1e-30)

    def _search(self, row: Array, finest: float) -> tuple[float, float]:
        """A unit and its error. Each unit that is tried makes one coefficient exact."""
        sizes = np.abs(row)
        if not sizes.any():
            return float(np.abs(self.values).max()) or 1.0, 0.0
        anchors = {sizes.max(), sizes[np.argmax(self.typical * (sizes > 0))]}
        for most in (64, 2048, LARGEST, np.inf):
            least = max(finest, sizes.max() / most)
            units = [size / np.arange(1, min(size / least, LARGEST) + 1e-6) for size in anchors]
            tried = np.sort(np.concatenate([*units, [least]]))[::-1]
            exact = row / tried[:, None]
            errors = np.abs(exact - np.rint(exact)) @ self.typical * tried / (sizes @ self.typical)
            for limit in (1e-13, AS_FLOAT):
                if len(good := np.flatnonzero(errors <= limit)):
                    return tried[good[0]], errors[good[0]]
            if least == finest:
                break
        return tried[errors.argmin()], errors.min()
