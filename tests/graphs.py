"""Seeded random graphs and models, whose activations use all their levels.

`Chain` builds the layers that a test asks for; `random_graph` and `random_model` choose them too.
tests/branching_graphs.py draws graphs with branches and states.
"""

import math
from dataclasses import replace

import numpy as np

from footfall.events.arrays import Size
from footfall.golden.network import NetworkModel
from footfall.spec.encodings import LogCount
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import (
    BIPOLAR,
    FRAME,
    MAX_SHIFT,
    Convolution,
    Elementwise,
    Graph,
    Levels,
    Output,
    Pool,
    Product,
    Shape,
    State,
    Term,
    Thresholds,
)
from footfall.spec.heads import BoxHead, PresenceHead
from footfall.spec.model import Model
from footfall.spec.wire.code_table import CodeTable


def unsigned(bits):
    return Levels(0, (1 << bits) - 1)


def signed(bits, *, narrow=False):
    """Two's complement levels, symmetric if `narrow`. One bit is bipolar."""
    half = 1 << (bits - 1)
    return BIPOLAR if bits == 1 else Levels(-half + narrow, half - 1)


U4 = unsigned(4)
W4 = signed(4, narrow=True)


def random_frames(graph, count, seed=0):
    """Frames from dense to sparse, in turn."""
    rng = np.random.default_rng(seed)
    shape = (count, *graph.input_shape)
    density = np.resize([1, 0.3, 0.6, 0.08], count).reshape(-1, 1, 1, 1)
    codes = rng.integers(0, graph.input_levels.count, shape) * (rng.random(shape) < density)
    return codes.astype(np.uint8)


