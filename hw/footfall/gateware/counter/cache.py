"""The tracks: all in one memory, and one at a time in hand."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import WORD_BITS, CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter.records import Part, edit_layout, track_layout
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import Ram


class TrackCache(Part):
    """After `fetch`, `track` becomes that of `slot`, and `fetched` pulses.

    The words of the track in hand shift out to memory as the new ones shift in. Between fetches,
    `edit` changes it.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan = plan
        super().__init__(
            {"fetch": In(1), "slot": In(plan.slot_bits), "fetched": Out(1)}
            | {"track": Out(track_layout(plan)), "edit": In(edit_layout(plan))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.ram = ram = Ram(plan.tracks)
        words = Signal(plan.track_words * WORD_BITS, reset_less=True)
        track: Any = data.View(track_layout(plan), words[: track_layout(plan).size])
        in_hand, reading = Signal.like(self.slot), Signal()
        word, hit = Signal(range(plan.track_words)), delayed(m, self.slot == in_hand)
        is_last = reading & (word == plan.track_words - 1)
        with m.If(self.fetch):
            m.d.sync += reading.eq(~hit)
        with m.If(reading):
            m.d.sync += word.eq(word + 1)
        with m.If(is_last):
            m.d.sync += [reading.eq(0), word.eq(0)]
        shifting = delayed(m, reading, READ_CYCLES, reset=True)
        done = delayed(m, is_last, READ_CYCLES, reset=True)
        m.d.comb += [ram.address.eq(Cat(word, self.slot)), self.track.eq(track)]
        m.d.comb += ram.write(
            shifting, Cat(delayed(m, word, READ_CYCLES), in_hand), words[:WORD_BITS]
        )
        for name in plan.track_fields:
            with m.If(self.edit.writes[name]):
                m.d.sync += track[name].eq(self.edit.values[name])
        with m.If(shifting):
            m.d.sync += words.eq(Cat(words[WORD_BITS:], ram.data))
        with m.If(done):
            m.d.sync += in_hand.eq(self.slot)
        m.d.sync += self.fetched.eq(done | self.fetch & hit)
        return m
