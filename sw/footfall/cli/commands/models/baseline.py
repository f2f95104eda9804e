"""`footfall baseline`."""

from typing import Annotated, Any, Literal

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar


@shared.with_stream_options
def command(
    inputs: shared.Inputs,
    output: shared.Output,
    *,
    clustering: Annotated[
        Literal["dbscan", "hierarchical", "kmeans"], typer.Option(help="How cells are grouped.")
    ] = "dbscan",
    classifier: Annotated[
        Literal["svm", "gabp"], typer.Option(help="What judges a cluster's five features.")
    ] = "svm",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds the fit.")] = 0,
    labels: shared.Labels = None,
    person_class: shared.PersonClass = None,
    label_rate: shared.LabelRate = None,
    jobs: shared.Jobs = None,
    options: Any,
) -> None:
    """Fit a detector with no network to labelled recordings, for --baseline."""
    from footfall import api

    with progress_bar("clustering") as progress:
        api.fit_baseline(
            inputs,
            output,
            clustering=clustering,
            classifier=classifier,
            seed=seed,
            options=options,
            scoring=api.Scoring(person_class=person_class, label_rate_hz=label_rate, labels=labels),
            batch=api.Batch(jobs=jobs),
            progress=progress,
        )
