"""Time footfall and its peers in the same run."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One job, with the CPU seconds of footfall and of its fastest peer, if it has one."""

    work: str
    case: str
    amount: int
    unit: str
    seconds: float
    peer: str = ""
    peer_seconds: float = 0.0

    def __str__(self) -> str:
        peer = f"{self.peer}: {self._rate(self.peer_seconds)}" if self.peer else ""
        ratio = f"{self.peer_seconds / self.seconds:.2f}" if self.peer else ""
        return f"| {self.work} | {self.case} | {self._rate(self.seconds)} | {peer} | {ratio} |"

    def _rate(self, seconds: float) -> str:
        rate = self.amount / seconds
        scale, prefix = (1e6, "M ") if rate >= 1e6 else (1e3, "k ") if rate >= 1e3 else (1, "")
        return f"{float(f'{rate / scale:.3g}'):g} {prefix}{self.unit}/s"


HEADING = "| Work | Input | footfall | Fastest peer | Ratio |\n|---|---|---|---|---|"


def cpu_seconds(job: Callable[[], object], *, repeats: int = 3, warm_up: bool = True) -> float:
    """The least CPU time of a job, with that of the processes that it waits for."""

    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    def once() -> float:
        before = used()
        job()
        return used() - before

    if warm_up:
        job()
    return min(once() for _ in range(repeats))


def in_turns(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least CPU time of each job. They take turns, so that noise hits all alike."""
    turns = [
        [cpu_seconds(job, repeats=1, warm_up=False) for job in jobs] for _ in range(rounds + 1)
    ]
    return [min(seconds) for seconds in zip(*turns, strict=True)]


def python(*arguments: object) -> str:
    """The output of a fresh Python, which keeps its bytecode as for an installed package."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=variables).stdout


def fastest(peers: dict[str, Callable[[], object]], *, repeats: int = 3) -> tuple[str, float]:
    """The name and CPU seconds of the fastest of these peers."""
    seconds = {name: cpu_seconds(job, repeats=repeats) for name, job in peers.items()}
    return min(seconds.items(), key=lambda item: item[1])
