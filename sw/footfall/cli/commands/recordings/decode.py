"""`footfall decode`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar


@shared.with_model_options
def command(
    packets: Annotated[Path, typer.Argument(metavar="PACKETS", help="A packet file.")],
    output: shared.Output,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="Refuse packets that are not of this model's encoding."
        ),
    ] = None,
    *,
    options: Any,
) -> None:
    """Turn packets back into the .npy array that `frames` writes."""
    from footfall.api.packets import decode, save_frames
    from footfall.runner.inputs import input_files

    with progress_bar("decoding") as progress:
        windows = decode(packets, model=model, options=options, progress=progress)
        save_frames(windows, output, inputs=input_files([packets], model=model))
