"""`footfall count`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar
from footfall.cli.stages import named, parse_named_numbers, with_stages


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"write a time such as 2025-03-29T08:00, not {text!r}") from None


@shared.with_all_options
@with_stages
@shared.with_device
def command(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT...", help="Recordings, or camera, tcp://, udp://, dv:// or - for a pipe."
        ),
    ] = None,
    zones: Annotated[
        list[object] | None,
        typer.Option(
            "--zone",
            parser=parse_named_numbers,
            metavar="[NAME=]X,Y,W,H",
            help="Give occupancy and dwell time here. A polygon takes X,Y of each corner.",
        ),
    ] = None,
    database: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the counts in this SQLite file.")
    ] = None,
    start: Annotated[
        object,
        typer.Option(parser=_parse_time, metavar="TIME", help="When a file's first event was."),
    ] = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", help="Publish to this broker: mqtt://HOST.")
    ] = None,
    serve: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve a live page, to draw lines on.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(help="Guards the page beyond this computer. Or FOOTFALL_TOKEN.")
    ] = None,
    reconnect: Annotated[
        bool, typer.Option(help="Open a camera, socket or board again when it is lost or closes.")
    ] = True,
    model: shared.Model = None,
    *,
    device: Any,
    stages: Any,
    options: Any,
) -> None:
    """Count people who cross lines: a line of JSON each, and a database, MQTT or a live page."""
    from footfall.api.counting import count

    with progress_bar("counting") as progress:
        for crossing in count(
            sources or [],
            zones=named(zones or [], "--zone"),
            database=database,
            start=start if isinstance(start, datetime) else None,
            mqtt=mqtt,
            serve=serve,
            token=token,
            reconnect=reconnect,
            model=model,
            options=options,
            stages=stages,
            progress=None if sys.stdout.isatty() else progress,
            **device,
        ):
            # One write, so that a kill never leaves half a line.
            sys.stdout.write(f"{crossing.to_json()}\n")
            sys.stdout.flush()
