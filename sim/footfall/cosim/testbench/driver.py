"""The half of `bench` that runs inside the simulator, a Python step for each cycle."""

import json
import random
import time
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge


class _Stream:
    def __init__(self, dut: Any, name: str, pause: float, burst: int) -> None:
        self.name = name
        self.payload, self.valid, self.ready = (
            dut[f"{name}__{port}"] for port in ("payload", "valid", "ready")
        )
        self.payloads: list[int] = []
        self.cycles: list[int] = []
        self._pause, self._burst, self._random = pause, burst, random.Random(name)
        self._paused = False

    def paused(self, cycle: int) -> bool:
        if cycle % self._burst == 0:
            self._paused = self._random.random() < self._pause
        return self._paused

    def note(self, payload: int, cycle: int) -> None:
        self.payloads.append(payload)
        self.cycles.append(cycle)


class _Source(_Stream):
    offered = False
    queue: list[int]

    def step(self, cycle: int) -> bool:
        was_offered = self.offered
        taken = was_offered and bool(self.ready.value)
        if taken:
            self.note(self.queue[len(self.payloads)], cycle)
        paused = self.paused(cycle)
        if taken or not was_offered:
            self.offered = len(self.payloads) < len(self.queue) and not paused
            if self.offered:
                self.payload.value = self.queue[len(self.payloads)]
            if self.offered != was_offered:
                self.valid.value = int(self.offered)
        return taken


class _Sink(_Stream):
    is_ready = False
    held: int | None = None

    def step(self, cycle: int) -> bool:
        payload = int(self.payload.value) if self.valid.value else None
        assert self.held in (None, payload), f"{self.name} changed under stall in cycle {cycle}"
        self.held = None if self.is_ready else payload
        if taken := payload is not None and self.is_ready:
            self.note(payload or 0, cycle)
        if self.is_ready == self.paused(cycle):
            self.is_ready = not self.is_ready
            self.ready.value = int(self.is_ready)
        return taken


async def _trace(dut: Any, run: dict[str, Any], ports: list[str]) -> dict[str, Any]:
    sources = [_Source(dut, name, run["idle"], run["burst"]) for name in run["inputs"]]
    sinks = [_Sink(dut, name, run["stall"], run["burst"]) for name in run["expect"]]
    for source in sources:
        source.queue = run["inputs"][source.name]
        source.valid.value = source.payload.value = 0
    for sink in sinks:
        sink.ready.value = 0
    for name, value in run["ports"].items():
        dut[name].value = value
    edge = RisingEdge(dut.clk)
    dut.rst.value = 1
    await edge
    await edge
    dut.rst.value = 0

    streams: list[_Source | _Sink] = [*sources, *sinks]
    wanted = [len(source.queue) for source in sources] + list(run["expect"].values())
    cycle, last_cycle, complete = 0, run["patience"], False
    began = time.process_time()
    while cycle < last_cycle:
        await edge
        if sum(stream.step(cycle) for stream in streams) and not complete:
            counts = [len(stream.payloads) for stream in streams]
            complete = all(count >= least for count, least in zip(counts, wanted, strict=True))
            runaway = any(
                count > 2 * least + 99 for count, least in zip(counts, wanted, strict=True)
            )
            complete |= runaway
            last_cycle = cycle + run["linger" if complete else "patience"]
        cycle += 1
    return {
        "payloads": {stream.name: stream.payloads for stream in streams},
        "cycles": {stream.name: stream.cycles for stream in streams},
        "ports": {name: int(dut[name].value) for name in ports},
        "cycles_per_second": cycle / (time.process_time() - began),
    }


@cocotb.test()
async def drive(dut: Any) -> None:
    plan = json.loads(Path("runs.json").read_text())
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    traces = [await _trace(dut, run, plan["ports"]) for run in plan["runs"]]
    Path("traces.json").write_text(json.dumps(traces))
