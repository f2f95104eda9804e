"""`footfall export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli.options import Board, Design, Model, with_all_options
from footfall.cli.stages import with_counter_options
from footfall.events.options import WordFormat


@with_all_options
@with_counter_options
def command(
    to: Annotated[
        Literal["onnx", "qonnx", "verilog", "hls"],
        typer.Option(help="Plain ONNX, QONNX for FINN, an AXI-Stream core, or an hls4ml project."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; for hls, a new folder.")
    ],
    model: Model = None,
    design: Design = None,
    board: Board = None,
    words: Annotated[
        WordFormat,
        typer.Option(help="The sensor words that the Verilog core takes."),
    ] = "evt2",
    *,
    stages: Any,
    options: Any,
) -> None:
    """Write a model for other tools. A Verilog core comes out of reset with the options here."""
    from footfall.api.exporting import export

    export(
        to,
        output,
        model=model,
        design=design,
        board=board,
        words=words,
        options=options,
        stages=stages,
    )
