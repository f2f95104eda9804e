"""What ten times the recording costs each streaming command, in CPU time and in peak memory.

`python -m benchmarks.growth eval` measures the commands that start with that word.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.streams import repeated
from benchmarks.timing import cpu_seconds, python
from footfall import api
from footfall.events.writers import write_events

HEADING = (
    "| Command | Windows | CPU time | Ratio | Peak memory | Ratio |\n|---|---|---|---|---|---|"
)
WINDOW_US = 40_000
SCENE_WINDOWS = 100

COMMANDS = {
    "info a.raw": 1000,
    "convert a.raw out.npz": 1000,
    "convert a.raw out.csv": 100,
    "convert grey.npz out.raw": 100,
    "frames a.raw -o out.npy": 1000,
    "encode a.raw -o a.ffp": 1000,
    "decode a.ffp -o out.npy": 1000,
    "detect a.raw -o out.jsonl": 1000,
    "detect a.ffp -o out.jsonl": 1000,
    "detect a.raw --model presence -o out.jsonl": 1000,
    "detect a.raw --track -o out.jsonl": 1000,
    "detect a.raw --format coco -o out.json": 1000,
    "detect a.raw --video out.mp4 -o out.jsonl": 100,
    "detect grey.npz --fuse -o out.jsonl": 100,
    "detect a.raw --backend golden -o out.jsonl": 100,
    "detect a.raw --backend rtl -o out.jsonl": 10,
    "detect a.raw --backend hls --no-memory -o out.jsonl": 2,
    "board record a.raw --port sim --design frontend -o out.ffp": 2,
    "verify a.raw --design frontend": 100,
    "verify a.raw": 10,
    "eval a.raw": 1000,
    "report a.raw -o out.html": 1000,
    "simulate --scenario crowd --seconds {seconds} -o out.npz": 100,
    "simulate --video a.mp4 -o out.npz": 10,
}
"""Each command, and the windows of the shorter recording. The slower ones get fewer."""

# The peak that `wait4` reports would include that of the process which started the command.
_MEASURED = """
import atexit, os, sys
from footfall.cli.main import main
os.chdir(sys.argv[1])
atexit.register(lambda: print(open("/proc/self/status").read()))
main(sys.argv[2:])
"""


def run(starts: tuple[str, ...] = ("",)) -> Iterator[str]:
    with TemporaryDirectory() as name:
        scene = Path(name, "scene.npz")
        api.simulate(scene, scenario="crowd", seconds=SCENE_WINDOWS * WINDOW_US / 1e6, seed=21)
        for command, windows in COMMANDS.items():
            if command.startswith(starts):
                # The first run compiles.
                _, short, long = (_cost(command, scene, n) for n in (2, windows, 10 * windows))
                yield (
                    f"| `{command.partition(' -o ')[0].format(seconds='S')}` | {10 * windows:,} "
                    f"| {short[0]:.1f} s, {long[0]:.1f} s | {long[0] / short[0]:.1f} "
                    f"| {short[1]:.0f} MB, {long[1]:.0f} MB | {long[1] / short[1]:.2f} |"
                )


def _cost(command: str, scene: Path, windows: int) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a command on so many windows of the scene."""
    folder, words = scene.with_name(str(windows)), command.split()
    for name in ("a.raw", "a.ffp", "grey.npz", "a.mp4"):
        if name in words:
            _make(folder / name, scene, windows)
    folder.mkdir(exist_ok=True)
    words = [word.format(seconds=windows * WINDOW_US / 1e6) for word in words]
    outputs: list[str] = []
    seconds = cpu_seconds(
        lambda: outputs.append(python("-c", _MEASURED, folder, *words)), repeats=1, warm_up=False
    )
    for output in folder.glob("out*"):
        output.unlink()
    return seconds, int(outputs[0].partition("VmHWM:")[2].split()[0]) / 1024


def _make(path: Path, scene: Path, windows: int) -> None:
    """The scene over and over with its labels, in the format of `path`."""
    if path.exists():
        return
    raw = path.with_name("a.raw")
    if path.suffix in (".ffp", ".mp4"):
        _make(raw, scene, windows)
    if path.suffix == ".ffp":
        api.encode(raw, path)
    elif path.suffix == ".mp4":
        list(api.with_video(api.detect(raw), raw, path))
    else:
        recording, times = api.open_recording(scene), -(-windows // SCENE_WINDOWS)
        period_us = min(windows, SCENE_WINDOWS) * WINDOW_US
        events, boxes = recording.read(), np.load(scene.with_name("scene_bbox.npy"))
        grey = (
            (t_us + start_us, picture)
            for start_us in range(0, times * period_us * (path.suffix == ".npz"), period_us)
            for t_us, picture in recording.grey_frames()
            if t_us <= period_us
        )
        chunks = repeated(events[events.t < period_us], times, period_us)
        write_events(path, chunks, recording.size, grey=grey)
        boxes = np.tile(boxes[boxes["t"] <= period_us], (times, 1))
        boxes["t"] += np.arange(times)[:, None] * period_us
        np.save(path.with_name(f"{path.stem}_bbox.npy"), boxes.ravel())


if __name__ == "__main__":
    print(HEADING)
    for row in run(tuple(sys.argv[1:]) or ("",)):
        print(row, flush=True)
