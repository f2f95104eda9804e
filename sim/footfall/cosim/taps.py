"""What crosses each link inside the front end, in the RTL and in the golden model."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from amaranth import Module, Signal, Value
from numpy.typing import NDArray

from footfall.cosim.layers import cells_of
from footfall.events.arrays import Events
from footfall.gateware.core import Core
from footfall.gateware.front_end.steps import STEP, StepKind
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.golden.front_end.chain import windows
from footfall.golden.front_end.filters import FilterModel
from footfall.golden.front_end.hot_pixels import HotPixelModel
from footfall.golden.front_end.mapping import MappingModel
from footfall.golden.front_end.windower import WindowEnd, WindowerModel
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings

TAPS = ("windower", "mapping", "filters", "accumulator")


class Tapped(Stage):
    """A core whose `o` shows what leaves one stage. Bits 32 up of each word choose from `TAPS`.

    Steps that are no event show their kind and tick alone, and SKIP does not show.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(stream_ports(34, 64))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        chosen = Signal(range(len(TAPS)))
        m.d.comb += [
            core.i.payload.eq(self.i.payload),
            core.i.valid.eq(self.i.valid),
            self.i.ready.eq(core.i.ready),
            core.o.ready.eq(1),
            self.idle.eq(core.idle),
        ]
        with m.If(self.i.valid):
            m.d.sync += chosen.eq(self.i.payload[32:])
        for number, name in enumerate(TAPS):
            link = core.stages[name].o
            with m.If(chosen == number):
                m.d.comb += self.o.payload.eq(link.payload)
                m.d.comb += self.o.valid.eq(link.valid & link.ready)
                if name != "accumulator":
                    with m.If(link.payload.kind == StepKind.SKIP):
                        m.d.comb += self.o.valid.eq(0)
                    with m.Elif(link.payload.kind != StepKind.EVENT):
                        m.d.comb += self.o.payload.eq(Value.cast(link.payload)[: STEP["x"].offset])
        return m


def golden_tap(
    stage: str, chunks: Iterable[Events], front_end: FrontEnd, settings: Settings
) -> Iterator[NDArray[np.uint64]]:
    """What `Tapped` must show for this stage."""
    if stage == "accumulator":
        for window in windows(chunks, front_end, settings):
            yield cells_of(window.frame, front_end.frame.bits)
        return
    mask = HotPixelModel(settings.hot_pixels or (), settings.view.sensor)
    mapping = MappingModel(settings.view, front_end.grid)
    filters = FilterModel(settings, front_end.grid)
    for step in WindowerModel(settings).run(chunks):
        if isinstance(step, WindowEnd):
            filters.close(step)
            kind = StepKind.CLOSE if step.emits_frame else StepKind.DISCARD
            yield packed_steps(kind=[kind.value], tick=[step.next_tick])
            continue
        if stage != "windower":
            step = mapping.feed(step[mask.keep(step)])
        if stage == "filters":
            step = step[filters.keep(step)]
        yield packed_steps(tick=step.t, x=step.x, y=step.y, p=step.p)


def packed_steps(**fields: Any) -> NDArray[np.uint64]:
    """Columns of steps as payloads; the kind is EVENT unless given."""
    columns = [
        np.asarray(column, np.int64) % (1 << STEP[name].width) << STEP[name].offset
        for name, column in fields.items()
    ]
    return np.bitwise_or.reduce(columns).astype(np.uint64)
