"""Cut the stream into strides, close windows, and keep the 64-bit time."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.front_end.evt2 import DECODED, WordKind
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.front_end import MAX_AGE_TICKS, MAX_WINDOW_US, STAMP_BITS, TICK_BITS
from footfall.spec.wire.words import MAX_STEP_BACK_BITS, TIME_BITS

_SPAN = signed(TIME_BITS + 2)
_PHASE_BITS = MAX_WINDOW_US.bit_length()


class Windower(Stage):
    """A word per clock within a stride; a few cycles at its end, and a few hundred after a gap.

    Each CLOSE on `o` comes with the window's end on `closed`. That waits until the one before has
    been taken from `closed`, and while `hold` is high. Events do not wait for `closed`.
    """

    closed: stream.Interface
    hold: Signal
    registers: Any

    def __init__(self, *, deep: bool) -> None:
        self._deep = deep
        more = {"closed": Out(stream.Signature(64)), "hold": In(1), "registers": In(REGISTERS)}
        super().__init__(stream_ports(DECODED, TOKEN) | more)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.clock = clock = _FilterClock(deep=self._deep)
        wiring.connect(m, clock.o, wiring.flipped(self.o))
        stride, overlap = self.registers.stride_us, self.registers.overlap

        # `end` is the stride's end, or just a point in time while no stride has begun. `over` is
        # the current word's time less `end`, so its sign alone says whether the stride is over.
        end, over = self.closed.payload, Signal(_SPAN)
        advance = Signal()
        words, delta, arriving = self._deltas(m, advance)
        kind = words["kind"]

        # A move adds `step` to `end`. That half may wait for `closed`, while the stream goes on.
        step, moving, end_pending = Signal(_SPAN), Signal(), Signal()
        moved, running = Signal(_SPAN), Signal()
        m.d.comb += moved.eq(over + Mux(running, delta, ~step) + ~running)
        with m.If(moving | advance & arriving):
            m.d.sync += over.eq(moved)
        with m.If(moving):
            m.d.sync += end_pending.eq(1)
        with m.Elif(end_pending & ~self.closed.valid):
            m.d.sync += [end.eq(end + step), end_pending.eq(0)]
        with m.If(self.closed.ready):
            m.d.sync += self.closed.valid.eq(0)

        begun, flushing, silent = Signal(), Signal(), Signal(init=1)
        with_events, too_early = Signal.like(overlap), Signal.like(overlap)
        fits, doubled, handled = Signal(), Signal(), Signal()
        ordinary = Mux(begun, over[-1] & words["timed"], kind == WordKind.TIME) | handled

        def send(what: TokenKind | Any) -> None:
            m.d.comb += [clock.i.valid.eq(1), clock.i.payload.kind.eq(what)]

        with m.FSM():
            with m.State("RUN"):
                is_event = words.valid & ordinary & (kind == WordKind.EVENT)
                m.d.comb += [
                    running.eq(1),
                    advance.eq(clock.i.ready & (~words.valid | ordinary)),
                    clock.i.valid.eq(is_event),
                    self.idle.eq(words.empty & clock.idle & ~end_pending),
                ]
                with m.If(is_event):
                    m.d.sync += [with_events.eq(overlap), silent.eq(0)]
                with m.If(advance):
                    m.d.sync += handled.eq(0)
                with m.If(words.valid & ~ordinary):
                    m.d.sync += flushing.eq(kind == WordKind.FLUSH)
                    m.next = "DECIDE"
            with m.State("DECIDE"), m.If(~end_pending):
                m.d.sync += [step.eq(stride), doubled.eq(0)]
                with m.If((kind == WordKind.TIME_BASE) | (kind == WordKind.RESET)):
                    shifted = Cat(Cat(words["y"], words["x"])[:16], end)
                    m.d.sync += [
                        end.eq(Mux(kind == WordKind.RESET, 0, shifted)),
                        over.eq(0),
                        handled.eq(1),
                    ]
                    m.next = "RUN"
                with m.Elif(~begun & ~flushing):
                    m.d.sync += [
                        step.eq(over),
                        too_early.eq(Mux(kind == WordKind.EVENT, overlap - 1, 0)),
                    ]
                    m.next = "BEGIN"
                with m.Elif(with_events.any()):
                    with m.If(~self.hold):
                        m.next = "CLOSE"
                with m.Elif(~silent):
                    m.next = "SILENCE"
                with m.Elif(flushing):
                    m.d.sync += [begun.eq(0), handled.eq(1)]
                    m.next = "RUN"
                with m.Else():
                    m.next = "TRY"
            with m.State("BEGIN"):
                # With `end` at this word, the first stride opens like one after a gap.
                m.d.comb += moving.eq(1)
                m.d.sync += begun.eq(1)
                m.next = "DECIDE"
            with m.State("CLOSE"):
                send(Mux(too_early.any(), TokenKind.DISCARD, TokenKind.CLOSE))
                with m.If(clock.i.ready):
                    m.d.sync += [
                        with_events.eq(with_events - 1),
                        too_early.eq(too_early - too_early.any()),
                        self.closed.valid.eq(~too_early.any()),
                    ]
                    m.next = "MOVE"
            with m.State("SILENCE"):
                send(TokenKind.SILENCE)
                with m.If(clock.i.ready):
                    m.d.sync += silent.eq(1)
                    m.next = "DECIDE"
            # A gap is crossed in steps that double while they fit, which needs no divider.
            with m.State("TRY"):
                m.d.sync += fits.eq(~moved[-1])
                m.next = "LEAP"
            with m.State("LEAP"):
                m.d.comb += moving.eq(fits)
                with m.If(fits):
                    m.next = "DOUBLE"
                with m.Elif(doubled):
                    m.next = "DECIDE"
                with m.Else():
                    m.next = "MOVE"
            with m.State("DOUBLE"):
                m.d.sync += [step.eq(step << 1), doubled.eq(1)]
                m.next = "TRY"
            with m.State("MOVE"):
                m.d.comb += moving.eq(1)
                m.next = "RUN"

        m.d.comb += [clock.i.payload[name].eq(words[name]) for name in "xyp"]
        m.d.comb += [clock.over.eq(over), clock.registers.eq(self.registers)]
        return m

    def _deltas(self, m: Module, advance: Signal) -> tuple[Pipeline, Any, Any]:
        """The words, and one stage before them the time from each to the next, and its `valid`."""
        word = self.i.payload
        previous, first = Signal(TIME_BITS), Signal(init=1)
        m.d.comb += self.i.ready.eq(advance)
        with m.If(self.i.valid & advance):
            m.d.sync += previous.eq(word.t)
            with m.If((word.kind == WordKind.TIME_BASE) | (word.kind == WordKind.RESET)):
                m.d.sync += first.eq(1)
            with m.Elif(word.kind == WordKind.TIME):
                m.d.sync += first.eq(0)
        words = Pipeline(m, self.i.valid, advance, deep=self._deep)
        words.step(
            optional=True,
            delta=(word.t - previous)[:TIME_BITS],
            first=first,
            **{name: word[name] for name in ("kind", "x", "y", "p")},
        )
        back = words["delta"][MAX_STEP_BACK_BITS:].all() & ~words["first"]
        words.step(delta=Cat(words["delta"], back, back))
        delta, arriving, kind = words["delta"], words.valid, words["kind"]
        words.step(timed=kind.as_value().matches(WordKind.EVENT, WordKind.TIME, WordKind.MARK))
        return words, delta, arriving


class _FilterClock(Stage):
    """Gives each token its tick, from `over`: the time of that on `i` less its stride's end."""

    over: Signal
    registers: Any

    def __init__(self, *, deep: bool) -> None:
        self._deep = deep
        more = {"over": In(_SPAN), "registers": In(REGISTERS)}
        super().__init__(stream_ports(TOKEN, TOKEN) | more)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        advance = self.i.ready
        m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        stride_us, stride_ticks = self.registers.stride_us, self.registers.stride_ticks

        tokens = Pipeline(m, self.i.valid, advance, deep=self._deep)
        fields = {name: self.i.payload[name] for name in ("kind", "x", "y", "p")}
        tokens.step(optional=True, phase=self.over + stride_us, **fields)
        phase, kind = tokens["phase"], tokens["kind"]
        start, latest = Signal(STAMP_BITS), Signal.like(stride_ticks)
        with m.If(advance & tokens.valid):
            with m.If(kind != TokenKind.EVENT):
                jump = Mux(kind == TokenKind.SILENCE, MAX_AGE_TICKS + 1, stride_ticks)
                m.d.sync += [start.eq(start + jump), latest.eq(0)]
            with m.Elif(~phase[-1] & (phase[TICK_BITS:_PHASE_BITS] > latest)):
                m.d.sync += latest.eq(phase[TICK_BITS:_PHASE_BITS])
        tokens.step()
        tokens.step(optional=True, tick=(start + latest)[:STAMP_BITS])

        m.d.comb += [self.o.payload[name].eq(tokens[name]) for name in (*fields, "tick")]
        m.d.comb += [self.o.valid.eq(tokens.valid), self.idle.eq(tokens.empty)]
        return m
