"""The steps of word decoding that numba's optimiser cannot vectorise, as LLVM's portable vectors.

Word types alternate at random, so a branch on the type would cost more than all the rest. The
decoders instead carry state forward and drop words over whole stretches, with these.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic
from numpy.typing import NDArray

STRETCH = 1024
"""This many words are decoded at a time, so that the steps meet in the L1 cache."""

SLACK = 32
"""An array that these functions write needs this many items after the last that is wanted."""

_VECTOR_BITS = 512
SPREAD = _VECTOR_BITS // 64

Scalar = Any
"""A NumPy integer inside a kernel, whose width matters to the optimiser."""

# An intrinsic's first parameter is numba's own, and not one that callers pass.
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic

Columns = tuple[NDArray[np.int64], NDArray[np.uint16], NDArray[np.uint16], NDArray[np.uint8]]


@njit(cache=True, nogil=True)
def allocate(count: int) -> Columns:
    """The columns of `count` events, for a decoder to fill."""
    x, y = np.empty(count, np.uint16), np.empty(count, np.uint16)
    return np.empty(count, np.int64), x, y, np.empty(count, np.uint8)


@njit(cache=True, nogil=True, inline="always")
def scratch(count: int, dtype: Any) -> NDArray[Any]:
    """Room that starts on a cache line, so that no vector straddles two."""
    room = np.empty(count + 64, dtype)
    start = -np.int64(room.ctypes.data) % 64 // room.itemsize
    return room[start : start + count]


@njit(cache=True, nogil=True, inline="always")
def fill_forward(values: NDArray[Any], count: int, before: int) -> None:
    """Give each zero among the first `count` values the last value before it that is not zero."""
    for at in range(0, count, _VECTOR_BITS // 8 // values.itemsize):
        before = _fill_vector(values, at, before)


@njit(cache=True, nogil=True, inline="always")
def accumulate(values: NDArray[Any], count: int, total: int) -> None:
    """Turn the first `count` values into a running sum, which a value with its top bit restarts."""
    for at in range(0, count, _VECTOR_BITS // 8 // values.itemsize):
        total = _sum_vector(values, at, total)


@njit(cache=True, nogil=True, inline="always")
def drop_zeros(values: NDArray[Any], count: int) -> int:
    """Move those of the first `count` values that are not zero to the front, and count them."""
    values[count : count + SLACK] = 0
    kept = 0
    for at in range(0, count, _VECTOR_BITS // 8 // values.itemsize):
        kept += _compress_vector(values, at, kept)
    return kept


@_intrinsic
def count_bits(_typing: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@_intrinsic
def lowest_bit(_typing: Any, value: Any) -> Any:
    """The place of the lowest set bit."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return value(value), generate


@_intrinsic
def spread(_typing: Any, out: Any, at: Any, value: Any, offsets: Any, start: Any) -> Any:
    """`out[at : at + SPREAD] = value + offsets[start : start + SPREAD]`, for int64 and uint8."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        wide, narrow = (_Lanes(context, builder, signature, values, n, SPREAD) for n in (0, 3))
        steps = builder.zext(narrow.load(values[4]), wide.type)
        wide.store(builder.add(wide.splat(values[2]), steps), values[1])

    return types.void(out, at, types.int64, offsets, start), generate


class _Lanes:
    """Emits code for vectors of the items of one array among an intrinsic's arguments."""

    def __init__(
        self, context: Any, builder: Any, signature: Any, values: Any, place: int, count: int = 0
    ) -> None:
        kind = signature.args[place]
        self._builder = builder
        self._data = context.make_array(kind)(context, builder, values[place]).data
        self.item = ir.IntType(kind.dtype.bitwidth)
        self.count = count or _VECTOR_BITS // self.item.width
        self.type = ir.VectorType(self.item, self.count)
        self.zero = self.type(None)

    def _pointer(self, at: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(self._data, [at]), self.type.as_pointer())

    def load(self, at: Any) -> Any:
        return self._builder.load(self._pointer(at), align=1)

    def store(self, vector: Any, at: Any) -> None:
        self._builder.store(vector, self._pointer(at), align=1)

    def pick(self, vector: Any, lanes: list[int]) -> Any:
        """These lanes of `vector`, with zero for a negative one."""
        places = [lane if lane >= 0 else self.count for lane in lanes]
        return self._builder.shuffle_vector(
            vector, self.zero, ir.VectorType(ir.IntType(32), self.count)(places)
        )

    def splat(self, value: Any) -> Any:
        item = self._builder.trunc(value, self.item)
        first = self._builder.insert_element(self.zero, item, ir.IntType(32)(0))
        return self.pick(first, [0] * self.count)


def _scan(combine: Any) -> Any:
    """An intrinsic that scans one vector in place, after the value before it, by doubling steps."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _Lanes(context, builder, signature, values, 0)
        vector = lanes.load(values[1])
        for power in range(lanes.count.bit_length() - 1):
            earlier = lanes.pick(vector, [lane - (1 << power) for lane in range(lanes.count)])
            vector = combine(builder, vector, earlier)
        lanes.store(combine(builder, vector, lanes.splat(values[2])), values[1])
        # Taken from before that last step, so that the next vector need not wait for it.
        last = builder.extract_element(vector, ir.IntType(32)(lanes.count - 1))
        carried = combine(builder, last, builder.trunc(values[2], lanes.item))
        return builder.zext(carried, ir.IntType(64))

    def scan(_typing: Any, array: Any, _at: Any, _before: Any) -> Any:
        return types.int64(array, types.int64, types.int64), generate

    return _intrinsic(scan)


_sum_vector = _scan(
    lambda builder, now, earlier: builder.select(
        builder.icmp_signed("<", now, now.type(None)), now, builder.add(now, earlier)
    )
)
_fill_vector = _scan(
    lambda builder, now, earlier: builder.select(
        builder.icmp_unsigned("==", now, now.type(None)), earlier, now
    )
)


@_intrinsic
def _compress_vector(_typing: Any, array: Any, _at: Any, _to: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _Lanes(context, builder, signature, values, 0)
        vector = lanes.load(values[1])
        keep = builder.icmp_unsigned("!=", vector, lanes.zero)
        compress = get_or_insert_function(
            builder.module,
            ir.FunctionType(lanes.type, [lanes.type, keep.type, lanes.type]),
            f"llvm.experimental.vector.compress.v{lanes.count}i{lanes.item.width}",
        )
        lanes.store(builder.call(compress, [vector, keep, lanes.type(ir.Undefined)]), values[2])
        return builder.ctpop(
            builder.zext(builder.bitcast(keep, ir.IntType(lanes.count)), ir.IntType(64))
        )

    return types.int64(array, types.int64, types.int64), generate
