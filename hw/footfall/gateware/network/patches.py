"""The line buffer: turns the frame's cells into the patches that the first stage works on."""

from typing import Any

import numpy as np
from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2
from footfall.compiler.plan.tables import patch_lanes
from footfall.gateware.lib.arithmetic import Expression, fields, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import Ram


class Patches(wiring.Component):
    """Takes a cell a clock while there is room for another patch, and adds the padding itself.

    While a patch is `available`, `data` is its word number `word`, `READ_CYCLES` clocks later.
    `done` moves on to the next patch, and comes a clock before the last such read.
    """

    i: stream.Interface
    available: Signal
    done: Signal
    word: Signal
    data: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._stage = schedule, schedule.stages[0]
        self._lanes = patch_lanes(schedule.folds[0])
        super().__init__(
            {
                "i": In(stream.Signature(self._stage.cell_bits)),
                "available": Out(1),
                "done": In(1),
                "word": In(ceil_log2(len(self._lanes) // schedule.array.inputs)),
                "data": Out(schedule.array.word_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.ring = ring = Ram(self._schedule.patches)
        depth = self._schedule.patches.depth
        step = Signal()
        x, inside_x, ends_x, last_x = self._walk(m, 1, step)
        _, inside_y, ends_y, _ = self._walk(m, 0, step & last_x)
        inside, ends = inside_x & inside_y, step & ends_x & ends_y

        freed = delayed(m, self.done, reset=True)
        room = _not_zero(m, depth, start=depth, up=freed, down=ends)
        m.d.comb += [self.i.ready.eq(room & inside), step.eq(room & (self.i.valid | ~inside))]
        patch = self._slide(m, step, x, Mux(inside, self.i.payload, 0))

        whole = delayed(m, ends, READ_CYCLES + 1, reset=True)
        head, tail = Signal(range(depth)), Signal(range(depth))
        m.d.sync += [head.eq(head + freed), tail.eq(tail + whole)]
        m.d.comb += [
            *ring.write(whole, tail, patch),
            ring.address.eq(head),
            self.available.eq(_not_zero(m, depth, start=0, up=whole, down=self.done)),
            self.data.eq(mux_tree(delayed(m, self.word, READ_CYCLES), self._words(ring.data))),
        ]
        return m

    def _walk(self, m: Module, axis: int, step: Expression) -> list[Expression]:
        """A place on one axis, and whether it is in the frame, ends a patch, and is the last."""
        inside, ends = self._stage.walk(axis)
        last = np.arange(len(ends)) == len(ends) - 1
        place = Signal(range(len(ends)), name=f"place_{axis}")
        flags = [Signal(init=int(table[0]), name="flag") for table in (inside, ends, last)]
        with m.If(step):
            m.d.sync += place.eq(Mux(flags[2], 0, place + 1))
            for flag, table in zip(flags, (inside, ends, last), strict=True):
                ahead = sum(1 << n for n in np.flatnonzero(np.roll(table, -1)).tolist())
                m.d.sync += flag.eq(C(ahead, len(table)).bit_select(place, 1))
        return [place, *flags]

    def _slide(self, m: Module, step: Signal, x: Signal, cell: Expression) -> Expression:
        """The cells under the kernel, `READ_CYCLES + 1` clocks after the step to its last."""
        (height, width), cell_bits = self._stage.layer.kernel, self._stage.cell_bits
        stepped = delayed(m, step, READ_CYCLES, reset=True)
        column = delayed(m, cell, READ_CYCLES)
        if height > 1:
            m.submodules.lines = lines = Ram(self._schedule.lines)
            column = Cat(lines.data, column)
            m.d.comb += [
                lines.address.eq(x),
                *lines.write(stepped, delayed(m, x, READ_CYCLES), column[cell_bits:]),
            ]
        rows = [Signal(width * cell_bits, reset_less=True, name="row") for _ in range(height)]
        with m.If(stepped):
            for row, newest in zip(rows, fields(column, height), strict=True):
                m.d.sync += row.eq(Cat(row[cell_bits:], newest))
        return Cat(rows)

    def _words(self, patch: Signal) -> list[Expression]:
        array = self._schedule.array
        values = fields(patch, len(patch) // self._stage.source_levels.bits)
        bits = array.codes.activation_bits
        lanes = [
            Cat(values[lane[0]][lane[1] :], C(0, bits))[:bits] if lane else C(0, bits)
            for lane in self._lanes
        ]
        return [Cat(lanes[n : n + array.inputs]) for n in range(0, len(lanes), array.inputs)]


def _not_zero(m: Module, top: int, *, start: int, up: Expression, down: Expression) -> Signal:
    """A register that says whether a count is above zero."""
    count, above = Signal(range(top + 1), init=start), Signal(init=start > 0)
    with m.If(up & ~down):
        m.d.sync += [count.eq(count + 1), above.eq(1)]
    with m.If(down & ~up):
        m.d.sync += [count.eq(count - 1), above.eq(count != 1)]
    return above
