"""ROC curves of the correlation filter and of dv-processing's background-activity filter.

Run `python -m benchmarks.denoisers [RECORDING...]`. The recordings should be clean: whatever they
hold counts as signal. Without any, a simulated one is used.
"""

import sys
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.open import open_recording
from footfall.events.recording import Recording
from footfall.golden.front_end.chain import FrontEndModel
from footfall.scenes.noise import add_noise
from footfall.scenes.recordings import Simulation
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.vision.metrics.roc import area_under, roc_curve

PERIODS_US = np.geomspace(64, 131_000, 30).astype(int).tolist()
PEER = "dv-processing background activity"

Sweep = Callable[[int], NDArray[np.bool_]]


def _ours(events: Events, size: Size, neighbours: int | None) -> Sweep:
    def keep(period_us: int) -> NDArray[np.bool_]:
        settings = Settings.of(FrontEnd(), size, neighbours=neighbours, correlation_us=period_us)
        return FrontEndModel(FrontEnd(), settings).verdicts(events)

    return keep


def _peer(events: Events, size: Size) -> Sweep:
    import dv_processing as dv

    def names(*columns: NDArray[np.integer]) -> NDArray[np.int64]:
        t, x, y, p = (column.astype(np.int64) for column in columns)
        return t << 23 | x << 12 | y << 1 | p

    # Its stamps start at 0, which would support every event of a recording's first moments.
    t = np.maximum.accumulate(events.t) - events.t[0] + 1_000_000
    store = dv.EventStore()
    for event in zip(*(c.tolist() for c in (t, events.x, events.y, events.p > 0)), strict=True):
        store.push_back(*event)
    all_names = names(t, events.x, events.y, events.p)

    def keep(period_us: int) -> NDArray[np.bool_]:
        peer = dv.noise.BackgroundActivityNoiseFilter(size, timedelta(microseconds=period_us))
        peer.accept(store)
        kept = peer.generateEvents().numpy()
        return np.isin(all_names, names(*(kept[c] for c in ("timestamp", "x", "y", "polarity"))))

    return keep


def curves(recording: Recording) -> dict[str, NDArray[np.float64]]:
    """Each filter's `roc_curve` over its period, under 5 Hz a pixel of shot and 0.3 Hz of leak."""
    size = recording.size
    chunks, masks = zip(*add_noise(recording.chunks(), size), strict=True)
    events, signal = Events.join(chunks), np.concatenate(masks)
    sweeps = {PEER: _peer(events, size), "footfall, default": _ours(events, size, None)}
    sweeps |= {f"footfall, {k} of 8": _ours(events, size, k) for k in (1, 2, 3, 4)}
    return {name: roc_curve(map(keep, PERIODS_US), signal) for name, keep in sweeps.items()}


def simulated() -> Recording:
    simulation = Simulation(seconds=1, noise_hz=0, grey=False)
    events = Events.join(take.events for take in simulation.takes())
    return Recording.of(events, simulation.size, name="simulated street")


if __name__ == "__main__":
    print("| Recording | Filter | Area | Over the peer |\n|---|---|---|---|")
    for recording in [open_recording(Path(name)) for name in sys.argv[1:]] or [simulated()]:
        areas = {name: area_under(curve) for name, curve in curves(recording).items()}
        for name, area in areas.items():
            print(f"| {recording.name} | {name} | {area:.3f} | {area - areas[PEER]:+.3f} |")
