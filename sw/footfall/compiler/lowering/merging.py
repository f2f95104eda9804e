"""An average and a convolution with no quantiser between them, as one convolution.

Only 8 bits pass between layers, and neither one's raw sums would fit.
"""

from dataclasses import replace

import numpy as np

from footfall.compiler.lowering.layers import check_weight_count, with_weights
from footfall.compiler.lowering.nodes import UnsupportedError
from footfall.compiler.lowering.quantisers import MAX_BITS
from footfall.spec.graph import SUM_BITS, Convolution, Pool, Term

UNQUANTISED = (
    "its input is not quantised. Put a QuantReLU or QuantIdentity before it, after any other "
    "activation."
)


def tiles(pool: Pool, after: Term | Pool) -> bool:
    """Whether each value reaches `after` through one of `pool`'s sums at most, with no padding."""
    return pool.kernel == pool.stride and not any(pool.padding + after.padding)


def summing_inputs(pool: Pool, term: Term) -> Term:
    """`pool`, then `term`: each weight repeats over the pool's kernel."""
    down, across = pool.kernel
    check_weight_count(term.weights.size * down * across)
    return replace(
        term,
        source=pool.source,
        weights=term.weights.repeat(down, axis=2).repeat(across, axis=3),
        stride=(term.stride[0] * down, term.stride[1] * across),
    )


def summing_outputs(layer: Convolution | Pool, pool: Pool) -> Convolution | Pool:
    """`layer`, then `pool`."""
    down, across = pool.kernel
    if isinstance(layer, Pool):
        if not tiles(layer, pool):
            raise UnsupportedError(UNQUANTISED)
        kernel = down * layer.kernel[0], across * layer.kernel[1]
        return replace(layer, kernel=kernel, stride=_stride(layer, pool))
    bias = layer.bias.astype(np.int64) * down * across
    if any(pool.padding) or np.abs(bias).max() >> SUM_BITS:
        raise UnsupportedError(UNQUANTISED)
    terms = tuple(_summed(term, pool) for term in layer.terms)
    return replace(layer, terms=terms, bias=bias.astype(np.int32))


def _summed(term: Term, pool: Pool) -> Term:
    """The kernels of the positions that `pool` sums, added up."""
    (down, across), (height, width), (dy, dx) = pool.kernel, term.kernel, term.stride
    size = (*term.weights.shape[:2], (down - 1) * dy + height, (across - 1) * dx + width)
    check_weight_count(int(np.prod(size)))
    weights = np.zeros(size, np.int64)
    for y, x in np.ndindex(height, width):
        taps = term.weights[:, :, y, x, None, None]
        weights[:, :, y : y + down * dy : dy, x : x + across * dx : dx] += taps
    if np.ptp(weights) >> MAX_BITS:
        raise UnsupportedError(UNQUANTISED)
    return replace(with_weights(term, weights), stride=_stride(term, pool))


def _stride(before: Term | Pool, pool: Pool) -> tuple[int, int]:
    return before.stride[0] * pool.stride[0], before.stride[1] * pool.stride[1]
