"""Run one cocotb test of a module that also holds the pytest test which starts it."""

import os
from unittest import mock

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

from footfall.cosim.testbench.bench import run_cocotb
from footfall.cosim.verilog import to_verilog


def run_bench(design, module, bench, folder, **variables):
    """`design` is a component or Verilog. The bench finds `variables` in its environment."""
    verilog = design if isinstance(design, str) else to_verilog(design)
    chosen = {"COCOTB_TEST_FILTER": rf"\.{bench}$"} | {k: str(v) for k, v in variables.items()}
    with mock.patch("footfall.cosim.tools.environment", _with(chosen)):
        run_cocotb(verilog, module, folder)
    assert f"{module}.{bench} passed" in (folder / "log.txt").read_text()


def _with(variables):
    from footfall.cosim.tools import environment

    return lambda simulator: environment(simulator) | variables


def variable(name):
    return os.environ[name]


async def power_up(dut, clock_mhz=25.5):
    Clock(dut.clk, 2 * round(500_000 / clock_mhz), "ps", impl="gpi").start(start_high=False)
    dut.rst.value = 1
    await ClockCycles(dut.clk, 4)
    dut.rst.value = 0


async def blinks(dut):
    """Whether a shell's LEDs are all off, and all on, at different times after reset."""
    before, seen = int(dut.clocks_since_reset.value), set()
    for bit in range(12, 28):
        dut.clocks_since_reset.value = 1 << bit
        await ClockCycles(dut.clk, 2)
        seen.add(int(dut.leds.value))
    dut.clocks_since_reset.value = before
    return seen == {0b000, 0b111}
