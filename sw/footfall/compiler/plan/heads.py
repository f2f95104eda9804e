"""The time and the logic that a head takes on the chip, after the engine's last value."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from footfall.compiler.plan.boxes import OVERLAP_CYCLES, SCALING_CYCLES, BoxPlan
from footfall.compiler.plan.logic import (
    Logic,
    adder,
    choice,
    comparison,
    counter,
    delay,
    gate,
    memory,
    tree,
)
from footfall.compiler.plan.stores import LUTS_PER_BLOCK, READ_CYCLES, ceil_div, ceil_log2
from footfall.spec.budgets import Budget
from footfall.spec.heads import GAIN_CYCLES, LOGIT_BITS, BoxHead, Head, RawHead
from footfall.spec.model import Model
from footfall.spec.view import PITCH_BITS
from footfall.spec.wire.packets import raw_value_bytes

DECISION_CYCLES = 4

_PIXEL_BITS = 12


def scaled_bits(head: Head, bits: int) -> int:
    """The signed width of a value of that many bits, after the head's gains."""
    return max(bits + max(head.gains).bit_length() - head.gain_shift, 1) + 1 if head.gains else bits


@dataclass(frozen=True, kw_only=True, eq=False)
class HeadPlan:
    """For values of `value_bits`. `nms_lanes` and `luts_per_block` are as for a `BoxPlan`."""

    model: Model
    budget: Budget
    value_bits: int
    nms_lanes: int = 1
    luts_per_block: float = LUTS_PER_BLOCK

    @cached_property
    def boxes(self) -> BoxPlan | None:
        head = self.model.head
        if not isinstance(head, BoxHead):
            return None
        return BoxPlan(
            head=head,
            grid=self.model.front_end.grid,
            outputs=tuple(self.model.graph.output_shapes[: len(head.strides)]),
            value_bits=scaled_bits(head, self.value_bits),
            budget=self.budget,
            lanes=self.nms_lanes,
            luts_per_block=self.luts_per_block,
        )

    @cached_property
    def value_cycles(self) -> int:
        """The clocks that it takes for each value."""
        return raw_value_bytes(self.model.graph) if isinstance(self.model.head, RawHead) else 1

    @property
    def cycles(self) -> int:
        """From the last value to the payload's last byte, at worst."""
        if isinstance(self.model.head, RawHead):
            return self.value_cycles
        own = self.boxes.cycles if self.boxes else DECISION_CYCLES
        return GAIN_CYCLES * bool(self.model.head.gains) + own

    @cached_property
    def parts(self) -> dict[str, Logic]:
        head = self.model.head
        if isinstance(head, RawHead):
            return {"bytes": gate(8 * self.value_cycles + 6)}
        parts = {"gains": _gains(self.value_bits, head.gains)} if head.gains else {}
        if self.boxes:
            return parts | {"boxes": _decoder(self.boxes) + _nms(self.boxes) + _writer(self.boxes)}
        return parts | {"decision": _decision(scaled_bits(head, self.value_bits))}


def _gains(bits: int, values: tuple[int, ...]) -> Logic:
    """Synthesis drops the addend of each bit that no gain has."""
    terms = reduce(or_, values).bit_count()
    products = tree(terms, bits + 2) + Logic(gates=terms * (bits + len(values) // 8))
    return products + adder(bits + 8) + delay(2 * bits + terms)


def _decision(bits: int) -> Logic:
    return (
        delay(bits)
        + comparison(bits)
        + comparison(LOGIT_BITS)
        + gate(8, 2)
        + Logic(gates=bits + 12)
    )


def _multipliers(plan: BoxPlan, a_bits: int, b_bits: int) -> Logic:
    operand = plan.budget.multiplier_bits
    return Logic(multipliers=ceil_div(a_bits, operand) * ceil_div(b_bits, operand))


def _decoder(plan: BoxPlan) -> Logic:
    edge, value, logit = plan.edge_bits, plan.value_bits, plan.logit_bits
    edges = (
        adder(value) * 2
        + comparison(value) * 2
        + comparison(edge) * 2
        + gate(value + edge + 20, 1.5)
    )
    centres = counter(edge) * 4 + gate(edge, 4) * (len(plan.scales) > 1)
    classes = (comparison(logit) + counter(plan.class_bits) * 3) * bool(plan.class_bits)
    return edges + centres + classes + delay(2 * plan.candidates.width + 3 * logit)


def _nms(plan: BoxPlan) -> Logic:
    edge, logit, box = plan.edge_bits, plan.logit_bits, plan.candidates.width
    place = ceil_log2(plan.anchors)
    area = adder(edge) * 2 + _multipliers(plan, edge, edge) + delay(2 * edge, 2)
    overlap = (comparison(edge) + gate(edge)) * 4 + (comparison(edge) + gate(edge)) * 2 + area
    overlap += _multipliers(plan, edge, edge) + delay(2 * edge, 3)
    overlap += adder(2 * edge + 1) * 2 + comparison(2 * edge + 2)
    lane = memory(plan.candidates) + overlap + delay(logit + 2, OVERLAP_CYCLES)
    lane += comparison(logit) + gate(logit + 10) + Logic(gates=plan.class_bits)
    control = counter(place) * 3 + gate(3 * place) + delay(place, READ_CYCLES + OVERLAP_CYCLES)
    kept = choice(box, plan.lanes) + delay(box, plan.choice_cycles) + area
    return lane * plan.lanes + control + kept + delay(plan.pass_cycles - plan.candidates.depth)


def _writer(plan: BoxPlan) -> Logic:
    edge = plan.edge_bits
    wide = edge + PITCH_BITS - plan.head.fraction_bits - 8
    scale = gate(edge) + delay(wide) + adder(wide) + comparison(wide) + gate(_PIXEL_BITS)
    scale += _multipliers(plan, edge, PITCH_BITS)
    words = gate(PITCH_BITS + 7 * _PIXEL_BITS + 16) + adder(_PIXEL_BITS) * 5
    words += delay(6, SCALING_CYCLES)
    return scale * 2 + words + memory(plan.payload) + counter(ceil_log2(plan.payload.depth)) * 3
