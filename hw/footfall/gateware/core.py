"""A whole design: words in, packets out."""

from dataclasses import replace
from typing import Any

import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.compiler.plan.search import plan_for
from footfall.events.arrays import Size
from footfall.gateware.control import Control
from footfall.gateware.counter.counter import COUNTS, Counter
from footfall.gateware.front_end.chain import front_end_stages
from footfall.gateware.front_end.evt2 import WordKind
from footfall.gateware.front_end.tokens import TokenKind
from footfall.gateware.inference import Inference
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import WEIGHT_LOAD
from footfall.gateware.lib.streams import BYTE, SkidBuffer, Stage, chain, stream_ports
from footfall.gateware.link.envelope import Envelope
from footfall.gateware.link.huffman import HuffmanEncoder
from footfall.gateware.link.packetiser import Packetiser
from footfall.spec.budgets import Budget
from footfall.spec.model import Design, Model
from footfall.spec.registers import HOT_SLOTS, register_values
from footfall.spec.settings import Settings
from footfall.spec.tracker import Counting, Tracking
from footfall.spec.wire.code_table import Symbols
from footfall.spec.wire.packets import CRC_BYTES, Kind, header_bytes, most_result_bytes

DEFAULT_SENSOR = Size(320, 320)

_PIPELINE_CYCLES = 96
"""More than the stages between a window's end and its packet's last byte have registers."""


class Core(Stage):
    """EVT2 and control words in, the link's bytes out. It takes back-pressure and never drops.

    The registers power up as `defaults`, or else set for a whole `sensor`. It has a hot-pixel mask
    if `defaults` does. Up to `max_overlap` windows can be open at once, at a bank of memory each.
    `dropped` goes into each header and `shell` into each status. `restart` pulses on a RESET word,
    and `person` holds whether the last window had one. Unless the weights are `preloaded`, any
    `flash_words` must come through `load` before the first event. A counter also gives its
    `counts`.
    """

    dropped: Signal
    shell: Signal
    restart: Signal
    person: Signal
    load: Any
    counts: Any

    def __init__(
        self,
        model: Model,
        design: Design,
        budget: Budget,
        *,
        sensor: Size = DEFAULT_SENSOR,
        defaults: dict[str, int] | None = None,
        max_overlap: int = 1,
        preloaded: bool = True,
    ) -> None:
        front_end, design, deep = model.front_end, model.design(design), not budget.single_port
        defaults = defaults or _plain_registers(model, design, sensor)
        self._deep = deep
        slots = [defaults[name] for name in HOT_SLOTS if name in defaults]
        plan = None if design == "frontend" else plan_for(model, budget, max_overlap)
        payload: wiring.Component
        if plan:
            front_end_plan, payload = plan.front_end, Inference(plan, preloaded=preloaded)
        else:
            front_end_plan = FrontEndPlan(
                front_end=front_end, budget=budget, max_overlap=max_overlap
            )
            payload = HuffmanEncoder(front_end.frame, model.table, deep=deep)
        more = {"dropped": In(32), "shell": In(64), "restart": Out(1), "person": Out(1)}
        tracking = {}
        if design == "counter":
            tracking["counter"] = Counter(CounterPlan.of(model, budget))
            more["counts"] = Out(COUNTS)
        self.stages: dict[str, Any] = {
            "control": Control(defaults),
            **front_end_stages(front_end_plan, slots),
            "payload": payload,
            **tracking,
            "packetiser": Packetiser(model, design, max_overlap=max_overlap, has_mask=bool(slots)),
            "envelope": Envelope(),
        }
        self.flash_words = np.zeros(0, np.uint16)
        if plan and not preloaded:
            self.flash_words = plan.flash_words
            more["load"] = In(WEIGHT_LOAD)
        super().__init__(stream_ports(32, BYTE) | more)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, stage in self.stages.items():
            m.submodules[name] = stage
        control, *rest = self.stages.values()
        windower, packetiser = self.stages["windower"], self.stages["packetiser"]

        entry = control
        entry_idle: Any = 1
        if self._deep:
            m.submodules.entry = entry = SkidBuffer(32)
            wiring.connect(m, entry.o, control.i)
            entry_idle = entry.idle
        wiring.connect(m, wiring.flipped(self.i), entry.i)
        links_idle = chain(m, [control, *rest], buffered=self._deep)
        wiring.connect(m, rest[-1].o, wiring.flipped(self.o))
        wiring.connect(m, windower.closed, packetiser.closed)
        wiring.connect(m, control.status, packetiser.status)

        for stage in rest:
            if hasattr(stage, "registers"):
                m.d.comb += stage.registers.eq(control.registers)
        # The packetiser is busy until a payload has left, but an engine may go on to its state.
        payload, frame_done = self.stages["payload"], packetiser.idle
        if isinstance(payload, Inference):
            frame_done &= payload.idle
            m.d.comb += payload.clear.eq(control.series_ends)
        if len(self.flash_words):
            m.d.comb += payload.load.eq(self.load)
        if "counter" in self.stages:
            self._connect_counter(m)
        stages_idle = Cat(frame_done, *(stage.idle for stage in rest if stage is not payload))
        m.d.comb += [
            control.drained.eq(links_idle & stages_idle.all()),
            self.idle.eq(control.drained & control.idle & entry_idle),
            self.restart.eq(control.restart),
            self.person.eq(getattr(self.stages.get("counter", payload), "person", 0)),
            packetiser.restart.eq(control.restart),
            packetiser.dropped.eq(self.dropped),
            packetiser.shell.eq(self.shell),
        ]
        # One frame at a time goes beyond the accumulator, which bounds each one's latency.
        m.d.sync += windower.hold.eq(~frame_done)

        decoded, filtered = self.stages["decoder"].o, self.stages["filters"].o
        for counter, port, kind in (
            (packetiser.events, decoded, WordKind.EVENT),
            (packetiser.kept, filtered, TokenKind.EVENT),
        ):
            counts = Signal()
            m.d.sync += counts.eq(port.valid & port.ready & (port.payload.kind == kind))
            with m.If(control.restart):
                m.d.sync += counter.eq(0)
            with m.Elif(counts):
                m.d.sync += counter.eq(counter + 1)
        return m

    def _connect_counter(self, m: Module) -> None:
        counter, closed = self.stages["counter"], self.stages["windower"].closed
        # A window's end stays while its header leaves, and the counter is free by then.
        offered = delayed(m, closed.valid, reset=True)
        m.d.sync += counter.closed.valid.eq(closed.valid & ~offered)
        m.d.comb += [
            counter.closed.payload.eq(closed.payload),
            counter.restart.eq(self.restart),
            self.counts.eq(counter.counts),
        ]


