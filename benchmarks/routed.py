"""`python -m benchmarks.routed FOLDER...`: builds of the shipped models, beside `fit`."""

import json
import sys
from pathlib import Path

from footfall import api

_RESOURCES = {
    "luts": "LUTs",
    "flip_flops": "Flip-flops",
    "block_rams": "Block RAMs",
    "multipliers": "Multipliers",
}


def row(folder: Path) -> list[str]:
    report = json.loads((folder / "report.json").read_text())
    estimate = api.fit(**{key: report[key] for key in ("board", "design", "model", "sensor")})
    sensor = f", `--sensor {report['sensor']}`" * (report["sensor"] != "none")
    cells = [
        f"`{report['board']}`",
        f"`{report['design']}`{sensor}",
        f"`{report['model']}`",
        f"{report['clock_mhz']:g} MHz",
        f"{report['fmax_mhz']:.1f} MHz",
        f"{report['latency_cycles'] / report['clock_mhz'] / 1000:.2f} ms",
    ]
    for name in _RESOURCES:
        routed, estimated = (one["resources"][name]["used"] for one in (report, estimate))
        cells.append(f"{routed:,} ({estimated:,})")
    return cells


if __name__ == "__main__":
    titles = ["Board", "Design", "Model", "Clock", "Routed", "Latency", *_RESOURCES.values()]
    for cells in (titles, ["---"] * len(titles), *(row(Path(name)) for name in sys.argv[1:])):
        print("|", " | ".join(cells), "|")
