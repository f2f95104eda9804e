"""When a file's pictures are, on the clock of their recording."""

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.events.labels.annotations import Annotations
from footfall.events.labels.boxes import FrameClock
from footfall.events.labels.coverage import SAMPLE_US, coverage
from footfall.events.recording import Recording

OTHER_CLOCK_US = 1_000_000
"""A time this far outside the events is not on their clock."""

_UNITS_US = (1e6, 1e3, 1, 1e-3)
_USUAL_STEPS_US = (5_000, 1_000_000)
_MIN_NAMED_TIME_STEP = 1000
_JITTER_US = 2000
_USUAL_RATES_HZ = (10, 15, 20, 30, 50, 60, 100)
_log = logging.getLogger(__name__)


class Extent(NamedTuple):
    """The times of a recording's first and last events."""

    first_us: int
    last_us: int

    @classmethod
    def of(cls, recording: Recording) -> "Extent | None":
        """It takes a pass over the events."""
        ends = [(int(chunk.t[0]), int(chunk.t[-1])) for chunk in recording.chunks() if len(chunk)]
        return cls(ends[0][0], ends[-1][1]) if ends else None

    def share_within(self, times_us: NDArray[Any], slack_us: float) -> float:
        inside = (self.first_us - slack_us <= times_us) & (times_us <= self.last_us + slack_us)
        return float(inside.mean())

    def check(self, times_us: NDArray[Any]) -> None:
        """Refuse times of which most are on another clock, or of which none ends a window here."""
        if len(times_us) and (
            self.share_within(times_us, OTHER_CLOCK_US) < 0.5 or times_us.max() <= self.first_us
        ):
            raise InputError(
                f"its times run from {times_us.min():.0f} to {times_us.max():.0f} us, but the "
                f"events from {self.first_us} to {self.last_us} us. Give the end of each window "
                "on the events' clock, or for numbered frames the right --label-rate."
            )


def start_us(recording: Recording) -> int:
    return next((int(chunk.t[0]) for chunk in recording.chunks() if len(chunk)), 0)


def picture_times(
    found: Annotations, recording: Recording, rate_hz: float | None
) -> tuple[NDArray[np.int64], FrameClock | None]:
    """The end of each picture's window, and the clock of the frames if they go by number."""
    stamps, rate_hz = found.stamps, rate_hz or found.rate_hz
    if not len(stamps):
        return np.empty(0, np.int64), None
    if found.stamp_kind == "sample":
        first_us, last_us = Extent.of(recording) or (0, 0)
        # A sample's last few events often spill over its nominal length.
        if last_us + 1 - first_us < 1.1 * SAMPLE_US:
            return np.full(len(stamps), first_us + SAMPLE_US), None
        is_empty = not (len(found.boxes) or len(found.ignore))
        return np.full(0 if is_empty else len(stamps), last_us + 1), None
    if found.stamp_kind == "time" or (found.stamp_kind == "name" and _are_times(stamps, rate_hz)):
        return microseconds(stamps, recording), None
    clock = FrameClock(start_us(recording), 1e6 / (rate_hz or 25), min(1, int(stamps.min())))
    if float(stamps.max()) * clock.period_us > 1e17:
        raise InputError(f"{stamps.max()} is too large for a frame's number. Correct it.")
    if not rate_hz:
        _check_assumed_rate(found, clock, recording)
    return clock.ends_us(stamps), clock


