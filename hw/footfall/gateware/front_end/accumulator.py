"""Accumulate the events of each open window, while the last one to close is read out."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from footfall.gateware.front_end.encodings import Arrival, CellLogic
from footfall.gateware.front_end.steps import STEP, StepKind
from footfall.gateware.lib.arithmetic import mul_const
from footfall.gateware.lib.cell_memory import CellMemory
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.budgets import Budget
from footfall.spec.encodings import SURFACE_FRACTION_BITS
from footfall.spec.front_end import ELAPSED_BITS, FrontEnd

_WRITE_DELAY = 3
"""The reads of this many cycles after an event's own do not see its write."""


class Accumulator(Stage):
    """Steps in, and for each CLOSE the frame's cells out in raster order.

    The banks form a ring, with one more than the open windows. The closed one is read out and
    cleared at a cell per clock, while the others take an event per clock whatever its address. With
    single-port memory a cell takes two clocks and an event six. A closing waits for the readout
    before it. After reset every bank is cleared, at a cell per clock.
    """

    registers: Any

    def __init__(self, front_end: FrontEnd, budget: Budget, *, max_overlap: int = 1) -> None:
        self._grid, self._budget, self._max_overlap = front_end.grid, budget, max_overlap
        self._cells = front_end.grid.width * front_end.grid.height
        self._logic = CellLogic(front_end.encoding)
        ports = stream_ports(STEP, front_end.frame.cell_bits)
        super().__init__(ports | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks = [
            CellMemory(self._logic.state_bits, self._cells, self._budget)
            for _ in range(self._max_overlap + 1)
        ]
        m.submodules += banks
        overlap = self.registers.overlap if self._max_overlap > 1 else 1
        closed = Signal(range(len(banks)))
        is_open = Signal(len(banks))
        m.d.comb += is_open.eq(Cat((closed != n) & (n <= overlap) for n in range(len(banks))))

        step = self.i.payload
        events = self._add_events(m, banks, is_open, closed)
        address, reading, emits_frame = Signal(range(self._cells)), Signal(), Signal()
        clearing, at_end = Signal(init=1), Signal()
        cells, read = self._read_out(m, banks, closed, address, reading, emits_frame)

        with m.If(read | clearing):
            m.d.sync += [address.eq(address + 1), at_end.eq(address == self._cells - 2)]
            with m.If(at_end):
                m.d.sync += [address.eq(0), reading.eq(0), clearing.eq(0)]
        with m.If(clearing):
            for bank in banks:
                m.d.comb += [
                    bank.write.eq(1),
                    bank.write_address.eq(address),
                    bank.write_data.eq(0),
                ]

        # A closing is decided a cycle ahead, which keeps the pipelines' state out of `i.ready`.
        closing = Signal()
        is_closing = (step.kind == StepKind.CLOSE) | (step.kind == StepKind.DISCARD)
        has_room = events.empty if self._budget.single_port else 1
        m.d.comb += [
            self.idle.eq(events.empty & cells.empty & ~reading & ~clearing),
            self.i.ready.eq(Mux(is_closing, closing, ~clearing & has_room)),
        ]
        m.d.sync += closing.eq(self.i.valid & is_closing & self.idle & ~closing)
        with m.If(closing):
            m.d.sync += [
                closed.eq(Mux(closed == overlap, 0, closed + 1)),
                reading.eq(1),
                emits_frame.eq(step.kind == StepKind.CLOSE),
            ]
        with m.Elif(closed > overlap):
            m.d.sync += closed.eq(0)
        return m

    def _add_events(
        self, m: Module, banks: list[CellMemory], is_open: Signal, closed: Signal
    ) -> Pipeline:
        step, width, single_port = self.i.payload, self._grid.width, self._budget.single_port
        taken, is_event = self.i.valid & self.i.ready, step.kind == StepKind.EVENT
        events = Pipeline(m, taken & is_event, 1, deep=not single_port)
        stride_start = Signal.like(step.tick)
        with m.If(taken & ~is_event):
            m.d.sync += stride_start.eq(step.tick)
        phase = (step.tick - stride_start)[:ELAPSED_BITS]
        events.step(optional=True, row=mul_const(step.y, width), x=step.x, p=step.p, phase=phase)
        timed = range(len(banks) if self._logic.is_timed else 0)
        events.step(
            address=(events["row"] + events["x"])[: len(banks[0].read_address)],
            **{f"elapsed{n}": self._elapsed(m, events["phase"], n, closed) for n in timed},
        )
        for bank in banks:
            m.d.comb += [bank.read.eq(events.valid), bank.read_address.eq(events["address"])]

        # An event whose cell is still being written takes the state from that write.
        address = events["address"]
        ahead: list[tuple[Value, Value]] = []
        for _ in range(0 if single_port else _WRITE_DELAY):
            valid, before = ahead[-1] if ahead else (events.valid, address)
            ahead.append((delayed(m, valid, reset=True), delayed(m, before)))
        surfaces = {n: events[f"elapsed{n}"] * self.registers.surface_scale for n in timed}
        events.step(
            follows=Cat(valid & (before == address) for valid, before in ahead),
            **{f"surface{n}": value[SURFACE_FRACTION_BITS:][:8] for n, value in surfaces.items()},
        )
        events.step(optional=True, **{f"state{n}": bank.read_data for n, bank in enumerate(banks)})

        states = []
        for n in range(len(banks)):
            written = [Signal(self._logic.state_bits, name=f"written{n}", reset_less=True)]
            for _ in ahead[1:]:
                written.append(delayed(m, written[-1]))
            state = events[f"state{n}"]
            for distance in reversed(range(len(ahead))):
                state = Mux(events["follows"][distance], written[distance], state)
            when = [events[f"{name}{n}"] if timed else Const(0) for name in ("elapsed", "surface")]
            m.d.sync += written[0].eq(self._logic.update(state, Arrival(events["p"], *when)))
            states.append(written[0])
        events.step()
        for n, bank in enumerate(banks):
            m.d.comb += [
                bank.write.eq(events.valid & is_open[n]),
                bank.write_address.eq(events["address"]),
                bank.write_data.eq(states[n]),
            ]
        return events

    def _elapsed(self, m: Module, phase: Value, bank: int, closed: Signal) -> Value:
        """The ticks since a bank opened, given those since the stride began."""
        if self._max_overlap == 1:
            return phase
        strides = Signal(range(self._max_overlap + 1))
        m.d.comb += strides.eq(
            closed - 1 - bank + Mux(closed > bank, 0, self.registers.overlap + 1)
        )
        offset = (strides * self.registers.stride_ticks)[:ELAPSED_BITS]
        return (phase + delayed(m, offset, not self._budget.single_port))[:ELAPSED_BITS]

    def _read_out(
        self,
        m: Module,
        banks: list[CellMemory],
        closed: Signal,
        address: Signal,
        reading: Signal,
        emits_frame: Signal,
    ) -> tuple[Pipeline, Value]:
        advance, asks, wiping = Signal(), Signal(), Signal()
        m.d.comb += [
            advance.eq(self.o.ready | ~self.o.valid),
            asks.eq(reading & ~wiping if self._budget.single_port else reading),
        ]
        cells = Pipeline(m, asks, advance, deep=not self._budget.single_port)
        cells.step(address=address)
        m.d.comb += wiping.eq(cells.valid)
        for n, bank in enumerate(banks):
            with m.If(closed == n):
                m.d.comb += [
                    bank.read.eq(advance & asks),
                    bank.read_address.eq(address),
                    bank.write.eq(advance & wiping),
                    bank.write_address.eq(cells["address"]),
                    bank.write_data.eq(0),
                ]
        states = {f"state{n}": bank.read_data for n, bank in enumerate(banks)}
        cells.step(optional=True, **states)
        state = Cat(cells[name] for name in states).word_select(closed, self._logic.state_bits)
        cells.step(optional=True, state=state)
        values = self._logic.values(m, cells["state"], self.registers.count_shift)
        cells.step(only_if=emits_frame, values=values)
        m.d.comb += [self.o.valid.eq(cells.valid), self.o.payload.eq(cells["values"])]
        return cells, advance & asks
