"""What every host back end offers: one step of an integer graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from footfall.spec.graph import Graph, Values

Tensors = tuple[Values, ...]


class Network(ABC):
    """Holds no state of its own, so that recordings and threads can share one."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @abstractmethod
    def step(
        self, frame: NDArray[np.uint8], state: Tensors | None = None
    ) -> tuple[Tensors, Tensors]:
        """The outputs for a frame, and the state for the next. None is the state at the start."""

    def run(self, frame: NDArray[np.uint8]) -> Values:
        """The first output for a frame on its own."""
        return self.step(frame)[0][0]

    def steps(self, frames: Iterable[NDArray[np.uint8]]) -> Iterator[Tensors]:
        """The outputs for each frame of one recording."""
        state = None
        for frame in frames:
            outputs, state = self.step(frame, state)
            yield outputs
