"""A convolution whose products are small, as byte dot products in 16-bit lanes.

An int8 kernel of general use widens each pair of products to 32 bits. Products of a few bits can
gather in 16 for a hundred steps, which halves the multiplications.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from footfall.spec.graph import Convolution, Elementwise, Graph, Tensor, Term, Thresholds, Values

_POSITIONS, _CHANNELS = 6, 16
"""A tile of sums. Its twelve vectors fit AVX2's sixteen registers."""

_BLOCK = 8 * _POSITIONS
"""The positions whose sums stay in the first-level cache until they are rounded."""

_STEP = 4
"""The bytes of a patch that meet a tile's weights at a time."""

_LEAST_RUN = 4

_WORD = ir.IntType(32)
_BYTES, _SHORTS, _WORDS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))

# An intrinsic's first parameter is numba's own, and not one that callers pass.
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


class Rounding(NamedTuple):
    """`clip(round_half_even(sum / 2**shift), low, high)`. By default it changes nothing."""

    shift: int = 0
    low: int = -(2**31)
    high: int = 2**31 - 1

    @classmethod
    def of(cls, activation: Thresholds | None) -> Self | None:
        """The same as an activation, if it is a shift."""
        if activation is None or activation.shift is None:
            return None
        return cls(activation.shift, activation.levels.low, activation.levels.high)


def beats_int8_kernels(graph: Graph) -> bool:
    """Whether this processor runs `graph` faster with these than under ONNX Runtime.

    Those with VNNI, and ARM's, have a dot product that widens for free.
    """
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    if "+avx2" not in features or {"+avx512vnni", "+avxvnni"} & set(features):
        return False
    return all(
        isinstance(layer, Elementwise)
        or (
            isinstance(layer, Convolution)
            and (layer.activation is None or layer.activation.shift is not None)
            and all(run_length(term, graph.tensors[term.source]) for term in layer.terms)
        )
        for layer in graph.layers
    )


def run_length(term: Term, source: Tensor) -> int:
    """For how many steps 16 bits hold a term's sums, or 0 if `ByteTerm` does not suit it."""
    largest = int(np.abs(term.weights).max(initial=1))
    top = max(source.levels.high, 1) - min(source.levels.low, 0)
    run = ((1 << 15) - 1) // (2 * largest * top)
    return run if run >= _LEAST_RUN and largest < 128 and not term.depthwise else 0


