"""Train each variant on one short budget, and compare them: `python -m benchmarks.compare FOLDER`.

It writes comparison.md and comparison.png there. Models that are already in the folder are kept, so
a stopped run goes on. With FOOTFALL_DATA set, it also scores on the real recordings.
"""

import os
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from benchmarks import compare_networks, denoisers
from benchmarks.timing import cpu_seconds
from footfall import api
from footfall.golden.packetiser import frame_packets
from footfall.runner.pipeline import BASELINES
from footfall.vision.metrics.roc import area_under

RECIPE = """
[front_end]
encoding = {encoding}

[network]
layers = [
    {{ channels = 8, stride = 2 }},
    {{ channels = 16, stride = 2 }},
    {{ channels = 32, stride = 2 }},
    {{ channels = 32, stride = 2 }},
    {{ channels = 32 }},
    {{ channels = 32 }},
    {{ channels = 32 }},
]

[training]
steps = 1000
batch = 32
fresh = 8
draft_share = 0.85
validation = 40
"""

ENCODINGS = {
    "log-count (shipped)": '{ kind = "log-count" }',
    "log-count, 2 bits": '{ kind = "log-count", bits = 2 }',
    "frequency": '{ kind = "frequency" }',
    "active-surface": '{ kind = "active-surface" }',
    "integrate-and-fire": '{ kind = "integrate-and-fire" }',
    "suppressed-surface": '{ kind = "suppressed-surface" }',
    "voxels": '{ kind = "voxels" }',
    "integral": '{ kind = "integral" }',
    "integral, smoothed": '{ kind = "integral", sigma = 0.8, gain = 4 }',
    "polarity-fusion": '{ kind = "polarity-fusion" }',
    "density": '{ kind = "density" }',
    "log-count + active-surface": '[{ kind = "log-count" }, { kind = "active-surface", bits = 3 }]',
}
REAL_SETS = ("pedro", "walkers", "robe", "street")
ONE_PROCESS = api.Batch(jobs=1, resume=False)


class Variant(NamedTuple):
    name: str
    simulated: float
    interval: tuple[float, float]
    real: float | None
    events_per_second: float
    packet_bytes: float | None = None
    logic: str = "host only"

    def __str__(self) -> str:
        accuracy = "{:.2f} ({:.2f} to {:.2f})".format(self.simulated, *self.interval)
        real = "" if self.real is None else f"{self.real:.2f}"
        size = "" if self.packet_bytes is None else f"{self.packet_bytes:,.0f}"
        speed = f"{self.events_per_second / 1e6:.3g}"
        return f"| {self.name} | {accuracy} | {real} | {speed} | {size} | {self.logic} |"


def measure(name: str, scenes: Path, real: list[Path], **choices: Any) -> Variant:
    def scores(paths: list[Path]) -> Any:
        return api.evaluate(paths, batch=ONE_PROCESS, resamples=100, **choices).scores

    simulated, long = scores([scenes / "short"]), api.open_recording(scenes / "long.npz")
    seconds = cpu_seconds(lambda: deque(api.detect(long, **choices), 0), repeats=1)
    found = Variant(
        name,
        simulated["ap50"],
        simulated.intervals["ap50"],
        scores(real)["ap50"] if real else None,
        api.info(long)["events"] / seconds,
    )
    if "model" not in choices:
        return found
    model = api.load_model(choices["model"])
    windows = (
        w for path in sorted(scenes.glob("short/*.npz")) for w in api.frames(path, model=model)
    )
    sizes = [len(packet.to_bytes()) for packet in frame_packets(windows, model) if packet.is_window]
    found = found._replace(packet_bytes=sum(sizes) / len(sizes))
    if not all(part.in_gateware for part in model.front_end.encoding.parts):
        return found
    used = {k: v["used"] for k, v in api.fit(model=model, design="frontend")["resources"].items()}
    return found._replace(logic=f"{used['luts']:,} LUTs, {used['block_rams']} RAMs")


def variants(folder: Path, real: list[Path]) -> Iterator[Variant]:
    scenes = folder / "scenes"
    if not (scenes / "long.npz").exists():
        same: dict[str, Any] = {"scenario": "mixed", "seed": 9_000_000, "grey": False}
        api.simulate(scenes / "short", seconds=0.08, count=150, **same)
        api.simulate(scenes / "long.npz", seconds=2, **same | {"scenario": "walk"})
    for number, (name, encoding) in enumerate(ENCODINGS.items()):
        recipe, model = folder / f"variant{number}.toml", folder / f"variant{number}.onnx"
        if not model.exists():
            recipe.write_text(RECIPE.format(encoding=encoding))
            api.train(recipe, model, workers=0)
        yield measure(name, scenes, real, model=model)
    for name in BASELINES:
        yield measure(name, scenes, real, stages=api.Stages(baseline=name))
    yield measure("the shipped `yolo`, fully trained", scenes, real, model="yolo")


def plot(found: list[Variant], curves: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(11, 9), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(3, 2))
    names = [variant.name.replace("`", "") for variant in found]
    columns = {
        "AP50, simulated": [variant.simulated for variant in found],
        "Host speed, M events/s": [variant.events_per_second / 1e6 for variant in found],
        "Bytes a packet": [variant.packet_bytes or 0 for variant in found],
    }
    for axes, (title, values) in zip(top.subplots(1, 3, sharey=True), columns.items(), strict=True):
        axes.barh(names, values, color=["C7" if "host" in v.logic else "C0" for v in found])
        axes.set(title=title, ylim=(len(found), -1))
    top.supxlabel("Blue has gateware; grey runs on the host only", fontsize="small")
    panels = bottom.subplots(1, len(curves), squeeze=False)[0]
    for axes, (title, by_filter) in zip(panels, curves.items(), strict=True):
        for name, curve in by_filter.items():
            axes.plot(*curve.T, label=f"{name} ({area_under(curve):.3f})")
        axes.set(title=f"Denoisers on {title}", xlabel="Noise kept", ylabel="Signal kept")
        axes.legend(fontsize="x-small")
    figure.savefig(path, dpi=80)


def main(folder: Path) -> None:
    data = Path(os.environ["FOOTFALL_DATA"], "real") if "FOOTFALL_DATA" in os.environ else None
    lines = [
        "| Variant | AP50, simulated | AP50, real | Host, M events/s | Bytes a packet "
        "| Front end, estimated |\n|---|---|---|---|---|---|"
    ]
    print(*lines, flush=True)
    found = []
    for variant in variants(folder, [data / name for name in REAL_SETS] if data else []):
        found.append(variant)
        print(variant, flush=True)
    (folder / "comparison.md").write_text("\n".join([*lines, *map(str, found), ""]))
    recordings = {"a simulated scene": denoisers.simulated()}
    for name in ("boxes", "traffic_inbound") if data else ():
        recordings[name] = api.open_recording(f"{data}/empty/{name}.npz")
    curves = {name: denoisers.curves(recording) for name, recording in recordings.items()}
    plot(found, curves, folder / "comparison.png")
    compare_networks.main(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
