"""Engine and head together, as the planner lays them out for each board."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from footfall.cosim.layers import cells_of
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Size
from footfall.gateware.inference import Inference
from footfall.gateware.registers import REGISTERS
from footfall.golden.boxes import find_boxes
from footfall.golden.network import NetworkModel
from footfall.golden.presence import decide
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from tests.graphs import random_frames, random_model


def golden_payload(model, frame, settings, min_logit):
    output = NetworkModel(model.graph).run(frame)
    if model.whole_design == "presence":
        return struct.pack("<Bh", *decide(output, min_logit, model.head))
    boxes = find_boxes(output, model.head, model.front_end.grid, settings.view, min_logit)
    return bytes([len(boxes)]) + b"".join(struct.pack("<4Hh", *box[:5]) for box in boxes)


@pytest.mark.parametrize(
    ("design", "budget", "gains"),
    [("detector", ULX3S_85F, True), ("presence", ICEBREAKER, False)],
    ids=["detector-with-gains", "presence"],
)
def test_payloads_match_the_golden_model_within_the_bound(design, budget, gains):
    model = random_model(0, design, grid=(16, 16))
    if gains:
        head = replace(model.head, gains=tuple(range(20_000, 40_000, 1000)), gain_shift=15)
        model = replace(model, head=head)
    inference, settings = Inference(model, budget), Settings.of(model.front_end, Size(346, 260))
    runs, payloads = [], []
    pressures = [{}, {"idle": 0.4, "stall": 0.5, "burst": 4}]
    for frame, min_logit, pressure in zip(
        random_frames(model.graph, 2), (-32768, 32767), pressures, strict=True
    ):
        payloads.append(golden_payload(model, frame, settings, min_logit))
        registers = REGISTERS.const(register_values(model.front_end, settings, min_logit))
        runs.append(
            Run(
                inputs={"i": cells_of(frame, model.front_end.frame.bits)},
                expect={"o": len(payloads[-1])},
                ports={"registers": registers.as_bits()},
                patience=inference.latency_cycles,
                **pressure,
            )
        )
    traces = simulate(inference, runs)
    assert [bytes(np.array(trace.payloads["o"]).astype(np.uint8)) for trace in traces] == payloads
    assert [trace.ports["person"] for trace in traces] == [1, 0]
    taken = traces[0].cycles["o"][-1] - traces[0].cycles["i"][0]
    assert 0.7 * inference.latency_cycles < taken <= inference.latency_cycles
