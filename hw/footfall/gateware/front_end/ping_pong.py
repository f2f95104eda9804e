"""An accumulator for one large single-port memory, in which two frames of counts take turns."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from footfall.gateware.front_end.accumulator import Accumulator
from footfall.gateware.front_end.encodings import Arrival
from footfall.gateware.front_end.tokens import TokenKind
from footfall.gateware.lib.arithmetic import mul_const
from footfall.gateware.lib.cell_memory import OnePortMemory
from footfall.gateware.lib.delays import delayed
from footfall.spec.encodings import COUNTER_BITS


class PingPongAccumulator(Accumulator):
    """A cell every two clocks, whatever the events do; and an event in at most six.

    The readout has the port whenever it asks, and events have the clocks between. The closed
    window's counts are cleared afterwards, in the clocks that events leave.
    """

    def elaborate(self, platform: Any) -> Module:
        m, plan, token = Module(), self._plan, self.i.payload
        cells = plan.frame_beats
        m.submodules.counts = counts = OnePortMemory(plan.state_bits, 2 * cells, spram=True)

        # After reset both halves are cleared, the second while `starting`.
        closed, cursor = Signal(), Signal(range(cells))
        reading, clearing, starting = Signal(), Signal(init=1), Signal(init=1)
        fetch = Signal()
        fetched = delayed(m, fetch, reset=True)
        m.d.comb += fetch.eq(reading & ~fetched & (self.o.ready | ~self.o.valid))
        with m.If(fetched):
            shifted = self._logic.shifted(counts.read_data, self.registers.count_shift)
            m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(self._logic.values(m, shifted))]
        with m.Elif(self.o.ready):
            m.d.sync += self.o.valid.eq(0)

        to_read, to_update, to_write = Signal(), Signal(), Signal()
        busy = to_read | to_update | to_write
        event, window_end = self._take(m, ~busy & ~starting)
        cell, on = Signal.like(cursor, reset_less=True), Signal(reset_less=True)
        elapsed = Signal.like(phase := self._phase(m), reset_less=True)
        hot_mask = Signal(COUNTER_BITS, reset_less=True)
        with m.If(~busy):
            address = mul_const(token.y, plan.row_beats) + token.x
            m.d.sync += [cell.eq(address), on.eq(token.p), elapsed.eq(phase)]
            m.d.sync += hot_mask.eq(self._hot_mask(token.verdict))
        m.d.sync += [
            to_read.eq(event | to_read & fetch),
            to_update.eq(to_read & ~fetch),
            to_write.eq(to_update | to_write & fetch),
        ]
        arrival = Arrival(on, hot_mask, elapsed, delayed(m, self._surface(elapsed)))
        # Between events the word to write is zero, for the clearing.
        with m.If(to_update):
            m.d.sync += counts.write_data.eq(self._logic.update(counts.read_data, arrival))
        with m.Elif(~fetch):
            m.d.sync += counts.write_data.eq(0)

        clear = clearing & ~busy
        m.d.comb += [
            counts.address.eq(Mux(busy & ~fetch, Cat(~closed, cell), Cat(closed, cursor))),
            counts.write.eq(to_write & ~fetch | clear),
            self.idle.eq(~busy & ~reading & ~clearing & ~self.o.valid),
        ]
        with m.If(fetch | clear):
            m.d.sync += cursor.eq(cursor + 1)
            with m.If(cursor == cells - 1):
                m.d.sync += [cursor.eq(0), reading.eq(0), clearing.eq(reading | starting)]
                m.d.sync += [starting.eq(0), closed.eq(closed ^ starting)]
        with m.If(window_end):
            emits_frame = token.kind == TokenKind.CLOSE
            m.d.sync += [closed.eq(~closed), reading.eq(emits_frame), clearing.eq(~emits_frame)]
        return m
