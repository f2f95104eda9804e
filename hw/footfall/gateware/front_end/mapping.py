"""Map sensor pixels to the cells of a model's grid."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In

from footfall.gateware.front_end.steps import STEP, StepKind
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import SCALE_FRACTION_BITS


class Mapping(Stage):
    """A step per clock, on two multipliers; stalls only when `o` does."""

    registers: Any

    def __init__(self, front_end: FrontEnd, *, deep: bool) -> None:
        self._cell_bits, self._deep = (max(front_end.grid) - 1).bit_length(), deep
        super().__init__(stream_ports(STEP, STEP) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        registers, step = self.registers, self.i.payload
        lengths = {"x": registers.roi_width, "y": registers.roi_height}
        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        steps = Pipeline(m, self.i.valid, self.i.ready, deep=self._deep)

        # A pixel before the region wraps to an offset beyond any region.
        offsets = {axis: (step[axis] - registers[f"roi_{axis}"])[:12] for axis in "xy"}
        steps.step(optional=True, kind=step.kind, tick=step.tick, p=step.p, **offsets)

        inside = (steps["x"] < lengths["x"]) & (steps["y"] < lengths["y"])
        mirrored = {
            axis: Mux(registers[f"mirror_{axis}"], lengths[axis] + ~steps[axis], steps[axis])[:11]
            for axis in "xy"
        }
        steps.step(only_if=inside | (steps["kind"] != StepKind.EVENT), **mirrored)

        cells = {
            axis: (steps[axis] * registers[f"scale_{axis}"])[SCALE_FRACTION_BITS:][
                : self._cell_bits
            ]
            for axis in "xy"
        }
        steps.step(optional=True, **cells)

        x, y = steps["x"], steps["y"]
        steps.step(x=Mux(registers.transpose, y, x), y=Mux(registers.transpose, x, y))

        m.d.comb += [self.o.payload[name].eq(steps[name]) for name in STEP.members]
        m.d.comb += [self.o.valid.eq(steps.valid), self.idle.eq(steps.empty)]
        return m
