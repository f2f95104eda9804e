"""Columns of any names, order, types and units, to events."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Events
from footfall.events.errors import InputError
from footfall.events.options import US_PER_UNIT, ReadOptions
from footfall.events.source import Damage, Reading, Source

Columns = Sequence[NDArray[Any]]

SAMPLE_ROWS = 1 << 14
"""The order of the columns and the unit of time are judged from this many rows."""

_ROLES = {
    "t": r"t|ts|time|times|time ?stamps?|stamps?|zeit|temps|tiempo",
    "x": r"x|xs|x ?(pos|addr|coord)\w*|col|column",
    "y": r"y|ys|y ?(pos|addr|coord)\w*|row",
    "p": r"p|ps|pols?|polarity|polarities|on|is on|on off|sign",
}
_UNITS = {
    "us": r"us|[\u00b5\u03bc\ufffd]s|[u\u00b5\u03bc]secs?|micro(s|secs?|seconds?)",
    "ms": r"ms|msecs?|milli(s|secs?|seconds?)",
    "ns": r"ns|nsecs?|nano(s|secs?|seconds?)",
    "s": r"s|secs?|seconds?",
}
_FILLER = r"\b(events?|pixels?|px|pos|position|coord\w*|addr|address|in|value|0|1)\b"
_USUAL_ORDERS = ([0, 1, 2, 3], [3, 0, 1, 2])
_OUTSIDE = 0xFFFF
_LIMIT_US = float(1 << 62)


def role_of(name: str) -> tuple[str | None, str | None]:
    """Which of `t`, `x`, `y` and `p` a column's name means, and the unit of time that it gives."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()
    words = re.findall(r"[^\W_]+|\ufffd\w*", spaced)
    units = {word: unit for word in words for unit in _UNITS if re.fullmatch(_UNITS[unit], word)}
    rest = " ".join(re.sub(_FILLER, "", " ".join(w for w in words if w not in units)).split())
    role = next((role for role in _ROLES if re.fullmatch(_ROLES[role], rest)), None)
    if units and not rest:
        role = "t"
    return role, next(iter(units.values()), None) if role == "t" else None


def find_named(names: Sequence[str]) -> tuple[list[int], str | None] | None:
    """Where `t`, `x`, `y` and `p` are among `names`, and the unit, if each is there once."""
    roles = [role_of(name) for name in names]
    places = []
    for role in "txyp":
        found = [i for i, (meant, _) in enumerate(roles) if meant == role]
        found = [i for i in found if names[i].strip().lower() == role] or found
        if len(found) != 1:
            return None
        places += found
    return places, roles[places[0]][1]


def find_unnamed(sample: Columns, options: ReadOptions) -> list[int]:
    """Where `t`, `x`, `y` and `p` are: by `--columns`, or by what each column holds."""
    if names := options.column_names:
        if len(names) > len(sample):
            raise InputError(f"--columns names {len(names)} columns, but it has {len(sample)}.")
        return [names.index(role) for role in "txyp"]
    filled = [place for place, column in enumerate(sample) if len(column)]
    if len(filled) == 4 < len(sample):
        return [filled[i] for i in find_unnamed([sample[place] for place in filled], options)]
    if len(sample) != 4:
        raise InputError(
            f"it has {len(sample)} column(s) and no header that names t, x, y and p. "
            "If it holds events, name the columns with --columns, for example _,t,x,y,p."
        )
    values = [column.astype(np.float64) for column in sample]
    rises = [_mostly(np.diff(column) >= 0) for column in values]
    pixels = [_mostly((column > -MAX_SIDE) & (column < MAX_SIDE)) for column in values]
    signs = [_mostly(np.isin(column, (-1, 0, 1))) for column in values]
    orders = [
        [t, x, y, p]
        for t in range(4)
        for p in set(range(4)) - {t}
        for x, y in [sorted(set(range(4)) - {t, p})]
        if rises[t] and signs[p] and pixels[x] and pixels[y]
    ]
    # A polarity that never changes passes for a time, and in a few rows so may x or y.
    if len(orders) > 1:
        moving = [o for o in orders if len(np.unique(values[o[0]])) > 1] or orders
        orders = [order for order in moving if order in _USUAL_ORDERS] or moving
    # With every other column in place, it is the polarity that is at fault.
    for t, x, y, p in _USUAL_ORDERS if not orders and not any(signs) else ():
        if rises[t] and pixels[x] and pixels[y] and np.abs(values[p]).max() < 16:
            return [t, x, y, p]
    if len(orders) != 1:
        raise InputError(
            "cannot tell which columns are t, x, y and p: time must rise, and polarity must be "
            "0/1 or -1/+1. Name them with --columns, for example x,y,p,t."
        )
    return orders[0]


def _mostly(flags: NDArray[np.bool_]) -> bool:
    return bool(flags.sum() >= 0.9 * len(flags))


