"""A run on a board. The port `"sim"` is a virtual board."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from footfall.boards.catalog import find_board
from footfall.boards.host import session
from footfall.boards.host.link import Link, Status
from footfall.boards.host.serial_port import SerialPort, VirtualPort
from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.runner.device import Device
from footfall.runner.models import SHIPPED, ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.tracking import for_chip
from footfall.spec.model import Model
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from footfall.spec.wire.link import SENSOR_SIZES
from footfall.spec.wire.packets import Packet
from footfall.system.stopping import signals_stop_sources, stop_on_signal


def replayed(pipeline: Pipeline, settings: Settings, chunks: Iterable[Events]) -> Iterator[Packet]:
    """A board's packets for these events."""
    with connect(pipeline.device, pipeline.model, pipeline.options) as link:
        status = link.open()
        session.check_bitstream(link, pipeline.model, pipeline.device.design)
        settings, min_logit = for_chip(pipeline, status.design, settings)
        yield from session.replay(link, pipeline.model, settings, min_logit, chunks)


def sensor_packets(pipeline: Pipeline, seconds: float | None = None) -> Iterator[Packet]:
    """The packets of a board's own sensor, for `seconds` or until Ctrl-C."""
    device, model, options = pipeline.device, pipeline.model, pipeline.options
    if device.port == "sim":
        raise InputError("The virtual board has no sensor. Give it a recording to replay.")
    if options.hot_pixels and not options.hot_pixels_from:
        raise InputError("For a live sensor, give --hot-pixels-from a recording of it.")
    with connect(device) as link:
        status = link.open()
        session.check_bitstream(link, model, device.design)
        if status.sensor == "none":
            raise InputError(
                f"{device.port}: this bitstream has no sensor port. Give a recording to replay, "
                "or build it with --sensor."
            )
        settings = options.settings(model.front_end, options.sensor or SENSOR_SIZES[status.sensor])
        settings, min_logit = for_chip(pipeline, status.design, settings, live=True)
        stop_on_signal(link.stop_listening)
        with signals_stop_sources():
            yield from session.live(link, model, settings, min_logit, seconds)


def recognise_model(status: Status, model: ModelLike, options: Options = DEFAULTS) -> Model | None:
    """`model`, or else a shipped one, if the board runs it as `options` take it."""
    for name in SHIPPED if model is None else [model]:
        # Not every shipped model can take every grid.
        with suppress(InputError) if model is None else nullcontext():
            if session.runs(status, loaded := load_model(name, **options.of_model)):
                return loaded
    return None


@contextmanager
def connect(device: Device, model: ModelLike = None, options: Options = DEFAULTS) -> Iterator[Link]:
    """The link to a board. `model` and `options` say what a virtual board is to run."""
    if device.port != "sim":
        line = SerialPort(str(device.port), device.link_baud)
    else:
        from footfall.boards.bitstream.top import Target

        loaded = load_model(model, design=device.design, **options.of_model)
        design = loaded.design(device.design)
        # Only the overlap and the mask are built in, so one compilation serves other options.
        timing = Options(window_us=options.window_us, stride_us=options.stride_us)
        size, plain = SENSOR_SIZES["none"], Options(hot_pixels=options.masks)
        target = Target(
            board=find_board(device.board, design),
            model=loaded,
            design=design,
            max_overlap=timing.settings(loaded.front_end, size).overlap,
            defaults=register_values(loaded.front_end, plain.settings(loaded.front_end, size), 0),
        )
        line = VirtualPort(target)
    with line:
        yield Link(line)
