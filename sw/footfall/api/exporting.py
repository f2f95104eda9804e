"""A model for other tools: ONNX, QONNX, an hls4ml project, or Verilog."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, get_args

from footfall.events.errors import InputError
from footfall.events.options import WORD_FORMATS, WordFormat
from footfall.runner.inputs import input_files
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.model import Design, Model
from footfall.spec.model_file import labelled
from footfall.system.output import whole_file

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike

ExportFormat = Literal["onnx", "qonnx", "hls", "verilog"]


def export(
    to: ExportFormat,
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    design: Design | None = None,
    board: "BoardLike" = None,
    words: WordFormat = "evt2",
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
) -> Path:
    """Write `model` to `output`, and return that path.

    - `onnx`: standard operators, from a uint8 frame `(1, channels, height, width)` to the outputs'
      integers as int32. Each state is an optional input, and an output.
    - `qonnx`: the same values as float32, within FINN's rules. It is a model file too.
    - `hls`: an hls4ml project, in a folder that is new or empty.
    - `verilog`: the whole of `design` as an AXI-Stream core, with `board`'s parallelism. It takes
      `words`, and comes out of reset with `options`, and a counter with the lines of `stages`.

    `qonnx` and `hls` take only a chain. `Options(memory=False)` folds a state away.
    """
    if to not in get_args(ExportFormat):
        raise InputError(f"--to takes {', '.join(get_args(ExportFormat))}, not {to!r}.")
    if words not in WORD_FORMATS:
        raise InputError(f"--words takes {', '.join(WORD_FORMATS)}, not {words!r}.")
    if to != "verilog" and ((words, options.of_stream) != ("evt2", DEFAULTS) or stages.tracks):
        raise InputError(
            f"--to {to} writes the network alone, so the front end's options and --words do not "
            "apply. Leave them out, or use --to verilog."
        )
    output, loaded = Path(output), load_model(model, design=design, **options.of_model)
    design = loaded.design(design)
    inputs = input_files(model=model or loaded.name, board=board, options=options)
    if to == "hls":
        _write_hls(loaded, output)
        return output
    with whole_file(output, inputs=inputs) as scratch:
        if to == "verilog":
            from footfall.boards import axi_core
            from footfall.boards.catalog import find_board
            from footfall.runner.pipeline import Pipeline
            from footfall.runner.tracking import built_in

            settings = options.settings(loaded.front_end, options.sensor or axi_core.DEFAULT_SENSOR)
            pipeline = Pipeline.of(model, options=options, stages=stages, design=design)
            settings, min_logit = built_in(pipeline, settings)
            axi_core.write_verilog(
                loaded,
                design,
                find_board(board, design).budget,
                scratch,
                words=words,
                settings=settings,
                min_logit=min_logit,
            )
        else:
            scratch.write_bytes(_network(loaded, to))
    return output


def _network(model: Model, to: ExportFormat) -> bytes:
    if to == "onnx":
        from footfall.compiler.exports.plain import to_onnx as build
    else:
        from footfall.compiler.exports.finn import to_qonnx as build
    return labelled(build(model.graph), model)


def _write_hls(model: Model, output: Path) -> None:
    from footfall.models.hls import hls4ml_version

    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output}: this is in use. Give the project a new or empty folder.")
    hls4ml_version()
    from footfall.models.hls_project import write_project

    target = output.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".footfall-", dir=target.parent) as folder:
        scratch = Path(folder) / "project"
        write_project(model.graph, scratch, home=target)
        if target.exists():
            # The folder itself stays: it may be the working directory, or a mount.
            for entry in scratch.iterdir():
                shutil.move(entry, target)
        else:
            scratch.rename(target)
