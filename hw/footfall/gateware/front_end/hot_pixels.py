"""Mask the pixels that fire on their own."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In

from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS


class HotPixelMask(Stage):
    """Compares each event with every slot at once: a token per clock; stalls only when `o` does.

    The slot that `hot_slot` names follows `hot_pixel`. `slots` are their values at power-up.
    """

    registers: Any

    def __init__(self, slots: Sequence[int], *, deep: bool) -> None:
        self._slots, self._deep = slots, deep
        super().__init__(stream_ports(TOKEN, TOKEN) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        registers, token = self.registers, self.i.payload
        slots = [Signal.like(registers.hot_pixel, name="slot", init=init) for init in self._slots]
        for number, slot in enumerate(slots, 1):
            with m.If(registers.hot_slot == number):
                m.d.sync += slot.eq(registers.hot_pixel)

        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        tokens = Pipeline(m, self.i.valid, self.i.ready, deep=self._deep)
        hits = Cat(slot == Cat(token.y, token.x) for slot in slots)
        tokens.step(optional=True, hits=hits, **{name: token[name] for name in TOKEN.members})
        hot = tokens["hits"].any() & registers.masking & (tokens["kind"] == TokenKind.EVENT)
        tokens.step(only_if=~hot)
        m.d.comb += [self.o.payload[name].eq(tokens[name]) for name in TOKEN.members]
        m.d.comb += [self.o.valid.eq(tokens.valid), self.idle.eq(tokens.empty)]
        return m
