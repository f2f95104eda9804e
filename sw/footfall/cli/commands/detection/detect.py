"""`footfall detect`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar
from footfall.cli.stages import with_all_stages


@shared.with_all_options
@with_all_stages
@shared.with_device
def command(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT...", help="Recordings, packet files, or folders of them."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    format: Annotated[
        Literal["jsonl", "coco", "mot", "prophesee"], typer.Option(help="The format of --output.")
    ] = "jsonl",
    video: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4|gif", help="Also draw the events and boxes.")
    ] = None,
    model: shared.Model = None,
    jobs: shared.Jobs = None,
    cluster: shared.Cluster = None,
    resume: shared.Resume = True,
    *,
    device: Any,
    stages: Any,
    options: Any,
) -> None:
    """Find the people in each window, and write a line of JSON for it."""
    from footfall import api
    from footfall.runner.inputs import input_files, input_paths

    if format != "jsonl" and not output:
        raise typer.BadParameter(f"--format {format} needs --output")
    if video and output and video.resolve() == output.resolve():
        raise typer.BadParameter("--video and --output name the same file")
    paths = input_paths(sources or [], packets=True) or []
    with progress_bar("detecting") as progress:
        results = api.detect(
            paths,
            model=model,
            options=options,
            stages=stages,
            batch=api.Batch(jobs=jobs, cluster=cluster, resume=resume),
            progress=progress if output or not sys.stdout.isatty() else None,
            **device,
        )
        if video:
            results = api.with_video(
                results, paths, video, model=model, options=options, stages=stages
            )
        if output:
            inputs = input_files(
                paths, model=model, board=device["board"], options=options, stages=stages
            )
            api.save_results(
                results,
                output,
                format=format,
                stride_us=options.stride_us,
                classes=getattr(api.load_model(model, **options.of_model).head, "classes", ()),
                recordings=[path for path in paths if path.exists()],
                inputs=inputs,
            )
            return
        live = not all(path.is_file() for path in paths) or not paths
        for result in results:
            print(result.to_json(), flush=live)
