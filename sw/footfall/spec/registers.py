"""The chip's run-time registers, and their values for given settings."""

from itertools import cycle
from typing import NamedTuple

from footfall.events.errors import InputError
from footfall.spec.encodings import COUNTER_BITS
from footfall.spec.front_end import ELAPSED_BITS, MAX_QUIET_EVENTS, FrontEnd, surface_scale
from footfall.spec.heads import LOGIT_BITS
from footfall.spec.lines import CHIP_LINES
from footfall.spec.settings import MAX_HOT_PIXELS, Settings
from footfall.spec.tracker import KEEP_BITS, Counting
from footfall.spec.view import PITCH_BITS, SCALE_BITS
from footfall.spec.wire.words import configure

LINE_ENDS = tuple(f"line_{n}_{end}" for n in range(1, CHIP_LINES + 1) for end in ("start", "end"))
"""Each holds `x << 11 | y`."""


class Register(NamedTuple):
    name: str
    bits: int
    signed: bool = False


REGISTER_MAP = (
    Register("window_us", 20),
    Register("stride_us", 20),
    Register("overlap", 6),
    Register("sensor_width", 12),
    Register("sensor_height", 12),
    Register("roi_x", 11),
    Register("roi_y", 11),
    Register("roi_width", 12),
    Register("roi_height", 12),
    Register("mirror_x", 1),
    Register("mirror_y", 1),
    Register("transpose", 1),
    Register("scale_x", SCALE_BITS),
    Register("scale_y", SCALE_BITS),
    Register("pitch_x", PITCH_BITS),
    Register("pitch_y", PITCH_BITS),
    Register("refractory_ticks", 11),
    Register("correlation_ticks", 11),
    Register("neighbours", 4),
    Register("count_shift", 3),
    Register("min_logit", LOGIT_BITS, signed=True),
    Register("stride_ticks", ELAPSED_BITS),
    Register("surface_scale", 22),
    Register("masking", 1),
    Register("hot_slot", 7),
    Register("hot_pixel", 22),
    Register("quiet_events", MAX_QUIET_EVENTS.bit_length()),
    Register("hot_count_mask", COUNTER_BITS),
    Register("keep_ticks", KEEP_BITS),
    Register("min_confidence", 13, signed=True),
    *(Register(name, 22) for name in LINE_ENDS),
)
"""A register's address is its place here."""

HOT_SLOTS = tuple(f"hot_pixel_{number}" for number in range(1, MAX_HOT_PIXELS + 1))
"""The mask's slots. One is written through `hot_pixel`, after its number goes into `hot_slot`."""


def register_values(front_end: FrontEnd, settings: Settings, min_logit: int) -> dict[str, int]:
    """Each register by name, and each of `HOT_SLOTS` if the settings have a mask."""
    if settings.by_activity:
        raise InputError(
            "Windows by event count or by gap run on the host only: use --backend onnx or golden."
        )
    view = settings.view
    # Spare slots repeat the others.
    pixels = cycle([x << 11 | y for x, y in settings.hot_pixels or [(0, 0)]])
    slots = {} if settings.hot_pixels is None else dict(zip(HOT_SLOTS, pixels, strict=False))
    (scale_x, scale_y), (pitch_x, pitch_y) = view.scale(front_end.grid), view.pitch(front_end.grid)
    return (
        view.fields()
        | slots
        | (counter_values(settings.counting) if settings.counting else {})
        | {
            "window_us": settings.window_us,
            "stride_us": settings.stride_us,
            "overlap": settings.overlap,
            "scale_x": scale_x,
            "scale_y": scale_y,
            "pitch_x": pitch_x,
            "pitch_y": pitch_y,
            "refractory_ticks": settings.refractory_ticks,
            "correlation_ticks": settings.correlation_ticks,
            "neighbours": settings.neighbours,
            "quiet_events": settings.quiet_events,
            "hot_count_mask": -settings.hot_count % (1 << COUNTER_BITS),
            "count_shift": settings.count_shift,
            "min_logit": min_logit,
            "stride_ticks": settings.stride_ticks,
            "surface_scale": surface_scale(settings.overlap * settings.stride_ticks),
            "masking": int(bool(settings.hot_pixels)),
        }
    )


def counter_values(counting: Counting) -> dict[str, int]:
    values = {"keep_ticks": counting.keep_ticks, "min_confidence": counting.min_confidence}
    if counting.lines is None:
        return values
    points = [x << 11 | y for line in counting.lines for x, y in (line[:2], line[2:])]
    return values | dict.fromkeys(LINE_ENDS, 0) | dict(zip(LINE_ENDS, points, strict=False))


def configuration(values: dict[str, int]) -> list[int]:
    """The control words that write those registers that `values` names."""
    addresses = {register.name: address for address, register in enumerate(REGISTER_MAP)}
    writes = [(name, values[name]) for name in addresses if name in values]
    for number, name in enumerate(HOT_SLOTS, 1):
        if name in values:
            writes += [("hot_slot", number), ("hot_pixel", values[name])]
    return [configure(addresses[name], value) for name, value in writes]
