"""Each stage of the front end, and file to frames and to boxes, beside the peers' stages."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dv_processing as dv
import eventcv
import evutils.dense
import numpy as np
import zstandard
from evutils.types import EventArray

from benchmarks import readers
from benchmarks.networks import float_network
from benchmarks.streams import CASES, stream, write_file
from benchmarks.timing import Row, cpu_seconds, fastest
from footfall import api
from footfall.events.arrays import Events, Size
from footfall.golden.front_end.accumulator import AccumulatorModel
from footfall.golden.front_end.chain import Filtered, FrontEndModel, windows
from footfall.golden.front_end.filters import FilterModel
from footfall.golden.front_end.hot_pixels import HotPixelModel, find_hot_pixels
from footfall.golden.front_end.windower import WindowEnd
from footfall.golden.huffman import compress, expand
from footfall.spec import encodings
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings

COUNT = 2_000_000
WINDOW_US = 40_000

Job = Callable[[], object]


def drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


class Peers:
    """Each peer gets each window's events ready in its own container, which is not timed."""

    def __init__(self, events: Events, size: Size) -> None:
        edges = np.searchsorted(events.t, np.arange(0, events.t[-1] + 2 * WINDOW_US, WINDOW_US))
        parts = [events[start:stop] for start, stop in pairwise(edges) if stop > start]
        self._size = size
        self._evutils = [EventArray(t=e.t, x=e.x, y=e.y, p=e.p) for e in parts]
        self._eventcv = [
            eventcv.from_numpy(np.stack([e.x, e.y, e.t, e.p], 1), time_unit="us", sensor_size=size)
            for e in parts
        ]
        self._dv = [dv.EventStore() for _ in parts]
        for store, e in zip(self._dv, parts, strict=True):
            drain(map(store.push_back, *(c.tolist() for c in (e.t, e.x, e.y, e.p > 0))))

    def _with_dv(self, make: Callable[[], Any], give: str) -> Job:
        def job() -> None:
            stage = make()
            for store in self._dv:
                stage.accept(store)
                getattr(stage, give)()

        return job

    def _with_eventcv(self, method: str, *arguments: Any, **options: Any) -> Job:
        return lambda: drain(getattr(e, method)(*arguments, **options) for e in self._eventcv)

    def _with_evutils(self, function: Callable[..., Any], **options: Any) -> Job:
        return lambda: drain(function(e, *self._size, **options) for e in self._evutils)

    def denoising(self) -> dict[str, Job]:
        period = timedelta(milliseconds=2)
        make = lambda: dv.noise.BackgroundActivityNoiseFilter(self._size, period)  # noqa: E731
        return {
            "dv-processing": self._with_dv(make, "generateEvents"),
            "eventcv": self._with_eventcv("background_activity_filter", 2000),
        }

    def hot_pixels(self) -> dict[str, Job]:
        return {"eventcv": self._with_eventcv("hot_pixel_filter")}

    def counting(self) -> dict[str, Job]:
        return {
            "eventcv": self._with_eventcv("count"),
            "evutils": self._with_evutils(evutils.dense.frame_diff),
        }

    def time_surface(self) -> dict[str, Job]:
        return {
            "dv-processing": self._with_dv(lambda: dv.TimeSurface(self._size), "generateFrame"),
            "eventcv": self._with_eventcv("tsurf", tau_us=WINDOW_US),
            "evutils": self._with_evutils(evutils.dense.timesurface),
        }

    def voxels(self) -> dict[str, Job]:
        return {"eventcv": self._with_eventcv("voxel", bins=3, window_us=WINDOW_US)}


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for size, kind in CASES:
            yield from _case(Path(folder), size, kind)


def _case(folder: Path, size: Size, kind: str) -> Iterator[Row]:
    events, model = stream(size, kind, COUNT, seed=11), api.load_model()
    front_end, peers = model.front_end, Peers(events, size)
    settings, chunks = (
        Settings.of(front_end, size),
        list(api.open_recording(events, size=size).chunks()),
    )
    front = FrontEndModel(front_end, settings)
    tokens = list(front.filter(front.windower.run(chunks)))

    def row(work: str, job: Job, peer: tuple[str, float] = ("", 0.0)) -> Row:
        return Row(work, f"{size} {kind}", COUNT, "events", cpu_seconds(job, repeats=5), *peer)

    def filtering() -> None:
        filters = FilterModel(settings, front_end.grid)
        drain(filters.verdicts(token.cells) for token in tokens if isinstance(token, Filtered))

    def masking() -> None:
        drain(map(HotPixelModel(find_hot_pixels(chunks, size), size).keep, chunks))

    denoising, counting = fastest(peers.denoising()), fastest(peers.counting())
    surface = fastest(peers.time_surface())
    yield row("Refractory and correlation filters", filtering, denoising)
    yield row("Finding and masking hot pixels", masking, fastest(peers.hot_pixels()))
    rivals = {"log-count": counting, "frequency": counting, "active-surface": surface}
    rivals |= {"voxels": fastest(peers.voxels()), "integral": surface}
    for name, part in encodings.KINDS.items():
        if part is not encodings.Grey:
            job = _encoding(replace(front_end, encoding=part()), settings, tokens)
            yield row(f"Encoding {name}", job, rivals.get(name, ("", 0.0)))

    frames = [window.frame for window in windows(chunks, front_end, settings)]
    yield from _packets(frames, f"{size} {kind}")
    network = float_network(model.graph)
    floating = cpu_seconds(lambda: drain(map(network, frames)))
    for format in ("evt2", "evt3"):
        path, name = write_file(folder, events, size, format), readers.FORMATS[format]
        stages = fastest(readers.peers(path, format, size))[1] + denoising[1] + counting[1]
        job = lambda path=path: drain(api.frames(path))  # noqa: E731
        yield row(f"**{name} file to frames**", job, ("peers added up", stages))
        job = lambda path=path: drain(api.detect(path))  # noqa: E731
        yield row(f"**{name} file to boxes**", job, ("peers, float network", stages + floating))


def _encoding(front_end: FrontEnd, settings: Settings, tokens: Sequence[object]) -> Job:
    def job() -> None:
        accumulator = AccumulatorModel(front_end, settings)
        for token in tokens:
            if isinstance(token, Filtered):
                accumulator.add(token.cells, token.verdicts)
            elif isinstance(token, WindowEnd):
                accumulator.end_window(token)

    return job


def _packets(frames: list[np.ndarray], case: str) -> Iterator[Row]:
    """The peer is zstd at the level that comes nearest in size, on frames packed beforehand."""
    model = api.load_model()
    shape, table = model.front_end.frame, model.table
    payloads = [compress(frame, shape, table) for frame in frames]
    packed = [(frame[0] | frame[1] << 4).tobytes() for frame in frames]
    squeezer = zstandard.ZstdCompressor(19)
    ours = cpu_seconds(lambda: drain(compress(frame, shape, table) for frame in frames))
    theirs = cpu_seconds(lambda: drain(map(squeezer.compress, packed)), repeats=1)
    yield Row("Huffman coding", case, len(frames), "frames", ours, "zstd -19", theirs)
    ours = cpu_seconds(lambda: drain(expand(payload, shape, table) for payload in payloads))
    yield Row("Huffman decoding", case, len(frames), "frames", ours)
