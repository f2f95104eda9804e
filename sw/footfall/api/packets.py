"""Frames and packet files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from footfall.events.errors import InputError
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.runner.backends import Backend, BackendName
from footfall.runner.inputs import Input, input_files, is_packet_file, open_input
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.packet_files import check_packet_options, read_packets
from footfall.spec.window import Window
from footfall.system.output import whole_file
from footfall.system.progress import Progress, reporting

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike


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
        check_packet_options(source, options)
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
