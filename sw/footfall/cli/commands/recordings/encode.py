"""`footfall encode`."""

from typing import Any

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar


@shared.with_front_end_options
@shared.with_device
def command(
    source: shared.Input,
    output: shared.Output,
    model: shared.Model = None,
    *,
    device: Any,
    options: Any,
) -> None:
    """Write the Huffman packets (.ffp): exactly the bytes that a board sends."""
    from footfall.api.packets import encode

    with progress_bar("encoding") as progress:
        encode(source, output, model=model, options=options, progress=progress, **device)
