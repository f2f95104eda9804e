"""Where the values of a picture lie in one of the network's tensors, after any reshapes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.spec.graph import Shape

_TO_FIRST, _TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True, eq=False)
class Layout:
    """`order` has the tensor's own axes, and holds flat indices into a picture of `shape`."""

    shape: Shape
    order: Array

    @classmethod
    def of(cls, shape: Shape, *, channels_last: bool = False) -> Self:
        order = np.arange(math.prod(shape), dtype=np.int32).reshape(1, *shape)
        return cls(shape, order.transpose(_TO_LAST) if channels_last else order)

    def reshaped(self, dims: tuple[int, ...]) -> Self:
        return type(self)(self.shape, self.order.reshape(dims))

    @property
    def in_order(self) -> bool:
        """Whether the values run by channel, row and column, whatever the axes."""
        return np.array_equal(self.order.ravel(), np.arange(math.prod(self.shape)))

    @property
    def channels_last(self) -> bool:
        first, last = (self.of(self.shape, channels_last=n).order for n in (False, True))
        return np.array_equal(self.order, last) and not np.array_equal(self.order, first)

    def per_channel(self, values: Array) -> Array:
        """`values`, which broadcast against the tensor, as a `(channels, 1)` column."""
        if values.size == 1:
            return np.full((self.shape.channels, 1), values.item(), values.dtype)
        dims = np.broadcast_shapes(self.order.shape, values.shape)
        if math.prod(dims) == self.order.size:
            rows = np.empty((self.shape.channels, math.prod(self.shape[1:])), values.dtype)
            rows.put(self.order, np.broadcast_to(values, dims))
            if (rows == rows[:, :1]).all():
                return rows[:, :1].copy()
        raise UnsupportedError(
            "its parameters differ within a channel. Give it one value for each channel, and "
            "put it before any Flatten."
        )

    def places(self, order: Array, channels_last: bool) -> list[Array] | None:
        """The channels, rows and columns that the picture `order` takes from this one."""
        if order.ndim == 4:
            order = order.transpose(_TO_FIRST) if channels_last else order
        elif order.size % math.prod(self.shape[1:]) == 0:
            order = order.reshape(1, -1, *self.shape[1:])
        if order.ndim != 4 or len(order) != 1:
            return None
        edges = order[0, :, 0, 0], order[0, 0, :, 0], order[0, 0, 0, :]
        places = [np.unravel_index(edge, self.shape)[axis] for axis, edge in enumerate(edges)]
        return (
            places if (np.ravel_multi_index(np.ix_(*places), self.shape) == order).all() else None
        )

    def joint(self, other: Self) -> Self:
        """The layout of an operation on both, which broadcast alike as tensors and as pictures."""
        if self.shape == other.shape and np.array_equal(self.order, other.order):
            return self
        shape = Shape(*np.maximum(self.shape, other.shape).tolist())
        orders = np.broadcast_arrays(self.order, other.order)
        a, b = (
            np.array(np.unravel_index(o, s.shape))
            for o, s in zip(orders, (self, other), strict=True)
        )
        both = np.minimum(self.shape, other.shape) > 1
        fits = np.equal(self.shape, other.shape)[both].all() and (a[both] == b[both]).all()
        if not fits or orders[0].size != math.prod(shape):
            raise UnsupportedError(
                "its inputs' channels, rows and columns do not line up. Keep both as "
                "(1, channels, height, width)."
            )
        return type(self)(shape, np.ravel_multi_index(tuple(np.maximum(a, b)), shape))

    def reduced(self, axes: set[int]) -> tuple[Shape, Self]:
        """The kernel of a reduction over the tensor's `axes`, and the layout of its result."""
        kept = [axis for axis in range(self.order.ndim) if axis not in axes]
        size = math.prod(self.order.shape[axis] for axis in axes)
        groups = self.order.transpose(*kept, *axes).reshape(-1, size)
        places = np.array(np.unravel_index(groups, self.shape))
        varies = np.ptp(places, axis=2).any(axis=1)
        kernel = Shape(*np.where(varies, self.shape, 1).tolist())
        if math.prod(kernel) != size:
            raise UnsupportedError("it reduces part of an axis. Reduce over whole axes, or pool.")
        shape = Shape(*np.where(varies, 1, self.shape).tolist())
        firsts = places[:, :, 0] * ~varies[:, None]
        return kernel, type(self)(shape, np.ravel_multi_index(tuple(firsts), shape))
