"""How tensors lie in the map memory: a plane for each digit, in row, column, channel order.

The pitch is the values from one position to the next. All tensors with the same channels and width
have the same, so that one pointer walks all of a stage's operands. Several positions of a thin
tensor share a word, and the array then works on them together.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import gcd

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.stages import Stage
from footfall.compiler.plan.stores import ceil_log2, round_up
from footfall.spec.graph import Shape

MAX_POSITIONS = 8
"""The most output positions that the array's rows make side by side."""


class Layout:
    def __init__(self, stages: Iterable[Stage], array: Array) -> None:
        self._array = array
        self._readers: defaultdict[tuple[int, int], list[Stage]] = defaultdict(list)
        self._writers: defaultdict[tuple[int, int], list[Stage]] = defaultdict(list)
        for stage in stages:
            if stage.reads:
                self._readers[_key(stage.source_shape)].append(stage)
            if not stage.is_output:
                self._writers[_key(stage.shape)].append(stage)
        self._pitches = {key: self._least_pitch(*key) for key in self._writers}

    def pitch(self, shape: Shape) -> int:
        return self._pitches[_key(shape)]

    def _least_pitch(self, channels: int, width: int) -> int:
        array = self._array
        whole_words = round_up(channels, array.word)
        # A binary array has no weight of zero with which to pass over a neighbour.
        if array.codes.binary:
            return whole_words
        powers = (1 << n for n in range(ceil_log2(channels), ceil_log2(array.word)))
        pitches = sorted({*powers, round_up(channels, array.lanes), whole_words})
        return next(pitch for pitch in pitches if self._suits(channels, width, pitch))

    def _suits(self, channels: int, width: int, pitch: int) -> bool:
        array, key = self._array, (channels, width)

        def can_share(stage: Stage, unit: int, stride: int) -> bool:
            if pitch % unit == 0:
                return True
            positions = least_positions(unit, pitch, stride)
            folds = positions <= MAX_POSITIONS and stage.shape.width % positions == 0
            return stage.dense and unit % pitch == 0 and folds

        # Whole words in a row, so that none is read while it is written.
        return (
            width * pitch % array.word == 0
            and all(can_share(stage, array.lanes, 1) for stage in self._writers[key])
            and all(
                can_share(s, array.inputs if s.dense else array.lanes, s.windows[1].stride)
                for s in self._readers[key]
            )
        )


def least_positions(unit: int, pitch: int, stride: int) -> int:
    """The fewest output positions after which a window has moved by whole units of values."""
    return unit // gcd(unit, pitch * stride)


def _key(shape: Shape) -> tuple[int, int]:
    return shape.channels, shape.width
