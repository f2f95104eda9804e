"""QONNX chains built node by node, and the QONNX executor that they are compared with."""

import warnings

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from footfall.compiler.exports.builder import OUTPUT, Builder
from footfall.compiler.exports.finn import DOMAIN
from footfall.spec.front_end import FrameShape

FRAME = FrameShape(2, 16, 24, 3)


def execute(proto, frames):
    """The executor's output for each frame."""
    with warnings.catch_warnings(action="ignore"):
        model = ModelWrapper(proto, make_deepcopy=True)
        model.model.opset_import.sort(key=lambda opset: opset.domain)
        model = cleanup_model(model)
        source, target = model.graph.input[0].name, model.graph.output[0].name
        return [execute_onnx(model, {source: x[None].astype(np.float32)})[target] for x in frames]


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

    def column(self, choices):
        return self.rng.choice(choices, (self.channels, 1, 1)).astype(np.float32)

    def quant(self, scale=1, bits=4, *, zero=0, signed=1, narrow=0, rounding="ROUND"):
        options = {"signed": signed, "narrow": narrow, "rounding_mode": rounding}
        return self.node("Quant", scale, zero, bits, domain=DOMAIN, **options)

    def conv(self, channels=4, kernel=3, *, bits=3, scale=0.125, bias=True, **attributes):
        size = channels, self.channels // attributes.get("group", 1), kernel, kernel
        half = 1 << (bits - 1)
        weights = (self.rng.integers(-half, half, size) * scale).astype(np.float32)
        parameters = [np.float32(value) for value in (scale, 0, bits)]
        options = {"domain": DOMAIN, "signed": 1, "narrow": 0, "rounding_mode": "ROUND"}
        weights = self.build.node("Quant", weights, *parameters, **options)
        biases = [self.rng.integers(-2, 3, channels).astype(np.float32)] if bias else []
        self.channels = channels
        return self.node("Conv", weights, *biases, **attributes)

    def batch_norm(self):
        choices = [-1, -0.5, 0.5, 1], [-0.5, 0, 0.25], [-1, 0, 1], [1, 4]
        parameters = [self.column(values).ravel() for values in choices]
        return self.node("BatchNormalization", *parameters, epsilon=0.0)

    @property
    def proto(self):
        proto = self.build.model({OUTPUT: (self.x, ())}, np.float32)
        proto.graph.output[0].type.tensor_type.ClearField("shape")
        return proto
