"""A cocotb test bench for any component with streams: give it inputs, get back its transfers."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from unittest import mock

from amaranth.lib import wiring

from footfall.cosim import tools
from footfall.cosim.verilog import to_verilog
from footfall.events.errors import CheckFailedError


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run from reset. Memories keep what the run before left in them.

    `inputs` gives the payloads for each input stream, and `expect` how many to wait for on each
    output stream; the run goes on for `linger` cycles more, so that an extra one shows. `ports`
    holds other inputs at fixed values. `idle` and `stall` are the chances that a source and a sink
    pause, for `burst` cycles at a time. After `patience` cycles with no transfer the run ends.
    """

    inputs: Mapping[str, Sequence[int]]
    expect: Mapping[str, int]
    ports: Mapping[str, int] = field(default_factory=dict)
    idle: float = 0
    stall: float = 0
    burst: int = 1
    linger: int = 50
    patience: int = 5000


@dataclass(frozen=True)
class Trace:
    """For each stream, the payloads that crossed it and the cycles in which they did.

    `ports` holds the last value of each output that is not part of a stream. `cycles_per_second` is
    the speed of the simulation, by CPU time.
    """

    payloads: dict[str, list[int]]
    cycles: dict[str, list[int]]
    ports: dict[str, int]
    cycles_per_second: float = field(compare=False)


def under_pressure(run: Run) -> list[Run]:
    """The run at full rate, with an idling source, with a stalling sink, and with both."""
    patterns = [(0, 0, 1), (0.5, 0, 1), (0, 0.5, 1), (0.3, 0.5, 9)]
    return [replace(run, idle=idle, stall=stall, burst=burst) for idle, stall, burst in patterns]


def simulate(
    component: wiring.Component,
    runs: Sequence[Run],
    *,
    simulator: Literal["iverilog", "verilator"] = "iverilog",
) -> list[Trace]:
    """Do the runs in one simulation. An output that breaks the stream rules is an error."""
    ports = [
        name
        for name, member in component.signature.members.items()
        if member.is_port and member.flow == wiring.Out
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)
        plan = {"runs": [asdict(run) for run in runs], "ports": ports}
        (folder / "runs.json").write_text(json.dumps(plan, default=_plain))
        run_cocotb(to_verilog(component), "footfall.cosim.testbench.driver", folder, simulator)
        return [Trace(**trace) for trace in json.loads((folder / "traces.json").read_text())]


def run_cocotb(
    verilog: str, module: str, folder: Path, simulator: tools.Simulator = "iverilog"
) -> None:
    """Run a module of cocotb tests on the Verilog module `top`, in `folder`."""
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    (folder / "top.v").write_text(verilog)
    log = folder / "log.txt"
    # Without -g2005, Icarus starts Amaranth's combinational outputs at X.
    flags = ["-g2005"] if simulator == "iverilog" else ["-Wno-fatal", "-Wno-lint", "-Wno-style"]
    with mock.patch.dict(os.environ, tools.environment(simulator), clear=True):
        # Under pytest the runner would exit on a failure, before its log could be read.
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        runner = get_runner("icarus" if simulator == "iverilog" else simulator)
        runner.build(
            sources=[folder / "top.v"],
            hdl_toplevel="top",
            build_dir=folder,
            build_args=flags,
            timescale=("1ns", "1ps"),
            log_file=log,
        )
        # cocotb would otherwise rewrite the assertions of every module that the test imports.
        variables = {"COCOTB_REWRITE_ASSERTION_FILES": ""}
        results = runner.test(module, "top", seed=0, log_file=log, extra_env=variables)
    if not results.exists() or get_results(results)[1]:
        raise CheckFailedError(f"The cocotb test failed:\n{log.read_text()[-6000:]}")


def _plain(value: object) -> object:
    """NumPy's arrays and integers, as JSON takes them."""
    return value.tolist()  # type: ignore[attr-defined]
