"""The sequencer's program: a loop nest for each block of positions, and a table of passes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.network.folds import Fold, Loop, Nest
from footfall.compiler.plan.network.passes import Pass
from footfall.compiler.plan.network.schedule import Entry, Schedule
from footfall.compiler.plan.network.stages import Integers
from footfall.compiler.plan.stores import ceil_log2

LOOPS = Nest._fields
POINTERS = Loop._fields[1:]


@dataclass(frozen=True, eq=False)
class Records:
    """Named fields of `widths` bits, with a value in each record.

    Many of the fields' bits are constant or alike, so only the different `columns` are stored.
    """

    fields: dict[str, Integers]
    widths: dict[str, int]

    @classmethod
    def of(cls, records: list[dict[str, int]], widths: dict[str, int]) -> Self:
        """A field that is not in `widths` is as wide as its values. The others wrap around."""
        table = np.array([list(record.values()) for record in records], np.int64).T
        fields = dict(zip(records[0], table, strict=True))
        widths = {n: widths.get(n, int(values.max()).bit_length()) for n, values in fields.items()}
        return cls({name: values % (1 << widths[name]) for name, values in fields.items()}, widths)

    @property
    def depth(self) -> int:
        return len(next(iter(self.fields.values())))

    @cached_property
    def _columns(self) -> tuple[list[bytes], list[int]]:
        bits = np.concatenate(
            [
                self.fields[name] >> np.arange(width)[:, None] & 1
                for name, width in self.widths.items()
            ]
        )
        known = {bytes(self.depth): 0, b"\1" * self.depth: 1}
        places = [known.setdefault(row.tobytes(), len(known)) for row in bits.astype(np.uint8)]
        return list(known)[2:], places

    @property
    def columns(self) -> NDArray[np.uint8]:
        """`(records, columns)`."""
        stored = self._columns[0]
        return np.frombuffer(b"".join(stored), np.uint8).reshape(len(stored), self.depth).T

    @property
    def places(self) -> list[int]:
        """Where each of the fields' bits is among a 0, a 1 and then the columns."""
        return self._columns[1]


@dataclass(frozen=True, eq=False)
class Program:
    schedule: Schedule

    @cached_property
    def source_unit(self) -> int:
        """The values that the source pointer counts as one."""
        datapath = self.schedule.datapath
        array = datapath.array
        return min([array.inputs] * bool(datapath.dense) + [array.lanes] * bool(datapath.vector))

    @cached_property
    def pointer_bits(self) -> dict[str, int]:
        schedule, datapath = self.schedule, self.schedule.datapath
        array, last = datapath.array, datapath.outputs[-1]
        maps = schedule.map_words * array.word
        results = datapath.result_starts[last] + last.stage.shape.height * last.row_values
        units = (datapath.dense, datapath.vector)
        sizes = {
            "source": max(maps, schedule.patch_depth * datapath.patches.pitch) // self.source_unit,
            "weight": max(sum(fold.weight_words for fold in folds) for folds in units),
            "passes": sum(len(fold.passes) for fold in datapath.folds),
            "target": max(maps, results) // array.lanes,
            "bias": sum(fold.slots * len(fold.tap_sets) for fold in datapath.folds),
            "threshold": sum(fold.threshold_slots for fold in datapath.folds),
        }
        return {pointer: ceil_log2(max(size, 1)) for pointer, size in sizes.items()}

    @cached_property
    def blocks(self) -> Records:
        """`<loop>_turns` is one less than that loop's turns. `<pointer>_start` is a pointer's first
        value, and `<pointer>_<loop>` is added when that loop goes on and those inside start again.
        """
        widths = {
            f"{pointer}_{move}": bits
            for pointer, bits in self.pointer_bits.items()
            for move in ("start", *LOOPS)
        }
        return Records.of([self._block(entry) for entry in self.schedule.entries], widths)

    @cached_property
    def passes(self) -> Records:
        """A step reads the source at `base + (pointer & mask)`. `shift` counts from 1 among the
        unit's shifts. The other fields are those of a `Pass`."""
        records = [
            self._pass(fold, one, before.place - one.place)
            for fold in self.schedule.datapath.folds
            for before, one in pairwise((fold.passes[0], *fold.passes))
        ]
        return Records.of(records, dict.fromkeys(("base", "mask"), self.pointer_bits["source"]))

    def target_planes(self, fold: Fold) -> tuple[list[int], int]:
        """The first slot of each of a stage's digits, and the mask of its target pointer."""
        lanes, everything = fold.array.lanes, (1 << self.pointer_bits["target"]) - 1
        if fold.stage.is_output:
            return [self.schedule.datapath.result_starts[fold] // lanes], everything
        plane, digits, ring, _, base = self.schedule.buffers[fold.stage.target]
        bases = [(base + digit * plane) // lanes for digit in range(digits)]
        return bases, plane // lanes - 1 if ring else everything

    @cached_property
    def _stage_numbers(self) -> dict[Fold, int]:
        return {fold: n for n, fold in enumerate(self.schedule.datapath.folds)}

    def _block(self, entry: Entry) -> dict[str, int]:
        block, datapath = entry.block, self.schedule.datapath
        fold, repeat = block.fold, block.nest.repeat
        # The drain steps through the positions that share weights by itself, `pitch` apart.
        nest = block.nest._replace(repeat=repeat._replace(target=0))
        bases = (
            *(0, datapath.weight_starts[fold], datapath.pass_starts[fold], 0),
            *(datapath.bias_starts[fold], datapath.threshold_starts[fold]),
        )
        units = (self.source_unit, 1, 1, fold.array.lanes, 1, 1)
        fields = {f"{name}_turns": loop.turns - 1 for name, loop in zip(LOOPS, nest, strict=True)}
        for n, (pointer, base, unit) in enumerate(zip(POINTERS, bases, units, strict=True), 1):
            fields[f"{pointer}_start"] = base + block.start[n] // unit
            travelled = 0
            for name, loop in zip(LOOPS, nest, strict=True):
                fields[f"{pointer}_{name}"] = (loop[n] - travelled) // unit * (loop.turns > 1)
                travelled += (loop.turns - 1) * loop[n]
        return fields | {
            "rest": block.rest,
            "pause": entry.pause,
            "stage": self._stage_numbers[fold],
            "streamed": bool(fold.patches),
            "drains": fold.drains - 1,
            "last_drains": fold.last_drains - 1,
            "digits": fold.digits - 1,
            "pitch": repeat.target // fold.array.lanes,
            "releases": bool(entry.band) and fold.stage.is_output,
            "settles": entry.settles,
            **fold.slide._asdict(),
        }

    def _pass(self, fold: Fold, one: Pass, shift: int) -> dict[str, int]:
        datapath, stage, unit = self.schedule.datapath, fold.stage, self.source_unit
        base, mask = 0, -1
        if fold.patches:
            base = one.digit * fold.patches.plane
        elif stage.operands:
            buffer = self.schedule.buffers[stage.operands[one.operand].name]
            base = buffer.base + one.digit * buffer.plane
            mask = buffer.plane // unit - 1 if buffer.ring else -1
        shifts = datapath.dense_shifts if stage.dense else datapath.vector_shifts
        return {
            "base": base // unit,
            "mask": mask,
            "streamed": bool(fold.patches),
            "shift": [0, *shifts].index(shift),
            "zero": one.zero,
            "spreads": stage.repeats.channels > 1,
            "slides": fold.slide.slides,
            "loads": one.loads,
            "top": one.top,
            "by_register": one.by_register,
            "compares": one.compares,
        }
