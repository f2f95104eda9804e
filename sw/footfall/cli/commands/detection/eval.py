"""`footfall eval`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar
from footfall.cli.stages import with_stages

Windows = Annotated[
    Literal["auto", "labelled", "all"],
    typer.Option(help="Score windows without labels too? auto does where the labels imply it."),
]
Protocol = Annotated[
    Literal["auto", "none", "gen1", "1mpx"],
    typer.Option(help="Prophesee's rules for scoring. auto follows the data set."),
]


@shared.with_all_options
@with_stages
@shared.with_device
def command(
    inputs: shared.Inputs,
    *,
    model: shared.Model = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score these boxes instead: JSON lines, COCO or MOT."),
    ] = None,
    detection_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The rate of their numbered frames.")
    ] = None,
    as_json: shared.Json = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision-recall and miss rate: .png, .svg, .pdf."),
    ] = None,
    split: shared.Split = None,
    labels: shared.Labels = None,
    person_class: shared.PersonClass = None,
    label_rate: shared.LabelRate = None,
    windows: Windows = "auto",
    protocol: Protocol = "auto",
    jobs: shared.Jobs = None,
    cluster: shared.Cluster = None,
    resume: shared.Resume = True,
    device: Any,
    stages: Any,
    options: Any,
) -> None:
    """Score on labelled recordings: AP, miss rate, precision, recall, IDF1, miscounts."""
    from footfall.api.evaluation import evaluate
    from footfall.report.figures import figure_rows, what_was_scored
    from footfall.report.plots import check_plot_name, plot_curves
    from footfall.runner.batches.batch import Batch
    from footfall.runner.scoring import Scoring

    if plot:
        check_plot_name(plot)
    with progress_bar("scoring") as progress:
        evaluation = evaluate(
            inputs,
            model=model,
            options=options,
            stages=stages,
            scoring=Scoring(
                split=split,
                person_class=person_class,
                label_rate_hz=label_rate,
                windows=windows,
                protocol=protocol,
                labels=labels,
            ),
            detections=detections,
            detection_rate_hz=detection_rate,
            batch=Batch(jobs=jobs, cluster=cluster, resume=resume),
            keep_going=True,
            progress=progress,
            **device,
        )
    scores = evaluation.scores
    if as_json:
        print(json.dumps(evaluation.to_dict(), allow_nan=False))
    else:
        print(f"{evaluation.model}: {what_was_scored(scores, evaluation.min_score)}\n")
        heading = [("", "Value", "95% interval")] if scores.intervals else []
        for name, value, interval in heading + figure_rows(scores):
            print(f"{name:30} {value:>6}   {interval}".rstrip())
    if plot:
        plot_curves(evaluation, plot)
    if evaluation.failure:
        raise evaluation.failure
