"""A model: everything that a back end needs to turn events into results."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from footfall.events.errors import InputError
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Graph
from footfall.spec.heads import BoxHead, Head, PresenceHead
from footfall.spec.wire.code_table import CodeTable
from footfall.system.canonical import digest

Design = Literal["frontend", "presence", "detector", "counter", "raw"]
"""How much runs on the chip: up to packets, a decision, boxes, counts, or the network's outputs."""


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
        if isinstance(self.head, BoxHead):
            return "detector"
        return "presence" if isinstance(self.head, PresenceHead) else "raw"

    def design(self, wanted: Design | None) -> Design:
        """`wanted`, if this model can run as it; by default the whole model."""
        designs = ["frontend", self.whole_design] + ["counter"] * isinstance(self.head, BoxHead)
        if wanted not in (None, *designs):
            listed = " or ".join(map(repr, designs))
            raise InputError(f"The model {self.name} runs as the design {listed}, not '{wanted}'.")
        return wanted or self.whole_design

    def identity_as(self, design: Design) -> int:
        """What names as much of this model as `design` holds, in that design's packets."""
        return self.frame_identity if design == "frontend" else self.identity

    @cached_property
    def frame_identity(self) -> int:
        """32 bits that name the front end and code table, in each frame packet."""
        return self.table.identity(self.front_end)

    @cached_property
    def digest(self) -> bytes:
        """A hash of everything in the model that can change a result. Names cannot."""
        graph = self.graph
        numbered = graph.renamed({name: str(n) for n, name in enumerate(graph.tensors)})
        return digest(replace(self, name="", graph=numbered))

    @property
    def identity(self) -> int:
        """32 bits of `digest`, in each result packet."""
        return int.from_bytes(self.digest[:4], "little")
