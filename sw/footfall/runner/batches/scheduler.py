"""The run of a `Batch`: handing out items, keeping their outputs, and giving those in order."""

import logging
import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from typing import Any, Generic, NamedTuple

from footfall.events.errors import IncompleteError, InputError
from footfall.runner.batches.jobs import Item, Job, Output, path_of
from footfall.runner.batches.spool import PIECE_OUTPUTS, input_stamp, pack, unpack
from footfall.runner.batches.workers import ClusterWorkers, LocalWorkers
from footfall.system.cache import Entry
from footfall.system.cores import usable_cores
from footfall.system.digests import source_digest
from footfall.system.progress import Progress, ignore_progress

_WORTH_WORKERS_S = 4.0
_WORTH_WORKERS_BYTES = 400 << 20
"""A worker takes a second or two to start, so less work than this stays in one process."""

_TASK_BYTES = 4 << 20
_TASK_ITEMS = 32

_log = logging.getLogger(__name__)
_thread = threading.local()


def run_batch(
    job: Job[Item, Output],
    items: Sequence[Item],
    progress: Progress,
    *,
    jobs: int | None,
    cluster: str | None,
    resume: bool,
) -> Iterator[Output]:
    """`Batch.map` for items that any process can read."""
    scheduler = _Scheduler(job, items, progress, jobs=jobs, cluster=cluster, resume=resume)
    with closing(scheduler):
        yield from scheduler.outputs()
        partly_done = 0 < len(scheduler.failures) < len(items)
        scheduler.keeps_outputs &= partly_done
    if len(items) == len(scheduler.failures) == 1:
        raise InputError(scheduler.failures[0])
    if scheduler.failures:
        kind = IncompleteError if partly_done else InputError
        raise kind(f"{len(scheduler.failures)} of {len(items)} recordings failed; see above.")


class _End(NamedTuple):
    """The last output of every item: the notes that its job logged, and why it failed if it did."""

    notes: list[tuple[int, str]]
    failure: str | None = None


