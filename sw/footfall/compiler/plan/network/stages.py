"""A graph's layers as stages that the engine can run, before the array's shape is chosen.

A stage is one pass of one unit over operands of one shape. A layer that needs more, such as a
convolution whose terms have different kernels, becomes several, with exact sums between them.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.spec.graph import (
    FRAME,
    NO_PADDING,
    Convolution,
    Elementwise,
    Graph,
    Layer,
    Levels,
    Padding,
    Pool,
    Product,
    Shape,
    Tensor,
    Term,
    Thresholds,
)

MAX_PATCH_BITS = 256
MIN_LINE_STEPS = 4
"""A line buffer's word must be written back before the next line reads it."""

Integers = NDArray[np.int64]


class Window(NamedTuple):
    """Along one axis, output n reads `kernel` inputs from `n * stride - padding`."""

    kernel: int = 1
    stride: int = 1
    padding: int = 0

    def taps_inside(self, inputs: int, outputs: int) -> int:
        """Those of all outputs that do not fall in the padding."""
        places = np.arange(outputs)[:, None] * self.stride - self.padding + np.arange(self.kernel)
        return int(((places >= 0) & (places < inputs)).sum())

    def folded(self, outputs: int, inputs: int) -> tuple["Window", int]:
        """The window from groups of `inputs` to groups of `outputs`, and where its taps begin."""
        padding = -(-self.padding // inputs)
        offset = padding * inputs - self.padding
        kernel = -(-(offset + self.kernel + (outputs - 1) * self.stride) // inputs)
        return Window(kernel, outputs * self.stride // inputs, padding), offset


class Operand(NamedTuple):
    """`weights` is `(out channels, in channels, height, width)`, with one in channel unless the
    stage is dense."""

    name: str
    tensor: Tensor
    weights: Integers


@dataclass(frozen=True, kw_only=True, eq=False)
class Rounding:
    """`code = clip((sum + offset) >> shift, 0, top)`; with no `top`, the code is known to fit.

    If `tie_parity` is set, an exact quotient of that parity is one less: rounding to even.
    """

    offset: Integers | int
    shift: int = 0
    top: int | None = None
    tie_parity: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    """Part of the graph's `layer`: makes `target` from the `sums` of its operands and `bias`.

    A "dense" stage runs on the array, and the other kinds on the vector unit. Each operand's value
    serves `repeats` outputs. A `streamed` stage reads the frame as it arrives, an `is_output` one
    writes to the results, and one that `writes_state` replaces a state's values.
    """

    layer: str
    target: str
    kind: Literal["dense", "depthwise", "max", "product"]
    operands: tuple[Operand, ...]
    sums: Tensor
    bias: Integers
    activation: Thresholds | None = None
    windows: tuple[Window, Window] = (Window(), Window())
    padded: bool = False
    repeats: Shape = Shape(1, 1, 1)  # noqa: RUF009
    streamed: bool = False
    is_output: bool = False
    writes_state: bool = False

    @property
    def dense(self) -> bool:
        return self.kind == "dense"

    @property
    def shape(self) -> Shape:
        return self.sums.shape

    @property
    def levels(self) -> Levels:
        return self.activation.levels if self.activation else self.sums.levels

    @property
    def tensor(self) -> Tensor:
        return Tensor(self.shape, self.levels)

    @property
    def bits(self) -> int:
        """Those of all its codes."""
        return prod(self.shape) * self.levels.bits

    @property
    def source_shape(self) -> Shape:
        return self.operands[0].tensor.shape if self.operands else self.shape

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The tensors that it takes from the map memory."""
        return () if self.streamed else tuple({operand.name: 0 for operand in self.operands})

    @property
    def gain(self) -> int:
        """What the sum of codes is multiplied by. Depthwise weights include it."""
        return self.operands[0].tensor.levels.step if self.kind in ("dense", "max") else 1

    @cached_property
    def weight_ranges(self) -> list[tuple[int, int]]:
        """Each operand's least and greatest weight, and zero."""
        return [(min(int(o.weights.min()), 0), max(int(o.weights.max()), 0)) for o in self.operands]

    @cached_property
    def macs(self) -> int:
        """Its multiply-accumulates on the array, without the taps in the padding."""
        sides = zip(self.windows, self.source_shape[1:], self.shape[1:], strict=True)
        taps = prod(window.taps_inside(inputs, outputs) for window, inputs, outputs in sides)
        return self.dense * taps * sum(operand.weights[..., 0, 0].size for operand in self.operands)

    @cached_property
    def rounding(self) -> Rounding | None:
        """The activation as an offset and a shift, unless it needs a search among `steps`."""
        activation, levels = self.activation, self.levels
        top = levels.count - 1
        if activation is None:
            return Rounding(offset=-levels.low, shift=levels.step.bit_length() - 1)
        if top == 1:
            return Rounding(offset=1 - self.steps[:, 0], top=top)
        if (shift := activation.shift) is None:
            return None
        offset = (1 << shift >> 1) - (levels.low << shift)
        parity = (levels.low + 1) % 2 if shift else None
        return Rounding(offset=offset, shift=shift, top=top, tie_parity=parity)

    @cached_property
    def steps(self) -> Integers:
        """The activation's thresholds, drawn in to the range of the sums. If all channels have the
        same, there is one row."""
        assert self.activation
        sums = self.sums.levels
        steps = np.clip(self.activation.steps.astype(np.int64), sums.low, sums.high + 1)
        return steps[:1] if (steps == steps[0]).all() else steps

    @cached_property
    def sum_bits(self) -> int:
        """The signed width of a sum with its offset."""
        sums, offset = self.sums.levels, self.rounding.offset if self.rounding else 0
        low, high = sums.low + int(np.min(offset)), sums.high + int(np.max(offset))
        # A channel that only fills a word starts from the least value, and must stay below zero.
        return max(-low, high + 1, sums.high - sums.low + 1).bit_length() + 1


class Stages(NamedTuple):
    """`per_frame` is in a valid order, the streamed stage first. `resets` zero the states."""

    per_frame: tuple[Stage, ...]
    resets: tuple[Stage, ...]

    @property
    def all(self) -> tuple[Stage, ...]:
        return self.resets + self.per_frame


def stages_of(graph: Graph, *, defer_states: bool = True) -> Stages:
    """With `defer_states`, whatever no output needs comes after the last output."""
    splitter = _Splitter(graph)
    for layer in graph.layers:
        splitter.add(layer)
    stages = _with_streaming(splitter.stages, graph.tensors[FRAME])
    readers = Counter(name for stage in stages for name in stage.reads)
    readers.update(state.update for state in graph.states)
    makers = {stage.target: stage for stage in stages}

    def copied(name: str, target: str, **role: bool) -> Stage:
        return _copy(makers[name].layer, name, graph.tensors[name], target, **role)

    goals = [stages[0]]
    for name in (output.source for output in graph.outputs):
        if readers[name]:
            goals.append(copied(name, splitter.fresh_name(name), is_output=True))
        else:
            makers[name] = replace(makers[name], is_output=True)
            goals.append(makers[name])
    updates = [copied(state.update, state.name, writes_state=True) for state in graph.states]
    order = _depth_first([makers[goals[0].target], *goals[1:], *updates], makers, defer_states)
    # A state is replaced only when nothing needs its old values any more.
    for update in updates:
        order.remove(update)
        before = [
            n
            for n, stage in enumerate(order)
            if update.target in stage.reads
            or stage.target in update.reads
            or (stage.is_output and defer_states)
        ]
        order.insert(before[-1] + 1, update)
    return Stages(tuple(order), tuple(replace(update, operands=()) for update in updates))


def _depth_first(goals: list[Stage], makers: dict[str, Stage], defer_states: bool) -> list[Stage]:
    """Each goal after what it reads, so that few tensors are alive at once."""
    order: dict[Stage, None] = {}
    waiting = goals[::-1]
    while waiting:
        sources = (makers[name] for name in waiting[-1].reads if name in makers)
        if missing := [stage for stage in sources if stage not in order]:
            waiting.append(missing[0])
        else:
            order.setdefault(waiting.pop())
    stages = list(order)
    if not defer_states:
        last_output = max(n for n, stage in enumerate(stages) if stage.is_output)
        for stage in stages[last_output + 1 :]:
            stages.remove(stage)
            places = (stages.index(makers[name]) for name in stage.reads if name in makers)
            stages.insert(max(places, default=last_output) + 1, stage)
    return stages


def _with_streaming(stages: list[Stage], frame: Tensor) -> list[Stage]:
    """The frame's only reader takes it as it arrives, if patches suit it. Else it is stored."""
    readers = [stage for stage in stages if FRAME in stage.reads]
    if len(readers) == 1 and _can_stream(readers[0]):
        return [replace(readers[0], streamed=True), *(s for s in stages if s is not readers[0])]
    return [_copy(FRAME, FRAME, frame, FRAME, streamed=True), *stages]


def _can_stream(stage: Stage) -> bool:
    shape, levels = stage.operands[0].tensor
    taps = stage.windows[0].kernel * stage.windows[1].kernel
    # Patches are padded with code 0.
    neutral = stage.kind == "max" or levels.low == 0 or not stage.padded
    long_enough = stage.windows[0].kernel == 1 or shape.width >= MIN_LINE_STEPS
    small = taps == 1 or taps * shape.channels * levels.bits <= MAX_PATCH_BITS
    plain = len(stage.operands) == 1 and stage.repeats == (1, 1, 1)
    return plain and neutral and long_enough and small


def _copy(layer: str, name: str, tensor: Tensor, target: str, **more: Any) -> Stage:
    sums = more.pop("sums", tensor)
    return Stage(
        layer=layer,
        target=target,
        kind="depthwise",
        operands=(Operand(name, tensor, np.ones((sums.shape.channels, 1, 1, 1), np.int64)),),
        sums=sums,
        bias=np.zeros(sums.shape.channels, np.int64),
        repeats=tensor.shape.repeats(sums.shape),
        **more,
    )


class _Splitter:
    """Collects the stages of each layer that is added."""

    def __init__(self, graph: Graph) -> None:
        self.stages: list[Stage] = []
        self._tensors = dict(graph.tensors)
        self._names = set(graph.tensors)
        self._repeated: dict[tuple[str, Shape], str] = {}

    def fresh_name(self, layer: str) -> str:
        name = next(f"{layer}/{n}" for n in range(1 << 30) if f"{layer}/{n}" not in self._names)
        self._names.add(name)
        return name

    def add(self, layer: Layer) -> None:
        sums = layer.sums(self._tensors)
        if isinstance(layer, Pool):
            convolution = layer.as_convolution(sums.shape.channels)
            stage = self._convolution(layer.name, convolution)
            stage = replace(stage, kind="max") if layer.reduce == "max" else stage
        elif isinstance(layer, Convolution):
            stage = self._convolution(layer.name, layer)
        else:
            stage = self._elementwise(layer.name, layer)
        self.stages.append(replace(stage, sums=sums, activation=layer.activation))

    def _part(self, stage: Stage) -> str:
        """Adds a stage whose sums only its own layer reads."""
        name = self.fresh_name(stage.layer)
        self.stages.append(replace(stage, target=name))
        self._tensors[name] = stage.tensor
        return name

    def _convolution(self, name: str, layer: Convolution) -> Stage:
        alike: defaultdict[Any, list[Term]] = defaultdict(list)
        for term in layer.terms:
            _check_padding(name, term.kernel, term.padding)
            shape, levels = self._tensors[term.source]
            form = (term.depthwise, term.kernel, term.stride, term.padding)
            alike[*form, shape, term.depthwise or levels.step].append(term)
        if len(alike) == 1:
            return self._alike_terms(name, layer)
        products, zeros = [], np.zeros_like(layer.bias)
        for (depthwise, *geometry, _, _), terms in alike.items():
            if depthwise and geometry == [(1, 1), (1, 1), NO_PADDING]:
                products += [
                    Product(coefficients=term.weights.ravel(), factors=(term.source,))
                    for term in terms
                ]
            else:
                part = self._alike_terms(name, replace(layer, terms=tuple(terms), bias=zeros))
                products.append(_once(self._part(part), len(zeros)))
        shape = layer.sums(self._tensors).shape
        total = Elementwise(name=name, shape=shape, products=tuple(products), bias=layer.bias)
        return self._elementwise(name, total)

    def _alike_terms(self, name: str, layer: Convolution) -> Stage:
        first = layer.terms[0]
        down, across = map(Window, first.kernel, first.stride, first.padding)
        return Stage(
            layer=name,
            target=name,
            kind="depthwise" if first.depthwise else "dense",
            operands=tuple(self._operand(term.source, term.weights) for term in layer.terms),
            sums=layer.sums(self._tensors),
            bias=layer.bias.astype(np.int64),
            windows=(down, across),
            padded=any(first.padding),
        )

    def _elementwise(self, name: str, layer: Elementwise) -> Stage:
        shape, products = layer.shape, list(layer.products)
        shapes = {self._tensors[source].shape for source in layer.sources}
        common = shapes.pop() if len(shapes) == 1 else shape
        products = [
            replace(one, factors=tuple(self._spread(name, f, common) for f in one.factors))
            for one in products
        ]
        alone = len(products) == 1 and (products[0].coefficients == 1).all()
        multiplies = alone and len(products[0].factors) == 2
        for n, product in enumerate(products):
            if len(product.factors) == 2 and not multiplies:
                bare = replace(product, coefficients=np.ones(common.channels, np.int16))
                zeros = np.zeros(common.channels, np.int32)
                part = Elementwise(name=name, shape=common, products=(bare,), bias=zeros)
                products[n] = replace(product, factors=(self._part(self._elementwise(name, part)),))
        return Stage(
            layer=name,
            target=name,
            kind="product" if multiplies else "depthwise",
            operands=tuple(
                self._operand(factor, product.coefficients.reshape(-1, 1, 1, 1))
                for product in products
                for factor in product.factors
            ),
            sums=layer.sums(self._tensors),
            bias=layer.bias.astype(np.int64),
            repeats=common.repeats(shape),
        )

    def _spread(self, layer: str, name: str, shape: Shape) -> str:
        """A tensor with `name`'s values repeated to fill `shape`."""
        tensor = self._tensors[name]
        if tensor.shape != shape and (name, shape) not in self._repeated:
            copy = _copy(layer, name, tensor, name, sums=Tensor(shape, tensor.levels))
            self._repeated[name, shape] = self._part(copy)
        return self._repeated.get((name, shape), name)

    def _operand(self, name: str, weights: NDArray[np.int16]) -> Operand:
        return Operand(name, self._tensors[name], weights.astype(np.int64))


def _once(name: str, channels: int) -> Product:
    return Product(coefficients=np.ones(channels, np.int16), factors=(name,))


def _check_padding(name: str, kernel: tuple[int, int], padding: Padding) -> None:
    if any(pad >= side for pad, side in zip(padding, kernel * 2, strict=True)):
        raise InputError(
            f"Layer {name} has outputs that see only padding. "
            f"For the chip, pad it by less than its {kernel[0]}x{kernel[1]} kernel."
        )
