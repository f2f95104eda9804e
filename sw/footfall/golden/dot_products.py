"""A convolution whose products are small, as byte dot products in 16-bit lanes.

An int8 kernel of general use widens each pair of products to 32 bits. Products of a few bits can
gather in 16 for a hundred steps, which halves the multiplications.
"""

from collections.abc import Callable, Mapping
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
    """For how many steps 16 bits hold a term's sums, or 0 if `ByteConvolution` does not suit it."""
    largest = int(np.abs(term.weights).max(initial=1))
    top = max(source.levels.high, 1) - min(source.levels.low, 0)
    run = ((1 << 15) - 1) // (2 * largest * top)
    return run if run >= _LEAST_RUN and largest < 128 and not term.depthwise else 0


class ByteConvolution:
    """Its inputs are unsigned: each value plus a zero point, whose share the bias takes off."""

    def __init__(self, layer: Convolution, tensors: Mapping[str, Tensor]) -> None:
        self._shape = channels, height, width = tensors[layer.name].shape
        self._room = height * width + -height * width % _POSITIONS, channels + -channels % _CHANNELS
        self._terms: list[tuple[str, Any]] = []
        bias = layer.bias.astype(np.int64)
        for number, term in enumerate(layer.terms, 1):
            zero = max(-tensors[term.source].levels.low, 0)
            bias -= zero * term.weights.sum(axis=(1, 2, 3))
            rounding = number == len(layer.terms) and Rounding.of(layer.activation)
            arguments = zero, *self._arranged(term, tensors[term.source]), *(rounding or Rounding())
            self._terms.append((term.source, arguments))
        self._bias = np.pad(bias, (0, -channels % _CHANNELS)).astype(np.int32)[None]

    def _arranged(self, term: Term, source: Tensor) -> tuple[Any, ...]:
        padded, channels = source.shape.padded(term.padding), self._shape.channels
        pitches = padded.width * padded.channels, padded.channels
        # Each row of the kernel is a run of bytes, filled with zero weights to whole steps.
        rows = term.weights.transpose(0, 2, 3, 1).reshape(channels, term.kernel[0], -1)
        rows = np.pad(rows, ((0, -channels % _CHANNELS), (0, 0), (0, -rows.shape[2] % _STEP)))
        tiles = rows.reshape(len(rows) // _CHANNELS, _CHANNELS, -1, _STEP).swapaxes(1, 2)
        patches = _offsets(self._shape[1:], np.multiply(term.stride, pitches))
        return (
            *term.padding[:2],
            *padded[1:],
            np.pad(patches, (0, -len(patches) % _POSITIONS)),
            _offsets((term.kernel[0], rows.shape[2] // _STEP), (pitches[0], _STEP)),
            run_length(term, source),
            tiles.astype(np.int8, order="C"),
        )

    def run(self, tensors: Mapping[str, Values]) -> Values:
        """The layer's sums, channels last, and rounded if its activation is a shift."""
        start, sums = self._bias, np.empty(self._room, np.int32)
        for source, arguments in self._terms:
            _convolve(start, sums, tensors[source], *arguments)
            start = sums
        channels, height, width = self._shape
        return np.ascontiguousarray(sums[: height * width, :channels]).reshape(height, width, -1)


def _offsets(counts: tuple[int, ...], pitches: Any) -> NDArray[np.int64]:
    return np.add.outer(*(np.arange(n) * p for n, p in zip(counts, pitches, strict=True))).ravel()


@njit(cache=True, nogil=True)
def _convolve(
    start: Values,
    sums: Values,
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
    shift: int,
    low: int,
    high: int,
) -> None:
    lines, depth = values.reshape(len(values), -1), values.shape[2]
    codes = np.full(height * width * depth + _STEP, zero, np.uint8)
    for y in range(len(lines)):
        source, target = lines[y], codes[((top + y) * width + left) * depth :]
        for n in range(len(source)):
            target[n] = source[n] + np.int32(zero)
    for step in range(0, len(steps), run):
        before, some = sums if step else start, steps[step : step + run]
        rounding = (shift, low, high) if step + run >= len(steps) else (0, -(2**31), 2**31 - 1)
        for group in range(len(weights)):
            theirs = weights[group, step:]
            for at in range(0, len(patches), _POSITIONS):
                _tile(codes, patches, some, theirs, before, sums, at, group * _CHANNELS, rounding)


@_intrinsic
def _tile(
    _typing: Any,
    codes: Any,
    patches: Any,
    steps: Any,
    weights: Any,
    start: Any,
    sums: Any,
    at: Any,
    lane: Any,
    rounding: Any,
) -> Any:
    """For the tile's positions p from `at`, and channels c from `lane`:

        total = the sum over s and n < 4 of codes[patches[p] + steps[s] + n] * weights[s, c, n]
        sums[p, c] = rounding(start[p, c] + total)

    A `start` of one row serves every position.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(signature.args[n])(context, builder, values[n]) for n in range(6)
        ]
        codes, patches, steps, weights, start, sums = (array.data for array in arrays)
        index, (at, lane, rounding) = values[6].type, values[6:]

        def pointer(data: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())

        def load(data: Any, offset: Any, kind: Any) -> Any:
            return builder.load(pointer(data, offset, kind), align=1)

        places = [builder.add(at, index(p)) for p in range(_POSITIONS)]
        corners = [builder.gep(codes, [load(patches, place, index)]) for place in places]
        totals = [
            [cgutils.alloca_once_value(builder, _SHORTS(None)) for _ in range(2)] for _ in places
        ]
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            step = load(steps, loop.index, index)
            row = builder.gep(weights, [builder.mul(loop.index, index(_CHANNELS * _STEP))])
            halves = [load(row, index(offset), _BYTES) for offset in (0, _BYTES.count)]
            for corner, pair in zip(corners, totals, strict=True):
                fours = builder.bitcast(_repeated(builder, load(corner, step, _WORD)), _BYTES)
                for half, total in zip(halves, pair, strict=True):
                    products = _pairs(context, builder, fours, half)
                    builder.store(builder.add(builder.load(total), products), total)

        rows, pitch = cgutils.unpack_tuple(builder, arrays[4].shape)
        start_pitch = builder.select(builder.icmp_signed(">", rows, index(1)), pitch, index(0))
        limits = [builder.trunc(one, _WORD) for one in cgutils.unpack_tuple(builder, rounding)]
        for place, pair in zip(places, totals, strict=True):
            given, made = (
                builder.gep(data, [builder.add(builder.mul(place, apart), lane)])
                for data, apart in ((start, start_pitch), (sums, pitch))
            )
            for offset, total in zip((index(0), index(_WORDS.count)), pair, strict=True):
                added = builder.add(
                    load(given, offset, _WORDS), _widened(builder, builder.load(total))
                )
                builder.store(
                    _rounded(builder, added, *limits), pointer(made, offset, _WORDS), align=1
                )

    arguments = codes, patches, steps, weights, start, sums, types.intp, types.intp, rounding
    return types.void(*arguments), generate


def _widened(builder: Any, shorts: Any) -> Any:
    """A channel has two 16-bit totals side by side, which together make its sum."""
    both, sixteen = builder.bitcast(shorts, _WORDS), _WORDS([16] * _WORDS.count)
    return builder.add(*(builder.ashr(x, sixteen) for x in (builder.shl(both, sixteen), both)))


def _rounded(builder: Any, sums: Any, shift: Any, low: Any, high: Any) -> Any:
    """A tie goes up only from an odd quotient."""
    shifts = builder.zext(builder.icmp_signed(">", shift, _WORD(0)), _WORD)
    below_half = builder.sub(builder.lshr(builder.shl(_WORD(1), shift), _WORD(1)), shifts)
    places = _repeated(builder, shift)
    is_odd = builder.and_(builder.ashr(sums, places), _repeated(builder, shifts))
    sums = builder.add(builder.add(sums, _repeated(builder, below_half)), is_odd)
    sums = builder.ashr(sums, places)
    for beyond, limit in (("<", _repeated(builder, low)), (">", _repeated(builder, high))):
        sums = builder.select(builder.icmp_signed(beyond, sums, limit), limit, sums)
    return sums


def _repeated(builder: Any, word: Any) -> Any:
    first = builder.insert_element(_WORDS(None), word, _WORD(0))
    return _picked(builder, first, [0] * _WORDS.count)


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
