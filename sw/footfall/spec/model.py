"""A model: everything that a back end needs to turn events into results."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from footfall.events.errors import InputError
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Convolution, Graph
from footfall.spec.heads import BoxHead, Head
from footfall.spec.wire.code_table import CodeTable

Design = Literal["frontend", "presence", "detector"]
"""How much runs on the chip: events to packets, to a decision, or to boxes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    name: str
    front_end: FrontEnd
    table: CodeTable
    graph: Graph
    head: Head

    @property
    def whole_design(self) -> Design:
        """The design that runs all of this model on the chip."""
        return "detector" if isinstance(self.head, BoxHead) else "presence"

    def design(self, wanted: Design | None) -> Design:
        """`wanted`, if this model can run as it; by default the whole model."""
        if wanted not in (None, "frontend", self.whole_design):
            raise InputError(
                f"The model {self.name} runs as the design 'frontend' or '{self.whole_design}', "
                f"not '{wanted}'."
            )
        return wanted or self.whole_design

    def identity_as(self, design: Design) -> int:
        """What names as much of this model as `design` holds, in that design's packets."""
        return self.frame_identity if design == "frontend" else self.identity

    @cached_property
    def frame_identity(self) -> int:
        """32 bits that name the front end and code table, in each frame packet."""
        return self.table.identity(self.front_end)

    @cached_property
    def identity(self) -> int:
        """32 bits that name all of the model's arithmetic, in each result packet."""
        crc = zlib.crc32(repr((self.head, self.graph.levels)).encode(), self.frame_identity)
        for layer in self.graph.layers:
            numbers = [np.array([*layer.kernel, *layer.stride, *layer.padding])]
            if isinstance(layer, Convolution):
                numbers += [layer.weights, layer.bias]
            if layer.activation:
                numbers.append(layer.activation.steps)
            for array in numbers:
                crc = zlib.crc32(array.astype("<i4").tobytes(), crc)
        return crc
