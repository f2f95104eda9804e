"""The finished work of a batch, kept on disk so that a stopped run can resume."""

import pickle
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from footfall.system.cache import cache_folder

_KEEP_S = 14 * 24 * 3600
PIECE_OUTPUTS = 256


def pack(outputs: Iterable[Any]) -> Iterator[bytes]:
    """Outputs as compressed pieces, a few hundred to each."""
    stream = iter(outputs)
    while piece := list(islice(stream, PIECE_OUTPUTS)):
        yield zlib.compress(pickle.dumps(piece), 1)


class Journal:
    """Pieces of output by item. An item counts only once it is finished."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.wanted = True
        """Whether to keep the journal for another run."""

    def finished(self) -> set[str]:
        return {item for (item,) in self._database.execute("SELECT DISTINCT item FROM pieces")}

    def add(self, item: str, piece: bytes) -> None:
        self._database.execute("INSERT INTO pieces VALUES (?, ?)", (item, piece))

    def finish(self) -> None:
        """Make the pieces added so far last."""
        self._database.commit()

    def forget(self, item: str) -> None:
        self._database.execute("DELETE FROM pieces WHERE item = ?", (item,))
        self._database.commit()

    def outputs(self, item: str) -> Iterator[Any]:
        query = "SELECT piece FROM pieces WHERE item = ? ORDER BY rowid"
        for (piece,) in self._database.execute(query, (item,)):
            yield from pickle.loads(zlib.decompress(piece))


@contextmanager
def open_journal(run: str | None) -> Iterator[Journal]:
    """The journal of the run with this name, in a folder of the cache that only its user can write.

    A run with no name gets a temporary journal. So does one whose journal another process holds.
    """
    try:
        path = _folder() / f"{run}.sqlite" if run else None
        database = _connect(str(path or ""))
    except (OSError, sqlite3.Error):
        path, database = None, _connect("")
    with closing(database):
        journal = Journal(database)
        yield journal
        if path and not journal.wanted:
            path.unlink(missing_ok=True)
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)


def _folder() -> Path:
    folder = cache_folder("runs")
    # This fails on a folder of someone else's, whose pickles are not safe to load.
    folder.chmod(0o700)
    for path in folder.iterdir():
        if path.stat().st_mtime < time.time() - _KEEP_S:
            path.unlink()
    return folder


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=0, check_same_thread=False)
    database.executescript(
        """
        PRAGMA locking_mode = EXCLUSIVE;
        PRAGMA synchronous = OFF;
        BEGIN EXCLUSIVE;
        CREATE TABLE IF NOT EXISTS pieces (item TEXT, piece BLOB);
        CREATE INDEX IF NOT EXISTS by_item ON pieces (item);
        COMMIT;
        """
    )
    return database
