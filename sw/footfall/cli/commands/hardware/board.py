"""`footfall board`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli.options import (
    BAUD,
    Board,
    Design,
    Json,
    Model,
    Output,
    with_all_options,
    with_model_options,
)
from footfall.cli.progress import progress_bar
from footfall.cli.stages import with_counter_options
from footfall.events.errors import CheckFailedError

app = typer.Typer(help="Flash, configure and watch a board.", no_args_is_help=True)

Port = Annotated[
    str, typer.Option(help="The serial port, such as /dev/ttyUSB1, or sim for a virtual board.")
]
Baud = Annotated[int, typer.Option(min=1, help="The rate that the bitstream was built for.")]


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the supported boards, and this computer's USB serial ports."""
    from footfall.api.hardware.board import list_boards

    found = list_boards()
    if as_json:
        print(json.dumps(found))
        return
    print("Boards")
    for name, budget in found["boards"].items():
        print(
            f"  {name:<14} {budget['family']}, {budget['luts']} LUTs, {budget['clock_mhz']:g} MHz"
        )
    print("Ports")
    for device, description in (found["ports"] | {"sim": "a virtual board"}).items():
        print(f"  {device:<14} {description}")


@app.command()
def flash(
    bitstream: Annotated[Path, typer.Argument(help="A folder from `build`, or a bitstream file.")],
    board: Annotated[
        str | None, typer.Option(help="The board, if report.json does not say.")
    ] = None,
    permanent: Annotated[
        bool, typer.Option("--permanent", help="Write the flash, so that it survives power-off.")
    ] = False,
) -> None:
    """Load a bitstream with openFPGALoader: into RAM, or for good."""
    from footfall.api.hardware.board import flash

    flash(bitstream, board=board, permanent=permanent)


@app.command()
@with_model_options
def status(
    port: Port,
    model: Model = None,
    design: Design = None,
    board: Board = None,
    baud: Baud = BAUD,
    as_json: Json = False,
    *,
    options: Any,
) -> None:
    """Show what a board runs, and its counts of events in, filtered and dropped."""
    from footfall.api.hardware.board import board_status

    facts = board_status(port, model=model, options=options, design=design, board=board, baud=baud)
    if as_json:
        print(json.dumps(facts))
    else:
        for name, value in facts.items():
            if name != "error":
                print(f"{name:<14} {'unknown' if value is None else value}")
    if facts["error"]:
        raise CheckFailedError(f"{port}: {facts['error']}")


@app.command()
def configure(
    script: Annotated[Path, typer.Argument(help="A script of the sensor's registers.")],
    port: Port,
    baud: Baud = BAUD,
) -> None:
    """Set up the sensor over the board's I2C bridge, and show the registers that are read."""
    from footfall.api.hardware.board import configure_sensor

    for address, value in configure_sensor(port, script, baud=baud):
        print(f"{address:#06x} {value:#010x}")


@app.command()
@with_all_options
@with_counter_options
def record(
    port: Port,
    output: Output,
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A recording to replay, in place of the sensor."),
    ] = None,
    model: Model = None,
    design: Design = None,
    board: Board = None,
    baud: Baud = BAUD,
    seconds: Annotated[
        float | None, typer.Option(help="How long to record the sensor. By default, until Ctrl-C.")
    ] = None,
    *,
    stages: Any,
    options: Any,
) -> None:
    """Save a board's packets, for `detect` and `decode`."""
    from footfall.api.hardware.board import record

    with progress_bar("recording") as progress:
        record(
            port,
            output,
            source,
            stages=stages,
            model=model,
            design=design,
            options=options,
            board=board,
            baud=baud,
            seconds=seconds,
            progress=progress,
        )
