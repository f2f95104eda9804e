"""The unit of times that come with none, given that cameras count whole microseconds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.options import US_PER_UNIT

_MOST_PER_US = 50
_BRIEF_TICKS = 2000
_SLOW_HZ = 2000
_RECENT_DATES_S = 1.3e9, 2.1e9


def find_unit(t: NDArray[Any], pixels: NDArray[Any], *, likely_us: bool) -> str:
    """From the first times, and a number for the pixel of each. Raises `InputError` if unclear.

    `likely_us` is for a layout that is in microseconds by convention.
    """
    finite = np.isfinite(t)
    t = t[finite]
    if not len(t):
        return "us"
    middle = abs(float(t[len(t) // 2]))
    if t.dtype.kind == "f" and (t != np.rint(t)).any():
        return _unit_of_fractions(t, middle)
    if middle >= 1e17:
        return "ns"
    if middle >= 1e15:
        return "us"
    steps = np.diff(t.astype(np.int64))
    steps = steps[steps > 0]
    span = int(steps.sum()) + 1
    low_s, high_s = _RECENT_DATES_S
    if low_s <= middle <= high_s and len(t) > _MOST_PER_US * (len(steps) + 1) and span < 1e4:
        raise InputError(
            f"its times, such as {middle:.0f}, are dates rounded to a second or more, so the "
            "events cannot be timed. Save them again as 64-bit numbers, with their fractions."
        )
    dense = len(t) > _MOST_PER_US * span
    if len(steps) and (dense or (2 * len(t) > span and _refires(t, pixels[finite]))):
        raise unclear_unit(t, "ms or us")
    if not likely_us and low_s <= middle / 1e3 <= high_s:
        raise unclear_unit(t, "ms or us")
    thousands = len(steps) >= 64 and not (steps % 1000).any() and np.ptp(steps) > 0
    if thousands and not likely_us and 1000 * len(t) <= _MOST_PER_US * span:
        raise unclear_unit(t, "us or ns")
    return "us"


def _unit_of_fractions(t: NDArray[Any], middle: float) -> str:
    if 1e12 <= middle < 1e13:
        return "ms"
    if 1e9 <= middle < 1e10:
        return "s"
    slack = np.maximum(4 * np.spacing(np.abs(t)).astype(np.float64) * 1e3, 1e-6)
    thousandths = t.astype(np.float64) * 1e3
    finer = (np.abs(thousandths - np.rint(thousandths)) > slack).any()
    slow = len(t) >= 1000 and np.median(t[100:] - t[:-100]) > 100 / _SLOW_HZ
    # In any smaller unit, these digits would be finer than a camera's clock.
    if finer and np.median(np.diff(t, append=t[-1])) < 0.01 and not slow:
        return "s"
    raise unclear_unit(t, "s, ms or us")


def _refires(t: NDArray[Any], pixels: NDArray[Any]) -> bool:
    """Whether many pixels fire again within three ticks, which none does in microseconds."""
    order = np.argsort(pixels[:2048], kind="stable")
    same, steps = np.diff(pixels[order]) == 0, np.diff(t[order].astype(np.int64))
    again = np.count_nonzero(same & (steps >= 1) & (steps <= 3))
    return bool(50 * again > len(order) and np.count_nonzero(~same) > 500)


def unit_note(t: NDArray[Any], unit: str) -> str | None:
    """What to say of a unit that was inferred."""
    if unit != "us":
        return f"took the times to be in {unit}. Use --time-unit if that is wrong."
    if len(t) >= 100 and 0 <= t[0] < 1e15:
        step_us = float(np.median(t[50::10].astype(np.float64) - t[:-50:10])) / 50
        if step_us * _SLOW_HZ > 1e6:
            return (
                f"took the times to be in us, which makes only {1e6 / step_us:.3g} events a "
                "second. If they are nanoseconds, use --time-unit ns."
            )
    return None


def check_microseconds(t: NDArray[Any], *, density: bool) -> None:
    """Refuse later times that contradict microseconds, where the first ones were whole numbers.

    Their `density` matters only if the first ones were all the same.
    """
    if t.dtype.kind == "f" and (t % 1 > 0).any():
        raise unclear_unit(t[t % 1 > 0], "s, ms or us")
    if density and 0 < _MOST_PER_US * (float(t[-1]) - float(t[0])) < len(t) - _MOST_PER_US:
        raise unclear_unit(t, "ms or us")


def refuse_if_too_brief(blocks: Iterator[Events]) -> Iterator[Events]:
    """The same events, but refused if many of them, taken for microseconds, are over at once."""
    count, ends = 0, np.empty(0, np.int64)
    for block in filter(len, blocks):
        count, ends = count + len(block), np.array([ends[0] if count else block.t[0], block.t[-1]])
        yield block
    if count >= 500 and 0 < int(ends[1]) - int(ends[0]) < min(_BRIEF_TICKS, count // 2):
        raise unclear_unit(ends, "ms or us")


def check_precision(t: NDArray[Any], unit: str) -> None:
    """Refuse floating-point times that have lost their milliseconds."""
    if t.dtype.kind == "f" and t.dtype.itemsize < 8 and len(t):
        step_us = float(np.spacing(abs(t[len(t) // 2]))) * US_PER_UNIT[unit]
        if step_us > 1000:
            raise InputError(
                f"its times are {t.dtype.name}, which at {t[len(t) // 2]} counts in steps of "
                f"{step_us / 1e3:.3g} ms. Save them again as 64-bit numbers."
            )


def unclear_unit(t: NDArray[Any], units: str) -> InputError:
    return InputError(
        f"times such as {t[len(t) // 2]} could be in {units}. Say which with --time-unit."
    )