def _plain_registers(model: Model, design: Design, sensor: Size) -> dict[str, int]:
    settings, min_logit = Settings.of(model.front_end, sensor), model.head.min_logit()
    if design == "counter":
        settings = replace(settings, counting=Counting.of(model.head.min_score))
        min_logit = Tracking.of(model.head).weak_logit
    return register_values(model.front_end, settings, min_logit)


def latency_cycles(model: Model, design: Design, budget: Budget, max_overlap: int = 1) -> int:
    """The bound from a window's end to its packet's last byte, if the output never stalls."""
    # Any byte may need an escape, which doubles it.
    framing, header = _PIPELINE_CYCLES + 2 * CRC_BYTES, 2 * header_bytes(Kind.FRAME)
    if design != "frontend":
        # The header leaves while the network runs, and each escape holds the payload up a clock.
        cycles = max(plan_for(model, budget, max_overlap).latency_cycles, header)
        if design == "counter":
            counter = CounterPlan.of(model, budget)
            return framing + max(cycles, counter.predict_cycles) + counter.latency_cycles
        return framing + cycles + most_result_bytes(model)
    frame = model.front_end.frame
    readout = frame.height * frame.width * (2 if budget.single_port else 1)
    table = header + 2 * len(model.table.lengths)
    # A symbol costs at most a clock, a clock to end a run, and one and a half escaped bytes.
    return framing + table + header + readout + 5 * Symbols.of(frame).per_row * frame.height
