"""Chooses the plan for a model and a chip."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.network.array import Array, suitable_codes
from footfall.compiler.plan.network.order import Fusion
from footfall.compiler.plan.network.schedule import FETCH_CYCLES
from footfall.compiler.plan.overhead import SENSOR_PORT, FixedOverhead, script_resources
from footfall.compiler.plan.plans import Choices, Plan, Planner
from footfall.compiler.plan.stores import LUTS_PER_BLOCK, SPRAM_BITS, SPRAM_WORDS, ceil_log2
from footfall.spec.budgets import Budget
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.system.cache import Entry
from footfall.system.digests import source_digest

MAX_PRODUCTS = 1024
"""The largest array that has been routed at speed."""

MAX_SIDE, MAX_LANES = 64, 32
MAX_BEAT_BITS = 32

_SMALL_ARRAY = 128
"""An array of more products must be at least half busy, unless they are XNORs."""

_PROMPT_US = 200
"""Beyond this latency, a chip that takes an event a clock pays 3% of area for 1% of speed."""

_FULLEST_LUT_SHARE = 0.96
_PORT_LUT_SHARE = 0.91
"""With a sensor port. Nearer to full, nextpnr takes very long to place a design."""

_EASY_LUT_SHARE = {"ice40": 0.85, "gowin": 0.68, "ecp5": 0.68}
"""Beyond this share of the LUTs, routing may miss the clock."""

_LUTS_PER_MULTIPLIER = 20
_FRAMING_CYCLES = 500
_SCRIPT_WORDS, _WITHOUT_SCRIPT = 1200, 1.15
"""A plan that leaves no room for a sensor's usual script must be this much better."""

_LEAST_ARRAYS, _MOST_ARRAYS, _MOST_BLOCKS = 3, 10, 12_000
"""More arrays are worked out for as long as that takes little time."""

_PRICES = [LUTS_PER_BLOCK * 2**n for n in (-2, 0, 1, 2, 3, 4)]
_BAND_ROWS = (1, 2, 4, 8)

Rank = tuple[float, ...]


@lru_cache(maxsize=8)
def plan_for(model: Model, budget: Budget, max_overlap: int = 1) -> Plan:
    """The best plan that is found, by `_Search.rank`, beside a front end with `max_overlap`.

    If none fits, this is the one that comes nearest; it can still be simulated.
    """
    planner = Planner(model, budget, max_overlap)
    key = source_digest(__name__), model.identity, model.front_end, budget, max_overlap
    found = Entry("plans", *key).data(lambda: pickle.dumps(_Search(planner).best()))
    return planner.plan(pickle.loads(found))


