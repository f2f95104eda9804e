"""One self-contained HTML page about a run."""

import html
import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from footfall.api.evaluation import ALL_LABELS, Scoring
from footfall.api.recordings import open_input
from footfall.events.errors import InputError, naming
from footfall.events.open import find_recordings
from footfall.report.run import ReportRun
from footfall.runner.backends import Backend, BackendName
from footfall.runner.inputs import input_files, is_packet_file
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.output import whole_file
from footfall.system.progress import Progress, part_of

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike


def report(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    backend: BackendName = "onnx",
    board: "BoardLike" = None,
    port: str | None = None,
    build: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    scoring: Scoring = ALL_LABELS,
    progress: Progress | None = None,
) -> None:
    """Write a page about a recording, a folder of them or a packet file, in under about 10 MB.

    It has a player, the event rate and packet size over time, and accuracy where there are labels.
    `build` is the folder of a build, or its `report.json`.
    """
    runner = Backend(model=load_model(model), name=backend, board=board, port=port, options=options)
    run = ReportRun(Pipeline.of(runner, stages), scoring)
    paths = find_recordings([source])
    found = [] if is_packet_file(source) else scoring.find(source, options, required=False)
    labelled = {item.path: item for item in found}
    builds = [Path(build) / "report.json" if Path(build).is_dir() else Path(build)] if build else []
    data: dict[str, Any] = {"build": _read_build(builds[0]) if builds else None}
    read = [*paths, *builds, *(path for item in labelled.values() for path in item.files)]
    inputs = input_files(read, model=model, board=board, options=options, stages=stages)
    with whole_file(Path(output), inputs=inputs) as scratch:
        for done, path in enumerate(paths):
            advance = part_of(progress, done, len(paths))
            if is_packet_file(path):
                run.read_packets(path, advance)
            else:
                item = labelled.pop(path, None)
                run.read(item.open() if item else open_input(path, options), item, advance)
        title = Path(source).absolute().name
        scratch.write_bytes(_page(title, data | run.to_dict()).encode(errors="replace"))


def _read_build(path: Path) -> dict[str, Any]:
    with naming(path):
        try:
            build = json.loads(path.read_bytes())
            fmax_mhz = build.get("fmax_mhz")
            summary = {
                "name": str(build.get("bitstream") or "The design"),
                "clock_mhz": float(build["clock_mhz"]),
                "fmax_mhz": None if fmax_mhz is None else float(fmax_mhz),
                "resources": [
                    (name, int(use["used"]), int(use["available"]))
                    for name, use in build["resources"].items()
                ],
            }
            json.dumps(summary, allow_nan=False)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(
                f"not a build's report ({error!r}). Give the folder that `footfall build` wrote."
            ) from error
    return summary


def _page(title: str, data: dict[str, Any]) -> str:
    def part(suffix: str) -> str:
        return (files("footfall.report") / "static" / f"report.{suffix}").read_text("utf-8")

    # With no "<" in it, nothing in the data can end its script element.
    text = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    parts = {"title": html.escape(title), "style": part("css"), "script": part("js"), "data": text}
    return Template(part("html")).substitute(parts)
