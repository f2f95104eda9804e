import numpy as np
import onnx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from footfall.compiler.exports.finn import DOMAIN
from footfall.compiler.lowering import lower
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.vision.runtime import OnnxNetwork
from tests.compiler.qonnx_chains import FRAME, Network, execute
from tests.graphs import random_frames


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOOTFALL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def errors(proto, count=3):
    """For each frame, how far the graph's output is from the executor's, in its own steps."""
    graph = lower(proto, FRAME)
    frames = random_frames(graph, count)
    scales = graph.outputs[0].scales
    found = []
    for frame, expected in zip(frames, execute(proto, frames), strict=True):
        output = NetworkModel(graph).run(frame)
        np.testing.assert_array_equal(OnnxNetwork(graph).run(frame), output)
        output = output.max(keepdims=True) if expected.size == 1 else output
        found.append(np.abs(expected.reshape(output.shape) / scales - output).max())
    return np.array(found)


def random_network(seed):
    """Blocks of a weighted layer, anything that may follow it, a quantiser, and more pooling."""
    net = Network(seed)
    rng, pools = net.rng, iter(range(2))

    def max_pool():
        stride = 2 if next(pools, None) is not None else 1
        pads = rng.integers(0, 2, 4).tolist() if stride == 2 else [1, 0, 0, 1]
        net.node("MaxPool", kernel_shape=(2, 2), strides=(stride, stride), pads=pads)

    def quantise():
        if rng.random() < 0.2:
            return net.node("BipolarQuant", 0.5, domain=DOMAIN)
        return net.quant(
            float(rng.choice([0.25, 0.5, 1])),
            int(rng.integers(2, 7)),
            zero=int(rng.choice([0, 0, 1])),
            signed=int(rng.random() < 0.7),
            narrow=int(rng.integers(2)),
            rounding=str(rng.choice(["ROUND", "ROUND", "FLOOR", "CEIL", "HALF_UP", "DOWN"])),
        )

    anywhere = [
        net.batch_norm,
        max_pool,
        lambda: net.node("Mul", net.column([-1, 0.5, 2])),
        lambda: net.node("Sub", net.column([-1, 0.5, 2])),
        lambda: net.node("LeakyRelu", alpha=0.25),
        lambda: net.node("Clip", -3, 5),
        lambda: net.node("Neg"),
    ]
    for block in range(3):
        if block and rng.random() < 0.3:
            net.node("AveragePool", kernel_shape=(2, 2), pads=(1, 0, 0, 1), count_include_pad=1)
        elif block or rng.random() < 0.7:
            if rng.random() < 0.5:
                net.node("Pad", np.array([0, 0, 0, 1, 0, 0, 2, 1]))
            net.conv(group=int(rng.choice([1, 2, net.channels])), auto_pad="SAME_UPPER")
        for step in rng.choice(anywhere, rng.integers(0, 4)):
            step()
        quantise()
        if rng.random() < 0.3:
            max_pool()
        if rng.random() < 0.2:
            rng.choice(anywhere)()
            quantise()
    return net.conv(3, 1, bias=False).proto if rng.random() < 0.7 else net.proto


@given(st.integers(0, 99_999))
def test_random_chains_equal_the_executor(seed):
    try:
        assert not errors(random_network(seed), 2).any()
    except InputError as error:
        # Chance can put a quantiser wholly beyond its input's range.
        assume("same value for every frame" not in str(error))
        raise


def mean(net, axis):
    return net.node("ReduceMean", axes=(axis,), keepdims=0)


def test_power_of_two_scales_become_a_shift():
    proto = Network().quant(0.25, 6).conv().node("Relu").quant(0.5, signed=0).conv(1, 1).proto
    graph = lower(proto, FRAME)
    assert [layer.activation and layer.activation.shift for layer in graph.layers] == [2, None]
    assert graph.layers[0].bias.any()
    assert graph.outputs[0].scale == 1 / 16
    assert not errors(proto).any()


