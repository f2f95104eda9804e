"""Whole commands and their Python calls, from one window to 100 million events."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.streams import CASES, repeated, stream
from benchmarks.timing import Row, cpu_seconds, in_turns, python
from footfall import api
from footfall.events.arrays import LABEL, Size
from footfall.events.writers import write_events

LONG_MILLIONS = 100


def _commands(folder: Path) -> dict[str, tuple[list[object], Callable[[], object]]]:
    """Each command's words, and the same work as a Python call. Later ones read earlier outputs."""
    ends = ("raw", "ffp", "npy", "jsonl", "html", "mp4")
    raw, packets, npy, lines, page, video = (folder / f"a.{end}" for end in ends)

    def detect(source: Path = raw, **choices: object) -> Callable[[], None]:
        return lambda: api.save_results(api.detect(source, **choices), lines)

    return {
        "info": (["info", raw], partial(api.info, raw)),
        "convert": (
            ["convert", raw, folder / "a.npz"],
            partial(api.convert, raw, folder / "a.npz"),
        ),
        "frames": (["frames", raw, "-o", npy], lambda: api.save_frames(api.frames(raw), npy)),
        "encode": (["encode", raw, "-o", packets], partial(api.encode, raw, packets)),
        "decode": (
            ["decode", packets, "-o", npy],
            lambda: api.save_frames(api.decode(packets), npy),
        ),
        "detect": (["detect", raw, "-o", lines], detect()),
        "detect on packets": (["detect", packets, "-o", lines], detect(packets)),
        "detect --backend golden": (
            ["detect", raw, "--backend", "golden", "-o", lines],
            detect(backend="golden"),
        ),
        "detect --model presence": (
            ["detect", raw, "--model", "presence", "-o", lines],
            detect(model="presence"),
        ),
        "detect --track": (
            ["detect", raw, "--track", "-o", lines],
            detect(stages=api.Stages(track=True)),
        ),
        "detect --video": (
            ["detect", raw, "--video", video, "-o", lines],
            lambda: api.save_results(api.with_video(api.detect(raw), raw, video), lines),
        ),
        "count": (
            ["count", raw, "--count-line", "170,0,170,260", "--zone", "0,0,170,260"],
            lambda: list(
                api.count(raw, lines={"1": (170, 0, 170, 260)}, zones={"1": (0, 0, 170, 260)})
            ),
        ),
        "eval": (["eval", raw], partial(api.evaluate, raw)),
        "report": (["report", raw, "-o", page], partial(api.report, raw, page)),
    }


def _label(path: Path) -> None:
    """A person in each window, for `eval` and `report` to score."""
    ends = [window.t_end_us for window in api.frames(path)]
    boxes = np.array([(t_us, 40, 40, 50, 150, 0, 1, 1) for t_us in ends], LABEL)
    np.save(path.with_name(f"{path.stem}_bbox.npy"), boxes)


def run() -> Iterator[Row]:
    importing = partial(python, "-c", "import numba, onnxruntime")
    with TemporaryDirectory() as name:
        folder, size = Path(name), Size(346, 260)
        write_events(folder / "a.raw", [stream(size, "sparse", 30_000)], size)
        _label(folder / "a.raw")
        for work, (words, _) in _commands(folder).items():
            seconds, imports = in_turns(partial(python, "-m", "footfall.cli", *words), importing)
            peer = "importing numba and ONNX Runtime", imports
            yield Row(f"`{work}`", "one window", 1, "runs", seconds, *peer)
        for size, kind in CASES:
            part = stream(size, kind, 1_000_000, seed=12)
            write_events(folder / "a.raw", repeated(part, LONG_MILLIONS, int(part.t[-1]) + 1), size)
            _label(folder / "a.raw")
            for work, (words, call) in _commands(folder).items():
                jobs = partial(python, "-m", "footfall.cli", *words), call
                seconds, called = (cpu_seconds(job, repeats=1, warm_up=False) for job in jobs)
                amount = LONG_MILLIONS * len(part)
                yield Row(
                    f"`{work}`", f"{size} {kind}", amount, "events", seconds, "Python", called
                )


if __name__ == "__main__":
    print(*run(), sep="\n")
