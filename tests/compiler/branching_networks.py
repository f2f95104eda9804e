"""Brevitas networks with branches, classes and memory, as people write them: with float scales.

`saved(name, folder)` gives one as a model. `SEVEN` are the kinds that the manual promises.
"""

from typing import NamedTuple

import torch
from brevitas import nn as qnn
from brevitas import quant
from torch import nn
from torch.nn import functional

from footfall import api
from footfall.models.agreement import tensors_in
from footfall.spec.front_end import FrontEnd
from footfall.spec.model import Model

GRID = (32, 24)


def conv(inputs, outputs, kernel=3, stride=1, **options):
    options = {"weight_bit_width": 4} | options
    return qnn.QuantConv2d(inputs, outputs, kernel, stride, kernel // 2, **options)


def normed(inputs, outputs, kernel=3, stride=1):
    options = {"bias": False, "weight_quant": quant.Int8WeightPerChannelFloat}
    return nn.Sequential(conv(inputs, outputs, kernel, stride, **options), nn.BatchNorm2d(outputs))


def block(inputs, outputs, kernel=3, stride=1):
    return nn.Sequential(normed(inputs, outputs, kernel, stride), qnn.QuantReLU(bit_width=4))


def stem():
    """Eight channels at a stride of 4."""
    return nn.Sequential(block(2, 4, stride=2), block(4, 8, stride=2))


def head(inputs, classes=1):
    """Its boxes start at about six cells a side, so that an untrained network finds some."""
    layer = conv(inputs, classes + 4, 1)
    nn.init.constant_(layer.bias[classes:], 3.0)
    nn.init.zeros_(layer.bias[:classes])
    return layer


class Network(nn.Module):
    classes = None
    states = 0
    """How many maps like the stem's output it keeps."""

    def __init__(self):
        super().__init__()
        self.stem = stem()

    def zero_state(self, batch=1, grid=GRID):
        sides = (-(-side // 4) for side in reversed(grid))
        return (torch.zeros(batch, 8, *sides),) * self.states


class Residual(Network):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(block(8, 8), normed(8, 8))
        self.second = nn.Sequential(block(8, 12, stride=2), normed(12, 12))
        self.shortcut = normed(8, 12, 1, 2)
        self.act, self.last_act = qnn.QuantReLU(bit_width=4), qnn.QuantReLU(bit_width=4)
        self.head = head(12)

    def forward(self, x):
        x = self.stem(x)
        x = self.act(x + self.first(x))
        return self.head(self.last_act(self.second(x) + self.shortcut(x)))


class Pyramid(Network):
    def __init__(self):
        super().__init__()
        self.down, self.fuse = block(8, 12, stride=2), block(20, 8)
        self.fine, self.coarse = head(8), head(12)

    def forward(self, x):
        shallow = self.stem(x)
        deep = self.down(shallow)
        up = functional.interpolate(deep, scale_factor=2, mode="nearest")
        return self.fine(self.fuse(torch.cat([up, shallow], 1))), self.coarse(deep)


class ThreeClasses(Network):
    """Its head has a branch for the logits and another for the distances."""

    classes = ("person", "cyclist", "car")

    def __init__(self):
        super().__init__()
        self.logits = nn.Sequential(block(8, 8), conv(8, 3, 1))
        self.distances = nn.Sequential(block(8, 6), conv(6, 4, 1))
        nn.init.constant_(self.distances[1].bias, 3.0)

    def forward(self, x):
        x = self.stem(x)
        return torch.cat([self.logits(x), self.distances(x)], dim=1)


class Attention(Network):
    """Squeeze-and-excite, then spatial attention."""

    def __init__(self):
        super().__init__()
        self.excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            qnn.QuantIdentity(bit_width=6),
            nn.Flatten(),
            qnn.QuantLinear(8, 4, weight_bit_width=4),
            qnn.QuantReLU(bit_width=4),
            qnn.QuantLinear(4, 8, weight_bit_width=4),
            qnn.QuantSigmoid(bit_width=4),
        )
        self.where = nn.Sequential(conv(8, 1), qnn.QuantSigmoid(bit_width=4))
        self.act, self.last_act = qnn.QuantReLU(bit_width=4), qnn.QuantReLU(bit_width=4)
        self.head = head(8)

    def forward(self, x):
        x = self.stem(x)
        x = self.act(x * self.excite(x).view(x.size(0), -1, 1, 1))
        return self.head(self.last_act(x * self.where(x)))


class Gru(Network):
    states = 1

    def __init__(self):
        super().__init__()
        self.update = nn.Sequential(conv(16, 8), qnn.QuantSigmoid(bit_width=4))
        self.reset = nn.Sequential(conv(16, 8), qnn.QuantSigmoid(bit_width=4))
        self.candidate = nn.Sequential(conv(16, 8), qnn.QuantTanh(bit_width=4))
        self.recalled, self.kept = qnn.QuantIdentity(bit_width=4), qnn.QuantIdentity(bit_width=8)
        self.head = head(8)

    def forward(self, x, h):
        x = self.stem(x)
        both = torch.cat([x, h], 1)
        z, r = self.update(both), self.reset(both)
        h = self.kept((1 - z) * h + z * self.candidate(torch.cat([x, self.recalled(r * h)], 1)))
        return self.head(h), (h,)


class ConvLstm(Network):
    states = 2

    def __init__(self):
        super().__init__()
        self.gates = conv(16, 32)
        self.i, self.f, self.o = (qnn.QuantSigmoid(bit_width=4) for _ in range(3))
        self.g, self.squashed = qnn.QuantTanh(bit_width=4), qnn.QuantTanh(bit_width=4)
        self.cell, self.hidden = qnn.QuantIdentity(bit_width=8), qnn.QuantIdentity(bit_width=4)
        self.head = head(8)

    def forward(self, x, h, c):
        i, f, o, g = self.gates(torch.cat([self.stem(x), h], 1)).chunk(4, dim=1)
        c = self.cell(self.f(f) * c + self.i(i) * self.g(g))
        h = self.hidden(self.o(o) * self.squashed(c))
        return self.head(h), (h, c)


class Spiking(Network):
    """Two layers of leaky integrate-and-fire neurons, which reset to zero and by subtraction."""

    states = 2

    def __init__(self):
        super().__init__()
        self.first, self.second = normed(8, 8), conv(8, 8)
        self.potentials = nn.ModuleList(qnn.QuantIdentity(bit_width=8) for _ in range(2))
        self.head = head(8)

    def forward(self, x, u, v):
        u = self.potentials[0](0.9 * u + self.first(self.stem(x)))
        spikes = (u > 1.0).float()
        v = 0.75 * v + self.second(spikes)
        fired = (v > 0.3).float()
        return self.head(fired), (u * (1 - spikes), self.potentials[1](v - 0.3 * fired))


SEVEN = {
    "residual": Residual,
    "pyramid": Pyramid,
    "classes": ThreeClasses,
    "attention": Attention,
    "gru": Gru,
    "convlstm": ConvLstm,
    "spiking": Spiking,
}


class Yolo(Network):
    """YOLO's blocks: slices for a stem, a split, residuals with no quantiser, and pooled copies."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(block(8, 8, stride=2), block(8, 8, 1))
        self.bottlenecks = nn.ModuleList(block(4, 4) for _ in range(2))
        self.join, self.wide = block(16, 8, 1), block(24, 8, 1)
        self.head = head(8)

    def forward(self, x):
        x = torch.cat([x[..., dy::2, dx::2] for dy in (0, 1) for dx in (0, 1)], 1)
        parts = list(self.stem(x).split([4, 4], 1))
        for bottleneck in self.bottlenecks:
            parts.append(parts[-1] + bottleneck(parts[-1]))
        maps = [self.join(torch.cat(parts, 1))]
        maps += [functional.max_pool2d(maps[0], side, 1, side // 2) for side in (3, 5)]
        return self.head(self.wide(torch.cat(maps, 1)))


class OddPyramid(Network):
    """Maps whose sides do not halve evenly, added after upsampling to each other's size."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(block(8, 8, stride=2) for _ in range(2))
        self.lateral, self.act = conv(8, 8, 1), qnn.QuantIdentity(bit_width=5)
        self.head, self.coarse, self.extra = head(8), head(8), conv(8, 3, 1)

    def forward(self, x):
        middle = self.down[0](self.stem(x))
        deep = self.down[1](middle)
        x = self.act(self.lateral(middle) - functional.interpolate(deep, size=middle.shape[2:]))
        return {"fine": self.head(x), "coarse": self.coarse(deep), "extra": self.extra(x)}


class Cbam(Network):
    """Attention from the mean and the maximum, over positions and then over channels."""

    def __init__(self):
        super().__init__()
        self.pooled, self.summary = qnn.QuantIdentity(bit_width=5), qnn.QuantIdentity(bit_width=5)
        self.shared = nn.Sequential(conv(8, 4, 1), qnn.QuantReLU(bit_width=4), conv(4, 8, 1))
        self.what, self.act = qnn.QuantSigmoid(bit_width=4), qnn.QuantReLU(bit_width=4)
        self.where = nn.Sequential(conv(2, 1, 5), qnn.QuantSigmoid(bit_width=4))
        self.head = head(8)

    def forward(self, x):
        x = self.stem(x)
        mean, most = self.pooled(x.mean((2, 3), keepdim=True)), x.amax((2, 3), keepdim=True)
        x = self.act(x * self.what(self.shared(mean) + self.shared(most)).expand_as(x))
        summary = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True)[0]], 1)
        return self.head(x * self.where(self.summary(summary)))


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return (x >= 0).to(x.dtype)


