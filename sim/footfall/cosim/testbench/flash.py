"""A cocotb model of a board's SPI flash, as an iCE40 leaves it after configuration."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, RisingEdge, Timer

_WAKE, _READ = 0xAB, 0x03
_WAKE_US, _CLOCK_TO_OUT_NS = 3, 30


class SpiFlash:
    """`contents` from address 0, and erased beyond. It ignores all but the command to wake, until
    that has had its time. Its output is wrong for a while after each falling edge, pads included.
    """

    def __init__(self, dut: Any, contents: bytes, pins: str = "flash") -> None:
        self._cs_n, self._sck, self._copi, self._cipo = (
            dut[f"{pins}__{name}"] for name in ("cs_n", "sck", "copi", "cipo")
        )
        self.contents = contents
        self._awake_us = float("inf")
        self._command: int | None = None
        self._cipo.value = 1
        cocotb.start_soon(self._serve())

    async def _serve(self) -> None:
        while True:
            await FallingEdge(self._cs_n)
            self._command = None
            transfer = cocotb.start_soon(self._transfer(get_sim_time("us") >= self._awake_us))
            await RisingEdge(self._cs_n)
            transfer.cancel()
            self._cipo.value = 1
            if self._command == _WAKE:
                self._awake_us = min(self._awake_us, get_sim_time("us") + _WAKE_US)

    async def _transfer(self, awake: bool) -> None:
        self._command = await self._take(8)
        if self._command == _READ and awake:
            falling, late = FallingEdge(self._sck), Timer(_CLOCK_TO_OUT_NS, "ns")
            for bit in self._bits_from(await self._take(24)):
                await falling
                self._cipo.value = 1 - bit
                await late
                self._cipo.value = bit

    async def _take(self, bits: int) -> int:
        value = 0
        for _ in range(bits):
            await RisingEdge(self._sck)
            value = value << 1 | int(self._copi.value)
        return value

    def _bits_from(self, start: int) -> Iterator[int]:
        for address in count(start):
            byte = self.contents[address] if address < len(self.contents) else 0xFF
            yield from (byte >> place & 1 for place in reversed(range(8)))
