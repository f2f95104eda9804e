"""Put a packet's bytes on the link: CRC, escapes and sync marks."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

from footfall.gateware.lib.streams import BYTE, Stage, stream_ports
from footfall.spec.wire.packets import CRC_BYTES, ESCAPE, ESCAPE_FLIP, SYNC


class Envelope(Stage):
    """A byte per clock, or two for one that needs an escape. `last` is on the closing mark."""

    def __init__(self) -> None:
        super().__init__(stream_ports(BYTE, BYTE))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        out, advance = self.o.payload, Signal()
        byte = Signal(8)
        escaped = Signal()
        index = Signal(range(CRC_BYTES))
        passes = escaped | (byte != SYNC) & (byte != ESCAPE)
        m.d.comb += [advance.eq(self.o.ready | ~self.o.valid), crc.data.eq(self.i.payload.data)]
        with m.If(advance):
            m.d.sync += self.o.valid.eq(0)

        def send_mark(last: int) -> None:
            m.d.sync += [self.o.valid.eq(1), out.data.eq(SYNC), out.last.eq(last)]

        def send_byte() -> None:
            m.d.sync += [
                self.o.valid.eq(1),
                out.data.eq(Mux(escaped, byte ^ ESCAPE_FLIP, Mux(passes, byte, ESCAPE))),
                escaped.eq(~passes),
            ]

        with m.FSM():
            with m.State("OPEN"):
                m.d.comb += [crc.start.eq(1), self.idle.eq(~self.o.valid)]
                with m.If(advance & self.i.valid):
                    send_mark(last=0)
                    m.next = "BODY"
            with m.State("BODY"):
                m.d.comb += [byte.eq(self.i.payload.data), self.i.ready.eq(advance & passes)]
                with m.If(advance & self.i.valid):
                    send_byte()
                    m.d.comb += crc.valid.eq(~escaped)
                    with m.If(passes & self.i.payload.last):
                        m.next = "CRC"
            with m.State("CRC"):
                m.d.comb += byte.eq(crc.crc.word_select(index, 8))
                with m.If(advance):
                    send_byte()
                    m.d.sync += index.eq(index + passes)
                    with m.If(passes & (index == CRC_BYTES - 1)):
                        m.next = "CLOSE"
            with m.State("CLOSE"), m.If(advance):
                send_mark(last=1)
                m.next = "OPEN"
        return m
