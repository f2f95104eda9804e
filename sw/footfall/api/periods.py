"""A count database's totals by hour or day."""

import csv
import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TextIO, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from footfall.events.errors import InputError
from footfall.runner.counting.database import Database
from footfall.runner.counting.periods import Period, Totals, by_period


def totals(
    database: str | os.PathLike[str], *, by: Period = "hour", timezone: str | None = None
) -> list[Totals]:
    """A row for each line and zone in each hour or day that was counted. `count` may be running.

    `timezone` is a name such as `Europe/Paris`; by default the computer's own.
    """
    if by not in get_args(Period):
        raise InputError(f"--by takes hour or day, not {by}.")
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone takes a name such as Europe/Paris, not {timezone}.") from None
    with closing(Database(Path(database), write=False)) as store:
        return list(by_period(store, by, zone))


def write_totals(rows: Iterable[Totals], file: TextIO) -> None:
    """As CSV. A name that a spreadsheet would take for a formula gets an apostrophe before it."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(Totals._fields)
    for row in rows:
        is_formula = row.name.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20"))
        writer.writerow(row._replace(name="'" * is_formula + row.name))
