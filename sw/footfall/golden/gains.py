"""From a network's integers to those in its head's units."""

import numpy as np
from numpy.typing import NDArray

from footfall.spec.heads import Head


def apply_gains(output: NDArray[np.int32], head: Head, first: int = 0) -> NDArray[np.int32]:
    """`(value * gain + half) >> gain_shift` for each channel, from gain number `first` on.

    It saturates to 32 bits, which changes nothing: logits and edges are clipped to fewer.
    """
    if head.gains:
        gains = np.array(head.gains[first : first + len(output)], np.int64)
        products = output * gains.reshape(-1, 1, 1)
        rounded = (products + (1 << head.gain_shift >> 1)) >> head.gain_shift
        return rounded.clip(-(2**31), 2**31 - 1).astype(np.int32, order="C")
    return np.ascontiguousarray(output, np.int32)
