"""Engine and head together, as the planner lays them out for each board."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.plan.search import plan_for
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Size
from footfall.gateware.inference import Inference
from footfall.gateware.registers import REGISTERS
from footfall.golden.boxes import find_boxes
from footfall.golden.network import NetworkModel
from footfall.golden.presence import decide
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.heads import RawHead
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from footfall.spec.wire.packets import result_payload
from tests.engines import paced
from tests.graphs import random_frames, random_model


def golden_payload(model, frame, settings, min_logit):
    found, _ = NetworkModel(model.graph).step(frame)
    if model.whole_design == "presence":
        found = decide(found[0], min_logit, model.head)
    elif model.whole_design == "detector":
        found = find_boxes(found, model.head, model.front_end.grid, settings.view, min_logit)
    return result_payload(found, model)


@pytest.mark.parametrize(
    ("design", "budget"), [("detector", ULX3S_85F), ("presence", ICEBREAKER), ("raw", ULX3S_85F)]
)
def test_payloads_match_the_golden_model_within_the_bound(design, budget):
    model = random_model(0, "presence" if design == "presence" else "detector", grid=(16, 16))
    if design == "detector":
        gains = {"gains": tuple(range(20_000, 40_000, 1000)), "gain_shift": 15, "max_boxes": 2}
        model = replace(model, head=replace(model.head, **gains))
    elif design == "raw":
        model = replace(model, head=RawHead())
    plan, settings = plan_for(model, budget), Settings.of(model.front_end, Size(346, 260))
    frames = random_frames(model.graph, 2)
    inference, beats = paced(Inference(plan), plan.memories, frames)
    runs, payloads = [], []
    for n, pressure in enumerate([{}, {"idle": 0.4, "stall": 0.5, "burst": 4}]):
        min_logit = (-32768, 32767)[n]
        payloads.append(golden_payload(model, frames[n], settings, min_logit))
        registers = REGISTERS.const(register_values(model.front_end, settings, min_logit))
        runs.append(
            Run(
                inputs={"i": beats[n]},
                expect={"o": len(payloads[-1])},
                ports={"registers": registers.as_bits()},
                patience=plan.latency_cycles,
                **pressure,
            )
        )
    traces = simulate(inference, runs)
    assert [bytes(np.array(trace.payloads["o"]).astype(np.uint8)) for trace in traces] == payloads
    assert [trace.ports["person"] for trace in traces] == [design != "raw", 0]
    taken = traces[0].cycles["o"][-1] - traces[0].cycles["i"][0]
    # The bench gives a beat each clock, which the iCEBreaker's front end does not.
    slack = plan.front_end.frame_beats * (plan.front_end.beat_cycles - 1)
    assert plan.latency_cycles - slack <= taken <= plan.latency_cycles
