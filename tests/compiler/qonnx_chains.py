"""QONNX networks built node by node, and the QONNX executor that they are compared with."""

import warnings

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from footfall.compiler.exports.builder import Builder
from footfall.compiler.exports.finn import DOMAIN
from footfall.spec.front_end import FrameShape

FRAME = FrameShape(2, 16, 24, 3)


def steps(proto, frames):
    """The executor's outputs for each frame. Further inputs are states, fed by the last outputs."""
    with warnings.catch_warnings(action="ignore"):
        model = ModelWrapper(proto, make_deepcopy=True)
        model.model.opset_import.sort(key=lambda opset: opset.domain)
        model = cleanup_model(model)
        source, *states = (entry.name for entry in model.graph.input)
        state, found = [np.zeros(model.get_tensor_shape(name), np.float32) for name in states], []
        for frame in frames:
            inputs = dict(zip(states, state, strict=True)) | {source: frame[None].astype("f4")}
            given = execute_onnx(model, inputs)
            outputs = [given[entry.name] for entry in model.graph.output]
            found.append(outputs[: len(outputs) - len(states)])
            state = outputs[len(found[-1]) :]
        return found


def execute(proto, frames):
    """The executor's first output for each frame."""
    return [outputs[0] for outputs in steps(proto, frames)]


class Network:
    """Parameters are small multiples of powers of two: float32 is exact, and ties are common."""

    def __init__(self, seed=0, frame=FRAME):
        self.rng = np.random.default_rng(seed)
        self.frame, self.channels = frame, frame.channels
        self.build = Builder()
        self.x = self.build.input("frame", np.float32, frame[:3])

    def node(self, op, *inputs, **attributes):
        inputs = [np.float32(v) if isinstance(v, int | float) else v for v in inputs]
        self.x = self.build.node(op, self.x, *inputs, **attributes)
        return self

    def at(self, tensor):
        """Go on from another tensor: a name and its channels, as `here` gives them."""
        self.x, self.channels = tensor
        return self

    @property
    def here(self):
        return self.x, self.channels

    def column(self, choices):
        return self.rng.choice(choices, (self.channels, 1, 1)).astype(np.float32)

    def quant(self, scale=1, bits=4, *, zero=0, signed=1, narrow=0, rounding="ROUND"):
        options = {"signed": signed, "narrow": narrow, "rounding_mode": rounding}
        return self.node("Quant", scale, zero, bits, domain=DOMAIN, **options)

    def conv(self, channels=4, kernel=3, *, bits=3, scale=0.125, bias=True, **attributes):
        attributes = {"strides": (1, 1), "dilations": (1, 1), "group": 1} | attributes
        attributes = attributes if "auto_pad" in attributes else {"pads": (0,) * 4} | attributes
        size = channels, self.channels // attributes["group"], kernel, kernel
        half = 1 << (bits - 1)
        weights = (self.rng.integers(-half, half, size) * scale).astype(np.float32)
        parameters = [np.float32(value) for value in (scale, 0, bits)]
        options = {"domain": DOMAIN, "signed": 1, "narrow": 0, "rounding_mode": "ROUND"}
        weights = self.build.node("Quant", weights, *parameters, **options)
        biases = [self.rng.integers(-2, 3, channels).astype(np.float32)] if bias else []
        self.channels = channels
        return self.node("Conv", weights, *biases, kernel_shape=(kernel, kernel), **attributes)

    def batch_norm(self):
        choices = [-1, -0.5, 0.5, 1], [-0.5, 0, 0.25], [-1, 0, 1], [1, 4]
        parameters = [self.column(values).ravel() for values in choices]
        return self.node("BatchNormalization", *parameters, epsilon=0.0)

    @property
    def proto(self):
        return self.giving(self.x)

    def giving(self, *tensors):
        proto = self.build.model({f"out{n}": (x, ()) for n, x in enumerate(tensors)}, np.float32)
        for output in proto.graph.output:
            output.type.tensor_type.ClearField("shape")
        return proto
