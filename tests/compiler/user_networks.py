"""Brevitas networks as people write them, with Brevitas's defaults and no thought of footfall."""

import onnx
import torch
from brevitas import nn as qnn
from brevitas import quant
from brevitas.export import export_qonnx
from torch import nn

SHAPE = (2, 16, 24)
BINARY = {"weight_quant": quant.SignedBinaryWeightPerTensorConst}
PER_CHANNEL = {"weight_quant": quant.Int8WeightPerChannelFloat}


def sign():
    return qnn.QuantIdentity(act_quant=quant.SignedBinaryActPerTensorConst)


def lenet():
    return nn.Sequential(
        qnn.QuantIdentity(bit_width=4, return_quant_tensor=True),
        qnn.QuantConv2d(2, 6, 5, weight_bit_width=4, bias_quant=quant.Int32Bias),
        qnn.QuantReLU(bit_width=4, return_quant_tensor=True),
        nn.MaxPool2d(2),
        qnn.QuantConv2d(6, 8, 3, weight_bit_width=4, bias_quant=quant.Int32Bias),
        qnn.QuantReLU(bit_width=4, return_quant_tensor=True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        qnn.QuantLinear(64, 12, weight_bit_width=4, bias_quant=quant.Int32Bias),
        qnn.QuantReLU(bit_width=4, return_quant_tensor=True),
        nn.Dropout(),
        qnn.QuantLinear(12, 1, bias_quant=quant.Int32Bias, return_quant_tensor=True),
    )


def mobilenet():
    def block(inputs, outputs, kernel, **options):
        return nn.Sequential(
            qnn.QuantConv2d(
                inputs, outputs, kernel, bias=False, weight_bit_width=5, **PER_CHANNEL, **options
            ),
            nn.BatchNorm2d(outputs),
            qnn.QuantReLU(bit_width=6, return_quant_tensor=True),
        )

    return nn.Sequential(
        block(2, 8, 3, stride=2, padding=1),
        block(8, 8, 3, padding=1, groups=8),
        block(8, 12, 1),
        block(12, 12, 3, stride=2, padding=1, groups=12),
        qnn.TruncAvgPool2d(2, bit_width=6),
        qnn.TruncAdaptiveAvgPool2d(1, bit_width=4),
        nn.Flatten(),
        qnn.QuantLinear(12, 1, bias=True),
    )


def binary():
    return nn.Sequential(
        qnn.QuantConv2d(2, 8, 3, bias=False, **BINARY),
        nn.BatchNorm2d(8),
        sign(),
        qnn.QuantConv2d(8, 16, 3, bias=False, padding=1, **BINARY),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(16),
        sign(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        qnn.QuantLinear(240, 16, bias=False, **BINARY),
        nn.BatchNorm1d(16),
        sign(),
        qnn.QuantLinear(16, 1, bias=False, **BINARY),
        nn.BatchNorm1d(1),
    )


def darknet():
    """Each convolution quantises its own input."""

    def conv(inputs, outputs, kernel, **options):
        return qnn.QuantConv2d(
            inputs, outputs, kernel, input_quant=quant.Int8ActPerTensorFloat, **options
        )

    return nn.Sequential(
        conv(2, 8, 3, padding="same"),
        nn.BatchNorm2d(8),
        nn.LeakyReLU(0.1),
        nn.MaxPool2d(3, 2, 1),
        conv(8, 8, (1, 3), padding=(0, 1), groups=2),
        nn.ReLU6(),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        conv(8, 8, 3, padding=2, dilation=2),
        nn.PReLU(8),
        conv(8, 20, 1, output_quant=quant.Int8ActPerTensorFloat),
    )


def averages():
    return nn.Sequential(
        nn.BatchNorm2d(2),
        qnn.QuantIdentity(bit_width=5),
        nn.ZeroPad2d((0, 1, 0, 1)),
        qnn.QuantConv2d(2, 6, 3, stride=2, weight_bit_width=2),
        qnn.QuantTanh(bit_width=3),
        nn.AvgPool2d(3, 1, 1),
        qnn.QuantIdentity(bit_width=4),
        qnn.QuantConv2d(6, 12, 3, groups=6, weight_bit_width=3, **PER_CHANNEL),
        qnn.QuantReLU(bit_width=3, scaling_per_output_channel=True, **per_channel(12)),
        qnn.QuantConv2d(12, 12, 1, groups=12, weight_bit_width=6),
        qnn.QuantSigmoid(bit_width=4),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        qnn.QuantLinear(12, 1, weight_bit_width=3),
    )


def per_channel(channels):
    return {
        "per_channel_broadcastable_shape": (1, channels, 1, 1),
        "scaling_stats_permute_dims": (1, 0, 2, 3),
    }


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = qnn.QuantConv2d(2, 6, 3, weight_quant=quant.Int8WeightPerTensorFixedPoint)
        self.first_act = qnn.QuantReLU(act_quant=quant.Uint8ActPerTensorFixedPoint, bit_width=2)
        self.second = qnn.QuantConv2d(6, 8, 3, weight_bit_width=7)
        self.second_act = qnn.QuantIdentity(act_quant=quant.ShiftedUint8ActPerTensorFloat)
        self.third = qnn.QuantConv2d(8, 8, 3, padding=1, weight_bit_width=3)
        self.third_act = qnn.QuantHardTanh(bit_width=3, min_val=-1.0, max_val=1.0)
        self.last = qnn.QuantLinear(8, 1)

    def forward(self, x):
        x = self.first_act(self.first(x / 7))
        x = self.second_act(self.second(nn.functional.max_pool2d(x, 2)))
        x = self.third_act(4 * self.third(x)).mean((2, 3))
        return self.last(x.view(x.size(0), -1)).squeeze(1)


class GlobalMax(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            qnn.QuantConv2d(2, 6, 3, weight_bit_width=4),
            qnn.QuantReLU(bit_width=4),
            nn.BatchNorm2d(6),
            qnn.QuantIdentity(bit_width=4),
            nn.AdaptiveMaxPool2d((7, 11)),
            qnn.QuantConv2d(6, 1, 3, weight_bit_width=4),
        )

    def forward(self, x):
        return self.body(x).amax((2, 3))


def frames(count, shape=SHAPE):
    density = torch.rand(count, 1, 1, 1)
    return torch.randint(0, 8, (count, *shape)) * (torch.rand(count, *shape) < density).float()


def exported(make, path, seed=0, **options):
    """The network with settled statistics and BatchNorm scales of both signs, and its QONNX."""
    torch.manual_seed(seed)
    network = make()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.normal_(module.weight)
            nn.init.normal_(module.bias, std=0.3)
    with torch.no_grad():
        network.train()(frames(16))
    export_qonnx(network.eval(), frames(1), export_path=str(path), **({"dynamo": False} | options))
    return network, onnx.load(path)
