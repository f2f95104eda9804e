"""`presence` at an iCEBreaker's pins: its weights go from a model of the flash into SPRAM."""

from fractions import Fraction
from pathlib import Path

import cocotb
import pytest
from cocotb.task import bridge
from cocotb.triggers import RisingEdge

from footfall import api
from footfall.boards.bitstream import builder
from footfall.boards.host import session
from footfall.boards.host.link import Link
from footfall.compiler.plan.plans import Planner
from footfall.compiler.plan.search import plan_for
from footfall.cosim.testbench.buses import PinPort
from footfall.cosim.testbench.flash import SpiFlash
from footfall.events.errors import CheckFailedError
from footfall.gateware import core
from footfall.golden.front_end.chain import windows
from footfall.golden.replay import replay_words, setup_words
from footfall.runner.detector import Detector
from footfall.spec.budgets import ICEBREAKER
from footfall.spec.wire.weight_image import FLASH_OFFSET
from tests.benches import blinks, power_up, run_bench
from tests.graphs import random_model
from tests.streams import scattered, settings

MODEL = random_model(1, "presence", grid=(12, 12))
SETTINGS = settings(front_end=MODEL.front_end, window_us=2000, neighbours=0)
EVENTS, CLOCK_MHZ = scattered(0, 120, 5500), 25


def test_the_file_that_build_writes_gives_the_answers_and_a_damaged_one_none(tmp_path, monkeypatch):
    # So few weights would lie in block RAM.
    choices = plan_for(MODEL, ICEBREAKER).choices._replace(in_spram=True)
    monkeypatch.setattr(core, "plan_for", lambda *_: Planner(MODEL, ICEBREAKER).plan(choices))
    shells = []

    def build_without_routing(target, seed):
        shells.append(target.shell(Fraction(2)))
        (path := tmp_path / "top.bin").write_bytes(b"a bitstream")
        figures = {"seed": seed, "fmax_mhz": 30, "resources": {}, "tools": {}}
        weights = shells[0].weights.to_bytes()
        return builder.Built(bitstream=path, log=path, weights=weights, **figures)

    monkeypatch.setattr(builder, "build", build_without_routing)
    assert api.build(tmp_path, model=MODEL)["flash_weight_bytes"] > 100
    run_bench(shells[0], __name__, "from_flash", tmp_path)


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def from_flash(dut):
    whole, port = Path("presence.bin").read_bytes(), PinPort(dut, CLOCK_MHZ * 1e6 / 2)
    flash, detector = SpiFlash(dut, whole), Detector(MODEL, backend="golden")
    golden = [detector.find(window) for window in windows([EVENTS], MODEL.front_end, SETTINGS)]
    assert len({decision.logit for decision in golden}) > 1

    def replay(link):
        link.open()
        packets = session.replay(link, MODEL, SETTINGS, detector.min_logit, [EVENTS])
        return [packet.result for packet in packets if packet.is_window]

    def get_nothing(link):
        with pytest.raises(CheckFailedError, match="missing, damaged or another model's"):
            replay(link)
        # A host that pays no heed gets no answer either.
        words = [setup_words(MODEL.front_end, SETTINGS, 0), *replay_words([EVENTS[:20]], SETTINGS)]
        assert not any(packet.is_window for packet in link.send(words))

    await power_up(dut, CLOCK_MHZ)
    assert await bridge(replay)(Link(port)) == golden and not await blinks(dut)

    damaged = bytearray(whole)
    damaged[FLASH_OFFSET + 40] ^= 0x10
    for flash.contents in (whole[:FLASH_OFFSET], damaged):
        dut.rst.value = 1
        await RisingEdge(dut.clk)
        await RisingEdge(dut.clk)
        dut.rst.value = 0
        await bridge(get_nothing)(Link(port))
        assert await blinks(dut) and not dut.person.value
