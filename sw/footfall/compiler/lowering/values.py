"""One of the network's tensors: pieces side by side, so joins and splits make no layer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from footfall.compiler.lowering.chain import Chain
from footfall.compiler.lowering.elementwise import Step
from footfall.compiler.lowering.layers import Weighted
from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.compiler.lowering.quantisers import Quantiser
from footfall.compiler.lowering.sums import Piece, Sum
from footfall.spec.graph import NO_PADDING, Levels, Padding, Pool, Shape, Term

MAX_PIECES = 32
MAX_CROP = 8
"""A slice of rows or columns is a kernel with a single weight, of at most this side."""


@dataclass(frozen=True, eq=False)
class Value:
    """`padding` is zeros around the pieces, which the next convolution or pool takes as its own."""

    pieces: tuple[Piece, ...]
    layout: Layout
    padding: Padding = NO_PADDING

    def __post_init__(self) -> None:
        if len(self.pieces) > MAX_PIECES:
            raise UnsupportedError(
                f"it cuts the channels into over {MAX_PIECES} runs. Leave out any channel shuffle."
            )

    @classmethod
    def of(cls, pieces: Sequence[Piece], channels_last: bool = False) -> "Value":
        shape = pieces[0].shape._replace(channels=sum(piece.shape.channels for piece in pieces))
        return cls(tuple(pieces), Layout.of(shape, channels_last=channels_last))

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def runs(self) -> Iterator[tuple[Piece, slice]]:
        """Each piece with its channels."""
        edges = accumulate((piece.shape.channels for piece in self.pieces), initial=0)
        return zip(self.pieces, (slice(*pair) for pair in pairwise(edges)), strict=True)

    @property
    def can_be_negative(self) -> bool:
        return any(_chain(piece).can_be_negative for piece in self.pieces)

    def unpadded(self) -> "Value":
        if any(self.padding):
            raise UnsupportedError(
                "its input is padded. Only a convolution or a pool can follow padding."
            )
        return self

    def apply(self, step: Step) -> "Value":
        self._keep_padding(step.apply)
        channels = self.shape.channels
        pieces = tuple(piece.apply(step.sliced(channels, rows)) for piece, rows in self.runs)
        return replace(self, pieces=pieces)

    def quantise(self, quantiser: Quantiser) -> "Value":
        self._keep_padding(lambda x: quantiser.level(x) * quantiser.scale + quantiser.offset)
        pieces = tuple(piece.quantise(quantiser.sliced(rows)) for piece, rows in self.runs)
        return replace(self, pieces=pieces)

    def for_several_readers(self) -> "Value":
        return replace(self, pieces=tuple(piece.for_several_readers() for piece in self.pieces))

    def whole(self, name: str) -> Piece:
        """All the channels as one piece."""
        if len(self.unpadded().pieces) == 1:
            return self.pieces[0]
        channels = self.shape.channels
        return reduce(
            Sum.plus, (Sum.of(p, name).placed(rows.start, channels) for p, rows in self.runs)
        )

    def combined(self, other: "Value", operation: Callable[[Sum, Sum], Sum], name: str) -> "Value":
        layout = self.layout.joint(other.layout)
        sides = [side.unpadded() for side in (self, other)]
        edges = {rows.start for side in sides for _, rows in side.runs} | {layout.shape.channels}
        pieces = []
        for start, stop in pairwise(sorted(edges)):
            shape, parts = layout.shape._replace(channels=stop - start), []
            for side in sides:
                (piece,) = side.pieces if side.shape.channels == 1 else side._sliced(start, stop)
                places = [np.arange(n) % have for n, have in zip(shape, piece.shape, strict=True)]
                parts.append(Sum.of(_moved(piece, places, name), name))
            pieces.append(operation(*parts))
        return Value(tuple(pieces), layout)

    def gathered(self, order: Array, name: str, *, channels_last: bool) -> "Value":
        """The values at `order`, which holds indices as `Layout.order` does."""
        places = self.layout.places(order, channels_last)
        if places is None:
            raise UnsupportedError(
                "it mixes channels with rows or columns. Keep maps as (1, channels, height, "
                "width), and use a stride or nearest upsampling to change their size."
            )
        if all(map(np.array_equal, places, map(np.arange, self.shape))):
            return replace(self, layout=Layout(self.shape, order))
        channels, pieces = places[0], []
        repeats = len(channels) > 1 and not np.ptp(channels)
        for run in (
            [channels[:1]]
            if repeats
            else np.split(channels, np.flatnonzero(np.diff(channels) != 1) + 1)
        ):
            for piece in self.unpadded()._sliced(int(run[0]), int(run[-1]) + 1):
                own = channels * 0 if repeats else np.arange(piece.shape.channels)
                pieces.append(_moved(piece, [own, *places[1:]], name))
        value = Value.of(pieces, channels_last and order.ndim == 4)
        return replace(value, layout=value.layout.reshaped(order.shape))

    def convolved(self, weighted: Weighted) -> list[Piece]:
        term = weighted.term
        weighted = replace(weighted, term=replace(term, padding=self.padded_by(term.padding)))
        parts = [[(part, rows) for part in _parts(piece)] for piece, rows in self.runs]
        results = []
        for summed in parts if term.depthwise else [[part for some in parts for part in some]]:
            chains = [
                part.convolve(weighted.on_inputs(rows, with_bias=n == 0))
                for n, (part, rows) in enumerate(summed)
            ]
            results.append(_total(chains, weighted.name))
        return results

    def max_pooled(self, pool: Pool) -> list[Piece]:
        if any(self.padding) and self.can_be_negative:
            raise UnsupportedError(
                "zeros pad values that can be negative. Use MaxPool2d's padding."
            )
        pool = replace(pool, padding=self.padded_by(pool.padding))
        if (np.array(pool.padding) >= pool.kernel * 2).any():
            raise UnsupportedError("its padding is as large as its kernel. Pad less.")
        return [_chain(piece).max_pool(pool) for piece in self.pieces]

    def sum_pooled(self, pool: Pool, divisor: int) -> list[Piece]:
        pool = replace(pool, padding=self.padded_by(pool.padding))
        return [
            _total([part.sum_pool(pool, divisor) for part in _parts(piece)], pool.name)
            for piece in self.pieces
        ]

    def padded_by(self, padding: Padding) -> Padding:
        top, left, bottom, right = np.add(self.padding, padding).tolist()
        return top, left, bottom, right

    def _sliced(self, start: int, stop: int) -> Iterator[Piece]:
        for piece, rows in self.runs:
            first, last = max(start, rows.start) - rows.start, min(stop, rows.stop) - rows.start
            if first < last:
                yield (
                    piece
                    if last - first == piece.shape.channels
                    else piece.sliced(slice(first, last))
                )

    def _keep_padding(self, function: Callable[[Array], Array]) -> None:
        if any(self.padding) and function(np.zeros((self.shape.channels, 1), np.float32)).any():
            raise UnsupportedError("it changes the zeros that pad its input. Pad after it.")


def _chain(piece: Piece) -> Chain:
    return piece if isinstance(piece, Chain) else piece.chain


def _parts(piece: Piece) -> list[Chain]:
    return [piece] if isinstance(piece, Chain) else list(piece.parts())


def _total(chains: list[Chain], name: str) -> Piece:
    """Convolutions of one scale share their sums, even if others cannot join them."""
    if len(chains) == 1:
        return chains[0]
    alike: dict[bytes, Sum] = {}
    for chain in chains:
        key, part = chain.transfer.scale.tobytes(), Sum.of(chain, name)
        alike[key] = alike[key].plus(part) if key in alike else part
    return reduce(Sum.plus, (Sum.of(part.merged or part, name) for part in alike.values()))


def _moved(piece: Piece, places: list[Array], name: str) -> Piece:
    """The values at these channels, rows and columns: repeated, or else cropped and thinned."""
    if all(map(np.array_equal, places, map(np.arange, piece.shape))):
        return piece
    if repeated := Sum.of(piece, name).repeated(places):
        return repeated
    if isinstance(piece, Sum) and (repeated := Sum.of(piece.chain, name).repeated(places)):
        return repeated
    channels, *axes = places
    strides = [int(axis[1] - axis[0]) if len(axis) > 1 else 1 for axis in axes]
    kernel = [
        side - int(axis[-1] - axis[0]) for side, axis in zip(piece.shape[1:], axes, strict=True)
    ]
    even = all(
        stride > 0 and (np.diff(axis) == stride).all()
        for axis, stride in zip(axes, strides, strict=True)
    )
    if not even or max(kernel) > MAX_CROP or len(channels) != piece.shape.channels:
        raise UnsupportedError(
            "it resizes a map unevenly, or picks out a small part of it. Upsample by a whole "
            "factor, and compute only the part that is needed."
        )
    weights = np.zeros((len(channels), 1, *kernel), np.int16)
    weights[:, 0, axes[0][0], axes[1][0]] = 1
    term = Term(
        source="",
        weights=weights,
        weight_levels=Levels(0, 1),
        stride=(strides[0], strides[1]),
        depthwise=True,
    )
    return Value.of([piece]).convolved(Weighted.plain(name, term))[0]
