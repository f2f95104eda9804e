"""A board's top level: the shell between its clock and its pads."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, Value, ValueLike
from amaranth.build import Attrs, Clock, Pins, Resource
from amaranth.lib import io

from footfall.boards.bitstream.clocks import Clocks
from footfall.boards.board import Board
from footfall.events.errors import InputError
from footfall.gateware.core import Core
from footfall.gateware.ports.genx320 import PXCLK_MHZ
from footfall.gateware.ports.shell import Shell
from footfall.spec.model import Design, Model
from footfall.spec.wire.link import BAUD, SENSOR_SIZES, Sensor
from footfall.system.digests import source_digest

_LEVELS = {
    "ice40": Attrs(IO_STANDARD="SB_LVCMOS"),
    "ecp5": Attrs(IO_TYPE="LVCMOS33"),
    "gowin": Attrs(IO_TYPE="LVCMOS33"),
}
_PULL_UPS = {"ice40": Attrs(PULLUP=1), "ecp5": Attrs(PULLMODE="UP"), "gowin": Attrs(PULL_MODE="UP")}
_LEAST_BIT_CLOCKS = 6


@dataclass(frozen=True, kw_only=True)
class Target:
    """All that decides a bitstream. `defaults` are registers' values at power-up."""

    board: Board
    model: Model
    design: Design
    sensor: Sensor = "none"
    defaults: dict[str, int] | None = None
    baud: int = BAUD
    max_overlap: int = 1

    def __post_init__(self) -> None:
        name, clock_mhz = self.board.name, self.board.budget.clock_mhz
        fastest = int(clock_mhz * 1e6 / _LEAST_BIT_CLOCKS)
        if not 9600 <= self.baud <= fastest:
            raise InputError(f"--baud takes 9600 to {fastest} on {name}, not {self.baud}.")
        if self.sensor != "none" and not self.board.sensor_pins:
            raise InputError(
                f"The board {name} has no sensor_pins. Give it some, or drop --sensor."
            )
        if self.sensor == "genx320" and clock_mhz < PXCLK_MHZ / 2:
            raise InputError(f"The GenX320 port needs a clock of {PXCLK_MHZ / 2:g} MHz or more.")

    @property
    def key(self) -> str:
        """A name for the shell, without the work of elaborating it."""
        board, model = self.board, self.model
        sizes = (board.budget, board.buffer_bytes, board.queue_words, self.max_overlap)
        choices = (model.identity, model.front_end, self.design, self.sensor, self.defaults)
        return repr((source_digest(__name__), sizes, choices, self.baud))

    def shell(self, bit_clocks: Fraction | None = None) -> Shell:
        """The gateware. A simulation may shorten the bits on its serial line to `bit_clocks`."""
        board = self.board
        core = Core(
            self.model,
            self.design,
            board.budget,
            sensor=SENSOR_SIZES[self.sensor],
            max_overlap=self.max_overlap,
            defaults=self.defaults,
        )
        exact = Fraction(board.budget.clock_mhz * 1e6 / self.baud)
        return Shell(
            core,
            clock_mhz=board.budget.clock_mhz,
            bit_clocks=bit_clocks or exact.limit_denominator(16),
            buffer_bytes=board.buffer_bytes,
            sensor=self.sensor,
            queue_words=board.queue_words,
        )


class Top(Elaboratable):
    def __init__(self, target: Target) -> None:
        self._target = target

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        board = self._target.board
        m.domains.sync = sync = ClockDomain()
        m.submodules.clocks = Clocks(board, sync)
        m.submodules.shell = shell = self._target.shell()
        pads = _Pads(m, platform, board)

        uart = platform.request("uart", 0, dir="-")
        m.d.comb += shell.rx.eq(pads.buffer("i", uart.rx).i)
        m.d.comb += pads.buffer("o", uart.tx).o.eq(shell.tx)
        lamps = (shell.activity, shell.person, shell.overload)
        for led, lamp in zip(board.leds, lamps, strict=False):
            m.d.comb += pads.buffer("o", platform.request(*led, dir="-")).o.eq(lamp)
        if board.person_pin:
            pads.drive("person", board.person_pin, shell.person)
        for number, pin in enumerate(board.high_pins):
            pads.drive(f"high{number}", pin, 1)

        if shell.sensor != "none":
            *data, strobe, answer = board.sensor_pins
            bus = [pads.sense(f"sensor_d{n}", pin) for n, pin in enumerate(data[:8])]
        if shell.sensor == "aer":
            bus += [pads.sense(f"sensor_d{n}", data[n]) for n in (8, 9)]
            m.d.comb += shell.aer.data.eq(Cat(bus))
            m.d.comb += shell.aer.req_n.eq(pads.sense("sensor_req", strobe, pull_up=True))
            pads.drive("sensor_ack", answer, shell.aer.ack_n)
        elif shell.sensor == "genx320":
            m.d.comb += [
                shell.genx320.data.eq(Cat(bus)),
                shell.genx320.pxclk.eq(pads.sense("pxclk", strobe, Clock(PXCLK_MHZ * 1e6))),
                shell.genx320.hsync.eq(pads.sense("sensor_hsync", answer)),
                shell.i2c.scl.eq(pads.open_drain("sensor_scl", data[8], shell.i2c.pull_scl)),
                shell.i2c.sda.eq(pads.open_drain("sensor_sda", data[9], shell.i2c.pull_sda)),
            ]
        return m


class _Pads:
    """Pins by their names on the package, at 3.3 V."""

    def __init__(self, m: Module, platform: Any, board: Board) -> None:
        self._m, self._platform, self._family = m, platform, board.budget.family

    def buffer(self, direction: str, port: Any) -> io.Buffer:
        buffer = io.Buffer(io.Direction(direction), port)
        self._m.submodules += buffer
        return buffer

    def sense(self, name: str, pin: str, *more: Any, pull_up: bool = False) -> Value:
        return self._pad(name, pin, "i", *more, pull_up=pull_up).i

    def drive(self, name: str, pin: str, value: ValueLike) -> None:
        self._m.d.comb += self._pad(name, pin, "o").o.eq(value)

    def open_drain(self, name: str, pin: str, pull_low: Value) -> Value:
        buffer = self._pad(name, pin, "io", pull_up=True)
        self._m.d.comb += buffer.oe.eq(pull_low)
        return buffer.i

    def _pad(self, name: str, pin: str, way: str, *more: Any, pull_up: bool = False) -> io.Buffer:
        attributes = [_LEVELS[self._family], *[_PULL_UPS[self._family]] * pull_up]
        self._platform.add_resources([Resource(name, 0, Pins(pin, dir=way), *more, *attributes)])
        return self.buffer(way, self._platform.request(name, 0, dir="-"))
