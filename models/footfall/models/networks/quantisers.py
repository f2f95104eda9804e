"""Brevitas layers with constant power-of-two scales, so that every value is exact in floats."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from brevitas import nn as qnn
from brevitas import quant
from brevitas.inject.enum import ScalingImplType
from numpy.typing import NDArray
from torch import Tensor, nn

from footfall.models.learning.optimiser import Trained
from footfall.models.networks.architecture import Block
from footfall.models.networks.winograd import conv2d

BIAS_BITS = 16


class Convolution(qnn.QuantConv2d):
    step: float
    """Between its weights. Its inputs are whole."""

    def inner_forward_impl(self, x: Tensor, quant_weight: Any, quant_bias: Any) -> Tensor:
        if not self.training:
            return super().inner_forward_impl(x, quant_weight, quant_bias)
        weight, bias = (getattr(each, "value", each) for each in (quant_weight, quant_bias))
        return conv2d(x, weight, bias, self.stride[0], self.padding[0], self.step)

    def in_steps(self, values: Any) -> NDArray[np.float32]:
        return values.numpy(force=True) / self.step

    def trained(self, block: Block, unit: float = 1) -> Iterator[Trained]:
        """`unit` is the step of the activation that follows."""
        spread = self.step * max(block.weight_limit * 0.4, 1)
        yield Trained(self.weight, spread, orthogonal=bool(block.activation_bits))
        if self.bias is not None:
            yield Trained(self.bias, unit * max(block.activation_limit / 5, 1))

    @torch.no_grad()
    def constrain(self, block: Block, rate: float, done: float) -> None:
        """Keep weights in range, and towards the end draw each to its nearest level.

        Without that pull, weights between two levels flip at every step however low the rate is.
        """
        weight, step, pull = self.weight, self.step, rate * max((done - 0.5) * 2, 0) ** 2
        if block.weight_bits == 1:
            weight.lerp_(weight.sign() * step, pull / 2)
        else:
            limit = (block.weight_limit + 0.49) * step
            weight.clamp_(-limit, limit)
            weight.lerp_((weight / step).round() * step, pull * block.weight_limit * 0.8)


def convolution(
    weights: NDArray[np.float32],
    bias: NDArray[np.float32] | None,
    *,
    bits: int,
    step: float,
    stride: int = 1,
    padding: int = 0,
) -> Convolution:
    """`weights` and `bias` are in units of `step`, and need not be whole."""
    constant = {"scaling_impl_type": ScalingImplType.CONST}
    weight_quant = quant.SignedBinaryWeightPerTensorConst.let(scaling_const=step)
    if bits > 1:
        weight_quant = quant.Int8WeightPerTensorFloat.let(
            bit_width=bits, scaling_const=((1 << bits - 1) - 1) * step, **constant
        )
    bias_quant = quant.Int8BiasPerTensorFloatInternalScaling.let(
        bit_width=BIAS_BITS, scaling_const=step * (1 << (BIAS_BITS - 1)), **constant
    )
    outputs, inputs, kernel, _ = weights.shape
    layer = Convolution(
        inputs,
        outputs,
        kernel,
        stride,
        padding,
        bias=bias is not None,
        weight_quant=weight_quant,
        bias_quant=None if bias is None else bias_quant,
    )
    layer.step = step
    with torch.no_grad():
        layer.weight.copy_(torch.from_numpy(weights * step))
        if bias is not None:
            layer.bias.copy_(torch.from_numpy(bias * step))
    return layer


class Unsigned(nn.Module):
    """Rounds to a multiple of `step`, half to even, and clips to 0 ... `2**bits - 1` steps."""

    def __init__(self, bits: int, step: float = 1.0) -> None:
        super().__init__()
        self.top, self.step = (1 << bits) - 1, step
        self.quantiser = qnn.QuantReLU(
            bit_width=bits, scaling_impl_type=ScalingImplType.CONST, max_val=self.top * step
        )

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.quantiser(x)
        # The same values in three passes, where Brevitas takes a dozen over the largest maps.
        return Rounded.apply(x, self.top, self.step)


class Rounded(torch.autograd.Function):
    """The gradient passes straight through wherever the value is not clipped."""

    @staticmethod
    def forward(context: Any, x: Tensor, top: int, step: float) -> Tensor:
        context.save_for_backward(x)
        context.limit = (top + 0.5) * step
        if step == 1:
            return x.clamp(0, top).round_()
        return (x / step).clamp_(0, top).round_().mul_(step)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (x,), limit = context.saved_tensors, context.limit
        return torch.ops.aten.hardtanh_backward(gradients[0], x, 0, limit), None, None


def activation(bits: int) -> nn.Module:
    """One bit is -1 or +1. More are a whole number from 0."""
    if bits == 1:
        return qnn.QuantIdentity(act_quant=quant.SignedBinaryActPerTensorConst)
    return Unsigned(bits)
