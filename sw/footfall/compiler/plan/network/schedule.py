"""When each block runs. Nothing depends on the frame's values, so these counts are exact."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from footfall.compiler.plan.network.allocator import Buffer, allocate, extent
from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.folds import Block
from footfall.compiler.plan.network.order import Band, Fusion, bands_of
from footfall.compiler.plan.stores import ceil_log2

FETCH_CYCLES = 2
"""The idle clocks between two blocks, at the least."""

_CREDIT_CYCLES = 2
"""From the last step on a batch of patches to the next beat that needed its room."""

_DEEPEST_PATCHES = 512


class Entry(NamedTuple):
    """A block, and the idle clocks after it. With `band`, it is that band's last.

    If it `settles`, the engine has nothing left to do before the next frame.
    """

    block: Block
    pause: int
    band: Band | None
    settles: bool


class Timing(NamedTuple):
    """In clocks from the first beat's offer. `layers` has those spent in or waiting for each.

    `releases` has when each band of an output is in the results, and how many values it has. At
    `end` the engine is ready for the next frame.
    """

    layers: Counter[str]
    releases: list[tuple[int, int]]
    end: int

    def last_value(self, value_cycles: int) -> int:
        """When the last result is read, if each takes `value_cycles`."""
        free = 0
        for release, values in self.releases:
            free = max(free, release) + values * value_cycles
        return free - value_cycles


@dataclass(frozen=True, eq=False)
class Schedule:
    """A fixed order of work that never waits, except for the frame. A beat takes `beat_cycles`."""

    datapath: Datapath
    fusion: Fusion = Fusion()  # noqa: RUF009
    beat_cycles: int = 1

    @cached_property
    def bands(self) -> list[Band]:
        return bands_of(self.datapath, self.fusion, self.beat_cycles)

    @cached_property
    def buffers(self) -> dict[str, Buffer]:
        return allocate(self.bands)

    @property
    def map_words(self) -> int:
        return extent(self.buffers) // self.datapath.array.word

    @cached_property
    def patch_depth(self) -> int:
        """With room for rows of patches, the frame is read on while other stages have their turn.

        A small chip's first stage is slower than its frame, and gains little from that.
        """
        patches = self.datapath.patches
        if self.datapath.budget.single_port:
            return 2 * patches.batch
        rows = min(4 * self.fusion.band_rows, patches.stage.shape.height)
        return max(min(1 << ceil_log2(rows * patches.per_row), _DEEPEST_PATCHES), 4 * patches.batch)

    @property
    def first_of_frame(self) -> int:
        """The entries before this one zero the states."""
        return next(n for n, entry in enumerate(self.entries) if entry.block.fold.patches)

    @cached_property
    def entries(self) -> list[Entry]:
        """The pauses alone keep every read behind its write, however early the frame comes."""
        datapath = self.datapath
        times = datapath.latencies
        blocks = [
            (block, band if block is own[-1] else None)
            for band in self.bands
            for own in [band.fold.blocks(band.rows)]
            for block in own
        ]
        resets = [block for block, _ in blocks if block.fold.stage in datapath.stages.resets]
        entries, now, ends = [], 0, [*resets[-1:], blocks[-1][0]]
        written: dict[str, list[int]] = {}
        for (block, band), (after, _) in zip(blocks, [*blocks[1:], blocks[0]], strict=True):
            fold, now = block.fold, now + block.cycles
            settled = now + times.write + fold.drain_cycles
            if band and not fold.stage.writes_state:
                written.setdefault(fold.stage.target, []).extend([settled] * len(band.rows))
            if settles := block in ends:
                start = settled
            else:
                row = after.fold.source_rows(after.rows.last)[-1]
                needed = (written[name][row] for name in after.fold.stage.reads if name in written)
                start = max(
                    now + FETCH_CYCLES,
                    now + fold.drain_cycles - after.steps,
                    # The program's memory must have the block after that one in time.
                    now + datapath.read_cycles + 1 - after.cycles,
                    max(needed, default=0) - times.address - 1,
                )
            entries.append(Entry(block, start - now, band, settles))
            now = start
        return entries

    @cached_property
    def timing(self) -> Timing:
        datapath, layers, releases = self.datapath, Counter[str](), []
        frame, now = _Frame(self), 0
        for block, pause, band, _ in self.entries[self.first_of_frame :]:
            fold = block.fold
            end = frame.run(block, now) if fold.patches else now + block.cycles
            if band and fold.stage.is_output:
                _, _, width = shape = fold.stage.shape
                last_write = end + datapath.latencies.write + fold.last_drains * fold.reuse - 1
                releases.append((last_write + 1, len(band.rows) * width * shape.channels))
            layers[fold.stage.layer] += end + pause - now
            now = end + pause
        return Timing(layers, releases, now)


class _Frame:
    """The walk over the frame, which stops while the ring of patches is full."""

    def __init__(self, schedule: Schedule) -> None:
        patches = schedule.datapath.patches
        self._steps = [0, *patches.steps_to_batches(schedule.beat_cycles).tolist()]
        self._freed = [0] * (schedule.patch_depth // patches.batch)
        self._batch = self._walked = 0
        self._patch_cycles = schedule.datapath.read_cycles + 1

    def run(self, block: Block, now: int) -> int:
        """When a block that may start `now` has had its last step."""
        steps, freed, walked, rest = self._steps, self._freed, self._walked, block.rest
        period = block.nest.group.turns * (block.steps + rest)
        batches = range(self._batch, self._batch + block.nest.row.turns)
        for n in batches:
            walked = max(walked, freed[n % len(freed)]) + steps[n + 1] - steps[n]
            now = max(walked + self._patch_cycles, now) + period
            freed[n % len(freed)] = now - rest - 1 + _CREDIT_CYCLES
        self._batch, self._walked = batches.stop, walked
        return now - rest
