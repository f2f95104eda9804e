"""The EVT2.1 and EVT3 decoders against the host's."""

import numpy as np
import pytest

from footfall.cosim.testbench.bench import Run, simulate, under_pressure
from footfall.cosim.verilator import StreamSimulator
from footfall.events.codecs import evt2, evt3, evt21
from footfall.events.open import open_recording
from footfall.gateware.ports.vectors import Evt3Decoder, Evt21Decoder
from tests.vector_words import random_evt3, random_evt21


def check(component, words, events):
    """The words out decode to the events, and an event leaves every clock while there are any."""
    events = events[events.x < 2048]
    run = Run(inputs={"i": words}, expect={"o": len(events)}, linger=4 * len(words))
    traces = simulate(component, under_pressure(run))
    for trace in traces:
        out = np.array(trace.payloads["o"], np.uint32)
        assert set(out >> 28) == {0, 1, 8}
        assert evt2.Evt2Decoder().feed(out) == events
        assert trace.ports["idle"]
    assert traces[0].cycles["o"][-1] < len(events) + len(words) + 40


@pytest.mark.parametrize("legacy", [False, True])
def test_evt21(legacy):
    words = random_evt21(0, legacy=legacy)
    check(Evt21Decoder(legacy=legacy), words, evt21.Evt21Decoder(legacy=legacy).feed(words))


def test_evt3_across_a_wrap_with_steps_back():
    words = random_evt3(0)
    events = evt3.Evt3Decoder().feed(words)
    assert events.t[0] < 1 << 24 < events.t[-1]
    check(Evt3Decoder(), words, events)


def test_evt3_from_a_camera(data):
    path = data / "formats/derived/edge_evt3.raw"
    body = path.read_bytes()
    while body.startswith(b"% "):
        body = body.partition(b"\n")[2]
    with StreamSimulator(Evt3Decoder) as decoder:
        out = decoder.feed(np.frombuffer(body, "<u2"), until_idle=True).payloads
    assert evt2.Evt2Decoder().feed(out.astype(np.uint32)) == open_recording(path).read()
