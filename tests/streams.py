"""Awkward event streams on a small sensor, for the front end's tests."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from benchmarks.streams import with_hot_pixels
from footfall.events.arrays import Events, Size
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.wire.code_table import CodeTable
from tests.graphs import random_model

SENSOR = Size(31, 22)
FRONT_END = FrontEnd(grid=Size(14, 10), window_us=2000)
_DEFAULT_RULES = {"neighbours": 3, "quiet_events": 70, "hot_count": 8}


def settings(view=SENSOR, front_end=FRONT_END, **overrides):
    defaults = {"refractory_us": 64, "correlation_us": 500, "neighbours": 2}
    return Settings.of(front_end, view, **(defaults | overrides))


def model(front_end=FRONT_END):
    """A model whose network does not matter."""
    return replace(random_model(0), front_end=front_end, table=CodeTable.plain(front_end.frame))


def scattered(seed, count=300, span_us=7000, start_us=12_345, size=SENSOR):
    rng = np.random.default_rng(seed)
    t = start_us + np.sort(rng.integers(0, span_us, count))
    x, y = (rng.integers(0, side, count) for side in size)
    return Events.of(t, x, y, rng.integers(0, 2, count))


def _at(events, x, y):
    return Events.of(events.t, x, y, events.p)


def _shifted(events, offsets):
    return Events.of(events.t + offsets, events.x, events.y, events.p)


def in_real_time(events, step_us):
    """A chunk for each `step_us` that says how far time has got, until after the last event."""
    edges = np.arange(events.t[0] - step_us, events.t[-1] + 20_000, step_us).tolist()
    cuts = np.searchsorted(events.t, edges).tolist()
    parts = [events[start:stop] for start, stop in pairwise(cuts)]
    return [replace(part, until_us=t_us) for part, t_us in zip(parts, edges[1:], strict=True)]


def awkward():
    """Streams by name, each with the settings that it needs."""
    base, rng = scattered(1), np.random.default_rng(2)
    count, (width, height) = len(base), SENSOR
    unfiltered = settings(refractory_us=0, neighbours=0)
    edge = _at(base, rng.choice([0, 2, width - 3, width - 1], count), rng.choice([0, 2, 21], count))
    y, x = np.divmod(np.arange(2 * width * height) // 2, width)
    full = Events.of(np.arange(len(x)) // 2, x, y, np.arange(len(x)) % 2)
    crowded = scattered(3, count=700, span_us=1500)
    gaps = np.repeat([0, 9_000, 140_000, 2**33, 2**33 + 10**15], count // 5)
    # Some strides have exactly this many isolated events, some more and some fewer.
    on_the_edge = settings(window_us=20_000, correlation_us=9000, neighbours=3, quiet_events=44)
    pixels = [(3, 3), (3, 5), (12, 10), (20, 15), (22, 15), (28, 3)]
    hot = with_hot_pixels(scattered(8, 260, 62_000), pixels, 2200)
    return {
        "scattered": (base, settings()),
        "one pixel": (_at(base, np.full(count, 9), np.full(count, 9)), settings(neighbours=0)),
        "neighbours": (_at(base, base.x % 5 + 9, base.y % 5 + 9), settings(neighbours=3)),
        "neighbours unfiltered": (_at(base, base.x % 4 + 9, base.y % 4 + 9), unfiltered),
        "quiet and noisy": (scattered(7, 400, 140_000), on_the_edge),
        "borders": (edge, settings(neighbours=1)),
        "saturation": (
            _at(crowded, crowded.x % 2, crowded.y % 2),
            replace(unfiltered, count_shift=2),
        ),
        "full frame": (full, unfiltered),
        "empty frame": (base, settings(neighbours=8, correlation_us=0)),
        "steps back": (_shifted(base, rng.integers(-300, 0, count)), settings()),
        "silences": (_shifted(base, gaps), settings(correlation_us=131_000)),
        "noisy, then silent": (_shifted(base, gaps), settings(neighbours=3, quiet_events=5)),
        "hot pixels": (hot, settings(window_us=20_000, correlation_us=40_000, **_DEFAULT_RULES)),
        "before zero": (_shifted(base, -14_000), settings(window_us=1001)),
    }
