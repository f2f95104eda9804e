"""One job over many recordings: in order, on all cores or a cluster, and resuming after a stop."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from footfall.events.errors import InputError
from footfall.runner.batches.jobs import Item, Job, Output, is_stored
from footfall.system.progress import Progress, ignore_progress


@dataclass(frozen=True, kw_only=True)
class Batch:
    """How to spread work over many recordings.

    `jobs` is the number of processes; by default all cores, once the work repays starting them.
    `cluster` is a Dask scheduler's address; its workers must see the files at the same paths.
    With `resume`, a run that was stopped skips the recordings that it had finished.
    """

    jobs: int | None = None
    cluster: str | None = None
    resume: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs takes 1 or more, not {self.jobs}.")

    def map(
        self, job: Job[Item, Output], items: Sequence[Item], progress: Progress | None = None
    ) -> Iterator[Output]:
        """What `job(item, progress)` yields for each item, in the order of `items`.

        `job` and its outputs must pickle, and the pickle must hold all that the outputs depend on
        (a model, not its path). A worker unpickles it once, so it may cache what it builds.

        An item that raises `InputError` or crashes its worker is logged, and the rest go on; then
        `IncompleteError` follows the last output.
        """
        progress = progress or ignore_progress
        if not self.cluster and (len(items) == 1 or not all(map(is_stored, items))):
            for item in items:
                yield from job(item, progress)
            return
        from footfall.runner.batches.scheduler import run_batch

        yield from run_batch(job, items, progress, **asdict(self))
