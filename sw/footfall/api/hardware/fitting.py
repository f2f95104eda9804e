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
from footfall.spec.model import Design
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
    `head_cycles` after them, the resources of the design's `parts`, and `advice` on what to change.
    """
    loaded = load_model(model, design=design, **options.of_model)
    design = loaded.design(design)
    size = sensor_size(sensor)
    settings = options.settings(loaded.front_end, options.sensor or size)
    # This refuses an encoding that no chip has.
    CellLogic(loaded.front_end.encoding)
    script = read_rom(sensor_script, sensor)

    def estimate_on(board: Board) -> Estimate:
        overhead = FixedOverhead(
            front_end=loaded.front_end,
            budget=board.clocked_for(sensor).budget,
            buffer_bytes=board.buffer_bytes,
            queue_words=board.queue_words * (sensor != "none"),
            script_words=len(script),
            max_overlap=settings.overlap,
            masks_pixels=settings.hot_pixels is not None,
        )
        return Estimate(model=loaded, design=design, overhead=overhead)

    estimate = estimate_on(find_board(board, design))
    budget, plan, advice = estimate.budget, estimate.plan, list(estimate.advice())
    cycles = latency_cycles(loaded, design, budget)
    latency_us = cycles / budget.clock_mhz
    if estimate.overused:
        roomy = [name for name in BOARDS if not estimate_on(find_board(name)).overused]
        advice += [f"As it is, it fits {' and '.join(roomy)}."] * bool(roomy)
    elif latency_us > settings.stride_us:
        advice.append(
            f"A result takes {latency_us / 1000:.1f} ms and one is due every "
            f"{settings.stride_us / 1000:g} ms, so a live sensor would lose events. Shrink the "
            "layers with the most cycles, or use a longer --window or a larger board."
        )
    array = plan.schedule.array if plan else None
    return {
        "board": budget.name,
        "design": design,
        "model": loaded.name,
        "fits": not estimate.overused,
        "bitstream": None,
        "clock_mhz": budget.clock_mhz,
        "fmax_mhz": None,
        "latency_cycles": cycles,
        "latency_ms": round(latency_us / 1000, 3),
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
        },
        "layers": estimate.layers,
        "head_cycles": plan.head_cycles if plan else 0,
        "parts": {name: _whole(resources) for name, resources in estimate.parts.items()},
        "advice": advice,
    }


def _whole(resources: Resources) -> dict[str, int]:
    return {name: round(count) for name, count in vars(resources).items()}