class _Search:
    """Arrays are many and a schedule is slow to make. So all arrays are ranked roughly, taking the
    rest of the design from the best plan so far, and only the most promising are worked out."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._budget = planner, planner.budget
        self._stages = planner.stages(True).all
        self._macs = sum(stage.macs for stage in self._stages)
        self._has_boxes = isinstance(planner.model.head, BoxHead)
        self._window_cycles = planner.model.front_end.window_us * self._budget.clock_mhz
        self._ranks: dict[Choices, Rank] = {}
        self._blocks_scheduled = 0

    def best(self) -> Choices:
        plan, sizes = self._planner.plan, self._fusion_sizes()
        first = Choices(
            next(self._arrays()),
            Fusion(sizes[len(sizes) // 2]),
            most_cells_per_beat=self._beats()[-1],
        )
        rough = {}
        for array in self._arrays():
            for in_spram in self._spram_options(array):
                one = plan(first._replace(array=array, in_spram=in_spram))
                rough[array, in_spram] = (
                    sum(one.unit_parts.values(), _total(one.overhead)),
                    _rough_cycles(one),
                )

        best, rest, later = first, Resources(), 0
        for attempt in range(min(len(rough), _MOST_ARRAYS)):
            if attempt >= _LEAST_ARRAYS and self._blocks_scheduled > _MOST_BLOCKS:
                break
            hopes = {
                key: self._rank_of(units + rest, cycles + later, cycles, *key)
                for key, (units, cycles) in rough.items()
            }
            array, in_spram = key = min(hopes, key=hopes.__getitem__)
            del rough[key]
            found = self._improved(best._replace(array=array, in_spram=in_spram))
            if not attempt or self.rank(found) < self.rank(best):
                best, chosen = found, plan(found)
                own = (n for name, n in chosen.parts.items() if name not in chosen.unit_parts)
                rest, later = sum(own, Resources()), chosen.head.cycles
        if self.rank(best)[0]:
            # Memory comes in steps, which one choice at a time may not get down.
            fusions = (Fusion(size, rows) for size, rows in product(sizes, _BAND_ROWS))
            options = (
                best._replace(fusion=f, luts_per_block=n) for f, n in product(fusions, _PRICES)
            )
            best = min((best, *options), key=self.rank)
        return self._improved(best)

    def rank(self, choices: Choices) -> Rank:
        if choices not in self._ranks:
            plan = self._planner.plan(choices)
            used = sum(plan.parts.values(), _total(plan.overhead))
            # A state's update counts for a little, as the next frame waits for it.
            cycles = 0.9 * plan.latency_cycles + 0.1 * plan.busy_cycles
            self._blocks_scheduled += len(plan.schedule.entries)
            working = plan.schedule.timing.end
            self._ranks[choices] = self._rank_of(
                used, cycles, working, choices.array, choices.in_spram
            )
        return self._ranks[choices]

    def _rank_of(
        self, used: Resources, cycles: float, working: float, array: Array, in_spram: bool
    ) -> Rank:
        """In order: it fits; it answers within a window; a sensor port fits too; it answers in
        half a window, or even a quarter; it is easy to route and leaves room for a tracker; the
        weights need no flash; the array is half busy; and then the least area times latency."""
        budget, windows = self._budget, (cycles + _FRAMING_CYCLES) / self._window_cycles
        buffer = Resources(block_rams=2 if budget.sprams else max(budget.block_rams // 50, 1))
        with_port = used + buffer * 2 + SENSOR_PORT
        with_script = with_port + script_resources(budget, _SCRIPT_WORDS)
        handicap = _WITHOUT_SCRIPT if self._excess(with_script, _FULLEST_LUT_SHARE) else 1
        spare = Resources(block_rams=budget.block_rams // 40, multipliers=budget.multipliers // 32)
        area = (
            used.luts + _LUTS_PER_MULTIPLIER * used.multipliers + LUTS_PER_BLOCK * used.block_rams
        )
        is_costly = array.products > _SMALL_ARRAY and not array.codes.binary
        urgency = 1 if budget.single_port else max(cycles / budget.clock_mhz / _PROMPT_US, 1) ** 2
        return (
            self._excess(used + buffer, _FULLEST_LUT_SHARE),
            max(windows, 1),
            self._excess(with_port, _PORT_LUT_SHARE),
            max(windows, 0.5),
            windows > 0.25,
            self._excess(
                used + buffer * 2 + spare * self._has_boxes, _EASY_LUT_SHARE[budget.family]
            ),
            in_spram,
            is_costly and 2 * self._macs < array.products * working,
            area * cycles * urgency * handicap,
        )

    def _excess(self, used: Resources, lut_share: float) -> float:
        limits = {"luts": lut_share, "flip_flops": lut_share}
        shares = used.shares(self._budget)
        return sum(max(share - limits.get(name, 1), 0) for name, share in shares.items())

    def _improved(self, choices: Choices) -> Choices:
        """With the best of each other choice in turn."""
        for alternatives in self._alternatives():
            choices = min((choices, *alternatives(choices)), key=self.rank)
        return choices

    def _alternatives(self) -> Iterator[Callable[[Choices], Sequence[Choices]]]:
        def of(name: str, values: Sequence[Any]) -> Callable[[Choices], Sequence[Choices]]:
            if name in Fusion._fields:
                return lambda c: [c._replace(fusion=c.fusion._replace(**{name: v})) for v in values]
            return lambda c: [c._replace(**{name: value}) for value in values]

        prices = of("luts_per_block", _PRICES)
        yield prices
        yield of("nms_lanes", (1, 2, 4, 8) if self._has_boxes else ())
        yield of("least_bits", self._fusion_sizes())
        yield of("band_rows", _BAND_ROWS)
        yield of("outputs", (False, True))
        yield of("most_cells_per_beat", self._beats())
        yield of("defer_states", (True, False) if self._planner.model.graph.states else ())
        yield prices

    def _fusion_sizes(self) -> list[float]:
        """The few largest, whose maps are most worth sparing; and never."""
        sizes = {1 << ceil_log2(stage.bits + 1) - 1 for stage in self._stages}
        return [*sorted(sizes)[-5:], math.inf]

    def _beats(self) -> list[int]:
        cell_bits = self._planner.model.front_end.frame.cell_bits
        wider = (n for n in (2, 4) if n * cell_bits <= MAX_BEAT_BITS and not self._budget.sprams)
        return [1, *wider]

    def _spram_options(self, array: Array) -> list[bool]:
        """The front end needs two SPRAMs at the least."""
        if array.weight_word_bits > (self._budget.sprams - 2) * SPRAM_BITS or not self._macs:
            return [False]
        words = self._planner.plan(Choices(array)).memories.weight_words
        return [False, True][: 1 + (words <= SPRAM_WORDS)]

    def _arrays(self) -> Iterator[Array]:
        """The smallest first. None is wider than a stage could use, or far too large or small."""
        budget, sides = self._budget, [1 << n for n in range(MAX_SIDE.bit_length())]
        # The front end takes two multipliers, and the boxes at least five.
        spare = max(budget.multipliers - 2 - 5 * self._has_boxes, 0)
        channels = 1 << ceil_log2(max(stage.shape.channels for stage in self._stages))
        for codes in suitable_codes(self._stages):
            cost = codes.activation_bits * codes.weight_bits + 2
            most = min(MAX_PRODUCTS, budget.luts // cost, max(self._macs // 64, 1))
            least = min(self._macs / self._window_cycles / 8, most / 16)
            for inputs, outputs, lanes, reuse in product(sides, sides, sides, (1, 2, 4)):
                if self._macs:
                    suits = least <= inputs * outputs <= most and outputs <= min(
                        8 * inputs, 4 * channels
                    )
                else:
                    suits = inputs == outputs == lanes <= channels and reuse == 1
                if suits and max(lanes, reuse) <= outputs <= 16 * lanes and lanes <= MAX_LANES:
                    shape = {"inputs": inputs, "outputs": outputs, "lanes": lanes, "reuse": reuse}
                    yield Array.on(budget, codes, spare_multipliers=spare, **shape)


@lru_cache(maxsize=64)
def _total(overhead: FixedOverhead) -> Resources:
    return sum(overhead.parts.values(), Resources())


def _rough_cycles(plan: Plan) -> int:
    """The stages' clocks if none is fused, and the first hides the frame's readout as it can."""
    datapath = plan.datapath
    folds = datapath.folds[len(datapath.stages.resets) :]
    pauses = sum(datapath.latencies.write + FETCH_CYCLES * len(fold.tap_sets) for fold in folds)
    readout = plan.front_end.frame_beats * plan.front_end.beat_cycles
    return max(sum(fold.cycles for fold in folds), readout) + pauses
