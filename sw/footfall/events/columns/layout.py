"""How a file's columns make events: settled once from a sample, then applied to every block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.columns.names import (
    UNSIGNED_MINUS_ONE,
    Columns,
    Roles,
    find_named,
    find_unnamed,
    role_of,
    size_in_names,
)
from footfall.events.columns.units import (
    check_microseconds,
    check_precision,
    find_unit,
    refuse_if_too_brief,
    unit_note,
)
from footfall.events.errors import InputError
from footfall.events.options import US_PER_UNIT, ReadOptions
from footfall.events.source import Damage, Reading, Source

SAMPLE_ROWS = 1 << 12
"""The layout is judged from this many rows."""

Polarities = Literal["0/1", "1/2", "0/255", "-1/0/1", "types"]
"""In `0/1`, -1 is OFF too. In `-1/0/1` the zeros are not events, nor are `types` above 1."""

_POLARITY_NOTES = {
    "1/2": "took polarity 1 for OFF and 2 for ON.",
    "0/255": "took polarity 0 for OFF and 255 for ON.",
    "-1/0/1": "its polarities are -1, 0 and 1; skipped the rows with 0, which are not events.",
}
_OUTSIDE = 0xFFFF
_LIMIT_US = float(1 << 62)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """`places` and `units` are as in `Roles`. `origin` is the number of the first pixel."""

    places: Sequence[int] = range(4)
    units: Sequence[str] = ("us",)
    offset_us: int = 0
    polarities: Polarities = "0/1"
    origin: int = 0
    size: Size | None = None
    axes_known: bool = True
    assumed_us: bool = False
    still_at_first: bool = False
    """All the sampled times were the same, so they said little of their unit."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        sample: Columns,
        options: ReadOptions,
        *,
        size: Size | None = None,
        unit: str | None = None,
        likely_us: bool = False,
    ) -> "Layout":
        """From the options, else the columns' `names` if they have any, else a `sample` of rows.

        `size` and `unit` are what the file says elsewhere.
        """
        roles, notes = _roles(names, sample, options)
        _check_numbers(chosen := [sample[place] for place in roles.places])
        count = min(map(len, chosen))
        t, x, y, p, *finer = (column[:count] for column in chosen)
        places, units = roles.places, [str(each) for each in roles.units]
        if any(
            (part * US_PER_UNIT[fine] >= US_PER_UNIT[coarse]).any()
            for part, coarse, fine in zip(finer, units, units[1:], strict=False)
        ):
            # These are not parts, but the same time in several units.
            places, units, t, finer = [places[-1], *places[1:4]], units[-1:], finer[-1], []
        elif not finer:
            units = [options.time_unit or roles.units[0] or unit or ""]
        if inferred := not units[0]:
            pixels = x.astype(np.float64) + 65536 * y.astype(np.float64)
            units = [find_unit(t, pixels, likely_us=likely_us)]
            notes += filter(None, [unit_note(t, units[0])])
        check_precision(t, units[0])
        _check_pixels(x, y)
        polarities = "types" if roles.typed and (p >= 0).all() else _polarities_of(p)
        layout = cls(
            places=places,
            units=units,
            polarities=polarities,
            size=size or size_in_names(names),
            axes_known=bool(names or options.columns or finer),
            assumed_us=inferred and units[0] == "us",
            still_at_first=count > 1000 and t[0] == t[-1],
            notes=(*notes, *filter(None, [_POLARITY_NOTES.get(polarities)])),
        )
        return layout._fitted(x, y) if layout.size and count >= 100 else layout

    def _fitted(self, x: NDArray[Any], y: NDArray[Any]) -> "Layout":
        """Corrected, where the events fit the stated size only when counted from 1 or turned."""
        assert self.size
        width, height = self.size
        if min(x.min(), y.min()) >= 1 and max(x.max() - float(width), y.max() - float(height)) == 0:
            return replace(self, origin=1, notes=(*self.notes, "took its pixels to count from 1."))
        if ((x >= width) | (y >= height)).mean() < 0.01 or x.max() >= height or y.max() >= width:
            return self
        if width < height:
            return replace(self, size=Size(height, width))
        if self.axes_known:
            return self
        t, first, second, p = self.places
        note = "took y to be in the column before x. Use --columns if that is wrong."
        return replace(self, places=[t, second, first, p], notes=(*self.notes, note))

    def events(self, columns: Columns, damage: Damage) -> Events:
        chosen = [columns[place] for place in self.places]
        if self.polarities in ("-1/0/1", "types"):
            is_event = chosen[3] <= 1 if self.polarities == "types" else chosen[3] != 0
            chosen = [column[is_event] for column in chosen]
        t, x, y, p, *finer = chosen
        if not len(t):
            return Events.empty(0)
        if self.assumed_us:
            check_microseconds(t, density=self.still_at_first)
        times = _times(t, self.units[0], self.offset_us)
        for part, unit in zip(finer, self.units[1:], strict=True):
            times = times + _times(part, unit, 0)
        x, y = _pixels(x, damage), _pixels(y, damage)
        if self.origin:
            x, y = x - np.uint16(self.origin), y - np.uint16(self.origin)
        return Events(times, x, y, _on_flags(p, self.polarities))

    def source(
        self, format: str, blocks: Callable[[Reading], Iterator[Events]], **more: Any
    ) -> Source:
        details: dict[str, Any] = {
            "size": self.size,
            "axes_known": self.axes_known,
            "notes": self.notes,
        }

        def checked(reading: Reading) -> Iterator[Events]:
            return refuse_if_too_brief(blocks(reading)) if self.assumed_us else blocks(reading)

        return Source(format=format, blocks=checked, **details | more)


