"""Chooses the array for a model and a chip."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan import resources, timing
from footfall.compiler.plan.array import Array, Codes
from footfall.compiler.plan.boxes import BoxPlan
from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.overhead import FixedOverhead
from footfall.compiler.plan.program import Program
from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stages import codes_of, stages_of
from footfall.compiler.plan.stores import ceil_div
from footfall.events.arrays import Size
from footfall.spec.budgets import Budget
from footfall.spec.heads import GAIN_CYCLES, BoxHead, Head
from footfall.spec.model import Model

MAX_PRODUCTS = 512
"""The largest array that has been routed at speed."""

MAX_SLOT_BITS = 32
DECISION_CYCLES = 4

_EASY_LUT_SHARE = 0.85
"""Beyond this share of the LUTs, a sensor port has no room and routing may miss the clock."""

_SHELL = Resources(block_rams=4)
"""Kept free for a board's link buffer and sensor queue."""

_LUTS_PER_MULTIPLIER, _LUTS_PER_BLOCK_RAM = 20, 40
"""How large a hard block counts as, when two arrays are compared."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A model's network and head on a chip."""

    schedule: Schedule
    head: Head
    grid: Size

    @cached_property
    def boxes(self) -> BoxPlan | None:
        if not isinstance(self.head, BoxHead):
            return None
        _, rows, columns = self.schedule.stages[-1].target
        budget = self.schedule.budget
        return BoxPlan(head=self.head, grid=self.grid, rows=rows, columns=columns, budget=budget)

    @property
    def flash_words(self) -> NDArray[np.uint16]:
        """The weights that the chip loads from flash, and not from its bitstream."""
        return np.zeros(0, np.uint16)

    @cached_property
    def parts(self) -> dict[str, Resources]:
        schedule = self.schedule
        parts = resources.engine_parts(schedule, Program.of(schedule))
        if self.head.gains:
            parts["gains"] = resources.gains(schedule, self.head.gains)
        if self.boxes:
            parts["boxes"] = resources.boxes(schedule, self.boxes)
        else:
            parts["decision"] = resources.decision(schedule)
        return {name: logic.on(schedule.budget) for name, logic in parts.items()}

    @cached_property
    def stage_cycles(self) -> list[int]:
        return timing.stage_cycles(self.schedule)

    @property
    def head_cycles(self) -> int:
        """From the end of the last stage to the payload's last byte, at worst."""
        head = self.boxes.cycles if self.boxes else DECISION_CYCLES
        return timing.read_out_cycles(self.schedule) + GAIN_CYCLES * bool(self.head.gains) + head

    @property
    def latency_cycles(self) -> int:
        return sum(self.stage_cycles) + self.head_cycles


@lru_cache(maxsize=8)
def plan_for(model: Model, budget: Budget) -> Plan:
    """Of the arrays that fit, the one whose whole design has the least area times latency.

    One that leaves room to route is preferred, unless it takes over a quarter of a window. If none
    fits, this is the one that comes nearest; it can still be simulated.
    """
    stages, front_end = stages_of(model.graph), model.front_end
    around = sum(FixedOverhead(front_end=front_end, budget=budget).parts.values(), _SHELL)
    prompt_cycles = front_end.window_us * budget.clock_mhz / 4

    def rank(plan: Plan) -> tuple[float, ...]:
        used = sum(plan.parts.values(), around)
        shares = used.shares(budget)
        cycles = timing.rough_cycles(plan.schedule) + plan.head_cycles
        area = used.luts + _LUTS_PER_MULTIPLIER * used.multipliers
        area += _LUTS_PER_BLOCK_RAM * used.block_rams
        excess = sum(max(share - 1, 0) for share in shares.values())
        return excess, cycles > prompt_cycles, max(shares["luts"], _EASY_LUT_SHARE), area * cycles

    def plan_of(array: Array) -> Plan:
        return Plan(Schedule(stages, array, budget), model.head, front_end.grid)

    codes = codes_of(stages)
    smallest = plan_of(Array(codes=codes, inputs=1, outputs=1, cluster=1))
    spare = budget.multipliers - int(sum(smallest.parts.values(), around).multipliers)
    return min(map(plan_of, _arrays(codes, budget, max(spare, 0))), key=rank)


def _arrays(codes: Codes, budget: Budget, multipliers: int) -> Iterator[Array]:
    packing = codes.products_per_multiplier(16 if budget.family == "ice40" else 18)
    sides = [1 << n for n in range(7)]
    for inputs, outputs, cluster in product(sides, sides, sides[:4]):
        fits_slot = cluster <= min(inputs, outputs, MAX_SLOT_BITS // codes.activation_bits)
        if inputs * outputs <= MAX_PRODUCTS and fits_slot:
            wanted = ceil_div(inputs, packing) if packing and not codes.binary else 0
            yield Array(
                codes=codes,
                inputs=inputs,
                outputs=outputs,
                cluster=cluster,
                multipliers=min(wanted, multipliers // outputs),
                packing=max(packing, 1),
            )
