"""The line buffer: turns the frame's cells into the patches that the first stage works on."""

from typing import Any

import numpy as np
from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.lib.arithmetic import Expression, fields, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import Ram


class LineBuffer(wiring.Component):
    """Takes a beat a clock while there is room for its patches, and adds the padding itself.

    The frame's patches are read like a map: `data` is the word at `address`, as late as a memory's.
    `available` says that the next batch of them is there, and `done` lets it go. `begins` marks a
    frame's first beat, and `inside` is high from then until its last.
    """

    i: stream.Interface
    available: Signal
    done: Signal
    address: Signal
    data: Signal
    begins: Signal
    inside: Signal

    def __init__(self, memories: Memories) -> None:
        self._memories, self._patches = memories, memories.datapath.patches
        array = self._patches.array
        self._word_bits = ceil_log2(self._patches.pitch // array.word)
        super().__init__(
            {
                "i": In(stream.Signature(self._patches.beat_bits)),
                "available": Out(1),
                "done": In(1),
                "address": In(self._word_bits + ceil_log2(memories.patches.depth)),
                "data": Out(array.word_bits),
                "begins": Out(1),
                "inside": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, store, batch = Module(), self._memories.patches, self._patches.batch
        m.submodules.ring = ring = Ram(store)
        step = Signal()
        x, inside_x, ends_x, last_x = self._walk(m, 1, step)
        _, inside_y, ends_y, last_y = self._walk(m, 0, step & last_x)
        inside, ends = inside_x & inside_y, step & ends_x & ends_y

        walked, batches = Signal(range(batch)), store.depth // batch
        m.d.sync += walked.eq(walked + ends)
        freed = delayed(m, self.done, reset=True)
        room = _not_zero(m, batches, start=batches, up=freed, down=ends & walked.all())
        m.d.comb += [
            self.i.ready.eq(room & inside),
            step.eq(room & (self.i.valid | ~inside)),
            self.begins.eq(step & inside & ~self.inside),
        ]
        with m.If(step):
            m.d.sync += self.inside.eq((self.inside | inside) & ~(last_x & last_y))
        patch = self._slide(m, step, x, Mux(inside, self.i.payload, 0))

        whole = delayed(m, ends, store.read_cycles + 1, reset=True)
        tail = Signal(range(store.depth))
        m.d.sync += tail.eq(Mux(delayed(m, self.begins, reset=True), 0, tail + whole))
        handed = whole & tail[: len(walked)].all()
        word = delayed(m, self.address[: self._word_bits], store.read_cycles)
        m.d.comb += [
            *ring.write(whole, tail, patch),
            ring.address.eq(self.address[self._word_bits :]),
            self.available.eq(_not_zero(m, batches, start=0, up=handed, down=self.done)),
            self.data.eq(mux_tree(word, self._words(ring.data))),
        ]
        return m

    def _walk(self, m: Module, axis: int, step: Expression) -> list[Expression]:
        """A place on one axis, and whether it is in the frame, ends a patch, and is the last."""
        inside, ends = self._patches.walks[axis]
        last = np.arange(len(ends)) == len(ends) - 1
        place = Signal(range(len(ends)), name=f"place_{axis}")
        flags = [Signal(init=int(table[0]), name="flag") for table in (inside, ends, last)]
        with m.If(step):
            m.d.sync += place.eq(Mux(flags[2], 0, place + 1))
            for flag, table in zip(flags, (inside, ends, last), strict=True):
                ahead = sum(1 << n for n in np.flatnonzero(np.roll(table, -1)).tolist())
                m.d.sync += flag.eq(C(ahead, len(table)).bit_select(place, 1))
        return [place, *flags]

    def _slide(self, m: Module, step: Signal, x: Signal, beat: Expression) -> Expression:
        """The cells of a patch, a clock after the line buffer has given its last column."""
        patches, store = self._patches, self._memories.lines
        (window, first_cell), bits = patches.beat_window, patches.beat_bits
        stepped = delayed(m, step, store.read_cycles, reset=True)
        column = delayed(m, beat, store.read_cycles)
        if patches.height > 1:
            m.submodules.lines = lines = Ram(store)
            column = Cat(lines.data, column)
            m.d.comb += [
                lines.address.eq(x),
                *lines.write(stepped, delayed(m, x, store.read_cycles), column[bits:]),
            ]
        rows = []
        for newest in fields(column, patches.height):
            row = Signal(window.kernel * bits, reset_less=True)
            with m.If(stepped):
                m.d.sync += row.eq(Cat(row[bits:], newest))
            rows.append(row[first_cell * patches.cell_bits :][: patches.width * patches.cell_bits])
        return Cat(rows)

    def _words(self, patch: Signal) -> list[Expression]:
        patches = self._patches
        values, bits = (
            fields(patch, len(patch) // patches.value_bits),
            patches.array.codes.activation_bits,
        )
        lanes = [
            Cat(values[lane[0]][lane[1] * bits :], C(0, bits))[:bits] if lane else C(0, bits)
            for lane in patches.lanes()
        ]
        word = patches.array.word
        return [Cat(lanes[n : n + word]) for n in range(0, len(lanes), word)]


def _not_zero(m: Module, top: int, *, start: int, up: Expression, down: Expression) -> Signal:
    """A register that says whether a count is above zero."""
    count, above = Signal(range(top + 1), init=start), Signal(init=start > 0)
    with m.If(up & ~down):
        m.d.sync += [count.eq(count + 1), above.eq(1)]
    with m.If(down & ~up):
        m.d.sync += [count.eq(count - 1), above.eq(count != 1)]
    return above
