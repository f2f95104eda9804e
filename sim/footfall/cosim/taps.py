"""What crosses each link inside the front end, in the RTL and in the golden model."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from amaranth import Module, Signal, Value
from numpy.typing import NDArray

from footfall.cosim.layers import cells_of
from footfall.events.arrays import Events
from footfall.gateware.core import Core
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.golden.front_end.chain import Filtered, FrontEndModel, windows
from footfall.golden.front_end.windower import WindowEnd
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings

TAPS = ("windower", "mapping", "filters", "accumulator")


class Tapped(Stage):
    """A core whose `o` shows what leaves one stage. Bits 32 up of each word choose from `TAPS`.

    Tokens that are no event show their kind and tick alone.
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
                    with m.If(link.payload.kind != TokenKind.EVENT):
                        m.d.comb += self.o.payload.eq(Value.cast(link.payload)[: TOKEN["x"].offset])
        return m


def golden_tap(
    stage: str, chunks: Iterable[Events], front_end: FrontEnd, settings: Settings
) -> Iterator[NDArray[np.uint64]]:
    """What `Tapped` must show for this stage."""
    if stage == "accumulator":
        for window in windows(chunks, front_end, settings):
            yield cells_of(window.frame, front_end.frame.bits)
        return
    model = FrontEndModel(front_end, settings)
    for token in model.filter(model.windower.run(chunks)):
        if isinstance(token, Filtered):
            events = token.pixels if stage == "windower" else token.cells
            ticks = events.ticks.astype(np.int64) + events.start_tick
            packed = packed_tokens(tick=ticks, x=events.x, y=events.y, p=events.p)
            if stage == "filters":
                packed = (packed | packed_tokens(verdict=token.verdicts))[token.verdicts > 0]
            yield packed
        else:
            kind = TokenKind.SILENCE
            if isinstance(token, WindowEnd):
                kind = TokenKind.CLOSE if token.emits_frame else TokenKind.DISCARD
            yield packed_tokens(kind=[kind.value], tick=[token.next_tick])


def packed_tokens(**fields: Any) -> NDArray[np.uint64]:
    """Columns of tokens as payloads; the kind is EVENT unless given."""
    columns = [
        np.asarray(column, np.int64) % (1 << TOKEN[name].width) << TOKEN[name].offset
        for name, column in fields.items()
    ]
    return np.bitwise_or.reduce(columns).astype(np.uint64)
