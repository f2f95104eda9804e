"""A recording as the words that make the chip do what the golden model does."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import Evt2Encoder
from footfall.spec.front_end import FrontEnd
from footfall.spec.registers import configuration, register_values
from footfall.spec.settings import Settings
from footfall.spec.wire.words import TIME_BITS, Command, command, time_base, time_word

Words = NDArray[np.uint32]

_LONG_GAP_US = 1 << (TIME_BITS - 3)
"""Word times cannot tell a gap of hours from a wrap, so a new time base follows one."""


def setup_words(front_end: FrontEnd, settings: Settings, min_logit: int) -> Words:
    """Write every register, and begin a new stream."""
    words = configuration(register_values(front_end, settings, min_logit))
    return np.array([*words, command(Command.RESET)], np.uint32)


def replay_words(chunks: Iterable[Events], settings: Settings) -> Iterator[Words]:
    """The words of a whole recording, from its time base to the flush of its last window.

    A chunk's `until_us` becomes a time word, where it ends a window.
    """
    encoder = Evt2Encoder()
    base_us: int | None = None
    latest_us = last_event_us = 0
    for events in chunks:
        if base_us is None:
            if not len(events):
                continue
            base_us = latest_us = last_event_us = int(events.t[0])
            yield np.array(time_base(base_us), np.uint32)
        t = events.clock(latest_us)
        gaps = np.flatnonzero(np.diff(t, prepend=last_event_us) >= _LONG_GAP_US).tolist()
        for number, (first, stop) in enumerate(zip([0, *gaps], [*gaps, len(t)], strict=True)):
            if number:
                base_us += (int(t[first]) - base_us) // settings.stride_us * settings.stride_us
                mark = [time_word(0), command(Command.MARK)]
                yield np.array(time_base(base_us) + mark, np.uint32)
                encoder = Evt2Encoder()
            part = events[first:stop]
            yield encoder.feed(Events(t[first:stop] - base_us, part.x, part.y, part.p))
        if len(t):
            latest_us = last_event_us = int(t[-1])
        until_us = latest_us if events.until_us is None else events.until_us
        stride_start_us = until_us - (until_us - base_us) % settings.stride_us
        if stride_start_us > latest_us:
            # No window is open for longer, so a silence of hours needs no further time word.
            t_us = min(stride_start_us, last_event_us + settings.window_us)
            yield np.array([time_word(t_us - base_us)], np.uint32)
            encoder, latest_us = Evt2Encoder(), stride_start_us
    yield np.array([command(Command.FLUSH)], np.uint32)
