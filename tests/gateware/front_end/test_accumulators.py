"""Both accumulators against their golden model, and the pace of their readout."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Events, Size
from footfall.gateware.front_end.chain import accumulator_for
from footfall.spec.budgets import ICEBREAKER, TANG_NANO_9K, ULX3S_85F
from tests.gateware.front_end.cases import check, registers, tap
from tests.streams import FRONT_END, awkward, scattered, settings


def case(plan, events, how):
    front_end, lanes = plan.front_end, plan.cells_per_beat
    cells = np.reshape(tap("accumulator", events, how, front_end), (-1, front_end.grid.width))
    padded = np.pad(cells, ((0, 0), (0, -front_end.grid.width % lanes))).reshape(-1, lanes)
    beats = (padded << np.arange(lanes) * front_end.frame.cell_bits).sum(axis=1).tolist()
    return tap("filters", events, how, front_end), beats, {"registers": registers(how, front_end)}


@pytest.mark.parametrize(
    ("budget", "lanes", "overlap"),
    [(ULX3S_85F, 1, 1), (ULX3S_85F, 4, 3), (TANG_NANO_9K, 2, 2), (ICEBREAKER, 1, 1)],
    ids=["plain", "wide", "shallow", "ping_pong"],
)
def test_awkward_streams(budget, lanes, overlap):
    plan = FrontEndPlan(
        front_end=FRONT_END, budget=budget, cells_per_beat=lanes, max_overlap=overlap
    )
    names = ["neighbours unfiltered", "saturation", "empty frame", "one pixel", "hot pixels"]
    cases = [
        case(plan, events, replace(how, window_us=how.stride_us * max(overlap - n % 2, 1)))
        for n, (events, how) in enumerate(map(awkward().get, names))
    ]
    check(accumulator_for(plan), cases)


@pytest.mark.parametrize(
    ("budget", "grid", "lanes", "event_cycles"),
    [(ULX3S_85F, Size(86, 50), 4, 1), (ULX3S_85F, Size(90, 50), 1, 1), (ICEBREAKER, (20, 9), 1, 6)],
    ids=["wide", "deep", "ping_pong"],
)
def test_neither_the_readout_nor_the_events_wait_for_the_other(budget, grid, lanes, event_cycles):
    size = Size(*grid)
    front_end = replace(FRONT_END, grid=size)
    plan = FrontEndPlan(front_end=front_end, budget=budget, cells_per_beat=lanes)
    assert plan.counts_in_spram or plan.count_segments.number > 1
    events = scattered(9, count=900, span_us=3900, size=size)
    events = Events.of(events.t, events.x, events.y // 7 * 7, events.p)
    given, beats, ports = case(plan, events, settings(size, front_end, neighbours=0))
    run = Run(inputs={"i": given}, expect={"o": len(beats)}, ports=ports)
    (trace,) = simulate(accumulator_for(plan), [run])
    assert trace.payloads["o"] == beats
    assert set(np.diff(trace.cycles["o"][: plan.frame_beats])) == {plan.beat_cycles}

    first_end = next(n for n, step in enumerate(given) if step & 3)
    pause, *gaps = np.diff(trace.cycles["i"][first_end:-2])
    assert pause <= (0 if plan.counts_in_spram else plan.count_segments.words) + 8
    assert max(gaps) <= event_cycles
