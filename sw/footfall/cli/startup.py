"""Keep a command on a short recording from spending most of its time on start-up and exit."""

import atexit
import gc
import logging
import math
import sys
import time

_IMPORTED_OBJECTS = 500_000
_PATIENCE_S = 2


def collect_garbage_later() -> None:
    """Imports make lasting objects, which the collector would search many times, and at exit."""
    usual = gc.get_threshold()

    def resume(*_: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(resume)

    gc.set_threshold(_IMPORTED_OBJECTS)
    gc.callbacks.append(resume)
    atexit.register(gc.freeze)


def explain_compiling() -> None:
    """Tell someone at a terminal why a first run is slow."""
    from numba.core import event

    class Listener(event.Listener):
        due = time.monotonic() + _PATIENCE_S

        def on_start(self, _event: object) -> None:
            if time.monotonic() > self.due:
                self.due = math.inf
                logging.getLogger(__name__).info("Compiling for this computer. That happens once.")

        def on_end(self, _event: object) -> None:
            pass

    if sys.stderr.isatty():
        event.register("numba:compile", Listener())
