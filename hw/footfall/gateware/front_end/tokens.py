"""What flows from the windower to the accumulator."""

from amaranth.lib import data, enum

from footfall.spec.front_end import STAMP_BITS
from footfall.spec.hot_cells import Verdict


class TokenKind(enum.Enum, shape=2):
    EVENT = 0
    CLOSE = 1
    """The oldest open window ends."""
    DISCARD = 2
    """As CLOSE, for a window that began before the first event."""
    SILENCE = 3
    """The filters' clock jumps, after a whole window without an event."""


TOKEN = data.StructLayout(
    {
        "kind": TokenKind,
        "tick": STAMP_BITS,
        "x": 11,
        "y": 11,
        "p": 1,
        "verdict": range(len(Verdict)),
    }
)
"""`tick` is the low bits of the filters' clock: an event's own, or the next stride's first.

Only the filters give an event its `verdict`.
"""
