"""Box decoding, NMS and the presence decision against their golden models."""

import struct

import numpy as np
import pytest
from amaranth import signed
from amaranth.lib import data

from footfall.compiler.plan.boxes import BoxPlan
from footfall.compiler.plan.heads import DECISION_CYCLES
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Size
from footfall.gateware.heads.boxes import BoxFinder
from footfall.gateware.heads.presence import Decider
from footfall.gateware.registers import REGISTERS
from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Shape
from footfall.spec.heads import BoxHead
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View

VALUES = data.StructLayout({"value": signed(18), "last": 1})


def run_of(outputs, payload, registers, **pressure):
    values = np.concatenate([output.transpose(1, 2, 0).ravel() for output in outputs]) % (1 << 18)
    values[-1] |= 1 << 18
    ports = {"registers": REGISTERS.const(registers).as_bits()}
    return Run(inputs={"i": values}, expect={"o": len(payload)}, ports=ports, **pressure)


def marked(payload):
    """Bytes as a stream carries them."""
    return [*payload[:-1], payload[-1] | 256]


def box_case(plan, outputs, view, min_logit, **pressure):
    outputs = tuple(output.astype(np.int32) for output in outputs)
    boxes = find_boxes(outputs, plan.head, plan.grid, view, min_logit)
    packed = (struct.pack("<4HhB", *box)[: 10 + (len(plan.head.classes) > 1)] for box in boxes)
    payload = bytes([len(boxes)]) + b"".join(packed)
    front_end = FrontEnd(grid=plan.grid)
    registers = register_values(front_end, Settings.of(front_end, view), min_logit)
    return run_of(outputs, payload, registers, **pressure), marked(payload)


def plan_of(grid, lanes=1, **head):
    head = BoxHead(logit_scale=1, **head)
    channels, (width, height) = head.anchor_channels * head.split**2, grid
    outputs = tuple(Shape(channels, -(-height // n), -(-width // n)) for n in head.strides)
    sizes = {"grid": Size(*grid), "outputs": outputs, "value_bits": 18, "lanes": lanes}
    return BoxPlan(head=head, budget=ULX3S_85F, **sizes)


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
        plan_of((44, 30), 4, max_boxes=6),
        plan_of((20, 12), 8, stride=4, split=1, fraction_bits=0, overlap_sixteenths=5),
        plan_of((12, 6), stride=6, split=3, fraction_bits=1, overlap_sixteenths=0, max_boxes=3),
        plan_of((16, 8), 2, stride=8, overlap_sixteenths=16),
        plan_of((8, 8), stride=8, split=1, max_boxes=1),
        plan_of((24, 12), 2, stride=(8, 16, 12), max_boxes=5, overlap_sixteenths=3),
        plan_of((16, 16), stride=8, max_boxes=6, overlap_sixteenths=2, classes=("a", "b", "c")),
    ],
    ids=[
        *("usual", "whole-cells", "nine-anchors", "no-suppression", "one-anchor"),
        *("three-scales", "three-classes"),
    ],
)
def test_boxes_match_the_golden_model(plan):
    rng, cases = np.random.default_rng(plan.anchors), []
    for n in range(16):
        outputs = []
        for shape, scale in zip(plan.outputs, plan.scales, strict=True):
            output = rng.integers(-scale.spacing // 2, 2 * scale.spacing + 1, shape)
            # Few logits make ties, and the outliers saturate.
            logits = output.reshape(-1, plan.head.anchor_channels, *shape[1:])[:, :-4]
            logits[...] = rng.integers(-3, 4, logits.shape)
            outliers = rng.random(shape) < 0.1 * (n % 2)
            output[outliers] = rng.integers(-(1 << 17), 1 << 17, shape)[outliers]
            outputs.append(output)
        min_logit = [0, -32768, 2, 32767][n // 2 % 4]
        pressure = {"idle": 0.3 * (n % 3), "stall": 0.6 * (n % 4 > 0), "burst": 1 + n % 5}
        cases.append(box_case(plan, outputs, random_view(rng), min_logit, **pressure))
    traces = simulate(BoxFinder(plan, VALUES), [run for run, _ in cases])
    assert [trace.payloads["o"] for trace in traces] == [payload for _, payload in cases]
    assert len({len(payload) for _, payload in cases}) > 1


def test_an_overlap_of_exactly_the_limit_is_kept():
    plan = plan_of((16, 8), stride=8, split=1, fraction_bits=0)
    view = View.of(Size(16, 8))
    # The first box spans 0 to 12. The second, from 4 or 3 to 16, has an IoU of 8/16 or 9/16.
    outputs = [np.array([[9, 4, 4, 8, 4], [5, left, 4, 4, 4]]).T[:, None] for left in (8, 9)]
    cases = [box_case(plan, [output], view, 0) for output in outputs]
    traces = simulate(BoxFinder(plan, VALUES), [run for run, _ in cases])
    assert [trace.payloads["o"] for trace in traces] == [payload for _, payload in cases]
    assert [trace.payloads["o"][0] for trace in traces] == [2, 1]


@pytest.mark.parametrize(("max_boxes", "lanes", "classes"), [(20, 1, "a"), (255, 8, "ab")])
def test_the_worst_frame_takes_exactly_the_bound(max_boxes, lanes, classes):
    plan = plan_of((64, 48), lanes, max_boxes=max_boxes, classes=tuple(classes))
    apart = np.full(plan.outputs[0], 8)
    run, payload = box_case(plan, [apart], View.of(Size(640, 480)), 0)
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
        cases.append((run_of([output], payload, {"min_logit": min_logit}, **pressure), payload))
    traces = simulate(Decider(VALUES), [run for run, _ in cases])
    for trace, (_, payload) in zip(traces, cases, strict=True):
        assert (trace.payloads["o"], trace.ports["person"]) == (marked(payload), payload[0])
    assert traces[0].cycles["o"][-1] - traces[0].cycles["i"][-1] == DECISION_CYCLES
