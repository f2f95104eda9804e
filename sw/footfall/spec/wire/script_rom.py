"""The instructions with which a board plays a sensor's register script from ROM."""

from enum import IntEnum

OPERAND_BITS = 12
INSTRUCTION_BITS = OPERAND_BITS + 2
MAX_WAIT_MS = (1 << OPERAND_BITS) - 1


class Opcode(IntEnum):
    """The top two bits of an instruction. `picked` is a byte, which all but PICK clear."""

    SEND = 0
    """Play the `I2cByte` in the operand, with `picked` ORed into its data."""
    PICK = 1
    """`picked` becomes a byte of the value last read, ANDed with the operand's low byte.

    Bits 9 and 8 say which byte, from the lowest.
    """
    CHECK = 2
    """Fail unless `picked` equals the operand."""
    WAIT = 3
    """Wait for at least so many milliseconds."""


def instruction(opcode: Opcode, operand: int) -> int:
    return opcode << OPERAND_BITS | operand
