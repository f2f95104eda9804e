"""Where the tasks of a batch run: processes on this machine, or a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from footfall.events.errors import InputError, missing_extra

_CONNECT_S = 10


class LocalWorkers:
    """Fresh processes, which need no `__main__` guard in the caller's script."""

    def __init__(self, count: int) -> None:
        from loky import BrokenProcessPool

        self.slots = count
        self.crash: type[Exception] = BrokenProcessPool
        self._pool: Any = None

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        from loky import ProcessPoolExecutor

        if self._pool:
            try:
                return self._pool.submit(task, *arguments)
            except self.crash:
                self.close()
        self._pool = ProcessPoolExecutor(
            self.slots,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        return self._pool.submit(task, *arguments)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


class ClusterWorkers:
    """Dask gives the tasks of a worker that stops to another."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise missing_extra("cluster", "--cluster") from None
        try:
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Give --cluster the address that `dask scheduler` prints."
            ) from error
        self.crash: type[Exception] = KilledWorker
        self._executor = self._client.get_executor(pure=False)

    @property
    def slots(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._executor.submit(task, *arguments)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
