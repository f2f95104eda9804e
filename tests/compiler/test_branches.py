"""Lowering networks with branches and states, against qonnx's executor."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.util.cleanup import cleanup_model

from footfall.compiler.lowering import lower
from footfall.compiler.rules import broken_rules
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.spec.front_end import FrameShape
from footfall.spec.graph import Convolution, Elementwise
from footfall.vision.runtime import OnnxNetwork
from tests.compiler.qonnx_chains import Network, steps
from tests.graphs import random_frames

FRAME = FrameShape(2, 6, 8, 3)
SAME = {"pads": (1, 1, 1, 1)}


def assert_equals_the_executor(proto, count=4):
    graph = lower(proto, FRAME, raw=True)
    assert not list(broken_rules(graph))
    frames = random_frames(graph, count)
    ours = NetworkModel(graph).steps(frames), OnnxNetwork(graph).steps(frames)
    for step in zip(*ours, steps(proto, frames), strict=True):
        for output, golden, runtime, expected in zip(graph.outputs, *step, strict=True):
            np.testing.assert_array_equal(runtime, golden)
            np.testing.assert_allclose(golden * output.scales, expected[0], rtol=0, atol=1e-6)
    return graph


class Branching(Network):
    """Each operator takes quantised tensors of four channels, and leaves floats in `x`."""

    def __init__(self, seed):
        super().__init__(seed, FRAME)
        self.maps, self.updates = [self.conv(**SAME).rounded().here], []

    def pick(self):
        return self.at(self.maps[self.rng.integers(len(self.maps))])

    def rounded(self, most=6):
        scale, bits = float(self.rng.choice([0.125, 0.25, 0.5, 1])), self.rng.integers(3, most + 1)
        return self.quant(scale, int(bits), signed=int(self.rng.random() < 0.7))

    def other(self, make=lambda net: net):
        # qonnx cannot rename a tensor that one node takes twice.
        mine, made = self.here, make(self.pick().node("Mul", 2)).x
        self.at(mine)
        return made

    def add(self):
        scaled = self.other(lambda net: net.node("Mul", net.column([-1, 0.75, 3])))
        self.node(str(self.rng.choice(["Add", "Sub"])), scaled)

    def residual(self):
        self.node("Add", self.other(lambda net: net.conv(**SAME).batch_norm()))

    def unquantised(self):
        self.node("Sub", self.other(lambda net: net.node("Mul", 0.375)))
        self.conv(group=int(self.rng.choice([1, 4])), **SAME)

    def product(self):
        self.node("Mul", self.other())

    def over_channels(self):
        self.node("Mul", self.other(lambda net: net.conv(1, 1).rounded(4)))

    def over_positions(self):
        self.node("Mul", self.other(lambda net: net.node("GlobalMaxPool")))

    def gate(self):
        gate = self.other(lambda net: net.quant(0.125, 3, signed=0))
        rest = self.build.node("Mul", self.build.node("Sub", np.float32(1), gate), self.other())
        self.node("Mul", gate).node("Add", rest)

    def compare(self):
        op = str(self.rng.choice(["Greater", "GreaterOrEqual", "Less", "LessOrEqual"]))
        limit = self.other() if self.rng.random() < 0.5 else self.column([0.25, 0.5, 1])
        self.x = self.build.node("Where", self.build.node(op, self.x, limit), self.other(), self.x)

    def extreme(self):
        other = self.other() if self.rng.random() < 0.7 else self.column([0.25, 1])
        self.node(str(self.rng.choice(["Max", "Min"])), other)

    def masked(self):
        events = self.build.node("Abs", "frame")
        empty = self.build.node(
            "Equal", self.build.node("ReduceMax", events, axes=(1,)), np.float32(0)
        )
        self.node("Mul", self.build.cast(self.build.node("Not", empty), np.float32))

    def concat(self):
        self.node("Concat", self.other(), "frame", axis=1).channels = 10
        self.conv(**SAME)

    def split(self):
        self.conv(**SAME) if self.rng.random() < 0.5 else self.add()
        edges, x = [0, int(self.rng.integers(1, 4)), 4], self.x
        a, b = (self.build.node("Slice", x, *np.int64([[p], [q], [1]])) for p, q in pairwise(edges))
        self.x = self.build.node("Concat", b, a, axis=1)

    def upsample(self):
        def coarse(net):
            net.node("MaxPool", kernel_shape=(2, 2), strides=(2, 2), pads=(0,) * 4)
            return net.node("Resize", "", np.float32([1, 1, 2, 2]), mode="nearest")

        self.node("Add", self.other(coarse))

    def state(self):
        name = self.build.input(f"h{len(self.updates)}", np.float32, (4, 6, 8))
        mine = self.conv(**SAME).x
        self.at((name, 4)).conv(4, 1) if self.rng.random() < 0.5 else self.at((name, 4))
        self.updates.append(self.node("Mul", 0.875).node("Add", mine).rounded(8).x)


OPERATORS = [
    *("add", "residual", "unquantised", "product", "over_channels", "over_positions", "gate"),
    *("compare", "extreme", "masked", "concat", "split", "upsample", "state"),
]


def branching(seed, operators):
    net = Branching(seed)
    for operator in operators:
        getattr(net.pick(), operator)()
        net.maps.append(net.rounded().here)
    outputs = [net.at(tensor).conv(3, 1, bias=False).x for tensor in net.maps[1:]]
    return net.giving(*outputs, *net.updates)


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_equals_the_executor(operator):
    assert_equals_the_executor(branching(1, ["residual", operator]))


def two_maps():
    """A network at one quantised map, and the name of another at an unlike scale."""
    net = Network(frame=FRAME)
    other = net.conv(**SAME).quant(0.25, 8).node("Mul", 0.75).x
    return net.at(("frame", 2)).conv(**SAME).quant(1.5, 4), other


@pytest.mark.parametrize("op", ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"])
@pytest.mark.parametrize("against", ["tensor", "constant", "constant first"])
def test_comparisons_break_ties_as_the_executor_does(op, against):
    net, other = two_maps()
    inputs = [net.x, other if against == "tensor" else np.float32(1.5)]
    net.x = net.build.node(op, *inputs[:: -1 if against == "constant first" else 1])
    assert_equals_the_executor(net.node("Cast", to=onnx.TensorProto.FLOAT).quant(2**-4, 8).proto)


def test_a_sum_with_no_quantiser_can_be_split_and_convolved():
    net, other = two_maps()
    net.node("Add", other).node("Add", 0.375).conv(4, 1).node(
        "Mul", np.float32([[[1]], [[2]], [[3]], [[5]]])
    )
    assert_equals_the_executor(net.node("Slice", *np.int64([[1], [4], [1]])).quant(1, 8).proto)


@given(st.integers(0, 99_999), st.lists(st.sampled_from(OPERATORS), min_size=2, max_size=5))
def test_random_networks_equal_the_executor(seed, operators):
    try:
        assert_equals_the_executor(branching(seed, operators), 3)
    except InputError as error:
        # Chance can put a quantiser beyond its input's range, or take a tensor from itself.
        assume(" every frame" not in str(error))
        raise


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("operator", ["residual", "upsample"])
def test_channels_last_gives_the_same_values(operator, seed):
    proto = branching(seed, [operator])
    model = cleanup_model(ModelWrapper(proto, make_deepcopy=True))
    model = model.transform(ConvertToChannelsLastAndClean(make_input_channels_last=seed > 0))
    assert "qonnx.custom_op.channels_last" in {node.domain for node in model.graph.node}
    first, last = (NetworkModel(lower(one, FRAME)) for one in (proto, model.model))
    (frame,) = random_frames(first.graph, 1)
    np.testing.assert_array_equal(last.step(frame)[0], first.step(frame)[0])


def test_like_scales_make_one_convolution_and_unlike_ones_a_small_sum():
    def layers(ratio):
        net = Network(frame=FRAME)
        skip = net.conv(**SAME).quant(0.5).here
        other = net.conv(4, 1).node("Mul", ratio).x
        proto = net.at(skip).conv(**SAME).node("Add", other).quant(1).proto
        return assert_equals_the_executor(proto).layers[1:]

    (joined,) = layers(1)
    assert isinstance(joined, Convolution) and joined.activation.shift == 4
    *_, summed = layers(0.75)
    assert isinstance(summed, Elementwise) and summed.activation.shift == 6
    assert sorted(int(product.coefficients.max()) for product in summed.products) == [3, 4]


def test_scales_too_far_apart_for_one_coefficient_take_two():
    net = Network(frame=FRAME)
    skip = net.conv(64, **SAME).quant(0.25, 8).x
    net.conv(64, bits=8, scale=2**-21, bias=False, **SAME).node("Mul", net.column([1, 0.125, 0.75]))
    graph = assert_equals_the_executor(net.node("Add", skip).quant(0.25, 8).proto)
    assert len(graph.layers[-1].products) == 3


def test_a_wide_state_at_float_scales_takes_a_shift_and_stays_close(tmp_path):
    net = Network(frame=FRAME)
    state = net.build.input("v", np.float32, (40, 6, 8))
    current = net.conv(40, **SAME).node("Mul", net.rng.uniform(0.3, 1, (40, 1, 1)).astype("f4")).x
    proto = (
        net.at((state, 40))
        .node("Mul", 0.9)
        .node("Add", current)
        .quant(0.11, 8)
        .giving(net.x, net.x)
    )
    graph = lower(proto, FRAME)
    assert graph.layers[-1].activation.shift
    frames = random_frames(graph, 20)
    ours = [outputs[0] * 0.11 for outputs in NetworkModel(graph).steps(frames)]
    errors = np.abs(ours - np.array(steps(proto, frames))[:, 0, 0]) / 0.11
    assert errors.max() < 2.01 and np.mean(errors > 0.5) < 0.03
