"""The options for tracking, fusion and baselines, which the commands that detect share."""

import functools
import inspect
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli.options import gathering, parse_duration_us


def _parse_offset_us(text: str) -> int:
    return parse_duration_us(text.lstrip("+-")) * (-1 if text.startswith("-") else 1)


def parse_named_numbers(text: str) -> tuple[str | None, tuple[int, ...]]:
    """`door=170,0,170,260`, or the numbers alone. The name is all before the last `=`."""
    name, sign, numbers = text.rpartition("=")
    if not re.fullmatch(r"\s*\d{1,9}((\s*[,;]\s*|\s+)\d{1,9}){3,}\s*", numbers):
        raise typer.BadParameter(
            f"write whole numbers with commas between, after any NAME=, not {text!r}"
        )
    return name.strip() if sign else None, tuple(map(int, re.findall(r"\d+", numbers)))


def named(shapes: list[Any], option: str) -> dict[str, tuple[int, ...]]:
    """One without a name goes by its number, from 1."""
    names = [str(n) if name is None else name for n, (name, _) in enumerate(shapes, 1)]
    if len(set(names)) < len(names):
        raise typer.BadParameter(f"give each {option} a name of its own")
    return {name: numbers for name, (_, numbers) in zip(names, shapes, strict=True)}


_tracking = functools.partial(typer.Option, rich_help_panel="Tracking")
_bodies = functools.partial(typer.Option, rich_help_panel="Bodies")
_fusion = functools.partial(typer.Option, rich_help_panel="Fusion with grey frames")
_TIME: dict[str, Any] = {"parser": parse_duration_us, "metavar": "TIME"}

_OPTIONS: dict[str, Any] = {
    "baseline": Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="With no network: dbscan-, hierarchical- or kmeans-, then svm or gabp.",
        ),
    ],
    "anomalies": Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score each window against this `footfall normal` file."),
    ],
    "track": Annotated[bool | None, _tracking("--track", help="Give each person a stable id.")],
    "count_lines": Annotated[
        list[object] | None,
        _tracking(
            "--count-line",
            parser=parse_named_numbers,
            metavar="[NAME=]X1,Y1,X2,Y2",
            help="Count people who cross this line. Drawn downwards, forward is to the right.",
        ),
    ],
    "motion": Annotated[
        Literal["velocity", "turn", "strong"] | None,
        _tracking(help="Track by Algorithm 1, on the host, with this motion model and filter."),
    ],
    "keep_us": Annotated[
        int | None, _tracking("--keep", help="Keep someone who is lost or stops: 5s.", **_TIME)
    ],
    "kinematics": Annotated[
        bool | None, _bodies("--kinematics", help="Track, and add cadence, limb speeds and falls.")
    ],
    "focal_px": Annotated[
        float | None,
        _bodies("--focal", metavar="PIXELS", help="The lens. By default 1.3 sensor heights."),
    ],
    "fuse": Annotated[bool | None, _fusion("--fuse", help="Join the boxes found in grey frames.")],
    "frames": Annotated[
        Path | None, _fusion(metavar="VIDEO", help="Take the frames from this video.")
    ],
    "frame_model": Annotated[
        str | None, _fusion(metavar="NAME|FILE", help="A footfall model for the frames.")
    ],
    "frame_onnx": Annotated[
        Path | None, _fusion(metavar="FILE", help="A YOLO in ONNX for the frames.")
    ],
    "frame_offset_us": Annotated[
        int | None,
        _fusion(
            "--frame-offset",
            parser=_parse_offset_us,
            metavar="TIME",
            help="Add this to the frames' times. A video starts at the first event.",
        ),
    ],
    "frame_tolerance_us": Annotated[
        int | None,
        _fusion("--frame-tolerance", help="How far from a window's end its frame may be.", **_TIME),
    ],
}


def _stages(**values: Any) -> object:
    from footfall.runner.stages import Stages

    lines = named(values["count_lines"] or [], "--count-line")
    values |= {"count_lines": tuple(lines.values()), "line_names": tuple(lines)}
    return Stages(**{name: value for name, value in values.items() if value is not None})


def _gathering(*names: str) -> Any:
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(n, keyword, default=None, annotation=_OPTIONS[n]) for n in names
    ]
    return gathering("stages", parameters, _stages)


_PER_WINDOW = ("anomalies",)
"""These only add to a window's line of JSON."""

with_all_stages = _gathering(*_OPTIONS)
with_stages = _gathering(*(name for name in _OPTIONS if name not in _PER_WINDOW))
with_counter_options = _gathering("count_lines", "keep_us")
"""Those that the design `counter` takes."""
