"""What the two accumulators share: their ports, a window's end, and an event's times."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.gateware.front_end.encodings import CellLogic
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.encodings import COUNTER_BITS, SURFACE_FRACTION_BITS
from footfall.spec.front_end import ELAPSED_BITS
from footfall.spec.hot_cells import MIN_HOT_COUNT, SUSPECT_SHIFT, Verdict


class Accumulator(Stage):
    """Tokens in, and for each CLOSE a frame out, as `plan.frame_beats` beats in raster order.

    A beat has its leftmost cell lowest, and cells beyond the end of a row are zero. Events go on
    while `o` stalls. A window's end waits until all the work of the one before is done.
    """

    registers: Any

    def __init__(self, plan: FrontEndPlan) -> None:
        self._plan, self._logic = plan, CellLogic(plan.front_end.encoding)
        beat_bits = plan.cells_per_beat * plan.front_end.frame.cell_bits
        super().__init__(stream_ports(TOKEN, beat_bits) | {"registers": In(REGISTERS)})

    def _take(self, m: Module, has_room: Value) -> tuple[Value, Signal]:
        """Whether an event is taken in this clock, and whether a window's end is."""
        kind, window_end = self.i.payload.kind, Signal()
        is_end = (kind == TokenKind.CLOSE) | (kind == TokenKind.DISCARD)
        # A window's end is decided a clock ahead, which keeps `idle` out of `i.ready`.
        m.d.sync += window_end.eq(self.i.valid & is_end & self.idle & ~window_end)
        m.d.comb += self.i.ready.eq(Mux(is_end, window_end, has_room))
        return self.i.valid & has_room & (kind == TokenKind.EVENT), window_end

    def _phase(self, m: Module) -> Value:
        """The ticks from the start of the stride to the token on `i`."""
        token = self.i.payload
        stride_start = Signal.like(token.tick)
        with m.If(self.i.valid & self.i.ready & (token.kind != TokenKind.EVENT)):
            m.d.sync += stride_start.eq(token.tick)
        return (token.tick - stride_start)[:ELAPSED_BITS]

    def _hot_mask(self, verdict: Value) -> Value:
        """The bits of a count at which an event with this verdict makes its cell hot."""
        mask = self.registers.hot_count_mask & -MIN_HOT_COUNT
        suspect = Mux(verdict == Verdict.SUSPECT, mask << SUSPECT_SHIFT, 0)
        return Mux(verdict == Verdict.ALONE, mask, suspect)[:COUNTER_BITS]

    def _surface(self, elapsed: Value) -> Value:
        return (elapsed * self.registers.surface_scale)[SURFACE_FRACTION_BITS:][:8]
