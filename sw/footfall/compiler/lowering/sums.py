"""A tensor of the network that is a sum of products of integer tensors.

Adding, multiplying and upsampling only work on its float coefficients. It becomes a layer when
something else is done to it: one convolution if the scales allow, or else an elementwise layer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from typing import TypeVar

import numpy as np

from footfall.compiler.lowering.chain import Chain, split_offset
from footfall.compiler.lowering.coefficients import AS_FLOAT, LARGEST, Coefficients, Multiples
from footfall.compiler.lowering.draft import Draft
from footfall.compiler.lowering.elementwise import Step
from footfall.compiler.lowering.layers import with_weights
from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.compiler.lowering.quantisers import Quantiser
from footfall.compiler.lowering.transfer import Transfer
from footfall.spec.graph import (
    NARROW_BITS,
    SUM_BITS,
    WIDE_BITS,
    Convolution,
    Elementwise,
    Levels,
    Pool,
    Product,
    Shape,
    Thresholds,
)

MAX_PRODUCTS = 8
"""Before a multiplication would make more, its larger side becomes a layer."""

_CARRY = 256
"""A coefficient of over 16 bits takes a second product, on its factor times this."""

_FAIR_ERROR, _WORST_ERROR = 2.0**-18, 2.0**-12
_EXACT_SHIFT, _TOLERABLE_SHIFT = 2.0**-18, 2.0**-5
"""Errors in steps of the output. The second is taken to spare a large table of thresholds."""
_LIKE_UNITS = 64
"""A head's 16-bit gains are exact enough for channels whose units differ by this factor."""
_LARGE_TABLE = 8192
"""Thresholds in a layer: those of 32 channels of 8 bits, which fill a dozen block RAMs."""

Factors = tuple[str, ...]
Key = TypeVar("Key")


