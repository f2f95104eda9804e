"""Frame packets back to windows, on the host."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.huffman import expand
from footfall.spec.front_end import MAX_GRID_SIDE, FrontEnd
from footfall.spec.model import Model
from footfall.spec.view import View
from footfall.spec.window import Window
from footfall.spec.wire.code_table import CodeTable
from footfall.spec.wire.packet_reader import begins_again
from footfall.spec.wire.packets import TABLE_PERIOD, Kind, Packet, kept_tables

_MAX_WAITING = 8 * TABLE_PERIOD


def unpack(
    packets: Iterable[Packet], name: str, model: Model | None = None, *, blank_results: bool = False
) -> Iterator[Window]:
    """The window of each frame packet. With `model`, frames of another encoding are refused.

    Frames wait for their table, so a stream that starts between two tables loses nothing. Packets
    of results are refused, or with `blank_results` give a window whose frame is one empty cell.
    """
    tables = dict(kept_tables())
    if model:
        tables[model.frame_identity] = model.table
    waiting: deque[Packet] = deque()
    expected = None
    for packet in packets:
        if packet.kind == Kind.TABLE:
            tables[packet.header["identity"]] = CodeTable(packet.payload)
        elif blank_results and packet.is_window and packet.kind != Kind.FRAME:
            yield _window(packet, np.zeros((1, 1, 1), np.uint8))
        elif packet.is_window:
            _check_fits(packet, name, model, None)
            if model and packet.header["identity"] not in tables:
                tables[model.table.identity(_front_end(packet, model))] = model.table
            waiting.append(packet)
        while waiting and (table := tables.get(waiting[0].header["identity"])):
            oldest = waiting.popleft()
            frame = _frame(oldest, table, name)
            _check_fits(oldest, name, model, table)
            sequence = oldest.header["sequence"]
            restarts = expected is not None and begins_again(sequence, expected)
            yield replace(_window(oldest, frame), restarts=restarts)
            expected = sequence + 1
        if len(waiting) > _MAX_WAITING:
            break
    if waiting:
        raise InputError(
            f"{name}: the code table {waiting[0].header['identity']:08x} of these packets is not "
            "in the stream. Give the model that made them with --model."
        )


def _front_end(packet: Packet, model: Model) -> FrontEnd:
    """The model's, on the packet's grid."""
    return replace(model.front_end, grid=Size(packet.header["width"], packet.header["height"]))


def _check_fits(packet: Packet, name: str, model: Model | None, table: CodeTable | None) -> None:
    """An identity names a grid, an encoding and a table, so the table gives the encoding away."""
    if packet.kind != Kind.FRAME:
        raise InputError(f"{name}: these packets hold results, not frames. Use `footfall detect`.")
    if not model:
        return
    front_end = _front_end(packet, model)
    if packet.frame_shape != front_end.frame or (
        table and table.identity(front_end) != packet.header["identity"]
    ):
        channels, height, width, bits = packet.frame_shape
        raise InputError(
            f"{name}: these packets ({width}x{height}, {channels} channels of {bits} bits) hold "
            f"another encoding than the {front_end.encoding.label} of the model {model.name}. "
            "Give the model that made them with --model."
        )


def _frame(packet: Packet, table: CodeTable, name: str) -> NDArray[np.uint8]:
    header, shape = packet.header, packet.frame_shape
    plausible = min(shape) > 0 and max(shape) <= MAX_GRID_SIDE and shape.bits <= 8
    frame = expand(packet.payload, shape, table) if plausible else None
    if frame is None:
        raise InputError(
            f"{name}: packet {header['sequence']} has a good CRC, but is not a frame of its own "
            "shape and code table. It was not written by footfall."
        )
    return frame


def _window(packet: Packet, frame: NDArray[np.uint8]) -> Window:
    t_start_us, t_end_us = packet.times_us
    return Window(
        t_start_us=t_start_us,
        t_end_us=t_end_us,
        view=View.from_fields(packet.header),
        frame=frame,
        dropped=packet.header["dropped"],
    )
