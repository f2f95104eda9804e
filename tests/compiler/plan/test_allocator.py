"""Replays the order of work on a memory of labels, in which every read must find its own rows."""

import numpy as np
import pytest

from footfall.compiler.plan.network.allocator import extent
from tests.branching_graphs import branching_graph
from tests.engines import random_memories
from tests.graphs import random_graph


@pytest.mark.parametrize("seed", range(40))
def test_nothing_is_overwritten_before_its_last_read(seed):
    graph = (branching_graph if seed % 4 else random_graph)(seed, max_bits=6, max_side=20)
    schedule = random_memories(graph, seed).program.schedule
    buffers, makers = schedule.buffers, {f.stage.target: f for f in schedule.datapath.folds}
    memory = np.zeros(extent(buffers), object)

    def places(name, row):
        plane, digits, _, _, base = buffers[name]
        size = makers[name].row_values
        return (
            base + plane * np.arange(digits)[:, None] + (row * size + np.arange(size)) % plane
        ).ravel()

    resets = len(graph.states)
    for frame, bands in enumerate((schedule.bands[:resets], *[schedule.bands[resets:]] * 2)):
        for fold, rows in bands:
            # A band's first row is written before its last is read.
            for row in rows if not fold.stage.is_output else ():
                memory[places(fold.stage.target, row)] = f"{fold.stage.target} {row} {frame}"
            for name in fold.stage.reads:
                made = frame - makers[name].stage.writes_state
                for row in set().union(*map(fold.source_rows, rows)):
                    assert set(memory[places(name, row)]) == {f"{name} {row} {made}"}
