"""The sequencer's program: five nested loops for each block of output positions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.schedule import Fold, Schedule
from footfall.compiler.plan.stages import Span
from footfall.compiler.plan.stores import Store, ceil_log2

LOOPS = ("word", "tap_row", "group", "column", "row")
"""From the inside out. A kernel's row is one run of words, in the maps and in the weights."""

POINTERS = ("source", "weight", "target")


@dataclass(frozen=True, eq=False)
class Program:
    """`fields` maps a name to its value in each block.

    `<loop>` is one less than that loop's count. `<pointer>_start` is a pointer's first value, and
    `<pointer>_<loop>` is added to it when that loop goes on and those inside it start again.
    """

    schedule: Schedule
    fields: dict[str, NDArray[np.int64]]
    widths: dict[str, int]

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        blocks = [
            _block(schedule, stage, block)
            for stage, fold in enumerate(schedule.folds)
            for block in range(len(fold.blocks))
        ]
        fields = {name: np.array([block[name] for block in blocks]) for name in blocks[0]}
        widths = {name: max(int(values.max()).bit_length(), 1) for name, values in fields.items()}
        for pointer, bits in pointer_bits(schedule).items():
            for name in (f"{pointer}_{move}" for move in ("start", *LOOPS)):
                fields[name], widths[name] = fields[name] % (1 << bits), bits
        return cls(schedule, fields, widths)

    @cached_property
    def _columns(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        bits = [
            self.fields[name] >> bit & 1
            for name, width in self.widths.items()
            for bit in range(width)
        ]
        columns, places = np.unique(bits, axis=0, return_inverse=True)
        return columns.T, places

    @property
    def bits(self) -> NDArray[np.int64]:
        """`(blocks, columns)`. Many of the fields' bits are alike, and are stored once."""
        return self._columns[0]

    @property
    def places(self) -> list[int]:
        """The column of each of the fields' bits, in order."""
        return self._columns[1].tolist()

    @property
    def store(self) -> Store:
        depth, width = self.bits.shape
        return Store(self.schedule.budget, width, depth, writable=False)


def pointer_bits(schedule: Schedule) -> dict[str, int]:
    first, per_word = schedule.folds[0], schedule.array.slots_per_word
    patch_words = first.words * first.kernel[0] * first.kernel[1]
    sizes = (
        max(schedule.maps.depth, patch_words, 2) * per_word,
        max(schedule.weights.depth, 2),
        max(max(schedule.maps.depth, 2) * per_word, schedule.results.depth),
    )
    return {pointer: ceil_log2(size) for pointer, size in zip(POINTERS, sizes, strict=True)}


def _block(schedule: Schedule, index: int, block: int) -> dict[str, int]:
    fold = schedule.folds[index]
    rows, columns = fold.blocks[block]
    words = len(columns.taps) * fold.steps_per_tap
    counts = (words, len(rows.taps), fold.groups, columns.count, rows.count)
    fields = {loop: count - 1 for loop, count in zip(LOOPS, counts, strict=True)}
    walks = (
        (schedule.target_starts[index - 1] if index else 0, _source(fold, rows, columns)),
        (schedule.weight_starts[index], _weight(fold, rows, columns)),
        (schedule.target_starts[index], _target(fold, rows, columns)),
    )
    for pointer, (base, (start, *strides)) in zip(POINTERS, walks, strict=True):
        fields[f"{pointer}_start"] = base + start
        travelled = 0
        for loop, count, stride in zip(LOOPS, counts, strides, strict=True):
            fields[f"{pointer}_{loop}"] = stride - travelled
            travelled += (count - 1) * stride
    return fields | {
        "bias": schedule.bias_starts[index] + block * fold.slots,
        "rest": fold.rest(rows, columns),
        "pause": schedule.pause(fold, block),
        "stage": index,
        "streamed": fold.stage.streamed,
        "final": fold.stage.last and block == len(fold.blocks) - 1,
    }


def _source(fold: Fold, rows: Span, columns: Span) -> list[int]:
    """A pointer's start and its stride in each loop, as for the two below."""
    stage, word = fold.stage, fold.array.slots_per_word
    cell = fold.words * word
    step, group = (word, 0) if stage.mixes else (cell, fold.drains)
    if stage.streamed:
        return [0, step, fold.kernel[1] * cell, group, 0, 0]
    (down, across), (top, left, _, _) = stage.layer.stride, stage.layer.padding
    line = stage.source.width * cell
    y = rows.first * down - top + rows.taps.start
    x = columns.first * across - left + columns.taps.start
    return [y * line + x * cell, step, line, group, across * cell, down * line]


def _weight(fold: Fold, rows: Span, columns: Span) -> list[int]:
    if fold.stage.pools:
        return [0] * 6
    line = fold.kernel[1] * fold.steps_per_tap
    start = rows.taps.start * line + columns.taps.start * fold.steps_per_tap
    return [start, 1, line, fold.kernel[0] * line, 0, 0]


def _target(fold: Fold, rows: Span, columns: Span) -> list[int]:
    cell = fold.target_pitch
    line = fold.stage.target.width * cell
    return [rows.first * line + columns.first * cell, 0, 0, 0, cell, line]
