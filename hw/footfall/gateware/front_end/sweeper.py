"""Keep short timestamps from wrapping, by a sweep that keeps pace with the filters' clock."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, enum
from amaranth.lib.wiring import In

from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.spec.front_end import MAX_AGE_TICKS, STAMP_BITS


class Job(enum.Enum, shape=2):
    TOKEN = 0
    PROBE = 1
    """Find which stamps at `address` are older than `MAX_AGE_TICKS`."""
    EXPIRE = 2
    """Write `token.tick` over those stamps: over all of them, before the first probe."""


class Sweeper(Stage):
    """Passes tokens on with no latency, and adds the sweep's jobs after each that is no event.

    The sweep expires each stamp older than `MAX_AGE_TICKS`: it makes it just too old to matter. It
    visits every address each 2**15 ticks, and a stride is under 2**14, so no stamp gets 2**16 ticks
    old. After reset it expires every stamp. `probed` must pulse once for each probe.
    """

    probed: Signal

    def __init__(self, depth: int) -> None:
        self._depth = depth
        job = data.StructLayout({"job": Job, "token": TOKEN, "address": range(depth)})
        super().__init__(stream_ports(TOKEN, job) | {"probed": In(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        token, out = self.i.payload, self.o.payload
        address = Signal(range(self._depth))
        due = (token.tick << len(address))[STAMP_BITS - 1 :][: len(address)]
        exists = address < self._depth
        m.d.comb += [out.token.eq(token), out.address.eq(address)]

        with m.FSM():
            with m.State("CLEAR"):
                m.d.comb += [self.o.valid.eq(1), out.job.eq(Job.EXPIRE)]
                m.d.comb += [out.token.eq(0), out.token.tick.eq(-MAX_AGE_TICKS - 1)]
                with m.If(self.o.ready):
                    m.d.sync += address.eq(address + 1)
                    with m.If(address == self._depth - 1):
                        m.d.sync += address.eq(0)
                        m.next = "PASS"
            with m.State("PASS"):
                is_event = token.kind == TokenKind.EVENT
                m.d.comb += [
                    self.o.valid.eq(self.i.valid),
                    self.i.ready.eq(self.o.ready & is_event),
                    self.idle.eq(1),
                ]
                with m.If(self.i.valid & self.o.ready & ~is_event):
                    m.next = "NEXT"
            with m.State("NEXT"):
                with m.If(address == due):
                    m.next = "DONE"
                with m.Elif(exists):
                    m.next = "PROBE"
                with m.Else():
                    m.d.sync += address.eq(address + 1)
            with m.State("PROBE"):
                m.d.comb += [self.o.valid.eq(1), out.job.eq(Job.PROBE)]
                with m.If(self.o.ready):
                    m.next = "WAIT"
            with m.State("WAIT"), m.If(self.probed):
                m.next = "EXPIRE"
            with m.State("EXPIRE"):
                m.d.comb += [self.o.valid.eq(1), out.job.eq(Job.EXPIRE)]
                m.d.comb += out.token.tick.eq(token.tick - (MAX_AGE_TICKS + 1))
                with m.If(self.o.ready):
                    m.d.sync += address.eq(address + 1)
                    m.next = "NEXT"
            with m.State("DONE"):
                m.d.comb += self.i.ready.eq(1)
                m.next = "PASS"
        return m
