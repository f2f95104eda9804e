"""Build a bitstream."""

import json
import logging
import os
from pathlib import Path
from typing import Any

from footfall.api.hardware.fitting import estimate_on, grid_note
from footfall.boards.bitstream import builder
from footfall.boards.bitstream.top import Target
from footfall.boards.catalog import BoardLike, find_board
from footfall.boards.host.sensor_script import read_rom
from footfall.events.errors import InputError
from footfall.gateware.core import latency_cycles
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.stages import NO_STAGES, Stages
from footfall.runner.tracking import built_in
from footfall.spec.model import Design
from footfall.spec.registers import register_values
from footfall.spec.wire.link import BAUD, Sensor, sensor_size
from footfall.spec.wire.weight_image import FLASH_OFFSET
from footfall.system.output import whole_file


def build(
    output: str | os.PathLike[str],
    *,
    board: BoardLike = None,
    design: Design | None = None,
    model: ModelLike = None,
    sensor: Sensor = "none",
    sensor_script: str | os.PathLike[str] | None = None,
    baud: int = BAUD,
    seed: int = 1,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
) -> dict[str, Any]:
    """Write a bitstream, the router's log and `report.json` into a folder, and return the report.

    `sensor` adds a sensor port beside the host link, and the board plays it `sensor_script` at
    power-up. The board powers up with `options`, and a counter with the lines of `stages`. A stride
    shorter than the window also builds in the memory that it needs. Weights that the chip loads
    from flash follow the bitstream in the same file. Unless `options` name a grid, a board that
    cannot hold the model's own gets the finest that fits, which the report's `grid` and a warning
    name. Builds are cached.
    Raises `CheckFailedError`, and writes nothing, if the design does not fit or misses its clock.
    """
    pipeline = Pipeline.of(model, options=options, stages=stages, design=design)
    loaded, design = pipeline.model, pipeline.design
    chosen, script = find_board(board, design), read_rom(sensor_script, sensor)
    own = estimate_on(chosen, loaded, design, sensor, len(script), options)
    if not options.grid and (finest := own.on_finest_grid()) is not own:
        logging.getLogger(__name__).warning(grid_note(own, finest))
        loaded = finest.model
    settings = options.settings(loaded.front_end, options.sensor or sensor_size(sensor))
    settings, min_logit = built_in(pipeline, settings)
    target = Target(
        board=chosen.clocked_for(sensor),
        model=loaded,
        design=design,
        sensor=sensor,
        script=script,
        baud=baud,
        max_overlap=settings.overlap,
        defaults=register_values(loaded.front_end, settings, min_logit),
    )
    folder = Path(output)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give -o a folder for the bitstream.")
    # A folder that cannot be made should fail now, and not after the build.
    folder.mkdir(parents=True, exist_ok=True)
    budget = target.board.budget

    built = builder.build(target, seed)
    report: dict[str, Any] = {
        "board": budget.name,
        "design": design,
        "model": loaded.name,
        "grid": list(loaded.front_end.grid),
        "sensor": sensor,
        "sensor_script": sensor_script and Path(sensor_script).name,
        "baud": baud,
        "bitstream": f"{design}{built.bitstream.suffix}",
        "flash_weight_bytes": len(built.weights),
        "clock_mhz": budget.clock_mhz,
        "fmax_mhz": round(built.fmax_mhz, 2),
        "latency_cycles": latency_cycles(loaded, design, budget, settings.overlap),
        "resources": built.resources,
        "seed": built.seed,
        "tools": built.tools,
    }
    if settings.counting:
        report["count_lines"] = [list(line) for line in settings.counting.lines or ()]
    if budget.family == "gowin":
        report["fmax_note"] = "with an allowance for the multipliers, whose delays are not open"
    image = built.bitstream.read_bytes()
    if built.weights:
        image = image.ljust(FLASH_OFFSET, b"\xff") + built.weights
    for name, content in (
        (report["bitstream"], image),
        ("route.log", built.log.read_bytes()),
        ("report.json", f"{json.dumps(report, indent=2)}\n".encode()),
    ):
        with whole_file(folder / str(name)) as scratch:
            scratch.write_bytes(content)
    return report