@pytest.mark.parametrize(
    "finish",
    [
        lambda net: net.node("GlobalAveragePool"),
        lambda net: net.node("ReduceMean", axes=(3,)),
        lambda net: net.node("AveragePool", kernel_shape=(2, 4), strides=(2, 4)).conv(2),
        lambda net: net.batch_norm(),
        lambda net: net.node("ReduceMax", axes=(1,)),
        lambda net: net.conv(7).quant().node("ReduceMax", axes=(1, 3)),
        lambda net: net.node("ReduceMean", axes=(1,)),
        lambda net: net.node("Gather", np.int64(1), axis=1),
        lambda net: net.node("Sub", 3).node("Relu").conv(pads=(1, 1, 1, 1)),
        lambda net: net.node("Transpose", perm=(0, 2, 3, 1)).node("Transpose", perm=(0, 3, 1, 2)),
        lambda net: net.node("AveragePool", kernel_shape=(2, 2)).conv(2, pads=(1, 1, 1, 1)),
        lambda net: mean(mean(net, 3), 2).node("Cast", to=onnx.TensorProto.FLOAT),
        lambda net: mean(net.node("Reshape", np.array([1, 4, -1])), -1),
        lambda net: net.conv(1).node("Flatten").node("ReduceMax").node("Gather", np.int64(0)),
        lambda net: net.node("Neg").node("GlobalMaxPool"),
        lambda net: net.node("Add", net.column([1, 2])).conv(2),
        lambda net: net.conv(4, 1, scale=0.5).node("Mul", net.column([-3, 0.75, 1])),
        lambda net: net.conv(1).node("GlobalMaxPool"),
        lambda net: net.conv(4, 1).node("GlobalAveragePool").node("Flatten"),
        lambda net: net.conv(strides=(2, 1)).node("AveragePool", kernel_shape=(2, 4)).quant(),
        lambda net: net.conv(4, dilations=(2, 3), strides=(2, 1), auto_pad="NOTSET"),
    ],
)
def test_ways_to_end(finish):
    net = Network().conv(pads=(1, 0, 1, 0)).node("Relu").quant(0.5, signed=0)
    assert errors(finish(net).proto).max() < 0.01


def test_a_float_bias_on_the_output_is_rounded_with_a_note(caplog):
    proto = Network().conv(1).node("Add", 0.03).proto
    assert errors(proto) == pytest.approx(0.24, abs=1e-3)
    assert "moves the output by at most 0.03" in caplog.text


def test_a_batch_and_an_annotated_input_are_taken():
    model = ModelWrapper(Network().conv().proto)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model = ModelWrapper(onnx.shape_inference.infer_shapes(model.model))
    model.set_tensor_shape("out0", (8, 4, 14, 22))
    model.set_tensor_datatype("frame", DataType["UINT8"])
    assert lower(model.model, FRAME).shapes[-1] == (4, 14, 22)
    model.set_tensor_datatype("frame", DataType["UINT2"])
    with pytest.raises(InputError, match="annotated UINT2"):
        lower(model.model, FRAME)


def silu(net):
    x = net.conv().x
    return net.node("Sigmoid").node("Mul", x).quant()


