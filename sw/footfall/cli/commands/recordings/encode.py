"""`footfall encode`."""

from typing import Any

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar


@shared.with_front_end_options
def command(
    source: shared.Input,
    output: shared.Output,
    model: shared.Model = None,
    backend: shared.Backend = "golden",
    design: shared.FrontEndDesign = "frontend",
    board: shared.Board = None,
    port: shared.Port = None,
    *,
    options: Any,
) -> None:
    """Write the Huffman packets (.ffp): exactly the bytes that a board sends."""
    from footfall.api.packets import encode

    with progress_bar("encoding") as progress:
        where: dict[str, Any] = {"backend": backend, "board": board, "port": port}
        encode(source, output, model=model, **where, options=options, progress=progress)
