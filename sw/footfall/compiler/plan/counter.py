"""The tracker and line counter on a chip: their words, memories, cycles and cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.stores import Store, ceil_div, ceil_log2
from footfall.spec import tracker
from footfall.spec.budgets import Budget
from footfall.spec.lines import CHIP_LINES
from footfall.spec.model import Model
from footfall.spec.tracker import Tracking

WORD_BITS = 36

_LOGIC = Resources(luts=5600, flip_flops=4550, multipliers=4)
"""As placed for the ECP5, with the text and pulse pins."""

_PREDICT_CYCLES, _UPDATE_CYCLES, _BIRTH_CYCLES = 125, 37, 6
_FIXED_CYCLES = 60 + 2 * 16 * CHIP_LINES


@dataclass(frozen=True)
class CounterPlan:
    tracking: Tracking
    budget: Budget

    @classmethod
    def of(cls, model: Model, budget: Budget) -> Self:
        return cls(Tracking.of(model.head), budget)

    @property
    def slot_bits(self) -> int:
        return ceil_log2(self.tracking.slots)

    @property
    def class_bits(self) -> int:
        return ceil_log2(self.tracking.classes)

    @cached_property
    def track_fields(self) -> dict[str, int]:
        """The widths of a track's fields. `bid` is the box that it last bid for."""
        axis = {"low": 16, "high": 16, "velocity": 16, "spread": 16}
        axis |= {"centre_weight": 13, "size_weight": 14}
        return {f"{name}_{n}": bits for n in range(2) for name, bits in axis.items()} | {
            **dict.fromkeys(("confirmed", "still", "has_bid"), 1),
            "age": tracker.MAX_AGE.bit_length(),
            "missed": tracker.KEEP_BITS,
            "confidence": 13,
            "id": tracker.ID_BITS,
            "kind": self.class_bits,
            "bid": self.slot_bits,
        }

    @property
    def track_words(self) -> int:
        return ceil_div(sum(self.track_fields.values()), WORD_BITS)

    @property
    def price_bits(self) -> int:
        c = self.tracking.constants
        return max((c.strong - c.weak) * c.weak_cost, c.max_cost + c.least_bid).bit_length()

    @property
    def tracks(self) -> Store:
        return Store(self.budget, WORD_BITS, self.tracking.slots << ceil_log2(self.track_words))

    @property
    def boxes(self) -> Store:
        """A word for each axis of each box."""
        return Store(self.budget, WORD_BITS, 2 * self.tracking.slots)

    @property
    def lots(self) -> Store:
        return Store(self.budget, self.price_bits + self.slot_bits + 6, self.tracking.slots)

    @property
    def sides(self) -> Store:
        """For each slot: a word for each line, and one for the track's last place."""
        return Store(self.budget, WORD_BITS, self.tracking.slots << CHIP_LINES.bit_length())

    @property
    def predict_cycles(self) -> int:
        """From a window's end until the tracker can use its boxes. The network runs meanwhile."""
        return 16 + self.tracking.slots * _PREDICT_CYCLES

    @property
    def latency_cycles(self) -> int:
        """From the last byte of the boxes to the last of the tracks, even if each is escaped."""
        slots = self.tracking.slots
        update = slots * (_UPDATE_CYCLES + _BIRTH_CYCLES + self.track_words - 8)
        return 2 * self.tracking.constants.bid_budget + update + _FIXED_CYCLES

    @property
    def resources(self) -> Resources:
        stores = self.tracks, self.boxes, self.lots, self.sides
        return _LOGIC + Resources(block_rams=sum(store.blocks for store in stores))
