"""The survey's networks on one budget: `python -m benchmarks.compare_networks FOLDER [STEPS]`.

It writes networks.md there. Models that are already in the folder are kept, so a stopped run goes
on. FOOTFALL_FILMS may name a folder of labelled recordings of real people, such as converted films.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from footfall import api
from footfall.models.learning.activity import measure_activity

STEPS = 3000
TRAINING = {
    "batch": 72,
    "draft_share": 1,
    "memory_share": 0.5,
    "rounding_share": 0.2,
    "draft_rate": 0.01,
    "validation": 100,
}
CHAIN = """
[network]
layers = [
    { channels = 8, stride = 2 },
    { channels = 16, stride = 2 },
    { channels = 32, stride = 2 },
    { channels = 32, stride = 2 },
    { channels = 32 },
    { channels = 32 },
    { channels = 32 },
]
"""
RECIPES = ("chain", "convlstm", "spiking", "attention", "attention-sparse", "body")
HEADING = (
    "| Network | AP50, simulated | AP50, standing still | AP50, films | Latency, estimated "
    "| Logic, estimated | Activity |\n|---|---|---|---|---|---|---|"
)
ONE_PROCESS = api.Batch(jobs=1, resume=False)


def keep_only_who_stands(recording: Path) -> None:
    """Make an ignore region of each box that has moved since the window before."""
    paths = [recording.with_name(f"{recording.stem}_{kind}.npy") for kind in ("bbox", "ignore")]
    (boxes, ignore), last, still = map(np.load, paths), {}, []
    for track, *place in boxes[["track_id", "x", "y", "w", "h"]].tolist():
        still.append(last.get(track) == place)
        last[track] = place
    np.save(paths[0], boxes[still])
    np.save(paths[1], np.sort(np.concatenate([ignore, boxes[np.logical_not(still)]]), order="t"))


def make_scenes(folder: Path) -> None:
    if not (done := folder / "complete").exists():
        same = {"seed": 9_000_000, "grey": False}
        api.simulate(folder / "mixed", scenario="mixed", seconds=0.4, count=100, **same)
        for path in api.simulate(
            folder / "standing", scenario="crowd", seconds=10, count=4, **same
        ):
            keep_only_who_stands(path)
        done.touch()


def row(name: str, model: api.Model, scenes: Path, films: list[Path]) -> str:
    def ap50(path: Path) -> float:
        return api.evaluate(path, model=model, batch=ONE_PROCESS, resamples=0)["ap50"]

    on_films = f"{np.mean([ap50(film) for film in films]):.2f}" if films else ""
    estimate = api.fit(model=model, board="ulx3s-85f")
    used = {kind: each["used"] for kind, each in estimate["resources"].items()}
    logic = f"{used['luts']:,} LUTs, {used['block_rams']} RAMs" + ", too large" * (
        not estimate["fits"]
    )
    sequences = (
        np.stack([window.frame for window in api.frames(path, model=model)])
        for path in sorted(scenes.glob("mixed/*.npz"))[:30]
    )
    spikes, neurons, skipped = measure_activity(model.graph, sequences)
    activity = f"{spikes:,.0f} spikes a window, of {neurons:,} neurons" * bool(neurons)
    activity += f"{skipped:.0%} of the work could be skipped" * bool(skipped)
    return (
        f"| `{name}` | {ap50(scenes / 'mixed'):.2f} | {ap50(scenes / 'standing'):.2f} | {on_films} "
        f"| {estimate['latency_ms']:.2f} ms | {logic} | {activity} |"
    )


def rows(folder: Path, steps: int) -> Iterator[str]:
    films = os.environ.get("FOOTFALL_FILMS")
    recordings = sorted(Path(films).rglob("*.npz")) if films else []
    make_scenes(scenes := folder / "sequences")
    (chain := folder / "chain.toml").write_text(CHAIN)
    for name in RECIPES:
        if not (path := folder / f"{name}-{steps}.onnx").exists():
            # With a state, half of the fresh frames are sequences. All get the same single windows.
            fresh = 16 if name in ("chain", "body") else 32
            given = {"steps": steps, "training": TRAINING | {"fresh": fresh}, "workers": 0}
            api.train(chain if name == "chain" else name, path, **given)
        yield row(name, api.load_model(path), scenes, recordings)


def main(folder: Path, steps: int = STEPS) -> None:
    print(*(lines := [HEADING]), flush=True)
    for line in rows(folder, steps):
        lines.append(line)
        print(line, flush=True)
    (folder / "networks.md").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
