"""One input's way through a pipeline, from its first event or packet to its last result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.events.arrays import Events
from footfall.events.errors import CheckFailedError, InputError
from footfall.events.recording import Recording
from footfall.golden.front_end.chain import windows
from footfall.runner.detector import Detector
from footfall.runner.inputs import Input, is_packet_file, open_input
from footfall.runner.pipeline import Pipeline
from footfall.runner.tee import Tee
from footfall.runner.tracking import for_chip, tracked, tracked_on_chip
from footfall.spec.view import View
from footfall.spec.window import Window
from footfall.spec.wire.packets import Kind, Packet
from footfall.system.progress import Progress, reporting
from footfall.vision.results import Result

if TYPE_CHECKING:
    from footfall.cosim.chip import Chip


def open_run(
    pipeline: Pipeline, source: Input | None, progress: Progress | None = None
) -> "EventRun | PacketRun":
    """The run of a recording or a packet file or, with no source, of a board's own sensor."""
    if source is None:
        from footfall.runner.board import sensor_packets

        if not (port := pipeline.device.port):
            raise InputError(
                "Give a recording or a folder, or a board with --backend board --port PORT."
            )
        return PacketRun(pipeline, sensor_packets(pipeline), port, live=True)
    if is_packet_file(source):
        from footfall.runner.packet_files import check_fits_packets, read_packets

        check_fits_packets(path := Path(str(source)), pipeline)
        return PacketRun(pipeline, read_packets(path, progress), path.name)
    return EventRun(pipeline, open_input(source, pipeline.options), progress)


