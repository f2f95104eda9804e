"""The GenX320's 8-bit parallel port, and its power-up."""

import math
from collections.abc import Sequence
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from footfall.gateware.ports.i2c import I2C_BYTE, I2C_PINS, I2cBridge
from footfall.gateware.ports.script_player import ScriptPlayer
from footfall.gateware.ports.sensor_queue import SensorQueue
from footfall.spec.wire.link import XCLK_MHZ

GENX320_PINS = wiring.Signature({"pxclk": In(1), "hsync": In(1), "data": In(8)})
POWER_PINS = wiring.Signature({"power_down": Out(1, init=1), "reset_n": Out(1)})

PXCLK_MHZ = 2 * XCLK_MHZ
"""The fastest byte clock that builds are timed for."""

POWER_STEP_MS = 10
"""OpenMV's driver waits this long after each change of power-down or reset."""


class Genx320Port(wiring.Component):
    """Lines of EVT2 words in, low byte first; their events and time words out.

    A byte is taken at each falling edge of `pxclk` while `hsync` is high. An edge with `hsync` low
    aligns the words, and nothing is taken before the first. The clock may stop at any time; a word
    is queued at the second rising edge after its last byte.
    """

    def __init__(self, depth: int) -> None:
        self._depth = depth
        super().__init__(
            {"pins": Out(GENX320_PINS), "o": Out(stream.Signature(32)), "drop": Out(1)}
        )

    pins: Any
    o: stream.Interface
    drop: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # A clock that may never run cannot carry a reset. Only the first registers take its falling
        # edge, since a Gowin block RAM would need an inverter in its clock.
        m.domains.pads = ClockDomain(reset_less=True, local=True, clk_edge="neg")
        m.domains.pixel = ClockDomain(reset_less=True, local=True)
        m.d.comb += [ClockSignal(name).eq(self.pins.pxclk) for name in ("pads", "pixel")]
        m.submodules.queue = queue = SensorQueue(self._depth, domain="pixel")
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        m.d.comb += self.drop.eq(queue.drop)

        byte, in_line = Signal(8), Signal(init=1)
        m.d.pads += [byte.eq(self.pins.data), in_line.eq(self.pins.hsync)]
        # The bytes of a word come on successive edges, so the register needs no enable.
        word, hsync = Signal(32), Signal(init=1)
        place, aligned = Signal(2), Signal()
        m.d.pixel += [word.eq(Cat(word[8:], byte)), hsync.eq(in_line)]
        with m.If(hsync):
            m.d.pixel += place.eq(place + 1)
        with m.Else():
            m.d.pixel += [place.eq(0), aligned.eq(1)]
        m.d.comb += [queue.i.payload.eq(word), queue.i.valid.eq(aligned & hsync & (place == 3))]
        return m


class Genx320Control(wiring.Component):
    """Powers the sensor up, plays it the `script` if there is one, and then serves the host's `i`.

    Power-down lasts one step of at least `step_ms`, reset lasts two more, and the sensor has a
    fourth to wake. They follow `uptime`, the clocks since reset. `running` rises after the script,
    unless `failed` does; the host's first byte takes over from a failed script.
    """

    def __init__(
        self, clock_mhz: float, script: Sequence[int] = (), step_ms: float = POWER_STEP_MS
    ) -> None:
        self._clock_mhz, self._script = clock_mhz, script
        self.bridge = I2cBridge(clock_mhz)
        super().__init__(
            {"power": Out(POWER_PINS), "i2c": Out(I2C_PINS), "i": In(stream.Signature(I2C_BYTE))}
            | {"uptime": In(ceil_log2(math.ceil(step_ms * 1000 * clock_mhz)) + 3)}
            | {"running": Out(1), "failed": Out(1)}
        )

    power: Any
    i2c: Any
    i: stream.Interface
    uptime: Signal
    running: Signal
    failed: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.bridge = bridge = self.bridge
        wiring.connect(m, bridge.pins, wiring.flipped(self.i2c))
        step, awake = self.uptime[-3:], Signal()
        with m.If(step[0]):
            m.d.sync += self.power.power_down.eq(0)
        with m.If(step[:2].all()):
            m.d.sync += self.power.reset_n.eq(1)
        with m.If(step[2]):
            m.d.sync += awake.eq(1)

        done, byte, valid = awake, self.i.payload.as_value(), self.i.valid & awake
        if self._script:
            m.submodules.player = player = ScriptPlayer(self._script, self._clock_mhz)
            done = player.done
            byte = Mux(done, byte, player.o.payload.as_value())
            valid = Mux(done, self.i.valid, player.o.valid)
            m.d.comb += [
                player.start.eq(awake),
                player.o.ready.eq(bridge.i.ready),
                player.data.eq(bridge.data),
                player.bus_failed.eq(bridge.failed),
                player.forget.eq(self.i.ready),
                self.failed.eq(player.failed),
            ]
        m.d.comb += [
            bridge.i.payload.eq(byte),
            bridge.i.valid.eq(valid),
            self.i.ready.eq(bridge.i.ready & done),
            self.running.eq(done & ~self.failed),
        ]
        return m
