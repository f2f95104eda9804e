"""Packet files as a run's input."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import Packet
from footfall.system.progress import Progress

_BLOCK_BYTES = 1 << 18
_MOST_BYTES_BEFORE_A_PACKET = 1 << 24

_log = logging.getLogger(__name__)


def read_packets(path: Path, progress: Progress | None = None) -> Iterator[Packet]:
    """Every packet of a file that is whole. A note says how many were lost."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    reader, size, done = PacketReader(str(path)), path.stat().st_size, 0
    with path.open("rb") as file:
        while (block := file.read(_BLOCK_BYTES)) and (
            reader.packets or done < _MOST_BYTES_BEFORE_A_PACKET
        ):
            yield from reader.feed(block)
            done += len(block)
            if progress and size:
                progress(done / size)
    yield from reader.finish()
    if not reader.packets:
        cause = "it holds no whole footfall packet" if done else "the file is empty"
        raise InputError(f"{path}: {cause}. Give a file that `footfall encode` or a board wrote.")
    if reader.lost:
        _log.warning(
            "%s: lost %d damaged or missing packet(s); the rest are exact", path, reader.lost
        )
    elif reader.damaged:
        _log.warning("%s: skipped %d damaged stretch(es); lost 0 windows", path, reader.damaged)
    if reader.restarts:
        _log.warning("%s: the stream begins again %d time(s)", path, reader.restarts)


def check_fits_packets(path: Path, pipeline: Pipeline) -> None:
    """Refuse a back end that needs events, or that has options for them."""
    check_packet_options(path, pipeline.options)
    if pipeline.device.on_chip:
        raise InputError(f"{path}: a chip takes events, not packets. Use --backend onnx.")


def check_packet_options(source: object, options: Options) -> None:
    if replace(options.of_stream, min_score=None, size=None) != DEFAULTS:
        raise InputError(
            f"{source}: packets hold finished frames, so front-end options cannot change them. "
            "Give those options to `footfall encode`."
        )
    if options.grid:
        headers = (each.header for each in read_packets(Path(str(source))) if each.is_window)
        for header in islice(headers, 1):
            if (grid := Size(header["width"], header["height"])) != tuple(options.grid):
                raise InputError(f"{source}: these packets are of {grid} cells. Leave out --grid.")