def checked_events(events: Events, damage: Damage) -> Events:
    """Events that a caller made, with the checks and the types of those from a file."""
    return Layout().events((events.t, events.x, events.y, events.p), damage)


def column_source(
    format: str,
    names: Sequence[str],
    rows: Callable[[Reading], Iterator[Columns]],
    options: ReadOptions,
    *,
    size: Size | None = None,
    unit: str | None = None,
    likely_us: bool = False,
    offset_us: int = 0,
    sample: Columns | None = None,
    **details: Any,
) -> Source:
    """A source for any container that can give its columns `chunk_events` rows at a time."""
    layout = Layout(size=size)
    if sample := sample or next(rows(Reading(SAMPLE_ROWS)), None):
        sample = [column[:SAMPLE_ROWS] for column in sample]
        layout = Layout.of(names, sample, options, size=size, unit=unit, likely_us=likely_us)
    layout = replace(layout, offset_us=offset_us)

    def blocks(reading: Reading) -> Iterator[Events]:
        step = reading.chunk_events
        for columns in rows(reading):
            for start in range(0, len(columns[0]), step):
                yield layout.events(
                    [each[start : start + step] for each in columns], reading.damage
                )

    return layout.source(format, blocks, **details)


def _roles(names: Sequence[str], sample: Columns, options: ReadOptions) -> tuple[Roles, list[str]]:
    """With a note, if they are not the usual ones."""
    if given := options.column_names:
        if len(given) > len(sample):
            raise InputError(f"--columns names {len(given)} columns, but it has {len(sample)}.")
        places = [given.index(role) for role in "txyp"]
        return Roles(places, [role_of(names[places[0]])[1] if names[places[0] :] else None]), []
    if roles := find_named(names):
        return roles, []
    if names:
        raise InputError(
            f"its columns ({', '.join(names)[:100]}) are not named t, x, y and p. "
            "If it holds events, say which is which with --columns, for example x,y,p,t."
        )
    _check_numbers(sample)
    roles = find_unnamed(sample)
    labels = ["s", "x", "y", "type", "ms", "us"] if roles.typed else list("txyp")
    order = ",".join(labels[roles.places.index(place)] for place in sorted(roles.places))
    usual = order in ("t,x,y,p", "x,y,p,t")
    return roles, [] if usual else [f"took the columns as {order}. Use --columns if that is wrong."]


def _check_numbers(columns: Columns) -> None:
    if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in columns):
        raise InputError("t, x, y and p must each be one column of numbers.")


def _check_pixels(x: NDArray[Any], y: NDArray[Any]) -> None:
    if x.dtype.kind == "f" and len(x) and np.abs([x, y]).max() <= 1 and (x % 1).any():
        raise InputError(
            "its coordinates are fractions of the sensor, and not pixels. "
            "Multiply them by its width and height."
        )


def _polarities_of(p: NDArray[Any]) -> Polarities:
    def common(*values: int) -> bool:
        return bool(20 * np.isin(p, np.array(values, np.float64)).sum() > len(p))

    if common(2) and np.isin(p, (1, 2)).all():
        return "1/2"
    if common(0) and common(255) and not common(1):
        return "0/255"
    if common(-1, *UNSIGNED_MINUS_ONE) and (p == 0).any() and len(p) >= 100:
        if not (p == 1).any():
            raise bad_polarity("-1 and 0 but never 1")
        return "-1/0/1"
    return "0/1"


def _finite(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    if not np.isfinite(values).all():
        raise InputError(f"a {name} is not a number. Remove or correct that event.")
    return values.astype(np.float64, copy=False)


def _times(t: NDArray[Any], unit: str, offset_us: int) -> NDArray[np.int64]:
    if t.dtype.kind == "f":
        limit = _LIMIT_US / US_PER_UNIT[unit]
        scaled = _finite(t, "time").clip(-limit, limit)
        scaled *= US_PER_UNIT[unit]
        t = np.rint(scaled, out=scaled)
    elif unit != "us":
        whole = t.astype(np.int64)
        t = whole // 1000 if unit == "ns" else whole * int(US_PER_UNIT[unit])
    if offset_us:
        times = t.astype(np.int64)
        return np.add(times, offset_us, out=times)
    return np.ascontiguousarray(t, np.int64)


def _pixels(values: NDArray[Any], damage: Damage) -> NDArray[np.uint16]:
    """What does not fit 16 bits stays outside every sensor, and does not wrap into it."""
    if values.dtype.kind == "f":
        whole = np.rint(_finite(values, "coordinate"))
        damage.rounded += int(np.count_nonzero(whole != values))
        values = whole
    if values.dtype.itemsize > 2 and (values.min() < 0 or values.max() > _OUTSIDE):
        values = np.where((values < 0) | (values > _OUTSIDE), _OUTSIDE, values)
    return np.ascontiguousarray(values, np.uint16)


def _on_flags(p: NDArray[Any], polarities: Polarities) -> NDArray[np.uint8]:
    on_value, off_value = {"1/2": (2, 1), "0/255": (255, 0)}.get(polarities, (1, 0))
    if on_value == 1 and p.dtype == np.uint8 and p.max() <= 1:
        return np.ascontiguousarray(p)
    on = p == on_value
    known = on | (p == off_value)
    if on_value == 1 and not known.all():
        known |= p == -1
        if not known.all():
            known |= np.isin(p, np.array(UNSIGNED_MINUS_ONE, np.float64))
    if not known.all():
        raise bad_polarity(p[known.argmin()])
    return on.view(np.uint8)


def bad_polarity(value: object) -> InputError:
    return InputError(
        f"it has a polarity of {value}, where 0/1 or -1/+1 belongs. "
        "Correct the file, or if it is a table, name its columns with --columns."
    )
