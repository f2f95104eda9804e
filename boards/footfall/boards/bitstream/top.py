"""A board's top level: the shell between its clock and its pads."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, Value, ValueLike
from amaranth.build import Attrs, Clock, Pins, Resource
from amaranth.lib import io

from footfall.boards.bitstream.clocks import Clocks
from footfall.boards.board import SENSOR_PIN_COUNTS, Board
from footfall.events.errors import InputError
from footfall.gateware.core import Core
from footfall.gateware.counter.readout import READOUT_PINS
from footfall.gateware.ports.genx320 import PXCLK_MHZ
from footfall.gateware.ports.shell import Shell
from footfall.spec.model import Design, Model
from footfall.spec.wire.link import AER_BUSES, BAUD, SENSOR_SIZES, Sensor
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
    """All that decides a bitstream. `defaults` are registers' values at power-up.

    `script` is a sensor's, as the instructions of its ROM.
    """

    board: Board
    model: Model
    design: Design
    sensor: Sensor = "none"
    script: tuple[int, ...] = ()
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
        if self.sensor == "davis346" and len(self.board.sensor_pins) < SENSOR_PIN_COUNTS[-1]:
            raise InputError(
                f"A DAVIS346 has a line D10, so the board {name} needs 15 sensor_pins."
            )
        if self.sensor == "genx320" and clock_mhz < PXCLK_MHZ / 2:
            raise InputError(f"The GenX320 port needs a clock of {PXCLK_MHZ / 2:g} MHz or more.")

    @property
    def key(self) -> str:
        """A name for the shell, without the work of elaborating it."""
        board, model = self.board, self.model
        sizes = (board.budget, board.buffer_bytes, board.queue_words, self.max_overlap)
        choices = (model.identity, model.front_end, self.design, self.sensor, self.defaults)
        return repr((source_digest(__name__), sizes, choices, self.script, self.baud))

    def shell(self, bit_clocks: Fraction | None = None, *, preloaded: bool = False) -> Shell:
        """The gateware. A simulation may shorten the bits on its serial line to `bit_clocks`.

        One that has no flash may also start with the weights `preloaded`.
        """
        board = self.board
        core = Core(
            self.model,
            self.design,
            board.budget,
            sensor=SENSOR_SIZES[self.sensor],
            max_overlap=self.max_overlap,
            defaults=self.defaults,
            preloaded=preloaded,
        )
        exact = Fraction(board.budget.clock_mhz * 1e6 / self.baud)
        return Shell(
            core,
            clock_mhz=board.budget.clock_mhz,
            bit_clocks=bit_clocks or exact.limit_denominator(16),
            buffer_bytes=board.buffer_bytes,
            sensor=self.sensor,
            queue_words=board.queue_words,
            script=self.script,
        )


class Top(Elaboratable):
    def __init__(self, target: Target) -> None:
        self._board, self.shell = target.board, target.shell()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        board, shell = self._board, self.shell
        drives_xclk = board.drives_xclk(shell.sensor)
        m.domains.sync = sync = ClockDomain()
        m.submodules.clocks = clocks = Clocks(board, sync, with_xclk=drives_xclk)
        m.submodules.shell = shell
        pads = _Pads(m, platform, board)

        uart = platform.request("uart", 0, dir="-")
        m.d.comb += shell.rx.eq(pads.buffer("i", uart.rx).i)
        m.d.comb += pads.buffer("o", uart.tx).o.eq(shell.tx)
        for led, lit in zip(board.leds, shell.leds, strict=False):
            m.d.comb += pads.buffer("o", platform.request(*led, dir="-")).o.eq(lit)
        if board.person_pin:
            pads.drive("person", board.person_pin, shell.person)
        for name in READOUT_PINS.members if "readout" in shell.signature.members else ():
            if pin := getattr(board, f"{name}_pin"):
                pads.drive(name, pin, getattr(shell.readout, name))
        for number, pin in enumerate(board.high_pins):
            pads.drive(f"high{number}", pin, 1)
        for number, pin in enumerate(board.pull_up_pins):
            pads.sense(f"pulled_up{number}", pin, pull_up=True)

        if shell.weights:
            self._connect_flash(m, pads, platform.request("spi_flash_1x", 0, dir="-"))
        if shell.sensor in AER_BUSES:
            self._connect_aer(m, pads)
        elif shell.sensor == "genx320":
            self._connect_genx320(m, pads)
        if drives_xclk:
            xclk, power_down, reset_n = board.sensor_pins[12:]
            pads.drive("sensor_xclk", xclk, clocks.xclk)
            pads.drive("sensor_pwdn", power_down, shell.power.power_down)
            pads.drive("sensor_reset_n", reset_n, shell.power.reset_n)
        return m

    def _connect_flash(self, m: Module, pads: "_Pads", port: Any) -> None:
        flash = self.shell.flash
        # Amaranth's resource is active high throughout, and inverts at the pads.
        levels = {"cs": ~flash.cs_n, "clk": flash.sck, "copi": flash.copi, "wp": 0, "hold": 0}
        for name, level in levels.items():
            if hasattr(port, name):
                m.d.comb += pads.buffer("o", getattr(port, name)).o.eq(level)
        m.d.comb += flash.cipo.eq(pads.buffer("i", port.cipo).i)

    def _connect_aer(self, m: Module, pads: "_Pads") -> None:
        aer, pins = self.shell.aer, self._board.sensor_pins
        lines = [*pins[:10], *pins[12:]][: len(aer.data)]
        m.d.comb += aer.data.eq(pads.bus("sensor_d", lines))
        m.d.comb += aer.req_n.eq(pads.sense("sensor_req", pins[10], pull_up=True))
        pads.drive("sensor_ack", pins[11], aer.ack_n)

    def _connect_genx320(self, m: Module, pads: "_Pads") -> None:
        port, i2c, board = self.shell.genx320, self.shell.i2c, self._board
        *lines, scl, sda, pxclk, hsync = board.sensor_pins[:12]
        is_global = [Attrs(GLOBAL=True)] * (pxclk in board.clock_pins)
        m.d.comb += [
            port.data.eq(pads.bus("sensor_d", lines)),
            port.pxclk.eq(pads.sense("sensor_pxclk", pxclk, Clock(PXCLK_MHZ * 1e6), *is_global)),
            port.hsync.eq(pads.sense("sensor_hsync", hsync)),
            i2c.scl.eq(pads.open_drain("sensor_scl", scl, i2c.pull_scl)),
            i2c.sda.eq(pads.open_drain("sensor_sda", sda, i2c.pull_sda)),
        ]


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

    def bus(self, name: str, pins: list[str]) -> Value:
        return Cat(self.sense(f"{name}{number}", pin) for number, pin in enumerate(pins))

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
