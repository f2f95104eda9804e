"""The loader alone, against a model of the flash."""

from typing import Any

import cocotb
import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge

from footfall.cosim.testbench.flash import SpiFlash
from footfall.gateware.ports.weight_loader import WeightLoader
from footfall.spec.wire.weight_image import FLASH_OFFSET, WeightImage
from tests.benches import power_up, run_bench, variable


def words(count, seed=0):
    """They end in zeros, as padding does."""
    some = np.random.default_rng(seed).integers(0, 1 << 16, count, np.uint16)
    some[3:][-4:] = 0
    return some


class Counted(wiring.Component):
    def __init__(self, loader):
        self._loader = loader
        super().__init__({n: m for n, m in loader.signature.members.items() if n != "uptime"})

    def elaborate(self, platform: Any):
        m, loader, uptime = Module(), self._loader, Signal(24)
        m.submodules.loader = loader
        m.d.sync += uptime.eq(uptime + 1)
        m.d.comb += loader.uptime.eq(uptime)
        m.d.comb += [getattr(self, n).eq(getattr(loader, n)) for n in ("load", "done", "failed")]
        wiring.connect(m, loader.pins, wiring.flipped(self.pins))
        return m


@pytest.mark.parametrize("count", [1, 16, 21])
def test_each_word_is_loaded_once_and_any_damage_is_seen(count, tmp_path):
    design = Counted(WeightLoader(WeightImage(words(count)), 25.5))
    run_bench(design, __name__, "load", tmp_path, COUNT=count)


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def load(dut):
    wanted = words(int(variable("COUNT")))
    image = WeightImage(wanted).to_bytes()
    flash, loaded = SpiFlash(dut, b"", "pins"), []

    async def collect():
        while True:
            await RisingEdge(dut.loader.write)
            await FallingEdge(dut.clk)
            loaded.append(divmod(int(dut.load.value) >> 1, 1 << 16)[::-1])

    async def fails(contents):
        flash.contents = bytes(FLASH_OFFSET) + contents
        dut.rst.value = 1
        await ClockCycles(dut.clk, 2)
        dut.rst.value = 0
        loaded.clear()
        await RisingEdge(dut.done)
        await ClockCycles(dut.clk, 100)
        assert dut.pins__cs_n.value
        return dut.failed.value

    await power_up(dut)
    cocotb.start_soon(collect())
    assert not await fails(image) and loaded == list(enumerate(wanted.tolist()))
    for bit in (0, 9, 8 * len(image) - 1):
        assert await fails((int.from_bytes(image) ^ 1 << bit).to_bytes(len(image)))
    for other in (b"", bytes(len(image)), WeightImage(words(len(wanted), seed=1)).to_bytes()):
        assert await fails(other)
    assert not await fails(image)
