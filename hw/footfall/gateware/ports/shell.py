"""Everything on a board but its clock and pads: the core, the host link and a sensor port."""

from fractions import Fraction
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.core import Core
from footfall.gateware.link.blocks import BlockReceiver
from footfall.gateware.link.uart import UartReceiver, UartTransmitter
from footfall.gateware.ports.aer import AER_PINS, AerPort
from footfall.gateware.ports.genx320 import GENX320_PINS, Genx320Port
from footfall.gateware.ports.i2c import I2C_PINS, I2cBridge
from footfall.spec.wire.link import SENSOR_SIZES, SHELL_WORD, STATUS_FIELDS, Sensor, ShellCommand

_SENSOR_PINS: dict[Sensor, dict[str, wiring.Member]] = {
    "none": {},
    "aer": {"aer": Out(AER_PINS)},
    "genx320": {"genx320": Out(GENX320_PINS), "i2c": Out(I2C_PINS)},
}


class Shell(wiring.Component):
    """Blocks of words come in on `rx`, and the core's packets leave on `tx`.

    A sensor feeds the core from reset, until the host shuts it out. The host's words go before the
    sensor's. `activity` starts high and changes with each packet. `overload` says that events have
    been dropped since the last RESET word.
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
    ) -> None:
        self._core, self._clock_mhz, self._bit_clocks = core, clock_mhz, bit_clocks
        self._buffer_bytes, self._queue_words, self.sensor = buffer_bytes, queue_words, sensor
        link = {"rx": In(1, init=1), "tx": Out(1, init=1)}
        lamps = {"person": Out(1), "activity": Out(1, init=1), "overload": Out(1)}
        super().__init__(link | lamps | _SENSOR_PINS[sensor])

    rx: Signal
    tx: Signal
    person: Signal
    activity: Signal
    overload: Signal
    aer: Any
    genx320: Any
    i2c: Any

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
        m.d.sync += self.person.eq(core.person)
        with m.If(core.o.valid & core.o.ready & core.o.payload.last):
            m.d.sync += self.activity.eq(~self.activity)

        if self.sensor == "none":
            wiring.connect(m, blocks.o, core.i)
        else:
            self._add_sensor(m, blocks.o, status)
        return m

    def _add_sensor(self, m: Module, host: stream.Interface, status: Any) -> None:
        core = self._core
        port: AerPort | Genx320Port
        if self.sensor == "aer":
            port = AerPort(self._clock_mhz, self._queue_words)
        else:
            port = Genx320Port(self._queue_words)
        m.submodules.sensor = port
        wiring.connect(m, port.pins, wiring.flipped(getattr(self, self.sensor)))

        live = Signal(init=1)
        m.d.comb += status.live.eq(live)
        with m.If(core.restart):
            m.d.sync += [core.dropped.eq(0), self.overload.eq(0)]
        with m.Elif(port.drop & live):
            m.d.sync += [core.dropped.eq(core.dropped + 1), self.overload.eq(1)]

        for_shell = host.payload[28:] == SHELL_WORD
        command = host.payload[24:28]
        word = Signal(32, reset_less=True)
        has_room = ~core.i.valid | core.i.ready
        from_host = host.valid & ~for_shell
        m.d.comb += [
            core.i.payload.eq(word),
            host.ready.eq(for_shell | has_room),
            port.o.ready.eq(~live | has_room & ~from_host),
        ]
        with m.If(has_room):
            m.d.sync += [
                word.eq(Mux(from_host, host.payload, port.o.payload)),
                core.i.valid.eq(from_host | live & port.o.valid),
            ]
        # A stream that began while the core was busy would begin with drops.
        is_free = Signal()
        m.d.sync += is_free.eq(core.idle & ~core.i.valid & ~from_host)
        with m.If(for_shell & (command == ShellCommand.SOURCE)):
            m.d.comb += host.ready.eq(live | is_free)
            with m.If(host.valid & host.ready):
                m.d.sync += live.eq(host.payload[0])

        if self.sensor == "genx320":
            m.submodules.bridge = bridge = I2cBridge(self._clock_mhz)
            wiring.connect(m, bridge.pins, wiring.flipped(self.i2c))
            m.d.comb += [
                bridge.i.payload.eq(host.payload),
                status.i2c_data.eq(bridge.data),
                status.i2c_failed.eq(bridge.failed),
            ]
            with m.If(for_shell & (command == ShellCommand.I2C)):
                m.d.comb += [bridge.i.valid.eq(host.valid), host.ready.eq(bridge.i.ready)]
