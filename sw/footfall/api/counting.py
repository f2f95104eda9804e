"""Count people at lines and in zones."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Unpack

from footfall.events.errors import InputError
from footfall.events.labels.classes import main_classes
from footfall.events.live.address import Address
from footfall.events.open import is_live
from footfall.runner.counting.counter import Counter, Crossing
from footfall.runner.counting.database import Database
from footfall.runner.counting.places import MAX_PLACES, Place
from footfall.runner.counting.session import Session
from footfall.runner.device import DeviceKeywords
from footfall.runner.inputs import Inputs, input_paths, peeked
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.lines import CHIP_LINES
from footfall.system.progress import Progress, part_of

Shapes = Mapping[str, Sequence[float]]

_log = logging.getLogger(__name__)


def count(
    sources: Inputs = (),
    *,
    lines: Shapes | None = None,
    zones: Shapes | None = None,
    database: str | os.PathLike[str] | None = None,
    start: datetime | None = None,
    mqtt: str | None = None,
    serve: int | str | None = None,
    token: str | None = None,
    reconnect: bool = True,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> Iterator[Crossing]:
    """Each crossing as it happens: in stored recordings, a live source, or a board's sensor.

    `lines` are (x1, y1, x2, y2) by name, beside any of `stages`. `zones` are (x, y, width, height),
    or the x and y of each corner. A crossing is in `database` before it is yielded, and a file that
    is there already is passed over. `start` is the time of a file's first event.

    `mqtt` is a broker's URL. `serve` is the `PORT` or `HOST:PORT` of the live page, which needs a
    `token` on any address but loopback. With `reconnect`, a camera, socket or board that is lost or
    closes is opened again, so that only stopping ends the count.
    """
    places = [
        *(Place.of("line", *named) for named in (*stages.named_lines, *(lines or {}).items())),
        *(Place.of("zone", *named) for named in (zones or {}).items()),
    ]
    if len({place.key for place in places}) < len(places) or len(places) > MAX_PLACES:
        raise InputError(f"Give at most {MAX_PLACES} lines and zones, each with its own name.")
    # Lines can be edited while it runs, so the count has its own. A counter gets the first too.
    on_chip = [place.points for place in places if place.kind == "line"][:CHIP_LINES]
    lines_there = on_chip if device.get("design") == "counter" and device.get("port") else ()
    tracking = replace(stages, track=True, count_lines=lines_there, line_names=())
    pipeline = Pipeline.of(model, options=options, stages=tracking, **device)
    paths = input_paths(sources := peeked(sources), packets=True)
    inputs: list = [sources] if paths is None else paths or [None]
    live = inputs[0] is None or any(map(is_live, inputs))
    if (live or start) and len(inputs) > 1:
        raise InputError("A live source, or a recording with --start, is counted on its own.")
    if live and start:
        raise InputError("A live source goes by the computer's clock. Leave out --start.")
    address = Address.of(paths[0]) if paths else None
    can_reopen = paths == [] or bool(address and address.kind != "pipe")
    title = address.name if address else Path(paths[0]).name if paths else pipeline.device.port

    with ExitStack() as stack:
        if mqtt is not None:
            from footfall.runner.counting.mqtt import Broker, Publisher

            broker = Broker.of(mqtt)
        if serve is not None:
            from footfall.report.monitor import Monitor
            from footfall.report.server import Endpoint, Server

            endpoint = Endpoint.of(serve, token)
        store = stack.enter_context(closing(Database(Path(database) if database else None)))
        session = Session(
            pipeline, counter := Counter(store, places, main_classes(pipeline.classes))
        )
        if not counter.places and serve is None:
            raise InputError("There is nothing to count. Give --count-line, --zone or --serve.")
        if serve is not None:
            facts = {"database": bool(database), "broker": mqtt is not None}
            monitor = Monitor(session, title or "events", paced=not live, **facts)
            stack.enter_context(Server(endpoint, monitor))
        if mqtt is not None:
            publisher = stack.enter_context(Publisher(broker, counter, lambda: session.watching))
            session.broker_problem = lambda: publisher.problem
        if live:
            yield from session.live(inputs[0], reconnect=reconnect and can_reopen)
        dated = bool(database or start) or serve is not None
        for done, source in enumerate(() if live else inputs):
            advance = part_of(progress, done, len(inputs))
            yield from session.stored(source, dated=dated, start=start, progress=advance)
        for (kind, name), figures in counter.totals().items():
            text = (
                "{forward} forward, {backward} backward" if kind == "line" else "{visits} visit(s)"
            )
            text += ", of {mean_dwell_s} s on average" * bool(figures.get("visits"))
            _log.info("%s %s: %s", kind, name, text.format(**figures))
