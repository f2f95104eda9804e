"""`footfall simulate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli.options import parse_duration_us, parse_size
from footfall.cli.progress import progress_bar

Scenario = Literal[
    "street",
    "crowd",
    "night",
    "path",
    "incidents",
    "falls",
    "chores",
    "doorway",
    "walk",
    "drive",
    "empty",
    "mixed",
]


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .npz, .raw or .csv file, or a folder.")
    ],
    scenario: Annotated[
        Scenario | None, typer.Option(help="What to film. By default, street.")
    ] = None,
    size: Annotated[
        object,
        typer.Option(
            parser=parse_size, metavar="WxH", help="The sensor. By default 346x260, or the video's."
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="How long. By default 4, or the whole video.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same recording.")] = 0,
    count: Annotated[
        int | None,
        typer.Option(help="This many recordings, into a folder, one seed after another."),
    ] = None,
    window_us: Annotated[
        int | None,
        typer.Option(
            "--window",
            parser=parse_duration_us,
            metavar="TIME",
            help="The time that a box labels. By default, 40ms.",
        ),
    ] = None,
    noise_hz: Annotated[
        float | None,
        typer.Option("--noise", metavar="HZ", help="Shot noise a pixel. 0 turns all noise off."),
    ] = None,
    light: Annotated[
        Literal["day", "dark", "glare", "changing"] | None,
        typer.Option(help="Darkness and glare spoil the grey frames."),
    ] = None,
    grey: Annotated[bool, typer.Option(help="Keep grey frames, in a .npz.")] = True,
    bodies: Annotated[
        bool | None, typer.Option("--bodies", help="Also label keypoints, outlines and distances.")
    ] = None,
    camera_height: Annotated[
        float | None, typer.Option(metavar="METRES", help="By default, the scenario's.")
    ] = None,
    camera_pitch: Annotated[
        float | None,
        typer.Option(metavar="DEGREES", help="From 0 for level to 90 for straight down."),
    ] = None,
    assets: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            help="Motion capture, panoramas, COCO photos or empty recordings. Repeatable.",
        ),
    ] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Film this video in place of a scene.")
    ] = None,
    frame_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Label the video with this YOLO detector, in ONNX."),
    ] = None,
) -> None:
    """Make labelled recordings of simulated scenes, or turn a video into events."""
    from footfall.api.simulation import simulate, simulate_video

    def given(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None}

    scene = given(scenario=scenario, count=count, window_us=window_us, light=light, assets=assets)
    scene |= given(camera_height_m=camera_height, camera_pitch_degrees=camera_pitch, bodies=bodies)
    sensor = given(size=size, seconds=seconds, seed=seed, noise_hz=noise_hz, grey=grey)
    if video and scene:
        raise typer.BadParameter(
            "--scenario, --count, --window, --light, --assets, --bodies and the camera's options "
            "do not apply to a video"
        )
    if frame_model and not video:
        raise typer.BadParameter("--frame-model labels a video. Give --video too")
    with progress_bar("simulating") as progress:
        if video:
            paths = [
                simulate_video(video, output, **sensor, frame_model=frame_model, progress=progress)
            ]
        else:
            paths = simulate(output, **scene, **sensor, progress=progress)
    print(*paths, sep="\n")