class Surrogates(Network):
    """Spikes with gradients, a reset by `where`, and a state that is quantised as it is read."""

    states = 2

    def __init__(self):
        super().__init__()
        self.first, self.second = conv(8, 8), conv(8, 8)
        self.leak = nn.Parameter(torch.rand(8, 1, 1))
        self.potentials = nn.ModuleList(qnn.QuantIdentity(bit_width=6) for _ in range(2))
        self.head = head(8)

    def forward(self, x, u, v):
        u = self.potentials[0](self.leak * u + self.first(self.stem(x)))
        spikes = Spike.apply(u - 0.5)
        v = self.potentials[1](v) * 0.8 + self.second(spikes)
        smooth = torch.sigmoid(4 * v)
        fired = smooth + ((v > 0.2).float() - smooth).detach()
        return self.head(fired), (torch.where(u < 0.5, u, torch.zeros_like(u)), v - 0.2 * fired)


class Sparse(Network):
    """Convolutions that are masked to where there were events, and a state that is the last map."""

    states = 1

    def __init__(self):
        super().__init__()
        self.body, self.change = block(8, 8), qnn.QuantIdentity(bit_width=4)
        self.head = head(16)

    def forward(self, x, before):
        active = functional.max_pool2d((x.sum(1, keepdim=True) > 11).float(), 4)
        x = self.body(self.stem(x) * active) * active
        change = self.change((x - before) * (1 - active) + (x > before).float())
        return self.head(torch.cat([x, change], 1)), x