def microseconds(stamps: NDArray[Any], recording: Recording) -> NDArray[np.int64]:
    """Times in s, ms, us or ns, whichever puts them inside the recording. Microseconds go first."""
    unit_us = _unit_us(stamps.astype(np.float64), recording)
    if stamps.dtype.kind == "f":
        if np.spacing(abs(stamps).max()) * unit_us > _JITTER_US:
            raise InputError(
                f"its times are {stamps.dtype}, which is too coarse to tell their windows apart. "
                "Save them as whole microseconds."
            )
        return _without_jitter(np.rint(stamps.astype(np.float64) * unit_us).astype(np.int64))
    whole = stamps.astype(np.int64)
    return _without_jitter(whole * int(unit_us) if unit_us >= 1 else (whole + 500) // 1000)


def _are_times(numbers: NDArray[Any], rate_hz: float | None) -> bool:
    steps = np.diff(np.union1d(numbers, [0]))
    far_apart = len(steps) > 0 and steps.min() >= _MIN_NAMED_TIME_STEP
    return numbers.dtype.kind == "f" or (far_apart and not rate_hz)


def _unit_us(stamps: NDArray[np.float64], recording: Recording) -> float:
    """Most files are plainly in microseconds, and cost no pass over the events."""
    frames = np.unique(_without_jitter(stamps))
    step = np.median(np.diff(frames)) if len(frames) > 1 else np.inf
    shortest, longest = _USUAL_STEPS_US
    if shortest <= step < longest and frames[0] >= start_us(recording) - OTHER_CLOCK_US:
        return 1
    if not (extent := Extent.of(recording)):
        return 1
    fitting = [
        unit for unit in _UNITS_US if extent.share_within(stamps * unit, 2.5 * SAMPLE_US) > 0.9
    ]
    # Times in a larger unit also lie inside a recording that starts at 0, but bunched at its start.
    bunched = step < shortest or frames[-1] - extent.first_us < 2 * shortest
    unit_us = 1 if not fitting or (1 in fitting and not bunched) else fitting[0]
    extent.check(stamps * unit_us)
    if unit_us == 1e6 and not (stamps % 1).any():
        raise InputError(
            "its times look like whole seconds, which cannot tell one window from the next. "
            "Give them in microseconds."
        )
    distinct = np.unique(stamps)
    counted = len(distinct) > 2 and np.median(np.diff(distinct)) <= 10 and not (stamps % 1).any()
    if counted and 5 * (distinct[-1] * unit_us - extent.first_us) < np.ptp(extent):
        raise InputError(
            f"its times, {distinct[0]:.0f} to {distinct[-1]:.0f}, look like the numbers of frames. "
            "Give the end of each window in microseconds, or save the labels as MOT."
        )
    return unit_us


def _without_jitter(times_us: NDArray[Any]) -> NDArray[Any]:
    """Each tight cluster of times is one frame, whose boxes were stamped one by one.

    An even run of fast frames is one wide cluster, and stays as it is.
    """
    distinct = np.unique(times_us)
    first = np.flatnonzero(np.diff(distinct, prepend=distinct[0] - 2 * _JITTER_US) > _JITTER_US)
    sizes = np.diff(first, append=len(distinct))
    tight = distinct[first + sizes - 1] - distinct[first] <= 2 * _JITTER_US
    merged = np.where(tight.repeat(sizes), distinct[first + sizes // 2].repeat(sizes), distinct)
    return merged[distinct.searchsorted(times_us)]


def _check_assumed_rate(found: Annotations, clock: FrameClock, recording: Recording) -> None:
    """25 frames a second must agree with the recording's length, or else with its events."""
    if not (extent := Extent.of(recording)):
        return
    frames = int(found.last_frame or found.stamps.max()) - clock.first + 1
    filling_us = (extent.last_us + 1 - extent.first_us) / frames
    spare_frames = frames * (filling_us / clock.period_us - 1)
    if abs(spare_frames) <= 2:
        return
    better = f"At {1e6 / filling_us:.4g} they would end together"
    if spare_frames > 0:
        usual_us = [1e6 / rate for rate in _USUAL_RATES_HZ if 1e6 / rate < filling_us]
        periods_us = [clock.period_us, filling_us, *usual_us]
        readings = [found.boxes.copy() for _ in periods_us]
        for boxes, period_us in zip(readings, periods_us, strict=True):
            boxes["t"] = clock._replace(period_us=period_us).ends_us(found.stamps[boxes["t"]])
        shares = coverage(readings, recording)
        # On films of real people, a wrong rate covers up to 14% more than the true one.
        if shares.max() <= 1.15 * shares[0] + 0.02:
            _log.warning(
                "%s: its labels give no frame rate, so took 25 a second, which its events "
                "support. Use --label-rate if that is wrong.",
                recording.path or recording.name,
            )
            return
        better = f"At {1e6 / periods_us[shares.argmax()]:.4g} their boxes cover more of them"
    raise InputError(
        f"it gives no frame rate, and at 25 a second its {frames} frames do not match the events. "
        f"{better}. Use --label-rate."
    )
