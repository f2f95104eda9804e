"""Which columns are t, x, y and p: by their names, or else by what they hold."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.errors import InputError
from footfall.events.options import US_PER_UNIT

Columns = Sequence[NDArray[Any]]

UNSIGNED_MINUS_ONE = (2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1)

_ROLES = {
    "t": r"t|ts|time|times|time ?stamps?|stamps?|zeit|temps|tiempo",
    "x": r"x|xs|x ?(pos|addr|coord)\w*|col|column",
    "y": r"y|ys|y ?(pos|addr|coord)\w*|row",
    "p": r"p|ps|pols?|polarity|polarities|on|is on|on off|sign",
    "xy": r"xys?|x y",
    "type": r"types?",
}
_UNITS = {
    "us": r"us|[\u00b5\u03bc\ufffd]s|[u\u00b5\u03bc]secs?|micro(s|secs?|seconds?)",
    "ms": r"ms|msecs?|milli(s|secs?|seconds?)",
    "ns": r"ns|nsecs?|nano(s|secs?|seconds?)",
    "s": r"s|secs?|seconds?",
}
_FILLER = (
    r"\b(events?|evs|dataset|pixels?|px|pos|position|coord\w*|addr|address|in|value|float|0|1)\b"
)
_USUAL_ORDERS = ([0, 1, 2, 3], [3, 0, 1, 2])


class Roles(NamedTuple):
    """`places` has t, x, y and p, and then any finer parts of the time.

    `units` has the unit of each part, if it is known. If `typed`, the polarity is a type of row,
    and those above 1 are not events.
    """

    places: list[int]
    units: list[str | None]
    typed: bool = False


@lru_cache(256)
def role_of(name: str) -> tuple[str | None, str | None]:
    """What a column's name means, and the unit of time that it gives."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100].partition("@")[0]).lower()
    words = re.findall(r"[^\W_]+|\ufffd\w*", spaced)
    units = {word: unit for word in words for unit in _UNITS if re.fullmatch(_UNITS[unit], word)}
    rest = " ".join(re.sub(_FILLER, "", " ".join(w for w in words if w not in units)).split())
    role = next((role for role in _ROLES if re.fullmatch(_ROLES[role], rest)), None)
    if units and not rest:
        role = "t"
    return role, next(iter(units.values()), None) if role == "t" else None


def find_named(names: Sequence[str]) -> Roles | None:
    """The roles, if `names` give each once. Time may come in parts, such as `sec` and `nsec`."""
    roles = [role_of(name) for name in names]

    def find(role: str) -> list[int]:
        found = [i for i, (meant, _) in enumerate(roles) if meant == role]
        return [i for i in found if names[i].strip().lower() == role] or found

    times, xs, ys, ps = find("t"), find("x"), find("y"), find("p") or find("type")
    units = [roles[i][1] for i in times]
    in_parts = None not in units and len(set(units)) == len(units) > 1
    if not (len(xs) == len(ys) == len(ps) == 1 and (len(times) == 1 or in_parts)):
        return None
    if in_parts:
        times.sort(key=lambda i: -US_PER_UNIT[str(roles[i][1])])
    places = [times[0], *xs, *ys, *ps, *times[1:]]
    return Roles(places, [roles[i][1] for i in times], typed=not find("p"))


def find_arrays(keys: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Which of a file's named arrays hold the events, and the names of the columns in those.

    One array may hold both x and y.
    """
    for split in (False, True):
        columns = [
            (key, name)
            for key in keys
            for name in ("xy" if split and role_of(key)[0] == "xy" else [key])
        ]
        if roles := find_named([name for _, name in columns]):
            chosen = [columns[place] for place in sorted(roles.places)]
            return list(dict.fromkeys(key for key, _ in chosen)), [name for _, name in chosen]
    return None


def size_in_names(names: Sequence[str]) -> Size | None:
    """faery names its columns `x@640` and `y@480`."""
    sides = dict(re.findall(r"\b([xy])@([0-9]{1,9})\b", " ".join(names).lower()))
    return Size(int(sides["x"]), int(sides["y"])) if len(sides) == 2 else None


def find_unnamed(sample: Columns) -> Roles:
    """The roles by what each column holds."""
    filled = [place for place, column in enumerate(sample) if len(column)]
    if len(filled) == 4 < len(sample):
        found = find_unnamed([sample[place] for place in filled])
        return Roles([filled[i] for i in found.places], [None])
    values = [column.astype(np.float64) for column in sample]
    if _is_openmv(values):
        return Roles([1, 4, 5, 0, 2, 3], ["s", "ms", "us"], typed=True)
    if len(sample) != 4:
        raise InputError(
            f"it has {len(sample)} column(s) and no header that names t, x, y and p. "
            "If it holds events, name the columns with --columns, for example _,t,x,y,p."
        )
    rises = [_mostly(np.diff(column) >= 0) for column in values]
    pixels = [_mostly((column > -MAX_SIDE) & (column < MAX_SIDE)) for column in values]

    def orders_with(is_polarity: Callable[[NDArray[np.float64]], bool]) -> list[list[int]]:
        return [
            [t, x, y, p]
            for p in range(4)
            if is_polarity(values[p])
            for t in set(range(4)) - {p}
            for x, y in [sorted(set(range(4)) - {t, p})]
            if rises[t] and pixels[x] and pixels[y]
        ]

    orders = orders_with(lambda p: _mostly(np.isin(p, (-1, 0, 1)))) or orders_with(
        lambda p: _mostly(np.isin(p, (0, 1, 2, *map(float, UNSIGNED_MINUS_ONE))))
    )
    # With every other column in place, it is the polarity that is at fault.
    faulty = orders_with(lambda p: np.abs(p).max(initial=0) < 16) if not orders else []
    orders += [order for order in _USUAL_ORDERS if order in faulty][:1]
    # A polarity that never changes passes for a time, and in a few rows so may x or y.
    if len(orders) > 1:
        moving = [o for o in orders if len(np.unique(values[o[0]])) > 1] or orders
        orders = [order for order in moving if order in _USUAL_ORDERS] or moving
    if len(orders) != 1:
        raise InputError(
            "cannot tell which columns are t, x, y and p: time must rise, and polarity must be "
            "0/1 or -1/+1. Name them with --columns, for example x,y,p,t. If the events are "
            "unsorted, sort them by time."
        )
    return Roles(orders[0], [None])


def _is_openmv(values: Columns) -> bool:
    """Rows of a type, seconds, milliseconds, microseconds, x and y."""
    if len(values) != 6 or len({len(column) for column in values}) > 1 or len(values[0]) < 8:
        return False
    kind, s, ms, us = values[:4]
    bounded = all((part >= 0).all() and (part < 1000).all() for part in (kind, ms, us))
    steps = np.diff(1e6 * s + 1e3 * ms + us)
    return bounded and _mostly(kind <= 1) and _mostly(steps >= 0) and bool(np.ptp(us) > 1)


def _mostly(flags: NDArray[np.bool_]) -> bool:
    return bool(flags.sum() >= 0.9 * len(flags))