class _Scheduler(Generic[Item, Output]):
    def __init__(
        self,
        job: Job[Item, Output],
        items: Sequence[Item],
        progress: Progress,
        *,
        jobs: int | None,
        cluster: str | None,
        resume: bool,
    ) -> None:
        self._progress, self._jobs, self._cluster = progress, jobs, cluster
        self._job: Job[Item, Output] = job
        self._items: Sequence[Item] = items
        self._pickle = pickle.dumps(job)
        name = Entry("runs", source_digest(type(job).__module__, __name__), self._pickle).path.name
        name += "" if resume else os.urandom(16).hex()
        self._sizes: list[int] = []
        self._entries: list[Entry] = []
        for number, item in enumerate(items):
            size, stamp = input_stamp(item)
            self._sizes.append(1 + size)
            self._entries.append(Entry("runs", name, number, item, stamp))
        self._finished = {n for n, entry in enumerate(self._entries) if entry.path.exists()}
        self.keeps_outputs = resume
        """Whether the finished items stay in the cache, for another run."""
        self.failures: list[str] = []
        self._total, self._done = sum(self._sizes), 0
        self._workers: LocalWorkers | ClusterWorkers | None = None
        self._queue: deque[int] = deque()
        self._suspects: deque[int] = deque()
        self._running: dict[Future[Any], list[int]] = {}
        self._alone = self._warm = False
        self._timed_s, self._timed_bytes = 0.0, 0

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        for entry in () if self.keeps_outputs else self._entries:
            entry.remove()

    def outputs(self) -> Iterator[Output]:
        self._queue.extend(n for n in range(len(self._items)) if n not in self._finished)
        self._done = self._total - sum(self._sizes[n] for n in self._queue)
        if resumed := len(self._items) - len(self._queue):
            _log.info("resuming: %d of %d recordings were done before", resumed, len(self._items))
        for n, entry in enumerate(self._entries):
            if n not in self._finished and not self._workers:
                self._workers = self._start_workers()
            while self._workers and n not in self._finished:
                self._collect(self._workers)
            # An entry may be damaged, or have gone with the end of another run of the same batch.
            stored = entry.open() if n in self._finished else None
            for output in unpack(stored) if stored else self._run_here(n):
                if isinstance(output, _End):
                    end = output
                else:
                    yield output
            for level, note in end.notes if stored else ():
                _log.log(level, "%s", note)
            if end.failure:
                entry.remove()
                self.failures.append(end.failure)
                if len(self._items) > 1:
                    _log.error("%s", end.failure)

    def _start_workers(self) -> LocalWorkers | ClusterWorkers | None:
        if self._cluster:
            return ClusterWorkers(self._cluster)
        left = self._total - self._done - self._sizes[self._queue[0]]
        slow = self._timed_s > 0.25 and left * self._timed_s > _WORTH_WORKERS_S * self._timed_bytes
        jobs = self._jobs or (usable_cores() if slow or left > _WORTH_WORKERS_BYTES else 1)
        count = min(jobs, len(self._queue))
        return LocalWorkers(count) if count > 1 else None

    def _run_here(self, n: int) -> Iterator[Any]:
        size = 0 if n in self._finished else self._sizes[self._queue.popleft()]

        def advance(part: float) -> None:
            self._progress((self._done + part * size) / self._total)

        warm, self._warm, started = self._warm, True, time.process_time()
        held = []
        with self._entries[n].create() as file:
            for output in _work(self._job, self._items[n], advance):
                held.append(output)
                if not isinstance(output, _End):
                    yield output
                if len(held) == PIECE_OUTPUTS or isinstance(output, _End):
                    file.write(pack(held))
                    held.clear()
        yield output
        advance(1.0)
        self._done += size
        # The first item also pays for imports and compiling, which says nothing of the rest.
        if warm:
            self._timed_s += time.process_time() - started
            self._timed_bytes += size

    def _collect(self, workers: LocalWorkers | ClusterWorkers) -> None:
        """Keep the workers busy, wait for a task, and store the outputs of its items."""
        self._hand_out(workers)
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            task = self._running.pop(future)
            try:
                results = future.result()
            except workers.crash:
                if not self._alone:
                    self._suspects += task
                    continue
                failure = f"{path_of(self._items[task[0]])}: the process that read it crashed."
                results = [pack([_End([], failure)])]
            for n, packed in zip(task, results, strict=True):
                with self._entries[n].create() as file:
                    file.write(packed)
                self._done += self._sizes[n]
                self._finished.add(n)
        self._progress(self._done / self._total)

    def _hand_out(self, workers: LocalWorkers | ClusterWorkers) -> None:
        def submit(task: list[int]) -> None:
            items = [self._items[n] for n in task]
            items = [item.absolute() for item in items] if self._cluster else items
            self._running[workers.submit(_run_task, self._pickle, items)] = task

        # A crash takes other tasks with it, so each item of those runs alone to find the culprit.
        self._alone = bool(self._suspects) and not self._running
        if self._alone:
            submit([self._suspects.popleft()])
            return
        slots = workers.slots
        while self._queue and not self._suspects and len(self._running) < 2 * slots:
            most = min(_TASK_ITEMS, len(self._queue) // (2 * slots))
            task = [self._queue.popleft()]
            while len(task) < most and sum(self._sizes[n] for n in task) < _TASK_BYTES:
                task.append(self._queue.popleft())
            submit(task)


def _run_task(job_pickle: bytes, items: list[Any]) -> list[bytes]:
    if getattr(_thread, "job_pickle", None) != job_pickle:
        _thread.job, _thread.job_pickle = pickle.loads(job_pickle), job_pickle
    return [pack(_work(_thread.job, item, ignore_progress)) for item in items]


def _work(job: Job[Any, Any], item: Any, progress: Progress) -> Iterator[Any]:
    with _noted() as notes:
        try:
            yield from job(item, progress)
            failure = None
        except InputError as error:
            named = path_of(item).name in str(error)
            failure = str(error) if named else f"{path_of(item)}: {error}"
    yield _End(notes, failure)


@contextmanager
def _noted() -> Iterator[list[tuple[int, str]]]:
    """Collect what this thread logs. A Dask worker runs other tasks in other threads."""
    notes: list[tuple[int, str]] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notes.append((record.levelno, record.getMessage()))
                # Any handler silences Python's last resort, which a script may be relying on.
                if alone and logging.lastResort and record.levelno >= logging.WARNING:
                    logging.lastResort.handle(record)

    logger, collector = logging.getLogger("footfall"), Collector()
    alone = not logger.hasHandlers() and not hasattr(_thread, "job")
    logger.addHandler(collector)
    try:
        yield notes
    finally:
        logger.removeHandler(collector)
