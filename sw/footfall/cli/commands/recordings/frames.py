"""`footfall frames`."""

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
    """Write the network's input as a .npy array: windows, channels, height, width."""
    from footfall.api.packets import frames, save_frames
    from footfall.runner.inputs import input_files

    with progress_bar("making frames") as progress:
        windows = frames(source, model=model, options=options, progress=progress, **device)
        inputs = input_files([source], model=model, board=device["board"], options=options)
        save_frames(windows, output, inputs=inputs)
