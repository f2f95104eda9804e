"""The host link of a board: the blocks that go up it, and the words and status of its shell."""

from enum import IntEnum
from typing import Literal, NamedTuple

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.wire.packets import framed

BAUD = 3_000_000
"""The fastest rate that the USB bridges of all the boards share."""

XCLK_MHZ = 24
"""The clock that a board gives a GenX320. OpenMV's start-up tables are made for it."""

NUMBER_BITS = 6

Sensor = Literal["none", "aer", "genx320", "davis346"]

SENSOR_SIZES: dict[Sensor, Size] = {
    "none": Size(346, 260),
    "aer": Size(240, 180),
    "genx320": Size(320, 320),
    "davis346": Size(346, 260),
}
"""What a board expects at power-up. A sensor's place here is its code in the shell's status."""


class AerBus(NamedTuple):
    """A word-serial bus of `bits` lines. With the top one low, the bus holds a row from bit 0.

    With it high, the bus holds an event of that row: the column from bit 1, and the polarity in
    bit 0. If the sensor is `transposed`, its rows are the picture's x.
    """

    bits: int
    transposed: bool


AER_BUSES: dict[Sensor, AerBus] = {"aer": AerBus(10, False), "davis346": AerBus(11, True)}


class BlockKind(IntEnum):
    """The top two bits of a block's first byte. The rest is its number."""

    PROBE = 0
    """Always taken."""
    OPEN = 1
    """Always taken. The next numbered block is number 0."""
    NUMBERED = 2
    """Taken only in its turn, so that the host may send it again when in doubt."""


def block(kind: BlockKind, number: int, words: bytes) -> bytes:
    """Little-endian words as the link carries them. A board takes a block whole or not at all."""
    return framed(bytes([kind << NUMBER_BITS | number % (1 << NUMBER_BITS)]) + words)


SHELL_WORD = 0xB
"""The type of the words that the shell takes for itself."""


class ShellCommand(IntEnum):
    """Bits 27 to 24 of a shell word."""

    SOURCE = 0
    I2C = 1


def source(*, live: bool) -> int:
    """Let the sensor's events through to the core, or shut them out."""
    return SHELL_WORD << 28 | ShellCommand.SOURCE << 24 | live


class I2cByte(NamedTuple):
    """A byte on the I2C bus, with a start condition before it or a stop after it.

    `first` clears the bridge's failure flag. A byte that is read is acknowledged unless `stop`.
    """

    data: int = 0xFF
    first: bool = False
    start: bool = False
    read: bool = False
    stop: bool = False

    @property
    def bits(self) -> int:
        return self.data | sum(flag << bit for bit, flag in enumerate(self[1:], 8))

    @property
    def word(self) -> int:
        return SHELL_WORD << 28 | ShellCommand.I2C << 24 | self.bits


STATUS_FIELDS = {
    "next_block": NUMBER_BITS,
    "opened": 2,
    "sensor": 4,
    "live": 1,
    "script_failed": 1,
    "i2c_failed": 1,
    "weights_failed": 1,
    "buffer_bytes": 16,
    "i2c_data": 32,
}
"""The 64 bits that the shell adds to a status packet, from the lowest."""


def status_fields(shell: int) -> dict[str, int]:
    fields = {}
    for name, bits in STATUS_FIELDS.items():
        shell, fields[name] = divmod(shell, 1 << bits)
    return fields


def sensor_size(sensor: Sensor) -> Size:
    if sensor not in SENSOR_SIZES:
        raise InputError(f"--sensor takes {', '.join(SENSOR_SIZES)}, not {sensor}.")
    return SENSOR_SIZES[sensor]
