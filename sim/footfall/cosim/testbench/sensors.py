"""cocotb models of the sensors, on the pins of a shell or of a port."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, RisingEdge, Timer

from footfall.events.arrays import Events
from footfall.spec.wire.words import TIME_BITS, TIME_LOW_BITS, WordType


def _rows(events: Events) -> Iterable[tuple[int, int, int, int]]:
    return zip(*(getattr(events, name).tolist() for name in "txyp"), strict=True)


class AerSensor:
    """A DAVIS240's bus. The address is wrong for `settle_ns` after each request, and after its end.

    `longest_wait_ns` is how long the sensor has had to wait for an acknowledgement.
    """

    def __init__(self, dut: Any, pins: str = "aer", *, settle_ns: int = 30) -> None:
        self._data, self._req_n, self._ack_n = (
            dut[f"{pins}__{name}"] for name in ("data", "req_n", "ack_n")
        )
        self._settle_ns = settle_ns
        self._row: int | None = None
        self._data.value, self._req_n.value = 0, 1
        self.longest_wait_ns = 0.0

    async def play(self, events: Events, zero_ns: float) -> None:
        """Request each event at its time after `zero_ns`, or as soon after as the bus is free."""
        for t, x, y, p in _rows(events):
            if y != self._row:
                self._row = y
                await self._handshake(y)
            if (wait_ns := round(zero_ns + 1000 * t - get_sim_time("ns"))) > 0:
                await Timer(wait_ns, "ns")
            await self._handshake(1 << 9 | x << 1 | p)

    async def _handshake(self, address: int) -> None:
        asked_ns = get_sim_time("ns")
        self._req_n.value, self._data.value = 0, address ^ 0x3FF
        await Timer(self._settle_ns, "ns")
        self._data.value = address
        await FallingEdge(self._ack_n)
        self.longest_wait_ns = max(self.longest_wait_ns, get_sim_time("ns") - asked_ns)
        await Timer(3, "ns")
        self._req_n.value, self._data.value = 1, address ^ 0x3FF
        await RisingEdge(self._ack_n)
        await Timer(3, "ns")


class Genx320Sensor:
    """A GenX320's parallel port: lines of EVT2 words, with a time word every 16 us.

    When no word is due, a free-running sensor sends `filler` words in turn. A `gated` one ends its
    line and stops its clock.
    """

    LINE_WORDS = 256

    def __init__(
        self,
        dut: Any,
        pins: str = "genx320",
        *,
        pxclk_mhz: float = 48,
        gated: bool = False,
        filler: Iterable[int] = (0xE000_0000,),
    ) -> None:
        self._pxclk, self._hsync, self._data = (
            dut[f"{pins}__{name}"] for name in ("pxclk", "hsync", "data")
        )
        self._half_period = Timer(round(500_000 / pxclk_mhz), "ps")
        self._gated, self._filler = gated, deque(filler)
        self._pxclk.value = self._hsync.value = self._data.value = 0

    async def play(self, events: Events, until_us: int) -> None:
        """Send the events as they fall due, counting from the first, and time up to `until_us`."""
        first_us = int(events.t[0])
        times = range(first_us // 16 * 16, until_us, 16)
        high_mask = (1 << TIME_BITS - TIME_LOW_BITS) - 1
        words = [(t, WordType.TIME_HIGH << 28 | t >> TIME_LOW_BITS & high_mask) for t in times]
        words += [(t, p << 28 | t % 64 << 22 | x << 11 | y) for t, x, y, p in _rows(events)]
        queue = deque(sorted(words, key=lambda timed: timed[0]))
        zero_us = get_sim_time("us") - first_us
        while queue:
            await self.blank()
            if self._gated and (wait_us := zero_us + queue[0][0] - get_sim_time("us")) > 0:
                await Timer(int(wait_us * 1000) + 1, "ns")
            for _ in range(self.LINE_WORDS):
                if queue and zero_us + queue[0][0] <= get_sim_time("us"):
                    await self.send(queue.popleft()[1].to_bytes(4, "little"))
                elif self._gated or not queue:
                    break
                else:
                    self._filler.rotate()
                    await self.send(self._filler[0].to_bytes(4, "little"))
        await self.blank()

    async def send(self, data: bytes, *, hsync: bool = True) -> None:
        """Bytes that change on the clock's falling edge."""
        self._hsync.value = int(hsync)
        for byte in data:
            self._pxclk.value, self._data.value = 0, byte
            await self._half_period
            self._pxclk.value = 1
            await self._half_period

    async def blank(self) -> None:
        """The gap between lines, in which the bus holds what would be events if it were read."""
        await self.send(bytes([0x01] * (1 if self._gated else 7)), hsync=False)
