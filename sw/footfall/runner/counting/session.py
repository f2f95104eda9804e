"""Feeding a counter: from stored recordings, or from a live source that may come and go."""

import logging
import time
from collections import Counter as Sums
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import datetime
from typing import Any

from footfall.events.errors import CheckFailedError, InputError, SourceLostError
from footfall.events.recording import Recording
from footfall.runner.counting.clock import FileClock, LiveClock
from footfall.runner.counting.counter import Counter, Crossing
from footfall.runner.counting.database import DatabaseError
from footfall.runner.counting.uptime import Uptime
from footfall.runner.inputs import Input
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun, Run, open_run
from footfall.system.progress import Progress
from footfall.system.stopping import stop_on_signal
from footfall.vision.results import Result

SILENT_S = 30
"""A source that sends nothing for this long, not even the time, counts as lost."""

_RETRY_S = (0.25, 5.0)
"""The first wait before opening a source again, and the longest."""

_NAP_S = 0.05
_LOSSES = ("dropped_events", "dropped_us", "resyncs", "lost_datagrams")

_log = logging.getLogger(__name__)

Watcher = Callable[[Run], Callable[[Result], None]]
"""Is shown each run before it starts, and gives what is to see its results."""


class _StoppedError(Exception):
    """Breaks into the opening of a source, which may wait for ever for its header."""


class Session:
    """`broker_problem` is asked now and then, so that a broker's gaps are recorded too."""

    def __init__(
        self, pipeline: Pipeline, counter: Counter, clock: LiveClock | None = None
    ) -> None:
        self.pipeline, self.counter, self.clock = pipeline, counter, clock or LiveClock()
        self.watcher: Watcher | None = None
        self.broker_problem: Callable[[], str | None] = lambda: None
        self.uptime: Uptime | None = None
        self._recording: Recording | None = None
        self._file: FileClock | None = None
        self._last: Result | None = None
        self._losses, self._recorded = Sums[str](), Sums[str]()
        self._started_s = self._result_s = time.monotonic()
        self._stopped = self._opening = False

    @property
    def watching(self) -> bool:
        return self.uptime.watching if self.uptime else True

    def now_s(self) -> float:
        """The time of day that counting has reached."""
        file, last = self._file, self._last
        return file.time_s(last.t_end_us) if file and last else self.clock.now_s()

    def health(self) -> dict[str, Any]:
        losses, now_s, recording = self._all_losses(), time.monotonic(), self._recording
        return {
            "events": recording.health.events if recording else None,
            "result_age_s": now_s - self._result_s if self._last else None,
            "dropped_events": losses["dropped_events"],
            "dropped_us": losses["dropped_us"],
            "damaged": losses["resyncs"] + losses["lost_datagrams"],
            "running_s": now_s - self._started_s,
        }

    def stored(
        self, source: Input, *, dated: bool, start: datetime | None, progress: Progress | None
    ) -> Iterator[Crossing]:
        """The crossings in a file that the database does not hold yet."""
        self._file = FileClock.of(source, self.pipeline.options, start) if dated else None
        run = open_run(self.pipeline, source, progress)
        self.counter.begin(run.name, self._file)
        if self.counter.counted_before:
            _log.warning("%s: it is already in the database, and is not counted again", run.name)
            return
        for result in self._results(run):
            yield from self.counter.feed(result)
        self.counter.end(whole=True)

    def live(self, source: Input | None, *, reconnect: bool) -> Iterator[Crossing]:
        """The crossings until the source is stopped or, without `reconnect`, ends."""
        uptime = self.uptime = Uptime(self.counter, self.clock.now_s)
        wait_s, has_worked = _RETRY_S[0], False
        while not self._stopped:
            try:
                with closing(self._connection(source)) as results:
                    for result in results:
                        wait_s, has_worked = _RETRY_S[0], True
                        yield from self.counter.feed(result)
                problem = f"{source or self.pipeline.device.port}: the stream has ended."
            except _StoppedError:
                return
            except (InputError, CheckFailedError) as error:
                # Once the options are known to be right, whatever goes wrong is the source's doing.
                passing = has_worked or isinstance(error, SourceLostError | CheckFailedError)
                if not (reconnect and passing) or isinstance(error, DatabaseError):
                    raise
                problem = str(error)
            if self._stopped or not reconnect:
                return
            until_s, wait_s = time.monotonic() + wait_s, min(2 * wait_s, _RETRY_S[1])
            uptime.report("source", problem)
            while not self._stopped and time.monotonic() < until_s:
                time.sleep(_NAP_S)
                self._tick(problem)

    def stop(self) -> None:
        self._stopped = True
        if self._opening:
            raise _StoppedError

    def _connection(self, source: Input | None) -> Generator[Result, None, None]:
        """One opening's results."""
        assert self.uptime
        stop_on_signal(self.stop)
        try:
            self._opening = True
            run = open_run(self.pipeline, source, self._on_chunk)
        finally:
            self._opening = False
        self._recording = run.recording if isinstance(run, EventRun) else None
        self.clock.restart()
        self.counter.begin(run.name, self.clock)
        try:
            for result in self._results(run):
                self.clock.observe(result.t_end_us)
                self._tick(None)
                yield result
        finally:
            self._losses, self._recording, self._last = self._all_losses(), None, None
            self.counter.end(whole=False)
            self._heartbeat()

    def _results(self, run: Run) -> Iterator[Result]:
        watch = self.watcher(run) if self.watcher else None
        if view := run.view:
            self.counter.set_view(view)
        for result in run.results():
            if not view and (view := run.view):
                self.counter.set_view(view)
            self._last, self._result_s = result, time.monotonic()
            if watch:
                watch(result)
            yield result

    def _on_chunk(self, _progress: float) -> None:
        """A live source gives empty chunks while it is silent."""
        if (recording := self._recording) and recording.health.silent_s > SILENT_S:
            self._tick(f"{recording.name}: nothing has come for {SILENT_S} s.", SILENT_S)
        else:
            self._tick(None)

    def _tick(self, problem: str | None, since_s: float = 0) -> None:
        assert self.uptime
        with self.counter.lock:
            self.uptime.report("source", problem, since_s)
            self.uptime.report("broker", self.broker_problem())
            if self.uptime.heartbeat_is_due:
                self._heartbeat()

    def _heartbeat(self) -> None:
        assert self.uptime
        self.uptime.heartbeat()
        losses = self._all_losses()
        if events := (new := losses - self._recorded)["dropped_events"]:
            self.uptime.dropped(new["dropped_us"] / 1e6, f"Overload cost {events:,} events.")
        self._recorded = losses

    def _all_losses(self) -> Sums[str]:
        recording, last = self._recording, self._last
        now = {name: getattr(recording.health, name) for name in _LOSSES} if recording else {}
        return self._losses + Sums(now) + Sums(dropped_events=last.dropped if last else 0)
