"""Map sensor pixels to the cells of a model's grid."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In

from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import SCALE_FRACTION_BITS

_SETTLING_CYCLES = 2


class Mapping(Stage):
    """On two multipliers: a token per clock if `deep`, and else one in four clocks.

    The slow form has no registers for what only passes through. A token waits on `i` until its cell
    is known, and `i.ready` comes from a register.
    """

    registers: Any

    def __init__(self, front_end: FrontEnd, *, deep: bool) -> None:
        self._cell_bits, self._deep = (max(front_end.grid) - 1).bit_length(), deep
        super().__init__(stream_ports(TOKEN, TOKEN) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        registers, token = self.registers, self.i.payload
        lengths = {"x": registers.roi_width, "y": registers.roi_height}
        room, waited = self.o.ready | ~self.o.valid, Signal(range(_SETTLING_CYCLES + 1))
        tokens = Pipeline(m, self.i.valid, room if self._deep else 1, deep=self._deep)

        # A pixel before the region wraps to an offset beyond any region.
        offsets = {axis: (token[axis] - registers[f"roi_{axis}"])[:12] for axis in "xy"}
        tokens.step(optional=True, kind=token.kind, tick=token.tick, p=token.p, **offsets)

        inside = (tokens["x"] < lengths["x"]) & (tokens["y"] < lengths["y"])
        mirrored = {
            axis: Mux(registers[f"mirror_{axis}"], lengths[axis] + ~tokens[axis], tokens[axis])[:11]
            for axis in "xy"
        }
        tokens.step(passes=inside | (tokens["kind"] != TokenKind.EVENT), **mirrored)

        tokens.step(**{axis: tokens[axis] * registers[f"scale_{axis}"] for axis in "xy"})
        if not self._deep:
            # The iCE40's multiplier is not timed unless it holds this register, and Yosys puts it
            # there only if no bit has been trimmed.
            for axis in "xy":
                tokens[axis].attrs["keep"] = 1
        x, y = (tokens[axis][SCALE_FRACTION_BITS:][: self._cell_bits] for axis in "xy")

        if self._deep:
            done, source = tokens.valid, tokens
            m.d.comb += [self.i.ready.eq(room), self.idle.eq(tokens.empty & ~self.o.valid)]
        else:
            done, source = waited == _SETTLING_CYCLES, token
            m.d.comb += self.idle.eq(~self.i.valid & ~self.o.valid)
            m.d.sync += self.i.ready.eq(done & room)
            with m.If(~done | room):
                m.d.sync += waited.eq(Mux(done | self.i.ready, 0, waited + self.i.valid))

        out = self.o.payload
        with m.If(room):
            m.d.sync += self.o.valid.eq(done & tokens["passes"])
            m.d.sync += [out[name].eq(source[name]) for name in ("kind", "tick", "p")]
            m.d.sync += out.x.eq(Mux(registers.transpose, y, x))
            m.d.sync += out.y.eq(Mux(registers.transpose, x, y))
        return m
