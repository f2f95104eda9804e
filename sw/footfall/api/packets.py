"""Frames and packet files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

import numpy as np

from footfall.events.errors import InputError
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.runner.device import DeviceKeywords
from footfall.runner.inputs import Input, input_files, is_packet_file, open_input
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.packet_files import check_packet_options, read_packets
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.spec.window import Window
from footfall.system.output import whole_file, write_stream
from footfall.system.progress import Progress


def frames(
    source: Input,
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> Iterator[Window]:
    """Each window of a recording or packet file, with the frame that the network takes."""
    if is_packet_file(source):
        return decode(Path(str(source)), model=model, options=options, progress=progress)
    return EventRun(
        _front_end(model, options, device), open_input(source, options), progress
    ).windows()


def encode(
    source: Input,
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> int:
    """Write exactly the bytes that the `frontend` design sends, and return how many."""
    recording, pipeline = open_input(source, options), _front_end(model, options, device)
    if pipeline.grey:
        raise InputError(f"The model {pipeline.name} has a grey channel, which no chip sends.")
    run = EventRun(pipeline, recording, progress)
    on_chip = pipeline.device.on_chip
    packets = run.packets() if on_chip else frame_packets(run.windows(), pipeline.model)
    inputs = input_files([recording.path], model=model, board=device.get("board"), options=options)
    size = 0

    def pieces() -> Iterator[bytes]:
        nonlocal size
        for packet in packets:
            size += len(data := packet.to_bytes())
            yield data
        if not size:
            raise InputError(f"{run.name}: it holds no event, so there is no packet to write.")

    write_stream(Path(output), pieces(), inputs=inputs, live=run.live)
    return size


def decode(
    path: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Iterator[Window]:
    """The windows in a packet file. It needs no model, but refuses one of another encoding."""
    check_packet_options(path, options)
    packets = read_packets(Path(path), progress)
    return unpack(packets, str(path), load_model(model, **options.of_model) if model else None)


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


def _front_end(model: ModelLike, options: Options, device: DeviceKeywords) -> Pipeline:
    if device.get("design") not in (None, "frontend"):
        raise InputError("Only the design 'frontend' sends frames. Leave out --design.")
    device["design"] = "frontend"
    return Pipeline.of(model, options=options, **device)
