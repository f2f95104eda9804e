"""Progress and notes on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_S = 1
_LOG_PERIOD_S = 15
_LAYOUT = "{desc} {percentage:3.0f}% {bar} {elapsed}, {remaining} left"


class Notes(logging.Handler):
    """Prints the library's notes without tearing a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(f"footfall: {record.getMessage()}", file=sys.stderr)


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the fraction done. Quick work and live sources show none.

    A terminal gets a bar, and a log gets a line now and then.
    """
    terminal, bar = sys.stderr.isatty(), None
    due = time.monotonic() + (_QUIET_S if terminal else _LOG_PERIOD_S)

    def advance(fraction: float) -> None:
        nonlocal bar, due
        if bar is not None:
            bar.update(min(fraction, 1.0) - bar.n)
        elif time.monotonic() < due or not 0 < fraction < 1:
            return
        elif terminal:
            from tqdm import tqdm

            started = tqdm(desc=what, total=1.0, initial=fraction, leave=False, bar_format=_LAYOUT)
            bar = stack.enter_context(started)
        else:
            due = time.monotonic() + _LOG_PERIOD_S
            print(f"footfall: {what} {fraction:.0%}", file=sys.stderr)

    with ExitStack() as stack:
        yield advance
