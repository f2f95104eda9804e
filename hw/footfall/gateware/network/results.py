"""Holds the last layer's output, which is made block by block, and gives it out in order."""

from typing import Any

from amaranth import Module, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2
from footfall.gateware.lib.arithmetic import fields, mul_const, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import Ram, read_out


def output_layout(schedule: Schedule) -> data.StructLayout:
    """One value of the network's output, and whether it is the frame's last."""
    levels = schedule.stages[-1].target_levels
    bits = max(-levels.low, levels.high, 1).bit_length() + 1
    return data.StructLayout({"value": signed(bits), "last": 1})


class Results(wiring.Component):
    """After `start`, a value a clock in row, column, channel order; then `finished` pulses."""

    start: Signal
    finished: Signal
    o: stream.Interface

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self.ram = Ram(schedule.results)
        members = {"start": In(1), "finished": Out(1)}
        super().__init__(members | {"o": Out(stream.Signature(output_layout(schedule)))})

    def elaborate(self, platform: Any) -> Module:
        m, fold = Module(), self._schedule.folds[-1]
        m.submodules.ram = ram = self.ram
        stage, cluster = fold.stage, fold.array.cluster
        row_bits = ceil_log2(cluster)
        reading = Signal()
        position, channel = Signal(len(ram.address)), Signal(range(stage.target.channels))
        last_channel = channel == stage.target.channels - 1
        last = last_channel & (position == (fold.positions - 1) * fold.slots)
        with m.If(self.start):
            m.d.sync += [reading.eq(1), position.eq(0)]
        with m.Elif(reading & ram.enable):
            m.d.sync += [reading.eq(~last), channel.eq(channel + 1)]
            with m.If(last_channel):
                m.d.sync += [channel.eq(0), position.eq(position + fold.slots)]

        with m.If(ram.enable):
            address = delayed(m, position + channel[row_bits:])
            flags = delayed(m, reading, reset=True), delayed(m, last)
        m.d.comb += ram.address.eq(address)
        valid, ends = read_out(m, ram, self.o.ready | ~self.o.valid, *flags)
        with m.If(ram.enable):
            row = delayed(m, channel[:row_bits], READ_CYCLES + 1)
        value = mux_tree(row, fields(ram.data, cluster))
        if stage.raw:
            value = value.as_signed()
        else:
            value = mul_const(value, stage.target_levels.step) + stage.target_levels.low
        with m.If(self.o.ready | ~self.o.valid):
            m.d.sync += [self.o.valid.eq(valid), self.o.p.value.eq(value), self.o.p.last.eq(ends)]
        m.d.sync += self.finished.eq(self.o.valid & self.o.ready & self.o.p.last)
        return m
