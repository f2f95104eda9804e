"""A stage's passes: one for each digit of each operand, the most significant first.

The accumulator is shifted left between passes (Horner's rule), so a unit that is a digit wide
serves tensors and weights of any width.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from footfall.compiler.plan.network.array import Codes
from footfall.compiler.plan.network.stages import Integers, Stage


class Pass(NamedTuple):
    """Adds `2**place` times a `digit` of an operand times `weights`.

    On the array, that is one `weight_digit` of the codes of `weights`, in which zero has the digit
    `zero`. On the vector unit, a pass that `loads` also appends the digit to a register; the `top`
    digit starts it afresh. A pass may then multiply `by_register` in place of the weights, or keep
    the larger of the accumulator and the register (`compares`).
    """

    operand: int
    digit: int
    place: int
    weights: Integers
    weight_digit: int = 0
    zero: int = 0
    loads: bool = False
    top: bool = False
    by_register: bool = False
    compares: bool = False


@lru_cache(maxsize=4096)
def passes_of(stage: Stage, codes: Codes) -> tuple[Pass, ...]:
    if stage.dense:
        passes = _dense(stage, codes)
    elif stage.kind == "product":
        passes = _product(stage, codes)
    elif stage.kind == "max":
        *upper, lowest = _loads(stage, codes, 0, 0)
        passes = [*upper, lowest._replace(compares=True)]
    else:
        passes = [
            one
            for n, operand in enumerate(stage.operands)
            for one in _linear(stage, codes, n, operand.weights * operand.tensor.levels.step)
        ]
    return tuple(sorted(passes, key=lambda one: -one.place)) or (Pass(0, 0, 0, _ZERO),)


_ZERO = np.zeros((1, 1, 1, 1), np.int64)


def _digits(stage: Stage, codes: Codes, operand: int) -> range:
    """From the top."""
    return range(codes.digits(stage.operands[operand].tensor.levels.bits))[::-1]


def _dense(stage: Stage, codes: Codes) -> list[Pass]:
    passes = []
    for n, (operand, span) in enumerate(zip(stage.operands, stage.weight_ranges, strict=True)):
        count, zero = codes.weight_digits(*span)
        for digit in _digits(stage, codes, n):
            for part in range(count):
                below = part * codes.weight_bits
                place = digit * codes.activation_bits + below
                own_zero = zero >> below & codes.top_weight
                passes.append(Pass(n, digit, place, operand.weights, part, own_zero))
    return passes


def _linear(stage: Stage, codes: Codes, operand: int, weights: Integers) -> list[Pass]:
    """Axes along which the weights do not differ are cut to one, so that they are stored once."""
    if (weights == weights[:1]).all():
        weights = weights[:1]
    if (weights == weights[..., :1, :1]).all():
        weights = weights[..., :1, :1]
    bits = codes.activation_bits
    return [Pass(operand, digit, digit * bits, weights) for digit in _digits(stage, codes, operand)]


def _loads(stage: Stage, codes: Codes, operand: int, place: int) -> list[Pass]:
    digits = _digits(stage, codes, operand)
    return [Pass(operand, n, place, _ZERO, loads=True, top=n == digits[0]) for n in digits]


def _product(stage: Stage, codes: Codes) -> list[Pass]:
    """With `low + step * code` for each factor, the product of values is one of codes, and more."""
    levels = [operand.tensor.levels for operand in stage.operands]
    held = int(levels[1].bits <= levels[0].bits)
    of_codes = [one._replace(by_register=True) for one in _linear(stage, codes, 1 - held, _ZERO)]
    passes = of_codes * (levels[0].step * levels[1].step)
    for n in range(2):
        if weight := levels[1 - n].low * levels[n].step:
            passes += _linear(stage, codes, n, _ZERO + weight)
    return _loads(stage, codes, held, max(one.place for one in passes)) + passes
