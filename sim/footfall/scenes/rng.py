"""Seeded random choices, in the forms that describe a scene."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class Rng(random.Random):
    """Scalar draws. A scene takes thousands, and NumPy's cost ten times as much each."""

    def bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        """A value whose logarithm is uniform: every doubling is as likely as the next."""
        return low * math.exp(self.random() * math.log(high / low))

    def symmetric(self, reach: float) -> float:
        return (2 * self.random() - 1) * reach

    def sign(self) -> int:
        return 1 if self.random() < 0.5 else -1

    def angle(self) -> float:
        return self.random() * math.tau

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]
