"""Simulating the RTL as a library, beside cocotb with a Python step for each cycle."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.streams import stream
from benchmarks.timing import Row, cpu_seconds
from footfall import api
from footfall.cosim.testbench.bench import Run, simulate
from footfall.events.arrays import Size
from footfall.events.recording import Recording
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun

SIZE = Size(346, 260)
WINDOWS = 20
COCOTB_WORDS = 60_000


def run() -> Iterator[Row]:
    recording = Recording.of(stream(SIZE, "sparse", WINDOWS * 40_000 - 9000), SIZE)
    for design in ("frontend", "presence", "detector"):
        cycles = api.verify(recording, design=design).cycles
        results = partial(api.detect, recording, backend="rtl", design=design)
        seconds = cpu_seconds(lambda results=results: list(results()), repeats=1, warm_up=False)
        peer = ("cocotb on Verilator", cycles / _cocotb(recording)) if design == "frontend" else ()
        yield Row(f"RTL, {design}", f"{WINDOWS} windows", cycles, "cycles", seconds, *peer)


def _cocotb(recording: Recording) -> float:
    """Cycles a second on the same design and words, without compiling and start-up."""
    chip = EventRun(Pipeline.of(design="frontend"), recording).chip()
    words = np.concatenate(list(chip.words(recording.chunks())))[:COCOTB_WORDS]
    ports = {"dropped": 0, "shell": 0}
    bench = Run(inputs={"i": words}, expect={"o": 0}, ports=ports, patience=10**6)
    return simulate(chip.core(), [bench], simulator="verilator")[0].cycles_per_second
