"""The front end that a model was trained behind: its grid, its filters and its encoding."""

import json
import math
import operator
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.encodings import (
    COUNTER_BITS,
    SURFACE_FRACTION_BITS,
    Counting,
    Encoding,
    Frequency,
    IntegrateAndFire,
    LogCount,
    Part,
    encoding_from,
    encoding_values,
)

MAX_GRID_SIDE = 512
MIN_WINDOW_US = 100
MAX_WINDOW_US = 1_000_000
MAX_OVERLAP = 40

TICK_BITS = 6
TICK_US = 1 << TICK_BITS
"""The filters measure time in ticks, so that a cell's timestamp fits 16 bits."""

STAMP_BITS = 16

MAX_AGE_TICKS = 2047
"""The longest time that a filter can look back."""

MAX_QUIET_EVENTS = 0xFFFF

ELAPSED_BITS = 14
"""The ticks of the longest window."""


class FrameShape(NamedTuple):
    """A frame is uint8 `(channels, height, width)`, and each value has `bits` bits."""

    channels: int
    height: int
    width: int
    bits: int

    @property
    def cell_bits(self) -> int:
        return self.channels * self.bits


@dataclass(frozen=True, kw_only=True)
class Refractory:
    """Drop an event that follows its cell's last one too soon.

    A cell of n pixels gets a period of `period_us / n`.
    """

    period_us: int = 300

    def period_for(self, pixels: float) -> int:
        return int(self.period_us / max(pixels, 1))


@dataclass(frozen=True, kw_only=True)
class Correlation:
    """Keep an event if at least `neighbours` of the 8 cells around it fired recently.

    A cell pools the noise of its pixels, so one of n pixels looks back `period_us / sqrt(n)`.
    The root, and not n itself, spares the faint people that large sensors see.

    That test also erases sparse people, so it is kept for noisy scenes: while events fail it at
    no more than `quiet_hz` a cell, one neighbour is enough.
    """

    neighbours: int = 3
    period_us: int = 120_000
    quiet_hz: int = 3

    def quiet_events_for(self, grid: Size, stride_us: int) -> int:
        events = self.quiet_hz * grid.width * grid.height * stride_us / 1e6
        return min(math.ceil(events), MAX_QUIET_EVENTS)

    def period_for(self, pixels: float) -> int:
        return int(self.period_us / math.sqrt(max(pixels, 1)))


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    """Events to frames. The grid and encoding are built in; the rest are run-time defaults.

    The default grid has 16,128 cells, so that a word per cell fits one iCE40UP5K SPRAM.
    """

    grid: Size = Size(144, 112)  # noqa: RUF009
    window_us: int = 40_000
    refractory: Refractory = field(default_factory=Refractory)
    correlation: Correlation = field(default_factory=Correlation)
    encoding: Encoding = field(default_factory=LogCount)

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "grid", Size(*map(operator.index, self.grid)))
        except TypeError:
            raise InputError(
                f"A grid is a whole width and height, such as (96, 72), not {self.grid!r:.80}."
            ) from None
        if not all(4 <= side <= MAX_GRID_SIDE for side in self.grid):
            raise InputError(f"A grid has 4 to {MAX_GRID_SIDE} cells a side, not {self.grid}.")

    @property
    def frame(self) -> FrameShape:
        encoding = self.encoding
        return FrameShape(encoding.channels, self.grid.height, self.grid.width, encoding.bits)

    @property
    def frame_kind(self) -> str:
        """What a frame's values mean. Packet files hold its checksum, so it may never change."""
        return f"{self.grid} {self.encoding.label}"

    def count_shift_for(self, pixels: float) -> int:
        """The first part that counts chooses the shift for all."""
        counting = [part for part in self.encoding.parts if isinstance(part, Counting)]
        return counting[0].shift_for(pixels) if counting else 0

    def to_json(self) -> str:
        return json.dumps(
            asdict(self) | {"encoding": encoding_values(self.encoding)}, sort_keys=True
        )

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Build from parsed `to_json` text or a recipe. What is absent keeps its default."""
        parts: dict[str, Any] = {
            "refractory": Refractory,
            "correlation": Correlation,
        }
        built = {name: part(**values[name]) for name, part in parts.items() if name in values}
        if "encoding" in values:
            built["encoding"] = encoding_from(values["encoding"])
        if "grid" in values:
            built["grid"] = Size(*values["grid"])
        return cls(**(values | built))


def surface_scale(window_ticks: int) -> int:
    """The fixed-point factor that takes a window's ticks to 0 ... 255."""
    return (255 << SURFACE_FRACTION_BITS) // window_ticks


def neuron_ticks(part: IntegrateAndFire) -> tuple[int, int]:
    """An event's step and the threshold, each as the ticks in which it would leak away."""
    return round(part.leak_us / TICK_US), round(part.threshold * part.leak_us / TICK_US)


def stored_parts(encoding: Encoding) -> tuple[Part, ...]:
    """The parts whose state the gateware stores. To find hot cells, one of them must count."""
    counts = any(type(part) in (LogCount, Frequency) for part in encoding.parts)
    return encoding.parts if counts else (*encoding.parts, LogCount(polarities=False))


def state_bits(part: Part) -> int:
    """What the gateware stores for each of a part's channels, in each cell."""
    if isinstance(part, IntegrateAndFire):
        return COUNTER_BITS + ELAPSED_BITS + 1
    return COUNTER_BITS if isinstance(part, Counting) else part.bits
