"""`footfall convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli.options import Input, with_reading_options
from footfall.cli.progress import progress_bar


@with_reading_options
def command(
    source: Input,
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A .npz, .raw or .csv file.")],
    compress: Annotated[bool, typer.Option("--compress", help="Compress a .npz.")] = False,
    *,
    options: Any,
) -> None:
    """Write a recording as .npz, EVT2 RAW or CSV."""
    from footfall.api.recordings import convert

    with progress_bar("converting") as progress:
        convert(source, output, compress=compress, options=options, progress=progress)
