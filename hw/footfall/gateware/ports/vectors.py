"""Prophesee's formats, EVT2, EVT2.1 and EVT3, as EVT2's events and time words alone."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring

from footfall.gateware.lib.streams import Pipeline, SkidBuffer, Stage, stream_ports
from footfall.spec.wire.words import TIME_BITS, TIME_LOW_BITS, WordType

_X = slice(11, 22)

_ROW, _EVENT, _BASE, _VECTOR_12, _VECTOR_8, _TIME_LOW, _TIME_HIGH = 0, 2, 3, 4, 5, 6, 8


class Evt2Filter(Stage):
    """Skips all other words: the core's commands have the type of a sensor's IMU samples."""

    def __init__(self) -> None:
        super().__init__(stream_ports(32, 32))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = SkidBuffer(32)
        passes = self.i.payload[28:].matches(WordType.OFF, WordType.ON, WordType.TIME_HIGH)
        m.d.comb += [
            buffer.i.payload.eq(self.i.payload),
            buffer.i.valid.eq(self.i.valid & passes),
            self.i.ready.eq(buffer.i.ready),
            self.idle.eq(buffer.idle),
        ]
        wiring.connect(m, buffer.o, wiring.flipped(self.o))
        return m


class _Expander(Stage):
    """For each bit n of `mask`, from the lowest, `word` with n added to its x. A word per clock.

    An x beyond 11 bits is on no sensor, and gives no word.
    """

    def __init__(self, mask_bits: int) -> None:
        super().__init__(stream_ports(data.StructLayout({"mask": mask_bits, "word": 32}), 32))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        held = Signal.like(self.i.payload)
        bits, advance = len(held.mask), self.o.ready | ~self.o.valid
        rest = (held.mask & (held.mask - 1))[:bits]
        m.d.comb += self.i.ready.eq(advance & ~rest.any())
        with m.If(self.i.ready & self.i.valid):
            m.d.sync += held.eq(self.i.payload)
        with m.Elif(advance):
            m.d.sync += held.mask.eq(rest)

        words = Pipeline(m, held.mask.any(), advance, deep=True)
        words.step(word=held.word, lowest=held.mask ^ rest)
        offset = Cat(
            Cat(words["lowest"][n] for n in range(bits) if n >> place & 1).any()
            for place in range((bits - 1).bit_length())
        )
        words.step(offset=offset)
        word = words["word"]
        x = word[_X] + words["offset"]
        words.step(only_if=~x[-1], word=Cat(word[: _X.start], x[:-1], word[_X.stop :]))
        m.d.comb += [
            self.o.valid.eq(words.valid),
            self.o.payload.eq(words["word"]),
            self.idle.eq(words.empty & ~held.mask.any()),
        ]
        return m


class Evt21Decoder(Stage):
    """64-bit words in; their events and time words out, one per clock.

    With `legacy`, as from an IMX636 in a RAW file, the mask is the upper half.
    """

    def __init__(self, *, legacy: bool = False) -> None:
        self._legacy = legacy
        super().__init__(stream_ports(64, 32))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.expander = expander = _Expander(32)
        low, high = self.i.payload[:32], self.i.payload[32:]
        word, mask = (low, high) if self._legacy else (high, low)
        is_event = word[28:].matches(WordType.OFF, WordType.ON)
        m.d.comb += [
            expander.i.payload.word.eq(word),
            expander.i.payload.mask.eq(Mux(is_event, mask, word[28:] == WordType.TIME_HIGH)),
            expander.i.valid.eq(self.i.valid),
            self.i.ready.eq(expander.i.ready),
            self.idle.eq(expander.idle),
        ]
        wiring.connect(m, expander.o, wiring.flipped(self.o))
        return m


class Evt3Decoder(Stage):
    """16-bit words in; their events out, one per clock, and a time word whenever that changes.

    Words before the first high time are skipped. Time wraps when that falls by 2048 or more,
    and a step back of one or two stays a step back, even across the wrap.
    """

    def __init__(self) -> None:
        super().__init__(stream_ports(16, 32))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.expander = expander = _Expander(12)
        wiring.connect(m, expander.o, wiring.flipped(self.o))
        value, kind = self.i.payload[:12], self.i.payload[12:]
        low, high, wraps, timed = Signal(12), Signal(12), Signal(TIME_BITS - 24), Signal()
        row, base, base_polarity = Signal(11), Signal(12), Signal()

        # These say what to make of the state as the last word left it.
        mask, is_time, x_and_polarity = Signal(12), Signal(), Signal(12)
        event = Cat(row, x_and_polarity[:11], low[:TIME_LOW_BITS], x_and_polarity[11])
        time = Cat(low[TIME_LOW_BITS:], high, wraps, C(WordType.TIME_HIGH, 4))
        m.d.comb += [
            expander.i.payload.word.eq(Mux(is_time, time, event)),
            expander.i.payload.mask.eq(mask),
            expander.i.valid.eq(mask.any()),
            self.i.ready.eq(expander.i.ready),
            self.idle.eq(expander.idle & ~mask.any()),
        ]
        with m.If(self.i.ready):
            m.d.sync += [mask.eq(0), is_time.eq(kind.matches(_TIME_LOW, _TIME_HIGH))]

        with m.If(self.i.ready & self.i.valid & (timed | (kind == _TIME_HIGH))), m.Switch(kind):
            with m.Case(_ROW):
                m.d.sync += row.eq(value)
            with m.Case(_EVENT):
                m.d.sync += [x_and_polarity.eq(value), mask.eq(1)]
            with m.Case(_BASE):
                m.d.sync += [base.eq(value[:11]), base_polarity.eq(value[11])]
            for vector, pixels in ((_VECTOR_12, 12), (_VECTOR_8, 8)):
                with m.Case(vector), m.If(~base[11]):
                    m.d.sync += [
                        x_and_polarity.eq(Cat(base[:11], base_polarity)),
                        mask.eq(value[:pixels]),
                        base.eq(base + pixels),
                    ]
            with m.Case(_TIME_LOW):
                m.d.sync += [low.eq(value), mask.eq(value[TIME_LOW_BITS:] != low[TIME_LOW_BITS:])]
            with m.Case(_TIME_HIGH), m.If(~timed | (value != high)):
                m.d.sync += [high.eq(value), low.eq(0), timed.eq(1), mask.eq(1)]
                with m.If(high >= value + 2048):
                    m.d.sync += wraps.eq(wraps + 1)
                with m.Elif((value >= high + 4094) & wraps.any()):
                    m.d.sync += wraps.eq(wraps - 1)
        return m
