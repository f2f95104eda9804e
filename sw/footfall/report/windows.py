"""A run's results, each with what else the report shows of its window."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from footfall.events.arrays import Events
from footfall.events.cursor import EventCursor
from footfall.golden.front_end.chain import FrontEndModel, windows
from footfall.golden.packetiser import frame_packets
from footfall.report.pictures import Painter, event_painter, painter
from footfall.runner.run import EventRun, PacketRun
from footfall.vision.results import Result


class Described(NamedTuple):
    """Packets do not tell the `events` and those `kept`, so there they are 0."""

    result: Result
    events: int
    kept: int
    packet_bytes: int
    paint: Painter


def described(run: EventRun | PacketRun, totals: dict[str, int]) -> Iterator[Described]:
    """It adds to the `events` and `kept` of `totals`, since windows may overlap."""
    if isinstance(run, PacketRun):
        painter_of = painter(run)
        sizes = (len(packet.to_bytes()) for packet in run.packets() if packet.is_window)
        for result, size in zip(run.results(), sizes, strict=True):
            yield Described(result, 0, 0, size, painter_of(result))
        return
    pipeline = run.pipeline
    marked = _marked(run.chunks(), FrontEndModel(pipeline.front_end, run.settings), totals)
    painter_of = event_painter(EventCursor(marked), run.recording.size)
    frames = windows(run.chunks(), pipeline.front_end, run.settings)
    for number, (result, window) in enumerate(zip(run.results(), frames, strict=True)):
        size = sum(len(p.to_bytes()) for p in frame_packets([window], pipeline.model, first=number))
        yield Described(result, window.events, window.kept, size, painter_of(result))


def _marked(
    chunks: Iterator[Events], front_end: FrontEndModel, totals: dict[str, int]
) -> Iterator[Events]:
    """The events, with 2 added to the polarity of those that the front end removes."""
    for events in chunks:
        keep = front_end.verdicts(events)
        totals["events"] += len(keep)
        totals["kept"] += int(np.count_nonzero(keep))
        yield Events(events.t, events.x, events.y, events.p + np.uint8(2) * ~keep, events.until_us)
