"""An average and a convolution with no quantiser between them, as one convolution.

Only 8 bits pass between layers, and neither one's raw sums would fit.
"""

from dataclasses import replace

import numpy as np

from footfall.compiler.lowering.layers import check_weight_count, with_weights
from footfall.compiler.lowering.nodes import UnsupportedError
from footfall.compiler.plan.chain import Convolution, Layer, Pool

UNQUANTISED = (
    "its input is not quantised. Put a QuantReLU or QuantIdentity before it, after any other "
    "activation."
)


def tiles(pool: Pool, layer: Layer) -> bool:
    """Whether each value reaches `layer` through one of `pool`'s sums at most, with no padding."""
    return pool.kernel == pool.stride and not any(pool.padding + layer.padding)


def summing_inputs(pool: Pool, layer: Convolution) -> Convolution:
    """`pool`, then `layer`: each weight repeats over the pool's kernel."""
    if not tiles(pool, layer):
        raise UnsupportedError(UNQUANTISED)
    down, across = pool.kernel
    check_weight_count(layer.weights.size * down * across)
    return replace(
        layer,
        weights=layer.weights.repeat(down, axis=2).repeat(across, axis=3),
        stride=(layer.stride[0] * down, layer.stride[1] * across),
    )


def summing_outputs(layer: Layer, pool: Pool) -> Layer:
    """`layer`, then `pool`: the kernels of the positions that it sums are added up."""
    (down, across), (height, width), (dy, dx) = pool.kernel, layer.kernel, layer.stride
    stride = dy * pool.stride[0], dx * pool.stride[1]
    if isinstance(layer, Pool):
        if not tiles(layer, pool):
            raise UnsupportedError(UNQUANTISED)
        return replace(layer, kernel=(down * height, across * width), stride=stride)
    bias = layer.bias.astype(np.int64) * down * across
    if any(pool.padding) or np.abs(bias).max() >> 30:
        raise UnsupportedError(UNQUANTISED)
    size = (*layer.weights.shape[:2], (down - 1) * dy + height, (across - 1) * dx + width)
    check_weight_count(int(np.prod(size)))
    weights = np.zeros(size, np.int64)
    for y, x in np.ndindex(height, width):
        taps = layer.weights[:, :, y, x, None, None]
        weights[:, :, y : y + down * dy : dy, x : x + across * dx : dx] += taps
    return replace(with_weights(layer, weights), bias=bias.astype(np.int32), stride=stride)
