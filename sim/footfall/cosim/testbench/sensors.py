"""cocotb models of the sensors, on the pins of a shell or of a port.

They follow the makers' drivers and documents, and take no constant from the gateware.
"""

from collections import deque
from collections.abc import Iterable
from itertools import cycle
from typing import Any, Literal

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import Event, FallingEdge, First, RisingEdge, Timer

from footfall.cosim.testbench.buses import I2cTarget
from footfall.events.arrays import Events


def _rows(events: Events) -> Iterable[tuple[int, int, int, int]]:
    return zip(*(getattr(events, name).tolist() for name in "txyp"), strict=True)


class AerSensor:
    """A DAVIS's bus. The address is wrong for `settle_ns` after each request, and after its end.

    `longest_wait_ns` is how long the sensor has had to wait for an acknowledgement.
    """

    def __init__(
        self, dut: Any, chip: Literal[240, 346] = 240, pins: str = "aer", *, settle_ns: int = 30
    ) -> None:
        self._data, self._req_n, self._ack_n = (
            dut[f"{pins}__{name}"] for name in ("data", "req_n", "ack_n")
        )
        self._chip, self._settle_ns = chip, settle_ns
        self._x_select = {240: 1 << 9, 346: 1 << 10}[chip]
        self._row: int | None = None
        self._data.value, self._req_n.value = 0, 1
        self.longest_wait_ns = 0.0

    async def play(self, events: Events, zero_ns: float) -> None:
        """Request each event at its time after `zero_ns`, or as soon after as the bus is free."""
        for t, x, y, p in _rows(events):
            # A DAVIS346 lies on its side: it has 346 rows.
            row, column = (x, y) if self._chip == 346 else (y, x)
            if row != self._row:
                self._row = row
                # In a row's address, the line below the top one means nothing.
                await self._handshake(row | self._x_select >> 1)
            if (wait_ns := round(zero_ns + 1000 * t - get_sim_time("ns"))) > 0:
                await Timer(wait_ns, "ns")
            await self._handshake(self._x_select | column << 1 | p)

    async def _handshake(self, address: int) -> None:
        asked_ns, wrong = get_sim_time("ns"), address ^ 2 * self._x_select - 1
        self._req_n.value, self._data.value = 0, wrong
        await Timer(self._settle_ns, "ns")
        self._data.value = address
        await FallingEdge(self._ack_n)
        self.longest_wait_ns = max(self.longest_wait_ns, get_sim_time("ns") - asked_ns)
        await Timer(3, "ns")
        self._req_n.value, self._data.value = 1, wrong
        await RisingEdge(self._ack_n)
        await Timer(3, "ns")


GENX320_SCRIPT = """\
check 0x0014 0x30602003 0x7fffffff
write 0x0064 0x03e8000a
write 0x7044 0
write 0x8000 0x6a1
write 0x9008 0x301 0x7f1
"""
"""The least that starts the model. A real sensor also needs its maker's tables."""

_IDENTITY, _INTERFACE, _FORMAT, _PORT, _SYNCS, _TIME_BASE = (
    0x14,
    0x64,
    0x7044,
    0x8000,
    0x8018,
    0x9008,
)
_AFTER_RESET = {_IDENTITY: 0xB060_2003, _FORMAT: 2, _TIME_BASE: 50 << 4 | 0b100}
_STARTED = {_INTERFACE: 0x03E8_000A, _FORMAT: 0, _PORT: 0x6A1, _TIME_BASE: 48 << 4 | 0b101}
_PORT_ON, _CLOCK_INVERTED, _CLOCK_GATED = 0x421, 0x800, 0x1000
_START_US = 100


