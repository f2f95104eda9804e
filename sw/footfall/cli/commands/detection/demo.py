"""`footfall demo`."""

from pathlib import Path
from typing import Annotated

import typer

from footfall.cli.commands.hardware.verify import summary
from footfall.cli.progress import progress_bar


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "footfall-demo"
    ),
) -> None:
    """The whole path on a simulated street: pictures, boxes, and the RTL against golden."""
    from footfall.api.demonstration import demo

    with progress_bar("demo") as progress:
        done = demo(output, progress)
    events = done.verifications[0].events
    print(f"Found {done.boxes} boxes in {done.windows} windows.")
    print(
        f"{events:,} events took {done.packet_bytes:,} bytes of packets, "
        f"{4 * events / done.packet_bytes:.0f} times less than at 32 bits each."
    )
    for report in done.verifications:
        print(summary(report))
    for what, path in done.files.items():
        print(f"{what:<10} {path}")
    if not all(report.match for report in done.verifications):
        raise typer.Exit(1)