class Run(ABC):
    """Owns all the state of one input: its detector, tracker and counts. It reads the input once.

    Several of its streams can be read side by side, if all are asked for before any is read.
    """

    def __init__(self, pipeline: Pipeline, name: str) -> None:
        self.pipeline = pipeline
        self.name = name
        """The `source` of its results."""
        self.view: View | None = None
        """Packets tell it only with their first window."""
        self.live = False
        self.detector = Detector(
            pipeline.model, backend=pipeline.device.backend, min_score=pipeline.detector_score
        )

    @abstractmethod
    def results(self) -> Iterator[Result]:
        """A result for each window that holds an event."""

    def _results_of_windows(self, frames: Iterable[Window]) -> Iterator[Result]:
        head = self.pipeline.model.head
        for window in frames:
            times, found = (window.t_start_us, window.t_end_us), self.detector.find(window)
            result = Result.of(self.name, *times, found, head, dropped=window.dropped)
            yield self.detector.with_bodies(result, window, self.pipeline.stages.focal_px)

    def _results_of_packets(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """Run the network on frame packets, or read packets that already hold results."""
        from footfall.golden.unpacker import unpack

        packets = (packet for packet in packets if packet.kind != Kind.STATUS)
        if (first := next(packets, None)) is None:
            return
        packets = chain([first], packets)
        if first.is_window and first.kind != Kind.FRAME:
            yield from map(self._result_in, packets)
        else:
            yield from self._results_of_windows(unpack(packets, self.name, self.pipeline.model))

    def _finished(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """The results of packets, through the tracker unless a chip has seen to that."""
        pipeline, passed = self.pipeline, []
        packets = (packet for packet in packets if packet.kind != Kind.STATUS)
        for packet in packets:
            passed.append(packet)
            if not packet.is_window:
                continue
            view, whole = View.from_fields(packet.header), chain(passed, packets)
            if packet.kind == Kind.TRACKS:
                self.detector.maker(packet, self.name)
                yield from tracked_on_chip(whole, pipeline, view, self.name)
            else:
                results = self._results_of_packets(whole)
                yield from tracked(results, pipeline, view) if pipeline.stages.tracks else results

    def _result_in(self, packet: Packet) -> Result:
        found, head = self.detector.read(packet, self.name)
        return Result.of(self.name, *packet.times_us, found, head, dropped=packet.header["dropped"])


class EventRun(Run):
    """The run of a recording, on the host or through a chip."""

    def __init__(
        self, pipeline: Pipeline, recording: Recording, progress: Progress | None = None
    ) -> None:
        super().__init__(pipeline, recording.name)
        self.recording = recording
        self.settings = pipeline.options.settings(pipeline.front_end, recording)
        self.view, self.live = self.settings.view, recording.live
        self._chunks = Tee(reporting(recording.chunks(), recording, progress), _one_silence)

    def chunks(self) -> Iterator[Events]:
        return self._chunks.branch()

    def windows(self) -> Iterator[Window]:
        """The frames that the network takes. On a chip, the design must be `frontend`."""
        pipeline = self.pipeline
        if pipeline.device.on_chip:
            from footfall.golden.unpacker import unpack

            return unpack(self.packets(), self.name, pipeline.model)
        frames = windows(self.chunks(), pipeline.front_end, self.settings)
        if pipeline.baseline or not pipeline.grey:
            return frames
        from footfall.runner.host_stages.grey_frames import aligned
        from footfall.vision.fusion.grey import with_grey

        join = partial(with_grey, bits=pipeline.front_end.encoding.parts[-1].bits)
        return aligned(frames, self.recording, pipeline.stages, join)

    def packets(self) -> Iterator[Packet]:
        """What the chip sends."""
        if self.pipeline.device.backend == "rtl":
            return _simulated(self.chip(), self.chunks())
        from footfall.runner.board import replayed

        return replayed(self.pipeline, self.settings, self.chunks())

    def chip(self) -> "Chip":
        """The design to simulate for this recording."""
        from footfall.boards.catalog import find_board
        from footfall.cosim.chip import Chip

        pipeline = self.pipeline
        settings, min_logit = for_chip(pipeline, pipeline.design, self.settings)
        return Chip(
            model=pipeline.model,
            design=pipeline.design,
            budget=find_board(pipeline.device.board, pipeline.design).budget,
            settings=settings,
            min_logit=min_logit,
        )

    def results(self) -> Iterator[Result]:
        if not (path := self.pipeline.stages.anomalies):
            return self._people()
        from footfall.runner.host_stages.anomalies import with_anomalies
        from footfall.vision.anomalies.normal import Normal

        normal = Normal.read(Path(path))
        normal.check(self.settings, self.name)
        options = replace(self.pipeline.options, window_us=normal.window_us)
        settings = options.unmasked(normal.front_end, self.recording.size)
        settings = replace(settings, hot_pixels=self.settings.hot_pixels)
        frames = windows(self.chunks(), normal.front_end, settings)
        return with_anomalies(self._people(), frames, normal)

    def _people(self) -> Iterator[Result]:
        stages, least = self.pipeline.stages, self.pipeline.min_score
        if self.pipeline.device.on_chip and not (stages.motion or stages.fuses):
            return self._finished(self.packets())
        results = self._fused(self._detections()) if stages.fuses else self._detections()
        if stages.tracks:
            return tracked(results, self.pipeline, self.settings.view, self.chunks)
        if not stages.fuses:
            return results
        return (
            replace(result, boxes=tuple(box for box in result.boxes or () if box.score >= least))
            for result in results
        )

    def _detections(self) -> Iterator[Result]:
        if baseline := self.pipeline.baseline:
            wanted = self.pipeline.detector_score
            least = baseline.min_score if wanted is None else wanted
            return (
                Result(self.name, each.t_start_us, each.t_end_us, baseline.detect(each, least))
                for each in self.windows()
            )
        if self.pipeline.device.on_chip:
            return self._results_of_packets(self.packets())
        return self._results_of_windows(self.windows())

    def _fused(self, results: Iterator[Result]) -> Iterator[Result]:
        from footfall.runner.host_stages.grey_frames import aligned
        from footfall.vision.fusion.late_fusion import fuse

        join = partial(fuse, detector=self.pipeline.frame_detector, view=self.settings.view)
        return aligned(results, self.recording, self.pipeline.stages, join)


class PacketRun(Run):
    """The run of a packet file, or of a board's own sensor. Packets hold no events."""

    def __init__(
        self, pipeline: Pipeline, packets: Iterable[Packet], name: str, *, live: bool = False
    ) -> None:
        if pipeline.stages.fuses or pipeline.stages.frames or pipeline.baseline:
            raise InputError(f"{name}: fusion and baselines need a recording, not packets.")
        if pipeline.stages.anomalies:
            raise InputError(f"{name}: --anomalies needs a recording, not packets.")
        super().__init__(pipeline, name)
        self.live = live
        self._packets = Tee(self._noting_view(packets))

    def packets(self) -> Iterator[Packet]:
        return self._packets.branch()

    def results(self) -> Iterator[Result]:
        return self._finished(self.packets())

    def _noting_view(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            if not self.view and packet.is_window:
                self.view = View.from_fields(packet.header)
            yield packet


class LiveResults(Iterator[Result]):
    """The results of a live source. Whoever saves them must not wait for their end."""

    def __init__(self, run: Run, results: Iterator[Result]) -> None:
        self.run, self._results = run, results

    def __next__(self) -> Result:
        return next(self._results)

    def close(self) -> None:
        """Let go of the source, as a generator would."""
        self.__dict__.clear()
        self._results = iter(())


def _one_silence(earlier: Events, later: Events) -> Events | None:
    """Two chunks without events say no more than the later time."""
    return None if len(earlier) or len(later) else earlier if later.until_us is None else later


def _simulated(chip: "Chip", chunks: Iterable[Events]) -> Iterator[Packet]:
    with chip.simulator() as simulator:
        for sent in chip.run(simulator, chunks):
            if (packet := Packet.from_bytes(sent.data[1:-1])) is None:
                raise CheckFailedError("The RTL sent a damaged packet. Run `footfall verify`.")
            yield packet
