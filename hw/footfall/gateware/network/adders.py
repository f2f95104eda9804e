"""Adder trees, with a register after each level."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import C, Cat, Module

from footfall.gateware.lib.arithmetic import Expression
from footfall.gateware.lib.delays import delayed


class Term(NamedTuple):
    """An unsigned addend of at most `top`, which is worth `2**shift` times that."""

    value: Expression
    top: int
    shift: int = 0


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
        sums.append(Term(delayed(m, value[: top.bit_length()]), top, low.shift))
    return sums


def add_all(m: Module, terms: Sequence[Term], clocks: int) -> Expression:
    """The sum of `terms`, that many clocks later."""
    for _ in range(clocks):
        terms = add_pairs(m, terms)
    assert len(terms) <= 1
    return terms[0].value.shift_left(terms[0].shift) if terms else C(0)
