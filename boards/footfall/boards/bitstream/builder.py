"""Synthesise, place, route and pack a target, cached by design and tool versions."""

import json
import logging
import math
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from amaranth.build.res import ResourceError

from footfall.boards.bitstream import carries
from footfall.boards.bitstream.flows import Flow, flow_for, yowasp
from footfall.boards.bitstream.timing import slowest_path
from footfall.boards.bitstream.top import Target, Top
from footfall.events.errors import CheckFailedError, InputError
from footfall.system.cache import Entry
from footfall.system.digests import package_versions, source_digest

TRIES = 3
"""Placement is random, so a near miss is placed again with the next seed, this often in all."""

_NEAR_MISS = 0.93
_ALL_PATHS = "with the paths that nextpnr leaves out"
_PLACER = "footfall.boards.bitstream.placer"
_NOT_THE_FLOW = ("footfall.boards.bitstream.top", "footfall.events.errors", "footfall.system")
"""The design is in a build's key as its RTLIL, so an edit that leaves that alone costs no build."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Built:
    """A bitstream in the cache that meets its clocks, with the tools' log and its figures.

    `weights` is the image that belongs at `FLASH_OFFSET` in the board's flash, or empty.
    """

    bitstream: Path
    weights: bytes
    log: Path
    seed: int
    fmax_mhz: float
    resources: dict[str, dict[str, int]]
    tools: dict[str, str]


def build(target: Target, seed: int = 1) -> Built:
    """Raises `CheckFailedError` if the design does not fit the chip or misses a clock."""
    budget, platform = target.board.budget, target.board.platform()
    flow = flow_for(budget.family, platform)
    top = Top(target)
    try:
        files = platform.prepare(top, emit_src=False).files
    except ResourceError as error:
        raise InputError(f"The board {budget.name} does not match its platform: {error}.") from None
    sources = {name: files[name] for name in ("top.il", flow.constraints)} | {"top.ys": flow.script}
    tools = package_versions(*flow.packages)
    synthesis = source_digest(__name__, excluding=(*_NOT_THE_FLOW, _PLACER)), tools, sources
    # The first argument is the path of Python, which decides nothing.
    routing = source_digest(__name__, excluding=_NOT_THE_FLOW), flow.route[1:], flow.pack[1:]

    def synthesise_into(folder: Path) -> None:
        _log.info("Synthesising %s for %s. The result is cached.", target.design, budget.name)
        synthesise(sources, folder)

    def route_into(place: Path, seed: int) -> None:
        netlist = Entry("netlists", synthesis).folder(synthesise_into)
        _route(flow, netlist, place, seed, budget.clock_mhz)

    misses = []
    for attempt in range(seed, seed + TRIES):
        entry = Entry("bitstreams", synthesis, routing, budget.clock_mhz, attempt)
        place = entry.folder(partial(route_into, seed=attempt))
        report = json.loads((place / "report.json").read_text())
        clock, timing = min(report["fmax"].items(), key=lambda item: _margin(item[1]))
        if _margin(timing) >= 1:
            break
        misses.append((_margin(timing), _miss(report, clock, place)))
        if _margin(timing) < _NEAR_MISS or len(misses) == TRIES:
            raise CheckFailedError(max(misses)[1])
    return Built(
        bitstream=place / flow.bitstream,
        weights=top.shell.weights.to_bytes() if top.shell.weights else b"",
        log=place / "route.log",
        seed=attempt,
        fmax_mhz=min(
            timing["achieved"]
            for timing in report["fmax"].values()
            # A sensor's clock has a constraint of its own.
            if math.isclose(timing["constraint"], budget.clock_mhz, rel_tol=0.005)
        ),
        resources=_resources(flow, report, place),
        tools=tools,
    )


def synthesise(sources: dict[str, str], folder: Path) -> None:
    """Write the sources into `folder`, and run the Yosys script `top.ys` among them."""
    for name, text in sources.items():
        (folder / name).write_text(text)
    _run(yowasp("yosys", "yosys", "top.ys"), folder, "synthesis.log")


def _route(flow: Flow, synthesised: Path, place: Path, seed: int, clock_mhz: float) -> None:
    """Write `report.json` into `place` and, if timing is met, the bitstream."""
    _log.info("Placing and routing with seed %d. The log is %s.", seed, place / "route.log")
    for name in (flow.constraints, "top.json", "cells.json"):
        shutil.copy(synthesised / name, place)
    command = [*flow.route, "--freq", str(clock_mhz), "--seed", str(seed)]
    netlist = ["--json", "top.json"]
    if flow.device and _place([*command, *netlist], place, flow.device, clock_mhz, seed):
        netlist = ["--json", "placed.json", "--no-pack"]
    _run([*command, *netlist, "--report", "report.json", "--timing-allow-fail"], place, "route.log")
    _check_hold(place / "route.log")
    if flow.routed:
        carries.mend(place / flow.routed)
        carries.check(place / "top.json", place / flow.routed)
    report = json.loads((place / "report.json").read_text())
    if flow.sdf:
        cells = json.loads((place / "top.json").read_text())["modules"]["top"]["cells"]
        ns, end = slowest_path((place / flow.sdf).read_text(), cells)
        report["fmax"][_ALL_PATHS] = {"achieved": 1000 / ns, "constraint": clock_mhz, "end": end}
        (place / "report.json").write_text(json.dumps(report))
    for name in filter(None, ("top.json", "placed.json", flow.sdf)):
        (place / name).unlink(missing_ok=True)
    if min(map(_margin, report["fmax"].values())) >= 1:
        _run(flow.pack, place, "pack.log")


def _check_hold(log: Path) -> None:
    """`--timing-allow-fail` lets these pass too. Those at a Gowin block RAM's ADB are false."""
    pins = re.findall(r" hold +\S+ +\S+ Source (\S+)", log.read_text(errors="replace"))
    if late := [pin for pin in pins if ".ADB" not in pin]:
        raise CheckFailedError(
            f"A clock reaches {late[0][:100]} too late for its data, so there is no bitstream. "
            f"See that each clock is on a clock pin, or try another --seed. The log is {log}."
        )


