"""Whether a design fits a board, and how fast it is there, without synthesis."""

import os
from typing import Any

from footfall.boards.board import Board
from footfall.boards.catalog import BOARDS, BoardLike, find_board
from footfall.boards.host.sensor_script import read_rom
from footfall.compiler.plan.estimate import Estimate
from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.overhead import FixedOverhead
from footfall.gateware.core import latency_cycles
from footfall.gateware.front_end.encodings import CellLogic
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.model import Design, Model
from footfall.spec.wire.link import Sensor, sensor_size


def fit(
    *,
    board: BoardLike = None,
    design: Design | None = None,
    model: ModelLike = None,
    sensor: Sensor = "none",
    sensor_script: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
) -> dict[str, Any]:
    """The estimate of what `build` would report, with `bitstream` and `fmax_mhz` as None.

    It also has `fits`, the engine's `array`, the cycles and memory of each of its `layers`, the
    `head_cycles` after the outputs, the `busy_cycles` until a state is updated too, the resources
    of the design's `parts`, and `advice` on what to change.
    """
    loaded = load_model(model, design=design, **options.of_model)
    design = loaded.design(design)
    script = read_rom(sensor_script, sensor)

    def own_grid_on(board: BoardLike) -> Estimate:
        return estimate_on(find_board(board, design), loaded, design, sensor, len(script), options)

    own = own_grid_on(board)
    estimate = own if options.grid else own.on_finest_grid()
    budget, plan, advice = estimate.budget, estimate.plan, list(estimate.advice())
    cycles = latency_cycles(estimate.model, design, budget, estimate.overhead.max_overlap)
    busy_cycles = max(cycles, plan.busy_cycles if plan else 0)
    stride_us = options.settings(loaded.front_end, options.sensor or sensor_size(sensor)).stride_us
    if estimate is not own:
        advice.append(grid_note(own, estimate))
    if estimate.overused:
        roomy = [name for name in BOARDS if own_grid_on(name).could_fit()]
        advice += [f"As it is, it fits {' and '.join(roomy)}."] * bool(roomy)
    elif busy_cycles > stride_us * budget.clock_mhz:
        advice.append(
            f"A result takes {busy_cycles / budget.clock_mhz / 1000:.1f} ms and one is due every "
            f"{stride_us / 1000:g} ms, so a live sensor would lose events. Shrink the "
            "layers with the most cycles, or use a longer --window or a larger board."
        )
    array = plan.datapath.array if plan else None
    return {
        "board": budget.name,
        "design": design,
        "model": loaded.name,
        "grid": list(estimate.model.front_end.grid),
        "fits": not estimate.overused,
        "bitstream": None,
        "clock_mhz": budget.clock_mhz,
        "fmax_mhz": None,
        "latency_cycles": cycles,
        "latency_ms": round(cycles / budget.clock_mhz / 1000, 3),
        "busy_cycles": busy_cycles,
        "resources": {
            name: {"used": used, "available": getattr(budget, name)}
            for name, used in _whole(estimate.total).items()
            if name != "sprams" or budget.sprams
        },
        "array": array
        and {
            "inputs": array.inputs,
            "outputs": array.outputs,
            "weight_bits": array.codes.weight_bits,
            "activation_bits": array.codes.activation_bits,
            "products_in_multipliers": array.packed_inputs * array.outputs,
            "lanes": array.lanes,
            "reuse": array.reuse,
            "use": round(estimate.array_use, 3),
        },
        "layers": estimate.layers,
        "head_cycles": plan.head_cycles if plan else 0,
        "parts": {name: _whole(resources) for name, resources in estimate.parts.items()},
        "advice": advice,
    }


def estimate_on(
    board: Board, model: Model, design: Design, sensor: Sensor, script_words: int, options: Options
) -> Estimate:
    """For the design that `build` makes of these, on the model's own grid."""
    settings = options.settings(model.front_end, options.sensor or sensor_size(sensor))
    # This refuses an encoding that no chip has.
    CellLogic(model.front_end.encoding)
    overhead = FixedOverhead(
        front_end=model.front_end,
        budget=board.clocked_for(sensor).budget,
        buffer_bytes=board.buffer_bytes,
        queue_words=board.queue_words * (sensor != "none"),
        script_words=script_words,
        max_overlap=settings.overlap,
        masks_pixels=settings.hot_pixels is not None,
    )
    return Estimate(model=model, design=design, overhead=overhead)


def grid_note(own: Estimate, coarser: Estimate) -> str:
    grid = coarser.model.front_end.grid
    return (
        f"{own.budget.name} cannot hold a grid of {own.model.front_end.grid} cells, so this has "
        f"{grid}, the finest that fits. For the same results on the host, use --grid {grid}."
    )


def _whole(resources: Resources) -> dict[str, int]:
    return {name: round(count) for name, count in vars(resources).items()}
