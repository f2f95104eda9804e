"""A database's counts by local hour or day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple

from footfall.runner.counting.database import QUARTER_S, Database
from footfall.runner.counting.places import Key, Kind

Period = Literal["hour", "day"]


class Totals(NamedTuple):
    """One line or zone in one hour or day. A visit belongs to the period in which it ended.

    `watched_s` is how much of the period was counted at all: it tells a quiet hour from an outage.
    """

    start: str
    kind: Kind
    name: str
    forward: int | None
    backward: int | None
    visits: int | None
    mean_dwell_s: float | None
    watched_s: int


def by_period(database: Database, period: Period, zone: tzinfo | None) -> Iterator[Totals]:
    """In time order. An hour that daylight saving repeats comes twice, with its two offsets."""

    def name_of(quarter_s: int) -> str:
        local = datetime.fromtimestamp(quarter_s, UTC).astimezone(zone)
        if period == "day":
            return local.date().isoformat()
        return local.replace(minute=0).isoformat(timespec="minutes")

    quarters = database.sums(by_quarter=True)
    watched = _watched(database.query("SELECT start_s, end_s FROM spans ORDER BY start_s"))
    present = database.query("SELECT kind, name FROM places WHERE points NOTNULL ORDER BY rowid")
    names = {each: name_of(each) for each in sorted({*watched, *(q.start_s for q in quarters)})}
    seconds: dict[str, float] = dict.fromkeys(names.values(), 0.0)
    for quarter_s, part in watched.items():
        seconds[names[quarter_s]] += part
    sums: dict[str, dict[Key, tuple[float, float]]] = defaultdict(
        lambda: dict.fromkeys(present, (0, 0))
    )
    for quarter_s, key, (first, second) in quarters:
        before = sums[names[quarter_s]].get(key, (0, 0))
        sums[names[quarter_s]][key] = before[0] + first, before[1] + second
    for start, watched_s in seconds.items():
        for (kind, name), (first, second) in sums[start].items():
            if kind == "line":
                yield Totals(
                    start, kind, name, int(first), int(second), None, None, round(watched_s)
                )
            else:
                mean = round(second / first, 1) if first else None
                yield Totals(start, kind, name, None, None, int(first), mean, round(watched_s))


def _watched(spans: Iterable[tuple[float, float]]) -> dict[int, float]:
    """The seconds of each quarter of an hour that these sorted spans cover."""
    seconds: dict[int, float] = defaultdict(float)
    reached = 0.0
    for start_s, end_s in spans:
        reached = max(reached, start_s)
        while reached < end_s:
            quarter_s = int(reached // QUARTER_S) * QUARTER_S
            until = min(end_s, quarter_s + QUARTER_S)
            seconds[quarter_s] += until - reached
            reached = until
    return seconds
