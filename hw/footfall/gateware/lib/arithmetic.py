"""Arithmetic and selection with no register, in the forms that synthesis maps well."""

from collections.abc import Sequence
from typing import Any

from amaranth import C, Cat, Mux, Value

Expression = Any
"""Whatever Amaranth takes as a value."""


def fields(value: Expression, count: int) -> list[Value]:
    """`value` cut into equal parts, lowest first."""
    bits = len(value) // count
    return [value[start : start + bits] for start in range(0, len(value), bits)]


def or_tree(values: Sequence[Expression]) -> Expression:
    """The bitwise or of `values`, as a balanced tree."""
    if len(values) < 2:
        return values[0] if values else C(0)
    half = len(values) // 2
    return or_tree(values[:half]) | or_tree(values[half:])


def mux_tree(index: Expression, options: Sequence[Expression]) -> Expression:
    """`options[index]`, as a tree of multiplexers. An index past the end gives any of them."""
    for bit in index:
        pairs = zip(options[::2], options[1::2], strict=False)
        options = [Mux(bit, odd, even) for even, odd in pairs] + [*options[len(options) & ~1 :]]
    return options[0]


def mul_const(value: Expression, constant: int) -> Expression:
    """A product by shifts and adds, since synthesis would spend a hard multiplier on `*`."""
    total, place = C(0, 0), 0
    while constant:
        if constant & 1:
            digit = 2 - constant % 4
            term = value.shift_left(place)
            total = total - term if digit < 0 else total + term if len(total) else term
            constant -= digit
        constant, place = constant >> 1, place + 1
    return total if len(total) else C(0)


def clamped(value: Expression, low: int, high: Expression) -> Expression:
    return Mux(value < low, low, Mux(value > high, high, value))


def saturated(value: Expression, bits: int) -> Expression:
    """A signed value in at most that many bits. Testing the top bits needs no carry chain."""
    if len(value) <= bits:
        return value
    top, sign = value[bits - 1 :], value[-1]
    limit = Cat((~sign).replicate(bits - 1), sign)
    return Mux(top.all() | ~top.any(), value[:bits], limit).as_signed()
