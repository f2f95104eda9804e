"""A model on a chip: the choices that shape its gateware, and what follows from them."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.compiler.plan.heads import HeadPlan
from footfall.compiler.plan.logic import Logic, Resources
from footfall.compiler.plan.network import resources
from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.order import Fusion
from footfall.compiler.plan.network.program import Program
from footfall.compiler.plan.network.schedule import Schedule
from footfall.compiler.plan.network.stages import Stages, stages_of
from footfall.compiler.plan.overhead import FixedOverhead
from footfall.compiler.plan.stores import LUTS_PER_BLOCK
from footfall.spec.budgets import Budget
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model


class Choices(NamedTuple):
    """Each is described where it is used: `stages_of`, `Datapath`, `Memories` and `HeadPlan`."""

    array: Array
    fusion: Fusion = Fusion()
    defer_states: bool = True
    most_cells_per_beat: int = 1
    in_spram: bool = False
    luts_per_block: float = LUTS_PER_BLOCK
    nms_lanes: int = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """`overhead` is that of the least design around it: no link buffer, sensor port or mask."""

    choices: Choices
    memories: Memories
    head: HeadPlan
    overhead: FixedOverhead

    @cached_property
    def front_end(self) -> FrontEndPlan:
        return self.overhead.front_end_plan

    @property
    def datapath(self) -> Datapath:
        return self.memories.datapath

    @property
    def schedule(self) -> Schedule:
        return self.memories.program.schedule

    @property
    def flash_words(self) -> NDArray[np.uint16]:
        """The weights that the chip loads from flash, and not from its bitstream."""
        return self.memories.flash_words

    @cached_property
    def unit_parts(self) -> dict[str, Resources]:
        """Those of `parts` that do not depend on the order of work."""
        return self._on_chip(resources.unit_parts(self.memories))

    @cached_property
    def parts(self) -> dict[str, Resources]:
        rest = resources.schedule_parts(self.memories) | self.head.parts
        return self.unit_parts | self._on_chip(rest)

    @cached_property
    def latency_cycles(self) -> int:
        """From the first beat's offer to the payload's last byte, at worst."""
        last_read = self.schedule.timing.last_value(self.head.value_cycles)
        return last_read + self.datapath.result_cycles + self.head.cycles

    @property
    def head_cycles(self) -> int:
        """The part of the latency after the last output is whole."""
        return self.latency_cycles - self.schedule.timing.releases[-1][0]

    @property
    def busy_cycles(self) -> int:
        """From the first beat's offer until the next frame may come, with the states updated."""
        return max(self.latency_cycles, self.schedule.timing.end)

    def _on_chip(self, parts: dict[str, Logic]) -> dict[str, Resources]:
        budget = self.datapath.budget
        return {name: logic.on(budget) for name, logic in parts.items() if logic != Logic()}


class Planner:
    """Makes the plan for any choices, and shares the work that two of them have in common."""

    def __init__(self, model: Model, budget: Budget, max_overlap: int = 1) -> None:
        self.model, self.budget = model, budget
        self._overhead = FixedOverhead(
            front_end=model.front_end, budget=budget, max_overlap=max_overlap
        )
        graph = model.graph
        if isinstance(model.head, BoxHead):
            graph = replace(graph, outputs=graph.outputs[: len(model.head.strides)]).pruned()
        self._graph = graph
        self.stages, self.plan = cache(self._stages), cache(self._plan)
        self._datapath, self._program = cache(self._new_datapath), cache(self._new_program)
        self._head = cache(self._new_head)

    def _stages(self, defer_states: bool) -> Stages:
        return stages_of(self._graph, defer_states=defer_states)

    def _new_datapath(self, array: Array, defer_states: bool, most_cells: int) -> Datapath:
        stages = self.stages(defer_states)
        return Datapath(
            stages=stages, array=array, budget=self.budget, most_cells_per_beat=most_cells
        )

    def _new_program(self, datapath: Datapath, fusion: Fusion) -> Program:
        return Program(Schedule(datapath, fusion, self._overhead.front_end_plan.beat_cycles))

    def _new_head(self, value_bits: int, nms_lanes: int, luts_per_block: float) -> HeadPlan:
        return HeadPlan(
            model=self.model,
            budget=self.budget,
            value_bits=value_bits,
            nms_lanes=nms_lanes,
            luts_per_block=luts_per_block,
        )

    def _plan(self, choices: Choices) -> Plan:
        array, fusion, defer_states, most_cells, in_spram, luts_per_block, nms_lanes = choices
        datapath = self._datapath(array, defer_states, most_cells)
        memories = Memories(self._program(datapath, fusion), luts_per_block, in_spram)
        beat = datapath.patches.cells_per_beat
        return Plan(
            choices=choices,
            memories=memories,
            head=self._head(datapath.value_bits, nms_lanes, luts_per_block),
            overhead=replace(self._overhead, cells_per_beat=beat, weight_sprams=memories.sprams),
        )