def find_unit(t: NDArray[Any], *, text: bool) -> str:
    """The unit of times that come with none, given that cameras count whole microseconds."""
    t = t[np.isfinite(t)]
    if not len(t):
        return "us"
    middle = abs(float(np.median(t)))
    if t.dtype.kind == "f" and (t != np.rint(t)).any():
        slack = np.maximum(4 * np.spacing(np.abs(t)).astype(np.float64) * 1e3, 1e-6)
        thousandths = t.astype(np.float64) * 1e3
        finer = (np.abs(thousandths - np.rint(thousandths)) > slack).any()
        if 1e12 <= middle < 1e13:
            return "ms"
        # In any smaller unit, these digits would be finer than a camera's clock.
        if 1e9 <= middle < 1e10 or (finer and np.median(np.diff(t, append=t[-1])) < 0.01):
            return "s"
        raise _unclear(t, "s or ms")
    if middle >= 1e17:
        return "ns"
    if text:
        steps = np.diff(np.unique(t))
        if len(steps) >= 64 and not (steps % 1000).any() and np.ptp(steps) > 0:
            raise _unclear(t, "us or ns")
        if len(steps) >= 2 and len(t) > 50 * (np.ptp(t) + 1):
            raise _unclear(t, "ms or us")
    return "us"


def _unclear(t: NDArray[Any], units: str) -> InputError:
    return InputError(
        f"times such as {t[len(t) // 2]} could be in {units}. Say which with --time-unit."
    )


@dataclass(frozen=True)
class Layout:
    """Where `t`, `x`, `y` and `p` are among a file's columns, and the unit of `t`."""

    places: Sequence[int]
    unit: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, names: Sequence[str], sample: Columns, options: ReadOptions, *, text: bool = False
    ) -> "Layout":
        """From the options, else the columns' `names` if they have any, else a `sample` of rows."""
        named = find_named(names)
        notes = []
        if named and not options.columns:
            places, unit = named
        else:
            if names and not options.columns:
                raise InputError(
                    f"its columns ({', '.join(names)[:100]}) are not named t, x, y and p. "
                    "If it holds events, say which is which with --columns, for example x,y,p,t."
                )
            _check_numbers(sample if not options.columns else [])
            places = find_unnamed(sample, options)
            unit = role_of(names[places[0]])[1] if names else None
            order = ",".join("txyp"[places.index(place)] for place in sorted(places))
            if not options.columns and order not in ("t,x,y,p", "x,y,p,t"):
                notes.append(f"took the columns as {order}. Use --columns if that is wrong.")
        _check_numbers([sample[place] for place in places])
        if not (unit := options.time_unit or unit):
            unit = find_unit(sample[places[0]], text=text)
            if unit != "us":
                notes.append(f"took the times to be in {unit}. Use --time-unit if that is wrong.")
        return cls(places, unit, tuple(notes))

    def events(self, columns: Columns, damage: Damage) -> Events:
        t, x, y, p = (columns[place] for place in self.places)
        return Events(_times(t, self.unit), _pixels(x, damage), _pixels(y, damage), _polarities(p))


def checked_events(events: Events, damage: Damage) -> Events:
    """Events that a caller made, with the checks and the types of those from a file."""
    return Layout(range(4), "us").events((events.t, events.x, events.y, events.p), damage)


def column_source(
    format: str,
    names: Sequence[str],
    rows: Callable[[Reading], Iterator[Columns]],
    options: ReadOptions,
    **details: Any,
) -> Source:
    """A source for any container that can give its columns `chunk_events` rows at a time."""
    sample = next(rows(Reading(SAMPLE_ROWS)), None)
    layout = Layout.of(names, sample, options) if sample else Layout(range(4), "us")

    def blocks(reading: Reading) -> Iterator[Events]:
        return (layout.events(columns, reading.damage) for columns in rows(reading))

    return Source(format=format, blocks=blocks, notes=layout.notes, **details)


def _check_numbers(columns: Columns) -> None:
    if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in columns):
        raise InputError("t, x, y and p must each be one column of numbers.")


def _finite(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    if not np.isfinite(values).all():
        raise InputError(f"a {name} is not a number. Remove or correct that event.")
    return values.astype(np.float64)


def _times(t: NDArray[Any], unit: str) -> NDArray[np.int64]:
    if t.dtype.kind == "f":
        seconds = np.clip(_finite(t, "time"), -_LIMIT_US, _LIMIT_US)
        scaled = np.rint(seconds * US_PER_UNIT[unit])
        return np.clip(scaled, -_LIMIT_US, _LIMIT_US).astype(np.int64)
    whole = np.ascontiguousarray(t, np.int64)
    if unit == "us":
        return whole
    return whole // 1000 if unit == "ns" else whole * int(US_PER_UNIT[unit])


def _pixels(values: NDArray[Any], damage: Damage) -> NDArray[np.uint16]:
    """What does not fit 16 bits stays outside every sensor, and does not wrap into it."""
    if values.dtype.kind == "f":
        whole = np.rint(_finite(values, "coordinate"))
        damage.rounded += int(np.count_nonzero(whole != values))
        values = whole
    if values.dtype.itemsize > 2 and (values.min() < 0 or values.max() > _OUTSIDE):
        values = np.where((values < 0) | (values > _OUTSIDE), _OUTSIDE, values)
    return np.ascontiguousarray(values, np.uint16)


def _polarities(p: NDArray[Any]) -> NDArray[np.uint8]:
    if p.dtype == np.uint8 and p.max() <= 1:
        return np.ascontiguousarray(p)
    on = p == 1
    known = on | (p == 0) | (p == -1)
    if not known.all():
        raise bad_polarity(p[known.argmin()])
    return on.view(np.uint8)


def bad_polarity(value: object) -> InputError:
    return InputError(
        f"it has a polarity of {value}, where 0/1 or -1/+1 belongs. "
        "Correct the file, or if it is a table, name its columns with --columns."
    )
