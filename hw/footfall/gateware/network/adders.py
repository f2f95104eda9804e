"""Adder trees and products, with a register after each level."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import C, Cat, Module

from footfall.gateware.lib.arithmetic import Expression
from footfall.gateware.lib.delays import delayed


class Term(NamedTuple):
    """An unsigned addend of at most `top`, which is worth `2**shift` times that.

    It may be several side by side, one from each bit of `ones` up, which then share a carry chain.
    """

    value: Expression
    top: int
    shift: int = 0
    ones: int = 1


def add_pairs(m: Module, terms: Sequence[Term]) -> list[Term]:
    """One level of an adder tree. Its registers keep each adder on a carry chain of its own."""
    sums = []
    for start in range(0, len(terms), 2):
        low, *rest = sorted(terms[start : start + 2], key=lambda term: term.shift)
        value, top = low.value, low.top
        for high in rest:
            gap = high.shift - low.shift
            value = Cat(value, C(0, max(gap - len(value), 0)))
            value = Cat(value[:gap], value[gap:] + high.value) if gap else value + high.value
            top += high.top << gap
        used = low.ones * ((1 << top.bit_length()) - 1)
        value = value[: used.bit_length()]
        sums.append(
            low._replace(value=delayed(m, value & used if low.ones > 1 else value), top=top)
        )
    return sums


def add_levels(m: Module, terms: Sequence[Term], clocks: int) -> list[Term]:
    for _ in range(clocks):
        terms = add_pairs(m, terms)
    return list(terms)


def add_all(m: Module, terms: Sequence[Term], clocks: int) -> Expression:
    """The sum of `terms`, that many clocks later."""
    sums = add_levels(m, terms, clocks)
    assert len(sums) <= 1
    return sums[0].value.shift_left(sums[0].shift) if sums else C(0)


def multiply(m: Module, signed: Expression, unsigned: Expression) -> Expression:
    """A product in LUTs, a clock later for each level of its tree, and at least one."""
    terms, place = [signed & bit.as_signed() for bit in unsigned], 1
    while place == 1 or len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        sums = [low + high.shift_left(place) for low, high in pairs] + terms[len(terms) & ~1 :]
        place *= 2
        terms = [delayed(m, total[: len(signed) + place].as_signed()) for total in sums]
    return terms[0]
