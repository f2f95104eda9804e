"""An accumulator for block RAM: counts for each open window, and a buffer for the last frame."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.front_end.accumulator import Accumulator
from footfall.gateware.front_end.encodings import Arrival
from footfall.gateware.front_end.tokens import TokenKind
from footfall.gateware.lib.arithmetic import fields, mul_const, mux_tree
from footfall.gateware.lib.cell_memory import TwoPortMemory
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.streams import Pipeline
from footfall.spec.front_end import ELAPSED_BITS

_WRITE_DELAY = 5
"""In the deep pipeline, the reads of this many clocks after an event's own miss its write."""


class BufferedAccumulator(Accumulator):
    """A beat per clock, and an event per clock whatever its address if the plan is deep.

    A frame's values are much narrower than its counts, so only they are kept for the readout. At a
    window's end the oldest window's counts are encoded into the frame buffer, each younger window's
    move up one place, and the youngest start from zero. Every block RAM does that at once, so it
    holds events up for `plan.count_segments.words` clocks. The readout begins right behind it.
    """

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        segments, words = plan.count_segments
        blocks = segments * plan.cells_per_beat
        windows = [
            [TwoPortMemory(plan.state_bits, words) for _ in range(blocks)]
            for _ in range(plan.max_overlap)
        ]
        m.submodules += [block for window in windows for block in window]
        states = [[delayed(m, block.read_data, plan.deep) for block in w] for w in windows]

        # After reset the zeros have to move through every window.
        cursor, passes = Signal(range(words)), Signal(range(len(windows)), init=len(windows) - 1)
        copying, has_room, emits_frame = Signal(init=1), Signal(), Signal()
        event, window_end = self._take(m, has_room)
        with m.If(copying):
            m.d.sync += cursor.eq(cursor + 1)
            with m.If(cursor == words - 1):
                m.d.sync += [
                    cursor.eq(0),
                    copying.eq(passes.any()),
                    passes.eq(passes - passes.any()),
                ]
        with m.If(window_end):
            m.d.sync += [copying.eq(1), emits_frame.eq(self.i.payload.kind == TokenKind.CLOSE)]

        events, copies = (Pipeline(m, valid, 1, deep=plan.deep) for valid in (event, copying))
        self._locate(m, events)
        read_address = delayed(m, Mux(copying, cursor, events["word"])[: len(cursor)])
        copies.step(word=cursor, first=cursor == 0)
        events.step()
        written = self._update(m, events, states)

        # A copy's word has arrived in `states` by the time that `write_address` names it.
        copies.step(optional=True)
        write_address = delayed(m, Mux(copies.valid, copies["word"], events["word"])[: len(cursor)])
        hits = delayed(m, Cat(events.valid & (events["block"] == n) for n in range(blocks)))
        copies.step()
        events.step()
        for place, window in enumerate(windows):
            for n, block in enumerate(window):
                data: Value = written[place]
                if place + 1 < len(windows):
                    data = Mux(hits[n], data, states[place + 1][n])
                m.d.comb += [
                    block.read_address.eq(read_address),
                    block.write.eq(hits[n] | copies.valid),
                    block.write_address.eq(write_address),
                    block.write_data.eq(data),
                ]

        frame = self._encode(m, copies, states[0], hits)
        readout_idle = self._read_out(m, frame, copies.valid & copies["first"] & emits_frame)
        copied = ~copying & copies.empty
        unhindered = 1 if plan.deep else events.empty & ~event
        m.d.sync += has_room.eq(copied & ~window_end & unhindered)
        m.d.comb += self.idle.eq(events.empty & copied & readout_idle)
        return m

    def _locate(self, m: Module, events: Pipeline) -> None:
        """Add an event's `block` and `word`, and the ticks since each window opened."""
        plan, token = self._plan, self.i.payload
        lane_bits, word_bits = ceil_log2(plan.cells_per_beat), ceil_log2(plan.count_segments.words)
        row = mul_const(token.y[: ceil_log2(plan.front_end.grid.height)], plan.row_beats)
        events.add(x=token.x, p=token.p, verdict=token.verdict)
        events.step(optional=True, row=row, phase=self._phase(m))
        beat = (events["row"] + events["x"][lane_bits:])[: ceil_log2(plan.frame_beats)]
        events.add(word=beat[:word_bits], block=Cat(events["x"][:lane_bits], beat[word_bits:]))
        for place in range(plan.max_overlap):
            strides = (self.registers.overlap - 1 - place)[: ceil_log2(plan.max_overlap)]
            offset = delayed(m, (strides * self.registers.stride_ticks)[:ELAPSED_BITS], plan.deep)
            events.add(**{f"elapsed{place}": (events["phase"] + offset)[:ELAPSED_BITS]})
        events.step(optional=True)

    def _update(self, m: Module, events: Pipeline, states: list[list[Value]]) -> list[Signal]:
        """From the read to each window's register of new state, which is zero between events."""
        plan, places = self._plan, range(self._plan.max_overlap)

        # An event whose cell is still on its way back to the memory takes the state from there.
        cell = Cat(events["word"], events["block"])
        ahead = [(events.valid, cell)]
        for _ in range(_WRITE_DELAY if plan.deep else 0):
            ahead.append((delayed(m, ahead[-1][0], reset=True), delayed(m, ahead[-1][1])))
        events.step(follows=Cat(valid & (other == cell) for valid, other in ahead[1:]))
        surfaces = {f"surface{n}": self._surface(events[f"elapsed{n}"]) for n in places}
        events.step(optional=True, **surfaces)

        written = [Signal(plan.state_bits, name=f"written{n}", reset_less=True) for n in places]
        stored = _select(events, "block", states)
        for n, state in enumerate(stored):
            for clocks, follows in reversed(list(enumerate(events["follows"][1:]))):
                state = Mux(follows, delayed(m, written[n], clocks), state)
            events.add(**{f"state{n}": state})
        events.step(optional=True, hot_mask=self._hot_mask(events["verdict"]))

        for n in places:
            state = events[f"state{n}"]
            if plan.deep:
                state = Mux(events["follows"][0], written[n], state)
            arrival = Arrival(*(events[f] for f in ("p", "hot_mask", f"elapsed{n}", f"surface{n}")))
            is_open = delayed(m, n < self.registers.overlap) if n else Const(1)
            updated = self._logic.update(state, arrival)
            m.d.sync += written[n].eq(Mux(events.valid & is_open, updated, 0))
        return written

    def _encode(
        self, m: Module, copies: Pipeline, states: list[Value], hits: Value
    ) -> TwoPortMemory:
        """The frame buffer, with a word from every block side by side."""
        for n, state in enumerate(states):
            # A copy for each block keeps the wires short. Until its first event it counts nothing.
            shift = Signal.like(self.registers.count_shift, reset_less=True)
            with m.If(hits[n]):
                m.d.sync += shift.eq(self.registers.count_shift)
            shift = shift if self._plan.deep else self.registers.count_shift
            copies.add(**{f"shifted{n}": self._logic.shifted(state, shift)})
        copies.step(optional=True)
        values = Cat(self._logic.values(m, copies[f"shifted{n}"]) for n in range(len(states)))
        copies.step(optional=True, values=values)
        m.submodules.frame = frame = TwoPortMemory(len(values), self._plan.count_segments.words)
        m.d.comb += [
            frame.write.eq(copies.valid),
            frame.write_address.eq(copies["word"]),
            frame.write_data.eq(copies["values"]),
        ]
        return frame

    def _read_out(self, m: Module, frame: TwoPortMemory, start: Value) -> Value:
        """Send the frame, from the clock after `start`. The result is high while none is left."""
        plan, (segments, words) = self._plan, self._plan.count_segments
        beat, reading, advance = Signal(range(plan.frame_beats)), Signal(), Signal()
        at_end = Signal()
        with m.If(reading & advance):
            m.d.sync += [beat.eq(beat + 1), at_end.eq(beat == plan.frame_beats - 2)]
            with m.If(at_end):
                m.d.sync += [beat.eq(0), reading.eq(0)]
        with m.If(start):
            m.d.sync += reading.eq(1)

        beats = Pipeline(m, reading, advance, deep=plan.deep)
        beats.step(segment=beat[ceil_log2(words) :])
        beats.step(optional=True, word=frame.read_data)
        (cells,) = _select(beats, "segment", [fields(beats["word"], segments)])
        beats.step(cells=cells)
        m.d.comb += [
            advance.eq(self.o.ready | ~self.o.valid),
            frame.read.eq(advance),
            frame.read_address.eq(beat),
            self.o.valid.eq(beats.valid),
            self.o.payload.eq(beats["cells"]),
        ]
        return ~reading & beats.empty


def _select(pipeline: Pipeline, index: str, choices: Sequence[Sequence[Value]]) -> list[Value]:
    """One of each list of options, with an optional stage after the first choice of four."""
    groups = range(0, len(choices[0]), 4)
    for n, options in enumerate(choices):
        for first in groups:
            chosen = mux_tree(pipeline[index][:2], options[first : first + 4])
            pipeline.add(**{f"choice{n}_{first}": chosen})
    pipeline.step(optional=True)
    return [
        mux_tree(pipeline[index][2:], [pipeline[f"choice{n}_{first}"] for first in groups])
        for n in range(len(choices))
    ]
