"""`footfall report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli import options as shared
from footfall.cli.commands.detection.eval import Protocol, Windows
from footfall.cli.progress import progress_bar
from footfall.cli.stages import with_stages


@shared.with_all_options
@with_stages
@shared.with_device
def command(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A recording, a folder of them, or a packet file."),
    ],
    *,
    output: shared.Output = Path("report.html"),
    build: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add this build's resources and timing.")
    ] = None,
    model: shared.Model = None,
    labels: shared.Labels = None,
    person_class: shared.PersonClass = None,
    label_rate: shared.LabelRate = None,
    windows: Windows = "auto",
    protocol: Protocol = "auto",
    device: Any,
    stages: Any,
    options: Any,
) -> None:
    """Write one HTML page: a player for events and boxes, rates over time, and accuracy."""
    from footfall import api

    scoring = api.Scoring(
        person_class=person_class,
        label_rate_hz=label_rate,
        windows=windows,
        protocol=protocol,
        labels=labels,
    )
    with progress_bar("reporting") as progress:
        api.report(
            source,
            output,
            model=model,
            build=build,
            options=options,
            stages=stages,
            scoring=scoring,
            progress=progress,
            **device,
        )
    typer.echo(f"footfall: wrote {output}", err=True)
