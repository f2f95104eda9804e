"""The queue behind a sensor, which cannot be told to wait."""

from typing import Any

from amaranth import C, Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from footfall.gateware.lib.delays import delayed
from footfall.spec.wire.words import WordType


class SensorQueue(wiring.Component):
    """EVT2 words in `domain`; events and time words alone out, in `sync`. Each takes two clocks.

    An event that finds the queue full is dropped, and `drop` is high for a clock of `sync`. After a
    time word is lost, events are dropped until the next one gets in, so none gets a wrong time.
    `sync` must be at least twice as fast as words come. `domain` needs no reset, and may pause: the
    queue drains while `sync` is in reset.
    """

    def __init__(self, depth: int, *, domain: str = "sync") -> None:
        self._depth, self._domain = depth, domain
        super().__init__(
            {
                "i": In(stream.Signature(32, always_ready=True)),
                "o": Out(stream.Signature(32)),
                "drop": Out(1),
            }
        )

    i: stream.Interface
    o: stream.Interface
    drop: Signal

    def elaborate(self, platform: Any) -> Module:
        # Amaranth's AsyncFIFO takes a word in every clock, and so misses 48 MHz on an iCE40.
        m = Module()
        source, crosses = m.d[self._domain], self._domain != "sync"
        words: Memory = Memory(
            shape=30, depth=self._depth, init=[], attrs={} if crosses else {"no_rw_check": "1"}
        )
        m.submodules.words = words
        writer, reader = words.write_port(domain=self._domain), words.read_port()
        bits = exact_log2(self._depth)
        written = self._count(m, bits + 1, self._domain, writer.en)
        read = self._count(m, bits + 1, "sync", reader.en)
        m.d.comb += [writer.addr.eq(written[0]), reader.addr.eq(read[0])]

        word, kind = self.i.payload, self.i.payload[28:]
        is_time = self.i.valid & (kind == WordType.TIME_HIGH)
        is_event = self.i.valid & kind.matches(WordType.OFF, WordType.ON)
        full, time_lost = Signal(), Signal()
        # In Gray code, half a turn ahead differs in the top two bits.
        half_turn = 3 << bits - 1 if crosses else 1 << bits
        source += full.eq((written[1] ^ self._cross(m, read[1], self._domain)) == half_turn)
        with m.If(is_time):
            source += time_lost.eq(full)
        m.d.comb += [
            # Bits 30 and 29 are not stored, so nothing that leaves can be a control word.
            writer.data.eq(Cat(word[:29], word[31])),
            self.o.payload.eq(Cat(reader.data[:29], C(0, 2), reader.data[29])),
            writer.en.eq(~full & (is_time | is_event & ~time_lost)),
            reader.en.eq(~self.o.valid & (read[1] != self._cross(m, written[1], "sync"))),
        ]
        m.d.sync += self.o.valid.eq(reader.en | self.o.valid & ~self.o.ready)

        drops: Value = is_event & (time_lost | full)
        if crosses:
            # `sync` sees the count of drops at each of its values, so two bits are enough.
            seen = self._cross(m, self._count(m, 2, self._domain, drops)[1], "sync")
            drops = seen != delayed(m, seen)
        m.d.sync += self.drop.eq(drops)
        return m

    def _cross(self, m: Module, gray: Signal, domain: str) -> Signal:
        if self._domain == "sync":
            return gray
        crossed = Signal.like(gray)
        m.submodules += FFSynchronizer(gray, crossed, o_domain=domain)
        return crossed

    def _count(self, m: Module, bits: int, domain: str, step: Value) -> tuple[Signal, Signal]:
        """A count of the clocks with `step`, and the same in Gray code if it must cross."""
        binary = Signal(bits, reset_less=True)
        gray = Signal(bits, reset_less=True)
        following = (binary + 1)[:bits]
        with m.If(step):
            m.d[domain] += [binary.eq(following), gray.eq(following ^ following[1:])]
        return binary, binary if self._domain == "sync" else gray
