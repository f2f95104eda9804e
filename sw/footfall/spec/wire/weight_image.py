"""A network's weights as they lie in a board's flash, behind the bitstream.

The image is the weights' bits multiplied by a primitive polynomial. The chip divides by it again,
so one shift register both assembles the words and checks them: any damage stays in the register to
the end. It starts from the weights' CRC, so that another network's image fails too.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FLASH_OFFSET = 0x2_0000
"""The first 64 KiB erase block after the bitstream of an iCE40 UltraPlus."""

WORD_BITS, REGISTER_BITS = 16, 32

TAPS = (1, 2, 22, 32)
"""A bit in the flash is the weights' bit XOR those so many places before it."""


@dataclass(frozen=True, eq=False)
class WeightImage:
    words: NDArray[np.uint16]

    @property
    def first_state(self) -> int:
        # From zero, a flash of zeros would pass for any weights that end in zeros.
        return zlib.crc32(self._plain) or 1

    @property
    def last_state(self) -> int:
        return int.from_bytes((self.first_state.to_bytes(4) + self._plain)[-4:])

    def to_bytes(self) -> bytes:
        """Each word from its top bit."""
        plain = self._plain
        bits = coded = int.from_bytes(self.first_state.to_bytes(4) + plain)
        for tap in TAPS:
            coded ^= bits >> tap
        return coded.to_bytes(4 + len(plain))[4:]

    @property
    def _plain(self) -> bytes:
        return self.words.astype(">u2").tobytes()
