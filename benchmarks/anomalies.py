"""How well anomalies are told from walkers: `python -m benchmarks.anomalies [SEED]`.

Each recording is of another simulated street, so the ones that are learnt share only the camera and
the path with those that are scored.
"""

import sys
import time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from footfall import api
from footfall.golden.front_end.chain import windows
from footfall.scenes.recordings import Simulation
from footfall.scenes.world.pavement import INCIDENTS
from footfall.vision.anomalies.cuboids import Describer
from footfall.vision.anomalies.normal import Normal
from footfall.vision.metrics.roc import area_under, roc_curve

SIZE = (240, 180)
TRIALS, RECORDINGS, LEARNT_S, SCORED_S = 4, 4, 15, 28


def scored(normal: Normal, seed: int) -> tuple[list[tuple[float, str]], float]:
    """Each window's score and incident, and the CPU seconds that describing and judging took."""
    simulation = Simulation(
        scenario="incidents", size=SIZE, seconds=SCORED_S, seed=seed, grey=False
    )
    incidents, found, describer, seconds = {}, [], Describer(), 0.0

    def chunks():
        for take in simulation.takes():
            incidents[take.t_end_us] = take.incident or "none"
            yield take.events

    settings = api.Options().settings(normal.front_end, SIZE)
    for window in windows(chunks(), normal.front_end, settings):
        began = time.process_time()
        found.append((normal.judge(describer.feed(window)).score, incidents[window.t_end_us]))
        seconds += time.process_time() - began
    return found, seconds


def trial(seed: int) -> list[tuple[list[tuple[float, str]], float]]:
    with TemporaryDirectory() as folder:
        same = {"size": SIZE, "seconds": LEARNT_S, "seed": seed, "count": RECORDINGS, "grey": False}
        api.learn_normal(api.simulate(folder, scenario="path", **same), f"{folder}/normal.json")
        normal = Normal.read(Path(folder, "normal.json"))
    return [scored(normal, seed + n) for n in range(RECORDINGS)]


def main(seed: int) -> None:
    trials = [trial(seed + 100 * number) for number in range(TRIALS)]
    found, seconds = zip(*chain(*trials), strict=True)
    scores, kinds = map(np.array, zip(*(row for rows in found for row in rows), strict=True))
    print("| Incident | Windows | Area under the ROC curve | Score over 1 |\n|---|---|---|---|")
    for name, wanted in {**{kind: [kind] for kind in INCIDENTS}, "all three": INCIDENTS}.items():
        unusual = np.isin(kinds, wanted)
        chosen = unusual | (kinds == "none")
        curve = roc_curve((scores[chosen] >= least for least in np.unique(scores)), unusual[chosen])
        over = np.mean(scores[unusual] > 1)
        print(f"| {name} | {unusual.sum()} | {area_under(curve):.3f} | {over:.0%} |")
    calm = scores[kinds == "none"]
    print(f"| walkers only | {len(calm)} | | {np.mean(calm > 1):.0%} |")
    print(f"\n{seconds[-1] / len(found[-1]) * 1e3:.2f} ms of CPU time a window.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 9200)
