"""Brevitas networks with branches, classes and memory, from PyTorch to the whole design's RTL."""

from dataclasses import replace

import numpy as np
import pytest

from footfall import api
from footfall.compiler.plan.search import plan_for
from footfall.cosim.chip import Chip
from footfall.events.arrays import Size
from footfall.events.recording import Recording
from footfall.golden.replay import replay_words, setup_words
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import CRC_BYTES
from tests.compiler.branching_networks import SEVEN, saved
from tests.streams import scattered

SENSOR, WINDOWS = Size(64, 48), 50
OPTIONS = api.Options(denoise=False, min_score=0, count_shift=0)
QUICK = ("pyramid", "gru")
"""Each takes a compilation, so `make test` has these two and `make soak` the rest."""

AROUND_THE_PLAN = 53
"""The clocks from FLUSH to the frame's first beat, and from the payload to the packet's end."""


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.soak] * (name not in QUICK)) for name in SEVEN]
)
def test_rtl_equals_golden_and_onnx_runtime_in_the_planned_cycles(name, tmp_path):
    model = saved(name, tmp_path).model
    model = replace(model, head=replace(model.head, max_boxes=4))
    events = scattered(3, count=900 * WINDOWS, span_us=40_000 * WINDOWS - 500, size=SENSOR)
    recording = Recording.of(events, SENSOR)

    report = api.verify(recording, model=model, options=OPTIONS)
    assert (report.match, report.windows) == (True, WINDOWS)
    golden, onnx = (
        [result.boxes for result in api.detect(recording, model=model, options=OPTIONS, backend=b)]
        for b in ("golden", "onnx")
    )
    assert golden == onnx and len({str(boxes) for boxes in golden}) > WINDOWS / 2

    settings, plan = OPTIONS.settings(model.front_end, SENSOR), plan_for(model, ULX3S_85F)
    chip = Chip(model=model, design="detector", budget=ULX3S_85F, settings=settings, min_logit=0)
    *words, flush = replay_words([events[:800]], settings)
    with chip.simulator() as simulator:
        simulator.feed([], until_idle=True)
        setup = setup_words(model.front_end, settings, model.head.min_logit(0))
        simulator.feed(np.concatenate([setup, *words]), until_idle=True)
        began, sent = simulator.cycle, simulator.feed(flush, until_idle=True)
    data = sent.payloads.astype(np.uint8).tobytes()
    (packet,) = PacketReader("chip").feed(data)
    assert len(packet.result) == 4
    # The payload's bytes leave one a clock, and each escape among them or the CRC takes another.
    tail = np.flatnonzero(np.diff(sent.cycles) > 100)[-1] + 1
    escapes = len(data) - tail - len(packet.payload) - CRC_BYTES - 1
    taken = int(sent.cycles[-1]) - began
    assert taken - escapes == plan.latency_cycles + AROUND_THE_PLAN
    assert taken <= api.fit(model=model)["latency_cycles"] == report.latency_cycles