class Genx320Sensor:
    """A GenX320 with a 24 MHz clock: its power-up, its registers and its parallel port.

    It answers on I2C only after the sequence of OpenMV's driver, in steps of `step_ms`: power-down,
    then reset, then a wait. It sends nothing until its `registers` start the port, which
    `GENX320_SCRIPT` does. If it is `started`, it needs neither, and a `gated` one stops its clock
    between lines.

    Data and HSYNC are right only within a quarter period of the edge on which the drivers take
    them. Lines are filled up with `filler` words, in turn.
    """

    LINE_WORDS = 256

    def __init__(
        self,
        dut: Any,
        pins: str = "genx320",
        *,
        pxclk_mhz: float = 48,
        step_ms: float = 10,
        started: bool = False,
        gated: bool = False,
        filler: Iterable[int] = (0xE000_0000,),
    ) -> None:
        self._pxclk, self._hsync, self._data = (
            dut[f"{pins}__{name}"] for name in ("pxclk", "hsync", "data")
        )
        self._quarter_ps, self._step_ms = round(250_000 / pxclk_mhz), step_ms
        self._clock = Clock(self._pxclk, 4 * self._quarter_ps, "ps", impl="gpi")
        self._half_period = Timer(2 * self._quarter_ps, "ps")
        self._filler, self._streaming, self._ticking = cycle(filler), Event(), False
        self._pxclk.value, self._hsync.value, self._data.value = 0, 1, 0
        self.registers: dict[int, int] = {}
        if hasattr(dut, "i2c__scl"):
            self.i2c = I2cTarget(dut, on_write=self._written)
            self.i2c.registers = self.registers
        if started:
            self.registers |= _AFTER_RESET | _STARTED
            self.registers[_PORT] |= _CLOCK_GATED * gated
            self._written()
        else:
            cocotb.start_soon(self._power(dut["power__power_down"], dut["power__reset_n"]))

    async def _power(self, power_down: Any, reset_n: Any) -> None:
        """Each state of the two pins counts once it has lasted a step, and only in this order."""
        order, passed = [(1, 0), (0, 0), (0, 1)], 0
        while True:
            self.i2c.answers = passed == len(order)
            if not self.i2c.answers:
                self.registers.clear()
                self.registers |= _AFTER_RESET
                self._written()
            state = (power_down.value == 1, reset_n.value == 1)
            passed = passed if state in order[max(passed - 1, 0) : passed + 1] else 0
            changes = [power_down.value_change, reset_n.value_change]
            if [state] == order[passed : passed + 1]:
                step = Timer(round(self._step_ms * 1e6), "ns")
                passed += await First(step, *changes) is step
            else:
                await First(*changes)

    def _written(self) -> None:
        value = self.registers.get
        parallel = value(_INTERFACE, 0) & 0xF == 0xA and value(_PORT, 0) & _PORT_ON == _PORT_ON
        if parallel and value(_TIME_BASE, 0) & 1:
            self._streaming.set()
        else:
            self._streaming.clear()

    async def play(self, events: Events, until_us: int, *, speed: float = 1) -> None:
        """Once the port is on, send the events as they fall due, and time up to `until_us`.

        Time counts from the first event, and runs `speed` times as fast as the simulation's.
        """
        if not self._streaming.is_set():
            await self._streaming.wait()
            await Timer(_START_US, "us")
        first_us, gated = int(events.t[0]), self.registers[_PORT] & _CLOCK_GATED
        queue = deque(self._words(events, range(first_us, until_us, round(16 * speed))))
        zero_us = get_sim_time("us") - first_us / speed

        def wait_us() -> float:
            return zero_us + queue[0][0] / speed - get_sim_time("us")

        while queue:
            await self.blank()
            if gated and wait_us() > 0:
                await Timer(int(wait_us() * 1000) + 1, "ns")
            for _ in range(self.LINE_WORDS):
                if queue and wait_us() <= 0:
                    await self.send(queue.popleft()[1])
                elif gated or not queue:
                    break
                else:
                    await self.send(next(self._filler).to_bytes(4, "little"))
        await self.blank()

    def _words(self, events: Events, times_us: Iterable[int]) -> list[tuple[int, bytes]]:
        """Each word's bytes, with the time at which it is due."""
        clocks_per_tick = self.registers[_TIME_BASE] >> 4 & 0x7F
        words, high = [], None
        for t, *event in sorted(
            [*_rows(events), *((t,) for t in times_us)], key=lambda row: row[0]
        ):
            ticks = t * 48 // clocks_per_tick
            if not event or ticks >> 6 != high:
                high = ticks >> 6
                words.append((t, 0x8 << 28 | high % (1 << 28)))
            if event:
                x, y, p = event
                words.append((t, p << 28 | ticks % 64 << 22 | x << 11 | y))
        # The format after reset is EVT2.1, whose words follow a mask.
        mask = (1).to_bytes(4, "little") if self.registers[_FORMAT] else b""
        return [(t, mask + word.to_bytes(4, "little")) for t, word in words]

    async def send(self, data: bytes, *, in_line: bool = True) -> None:
        """Bytes on the port. Calls must follow each other at once, unless `blank` comes between."""
        if not self._ticking:
            self._ticking = True
            self._clock.start(start_high=not self.registers[_PORT] & _CLOCK_INVERTED)
            await Timer(self._quarter_ps, "ps")
        hsync = in_line ^ self.registers.get(_SYNCS, 0) & 1
        for byte in data:
            self._data.value, self._hsync.value = byte, hsync
            await self._half_period
            self._data.value, self._hsync.value = byte ^ 0xFF, 1 - hsync
            await self._half_period

    async def blank(self) -> None:
        """The gap between lines, in which the bus holds what would be events if it were read.

        The model's clock rests until the next `send`, which a free-running sensor makes at once.
        """
        await self.send(bytes([0x01] * 3), in_line=False)
        self._hsync.value = self.registers.get(_SYNCS, 0) & 1
        self._clock.stop()
        self._ticking = False
