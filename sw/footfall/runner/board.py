"""A run on a board. The port `"sim"` is a virtual board."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from footfall.boards.catalog import BoardLike, find_board
from footfall.boards.host import session
from footfall.boards.host.link import Link, Status
from footfall.boards.host.serial_port import SerialPort, VirtualPort
from footfall.events.errors import InputError
from footfall.runner.inputs import Input, open_input
from footfall.runner.models import SHIPPED, ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.model import Design, Model
from footfall.spec.registers import register_values
from footfall.spec.wire.link import BAUD, SENSOR_SIZES
from footfall.spec.wire.packets import Packet
from footfall.system.progress import Progress, reporting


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
        loaded = recognise_model(status, model) or load_model(model, design=design)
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


def recognise_model(status: Status, model: ModelLike) -> Model | None:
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