class QuantTensors(Network):
    """Brevitas's own layers for adding and upsampling, on its `QuantTensor`."""

    def __init__(self):
        super().__init__()
        passing = {"bit_width": 4, "return_quant_tensor": True}
        self.left, self.right = conv(8, 8), conv(8, 8, stride=2)
        self.act, self.shared = qnn.QuantReLU(**passing), qnn.QuantIdentity(**passing)
        self.up = qnn.QuantUpsamplingNearest2d(scale_factor=2, return_quant_tensor=True)
        self.add = qnn.QuantEltwiseAdd(return_quant_tensor=True)
        self.joined = qnn.QuantIdentity(**passing)
        self.head = conv(16, 5, 1, bias_quant=quant.Int32Bias, return_quant_tensor=True)

    def forward(self, x):
        x = self.stem(x)
        left, right = self.shared(self.left(x)), self.shared(self.up(self.act(self.right(x))))
        return self.head(
            torch.cat([self.joined(self.add(left, right)), self.joined(left + right)], 1)
        )


OTHERS = [Yolo, OddPyramid, Cbam, Surrogates, Sparse, QuantTensors]


class Saved(NamedTuple):
    network: Network
    model: Model


def calibrated(make, seed=0, grid=GRID):
    """The network with the statistics of a few random windows, in eval mode."""
    torch.manual_seed(seed)
    network = make().train()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.normal_(module.weight, 0.7, 0.6)
            nn.init.normal_(module.bias, std=0.3)
    state, shape = network.zero_state(8, grid), (8, 2, grid[1], grid[0])
    with torch.no_grad():
        for _ in range(4):
            frames = torch.randint(0, 8, shape) * (torch.rand(shape) < torch.rand(8, 1, 1, 1) / 2)
            given = network(frames.float(), *state)
            state = tensors_in(given)[-len(state) :] if state else ()
    return network.eval()


def saved(make, folder, *, seed=0, grid=GRID, **details):
    """`make` is a name in `SEVEN`, or any `Network`. The file is `folder / "NAME.onnx"`."""
    network = calibrated(SEVEN.get(make, make), seed, grid)
    model = api.save_model(
        network,
        folder / f"{getattr(make, '__name__', make)}.onnx",
        front_end=FrontEnd(grid=grid),
        classes=network.classes,
        state=network.zero_state(grid=grid),
        **details,
    )
    return Saved(network, model)
