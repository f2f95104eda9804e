"""Box decoding, NMS and the presence decision against their golden models."""

import struct

import numpy as np
import pytest
from amaranth import signed
from amaranth.lib import data

from footfall.compiler.plan.boxes import BoxPlan
from footfall.compiler.plan.search import DECISION_CYCLES
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Size
from footfall.gateware.heads.boxes import BoxFinder
from footfall.gateware.heads.presence import Decider
from footfall.gateware.registers import REGISTERS
from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import BoxHead
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View

VALUES = data.StructLayout({"value": signed(18), "last": 1})


def run_of(output, payload, registers, **pressure):
    values = output.transpose(1, 2, 0).ravel() % (1 << 18)
    values[-1] |= 1 << 18
    ports = {"registers": REGISTERS.const(registers).as_bits()}
    return Run(inputs={"i": values}, expect={"o": len(payload)}, ports=ports, **pressure)


def marked(payload):
    """Bytes as a stream carries them."""
    return [*payload[:-1], payload[-1] | 256]


def box_case(plan, output, view, min_logit, **pressure):
    boxes = find_boxes(output.astype(np.int32), plan.head, plan.grid, view, min_logit)
    payload = bytes([len(boxes)]) + b"".join(struct.pack("<4Hh", *box[:5]) for box in boxes)
    front_end = FrontEnd(grid=plan.grid)
    registers = register_values(front_end, Settings.of(front_end, view), min_logit)
    return run_of(output, payload, registers, **pressure), marked(payload)


def plan_of(grid, **head):
    head = BoxHead(logit_scale=1, **head)
    columns, rows = (-(-side // head.stride) for side in grid)
    return BoxPlan(head=head, grid=Size(*grid), rows=rows, columns=columns, budget=ULX3S_85F)


def random_view(rng):
    sensor = Size(*rng.choice([7, 64, 346, 1280, 2048], 2).tolist())
    x, y = (int(rng.integers(0, side // 2)) for side in sensor)
    roi = Region(
        x, y, *(int(rng.integers(1, s - at + 1)) for s, at in zip(sensor, (x, y), strict=True))
    )
    mirror_x, mirror_y, transpose = (rng.random(3) < 0.5).tolist()
    return View(sensor=sensor, roi=roi, mirror_x=mirror_x, mirror_y=mirror_y, transpose=transpose)


@pytest.mark.parametrize(
    "plan",
    [
        plan_of((44, 30), max_boxes=6),
        plan_of((20, 12), stride=4, split=1, fraction_bits=0, overlap_sixteenths=5),
        plan_of((12, 6), stride=6, split=3, fraction_bits=1, overlap_sixteenths=0, max_boxes=3),
        plan_of((16, 8), stride=8, overlap_sixteenths=16),
        plan_of((8, 8), stride=8, split=1, max_boxes=1),
    ],
    ids=["usual", "whole-cells", "nine-anchors", "no-suppression", "one-anchor"],
)
def test_boxes_match_the_golden_model(plan):
    rng, cases = np.random.default_rng(plan.anchors), []
    for n in range(16):
        shape = (5 * plan.head.split**2, plan.rows, plan.columns)
        output = rng.integers(-plan.spacing // 2, 2 * plan.spacing + 1, shape)
        # Few logits make ties, and the outliers saturate.
        output[::5] = rng.integers(-3, 4, output[::5].shape)
        outliers = rng.random(shape) < 0.1 * (n % 2)
        output[outliers] = rng.integers(-(1 << 17), 1 << 17, shape)[outliers]
        min_logit = [0, -32768, 2, 32767][n // 2 % 4]
        pressure = {"idle": 0.3 * (n % 3), "stall": 0.6 * (n % 4 > 0), "burst": 1 + n % 5}
        cases.append(box_case(plan, output, random_view(rng), min_logit, **pressure))
    traces = simulate(BoxFinder(plan, VALUES), [run for run, _ in cases])
    assert [trace.payloads["o"] for trace in traces] == [payload for _, payload in cases]
    assert len({len(payload) for _, payload in cases}) > 1


def test_an_overlap_of_exactly_the_limit_is_kept():
    plan = plan_of((16, 8), stride=8, split=1, fraction_bits=0)
    view = View.of(Size(16, 8))
    # The first box spans 0 to 12. The second, from 4 or 3 to 16, has an IoU of 8/16 or 9/16.
    outputs = [np.array([[9, 4, 4, 8, 4], [5, left, 4, 4, 4]]).T[:, None] for left in (8, 9)]
    cases = [box_case(plan, output, view, 0) for output in outputs]
    traces = simulate(BoxFinder(plan, VALUES), [run for run, _ in cases])
    assert [trace.payloads["o"] for trace in traces] == [payload for _, payload in cases]
    assert [trace.payloads["o"][0] for trace in traces] == [2, 1]


@pytest.mark.parametrize("max_boxes", [20, 255])
def test_the_worst_frame_takes_exactly_the_bound(max_boxes):
    plan = plan_of((64, 48), max_boxes=max_boxes)
    apart = np.full((20, plan.rows, plan.columns), 8)
    run, payload = box_case(plan, apart, View.of(Size(640, 480)), 0)
    (trace,) = simulate(BoxFinder(plan, VALUES), [run])
    assert trace.payloads["o"] == payload
    assert trace.cycles["o"][-1] - trace.cycles["i"][-1] == plan.cycles


def test_decisions_match_the_golden_model():
    rng, cases = np.random.default_rng(0), []
    for n in range(24):
        output = rng.integers(-4, 3, (1, 1 + n % 3, 1 + n % 2)) * [1, 100, 30_000][n // 8]
        min_logit = int(rng.integers(-1, 2))
        decision = decide(output, min_logit)
        payload = struct.pack("<Bh", *decision)
        pressure = {"idle": 0.4, "stall": 0.5} if n else {}
        cases.append((run_of(output, payload, {"min_logit": min_logit}, **pressure), payload))
    traces = simulate(Decider(VALUES), [run for run, _ in cases])
    for trace, (_, payload) in zip(traces, cases, strict=True):
        assert (trace.payloads["o"], trace.ports["person"]) == (marked(payload), payload[0])
    assert traces[0].cycles["o"][-1] - traces[0].cycles["i"][-1] == DECISION_CYCLES