@dataclass(frozen=True, kw_only=True, eq=False)
class Sum:
    """`steps(offset + each of products times its coefficients)`, with a value for each channel.

    `curves` are the multiples of unquantised curves in it. No layer can compute those, but a
    surrogate gradient adds one and takes it away again.
    """

    draft: Draft
    name: str
    shape: Shape
    products: dict[Factors, Array]
    offset: Array
    steps: tuple[Step, ...] = ()
    curves: dict["Piece", Array] = field(default_factory=dict)

    @classmethod
    def of(cls, piece: "Piece", name: str) -> "Sum":
        """`piece` with no steps."""
        zeros = np.zeros(piece.shape.channels)
        blank = cls(draft=piece.draft, name=name, shape=piece.shape, products={}, offset=zeros)
        if isinstance(piece, Sum):
            return (
                replace(blank, curves={piece: zeros + 1})
                if piece.steps
                else replace(piece, name=name)
            )
        if not piece.can_be_linear:
            return replace(blank, curves={piece: zeros + 1})
        chain = piece.linear(raw=True)
        products: dict[Factors, Array] = {(chain.source,): chain.transfer.scale[:, 0]}
        return replace(blank, products=products, offset=chain.transfer.offset[:, 0])

    def plus(self, other: "Sum") -> "Sum":
        """Both have the same shape."""
        return replace(
            self,
            products=_added(self.products, other.products),
            offset=self.offset + other.offset,
            curves=_added(self.curves, other.curves),
        )

    def scaled(self, scale: Array | float, offset: Array | float = 0.0) -> "Sum":
        return replace(
            self,
            products=_added({key: values * scale for key, values in self.products.items()}),
            offset=self.offset * scale + offset,
            curves=_added({key: values * scale for key, values in self.curves.items()}),
        )

    def times(self, other: "Sum") -> "Sum":
        """Both have the same shape."""
        sides = [self, other]
        for _ in range(3):
            a, b = (side._with_offset() for side in sides)
            pairs = [{self._ordered(f + g): a[f] * b[g]} for f, g in product(a, b)]
            products = _added(*pairs)
            offset = products.pop((), np.zeros_like(self.offset))
            if len(products) <= MAX_PRODUCTS and all(map(self._can_multiply, products)):
                return replace(self, products=products, offset=offset)
            sides.sort(key=lambda side: sum(map(len, side.products)))
            sides[1] = Sum.of(sides[1]._layer(WIDE_BITS), self.name)
        raise UnsupportedError(
            "neither of its inputs is quantised. Put a QuantIdentity, or a quantised activation "
            "such as QuantSigmoid, on one."
        )

    def apply(self, step: Step) -> "Sum":
        if self.steps or not step.linear:
            return replace(self, steps=(*self.steps, step))
        at_zero, at_one = step.apply(np.tile([0.0, 1.0], (self.shape.channels, 1))).T
        return self.scaled(at_one - at_zero, at_zero)

    def sliced(self, rows: slice) -> "Sum":
        self._check()
        shape, draft = self.shape._replace(channels=rows.stop - rows.start), self.draft

        def sliced(name: str) -> str:
            return name if draft.tensors[name].shape.channels == 1 else draft.sliced(name, rows)

        products = [
            {tuple(map(sliced, key)): values[rows]} for key, values in self.products.items()
        ]
        steps = tuple(step.sliced(self.shape.channels, rows) for step in self.steps)
        return replace(
            self, shape=shape, products=_added(*products), offset=self.offset[rows], steps=steps
        )

    def placed(self, first: int, channels: int) -> "Sum":
        """These channels from `first` on, among `channels` that are otherwise zero."""
        self._check()
        around = first, channels - first - self.shape.channels
        order = np.pad(np.arange(self.shape.channels), around, constant_values=-1)
        products = {
            self.draft.mapped_factors(factors, order): np.pad(values, around)
            for factors, values in self.products.items()
        }
        shape = self.shape._replace(channels=channels)
        return replace(self, shape=shape, products=products, offset=np.pad(self.offset, around))

    def repeated(self, places: Sequence[Array]) -> "Sum | None":
        """The values at these channels, rows and columns, if each factor only repeats there."""
        shape = Shape(*map(len, places))
        if all(map(np.array_equal, places, map(np.arange, self.shape))):
            return self
        self._check()
        for source in (self.draft.tensors[name].shape for name in self._factors):
            ratios = zip(places, source.repeats(self.shape), source.repeats(shape), strict=True)
            if not all(
                (p // old == np.arange(len(p)) // new).all() for p, old, new in ratios
            ) or any(side > most for side, most in zip(source, shape, strict=True)):
                return None
        products = {factors: values[places[0]] for factors, values in self.products.items()}
        return replace(self, shape=shape, products=products, offset=self.offset[places[0]])

    def for_several_readers(self) -> "Piece":
        """The same values, such that no reader computes a convolution again."""
        if not self.curves and (merged := self.merged):
            return reduce(Chain.apply, self.steps, merged).for_several_readers()
        self.draft.shared.update(self._factors)
        return self

    @cached_property
    def chain(self) -> Chain:
        """The same values as a function of one tensor."""
        self._check()
        return reduce(Chain.apply, self.steps, self.merged or self._narrow() or self._layer())

    def quantise(self, quantiser: Quantiser) -> Chain:
        self._check()
        shifted = None if self.merged else self._shifted(quantiser)
        chain = reduce(Chain.apply, self.steps, shifted) if shifted else self.chain
        return chain.quantise(quantiser)

    def parts(self) -> Iterator[Chain]:
        """Chains that add up to these values, for a convolution or an average to take in turn."""
        self._check()
        if whole := (self.chain if self.steps else self.merged or self._narrow()):
            yield whole
            return
        offset = self.offset
        for factors, values in self.products.items():
            source = factors[0]
            if len(factors) > 1 or self.draft.tensors[source].shape != self.shape:
                ones = np.ones((self.shape.channels, 1), int)
                source = self.draft.add(self._elementwise([factors], ones, ones[:, 0] * 0))
            yield Chain.of(self.draft, source, Transfer.linear(values, offset))
            offset = offset * 0

    def finish(self) -> Chain:
        """As `chain`, in units fine enough for a head's gains and for a bias to be rounded."""
        self._check()
        units = self.merged.transfer.scale if self.merged else np.array([0, 1])
        if self.steps or units.max() <= _LIKE_UNITS * units.min():
            return self.chain
        multiples = self._closest(SUM_BITS)
        _, rest = split_offset(self.offset, multiples.unit)
        if np.ptp(multiples.unit) or rest.any():
            multiples = self._coefficients.refined(multiples)
        return self._made(multiples)

    def whole_range(self, unit: Array) -> Levels | None:
        """The range of the values over `unit`, if those are all whole numbers."""
        exact = np.column_stack([*self.products.values(), self.offset]) / unit[:, None]
        whole = np.rint(exact).astype(int)
        if self.steps or self.curves or not np.allclose(exact, whole, 1e-6, 0):
            return None
        return self._range(whole[:, :-1], whole[:, -1])

    @property
    def _factors(self) -> list[str]:
        return list(dict.fromkeys(name for factors in self.products for name in factors))

    def _with_offset(self) -> dict[Factors, Array]:
        self._check(constant=True)
        return self.products | {(): self.offset}

    def _ordered(self, factors: Factors) -> Factors:
        """The widest first."""
        return tuple(sorted(factors, key=lambda n: (self.draft.tensors[n].levels.narrow, n)))

    def _can_multiply(self, factors: Factors) -> bool:
        return len(factors) <= 2 and all(self.draft.tensors[n].levels.narrow for n in factors[1:])

    def _check(self, *, constant: bool = False) -> None:
        if self.curves:
            raise UnsupportedError(
                f"{self.name!r} works on a curve that is not quantised, such as a plain "
                "sigmoid, tanh, ReLU or SiLU. Put a QuantIdentity after the curve, or use "
                "QuantSigmoid, QuantTanh or QuantReLU."
            )
        if not self.products and not constant:
            raise UnsupportedError(f"{self.name!r} is the same for every frame. Remove it.")

    @cached_property
    def _coefficients(self) -> Coefficients:
        levels = [
            [self.draft.tensors[name].levels for name in factors] for factors in self.products
        ]
        largest = np.array([math.prod(one.magnitude for one in part) for part in levels], float)
        # Raw sums come nowhere near their bounds, for which all inputs must agree with the weights.
        typical = np.where([part[0].narrow for part in levels], largest, largest / 16)
        values = np.column_stack(list(self.products.values()))
        return Coefficients(values, self.offset, largest, typical.clip(1))

    def _closest(self, bits: int) -> Multiples:
        multiples = self._coefficients.closest(bits=bits)
        if multiples.error > _FAIR_ERROR:
            multiples = self._coefficients.closest(most=LARGEST * _CARRY, bits=bits)
        if multiples.error > _WORST_ERROR:
            raise UnsupportedError(
                f"the scales of what {self.name!r} adds are too far apart for whole numbers. Put a "
                "QuantIdentity on each of its inputs."
            )
        return multiples

    def _layer(self, bits: int = SUM_BITS) -> Chain:
        return self._made(self._closest(bits))

    def _made(self, multiples: Multiples, dtype: type[np.floating] = np.float32) -> Chain:
        bias, rest = split_offset(self.offset, multiples.unit)
        source = self.draft.add(self._elementwise(list(self.products), multiples.whole, bias))
        transfer = Transfer.linear(multiples.unit, 0.0 if dtype is np.float64 else rest)
        return Chain.of(self.draft, source, replace(transfer, dtype=dtype))

    def _elementwise(self, products: list[Factors], whole: Array, bias: Array) -> Elementwise:
        if any(self.draft.tensors[factors[0]].levels.bits > WIDE_BITS for factors in products):
            raise UnsupportedError(
                f"{self.name!r} takes sums of over {WIDE_BITS} bits. Put a QuantIdentity on each "
                "of its inputs."
            )
        parts = tuple(
            Product(coefficients=some.astype(np.int16), factors=names)
            for factors, column in zip(products, whole.T, strict=True)
            for names, some in self._in_sixteen_bits(factors, column)
            if some.any()
        )
        return Elementwise(
            name=self.name, shape=self.shape, products=parts, bias=bias.astype(np.int32)
        )

    def _in_sixteen_bits(self, factors: Factors, whole: Array) -> list[tuple[Factors, Array]]:
        if np.abs(whole).max() <= LARGEST:
            return [(factors, whole)]
        larger = self.draft.add(self.draft.multiple_of(factors[0], _CARRY))
        low = np.fmod(whole, _CARRY)
        return [((larger, *factors[1:]), (whole - low) // _CARRY), (factors, low)]

    def _shifted(self, quantiser: Quantiser) -> Chain | None:
        """Sums that the quantiser only has to shift, if they are exact or spare a large table."""
        levels, step = quantiser.levels, quantiser.scale.astype(np.float64)
        inside = levels.values * step
        curved = reduce(lambda x, one: one.apply(x), self.steps, inside)
        if levels.count == 2 or quantiser.offset or not np.array_equal(curved, inside):
            return None
        rows = np.column_stack([self._coefficients.values, self.offset]) / step
        is_large = levels.count * len(np.unique(rows, axis=0)) > _LARGE_TABLE
        multiples = self._coefficients.for_shift(step[:, 0], _EXACT_SHIFT)
        if not multiples or multiples.error > (_TOLERABLE_SHIFT if is_large else _EXACT_SHIFT):
            return None
        # In float64 these units times the sums are exact, so ties round as a shift does.
        return self._made(multiples, np.float64)

    def _narrow(self) -> Chain | None:
        """The values as they are, if one unit makes them small whole numbers."""
        multiples = self._coefficients.closest(most=(1 << NARROW_BITS) - 1)
        bias, rest = split_offset(self.offset, multiples.unit)
        levels = self._range(multiples.whole, bias)
        if multiples.error > AS_FLOAT or np.ptp(multiples.unit) or not levels.narrow:
            return None
        rest[np.abs(rest) < 1e-5 * multiples.unit] = 0
        transfer, first = Transfer.linear(multiples.unit, rest), self._factors[0]
        is_copy = list(self.products) == [(first,)] and (multiples.whole == 1).all()
        if is_copy and self.draft.tensors[first].shape == self.shape and not bias.any():
            return Chain.of(self.draft, first, transfer)
        layer = self._elementwise(list(self.products), multiples.whole, bias)
        if not layer.sums(self.draft.tensors).levels.narrow:
            layer = replace(layer, activation=Thresholds.of_shift(0, levels, len(bias)))
        return Chain.of(self.draft, self.draft.add(layer), transfer)

    def _range(self, whole: Array, bias: Array) -> Levels:
        """Tighter than a layer's own bounds, as for `x - x * mask`: extremes lie at the corners."""
        names = self._factors
        if len(names) > 10 or any(len(set(factors)) < len(factors) for factors in self.products):
            layer = self._elementwise(list(self.products), whole, bias)
            return layer.sums(self.draft.tensors).levels
        ranges = [self.draft.tensors[name].levels for name in names]
        corners = dict(
            zip(names, np.transpose(list(product(*((r.low, r.high) for r in ranges)))), strict=True)
        )
        values = whole @ np.array([math.prod(corners[n] for n in key) for key in self.products])
        values += bias[:, None]
        return Levels(int(values.min()), int(values.max()))

    @cached_property
    def merged(self) -> Chain | None:
        """One convolution, if the parts are whole multiples that need no wider weights."""
        draft, sources = self.draft, [factors[0] for factors in self.products]
        layers = {
            name: layer
            for name in sources
            if isinstance(layer := draft.layers.get(name), Convolution)
            and not (layer.activation or name in draft.shared)
        }
        if not layers or not all(
            len(factors) == 1
            and draft.tensors[factors[0]].shape == self.shape
            and (factors[0] in layers or draft.tensors[factors[0]].levels.narrow)
            for factors in self.products
        ):
            return None
        widest = max(term.weight_levels.magnitude for one in layers.values() for term in one.terms)
        whole, unit, error = self._coefficients.closest(most=widest)
        terms, (bias, rest) = [], split_offset(self.offset, unit)
        for name, column in zip(sources, whole.T, strict=True):
            copy = Pool(name=name, source=name, reduce="sum", kernel=(1, 1), stride=(1, 1))
            layer = layers.get(name) or copy.as_convolution(len(unit))
            bias = bias + layer.bias * column
            for term in layer.terms:
                weights = term.weights * column.reshape(-1, 1, 1, 1)
                if error > AS_FLOAT or np.abs(weights).max() > widest or np.ptp(weights) > 255:
                    return None
                terms.append(with_weights(term, weights))
        merged = Convolution(
            name=next(iter(layers)), terms=tuple(terms), bias=bias.astype(np.int32)
        )
        return Chain.of(draft, draft.add(merged), Transfer.linear(unit, rest))


Piece = Chain | Sum
"""Some neighbouring channels of one of the network's tensors."""


def _added(*sums: dict[Key, Array]) -> dict[Key, Array]:
    """What cancels is left out."""
    total: dict[Key, Array] = {}
    for key, values in (entry for one in sums for entry in one.items()):
        both = total.get(key, 0) + values
        total[key] = np.where(np.abs(both) > 1e-12 * np.abs(values), both, 0)
    return {key: values for key, values in total.items() if values.any()}
