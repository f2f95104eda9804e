"""Holds the outputs, which are made block by block, and gives them out in order."""

from itertools import accumulate
from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.memories import Memories
from footfall.gateware.lib.arithmetic import Expression, fields, mul_const, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import Ram


def output_layout(datapath: Datapath) -> data.StructLayout:
    """One value, its channel counted over all outputs, and whether it is the frame's last."""
    channels = sum(fold.stage.shape.channels for fold in datapath.outputs)
    return data.StructLayout(
        {"value": signed(datapath.value_bits), "last": 1, "channel": range(channels)}
    )


class Results(wiring.Component):
    """Gives each output's values in row, column, channel order, one every `value_cycles`.

    It reads as far as the last slot that was written with `releases`.
    """

    releases: Signal
    idle: Signal
    o: stream.Interface

    def __init__(self, memories: Memories, value_cycles: int) -> None:
        self._memories, self._value_cycles = memories, value_cycles
        self._datapath = memories.datapath
        self.ram = Ram(memories.results)
        members = {"releases": In(1), "idle": Out(1, init=1)}
        super().__init__(members | {"o": Out(stream.Signature(output_layout(self._datapath)))})

    def elaborate(self, platform: Any) -> Module:
        m, datapath = Module(), self._datapath
        m.submodules.ram = ram = self.ram
        depth, outputs = self._memories.results.depth, [fold.stage for fold in datapath.outputs]
        slot, limit = Signal(range(depth + 1)), Signal(range(depth + 1))
        lane, output = Signal(range(self._memories.result_lanes)), Signal(range(len(outputs)))
        channel, resting = Signal.like(self.o.p.channel), Signal(range(self._value_cycles))

        def of_output(values: list[int], index: Expression = output) -> Expression:
            return mux_tree(index, values)

        firsts = list(accumulate((stage.shape.channels for stage in outputs), initial=0))
        ends = [start // datapath.array.lanes for start in datapath.result_starts.values()]
        position_ends = channel == of_output([first - 1 for first in firsts[1:]])
        output_ends = position_ends & (slot == of_output([end - 1 for end in (*ends[1:], depth)]))
        last = output_ends & (output == len(outputs) - 1)
        reading = (slot != limit) & (resting == 0)
        with m.If(self.releases):
            m.d.sync += [limit.eq(ram.write_address + 1), self.idle.eq(0)]
        with m.If(ram.enable):
            m.d.sync += resting.eq(Mux(reading, self._value_cycles - 1, resting - (resting != 0)))
        with m.If(ram.enable & reading):
            m.d.sync += [channel.eq(channel + 1), lane.eq(lane + 1)]
            with m.If(position_ends | (lane == datapath.array.lanes - 1)):
                m.d.sync += [slot.eq(slot + 1), lane.eq(0)]
            with m.If(last):
                m.d.sync += Cat(slot, limit, channel, output).eq(0)
            with m.Elif(output_ends):
                m.d.sync += output.eq(output + 1)
            with m.Elif(position_ends):
                m.d.sync += channel.eq(of_output(firsts[:-1]))
        m.d.comb += [ram.address.eq(slot), ram.enable.eq(self.o.ready | ~self.o.valid)]

        read, fast = datapath.read_cycles, datapath.fast
        with m.If(ram.enable):
            codes = fields(ram.data, self._memories.result_lanes)
            code = delayed(m, mux_tree(delayed(m, lane, read), codes), fast)
            source = delayed(m, output, read + fast)
            steps = [mul_const(code[: s.levels.bits], s.levels.step) for s in outputs]
            scaled = of_output(steps, source)
            m.d.sync += [
                self.o.valid.eq(delayed(m, reading, read + fast, reset=True)),
                self.o.p.value.eq(
                    scaled + of_output([stage.levels.low for stage in outputs], source)
                ),
                self.o.p.last.eq(delayed(m, last, read + fast)),
                self.o.p.channel.eq(delayed(m, channel, read + fast)),
            ]
        with m.If(self.o.valid & self.o.ready & self.o.p.last):
            m.d.sync += self.idle.eq(1)
        return m
