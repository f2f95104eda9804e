"""The chip's input: 32-bit EVT2 words, and control words, which no sensor port lets through."""

from enum import IntEnum

TIME_BITS = 34
TIME_LOW_BITS = 6

MAX_STEP_BACK_BITS = 20
"""Time that steps back by up to 2**20 us stands still. A longer step is a wrap, and goes on."""

REGISTER_VALUE_BITS = 22


class WordType(IntEnum):
    """Bits 31 to 28 of a word. The core skips the other types."""

    OFF = 0x0
    ON = 0x1
    TIME_HIGH = 0x8
    CONFIGURE = 0xC
    COMMAND = 0xD


class Command(IntEnum):
    """Bits 27 to 24 of a command word."""

    FLUSH = 0
    """Close the open windows. The next event starts a new series of them."""
    RESET = 1
    """Flush, then zero the sequence number, the counters and the time base."""
    TIME_BASE = 2
    """Flush, shift bits 15 to 0 into the time base from below, and count word times from it."""
    MARK = 3
    """After a flush and a time word: a stride begins at that time, with or without an event."""
    STATUS = 4
    """After the results of the windows closed so far, send a status with bits 7 to 0 as its tag."""


def command(what: Command, value: int = 0) -> int:
    return WordType.COMMAND << 28 | what << 24 | value


def configure(address: int, value: int) -> int:
    """Flush, then write a register."""
    mask = (1 << REGISTER_VALUE_BITS) - 1
    return WordType.CONFIGURE << 28 | address << REGISTER_VALUE_BITS | value & mask


def time_word(t_us: int) -> int:
    """The first that is not before `t_us`."""
    return WordType.TIME_HIGH << 28 | -(-t_us >> TIME_LOW_BITS) % (1 << 28)


def time_base(t_us: int) -> list[int]:
    """The words after which a word time of 0 means `t_us`."""
    return [command(Command.TIME_BASE, t_us >> shift & 0xFFFF) for shift in (48, 32, 16, 0)]
