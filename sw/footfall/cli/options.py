"""Options that several commands share, and how their text is read."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli.startup import explain_compiling
from footfall.events.options import WordFormat


def _not_labels(output: Path) -> Path:
    if output.is_file():
        from footfall.events.labels.guard import check_not_labels

        check_not_labels(output)
    return output


Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Recordings, or folders of them.")
]
Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A recording, or a live source: -, tcp://, udp://, dv:// or camera."
    ),
]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="The file to write.", callback=_not_labels)
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="yolo (the default), nano, presence, body, or a file."),
]
Design = Annotated[
    Literal["frontend", "presence", "detector", "counter", "raw"] | None,
    typer.Option(help="How much runs on the chip. By default, the whole model."),
]
Board = Annotated[
    str | None,
    typer.Option(help="The board. By default icebreaker for presence, and otherwise ulx3s-85f."),
]
Backend = Annotated[
    Literal["auto", "onnx", "golden", "rtl", "hls", "board"],
    typer.Option(help="What runs the model. All give the same results."),
]
Port = Annotated[
    str | None, typer.Option(help="The board's serial port, or sim for a virtual board.")
]
Baud = Annotated[int | None, typer.Option(help="The rate that the bitstream was built for.")]
Sensor = Annotated[
    Literal["none", "aer", "genx320", "davis346"],
    typer.Option(help="A sensor port, beside the host link."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", help="Processes for many recordings. By default, all cores."),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Resume = Annotated[bool, typer.Option(help="Skip the recordings that a stopped run had finished.")]
Split = Annotated[
    Literal["train", "val", "test"] | None, typer.Option(help="Only this split of a data set.")
]
PersonClass = Annotated[
    str | None,
    typer.Option(metavar="NAME|N,...", help="The labels' classes to take for pedestrians."),
]
Labels = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Take the labels from here, even if a detector wrote them."),
]
LabelRate = Annotated[
    float | None, typer.Option(metavar="HZ", help="The rate of labels that are numbered by frame.")
]
BAUD = 3_000_000
"""That of `spec.wire.link`, which is too slow to import for --help."""
Json = Annotated[bool, typer.Option("--json", help="Write JSON in place of text.")]


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7,]\s*(\d{1,9})\s*", text)):
        raise typer.BadParameter(f"write WIDTHxHEIGHT, such as 346x260, not {text!r}")
    return int(match[1]), int(match[2])


def parse_four_integers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d{1,9}(\s*[,; ]\s*\d{1,9}){3}\s*", text):
        raise typer.BadParameter(f"write four whole numbers with commas between, not {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


def parse_duration_us(text: str) -> int:
    """`40ms`, `500us` or `1s`; a bare number is in milliseconds."""
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d*)?|\.\d+)\s*(us|\u00b5s|ms|s|)\s*", text.lower())
    if not match:
        raise typer.BadParameter(f"write a duration such as 40ms or 500us, not {text!r}")
    return round(float(match[1]) * {"s": 1e6, "ms": 1e3, "": 1e3}.get(match[2], 1))


def _option(name: str, kind: Any, default: Any, *flags: str, **details: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, **details)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _front_end(
    name: str, kind: Any, default: Any, *flags: str, **details: Any
) -> inspect.Parameter:
    return _option(name, kind, default, *flags, rich_help_panel="Front end", **details)


def _duration(name: str, text: str) -> inspect.Parameter:
    details = {"parser": parse_duration_us, "metavar": "TIME", "help": text}
    return _front_end(f"{name}_us", int | None, None, f"--{name.replace('_', '-')}", **details)


def _reading(name: str, kind: Any, text: str, **details: Any) -> inspect.Parameter:
    return _option(name, kind, None, help=text, rich_help_panel="Reading", **details)


def _model(name: str, kind: Any, default: Any, text: str, **details: Any) -> inspect.Parameter:
    return _option(name, kind, default, help=text, rich_help_panel="Model", **details)


_READING = [
    _reading(
        "size",
        object,
        "The sensor's size, where the file does not give it.",
        parser=parse_size,
        metavar="WxH",
    ),
    _reading("columns", str | None, "A table's columns in order; _ skips one.", metavar="x,y,p,t"),
    _reading("time_unit", Literal["s", "ms", "us", "ns"] | None, "The unit of a table's times."),
    _reading("stream", str | None, "Which camera, in a file with several.", metavar="NAME"),
    _reading(
        "word_format",
        WordFormat | None,
        "The words of a RAW stream whose header does not say.",
    ),
]
_FRONT_END = [
    _front_end(
        "roi", object, None, parser=parse_four_integers, metavar="X,Y,W,H", help="Look only here."
    ),
    _front_end("rotate", int, 0, metavar="DEGREES", help="Turn the picture clockwise."),
    _front_end(
        "flip",
        Literal["none", "horizontal", "vertical", "both"],
        "none",
        help="Flip the picture, after turning it.",
    ),
    _duration("window", "A window's length, such as 40ms."),
    _duration("stride", "A result this often, from the last whole window."),
    _front_end("window_events", int | None, None, help="End a window at this many events."),
    _duration("window_gap", "End a window at a pause longer than this."),
    _front_end(
        "hot_pixels", bool, False, "--hot-pixels", help="Mask the first second's hot pixels."
    ),
    _front_end(
        "hot_pixels_from",
        Path | None,
        None,
        metavar="FILE",
        help="Mask this recording's hot pixels.",
    ),
    _front_end("denoise", bool, True, help="Run the refractory and correlation filters."),
    _duration("refractory", "Drop an event this soon after its cell's last."),
    _duration("correlation", "How recently the neighbours must have fired."),
    _front_end("neighbours", int | None, None, help="How many of the 8 must have fired."),
    _front_end("count_shift", int | None, None, help="Halve the counts this many times."),
]
_MODEL = [
    _model(
        "grid", object, None, "Run the model on another grid.", parser=parse_size, metavar="WxH"
    ),
    _model(
        "memory", bool, True, "Carry the model's state from window to window, or hold it at zero."
    ),
    _model("head", Literal["raw"] | None, None, "Give the network's integers in place of boxes."),
    _model(
        "encoding",
        str | None,
        None,
        "What a plain QONNX file's frames hold, such as voxels,bins=5.",
        metavar="KIND,SETTING=...",
    ),
    _model(
        "classes",
        object,
        None,
        "The classes of a plain QONNX file's boxes.",
        parser=lambda text: tuple(name.strip() for name in text.split(",")),
        metavar="NAME,...",
    ),
]
_SCORE = [_option("min_score", float | None, None, help="The least score to report, 0 to 1.")]
_DEVICE = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, annotation, default in (
        ("backend", Backend, "auto"),
        ("design", Design, None),
        ("board", Board, None),
        ("port", Port, None),
        ("baud", Baud, None),
    )
]

Command = Callable[..., None]


def gathering(
    name: str, parameters: list[inspect.Parameter], make: Callable[..., object]
) -> Callable[[Command], Command]:
    """Turn a command's keyword parameter `name` into these options, of which `make` makes it."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**values: Any) -> None:
            values[name] = make(**{p.name: values.pop(p.name) for p in parameters})
            command(**values)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        gathered.__signature__ = inspect.Signature(own + parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {p.name: p.annotation for p in own + parameters}
        return gathered

    return decorate


def _options(**values: Any) -> object:
    explain_compiling()
    from footfall.runner.options import Options

    return Options(**values)


with_device = gathering("device", _DEVICE, dict)
with_reading_options = gathering("options", _READING, _options)
with_model_options = gathering("options", _MODEL, _options)
with_stream_options = gathering("options", _READING + _FRONT_END, _options)
with_front_end_options = gathering("options", _MODEL + _READING + _FRONT_END, _options)
with_all_options = gathering("options", _SCORE + _MODEL + _READING + _FRONT_END, _options)
