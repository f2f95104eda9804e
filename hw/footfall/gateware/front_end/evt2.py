"""Decode EVT2 words, and the commands that must stay in order with them."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, enum

from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.spec.wire.words import TIME_BITS, TIME_LOW_BITS, Command, WordType


class WordKind(enum.Enum, shape=3):
    EVENT = 0
    TIME = 1
    MARK = 2
    FLUSH = 3
    TIME_BASE = 4
    RESET = 5


DECODED = data.StructLayout({"kind": WordKind, "t": TIME_BITS, "y": 11, "x": 11, "p": 1})
"""Every word carries the latest word time. A time base has its 16 bits in `y` and `x`."""


class Evt2Decoder(Stage):
    """A word per clock with a cycle of latency. Events before the first time word are skipped."""

    def __init__(self) -> None:
        super().__init__(stream_ports(32, DECODED))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.payload, self.o.payload
        timed = Signal()

        def give(kind: WordKind) -> None:
            m.d.sync += [self.o.valid.eq(1), out.kind.eq(kind)]

        m.d.comb += [self.i.ready.eq(self.o.ready | ~self.o.valid), self.idle.eq(~self.o.valid)]
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(0),
                out.y.eq(word[:11]),
                out.x.eq(word[11:22]),
                out.p.eq(word[28]),
            ]
        with m.If(self.i.ready & self.i.valid), m.Switch(word[28:]):
            with m.Case(WordType.OFF, WordType.ON), m.If(timed):
                give(WordKind.EVENT)
                m.d.sync += out.t[:TIME_LOW_BITS].eq(word[22:28])
            with m.Case(WordType.TIME_HIGH):
                give(WordKind.TIME)
                m.d.sync += [out.t.eq(word[:28] << TIME_LOW_BITS), timed.eq(1)]
            with m.Case(WordType.COMMAND), m.Switch(word[24:28]):
                for command in (Command.MARK, Command.FLUSH, Command.TIME_BASE, Command.RESET):
                    with m.Case(command):
                        give(WordKind[command.name])
                        if command in (Command.TIME_BASE, Command.RESET):
                            m.d.sync += [out.t.eq(0), timed.eq(0)]
        return m
