"""`footfall frames`."""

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
    """Write the network's input as a .npy array: windows, channels, height, width."""
    from footfall.api.packets import frames, save_frames
    from footfall.runner.inputs import input_files

    with progress_bar("making frames") as progress:
        where: dict[str, Any] = {"backend": backend, "board": board, "port": port}
        windows = frames(source, model=model, **where, options=options, progress=progress)
        inputs = input_files([source], model=model, board=board, options=options)
        save_frames(windows, output, inputs=inputs)