class Chain:
    """`Chain(seed, (2, 8, 8), unsigned(3)).conv(4, 3, padding=1).pool("max", 2).graph`.

    A new layer reads the tensor `x`, which is the latest unless `at` names another. `out` is a
    layer's output levels, or None for raw sums. Thresholds are quantiles of the sums that random
    frames and states give; with `shift`, they are a plain rounding shift.
    """

    def __init__(self, seed, shape, levels):
        self.rng = np.random.default_rng(seed)
        self.x, self.outputs = FRAME, []
        self._graph = Graph(input_shape=Shape(*shape), input_levels=levels, layers=(), outputs=())
        codes = random_frames(self._graph, 8, seed).astype(np.int32)
        self._samples = {FRAME: levels.low + levels.step * codes}

    @property
    def graph(self):
        """Its outputs are those that `output` marked, or else `x`."""
        outputs = tuple(Output(source=name) for name in self.outputs or [self.x])
        return replace(self._graph, outputs=outputs).pruned()

    @property
    def tensors(self):
        return self._graph.tensors

    @property
    def shape(self):
        return self.tensors[self.x].shape

    def at(self, name):
        self.x = name
        return self

    def output(self):
        self.outputs.append(self.x)
        return self

    def state(self, shape, levels):
        """The name of a new state, which `update` must then close."""
        name = f"state{len(self._graph.states)}"
        state = State(name=name, shape=Shape(*shape), levels=levels, update=name)
        self._graph = replace(self._graph, states=(*self._graph.states, state))
        self._samples[name] = self.rng.choice(levels.values, (8, *shape)).astype(np.int32)
        return name

    def update(self, name):
        """The state takes the values of `x`."""
        states = [replace(s, update=self.x) if s.name == name else s for s in self._graph.states]
        self._graph = replace(self._graph, states=tuple(states))
        return self

    def term(self, channels, kernel, *, stride=1, padding=0, weights=W4, depthwise=False):
        """Random weights on `x`. With `depthwise`, `channels` is not used."""
        inputs = self.shape.channels
        size = ((inputs, 1) if depthwise else (channels, inputs)) + _repeat(kernel, 2)
        return Term(
            source=self.x,
            weights=(weights.low + weights.step * self.rng.integers(0, weights.count, size)).astype(
                np.int16
            ),
            weight_levels=weights,
            stride=_repeat(stride, 2),
            padding=_repeat(padding, 4),
            depthwise=depthwise,
        )

    def conv(self, channels, kernel, *, out=U4, shift=False, beside=(), **options):
        """A convolution of a new term, and of the terms `beside` it."""
        terms = self.term(channels, kernel, **options), *beside
        bias = np.zeros(len(terms[0].weights), np.int32)
        return self._centred(
            Convolution(name=self._name("conv"), terms=terms, bias=bias), out, shift
        )

    def dense(self, channels, **options):
        return self.conv(channels, self.shape[1:], **options)

    def pool(self, reduce, kernel=None, *, stride=None, padding=0, out=None):
        """Pooling, which is global if there is no `kernel`."""
        kernel = _repeat(kernel or self.shape[1:], 2)
        layer = Pool(
            name=self._name("pool"),
            source=self.x,
            reduce=reduce,
            kernel=kernel,
            stride=_repeat(stride or kernel, 2),
            padding=_repeat(padding, 4),
        )
        return self._add(self._activated(layer, out))

    def elementwise(self, *products, shape=None, out=U4, shift=False, most=40, even=False):
        """A sum of `products`, each a name or two. It has the largest factor's shape by default.

        Coefficients are up to `most`, so that the products weigh alike, and with `even` the same
        in every channel.
        """
        products = [(names,) if isinstance(names, str) else tuple(names) for names in products]
        shapes = [self.tensors[name].shape for names in products for name in names]
        shape = Shape(*(shape or np.max(shapes, axis=0).tolist()))
        sizes = [math.prod(self.tensors[n].levels.magnitude or 1 for n in ns) for ns in products]
        built = []
        for names, size in zip(products, sizes, strict=True):
            limit = max(min(most * max(sizes) // size, 2**15 - 1, 2**27 // size), 1)
            count = 1 if even else shape.channels
            values = self.rng.integers(1, limit + 1, count) * self.rng.choice([1, 1, -1], count)
            coefficients = np.resize(values, shape.channels).astype(np.int16)
            built.append(Product(coefficients=coefficients, factors=names))
        bias = np.zeros(shape.channels, np.int32)
        layer = Elementwise(name=self._name("mix"), shape=shape, products=tuple(built), bias=bias)
        return self._centred(layer, out, shift)

    def add_random(self, kind=None, *, max_bits=8, max_channels=8):
        """A layer of one of `KINDS`, with random sizes and levels."""
        rng = self.rng
        kind = str(kind or rng.choice(KINDS))
        kernel = tuple(min(int(rng.choice([1, 2, 3, 3, 3])), side) for side in self.shape[1:])
        geometry = {
            "stride": tuple(rng.choice([1, 1, 2], 2).tolist()),
            "padding": tuple(int(rng.integers(0, k // 2 + 1)) for k in kernel * 2),
        }
        out = random_levels(rng, max_bits)
        channels = int(rng.integers(1, max_channels + 1))
        if kind in ("max", "sum"):
            out = None if kind == "max" and rng.random() < 0.6 else out
            return self.pool(kind, kernel, **geometry, out=out)
        if kind == "global":
            return self.pool(str(rng.choice(["max", "sum"])), out=out)
        if kind == "threshold":
            return self.pool("max", 1, out=out)
        if kind == "binary":
            self.pool("max", 1, out=BIPOLAR)
            return self.conv(channels, kernel, weights=BIPOLAR, out=BIPOLAR)
        weights = signed(int(rng.integers(1, max_bits + 1)), narrow=bool(rng.integers(2)))
        options = {"weights": weights, "out": out, "shift": out.step == 1 and rng.random() < 0.4}
        if kind == "dense":
            return self.dense(channels, **options)
        if kind == "pointwise":
            return self.conv(channels, 1, **options)
        return self.conv(channels, kernel, **geometry, **options, depthwise=kind == "depthwise")

    def _name(self, kind):
        return f"{kind}{len(self._graph.layers)}"

    def _add(self, layer):
        self._samples[layer.name] = self._run(layer)
        self._graph = replace(self._graph, layers=(*self._graph.layers, layer))
        return self.at(layer.name)

    def _run(self, layer):
        """Its values for each sample. Its sources pose as states, so that it runs alone."""
        names = list(dict.fromkeys(layer.sources))
        states = [State(name=n, **self.tensors[n]._asdict(), update=n) for n in names]
        network = NetworkModel(replace(self._graph, layers=(layer,), states=tuple(states)))
        blank = np.zeros(self._graph.input_shape, np.uint8)
        samples = [tuple(self._samples[name][n] for name in names) for n in range(8)]
        return np.stack([network.trace(blank, sample)[layer.name] for sample in samples])

    def _sums(self, layer):
        sums = self._run(layer).swapaxes(0, 1)
        return sums.reshape(len(sums), -1)

    def _centred(self, layer, out, shift):
        sums = self._sums(layer)
        spread = sums.std(axis=1).mean() + 1
        bias = self.rng.normal(0, spread / 2, len(sums)) - sums.mean(axis=1)
        layer = replace(layer, bias=bias.astype(np.int32))
        if shift:
            places = min(max(round(np.log2(3 * spread / out.count)), 0), MAX_SHIFT)
            return self._add(replace(layer, activation=Thresholds.of_shift(places, out, len(sums))))
        return self._add(self._activated(layer, out))

    def _activated(self, layer, levels):
        if levels is None:
            return layer
        shares = np.arange(1, levels.count) / levels.count
        sums = self._sums(layer)
        # A step at the least sum would always be reached.
        steps = np.maximum(np.quantile(sums, shares, axis=1).T, sums.min(axis=1)[:, None] + 1)
        activation = Thresholds(steps=np.ceil(steps).astype(np.int32, order="C"), levels=levels)
        return replace(layer, activation=activation)


LOCAL_KINDS = ["conv", "pointwise", "depthwise", "binary", "max", "sum", "threshold"]
KINDS = [*LOCAL_KINDS, "dense", "global"]


def random_levels(rng, max_bits=8):
    bits = int(rng.integers(1, max_bits + 1))
    return unsigned(bits) if rng.random() < 0.5 else signed(bits, narrow=bool(rng.integers(2)))


def random_graph(seed, kinds=None, *, max_bits=8, max_channels=8, max_side=12):
    """A layer for each of `kinds`; by default one to four of any kind, then perhaps raw sums."""
    rng = np.random.default_rng([seed, 1])
    shape = (int(rng.integers(1, max_channels + 1)), *rng.integers(3, max_side + 1, 2).tolist())
    chain = Chain(seed, shape, random_levels(rng, max_bits))
    for kind in kinds or [*rng.choice(LOCAL_KINDS, rng.integers(0, 4)), None]:
        chain.add_random(kind, max_bits=max_bits, max_channels=max_channels)
    if not kinds and rng.random() < 0.5:
        chain.conv(int(rng.integers(1, max_channels + 1)), 1, out=None)
    return chain.graph


def random_model(seed, design="detector", *, grid=(24, 16)):
    """A small model: a "detector" that finds some boxes, or a binary "presence" network."""
    boxes = design == "detector"
    encoding = LogCount() if boxes else LogCount(bits=2, polarities=False)
    front_end = FrontEnd(grid=Size(*grid), encoding=encoding)
    chain = Chain(seed, front_end.frame[:3], unsigned(encoding.bits))
    if boxes:
        chain.conv(4, 3, stride=2, padding=1, shift=True)
        chain.conv(0, 3, padding=1, depthwise=True).pool("max", 2)
        chain.conv(8, 3, stride=2, padding=1).conv(20, 1, out=None)
        *body, last = chain.graph.layers
        distances = np.tile(np.array([0, 30, 30, 30, 30], np.int32), 4)
        graph = replace(chain.graph, layers=(*body, replace(last, bias=last.bias + distances)))
        head = BoxHead(logit_scale=1 / 32, stride=8, max_boxes=8)
    else:
        chain.conv(8, 3, weights=BIPOLAR, out=BIPOLAR).pool("max", 2)
        chain.conv(8, 3, weights=BIPOLAR, out=BIPOLAR).dense(1, weights=BIPOLAR, out=None)
        graph, head = chain.graph, PresenceHead(logit_scale=1 / 8)
    table = CodeTable.plain(front_end.frame)
    return Model(name=f"random-{seed}", front_end=front_end, table=table, graph=graph, head=head)


def yolo_shaped(seed=0):
    """A model with the layers of the shipped `yolo`, and random weights."""
    front_end = FrontEnd()
    chain = Chain(seed, front_end.frame[:3], unsigned(3))
    for channels, stride in [(16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (64, 2), *[(64, 1)] * 5]:
        chain.conv(channels, 3, stride=stride, padding=1, shift=True)
    return Model(
        name=f"yolo-shaped-{seed}",
        front_end=front_end,
        table=CodeTable.plain(front_end.frame),
        graph=chain.conv(20, 1, out=None).graph,
        head=BoxHead(logit_scale=1 / 32),
    )


def _repeat(value, count):
    return (value,) * count if isinstance(value, int) else tuple(value)
