"""The host's blocks of words, checked before any of their words is used."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from footfall.spec.wire.link import NUMBER_BITS, BlockKind
from footfall.spec.wire.packets import CRC_BYTES, ESCAPE, ESCAPE_FLIP, SYNC


class BlockReceiver(wiring.Component):
    """Bytes in, at most one in 12 clocks; the words of each block that is taken out, in order.

    A block is taken if its CRC holds, it has whole words, the buffer has room, and it is due (see
    `BlockKind`). Any other leaves no trace, so each sync mark is a fresh start for word alignment.
    """

    def __init__(self, buffer_bytes: int) -> None:
        self._address_bits = exact_log2(buffer_bytes)
        super().__init__(
            {
                "i": In(stream.Signature(8, always_ready=True)),
                "o": Out(stream.Signature(32)),
                "next_block": Out(NUMBER_BITS),
                "opened": Out(1),
            }
        )

    i: stream.Interface
    o: stream.Interface
    next_block: Signal
    opened: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # Only bytes of blocks already taken are read, so a read never meets a write.
        buffer: Memory = Memory(
            shape=8, depth=1 << self._address_bits, init=[], attrs={"no_rw_check": "1"}
        )
        m.submodules.buffer = buffer
        written, taken, read = (
            Signal(self._address_bits + 1, name=name) for name in ("written", "taken", "read")
        )

        byte = Signal(9, reset_less=True)
        escaped, fresh, ended = Signal(), Signal(), Signal()
        m.d.sync += [fresh.eq(0), ended.eq(0), byte.eq(byte[1:])]
        with m.If(self.i.valid):
            m.d.sync += escaped.eq(self.i.payload == ESCAPE)
            with m.If(self.i.payload == SYNC):
                m.d.sync += ended.eq(1)
            with m.Elif(self.i.payload != ESCAPE):
                value = self.i.payload ^ Mux(escaped, ESCAPE_FLIP, 0)
                m.d.sync += [byte.eq(Cat(value, 1)), fresh.eq(1)]

        # A bit a clock is fast enough behind a UART, and takes a third of the logic.
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=1).create()
        m.d.comb += [crc.data.eq(byte[0]), crc.valid.eq(byte[1:].any()), crc.start.eq(ended)]

        port = buffer.write_port()
        m.d.comb += [port.addr.eq(written), port.data.eq(byte)]
        at_start = Signal(init=1)
        kind = Signal(2, reset_less=True)
        wanted, full, good = Signal(), Signal(), Signal()
        m.d.sync += [
            full.eq((written ^ read) == 1 << self._address_bits),
            good.eq(wanted & crc.match_detected & (written[:2] == 0)),
        ]
        with m.If(fresh & at_start):
            number, new_kind = byte[:NUMBER_BITS], byte[NUMBER_BITS:8]
            due = self.opened & (number == self.next_block)
            m.d.sync += [
                at_start.eq(0),
                kind.eq(new_kind),
                wanted.eq(due | (new_kind < BlockKind.NUMBERED)),
            ]
        with m.Elif(fresh & full):
            m.d.sync += wanted.eq(0)
        with m.Elif(fresh):
            m.d.comb += port.en.eq(1)
            m.d.sync += written.eq(written + 1)

        rewind = Signal()
        m.d.sync += rewind.eq(ended)
        with m.If(rewind):
            m.d.sync += [written.eq(taken), at_start.eq(1), wanted.eq(0)]
        with m.If(ended & good):
            m.d.sync += taken[2:].eq(written[2:] - CRC_BYTES // 4)
            with m.If(kind == BlockKind.OPEN):
                m.d.sync += [self.opened.eq(1), self.next_block.eq(0)]
            with m.Elif(kind != BlockKind.PROBE):
                m.d.sync += self.next_block.eq(self.next_block + 1)

        self._read_words(m, buffer, read, taken)
        return m

    def _read_words(self, m: Module, buffer: Memory, read: Signal, taken: Signal) -> None:
        port = buffer.read_port()
        word = Signal(32, reset_less=True)
        fetched = Signal()
        m.d.comb += [port.addr.eq(read), self.o.payload.eq(word)]
        with m.If(self.o.valid):
            m.d.sync += self.o.valid.eq(~self.o.ready)
        with m.Elif(fetched):
            m.d.sync += [fetched.eq(0), self.o.valid.eq(read[:2] == 0)]
        with m.Elif(read != taken):
            m.d.sync += [fetched.eq(1), read.eq(read + 1)]
        with m.If(fetched):
            m.d.sync += word.eq(Cat(word[8:], port.data))
