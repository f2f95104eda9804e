"""Everything on a board but its clock and pads: the core, the host link and a sensor port."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.core import Core
from footfall.gateware.counter.readout import READOUT_PINS, Readout
from footfall.gateware.link.blocks import BlockReceiver
from footfall.gateware.link.uart import UartReceiver, UartTransmitter
from footfall.gateware.ports.aer import AerPort, aer_pins
from footfall.gateware.ports.genx320 import (
    GENX320_PINS,
    POWER_PINS,
    POWER_STEP_MS,
    Genx320Control,
    Genx320Port,
)
from footfall.gateware.ports.i2c import I2C_PINS
from footfall.gateware.ports.weight_loader import FLASH_PINS, WeightLoader
from footfall.spec.wire.link import (
    AER_BUSES,
    SENSOR_SIZES,
    SHELL_WORD,
    STATUS_FIELDS,
    Sensor,
    ShellCommand,
)
from footfall.spec.wire.weight_image import WeightImage

_BLINK_MS = 125
"""The LEDs are on, and off, for between once and twice this."""


class Shell(wiring.Component):
    """Blocks of words come in on `rx`, and the core's packets leave on `tx`.

    A sensor feeds the core from reset, until the host shuts it out. The host's words go before the
    sensor's. A GenX320 is first powered up and played its `script`, which is a ROM's instructions.
    A core whose weights lie in flash gets them first, and gets no event if they are damaged.
    A counter also has the pins of its `readout`.

    Of the `leds`, the first starts on and changes with each packet, the second is `person`, and the
    third says that events have been dropped since the last RESET word. All blink together if the
    script or the weights have failed.
    """

    def __init__(
        self,
        core: Core,
        *,
        clock_mhz: float,
        bit_clocks: Fraction,
        buffer_bytes: int,
        sensor: Sensor = "none",
        queue_words: int = 256,
        script: Sequence[int] = (),
        power_step_ms: float = POWER_STEP_MS,
    ) -> None:
        self._core, self._clock_mhz, self._bit_clocks = core, clock_mhz, bit_clocks
        self._buffer_bytes, self._queue_words, self.sensor = buffer_bytes, queue_words, sensor
        self._script, self._power_step_ms = script, power_step_ms
        self.weights = WeightImage(core.flash_words) if len(core.flash_words) else None
        pins = {"rx": In(1, init=1), "tx": Out(1, init=1), "person": Out(1), "leds": Out(3)}
        if sensor in AER_BUSES:
            pins["aer"] = Out(aer_pins(AER_BUSES[sensor]))
        if sensor == "genx320":
            pins |= {"genx320": Out(GENX320_PINS), "power": Out(POWER_PINS), "i2c": Out(I2C_PINS)}
        if "counts" in core.signature.members:
            pins["readout"] = Out(READOUT_PINS)
        if self.weights:
            pins["flash"] = Out(FLASH_PINS)
        super().__init__(pins)

    rx: Signal
    tx: Signal
    person: Signal
    leds: Signal
    aer: Any
    genx320: Any
    power: Any
    i2c: Any
    flash: Any
    readout: Any

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.receiver = receiver = UartReceiver(self._bit_clocks)
        m.submodules.blocks = blocks = BlockReceiver(self._buffer_bytes)
        m.submodules.transmitter = transmitter = UartTransmitter(self._bit_clocks)
        wiring.connect(m, receiver.o, blocks.i)
        status: Any = Signal(data.StructLayout(STATUS_FIELDS))
        m.d.comb += [
            receiver.rx.eq(self.rx),
            self.tx.eq(transmitter.tx),
            transmitter.i.payload.eq(core.o.payload.data),
            transmitter.i.valid.eq(core.o.valid),
            core.o.ready.eq(transmitter.i.ready),
            status.next_block.eq(blocks.next_block),
            status.opened.eq(blocks.opened),
            status.sensor.eq(list(SENSOR_SIZES).index(self.sensor)),
            status.buffer_bytes.eq(self._buffer_bytes),
            core.shell.eq(status),
        ]
        # One counter times all that follows reset. Synthesis drops the bits that nothing reads.
        uptime = Signal(32, name="clocks_since_reset")
        m.d.sync += uptime.eq(uptime + 1)

        host, has_weights = self._load_weights(m, blocks.o, status, uptime)
        activity, overload = Signal(init=1), Signal()
        if self.sensor == "none":
            wiring.connect(m, host, core.i)
        else:
            drop = self._add_sensor(m, host, has_weights, status, uptime)
            with m.If(core.restart):
                m.d.sync += [core.dropped.eq(0), overload.eq(0)]
            with m.Elif(drop):
                m.d.sync += [core.dropped.eq(core.dropped + 1), overload.eq(1)]

        if (counts := getattr(core, "counts", None)) is not None:
            m.submodules.readout = readout = Readout(self._clock_mhz)
            wiring.connect(m, readout.pins, wiring.flipped(self.readout))
            m.d.comb += [readout.counts.eq(counts), readout.restart.eq(core.restart)]
        m.d.sync += self.person.eq(core.person)
        with m.If(core.o.valid & core.o.ready & core.o.payload.last):
            m.d.sync += activity.eq(~activity)
        blink = uptime[int(_BLINK_MS * 1000 * self._clock_mhz).bit_length()].replicate(3)
        failed = status.script_failed | status.weights_failed
        m.d.comb += self.leds.eq(Mux(failed, blink, Cat(activity, self.person, overload)))
        return m

    def _load_weights(
        self, m: Module, host: stream.Interface, status: Any, uptime: Signal
    ) -> tuple[stream.Interface, Any]:
        """The host's words as the weights allow them, and whether the core has its weights."""
        if not self.weights:
            return host, 1
        m.submodules.loader = loader = WeightLoader(self.weights, self._clock_mhz)
        wiring.connect(m, loader.pins, wiring.flipped(self.flash))
        allowed = stream.Signature(32).create()
        # Only events and time words have both of these bits low.
        is_control = host.payload[29:31].any()
        m.d.comb += [
            loader.uptime.eq(uptime),
            self._core.load.eq(loader.load),
            status.weights_failed.eq(loader.failed),
            allowed.payload.eq(host.payload),
            allowed.valid.eq(host.valid & loader.done & (is_control | ~loader.failed)),
            host.ready.eq(allowed.ready & loader.done),
        ]
        return allowed, loader.done & ~loader.failed

    def _add_sensor(
        self, m: Module, host: stream.Interface, may_run: Any, status: Any, uptime: Signal
    ) -> Value:
        """Gives a pulse for each event that is dropped."""
        core, for_shell = self._core, host.payload[28:] == SHELL_WORD
        command = host.payload[24:28]
        has_room, from_host = ~core.i.valid | core.i.ready, host.valid & ~for_shell
        m.d.comb += host.ready.eq(for_shell | has_room)

        port: AerPort | Genx320Port
        if self.sensor in AER_BUSES:
            port = AerPort(AER_BUSES[self.sensor], self._clock_mhz, self._queue_words)
            wiring.connect(m, port.pins, wiring.flipped(self.aer))
        else:
            port = Genx320Port(self._queue_words)
            wiring.connect(m, port.pins, wiring.flipped(self.genx320))
            control = Genx320Control(self._clock_mhz, self._script, self._power_step_ms)
            m.submodules.sensor_control = control
            wiring.connect(m, control.power, wiring.flipped(self.power))
            wiring.connect(m, control.i2c, wiring.flipped(self.i2c))
            may_run &= control.running
            m.d.comb += [
                control.uptime.eq(uptime),
                control.i.payload.eq(host.payload),
                status.i2c_data.eq(control.bridge.data),
                status.i2c_failed.eq(control.bridge.failed),
                status.script_failed.eq(control.failed),
            ]
            with m.If(for_shell & (command == ShellCommand.I2C)):
                m.d.comb += [control.i.valid.eq(host.valid), host.ready.eq(control.i.ready)]
        m.submodules.sensor = port

        live, admitted = Signal(init=1), Signal()
        word = Signal(32, reset_less=True)
        m.d.comb += [
            status.live.eq(live),
            admitted.eq(live & may_run),
            core.i.payload.eq(word),
            port.o.ready.eq(~admitted | has_room & ~from_host),
        ]
        with m.If(has_room):
            m.d.sync += [
                word.eq(Mux(from_host, host.payload, port.o.payload)),
                core.i.valid.eq(from_host | admitted & port.o.valid),
            ]
        # A stream that began while the core was busy would begin with drops.
        is_free = Signal()
        m.d.sync += is_free.eq(core.idle & ~core.i.valid & ~from_host)
        with m.If(for_shell & (command == ShellCommand.SOURCE)):
            m.d.comb += host.ready.eq(live | is_free)
            with m.If(host.valid & host.ready):
                m.d.sync += live.eq(host.payload[0])
        return port.drop & admitted