class ByteTerm:
    """Its input is unsigned: each value plus a zero point, whose share is taken off again."""

    def __init__(self, term: Term, source: Tensor) -> None:
        zero, padded = max(-source.levels.low, 0), source.shape.padded(term.padding)
        channels, height, width = source.shape.under(term)
        self._shape = height, width, channels
        pitches = padded.width * padded.channels, padded.channels

        # Each row of the kernel is a run of bytes, filled with zero weights to whole steps.
        rows = term.weights.transpose(0, 2, 3, 1).reshape(channels, term.kernel[0], -1)
        rows = np.pad(rows, ((0, -channels % _CHANNELS), (0, 0), (0, -rows.shape[2] % _STEP)))
        tiles = rows.reshape(len(rows) // _CHANNELS, _CHANNELS, -1, _STEP).swapaxes(1, 2)
        patches = _offsets((height, width), np.multiply(term.stride, pitches))
        self._arguments = (
            *(zero, *term.padding[:2], *padded[1:]),
            np.pad(patches, (0, -len(patches) % _POSITIONS)),
            _offsets((term.kernel[0], rows.shape[2] // _STEP), (pitches[0], _STEP)),
            run_length(term, source),
            tiles.astype(np.int8, order="C"),
            (-zero * rows.sum(axis=(1, 2))).astype(np.int32),
        )

    def added(self, values: Values, start: Values, rounding: Rounding) -> Values:
        """`rounding(start + the term)`, channels last. `start` has one position or all."""
        output = np.empty(self._shape, np.int32)
        _convolve(values, *self._arguments, start, *rounding, output)
        return output


def _offsets(counts: tuple[int, int], pitches: Any) -> NDArray[np.int64]:
    return np.add.outer(*(np.arange(n) * p for n, p in zip(counts, pitches, strict=True))).ravel()


@njit(cache=True, nogil=True)
def _convolve(
    values: Values,
    zero: int,
    top: int,
    left: int,
    height: int,
    width: int,
    patches: NDArray[np.int64],
    steps: NDArray[np.int64],
    run: int,
    weights: NDArray[np.int8],
    correction: Values,
    start: Values,
    shift: int,
    low: int,
    high: int,
    output: Values,
) -> None:
    lines, depth = values.reshape(len(values), -1), values.shape[2]
    codes = np.full(height * width * depth + _STEP, zero, np.uint8)
    for y in range(len(lines)):
        source, target = lines[y], codes[((top + y) * width + left) * depth :]
        for n in range(len(source)):
            target[n] = source[n] + np.int32(zero)

    channels, pitch = output.shape[2], len(correction)
    results, starts = output.reshape(-1), start.reshape(-1, channels)
    initial = np.empty((_BLOCK, pitch), np.int32)
    sums = np.empty_like(initial)
    for first in range(0, len(patches), _BLOCK):
        count = min(_BLOCK, len(results) // channels - first)
        if first == 0 or len(starts) > 1:
            for p in range(count):
                given = starts[(first + p) % len(starts)]
                for c in range(channels):
                    initial[p, c] = given[c] + correction[c]
        flat, before = sums.reshape(-1), initial.reshape(-1)
        for n in range(count * pitch):
            flat[n] = before[n]
        for group in range(len(weights)):
            for step in range(0, len(steps), run):
                some, theirs, mine = (
                    steps[step : step + run],
                    weights[group, step:],
                    patches[first:],
                )
                for p in range(0, count, _POSITIONS):
                    _add_tile(codes, mine, some, theirs, sums, p, group * _CHANNELS)
        if pitch == channels:
            round_into(results[first * channels :], flat[: count * pitch], shift, low, high)
            continue
        for p in range(count):
            round_into(results[(first + p) * channels :], sums[p, :channels], shift, low, high)


@njit(cache=True, nogil=True)
def round_into(target: Values, sums: Values, shift: int, low: int, high: int) -> None:
    """Apply a `Rounding`. The casts keep the arithmetic in 32-bit vectors."""
    places, below_half = np.int32(shift), np.int32(max((1 << shift >> 1) - 1, 0))
    odd, least, most = np.int32(shift > 0), np.int32(low), np.int32(high)
    for n in range(len(sums)):
        total = np.int32(sums[n] + below_half + np.int32(np.int32(sums[n] >> places) & odd))
        target[n] = min(max(np.int32(total >> places), least), most)


@_intrinsic
def _add_tile(
    _typing: Any, codes: Any, patches: Any, steps: Any, weights: Any, sums: Any, at: Any, lane: Any
) -> Any:
    """For each position p of the tile and each channel c, with `n` over 0 to 3:

    `sums[at + p, lane + c] += codes[patches[at + p] + steps[s] + n] * weights[s, c, n]` for all s.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(signature.args[n])(context, builder, values[n]) for n in range(5)
        ]
        codes, patches, steps, weights, sums = (array.data for array in arrays)
        index, (at, lane) = values[5].type, values[5:]

        def pointer(data: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())

        def load(data: Any, offset: Any, kind: Any) -> Any:
            return builder.load(pointer(data, offset, kind), align=1)

        places = [builder.add(at, index(p)) for p in range(_POSITIONS)]
        starts = [builder.gep(codes, [load(patches, place, index)]) for place in places]
        totals = [
            [cgutils.alloca_once_value(builder, _SHORTS(None)) for _ in range(2)] for _ in places
        ]
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            step = load(steps, loop.index, index)
            row = builder.gep(weights, [builder.mul(loop.index, index(_CHANNELS * _STEP))])
            halves = [load(row, index(offset), _BYTES) for offset in (0, _BYTES.count)]
            for start, pair in zip(starts, totals, strict=True):
                four = builder.insert_element(_WORDS(None), load(start, step, _WORD), _WORD(0))
                fours = builder.bitcast(_picked(builder, four, [0] * _WORDS.count), _BYTES)
                for half, total in zip(halves, pair, strict=True):
                    products = _pairs(context, builder, fours, half)
                    builder.store(builder.add(builder.load(total), products), total)

        # A channel has two 16-bit totals side by side, which together make one of its sums.
        pitch, sixteen = builder.extract_value(arrays[4].shape, 1), _WORDS([16] * _WORDS.count)
        for place, pair in zip(places, totals, strict=True):
            row = builder.gep(sums, [builder.add(builder.mul(place, pitch), lane)])
            for offset, total in zip((0, _WORDS.count), pair, strict=True):
                both = builder.bitcast(builder.load(total), _WORDS)
                low, high = (builder.ashr(x, sixteen) for x in (builder.shl(both, sixteen), both))
                added = builder.add(load(row, index(offset), _WORDS), builder.add(low, high))
                builder.store(added, pointer(row, index(offset), _WORDS), align=1)

    return types.void(codes, patches, steps, weights, sums, types.intp, types.intp), generate


def _picked(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_WORD, len(lanes))(list(lanes)))


def _pairs(context: Any, builder: Any, unsigned: Any, signed: Any) -> Any:
    """The products of 32 bytes, added in pairs. AVX2 has one instruction for that."""
    if "+avx2" in context.codegen().magic_tuple()[2]:
        kind = ir.FunctionType(_SHORTS, [unsigned.type, signed.type])
        name = "llvm.x86.avx2.pmadd.ub.sw"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), [unsigned, signed]
        )
    even, odd = (
        builder.mul(
            builder.zext(_picked(builder, unsigned, range(n, 32, 2)), _SHORTS),
            builder.sext(_picked(builder, signed, range(n, 32, 2)), _SHORTS),
        )
        for n in (0, 1)
    )
    return builder.add(even, odd)