def with_itself(op, net, **attributes):
    x = net.conv(4, 1).x
    return net.node(op, x, **attributes).quant()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (silu, r"Mul_\d+' \(Mul\):.*not quantised.*SiLU.*QuantSigmoid"),
        (lambda n: with_itself("Div", n), r"\(Div\): it takes two tensors"),
        (lambda n: with_itself("Mul", n.conv(bits=8).quant(1, 8)), "neither.*is quantised"),
        (lambda n: with_itself("Concat", n, axis=2).conv(), "mixes channels with rows"),
        (lambda n: n.node("Resize", "", np.float32([1, 1, 2, 2]), mode="linear"), "nearest"),
        (lambda n: n.node("Resize", "", np.float32([1, 1, 1.5, 1.5])), "whole factor"),
        (lambda n: n.conv().node("Equal", 0), r"\(Equal\).*Compare with >"),
        (lambda n: n.conv().node("Transpose", perm=(0, 1, 3, 2)), "reorders an output"),
        (lambda n: n.conv().node("Softmax"), r"\(Softmax\).*not supported.*raw logits"),
        (lambda n: n.conv().node("Relu", domain="other.ops"), r"\(Relu\).*not supported"),
        (
            lambda n: n.conv().node("Relu").conv(),
            r"\(Conv\): its input is not quantised.*QuantReLU",
        ),
        (lambda n: n.conv().quant().node("Tanh").conv(), "input is not quantised"),
        (lambda n: n.node("Conv", np.ones((1, 2, 1, 1), "f4")), "weights are not quantised"),
        (lambda n: n.conv().quant(bits=16).conv(), r"\(Quant\).*16-bit.*bit_width"),
        (lambda n: n.conv(bits=12), "need 12 bits"),
        (lambda n: n.conv().quant(n.column([0.3, 1, 2])).conv(), "different scales"),
        (lambda n: n.conv().quant(0), "scale is not a positive"),
        (lambda n: n.conv().node("Mul", np.nan).quant(), "NaN"),
        (lambda n: n.conv().node("Sigmoid"), r"\(Sigmoid\).*head applies"),
        (lambda n: n.conv().node("LeakyRelu", alpha=-1.0).quant(), "only rises"),
        (lambda n: n.conv().node("Relu").quant(bits=1).conv(), "same value for every frame"),
        (lambda n: n.node("Add", np.arange(24, dtype="f4")).conv(), "differ within a channel"),
        (lambda n: n.node("Sub", 0.5).conv(pads=(1, 1, 1, 1)), "offset"),
        (lambda n: n.node("Pad", np.array([0, 0, 1, 1] * 2), mode="reflect").conv(), "only zeros"),
        (lambda n: n.node("AveragePool", kernel_shape=(3, 3), pads=(1,) * 4), "count_include_pad"),
        (lambda n: n.conv().quant().node("Gather", np.int64([1]), axis=2), "small part"),
        (lambda n: n.conv(kernel=17), "malformed"),
        (lambda n: n.conv(pads=(9000,) * 4), "too large"),
        (lambda n: n.node("Identity"), "no layers"),
    ],
)
def test_refusals_name_the_node_the_reason_and_the_remedy(make, message):
    with pytest.raises(InputError, match=message):
        lower(make(Network()).proto, FRAME)


def test_a_huge_network_is_refused_before_it_is_computed():
    net = Network()
    sides = net.build.node("Mul", np.array([1000, 1000]), np.int64(1000))
    with pytest.raises(InputError, match="too large"):
        lower(net.node("Add", net.build.node("ConstantOfShape", sides)).proto, FRAME)
    for _ in range(2100):
        net.node("Relu")
    with pytest.raises(InputError, match="over 2048 nodes"):
        lower(net.proto, FRAME)


def test_another_frame_shape_is_refused():
    with pytest.raises(InputError, match=r"\(1, 2, 16, 24\).*\(1, 2, 16, 32\)"):
        lower(Network().conv().proto, FRAME._replace(width=32))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ["lenet", "mobilenet", "binary", "darknet", "averages"]),
        ("Functional", {"opset_version": 13}),
        ("GlobalMax", {}),
        ("Functional", {"dynamo": True}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_brevitas_networks_equal_the_executor(name, options, tmp_path):
    from tests.compiler import user_networks

    _, proto = user_networks.exported(getattr(user_networks, name), tmp_path / "n.onnx", **options)
    # Half a step is the last bias's rounding. The executor's float sums depend on the processor,
    # and one that lands on a threshold can tip, so one frame of the eight may differ.
    assert (errors(proto, 8) <= 0.501).sum() >= 7
