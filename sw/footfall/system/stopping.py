"""Stopping a live source is its normal end, so a signal asks it to stop and discards nothing."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from weakref import WeakMethod

STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

_stops: list[WeakMethod[Callable[[], None]]] = []


def stop_on_signal(stop: Callable[[], None]) -> None:
    """Have `signals_stop_sources` call this method, for as long as its object lives."""
    _stops[:] = [*(each for each in _stops if each()), WeakMethod(stop)]


@contextmanager
def signals_stop_sources() -> Iterator[None]:
    """Make Ctrl-C, SIGTERM and SIGHUP stop the live sources, once. Else they act as before."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS if is_main}
    before = {number: handler for number, handler in before.items() if handler != signal.SIG_IGN}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(number: int, _frame: FrameType | None) -> None:
        stops = [stop for each in _stops if (stop := each())]
        _stops.clear()
        restore()
        for stop in stops:
            stop()
        if not stops:
            signal.raise_signal(number)

    for number in before:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
