"""A board's serial port, and the virtual board behind one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Self

import serial
from serial.tools.list_ports import comports

from footfall.events.errors import CheckFailedError, InputError
from footfall.spec.wire.link import BAUD

if TYPE_CHECKING:
    from footfall.boards.bitstream.top import Target

_LONGEST_PACKET_BITS = 400_000


def serial_ports() -> dict[str, str]:
    """This computer's USB serial ports, each with its description."""
    return {port.device: port.description for port in sorted(comports()) if port.vid is not None}


class SerialPort:
    """A `link.Port` on pyserial."""

    def __init__(self, device: str, baud: int = BAUD, *, wait_s: float = 0.02) -> None:
        if baud <= 0:
            raise InputError(f"--baud takes a positive rate, not {baud}.")
        self.name = device
        self.retry_s = 0.2
        self.patience_s = 3 + _LONGEST_PACKET_BITS / baud
        try:
            self._serial = serial.Serial(
                device, baud, timeout=wait_s, write_timeout=10 * self.patience_s, exclusive=True
            )
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(f"{device}: {_why_not_open(error)}") from error
        # An FTDI bridge otherwise keeps each short answer back for 16 ms. Not all ports can.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)

    def write(self, data: bytes) -> None:
        with self._connected():
            self._serial.write(data)

    def read(self) -> bytes:
        with self._connected():
            return self._serial.read(self._serial.in_waiting or 1)

    def now(self) -> float:
        return time.monotonic()

    def close(self) -> None:
        self._serial.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CheckFailedError(
                f"{self.name}: the board was disconnected. Check its cable."
            ) from error


class VirtualPort(SerialPort):
    """A target's gateware under Verilator, on the far side of a pseudo-terminal.

    It runs while the host reads, and its time is that of a 10 MHz clock. A bit on its serial line
    lasts two clocks, which is as short as the gateware allows.
    """

    BIT_CLOCKS = 2
    _SLICE_CYCLES = 8192
    _PIECE_BYTES = 512

    def __init__(self, target: "Target") -> None:
        from footfall.cosim.virtual_board import VirtualBoard

        if not hasattr(os, "openpty"):
            raise InputError("--port sim needs pseudo-terminals, which this system lacks. Use WSL.")
        shell = partial(target.shell, Fraction(self.BIT_CLOCKS), preloaded=True)
        self.board = VirtualBoard(shell, self.BIT_CLOCKS, key=target.key)
        self._far, self._near = os.openpty()
        super().__init__(os.ttyname(self._near), wait_s=0)
        self.name = "sim"

    def write(self, data: bytes) -> None:
        # A terminal's buffer is small, and nobody else empties it.
        for start in range(0, len(data), self._PIECE_BYTES):
            piece = data[start : start + self._PIECE_BYTES]
            super().write(piece)
            waiting = len(piece)
            while waiting:
                self.board.receive(arrived := os.read(self._far, waiting))
                waiting -= len(arrived)

    def read(self) -> bytes:
        os.write(self._far, self.board.run(self._SLICE_CYCLES))
        return super().read()

    def now(self) -> float:
        return self.board.cycle / 10e6

    def close(self) -> None:
        super().close()
        os.close(self._far)
        os.close(self._near)
        self.board.close()


def _why_not_open(error: Exception) -> str:
    if isinstance(cause := error.__context__, PermissionError):
        return "you may not open this port. On Linux, join the group 'dialout' and log in again."
    if isinstance(cause, BlockingIOError):
        return "another program has this port open. Close it first."
    reason = "there is no such port" if isinstance(cause, FileNotFoundError) else error
    ports = ", ".join(serial_ports()) or "none"
    return f"{reason}. The USB serial ports here: {ports}. `--port sim` is a virtual board."