def _place(nextpnr: list[str], folder: Path, device: str, clock_mhz: float, seed: int) -> bool:
    """Whether our own placer wrote `placed.json`. Every clock must then meet the main one."""
    from footfall.boards.bitstream.placer.place import place

    # Nothing is routed yet, so there can be no configuration to write.
    at = nextpnr.index("--textcfg")
    packing = [*nextpnr[:at], *nextpnr[at + 2 :], "--pack-only", "--write", "packed.json"]
    _run(packing, folder, "packing.log")
    packed = folder / "packed.json"
    placed = place(packed, folder / "placed.json", device=device, clock_mhz=clock_mhz, seed=seed)
    packed.unlink()
    return placed


def _run(command: list[str], folder: Path, log_name: str) -> None:
    log = folder / log_name
    with log.open("wb") as output:
        done = subprocess.run(command, cwd=folder, stdout=output, stderr=output, check=False)
    if done.returncode:
        lines = log.read_text(errors="replace").splitlines()
        usage = filter(None, (re.search(r"(\w+): +(\d+)/ *(\d+) +\d+%", line) for line in lines))
        if over := [f"{u[2]} {u[1]} of {u[3]}" for u in usage if int(u[2]) > int(u[3])]:
            raise CheckFailedError(
                f"The design does not fit the chip: it needs {', '.join(over)}. "
                f"`footfall fit` says what to change. The log is {log}."
            )
        errors = [line for line in lines if "ERROR" in line] or lines or ["no message"]
        raise CheckFailedError(f"The build failed: {errors[-1].strip()}\nThe log is {log}.")


def _margin(timing: dict[str, float]) -> float:
    return timing["achieved"] / timing["constraint"]


def _miss(report: dict[str, Any], clock: str, place: Path) -> str:
    timing = report["fmax"][clock]
    paths = [p for p in report["critical_paths"] if p["from"] == p["to"] and clock in p["to"]]
    nets = [step["net"] for path in paths for step in path["path"] if "net" in step]
    where = f" The slowest path starts at {nets[0][:100]}." if nets else ""
    where += f" The slowest path ends at {timing['end'][:100]}." if "end" in timing else ""
    return (
        f"Timing is not met: the design reaches {timing['achieved']:.1f} MHz and must run at "
        f"{timing['constraint']:.1f} MHz, so there is no bitstream.{where} Try another --seed, or "
        f"a board file with a slower clock. The log is {place / 'route.log'}."
    )


def _resources(flow: Flow, report: dict[str, Any], folder: Path) -> dict[str, dict[str, int]]:
    usage = report["utilization"]
    resources = {name: usage[cell] for name, cell in flow.cells.items() if cell in usage}
    if "flip_flops" not in resources:
        # An iCE40 logic cell has one of each, and nextpnr counts only the cells.
        cells = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]
        used = sum(count for cell, count in cells.items() if "DFF" in cell)
        resources["flip_flops"] = resources["luts"] | {"used": used}
    return {
        name: {"used": counts["used"], "available": counts["available"]}
        for name, counts in resources.items()
    }
