"""The filters against their golden model, in each banking of the timestamps."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Events, Size
from footfall.gateware.front_end.filters import Filters
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from tests.gateware.front_end.cases import check, meant, registers, tap
from tests.streams import FRONT_END, awkward, scattered, settings


@pytest.mark.parametrize(
    ("budget", "spare_sprams", "clocks"),
    [(ULX3S_85F, 0, 1), (ICEBREAKER, 1, 6), (ICEBREAKER, 2, 10)],
    ids=["one_clock", "six_clocks", "ten_clocks"],
)
def test_awkward_streams(budget, spare_sprams, clocks):
    names = ["neighbours", "one pixel", "borders", "scattered", "quiet and noisy", "hot pixels"]
    cases = [
        (tap("mapping", events, how), tap("filters", events, how), {"registers": registers(how)})
        for events, how in map(awkward().get, names)
    ]
    plan = FrontEndPlan(front_end=FRONT_END, budget=budget, spare_sprams=spare_sprams)
    assert set(np.diff(check(Filters(plan), cases, meant).cycles["i"][:50])) == {clocks}


@pytest.mark.parametrize(
    ("grid", "banking", "segments"),
    [((192, 144), (3, 3), 3), ((128, 96), (4, 3), 1), ((144, 112), (4, 4), 1)],
)
def test_large_grids(grid, banking, segments):
    """Clusters of events lie in the corners, and across the rows at which segments meet."""
    size, rng = Size(*grid), np.random.default_rng(0)
    front_end = replace(FRONT_END, grid=size)
    plan = FrontEndPlan(front_end=front_end, budget=ULX3S_85F)
    assert (plan.banking, plan.stamp_segments.number) == (banking, segments)
    near = scattered(8, count=1200, span_us=3000, size=Size(6, 6))
    x = near.x + rng.choice([0, 62, size.width - 6], len(near))
    y = near.y + rng.choice([0, 45, size.height - 51, size.height - 6], len(near))
    events, how = Events.of(near.t, x, y, near.p), settings(size, front_end, correlation_us=320)
    given, kept = (tap(stage, events, how, front_end) for stage in ("mapping", "filters"))
    ports = {"registers": registers(how, front_end)}
    run = Run(inputs={"i": given}, expect={"o": len(kept)}, ports=ports, stall=0.2)
    assert 300 < len(kept) < 900
    assert simulate(Filters(plan), [run])[0].payloads["o"] == kept
