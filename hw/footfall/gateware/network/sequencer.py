"""Steps through the program, and gives the addresses of one word of work each clock."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.program import LOOPS, POINTERS, Program, pointer_bits
from footfall.compiler.plan.schedule import FETCH_CYCLES
from footfall.gateware.lib.arithmetic import Expression, or_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up


def step_layout(program: Program) -> data.StructLayout:
    """`first` and `last` mark the steps of one group's sums, which come without a gap.

    With `last`, `opening` says that the group is its position's first. `target` is the position's
    first slot, and `bias` its first bias.
    """
    flags = {"first": 1, "last": 1, "opening": 1, "bias": program.widths["bias"]}
    return data.StructLayout(flags | pointer_bits(program.schedule))


class Sequencer(wiring.Component):
    """A `step` each clock, but for the program's fixed pauses.

    The first stage waits for `patch_available`, and gives `patch_done` a clock before each
    position's last step. `stage` changes only when the pipeline is empty. `done` pulses when the
    results are in memory, and the next frame waits for `resume`.
    """

    step: Any
    stage: Signal
    patch_available: Signal
    patch_done: Signal
    done: Signal
    resume: Signal

    def __init__(self, program: Program) -> None:
        self._program = program
        super().__init__(
            {
                "step": Out(step_layout(program)),
                "stage": Out(program.widths["stage"]),
                "patch_available": In(1),
                "patch_done": Out(1),
                "done": Out(1),
                "resume": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, program = Module(), self._program
        counter = Signal(range(program.store.depth))
        columns = look_up(m, "program", program.store, program.bits, counter)
        block: Any = Signal(data.StructLayout(program.widths))
        fixed = (program.bits == program.bits[0]).all(axis=0)
        m.d.comb += block.eq(
            Cat(C(int(program.bits[0, n]), 1) if fixed[n] else columns[n] for n in program.places)
        )

        running, streamed = Signal(), Signal()
        advance, load = Signal(), Signal()
        m.d.comb += advance.eq(running & (self.patch_available | ~streamed))
        at_end = self._count(m, block, load, advance)
        self._move(m, block, load, advance, at_end)
        group_ends, position_ends = advance & at_end[:2].all(), advance & at_end[:3].all()
        m.d.comb += self.patch_done.eq(position_ends & streamed)

        opening = Signal(init=1)
        m.d.sync += [
            self.step.first.eq(~delayed(m, advance, reset=True) | self.step.last),
            self.step.last.eq(group_ends),
            self.step.opening.eq(opening),
            self.done.eq(0),
        ]
        with m.If(load):
            m.d.sync += [
                self.stage.eq(block.stage),
                self.step.bias.eq(block.bias),
                streamed.eq(block.streamed),
            ]

        timer = Signal(max(len(block.pause), len(block.rest)), init=FETCH_CYCLES)
        fetching, ending, halted = Signal(init=1), Signal(), Signal()
        # `load` fans out widely, so it is decided a clock ahead.
        expiring = ~running & (timer == 2)
        m.d.sync += [
            load.eq(expiring & fetching & ~ending | halted & self.resume),
            self.done.eq(expiring & ending),
            timer.eq(timer - (timer != 0)),
        ]
        with m.If(self.done):
            m.d.sync += [ending.eq(0), halted.eq(1)]
        with m.If(load | ~fetching & (timer == 1)):
            m.d.sync += [running.eq(1), fetching.eq(0), halted.eq(0)]
        with m.If(group_ends):
            m.d.sync += [opening.eq(at_end[2]), timer.eq(block.rest), running.eq(block.rest == 0)]
            with m.If(at_end.all()):
                m.d.sync += [
                    timer.eq(block.pause),
                    running.eq(0),
                    fetching.eq(1),
                    ending.eq(block.final),
                    counter.eq(Mux(block.final, 0, counter + 1)),
                ]
        return m

    @staticmethod
    def _count(m: Module, block: Any, load: Signal, advance: Signal) -> Expression:
        """The loops' counters. Gives a bit for each that is on its last turn."""
        flags: list[Signal] = []
        for loop in LOOPS:
            left = Signal.like(block[loop], reset_less=True, name=f"{loop}s_left")
            at_end = Signal(reset_less=True, name=f"last_{loop}")
            with m.If(load | advance & Cat(flags).all()):
                with m.If(load | at_end):
                    m.d.sync += [left.eq(block[loop]), at_end.eq(block[loop] == 0)]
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
            pointer = self.step[name]
            move = Signal(len(pointer), reset_less=True, name=f"{name}_move")
            moves = [
                Mux(flag, block[f"{name}_{loop}"], 0)
                for flag, loop in zip(goes_on, LOOPS, strict=True)
            ]
            with m.If(load):
                m.d.sync += [pointer.eq(0), move.eq(block[f"{name}_start"])]
            with m.Elif(advance):
                m.d.sync += [pointer.eq(pointer + move), move.eq(or_tree(moves))]


def by_stage(m: Module, stage: Signal, values: list[int]) -> Expression:
    """A register that holds the present stage's entry in `values`, none of which is negative."""
    bits = max(max(values).bit_length(), 1)
    if len(set(values)) == 1:
        return C(values[0], bits)
    return delayed(
        m, or_tree([Mux(stage == n, C(value, bits), 0) for n, value in enumerate(values)])
    )
