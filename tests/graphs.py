"""Seeded random graphs and models, whose activations use all their levels.

`Chain` builds the layers that a test asks for; `random_graph` and `random_model` choose them too.
"""

from dataclasses import replace

import numpy as np

from footfall.events.arrays import Size
from footfall.golden.network import NetworkModel
from footfall.spec.encodings import LogCount
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import BIPOLAR, Convolution, Graph, Levels, Pool, Shape, Thresholds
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

    `out` is a layer's output levels, or None for raw sums. Thresholds are quantiles of the sums
    that random frames give; with `shift`, they are a plain rounding shift.
    """

    def __init__(self, seed, shape, levels):
        self.rng = np.random.default_rng(seed)
        self.graph = Graph(input_shape=Shape(*shape), input_levels=levels, layers=())
        self._frames = random_frames(self.graph, 8, seed)

    @property
    def shape(self):
        return self.graph.shapes[-1]

    def conv(
        self,
        channels,
        kernel,
        *,
        stride=1,
        padding=0,
        weights=W4,
        out=U4,
        depthwise=False,
        shift=False,
    ):
        """A convolution. With `depthwise`, `channels` is not used."""
        inputs = self.shape.channels
        size = ((inputs, 1) if depthwise else (channels, inputs)) + _repeat(kernel, 2)
        values = weights.low + weights.step * self.rng.integers(0, weights.count, size)
        layer = Convolution(
            name=f"conv{len(self.graph.layers)}",
            weights=values.astype(np.int16),
            weight_levels=weights,
            bias=np.zeros(size[0], np.int32),
            stride=_repeat(stride, 2),
            padding=_repeat(padding, 4),
            depthwise=depthwise,
        )
        sums = self._sums(layer)
        spread = sums.std(axis=1).mean() + 1
        bias = self.rng.normal(0, spread / 2, size[0]) - sums.mean(axis=1)
        layer = replace(layer, bias=bias.astype(np.int32))
        if shift:
            places = max(round(np.log2(3 * spread / out.count)), 0)
            return self._add(replace(layer, activation=Thresholds.of_shift(places, out, size[0])))
        return self._add(self._activated(layer, out))

    def dense(self, channels, **options):
        return self.conv(channels, self.shape[1:], **options)

    def pool(self, reduce, kernel=None, *, stride=None, padding=0, out=None):
        """Pooling, which is global if there is no `kernel`."""
        kernel = _repeat(kernel or self.shape[1:], 2)
        layer = Pool(
            name=f"pool{len(self.graph.layers)}",
            reduce=reduce,
            kernel=kernel,
            stride=_repeat(stride or kernel, 2),
            padding=_repeat(padding, 4),
        )
        return self._add(self._activated(layer, out))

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

    def _add(self, layer):
        self.graph = replace(self.graph, layers=(*self.graph.layers, layer))
        return self

    def _sums(self, layer):
        network = NetworkModel(replace(self.graph, layers=(*self.graph.layers, layer)))
        sums = np.stack([network.run(frame) for frame in self._frames], axis=1)
        return sums.reshape(len(sums), -1)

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
