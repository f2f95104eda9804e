"""When a live count was watching, and why it was not."""

import logging
from collections.abc import Callable

from footfall.runner.counting.counter import Counter

HEARTBEAT_S = 60
"""A count that is killed has recorded its watch up to this long before."""

_log = logging.getLogger(__name__)


class Uptime:
    """Keeps the tables `spans` and `gaps`. `problems` holds what is wrong now, and why."""

    def __init__(self, counter: Counter, now_s: Callable[[], float]) -> None:
        self._counter, self._now_s = counter, now_s
        self.problems: dict[str, str] = {}
        self._gaps: dict[str, int | None] = {}
        self._span: int | None = None
        self._beat_s = now_s()
        [(last_s,)] = counter.database.query("SELECT max(end_s) FROM spans")
        if last_s and last_s < self._beat_s:
            self._insert("gaps", "footfall", last_s, self._beat_s, "it was not running")

    @property
    def watching(self) -> bool:
        return self._span is not None

    def report(self, what: str, problem: str | None, since_s: float = 0) -> None:
        """Say what is wrong with the `source` or the `broker`, and for how long; or None."""
        if (what in self.problems) != (problem is not None):
            self.heartbeat()
            now_s = self._beat_s
            if problem is None:
                _log.info("the %s is back", what)
                del self.problems[what], self._gaps[what]
            else:
                _log.warning("%s Trying again until the %s is back.", problem, what)
                self.problems[what] = problem
                self._gaps[what] = self._insert("gaps", what, now_s - since_s, now_s, problem)
        if what == "source" and self.watching != (problem is None):
            now_s = self._now_s()
            self._span = None if problem else self._insert("spans", now_s, now_s)
            self._counter.announce([])

    def dropped(self, seconds: float, cause: str) -> None:
        """Record stretches that were lost since the last heartbeat, as one gap of their length."""
        self._insert("gaps", "source", self._beat_s - seconds, self._beat_s, cause)

    @property
    def heartbeat_is_due(self) -> bool:
        return abs(self._now_s() - self._beat_s) >= HEARTBEAT_S

    def heartbeat(self) -> None:
        """Extend the open span and gaps to now."""
        now_s, last_s = self._now_s(), self._beat_s
        self._beat_s = now_s
        # The computer has slept, or its date was set: that time was not watched.
        if self.watching and not 0 <= now_s - last_s < 10 * HEARTBEAT_S:
            self._span = self._insert("spans", now_s, now_s)
        with self._counter.lock, self._counter.database.changing() as database:
            database.execute("UPDATE spans SET end_s = ? WHERE rowid = ?", (now_s, self._span))
            rows = [(now_s, row) for row in self._gaps.values()]
            database.executemany("UPDATE gaps SET end_s = ? WHERE rowid = ?", rows)

    def _insert(self, table: str, *row: object) -> int | None:
        with self._counter.lock, self._counter.database.changing() as database:
            marks = ", ".join("?" * len(row))
            return database.execute(f"INSERT INTO {table} VALUES ({marks})", row).lastrowid
