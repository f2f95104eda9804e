"""cocotb models of what hangs on a shell's other pins: the host's serial port and an I2C target."""

import logging
from collections.abc import Callable
from typing import Any

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.task import resume
from cocotb.triggers import First, Timer
from cocotbext.uart import UartSink, UartSource


class PinPort:
    """A serial port on `rx` and `tx`, for host code that runs under `cocotb.task.bridge`."""

    name = "pins"

    def __init__(self, dut: Any, baud: float) -> None:
        self.source, self.sink = UartSource(dut.rx, baud), UartSink(dut.tx, baud)
        for end in (self.source, self.sink):
            end.log.setLevel(logging.WARNING)
        self._byte_s, self._now_s = 10 / baud, 0.0
        self.retry_s, self.patience_s = 1000 * self._byte_s, 10_000 * self._byte_s

    @resume
    async def write(self, data: bytes) -> None:
        self.source.write_nowait(data)

    @resume
    async def read(self) -> bytes:
        await Timer(round(16e9 * self._byte_s), "ns")
        self._now_s = get_sim_time("sec")
        return bytes(self.sink.read_nowait())

    def now(self) -> float:
        return self._now_s


class I2cTarget:
    """`registers` of 32 bits at 16-bit addresses, as in a GenX320, and the bus's pull-ups.

    After each byte it holds the clock low for `stretch_ns`. `shortest_ns` has the least time that
    the clock has been high and low, and `stops` counts the stop conditions. It is deaf unless it
    `answers`, and calls `on_write` after each write.
    """

    def __init__(
        self,
        dut: Any,
        pins: str = "i2c",
        *,
        address: int = 0x3C,
        stretch_ns: int = 0,
        on_write: Callable[[], None] = lambda: None,
    ) -> None:
        self.answers, self._on_write = True, on_write
        self._pins = {
            name: dut[f"{pins}__{name}"] for name in ("scl", "sda", "pull_scl", "pull_sda")
        }
        self._address, self.stretch_ns = address, stretch_ns
        self.registers: dict[int, int] = {}
        self.shortest_ns, self.stops = {0: float("inf"), 1: float("inf")}, 0
        self._scl = self._sda = self._my_scl = self._my_sda = 1
        self._edge_ns = -float("inf")
        self._bits: list[int] = []
        self._received: list[int] | None = None
        self._answer: list[int] = []
        self._pointer = 0
        self._pins["scl"].value = self._pins["sda"].value = 1
        cocotb.start_soon(self._watch())

    async def _watch(self) -> None:
        while True:
            await First(self._pins["pull_scl"].value_change, self._pins["pull_sda"].value_change)
            self._settle()

    async def _stretch(self) -> None:
        await Timer(self.stretch_ns, "ns")
        self._my_scl = 1
        self._settle()

    def _settle(self) -> None:
        scl = self._my_scl & (self._pins["pull_scl"].value != 1)
        released = self._pins["pull_sda"].value != 1
        if scl != self._scl:
            now_ns = get_sim_time("ns")
            self.shortest_ns[self._scl] = min(self.shortest_ns[self._scl], now_ns - self._edge_ns)
            self._edge_ns = now_ns
            if scl:
                self._bits.append(self._sda)
            elif self._received is not None:
                self._next_bit(self._received)
        elif scl and self._my_sda & released != self._sda:
            assert not self._answer, "a read ended without a refusal to acknowledge"
            self._bits, self._received = [], None if released else []
            self.stops += released
        self._scl, self._sda = scl, self._my_sda & released
        self._pins["scl"].value, self._pins["sda"].value = self._scl, self._sda

    def _next_bit(self, received: list[int]) -> None:
        reading = bool(received and received[0] & 1)
        self._my_sda = 1
        if len(self._bits) == 8 and not reading:
            received.append(sum(bit << 7 - n for n, bit in enumerate(self._bits)))
            self._take(received)
        elif len(self._bits) == 9:
            if self._bits[-1]:
                self._received, self._answer = None, []
            self._bits = []
            if self.stretch_ns:
                self._my_scl = 0
                cocotb.start_soon(self._stretch())
        if reading and self._received and len(self._bits) < 8:
            self._my_sda = self._answer.pop(0)

    def _take(self, received: list[int]) -> None:
        if received[0] >> 1 != self._address or not self.answers:
            self._received = None
            return
        self._my_sda = 0
        if received[0] & 1:
            value = self.registers.get(self._pointer, 0)
            self._answer = [value >> bit & 1 for bit in reversed(range(32))]
        elif len(received) == 3:
            self._pointer = int.from_bytes(bytes(received[1:]))
        elif len(received) == 7:
            self.registers[self._pointer] = int.from_bytes(bytes(received[3:]))
            self._on_write()
