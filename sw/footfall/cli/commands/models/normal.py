"""`footfall normal`."""

from typing import Any

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar


@shared.with_stream_options
def command(inputs: shared.Inputs, output: shared.Output, *, options: Any) -> None:
    """Learn a place's normal traffic from unlabelled recordings, for --anomalies."""
    from footfall import api

    with progress_bar("learning") as progress:
        api.learn_normal(inputs, output, options=options, progress=progress)
