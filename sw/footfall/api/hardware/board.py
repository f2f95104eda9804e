"""Flash a board, and talk to it. The port `"sim"` is a virtual board."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from footfall.boards.catalog import BOARDS, BoardLike, find_board
from footfall.boards.host import sensor_script
from footfall.boards.host.loader import load
from footfall.boards.host.serial_port import serial_ports
from footfall.events.errors import CheckFailedError, InputError
from footfall.events.open import is_live
from footfall.runner.board import connect, recognise_model, sensor_packets
from footfall.runner.device import BoardKeywords, Device
from footfall.runner.inputs import Input, input_files, open_input
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.model import Design
from footfall.spec.wire.packets import Packet
from footfall.system.output import until_failure, write_stream
from footfall.system.progress import Progress


def list_boards() -> dict[str, Any]:
    """The `boards` that come with footfall, each with its budget, and this computer's `ports`."""
    boards = {name: asdict(find_board(name).budget) for name in BOARDS}
    return {"boards": boards, "ports": serial_ports()}


def flash(
    bitstream: str | os.PathLike[str], *, board: BoardLike = None, permanent: bool = False
) -> None:
    """Load a folder that `build` wrote, or a bitstream file, into RAM or for good into flash.

    `board` is needed for a file, and for a board of your own.
    """
    path = Path(bitstream)
    if path.is_dir():
        try:
            report = json.loads((path / "report.json").read_bytes())
            path, built_for = path / report["bitstream"], str(report["board"])
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{bitstream}: this folder has no report.json from `footfall build`."
            ) from None
        board = board or (built_for if built_for in BOARDS else None)
        if board and (name := find_board(board).name) != built_for:
            raise InputError(f"{path}: this bitstream is for {built_for}, not {name}.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such bitstream. Make one with `footfall build`.")
    if board is None:
        raise InputError(f"{path}: say with --board which board this bitstream is for.")
    load(path, find_board(board), permanent=permanent)


def board_status(
    port: str,
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    **device: Unpack[BoardKeywords],
) -> dict[str, Any]:
    """What a board runs and what it has counted. This changes nothing on the board.

    The result's `model` is the name of the shipped or given model that it runs, or None. Its
    `error` says what has failed at power-up, or is None.
    """
    with connect(Device(backend="board", port=port, **device), model, options) as link:
        status = link.ask()
    known = recognise_model(status, model, options)
    return asdict(status) | {
        "identity": f"{status.identity:08x}",
        "model": known.name if known else None,
        "filtered": status.filtered,
        "error": status.error,
    }


def configure_sensor(
    port: str, script: str | os.PathLike[str], *, baud: int | None = None
) -> list[tuple[int, int]]:
    """Play a register script over the board's I2C bridge; return each (address, value) it reads."""
    steps = sensor_script.read_script(Path(script))
    if port == "sim":
        raise InputError("The virtual board has no sensor to configure. Give a real board's port.")
    with connect(Device(backend="board", port=port, baud=baud)) as link:
        link.open()
        return list(sensor_script.play(link, steps))


def board_packets(
    port: str,
    model: ModelLike = None,
    design: Design | None = None,
    source: Input | None = None,
    options: Options = DEFAULTS,
    *,
    board: BoardLike = None,
    baud: int | None = None,
    stages: Stages = NO_STAGES,
    seconds: float | None = None,
    progress: Progress | None = None,
) -> Iterator[Packet]:
    """A board's packets for a recording, or without one for its sensor, for `seconds` or to Ctrl-C.

    A bitstream of another model or design is refused; with no `model`, any shipped one will do.
    Lost windows and dropped events are logged. If the board resets or goes silent, this yields all
    that came before and raises `CheckFailedError`. `board` matters only to the virtual board.
    `stages` gives a counter its lines.
    """
    if seconds is not None and (source is not None or not seconds > 0):
        raise InputError("--seconds takes a positive time, and is for a live sensor only.")
    device = Device(backend="board", port=port, design=design, board=board, baud=baud)
    recording = None if source is None else open_input(source, options)
    if model is None and port != "sim":
        with connect(device) as link:
            model = recognise_model(link.ask(), None, options)
    pipeline = Pipeline.of(model, options=options, stages=stages, **vars(device))
    if recording is None:
        yield from sensor_packets(pipeline, seconds)
    else:
        yield from EventRun(pipeline, recording, progress).packets()


def record(
    port: str,
    output: str | os.PathLike[str],
    source: Input | None = None,
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    seconds: float | None = None,
    progress: Progress | None = None,
    **device: Unpack[BoardKeywords],
) -> int:
    """Write `board_packets` to a packet file, and return the number of windows in it.

    If the board resets or goes silent, the windows so far are written before the error is raised.
    """
    inputs = input_files([source], model=model, board=device.get("board"), options=options)
    packets = board_packets(
        port,
        model,
        source=source,
        options=options,
        stages=stages,
        seconds=seconds,
        progress=progress,
        **device,
    )
    windows = 0

    def pieces(packets: Iterator[Packet]) -> Iterator[bytes]:
        nonlocal windows
        for packet in packets:
            yield packet.to_bytes()
            windows += packet.is_window

    try:
        with until_failure(packets) as kept:
            live = source is None or is_live(source)
            write_stream(Path(output), pieces(kept), inputs=inputs, live=live)
    except CheckFailedError as error:
        if not windows:
            raise
        raise CheckFailedError(f"{error} The {windows} windows so far are in {output}.") from error
    return windows
