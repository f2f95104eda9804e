"""The count database. docs/counting.md gives its tables."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from footfall.events.errors import InputError
from footfall.runner.counting.places import Key, Place

FORMAT_VERSION = 1
APPLICATION_ID = 0x66666C6C
QUARTER_S = 900
"""Every time zone's hours and days are made of whole quarters of an hour of UTC."""

_FLUSH_S = 0.5
_SCHEMA = f"""
BEGIN;
CREATE TABLE places (kind TEXT, name TEXT, points TEXT, given TEXT, PRIMARY KEY (kind, name));
CREATE TABLE crossings (time_s REAL, line TEXT, direction TEXT, t_us INTEGER, source TEXT);
CREATE INDEX crossings_by_time ON crossings (time_s);
CREATE TABLE visits (zone TEXT, start_s REAL, end_s REAL);
CREATE INDEX visits_by_time ON visits (end_s);
CREATE TABLE spans (start_s REAL, end_s REAL);
CREATE TABLE gaps (what TEXT, start_s REAL, end_s REAL, cause TEXT);
CREATE TABLE files (
    digest TEXT, kind TEXT, name TEXT, through_us INTEGER, PRIMARY KEY (digest, kind, name)
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SUMS = f"""
SELECT {{quarter}} AS quarter, 'line', line,
    sum(direction = 'forward'), sum(direction = 'backward')
FROM (SELECT *, CAST(time_s / {QUARTER_S} AS INTEGER) * {QUARTER_S} AS q FROM crossings
    WHERE time_s >= :start AND time_s < :end)
GROUP BY quarter, line
UNION ALL
SELECT {{quarter}} AS quarter, 'zone', zone, count(*), sum(end_s - start_s)
FROM (SELECT *, CAST(end_s / {QUARTER_S} AS INTEGER) * {QUARTER_S} AS q FROM visits
    WHERE end_s >= :start AND end_s < :end)
GROUP BY quarter, zone
"""


class DatabaseError(InputError):
    """The counts cannot be kept, so counting must stop."""


class Sums(NamedTuple):
    """A line's people forward and backward, or a zone's visits and their seconds."""

    start_s: int
    key: Key
    values: tuple[float, float]


class Database:
    """Once `changing` ends, a change outlasts the process. It is on the disk a moment later.

    One thread at a time may use this. With no `path` it is temporary. Only one process
    may open a file to write.
    """

    def __init__(self, path: Path | None, *, write: bool = True) -> None:
        self._name = str(path or "the temporary database")
        self._changed = threading.Event()
        with ExitStack() as stack, self._errors():
            if path and write:
                path.parent.mkdir(parents=True, exist_ok=True)
            elif path and not path.is_file():
                raise InputError(f"{path}: no such file. `footfall count --database` makes one.")
            name = path.absolute() if path else ""
            self._connection = sqlite3.connect(name, check_same_thread=False, timeout=30)
            stack.callback(self._connection.close)
            is_new = self._is_new()
            if path and write:
                stack.enter_context(_only_writer(path))
                is_new = self._is_new()
                # With a write-ahead log, someone who reads the totals never holds up the count.
                self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
                stack.enter_context(_flushing(Path(f"{path.resolve()}-wal"), self._changed))
            if is_new and not write:
                raise InputError(f"{path}: it holds no counts yet.")
            if is_new:
                self._connection.executescript(_SCHEMA)
            self.close = stack.pop_all().close

    def _is_new(self) -> bool:
        [(owner, version, tables)] = self.query(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if tables and owner != APPLICATION_ID:
            raise InputError(f"{self._name}: this is another program's database. Name a new file.")
        if tables and version > FORMAT_VERSION:
            raise InputError(
                f"{self._name}: it has format version {version}, and this footfall reads up to "
                f"{FORMAT_VERSION}. Upgrade footfall."
            )
        return not tables

    def query(self, statement: str, values: Any = ()) -> list[Any]:
        with self._errors():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def changing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self._errors(), self._connection:
            yield self._connection
        self._changed.set()

    def sums(self, start_s: float = 0, end_s: float = 1e18, *, by_quarter: bool) -> list[Sums]:
        rows = self.query(
            _SUMS.format(quarter="q" if by_quarter else "0 * q"), {"start": start_s, "end": end_s}
        )
        return [Sums(quarter, (kind, name), (a, b)) for quarter, kind, name, a, b in rows]

    def merge_places(self, given: Iterable[Place], *, keep: bool = True) -> list[Place]:
        """The places to count, from those of the command line and those kept here.

        The later word wins: an edit on the page outlasts restarts, until the command line gives
        that place anew or leaves it out. A command line with no place at all changes nothing.
        Without `keep`, this only tells what would be.
        """
        wanted = {place.key: json.dumps(place.points) for place in given}
        kept = {(k, n): was for k, n, was in self.query("SELECT kind, name, given FROM places")}
        with self.changing() as database:
            for key, points in wanted.items():
                if kept.get(key) != points:
                    database.execute(
                        "REPLACE INTO places VALUES (?, ?, ?, ?)", (*key, points, points)
                    )
            for key, was in kept.items():
                if wanted and was and key not in wanted:
                    database.execute("DELETE FROM places WHERE kind = ? AND name = ?", key)
            query = "SELECT kind, name, points FROM places WHERE points NOTNULL ORDER BY rowid"
            rows = database.execute(query).fetchall()
            if not keep:
                database.rollback()
        return [Place.of(kind, name, json.loads(points)) for kind, name, points in rows]

    def edit_place(self, key: Key, points: tuple[int, ...] | None) -> None:
        """Add or move a place or, with no `points`, remove it. Its past counts stay."""
        with self.changing() as database:
            database.execute(
                "INSERT INTO places VALUES (?, ?, ?, NULL) "
                "ON CONFLICT (kind, name) DO UPDATE SET points = excluded.points",
                (*key, points and json.dumps(points)),
            )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "").partition("_")[2].partition("_")[0]
            remedy = {
                "FULL": "Free some space, and start again. The counts so far are safe.",
                "IOERR": "The disk may be full or failing. The counts so far are safe.",
                "NOTADB": "Name a database that `footfall count` made, or a new file.",
                "CORRUPT": "Restore it from a copy, or name a new file.",
                "BUSY": "Another program holds it for writing. Close that.",
            }.get(code, "Check the path and its permissions.")
            raise DatabaseError(f"{self._name}: {error}. {remedy}") from error


@contextmanager
def _flushing(log: Path, changed: threading.Event) -> Iterator[None]:
    """Waiting for the disk takes longer than all of a window's other work, so a thread does it."""
    is_open = True

    def flush() -> None:
        while is_open and changed.wait():
            changed.clear()
            # A disk that fails here fails the next change too, which says so.
            with suppress(OSError), log.open("r+b") as file:
                os.fsync(file)
            time.sleep(_FLUSH_S)

    threading.Thread(target=flush, name="flush", daemon=True).start()
    try:
        yield
    finally:
        is_open = False
        changed.set()


@contextmanager
def _only_writer(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path.resolve()}.lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{path}: this database is in use by another `footfall count`. Stop that one, or give "
            "each camera a database of its own."
        ) from None
    try:
        yield
    finally:
        lock.release()
