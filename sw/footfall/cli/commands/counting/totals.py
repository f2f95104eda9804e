"""`footfall totals`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    database: Annotated[Path, typer.Argument(help="A file of `footfall count --database`.")],
    by: Annotated[Literal["hour", "day"], typer.Option(help="The length of a row.")] = "hour",
    timezone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as Europe/Paris. By default, local.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write a count database's totals by hour or day, as CSV."""
    from footfall.api.periods import totals, write_totals
    from footfall.events.labels.guard import check_not_labels
    from footfall.system.output import whole_file

    rows = totals(database, by=by, timezone=timezone)
    if not output:
        return write_totals(rows, sys.stdout)
    check_not_labels(output)
    with whole_file(output, inputs=[database]) as scratch:
        with scratch.open("w", encoding="utf-8") as file:
            write_totals(rows, file)
