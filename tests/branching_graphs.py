"""Seeded random graphs with branches, states and several outputs, from every supported operator."""

import numpy as np

from footfall.compiler.rules import broken_rules
from footfall.spec.graph import FRAME, Levels
from tests.graphs import LOCAL_KINDS, Chain, random_levels, signed, unsigned

OPERATORS = [
    *("add", "residual", "concat", "upsample", "product", "squeeze", "spatial", "compare"),
    *("gated", "recurrent", "spiking", "counter", "delay", "plain"),
]


def branching_graph(seed, operators=None, *, max_bits=8, max_channels=6, max_side=8):
    """A first layer, then each of `operators`; by default two to four of any kind."""
    rng = np.random.default_rng([seed, 3])
    shape = (int(rng.integers(1, 4)), *rng.integers(3, max_side + 1, 2).tolist())
    net = _Branching(seed, shape, random_levels(rng, min(max_bits, 4)), max_bits, max_channels)
    net.conv(net.some_channels(), 3, padding=1, **net.options())
    for operator in operators or rng.choice(OPERATORS, rng.integers(2, 5)):
        if rng.random() < 0.25:
            net.output()
        getattr(net, operator)()
    if rng.random() < 0.6:
        net.conv(net.some_channels(), 1, out=None)
    graph = net.output().graph
    assert not list(broken_rules(graph))
    return graph


class _Branching(Chain):
    """Each operator takes `x`, and leaves a narrow tensor there."""

    def __init__(self, seed, shape, levels, max_bits, max_channels):
        super().__init__(seed, shape, levels)
        self._max_bits, self._max_channels = max_bits, max_channels

    def some_channels(self):
        return int(self.rng.integers(1, self._max_channels + 1))

    def weights(self):
        return signed(int(self.rng.integers(1, self._max_bits + 1)), narrow=self._coin())

    def options(self, out=None):
        out = out or random_levels(self.rng, self._max_bits)
        return {"out": out, "shift": out.step == 1 and self._coin()}

    def mix(self, *products, out=None, shape=None):
        return self.elementwise(*products, shape=shape, even=self._coin(), **self.options(out))

    def same(self, channels=None, **options):
        """The name of a convolution of `x` that keeps its height and width. `x` stays."""
        x, side = self.x, int(self.rng.choice([1, 3]))
        options = {"weights": self.weights(), "padding": side // 2} | (options or self.options())
        made = self.conv(channels or self.shape.channels, side, **options).x
        self.at(x)
        return made

    def _coin(self):
        return bool(self.rng.integers(2))

    def _state(self, shape=None):
        """States have up to 8 bits, however narrow the rest is."""
        bits = int(self.rng.choice([2, 4, 7, 8, 8]))
        levels = unsigned(bits) if self._coin() else signed(bits, narrow=self._coin())
        return self.state(shape or self.shape, levels), levels

    def _terms(self, names, channels):
        x, terms = self.x, []
        for name in names:
            side = int(self.rng.choice([1, 3]))
            depthwise = self.at(name).shape.channels == channels and self.rng.random() < 0.3
            options = {"padding": side // 2, "weights": self.weights(), "depthwise": depthwise}
            terms.append(self.term(channels, side, **options))
        self.at(x)
        return terms

    def plain(self):
        kind = self.rng.choice(LOCAL_KINDS)
        self.add_random(kind, max_bits=self._max_bits, max_channels=self._max_channels)

    def add(self):
        self.mix(self.x, self.same())

    def residual(self):
        self.mix(self.same(out=None), self.x)

    def concat(self):
        names = [self.same(self.some_channels()) for _ in range(self.rng.integers(1, 3))]
        names += [FRAME] * (self.tensors[FRAME].shape[1:] == self.shape[1:] and self._coin())
        channels = self.some_channels()
        self.at(self.same(channels, beside=self._terms(names, channels), **self.options()))

    def upsample(self):
        x, shape = self.x, self.shape
        stride = tuple(self.rng.choice([1, 2, 2, 3], 2).tolist())
        coarse = self.conv(shape.channels, 3, stride=stride, padding=1, **self.options()).x
        self.mix(coarse, *[x] * self._coin(), shape=shape)

    def product(self):
        self.mix((self.x, self.same() if self.rng.random() < 0.8 else self.x))

    def squeeze(self):
        x = self.x
        self.pool("sum", out=unsigned(4)).conv(self.shape.channels, 1, **self.options())
        self.mix((x, self.x))

    def spatial(self):
        self.mix((self.x, self.same(1)), *[self.x] * self._coin())

    def compare(self):
        x = self.x
        self.mix((x, self.mix(x, out=Levels(0, 1)).x), x)

    def gated(self):
        h, levels = self._state()
        gate = self.same(beside=self._terms([h], self.shape.channels), **self.options())
        self.mix(h, (h, gate), (self.x, gate), out=levels).update(h)

    def recurrent(self):
        h, levels = self._state()
        beside = self._terms([h], self.shape.channels)
        self.at(self.same(beside=beside, **self.options(levels))).update(h)

    def spiking(self):
        v, levels = self._state()
        current = self.same(out=None, weights=signed(min(self._max_bits, 3)))
        potential = self.elementwise(current, v, out=None, most=2).x
        spikes = self.mix(potential, out=Levels(0, 1)).x
        self.mix(potential, (potential, spikes), out=levels).update(v).at(spikes)

    def counter(self):
        """A state of one value, which is updated after the outputs and broadcast over all."""
        x, (clock, levels) = self.x, self._state((1, 1, 1))
        self.mix(clock, self.pool("max").conv(1, 1, **self.options()).x, out=levels).update(clock)
        self.mix(x, (x, clock))

    def delay(self):
        """The old state is read after its update has been made."""
        x, (h, levels) = self.x, self._state()
        self.mix(x, out=levels).update(h).mix(self.x, h)
