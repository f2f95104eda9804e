"""Steps of a numba kernel written on LLVM's portable vectors, where numba cannot vectorise them.

    @vector_step(results=1)
    def copy_odd(source: Array, at: Vector, target: Array) -> Vector:
        items = source.load(at, 8)
        odd = (items & 1) == 1
        target.store(0, items.compress(odd))
        return odd.bits()

The function runs once, while a kernel that calls it is compiled, and its operators emit the code.
Nothing checks an array's bounds.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

_INDEX = ir.IntType(32)


class Vector:
    """Integers of one width, or a single one. The right operand is cut or widened to match.

    Comparisons are signed, and give one bit a lane. All else is unsigned.
    """

    def __init__(self, context: Any, builder: Any, value: Any) -> None:
        self._context, self._builder, self.value = context, builder, value
        self.lanes: int = getattr(value.type, "count", 0)
        self.width: int = getattr(value.type, "element", value.type).width

    def to(self, width: int) -> Vector:
        cast = self._builder.trunc if width < self.width else self._builder.zext
        return self._new(cast(self.value, _type(width, self.lanes)))

    def view(self, width: int) -> Vector:
        """The same bits as lanes of another width, the lowest first."""
        lanes = max(self.lanes, 1) * self.width // width
        return self._new(self._builder.bitcast(self.value, _type(width, lanes)))

    def bits(self) -> Vector:
        """A comparison's lanes as one integer."""
        return self._new(self._builder.bitcast(self.value, ir.IntType(self.lanes))).to(64)

    def like(self, other: Vector | int) -> Vector:
        """`other` in this width, and in every lane if it is a single integer."""
        if isinstance(other, int):
            other = self._new(ir.IntType(self.width)(other))
        other = other.to(self.width)
        return other if other.lanes == self.lanes else other.view(self.width).pick([0] * self.lanes)

    def lane_numbers(self) -> Vector:
        return self._new(self.value.type(list(range(self.lanes))))

    def pick(self, lanes: Iterable[int], more: Vector | int = 0) -> Vector:
        """These lanes. Those of `more` are numbered on from ours, and -1 is its first."""
        places = [lane if lane >= 0 else self.lanes for lane in lanes]
        second = self.like(more).value if self.lanes > 1 else self.value
        order = ir.VectorType(_INDEX, len(places))(places)
        return self._new(self._builder.shuffle_vector(self.value, second, order))

    def __getitem__(self, lane: int) -> Vector:
        return self._new(self._builder.extract_element(self.value, _INDEX(lane % self.lanes)))

    def with_lane(self, lane: int, item: Vector) -> Vector:
        return self._new(self._builder.insert_element(self.value, item.value, _INDEX(lane)))

    def select(self, yes: Vector, no: Vector | int) -> Vector:
        """On a comparison."""
        return self._new(self._builder.select(self.value, yes.value, yes.like(no).value))

    def maximum(self, other: Vector) -> Vector:
        return self._new(self._builder.icmp_unsigned(">", self.value, other.value)).select(
            self, other
        )

    def count_bits(self) -> Vector:
        lanes = f"v{self.lanes}" if self.lanes else ""
        return self._call(f"llvm.ctpop.{lanes}i{self.width}", self.value)

    def scan(self, combine: Callable[[Vector, Vector], Vector]) -> Vector:
        """Each lane after `combine(later, earlier)` with all before it, of which 0 changes none."""
        scanned = self
        for power in range(self.lanes.bit_length() - 1):
            # The upper half of each block takes the last lane of the lower half.
            earlier = [
                (n >> power << power) - 1 if n >> power & 1 else -1 for n in range(self.lanes)
            ]
            scanned = combine(scanned, scanned.pick(earlier))
        return scanned

    def compress(self, keep: Vector) -> Vector:
        """Of eight 32-bit lanes, those to `keep` at the front."""
        kind, features = self.value.type, self._context.codegen().magic_tuple()[2]
        if "+avx2" not in features or "+avx512vl" in features:
            name = "llvm.experimental.vector.compress.v8i32"
            return self._call(name, self.value, keep.value, kind(ir.Undefined))
        # AVX2 has no such instruction, and LLVM would move the lanes one at a time.
        orders = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")
        table = ir.ArrayType(kind, len(orders))([kind(order) for order in orders.tolist()])
        rows = self._context.insert_unique_const(self._builder.module, "compress", table)
        order = self._builder.load(self._builder.gep(rows, [_INDEX(0), keep.bits().value]))
        return self._call("llvm.x86.avx2.permd", self.value, order)

    def _call(self, name: str, *arguments: Any) -> Vector:
        signature = ir.FunctionType(self.value.type, [argument.type for argument in arguments])
        function = get_or_insert_function(self._builder.module, signature, name)
        return self._new(self._builder.call(function, arguments))

    def _new(self, value: Any) -> Vector:
        return Vector(self._context, self._builder, value)

    def _operate(self, name: str, other: Vector | int) -> Vector:
        return self._new(getattr(self._builder, name)(self.value, self.like(other).value))

    def _compare(self, relation: str, other: Vector | int) -> Vector:
        return self._new(self._builder.icmp_signed(relation, self.value, self.like(other).value))

    __add__, __sub__, __mul__, __and__, __or__, __xor__, __lshift__, __rshift__ = map(
        partialmethod, [_operate] * 8, ["add", "sub", "mul", "and_", "or_", "xor", "shl", "lshr"]
    )
    __eq__, __ne__, __lt__, __gt__ = map(partialmethod, [_compare] * 4, ["==", "!=", "<", ">"])  # type: ignore[assignment]


class Array:
    """A contiguous array of integers with one dimension."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._width = context, builder, kind.dtype.bitwidth
        self._data = context.make_array(kind)(context, builder, value).data

    def load(self, at: Vector | int, lanes: int = 0) -> Vector:
        """So many items from `at` on, or with no `lanes` a single integer."""
        value = self._builder.load(self._pointer(at, lanes), align=1)
        return Vector(self._context, self._builder, value)

    def store(self, at: Vector | int, items: Vector) -> None:
        self._builder.store(items.to(self._width).value, self._pointer(at, items.lanes), align=1)

    def _pointer(self, at: Vector | int, lanes: int) -> Any:
        place = _INDEX(at) if isinstance(at, int) else at.to(64).value
        first = self._builder.gep(self._data, [place])
        return self._builder.bitcast(first, _type(self._width, lanes).as_pointer())


def vector_step(*, results: int = 0) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Let kernels call a function of `Array`s and single integers, which gives so many int64."""
    gives = types.UniTuple(types.int64, results) if results > 1 else types.int64

    def decorate(step: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            found = step(
                *(
                    Array(context, builder, kind, value)
                    if isinstance(kind, types.Array)
                    else Vector(context, builder, value)
                    for kind, value in zip(signature.args, values, strict=True)
                )
            )
            if results > 1:
                return context.make_tuple(builder, gives, [one.to(64).value for one in found])
            return found.to(64).value if results else ir.IntType(64)(0)

        def typing(_context: Any, *kinds: Any) -> Any:
            if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in kinds):
                raise TypeError(f"{step.__name__} takes only contiguous arrays.")
            return gives(*kinds), generate

        # numba binds a call to this signature, whose first parameter is its own.
        own = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signature = inspect.Signature([own, *inspect.signature(step).parameters.values()])
        vars(typing)["__signature__"], typing.__name__ = signature, step.__name__
        return intrinsic(typing)

    return decorate


def _type(width: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(width), lanes) if lanes else ir.IntType(width)
