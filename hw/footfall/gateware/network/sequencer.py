"""Steps through the program, and gives the addresses of one word of work each clock."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.program import LOOPS, POINTERS, Program
from footfall.compiler.plan.network.schedule import FETCH_CYCLES
from footfall.gateware.lib.arithmetic import Expression, or_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.network.records import stored_columns, unpacked

_SUM_LOOPS = LOOPS.index("column")


def step_layout(program: Program) -> data.StructLayout:
    """A step's pointers, and where it is in its loops.

    `fetches` marks the first of the steps that share weights. `opens_tap`, `opens_pass` and `first`
    mark those that begin the one, two and three innermost loops of a sum, and `last` its last step.
    `padding` is for a sliding kernel. With `last`, `drain` says what becomes of the sums.
    """
    flags = dict.fromkeys(("fetches", "opens_tap", "opens_pass", "first", "last", "padding"), 1)
    pointers = {name: program.pointer_bits[name] for name in ("source", "weight", "passes")}
    return data.StructLayout(flags | pointers | {"drain": drain_layout(program)})


def drain_layout(program: Program) -> data.StructLayout:
    """The counts are less one. If it `releases`, a band of results is then whole."""
    widths = program.blocks.widths
    return data.StructLayout(
        {name: program.pointer_bits[name] for name in ("target", "bias", "threshold")}
        | {name: widths[name] for name in ("stage", "pitch", "digits", "drains", "repeat_turns")}
        | {"releases": 1}
    )


class Sequencer(wiring.Component):
    """A `step` each clock, but for the program's fixed pauses.

    The streamed stage waits for `batch_available`, and gives `batch_done` a clock before its last
    step on those patches. `settled` pulses when all is written, and only a frame can bring more.
    """

    step: Any
    batch_available: Signal
    batch_done: Signal
    settled: Signal

    def __init__(self, memories: Memories) -> None:
        self._memories, self._program = memories, memories.program
        super().__init__(
            {
                "step": Out(step_layout(self._program)),
                "batch_available": In(1),
                "batch_done": Out(1),
                "settled": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, step = Module(), self.step
        running, streamed, advance, load, block_ends = (Signal() for _ in range(5))
        block = self._fetch(m, block_ends, load)
        m.d.comb += advance.eq(running & (self.batch_available | ~streamed))
        at_end = self._count(m, block, load, advance)
        self._move(m, block, load, advance, at_end)
        sum_ends = advance & at_end[:_SUM_LOOPS].all()
        m.d.comb += [
            self.batch_done.eq(advance & at_end[:-1].all() & streamed),
            block_ends.eq(advance & at_end.all()),
        ]

        opens = Signal(_SUM_LOOPS, init=(1 << _SUM_LOOPS) - 1)
        with m.If(advance):
            m.d.sync += opens[0].eq(at_end[0])
            with m.If(at_end[0]):
                m.d.sync += opens[1:].eq(Cat(at_end[1 : n + 1].all() for n in range(1, _SUM_LOOPS)))
        padding, warm = self._slide(m, block, advance, at_end)
        m.d.sync += [
            step.fetches.eq(advance & opens[0]),
            Cat(step.opens_tap, step.opens_pass, step.first).eq(opens[1:]),
            step.last.eq(sum_ends & warm),
            step.padding.eq(padding),
            step.drain.drains.eq(
                Mux(at_end[LOOPS.index("group")], block.last_drains, block.drains)
            ),
            step.drain.releases.eq(block.releases & at_end.all()),
        ]
        for name in ("stage", "pitch", "digits", "repeat_turns"):
            m.d.sync += step.drain[name].eq(block[name])

        # After a reset, the first block takes this long to come from memory.
        booting = self._memories.blocks.read_cycles + FETCH_CYCLES + 2
        timer = Signal(max(len(block.pause), len(block.rest), booting.bit_length()), init=booting)
        settling = Signal(init=self._program.schedule.first_of_frame == 0)
        m.d.sync += [timer.eq(timer - (timer != 0)), self.settled.eq(settling & (timer == 2))]
        with m.If(load):
            m.d.sync += streamed.eq(block.streamed)
        with m.If(timer == 1):
            m.d.sync += [running.eq(1), settling.eq(0)]
        with m.If(block_ends):
            m.d.sync += [timer.eq(block.pause), running.eq(0), settling.eq(block.settles)]
        with m.Elif(sum_ends):
            m.d.sync += [timer.eq(block.rest), running.eq(block.rest == 0)]
        return m

    def _fetch(self, m: Module, block_ends: Signal, load: Signal) -> Any:
        """The present block's fields. The next block's are there with `load`, two clocks after."""
        records, store = self._program.blocks, self._memories.blocks
        index = Signal(range(records.depth))
        columns = stored_columns(m, "program", records, store, index)
        booting = Signal(store.read_cycles + 1, init=1)
        fetch = delayed(m, block_ends | booting[-1], reset=True)
        m.d.sync += [booting.eq(booting << 1), load.eq(fetch)]
        moves_on = block_ends
        if store.read_cycles > 1:
            # The memory is a block ahead, and a register holds the present one.
            with m.If(fetch):
                columns, moves_on = delayed(m, columns), fetch
        with m.If(moves_on):
            again = self._program.schedule.first_of_frame
            m.d.sync += index.eq(Mux(index == records.depth - 1, again, index + 1))
        return unpacked(m, records, columns)

    @staticmethod
    def _count(m: Module, block: Any, load: Signal, advance: Signal) -> Expression:
        """The loops' counters. Gives a bit for each that is on its last turn."""
        flags: list[Expression] = []
        for loop in LOOPS:
            turns = block[f"{loop}_turns"]
            if not len(turns):
                flags.append(1)
                continue
            left = Signal.like(turns, reset_less=True, name=f"{loop}s_left")
            at_end = Signal(reset_less=True, name=f"last_{loop}")
            with m.If(load | advance & Cat(flags).all()):
                with m.If(load | at_end):
                    m.d.sync += [left.eq(turns), at_end.eq(turns == 0)]
                with m.Else():
                    m.d.sync += [left.eq(left - 1), at_end.eq(left == 1)]
            flags.append(at_end)
        return Cat(flags)

    def _move(
        self, m: Module, block: Any, load: Signal, advance: Signal, at_end: Expression
    ) -> None:
        """The pointers. A move is chosen a step before it is added, to shorten the path."""
        goes_on = [at_end[:n].all() & ~at_end[n] for n in range(len(LOOPS))]
        for name in POINTERS:
            part = self.step if name in self.step.shape().members else self.step.drain
            pointer = Signal(len(part[name]), reset_less=True, name=name)
            move = Signal.like(pointer, name=f"{name}_move")
            moves = [
                Mux(flag, block[f"{name}_{loop}"], 0)
                for flag, loop in zip(goes_on, LOOPS, strict=True)
            ]
            with m.If(load):
                m.d.sync += [pointer.eq(0), move.eq(block[f"{name}_start"])]
            with m.Elif(advance):
                m.d.sync += [pointer.eq(pointer + move), move.eq(or_tree(moves))]
            m.d.comb += part[name].eq(pointer)

    def _slide(
        self, m: Module, block: Any, advance: Signal, at_end: Expression
    ) -> tuple[Expression, Expression]:
        """Whether a sliding kernel's column is padding, and whether the kernel is full."""
        if not len(block.slides):
            return 0, 1
        column = Signal(len(block.beyond) + 1)
        with m.If(advance & at_end[:2].all()):
            m.d.sync += column.eq(Mux(at_end[: _SUM_LOOPS + 1].all(), 0, column + 1))
        padding = block.slides & ((column < block.inside) | (column >= block.beyond))
        return padding, column >= block.warm
