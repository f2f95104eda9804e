"""What the array and the vector unit share: their control, and how they accumulate."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data

from footfall.compiler.plan.network.program import Program
from footfall.gateware.lib.arithmetic import Expression, mux_tree


def control_layout(program: Program) -> data.StructLayout:
    """A step's flags and its pass's fields, which come together a clock before its operand.

    `shift` and `slides` are set only for the step in which the accumulators are to do so.
    """
    own = ("shift", "zero", "spreads", "slides", "loads", "top", "by_register", "compares")
    flags = {"first": 1, "last": 1, "padding": 1}
    return data.StructLayout(flags | {name: program.passes.widths[name] for name in own})


def carried(
    total: Expression, first: Expression, shift: Expression, shifts: Sequence[int]
) -> Expression:
    """What an accumulator keeps of its `total`, to add the next product to."""
    options = [total, *(total.shift_left(places)[: len(total)] for places in shifts)]
    return Mux(first, 0, mux_tree(shift, options))


def accumulators(
    m: Module, product: Expression, bits: int, count: int, *carry: Any
) -> list[Signal]:
    """That many sums, which take the products in turn. The one that took the last comes last."""
    sums = [Signal(bits, reset_less=True, name="sum") for _ in range(count)]
    for total, value in zip(sums, [*sums[1:], carried(sums[0], *carry) + product], strict=True):
        m.d.sync += total.eq(value)
    return sums
