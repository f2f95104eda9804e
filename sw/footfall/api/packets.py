"""Frames and packet files."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from footfall.api.recordings import Input, open_input
from footfall.events.errors import InputError
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.runner.backends import Backend, BackendName
from footfall.runner.inputs import input_files, is_packet_file
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.window import Window
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import Packet
from footfall.system.output import whole_file
from footfall.system.progress import Progress, reporting

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike


_BLOCK_BYTES = 1 << 18
_MOST_BYTES_BEFORE_A_PACKET = 1 << 24

_log = logging.getLogger(__name__)


def frames(
    source: Input,
    *,
    model: ModelLike = None,
    backend: BackendName = "golden",
    board: "BoardLike" = None,
    port: str | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Iterator[Window]:
    """Each window of a recording or packet file, with the frame that the network takes."""
    if is_packet_file(source):
        _check_options(source, options)
        return decode(Path(str(source)), model=model, progress=progress)
    recording = open_input(source, options)
    runner = _front_end(model, backend, board, port, options)
    return reporting(runner.windows(recording), recording, progress)


def encode(
    source: Input,
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    backend: BackendName = "golden",
    board: "BoardLike" = None,
    port: str | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> int:
    """Write exactly the bytes that the `frontend` design sends, and return how many."""
    recording = open_input(source, options)
    runner = _front_end(model, backend, board, port, options)
    if runner.grey:
        raise InputError(f"The model {runner.model.name} has a grey channel, which no chip sends.")
    if runner.on_chip:
        packets = runner.packets(recording)
    else:
        packets = frame_packets(runner.windows(recording), runner.model)
    inputs = input_files([recording.path], model=model, board=board, options=options)
    with whole_file(Path(output), inputs=inputs) as scratch, scratch.open("wb") as file:
        size = sum(file.write(p.to_bytes()) for p in reporting(packets, recording, progress))
        if not size:
            raise InputError(
                f"{recording.name}: it holds no event, so there is no packet to write."
            )
    return size


def decode(
    path: str | os.PathLike[str], *, model: ModelLike = None, progress: Progress | None = None
) -> Iterator[Window]:
    """The windows in a packet file. It needs no model, but refuses one that does not match."""
    packets = read_packets(Path(path), progress)
    return unpack(packets, str(path), load_model(model) if model else None)


def save_frames(
    windows: Iterable[Window], output: str | os.PathLike[str], *, inputs: Iterable[Path] = ()
) -> int:
    """Write the frames as one uint8 array `(windows, channels, height, width)`; return how many."""

    def write_header() -> None:
        # NumPy pads a header so that the first axis can grow in place.
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, *shape)}
        np.lib.format.write_array_header_1_0(file, header)

    count, shape = 0, ()
    with whole_file(Path(output), inputs=inputs) as scratch, scratch.open("wb") as file:
        for window in windows:
            if not count:
                shape = window.frame.shape
                write_header()
            if window.frame.shape != shape:
                raise InputError(f"{output}: frames of two shapes cannot share an array.")
            file.write(window.frame.data)
            count += 1
        if not count:
            raise InputError(f"{output}: not written, since the input holds no window with events.")
        file.seek(0)
        write_header()
    return count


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


def check_fits_packets(path: Path, backend: Backend) -> None:
    """Refuse a back end that needs events, or that has options for them."""
    _check_options(path, backend.options)
    if backend.on_chip:
        raise InputError(f"{path}: a chip takes events, not packets. Use --backend onnx.")


def _check_options(source: object, options: Options) -> None:
    if replace(options, min_score=None, size=None) != DEFAULTS:
        raise InputError(
            f"{source}: packets hold finished frames, so front-end options cannot change them. "
            "Give those options to `footfall encode`."
        )


def _front_end(
    model: ModelLike, name: BackendName, board: "BoardLike", port: str | None, options: Options
) -> Backend:
    return Backend(
        model=load_model(model),
        name=name,
        design="frontend",
        board=board,
        port=port,
        options=options,
    )
