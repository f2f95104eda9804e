"""How long a schedule takes. Nothing in it depends on the frame, so these counts are exact."""

import numpy as np

from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stores import READ_CYCLES

_PATCH_CYCLES = READ_CYCLES + 2
"""From a patch's last cell to the first step on it."""

_CREDIT_CYCLES = 2
"""From a patch's last step to the next cell that needed its room."""


def cell_cycles(schedule: Schedule) -> int:
    """The clocks between the front end's cells."""
    return 2 if schedule.budget.single_port else 1


def first_stage_cycles(schedule: Schedule) -> int:
    """From the first cell's offer to the second stage's first step, as the frame arrives."""
    fold, room = schedule.folds[0], schedule.patches.depth
    (inside_y, ends_y), (inside_x, ends_x) = fold.stage.walk(0), fold.stage.walk(1)
    inside = np.outer(inside_y, inside_x).ravel()
    clocks = np.where(inside, cell_cycles(schedule), 1)
    # The padding before the first cell is passed while the engine waits for the frame.
    clocks[: inside.argmax()] = 0
    gaps = np.diff(clocks.cumsum()[np.outer(ends_y, ends_x).ravel()], prepend=0)

    rest = fold.rest(*fold.blocks[0])
    period = fold.groups * (fold.steps(*fold.blocks[0]) + rest)
    freed, walked, free_from = [0] * room, 0, 0
    for patch, gap in enumerate(gaps.tolist()):
        walked = max(walked, freed[patch % room]) + gap
        free_from = max(walked - 1 + _PATCH_CYCLES, free_from) + period
        freed[patch % room] = free_from - rest - 1 + _CREDIT_CYCLES
    return free_from - rest + schedule.pause(fold, 0)


def stage_cycles(schedule: Schedule) -> list[int]:
    return [first_stage_cycles(schedule), *map(schedule.cycles, schedule.folds[1:])]


def read_out_cycles(schedule: Schedule) -> int:
    """From the end of the last stage to the last value of its output."""
    return READ_CYCLES + 1 + int(np.prod(schedule.stages[-1].target))


def rough_cycles(schedule: Schedule) -> int:
    """The stages' clocks if the first overlaps the frame perfectly: quick enough to search with."""
    _, height, width = schedule.stages[0].source
    first, *rest = map(schedule.cycles, schedule.folds)
    return max(first, height * width * cell_cycles(schedule)) + sum(rest)
