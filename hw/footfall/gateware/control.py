"""The head of the input stream: it holds the registers, and obeys control words."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.wire.words import REGISTER_VALUE_BITS, Command, WordType, command


class Control(Stage):
    """Passes sensor words and MARK on with no latency.

    Any other control word waits until `drained` says that all earlier results have left, and all
    but STATUS send a flush ahead. So no register changes under an event or a result. `restart`
    pulses after a RESET, and `series_ends` after that or a FLUSH.
    """

    drained: Signal
    registers: Any
    status: stream.Interface
    restart: Signal
    series_ends: Signal

    def __init__(self, defaults: Mapping[str, int]) -> None:
        initial = {name: defaults.get(name, 0) for name in REGISTERS.members}
        super().__init__(
            stream_ports(32, 32)
            | {"drained": In(1), "status": Out(stream.Signature(8)), "restart": Out(1)}
            | {"series_ends": Out(1), "registers": Out(REGISTERS, init=initial)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word = self.i.payload
        configures = word[28:] == WordType.CONFIGURE
        is_command = word[28:] == WordType.COMMAND

        def says(what: Command) -> Any:
            return is_command & (word[24:28] == what)

        # `drained` gathers from all over the chip, so it gets a register, and a cycle to settle.
        drained = Signal()
        m.d.sync += drained.eq(self.drained)
        m.d.comb += [self.o.payload.eq(word), self.status.payload.eq(word)]
        with m.FSM():
            with m.State("PASS"):
                passes = ~configures & ~is_command
                m.d.comb += [
                    self.o.valid.eq(self.i.valid & passes),
                    self.i.ready.eq(self.o.ready & passes),
                    self.idle.eq(1),
                ]
                with m.If(self.i.valid & ~passes):
                    with m.If(says(Command.MARK)):
                        m.next = "FORWARD"
                    with m.Elif(says(Command.STATUS)):
                        m.next = "SETTLE"
                    with m.Else():
                        m.next = "FLUSH"
            with m.State("FLUSH"):
                m.d.comb += [
                    self.o.valid.eq(1),
                    self.o.payload[24:].eq(command(Command.FLUSH) >> 24),
                ]
                with m.If(self.o.ready):
                    m.next = "SETTLE"
            with m.State("SETTLE"):
                m.next = "DRAIN"
            with m.State("DRAIN"), m.If(drained):
                with m.If(configures):
                    m.next = "WRITE"
                with m.Elif(says(Command.STATUS)):
                    m.next = "STATUS"
                with m.Else():
                    m.next = "FORWARD"
            with m.State("WRITE"):
                with m.Switch(word[REGISTER_VALUE_BITS:28]):
                    for address, name in enumerate(REGISTERS.members):
                        with m.Case(address):
                            m.d.sync += self.registers[name].eq(word[:REGISTER_VALUE_BITS])
                m.d.comb += self.i.ready.eq(1)
                m.next = "PASS"
            with m.State("STATUS"):
                m.d.comb += [self.status.valid.eq(1), self.i.ready.eq(self.status.ready)]
                with m.If(self.status.ready):
                    m.next = "PASS"
            with m.State("FORWARD"):
                m.d.comb += [self.o.valid.eq(1), self.i.ready.eq(self.o.ready)]
                with m.If(self.o.ready):
                    m.next = "PASS"
        taken = self.i.valid & self.i.ready
        m.d.sync += [
            self.restart.eq(taken & says(Command.RESET)),
            self.series_ends.eq(taken & (says(Command.RESET) | says(Command.FLUSH))),
        ]
        return m
