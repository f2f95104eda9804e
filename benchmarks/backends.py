"""The back ends that simulate hardware, on 20 windows, as commands and as Python calls."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.streams import CASES, stream
from benchmarks.timing import Row, cpu_seconds, python
from footfall import api
from footfall.events.writers import write_events

WINDOWS = 20
BACKENDS = {
    "rtl, frontend": ({"backend": "rtl", "design": "frontend"}, 40_000),
    "rtl, presence": ({"backend": "rtl", "design": "presence"}, 40_000),
    "rtl, detector": ({"backend": "rtl", "design": "detector"}, 40_000),
    "hls": ({"backend": "hls", "model": "nano"}, 40_000),
    "board, frontend": ({"backend": "board", "port": "sim", "design": "frontend"}, 4000),
}
"""Each one's options, and the events in a window. The virtual board takes them bit by bit."""


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        raw, lines = Path(folder, "a.raw"), Path(folder, "a.jsonl")
        for name, (choices, count) in BACKENDS.items():
            words = [word for key, value in choices.items() for word in (f"--{key}", value)]
            for size, kind in CASES:
                events = stream(size, kind, WINDOWS * count)
                window_us = int(events.t[-1]) // WINDOWS + 1
                options = api.Options(window_us=window_us)
                # This compiles the design.
                list(api.detect(api.open_recording(events[:9], size=size), **choices))
                write_events(raw, [events], size)
                command = "detect", raw, *words, "--window", f"{window_us}us", "-o", lines
                jobs = (
                    partial(python, "-m", "footfall.cli", *command),
                    partial(api.save_results, api.detect(raw, options=options, **choices), lines),
                )
                seconds, called = (cpu_seconds(job, repeats=1, warm_up=False) for job in jobs)
                yield Row(name, f"{size} {kind}", WINDOWS, "windows", seconds, "Python", called)
