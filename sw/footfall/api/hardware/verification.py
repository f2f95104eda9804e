"""The RTL against the golden model."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from footfall.boards.catalog import find_board
from footfall.cosim.chip import Sent
from footfall.cosim.diagnosis import Chunks, Mismatch, diagnose, save_waves
from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.gateware.core import latency_cycles
from footfall.golden.counter import CounterModel
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets, result_packet, tracks_packet
from footfall.runner.batches.spool import pack, unpack
from footfall.runner.inputs import Inputs, input_files, input_paths, open_input, peeked
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.stages import NO_STAGES, Stages
from footfall.runner.tracking import check_all_on_chip, tracking_of
from footfall.spec.model import Design
from footfall.spec.settings import Settings
from footfall.spec.window import Window
from footfall.spec.wire.packets import Packet
from footfall.system.output import check_output
from footfall.system.progress import Progress, part_of

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The totals up to the first mismatch, if there is one; `source` then names its recording.

    `cycles` counts from each recording's first word in to its last byte out, with no stall.
    `latency_cycles` is the bound, over all inputs, from a window's end to its last result.
    """

    match: bool = True
    design: Design
    board: str
    clock_mhz: float
    recordings: int = 0
    events: int = 0
    windows: int = 0
    cycles: int = 0
    latency_cycles: int
    source: str | None = None
    mismatch: Mismatch | None = None


def verify(
    sources: Inputs,
    *,
    model: ModelLike = None,
    design: Design | None = None,
    board: "BoardLike" = None,
    waves: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    progress: Progress | None = None,
) -> Verification:
    """Simulate a design on recordings, and compare every byte that it sends with the golden model.

    `stages` gives a counter its lines. On a mismatch, `waves` gets a VCD file of the cycles
    around it.
    """
    pipeline = Pipeline.of(
        model, options=options, stages=stages, backend="golden", design=design, board=board
    )
    check_all_on_chip(pipeline)
    design = pipeline.design
    paths = input_paths(sources := peeked(sources))
    if waves:
        read = input_files(paths or [], model=model, board=board, options=options)
        check_output(Path(waves), read)
    budget = find_board(board, design).budget
    total = Verification(
        design=design,
        board=budget.name,
        clock_mhz=budget.clock_mhz,
        latency_cycles=0,
    )
    inputs: list = [sources] if paths is None else paths
    for done, source in enumerate(inputs):
        run = EventRun(pipeline, open_input(source, options), part_of(progress, done, len(inputs)))
        with _replayable(run) as (chunks, again):
            total = _compare(run, chunks, again, total)
            if total.mismatch:
                if waves:
                    save_waves(run.chip(), again, total.mismatch, Path(waves))
                return total
    if not total.events:
        raise InputError("The input holds no event, so there is nothing to verify.")
    if waves:
        _log.info("%s is not written, since there is no mismatch to show", waves)
    return total


@contextmanager
def _replayable(run: EventRun) -> Iterator[tuple[Iterator[Events], Chunks]]:
    """A run's events, and what gives them again to explain a mismatch. Live ones wait on disk."""
    if not run.live:
        yield run.chunks(), run.recording.chunks
        return

    def saving(chunks: Iterator[Events]) -> Iterator[Events]:
        for events in chunks:
            with path.open("ab") as file:
                file.write(pack(filter(len, [events])))
            yield events

    with TemporaryDirectory() as folder:
        path = Path(folder, "events")
        yield saving(run.chunks()), lambda: unpack(path.open("rb"))


def _compare(
    run: EventRun, for_chip: Iterator[Events], again: Chunks, before: Verification
) -> Verification:
    """The totals after this run, or up to its first mismatch."""
    chip, events, number, for_golden = run.chip(), 0, 0, run.chunks()

    def counted() -> Iterator[Events]:
        nonlocal events
        for chunk in for_golden:
            events += len(chunk)
            yield chunk

    def totals() -> Verification:
        return replace(
            before,
            latency_cycles=latency_cycles(
                chip.model, chip.design, chip.budget, chip.settings.overlap
            ),
            recordings=before.recordings + 1,
            events=before.events + events,
            windows=before.windows + number,
            cycles=before.cycles + simulator.cycles,
        )

    expected = _packets(run, counted(), chip.settings)
    with chip.simulator() as simulator:
        for ours, sent in zip_longest(expected, chip.run(simulator, for_chip)):
            (window, packet), sent = ours or (None, None), sent or Sent(b"", [])
            data = packet.to_bytes() if packet else b""
            if data != sent.data:
                found = diagnose(chip, again, number, window, data, sent)
                return replace(totals(), match=False, source=run.name, mismatch=found)
            number += bool(packet and packet.is_window)
        return totals()


def _packets(
    run: EventRun, chunks: Iterator[Events], settings: Settings
) -> Iterator[tuple[Window, Packet]]:
    model, counting = run.pipeline.model, settings.counting
    counter = counting and CounterModel(tracking_of(run.pipeline), settings.view, counting)
    for number, window in enumerate(windows(chunks, model.front_end, settings)):
        if run.pipeline.design == "frontend":
            packets = frame_packets([window], model, first=number)
        elif counter:
            tracks = counter.feed(run.detector.find(window), window.t_start_us, window.t_end_us)
            packets = iter([tracks_packet(number, window, tracks, model)])
        else:
            packets = iter([result_packet(number, window, run.detector.find(window), model)])
        yield from ((window, packet) for packet in packets)
