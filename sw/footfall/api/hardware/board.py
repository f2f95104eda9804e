"""Flash a board, and talk to it. The port `"sim"` is a virtual board."""

import json
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from footfall.api.recordings import Input, open_input
from footfall.boards.catalog import BOARDS, BoardLike, find_board
from footfall.boards.host import sensor_script, session
from footfall.boards.host.link import Link, Status
from footfall.boards.host.loader import load
from footfall.boards.host.serial_port import SerialPort, VirtualPort, serial_ports
from footfall.events.errors import CheckFailedError, InputError
from footfall.runner.inputs import input_files
from footfall.runner.models import SHIPPED, ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.model import Design, Model
from footfall.spec.registers import register_values
from footfall.spec.wire.link import BAUD, SENSOR_SIZES
from footfall.spec.wire.packets import Packet
from footfall.system.output import until_failure, whole_file
from footfall.system.progress import Progress, reporting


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
    design: Design | None = None,
    board: BoardLike = None,
    baud: int = BAUD,
) -> dict[str, Any]:
    """What a board runs and what it has counted. This changes nothing on the board.

    The result's `model` is the name of the shipped or given model that it runs, or None.
    """
    with connect(port, baud=baud, model=model, design=design, board=board) as link:
        status = link.ask()
    known = _recognise(status, model)
    return asdict(status) | {
        "identity": f"{status.identity:08x}",
        "model": known.name if known else None,
        "filtered": status.filtered,
    }


def configure_sensor(
    port: str, script: str | os.PathLike[str], *, baud: int = BAUD
) -> list[tuple[int, int]]:
    """Play a register script over the board's I2C bridge; return each (address, value) it reads."""
    steps = sensor_script.read_script(Path(script))
    if port == "sim":
        raise InputError("The virtual board has no sensor to configure. Give a real board's port.")
    with connect(port, baud=baud) as link:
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
    seconds: float | None = None,
    progress: Progress | None = None,
) -> Iterator[Packet]:
    """A board's packets for a recording, or without one for its sensor, for `seconds` or to Ctrl-C.

    A bitstream of another model or design is refused; with no `model`, any shipped one will do.
    Lost windows and dropped events are logged. If the board resets or goes silent, this yields all
    that came before and raises `CheckFailedError`. `board` matters only to the virtual board.
    """
    if seconds is not None and (source is not None or not seconds > 0):
        raise InputError("--seconds takes a positive time, and is for a live sensor only.")
    if source is None and port == "sim":
        raise InputError("The virtual board has no sensor. Give it a recording to replay.")
    recording = None if source is None else open_input(source, options)
    with connect(
        port, baud=baud or BAUD, model=model, design=design, board=board, options=options
    ) as link:
        status = link.open()
        loaded = _recognise(status, model) or load_model(model, design=design)
        session.check_bitstream(link, loaded, design)
        if recording is None and status.sensor == "none":
            raise InputError(
                f"{port}: this bitstream has no sensor port. Give a recording to replay, or build "
                "it with --sensor."
            )
        if recording is None and options.hot_pixels and not options.hot_pixels_from:
            raise InputError("For a live sensor, give --hot-pixels-from a recording of it.")
        seen = recording or options.sensor or SENSOR_SIZES[status.sensor]
        settings = options.settings(loaded.front_end, seen)
        min_logit = loaded.head.min_logit(options.min_score)
        if recording is None:
            with _on_interrupt(link.stop_listening):
                yield from session.live(link, loaded, settings, min_logit, seconds)
            return
        # The link is slow, so small chunks keep the progress moving.
        packets = session.replay(link, loaded, settings, min_logit, recording.chunks(1 << 14))
        yield from reporting(packets, recording, progress)


def record(
    port: str,
    output: str | os.PathLike[str],
    source: Input | None = None,
    *,
    model: ModelLike = None,
    design: Design | None = None,
    options: Options = DEFAULTS,
    **more: Any,
) -> int:
    """Write `board_packets` to a packet file, and return the number of windows in it.

    If the board resets or goes silent, the windows so far are written before the error is raised.
    """
    inputs = input_files([source], model=model, board=more.get("board"), options=options)
    packets, windows = board_packets(port, model, design, source, options, **more), 0
    try:
        with until_failure(packets) as kept, whole_file(Path(output), inputs=inputs) as scratch:
            with scratch.open("wb") as file:
                for packet in kept:
                    file.write(packet.to_bytes())
                    windows += packet.is_window
    except CheckFailedError as error:
        if not windows:
            raise
        raise CheckFailedError(f"{error} The {windows} windows so far are in {output}.") from error
    return windows


@contextmanager
def _on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Make the first Ctrl-C or SIGTERM call `stop`. An exception would discard the output."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop()

    for number in before:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()


def _recognise(status: Status, model: ModelLike) -> Model | None:
    candidates = map(load_model, SHIPPED if model is None else [model])
    return next((loaded for loaded in candidates if session.runs(status, loaded)), None)


@contextmanager
def connect(
    port: str,
    *,
    baud: int = BAUD,
    model: ModelLike = None,
    design: Design | None = None,
    board: BoardLike = None,
    options: Options = DEFAULTS,
) -> Iterator[Link]:
    """The link to a board. What follows `baud` says what a virtual board is to run."""
    if port != "sim":
        line = SerialPort(port, baud)
    else:
        from footfall.boards.bitstream.top import Target

        loaded = load_model(model, design=design)
        design = loaded.design(design)
        # Only the overlap and the mask are built in, so one compilation serves other options.
        timing = Options(window_us=options.window_us, stride_us=options.stride_us)
        size, plain = SENSOR_SIZES["none"], Options(hot_pixels=options.masks)
        target = Target(
            board=find_board(board, design),
            model=loaded,
            design=design,
            max_overlap=timing.settings(loaded.front_end, size).overlap,
            defaults=register_values(loaded.front_end, plain.settings(loaded.front_end, size), 0),
        )
        line = VirtualPort(target)
    with line:
        yield Link(line)
