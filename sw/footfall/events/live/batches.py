"""Any Python iterable of event batches: ours, or the arrays of another library."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

import numpy as np

from footfall.events.arrays import Batch, Events
from footfall.events.columns.layout import Layout, checked_events
from footfall.events.errors import InputError
from footfall.events.formats.npy import array_columns
from footfall.events.live.polling import POLL_S
from footfall.events.options import ReadOptions
from footfall.events.source import Damage, Reading, Source

_END = object()


def open_batches(batches: Iterable[Batch], options: ReadOptions) -> Source:
    """A list can be read again, like a file. Any other iterable is live."""
    if not isinstance(batches, Iterable):
        raise _no_events(batches)
    live = not isinstance(batches, Sequence)

    def blocks(reading: Reading) -> Iterator[Events]:
        convert = _converter(options, reading.damage)
        if not live:
            return map(convert, batches)
        return (_copied(convert(batch)) for batch in _pulled(iter(batches), reading))

    return Source(format="array", blocks=blocks, live=live)


def _converter(options: ReadOptions, damage: Damage) -> Callable[[Any], Events]:
    """The first batch with events settles the order of the columns and the unit of time."""
    layout: Layout | None = None

    def convert(batch: Any) -> Events:
        nonlocal layout
        if isinstance(batch, Events):
            checked = checked_events(batch, damage) if len(batch) else Events.empty(0)
            return replace(checked, until_us=batch.until_us)
        # dv-processing's stores give their array when asked.
        array = batch.numpy() if hasattr(batch, "numpy") else batch
        if not isinstance(array, np.ndarray):
            raise _no_events(batch)
        if not array.size:
            return Events.empty(0)
        names, columns = array_columns(array)
        layout = layout or Layout.of(names, columns, options)
        return layout.events(columns, damage)

    return convert


def _no_events(thing: object) -> InputError:
    return InputError(
        f"a {type(thing).__name__} is not a batch of events. Give Events, or arrays with the "
        "fields t, x, y and p."
    )


def _copied(events: Events) -> Events:
    """A generator may fill the same arrays again while we still hold them."""
    return replace(Events.join([events]), until_us=events.until_us)


def _pulled(batches: Iterator[Any], reading: Reading) -> Iterator[Any]:
    """Each batch is asked for only when it is needed, in the caller's thread.

    While the timeline holds events, it must hear of a long silence, so then a thread asks.
    """
    reading.idle, pending = True, None
    while not reading.stopped:
        began_s = time.monotonic()
        if pending or reading.holding:
            pending = pending or _in_thread(lambda: next(batches, _END))
            if wait([pending], POLL_S).done:
                batch, pending = pending.result(), None
            else:
                batch = Events.empty(0)
        else:
            batch = next(batches, _END)
        reading.waited_s += time.monotonic() - began_s
        if batch is _END:
            return
        yield batch


def _in_thread(job: Callable[[], Any]) -> Future[Any]:
    """Unlike an executor's, this thread does not keep the program from ending."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
