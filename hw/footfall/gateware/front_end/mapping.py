"""Map sensor pixels to the cells of a model's grid."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In

from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import SCALE_FRACTION_BITS


class Mapping(Stage):
    """A token per clock, on two multipliers; stalls only when `o` does."""

    registers: Any

    def __init__(self, front_end: FrontEnd, *, deep: bool) -> None:
        self._cell_bits, self._deep = (max(front_end.grid) - 1).bit_length(), deep
        super().__init__(stream_ports(TOKEN, TOKEN) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        registers, token = self.registers, self.i.payload
        lengths = {"x": registers.roi_width, "y": registers.roi_height}
        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        tokens = Pipeline(m, self.i.valid, self.i.ready, deep=self._deep)

        # A pixel before the region wraps to an offset beyond any region.
        offsets = {axis: (token[axis] - registers[f"roi_{axis}"])[:12] for axis in "xy"}
        tokens.step(optional=True, kind=token.kind, tick=token.tick, p=token.p, **offsets)

        inside = (tokens["x"] < lengths["x"]) & (tokens["y"] < lengths["y"])
        mirrored = {
            axis: Mux(registers[f"mirror_{axis}"], lengths[axis] + ~tokens[axis], tokens[axis])[:11]
            for axis in "xy"
        }
        tokens.step(only_if=inside | (tokens["kind"] != TokenKind.EVENT), **mirrored)

        cells = {
            axis: (tokens[axis] * registers[f"scale_{axis}"])[SCALE_FRACTION_BITS:][
                : self._cell_bits
            ]
            for axis in "xy"
        }
        # Registers on both sides go into the iCE40's multiplier, which is not timed without them.
        tokens.step(**cells)

        x, y = tokens["x"], tokens["y"]
        tokens.step(x=Mux(registers.transpose, y, x), y=Mux(registers.transpose, x, y))

        m.d.comb += [self.o.payload[name].eq(tokens[name]) for name in ("kind", "tick", *"xyp")]
        m.d.comb += [self.o.valid.eq(tokens.valid), self.idle.eq(tokens.empty)]
        return m
