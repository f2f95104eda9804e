"""The patches of the frame on which the streamed stage works, and the walk that makes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.stages import MIN_LINE_STEPS, Stage, Window
from footfall.compiler.plan.stores import ceil_log2, round_up


class Walk(NamedTuple):
    """Along an axis of the padded frame: which steps hold a beat, and which end a patch."""

    inside: NDArray[np.bool_]
    ends: NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class Patches:
    """A patch holds the cells under `positions` neighbouring outputs, row by row.

    The front end gives `cells_per_beat` at a time. Patches are handed over a `batch` at a time.
    """

    stage: Stage
    array: Array
    positions: int
    cells_per_beat: int

    @property
    def height(self) -> int:
        return self.stage.windows[0].kernel

    @property
    def width(self) -> int:
        return self.stage.windows[1].folded(self.positions, 1)[0].kernel

    @property
    def beat_window(self) -> tuple[Window, int]:
        """The window over beats, and the patch's first cell in it."""
        return self.stage.windows[1].folded(self.positions, self.cells_per_beat)

    @property
    def value_bits(self) -> int:
        return self.stage.operands[0].tensor.levels.bits

    @property
    def cell_bits(self) -> int:
        return self.stage.source_shape.channels * self.value_bits

    @property
    def beat_bits(self) -> int:
        return self.cells_per_beat * self.cell_bits

    @property
    def bits(self) -> int:
        return self.height * self.width * self.cell_bits

    @property
    def per_row(self) -> int:
        return self.stage.shape.width // self.positions

    @property
    def batch(self) -> int:
        reuse = self.array.reuse
        return reuse if self.stage.dense and self.per_row % reuse == 0 else 1

    @property
    def takes_beats(self) -> bool:
        """Whether the patches move by whole beats."""
        cells, width = self.cells_per_beat, self.stage.source_shape.width
        whole = self.positions * self.stage.windows[1].stride % cells == 0 and width % cells == 0
        return cells == 1 or (whole and width // cells >= MIN_LINE_STEPS)

    @cached_property
    def walks(self) -> tuple[Walk, Walk]:
        """Down and across."""
        _, height, width = self.stage.source_shape
        return (
            _walk(self.stage.windows[0], height, self.stage.shape.height),
            _walk(self.beat_window[0], width // self.cells_per_beat, self.per_row),
        )

    def steps_to_batches(self, beat_cycles: int) -> NDArray[np.int64]:
        """The clocks from the first beat until each batch is whole, if there is always room."""
        down, across = self.walks
        inside = np.outer(down.inside, across.inside).ravel()
        clocks = np.where(inside, beat_cycles, 1)
        # The padding before the first beat is passed while the engine waits for the frame.
        clocks[: inside.argmax()] = 0
        return clocks.cumsum()[np.outer(down.ends, across.ends).ravel()][
            self.batch - 1 :: self.batch
        ]

    @property
    def tap_pitch(self) -> int:
        """The values from one cell to the next, as the stage reads them."""
        channels = self.stage.source_shape.channels
        return channels if self.stage.dense else round_up(channels, self.array.lanes)

    @property
    def plane(self) -> int:
        """The values from one digit of a patch to the next."""
        unit = self.array.inputs if self.stage.dense else self.array.lanes
        return round_up(self.height * self.width * self.tap_pitch, unit)

    @property
    def digits(self) -> int:
        return self.array.codes.digits(self.value_bits)

    @property
    def pitch(self) -> int:
        """The values from one patch to the next."""
        return max(1 << ceil_log2(self.digits * self.plane), self.array.word)

    @property
    def words(self) -> int:
        return -(-self.digits * self.plane // self.array.word)

    def lanes(self) -> list[tuple[int, int] | None]:
        """For each lane of a patch's words, the value and digit that it holds, if any."""
        channels = self.stage.source_shape.channels
        lanes: list[tuple[int, int] | None] = [None] * (self.words * self.array.word)
        for digit, cell, channel in np.ndindex(self.digits, self.height * self.width, channels):
            lane = digit * self.plane + cell * self.tap_pitch + channel
            lanes[lane] = cell * channels + channel, digit
        return lanes


def _walk(window: Window, beats: int, patches: int) -> Walk:
    kernel, stride, before = window
    places = np.arange(max(before + beats, (patches - 1) * stride + kernel))
    starts = places - kernel + 1
    ends = (starts >= 0) & (starts % stride == 0) & (starts < patches * stride)
    return Walk((places >= before) & (places < before + beats), ends)
