"""`footfall train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from footfall.cli.options import LabelRate, Labels, Output, PersonClass, with_reading_options
from footfall.cli.progress import progress_bar

Paths = list[Path] | None


@with_reading_options
def command(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="yolo, nano, finetune, ..., or a TOML file.")
    ],
    output: Output,
    data: Annotated[Paths, typer.Option(help="Labelled recordings to learn from.")] = None,
    validation: Annotated[Paths, typer.Option(help="Labelled recordings to score on.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The model to fine-tune.")
    ] = None,
    assets: Annotated[
        Paths, typer.Option(help="A folder of motion capture and photos for the scenes.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Replaces the recipe's steps.")] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Take as many steps as fit into this time.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the recipe's seed.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that make frames.")] = None,
    labels: Labels = None,
    person_class: PersonClass = None,
    label_rate: LabelRate = None,
    *,
    options: Any,
) -> None:
    """Train a model, or fine-tune one on your recordings. Run it again to resume."""
    from footfall.api.training import train

    with progress_bar("training") as progress:
        train(
            recipe,
            output,
            data=data or (),
            validation=validation or (),
            start=start,
            assets=assets or (),
            steps=steps,
            minutes=minutes,
            seed=seed,
            workers=workers,
            labels=labels,
            person_class=person_class,
            label_rate_hz=label_rate,
            options=options,
            progress=progress,
        )
