"""The share of events that labels cover, which tells one reading of the labels from another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.recording import Recording

SAMPLE_US = 40_000
"""The length of a labelled window, unless a frame rate says otherwise."""

_WINDOWS_TO_TRY = 32


def coverage(readings: Sequence[NDArray[Any]], recording: Recording) -> NDArray[np.float64]:
    """For each array of `LABEL` boxes, the share of events that lie in one, over some windows."""
    windows = []
    for number, boxes in enumerate(readings):
        ends = np.unique(boxes["t"])
        some = ends[:: len(ends) // _WINDOWS_TO_TRY + 1].tolist()
        windows += [(end_us, number, boxes[boxes["t"] == end_us]) for end_us in some]
    inside, total = np.zeros(len(readings)), np.ones(len(readings))
    for chunk in filter(len, recording.chunks()):
        first_us, last_us = int(chunk.t[0]), int(chunk.t[-1])
        if not (windows := [window for window in windows if window[0] > first_us]):
            break
        for end_us, number, boxes in windows:
            if end_us - SAMPLE_US <= last_us:
                events = chunk[slice(*chunk.t.searchsorted([end_us - SAMPLE_US, end_us]))]
                x, y = events.x[:, None] - boxes["x"], events.y[:, None] - boxes["y"]
                within = (x >= 0) & (x < boxes["w"]) & (y >= 0) & (y < boxes["h"])
                inside[number] += within.any(axis=1).sum()
                total[number] += len(events)
    return inside / total
