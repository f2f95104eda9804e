"""The rule that blanks a cell with a hot pixel in it. docs/front-end.md explains it.

A hot pixel fires again and again while the cells around it are still. A person's edge does not: it
crosses several cells at once. So the filters mark each event that repeats without its neighbours,
and the accumulator blanks a cell at which such an event meets a high count. That needs no memory of
its own and nothing learnt, so it holds from a recording's first window.
"""

import math
from enum import IntEnum

BURST_TICKS = 128
"""An event is a repeat if its cell fired less than this long before: about 8 ms."""

ACTIVE_NEIGHBOURS = 4
"""Fewer than half of the eight is too few. Each cell of a 2x2 block has three."""

MIN_HOT_COUNT, MAX_HOT_COUNT = 8, 128
SUSPECT_SHIFT = 2


class Verdict(IntEnum):
    """What the filters make of an event."""

    DROPPED = 0
    KEPT = 1
    SUSPECT = 2
    """A kept repeat, with too few neighbours active within `BURST_TICKS`.

    Its cell is hot if it has counted `hot_count << SUSPECT_SHIFT` events.
    """
    ALONE = 3
    """The same, within the correlation period too. Then `hot_count` events are enough."""


def hot_count_for(pixels: float, leniency: float = 1) -> int:
    """For a cell of so many pixels: a power of two, or 0 if the counters cannot reach it.

    A real edge leaves more events in a larger cell, so the count doubles as the pixels triple.
    """
    doublings = max(math.ceil(math.log(pixels / 6, 3)), 0) + round(math.log2(leniency))
    count = MIN_HOT_COUNT << doublings
    return count if count <= MAX_HOT_COUNT else 0
