import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.spec.graph import FRAME, Convolution, Levels, Pool, Thresholds
from tests.branching_graphs import branching_graph
from tests.graphs import Chain, random_frames, random_graph, signed, unsigned


def patches(values, window, fill=0):
    top, left, bottom, right = window.padding
    padded = np.pad(values, ((0, 0), (top, bottom), (left, right)), constant_values=fill)
    return sliding_window_view(padded, window.kernel, (1, 2))[
        :, :: window.stride[0], :: window.stride[1]
    ]


def at_each_place(values, shape):
    places = [
        np.arange(side) // math.ceil(side / n) for side, n in zip(shape, values.shape, strict=True)
    ]
    return values[np.ix_(*places)]


def by_definition(layer, tensors):
    if isinstance(layer, Pool):
        is_max = layer.reduce == "max"
        sums = getattr(np, layer.reduce)(
            patches(tensors[layer.source], layer, -999 * is_max), (3, 4)
        )
    elif isinstance(layer, Convolution):
        rules = {True: "cyxij,cuij->cyx", False: "cyxij,ocij->oyx"}
        sums = layer.bias[:, None, None] + sum(
            np.einsum(rules[term.depthwise], patches(tensors[term.source], term), term.weights)
            for term in layer.terms
        )
    else:
        sums = layer.bias[:, None, None] + sum(
            product.coefficients[:, None, None]
            * math.prod(at_each_place(tensors[name], layer.shape) for name in product.factors)
            for product in layer.products
        )
    if not layer.activation:
        return sums
    codes = (sums[..., None] >= layer.activation.steps[:, None, None]).sum(axis=-1)
    return layer.activation.levels.low + layer.activation.levels.step * codes


@pytest.mark.parametrize("make", [random_graph, branching_graph])
@pytest.mark.parametrize("seed", range(40))
def test_each_layer_follows_its_definition(make, seed):
    graph = make(seed)
    network, state = NetworkModel(graph), None
    held = {one.name: np.zeros(one.shape, np.int64) for one in graph.states}
    for frame in random_frames(graph, 3, seed):
        levels, traced = graph.input_levels, network.trace(frame, state)
        tensors = held | {FRAME: levels.low + levels.step * frame.astype(np.int64)}
        for layer in graph.layers:
            values = tensors[layer.name] = by_definition(layer, tensors)
            np.testing.assert_array_equal(traced[layer.name], values, err_msg=layer.name)
            levels = graph.tensors[layer.name].levels
            assert levels.low <= values.min() <= values.max() <= levels.high
        outputs, state = network.step(frame, state)
        for given, output in zip(outputs, graph.outputs, strict=True):
            np.testing.assert_array_equal(given, tensors[output.source])
        held = {one.name: tensors[one.update] for one in graph.states}


@pytest.mark.parametrize(("weight", "bits"), [(7, 4), (-8, 4), (127, 5), (-16, 8), (127, 8)])
def test_the_largest_products_pass_sixteen_bits_unharmed(weight, bits):
    graph = Chain(0, (100, 3, 4), unsigned(bits)).conv(17, 3, weights=signed(8), out=None).graph
    (layer,) = graph.layers
    layer.terms[0].weights[:], layer.bias[:] = weight, 0
    frame = np.full(graph.input_shape, 2**bits - 1, np.uint8)
    assert (NetworkModel(graph).run(frame) == 900 * weight * (2**bits - 1)).all()


def test_maps_of_many_tiles_follow_their_definition():
    net = Chain(0, (3, 11, 13), signed(3))
    net.conv(32, 3, padding=1, shift=True, out=signed(4))
    graph = net.conv(20, 3, padding=1, beside=[net.term(20, 1)], shift=True).graph
    traced = NetworkModel(graph).trace(random_frames(graph, 1)[0])
    for layer in graph.layers:
        np.testing.assert_array_equal(traced[layer.name], by_definition(layer, traced))


def test_what_is_not_a_frame_is_refused():
    graph = random_graph(0, ["conv"], max_bits=3)
    (frame,) = random_frames(graph, 1)
    for wrong in (frame[:, 1:], frame.astype(np.float32), frame | 8):
        with pytest.raises(InputError, match="takes a uint8 frame"):
            NetworkModel(graph).run(wrong)


@pytest.mark.parametrize("levels", [Levels(0, 15), Levels(-8, 7), Levels(-1, 1), Levels(0, 1)])
@pytest.mark.parametrize("shift", [0, 1, 2, 5])
def test_a_shift_rounds_ties_to_even(levels, shift):
    thresholds = Thresholds.of_shift(shift, levels, 2)
    sums = np.arange(-600, 600)
    values = levels.low + (sums[:, None] >= thresholds.steps[1]).sum(axis=1)
    np.testing.assert_array_equal(values, np.round(sums / 2**shift).clip(levels.low, levels.high))
    found = Thresholds.of_shift(thresholds.shift, levels, 2)
    np.testing.assert_array_equal(found.steps, thresholds.steps)
    assert Thresholds(steps=thresholds.steps + np.array([[0], [1]]), levels=levels).shift is None
