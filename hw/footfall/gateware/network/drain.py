"""Takes finished sums away: a clock for each slot, each position that shares it, and each digit."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.program import Program
from footfall.gateware.lib.arithmetic import Expression
from footfall.gateware.lib.delays import delayed, register, sample_and_hold
from footfall.gateware.network.records import by_index
from footfall.gateware.network.sequencer import drain_layout


class Drain(wiring.Component):
    """`last` and `order` come with a step. `stage`, `bias`, `threshold` and `next` are for each
    slot at `drain` among the `Latencies`, and `write` says at `code` where its codes go."""

    last: Signal
    order: Any
    stage: Signal
    bias: Signal
    threshold: Signal
    next: Signal
    write: Any

    def __init__(self, program: Program) -> None:
        self._program, order = program, drain_layout(program)
        write = {"to_maps": 1, "to_results": 1, "releases": 1}
        write |= {"digit": order["digits"].width, "slot": order["target"].width}
        super().__init__(
            {
                "last": In(1),
                "order": In(order),
                "next": Out(1),
                "write": Out(data.StructLayout(write)),
            }
            | {name: Out(order[name].width) for name in ("stage", "bias", "threshold")}
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._program.schedule
        layout, clocks = self.order.shape(), schedule.datapath.latencies.drain - 1
        spacing = min(entry.block.steps for entry in schedule.entries)
        begins, order = sample_and_hold(m, self.last, self.order.as_value(), clocks, spacing)
        present, active = register(layout), Signal()
        digit = Signal.like(present.digits, reset_less=True)
        repeat = Signal.like(present.repeat_turns, reset_less=True)
        offset = Signal.like(present.target, reset_less=True)

        digit_ends = digit == present.digits
        slot_ends = digit_ends & (repeat == present.repeat_turns)
        ends = slot_ends & (present.drains == 0)
        m.d.sync += digit.eq(Mux(begins | digit_ends, 0, digit + 1))
        with m.If(begins | slot_ends):
            m.d.sync += [repeat.eq(0), offset.eq(0)]
        with m.Elif(digit_ends):
            moved = present.pitch if len(repeat) == 1 else offset + present.pitch
            m.d.sync += [repeat.eq(repeat + 1), offset.eq(moved)]
        with m.If(begins):
            m.d.sync += [present.eq(order), active.eq(1)]
        with m.Elif(slot_ends):
            m.d.sync += [active.eq(active & ~ends), present.drains.eq(present.drains - 1)]
            if len(present.drains):
                for name in ("target", "bias", "threshold"):
                    m.d.sync += present[name].eq(present[name] + 1)
        m.d.comb += [
            self.stage.eq(present.stage),
            self.bias.eq(present.bias),
            self.threshold.eq(present.threshold),
            self.next.eq(digit_ends),
        ]
        index = (present.target + offset)[: len(offset)]
        self._address(m, present.stage, digit, index, active, active & ends & present.releases)
        return m

    def _address(
        self, m: Module, stage: Expression, digit: Signal, index: Expression, *flags: Expression
    ) -> None:
        datapath, write = self._program.schedule.datapath, self.write
        clocks = datapath.latencies.code - datapath.latencies.drain
        planes = [self._program.target_planes(fold) for fold in datapath.folds]
        digits = range(1 << len(digit))
        bases = [own[n] if n < len(own) else None for own, _ in planes for n in digits]
        base = by_index(m, stage.shift_left(len(digit)) | digit, bases)
        mask = by_index(m, stage, [mask for _, mask in planes])
        slot = (base + (delayed(m, index) & mask))[: len(index)]
        is_output = by_index(m, stage, [fold.stage.is_output for fold in datapath.folds])
        active, releases = (delayed(m, flag, reset=True) for flag in flags)
        m.d.comb += [
            write.to_maps.eq(delayed(m, active & ~is_output, clocks - 1, reset=True)),
            write.to_results.eq(delayed(m, active & is_output, clocks - 1, reset=True)),
            write.releases.eq(delayed(m, releases, clocks - 1, reset=True)),
            write.digit.eq(delayed(m, digit, clocks)),
            write.slot.eq(delayed(m, slot, clocks - 1)),
        ]
