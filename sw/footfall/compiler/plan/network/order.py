"""The order of work. Fused stages take turns, a band of rows each, so that the maps between them
are never held whole and the frame's readout hides behind them."""

from collections.abc import Iterator
from typing import NamedTuple

from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.folds import Fold


class Fusion(NamedTuple):
    """A stage is fused with the next if it makes at least `least_bits`.

    With `outputs`, an output is fused with the stage before, so that its readout begins early.
    """

    least_bits: float = float("inf")
    band_rows: int = 2
    outputs: bool = False


class Band(NamedTuple):
    fold: Fold
    rows: range


def bands_of(datapath: Datapath, fusion: Fusion, beat_cycles: int) -> list[Band]:
    resets = len(datapath.stages.resets)
    bands = [Band(fold, range(fold.stage.shape.height)) for fold in datapath.folds[:resets]]
    for group in _groups(datapath.folds[resets:], fusion):
        if len(group) == 1:
            bands.append(Band(group[0], range(group[0].stage.shape.height)))
        else:
            bands += _Turns(datapath, group, fusion.band_rows, beat_cycles).bands()
    return bands


def _groups(folds: list[Fold], fusion: Fusion) -> Iterator[list[Fold]]:
    group: list[Fold] = []
    for fold, after in zip(folds, [*folds[1:], None], strict=True):
        group.append(fold)
        # Outputs are read out in turn, so none may begin before the last is whole.
        if after is None or fold.stage.is_output:
            fused = False
        else:
            fused = fold.stage.bits >= fusion.least_bits
            fused |= fusion.outputs and after.stage.is_output
        if not fused:
            yield group
            group = []


class _Turns:
    """A list scheduler on rough times. Of the bands that can start first, it takes that of the
    stage which is furthest behind, and a short band only if the engine would otherwise wait."""

    def __init__(self, datapath: Datapath, group: list[Fold], band_rows: int, beat_cycles: int):
        self._group, self._band_rows = group, band_rows
        self._latency = datapath.latencies.write - datapath.latencies.address
        self._row_cycles = {fold: fold.cycles / fold.stage.shape.height for fold in group}
        self._written: dict[Fold, list[float]] = {fold: [] for fold in group}
        makers = {f.stage.target: f for f in group if not f.stage.writes_state}
        self._makers = {
            f: [makers[name] for name in f.stage.reads if name in makers] for f in group
        }
        self._old_readers = {
            fold: [other for other in group if fold.stage.target in other.stage.reads]
            for fold in group
            if fold.stage.writes_state
        }
        patches = datapath.patches
        per_row = patches.per_row // patches.batch
        self._arrivals = patches.steps_to_batches(beat_cycles)[per_row - 1 :: per_row].tolist()

    def bands(self) -> Iterator[Band]:
        now = 0.0
        while options := [option for fold in self._group for option in self._options(fold, now)]:
            (start, _, _), band = min(options, key=lambda option: option[0])
            now = start + len(band.rows) * self._row_cycles[band.fold]
            self._written[band.fold] += [now + self._latency] * len(band.rows)
            yield band

    def _options(self, fold: Fold, now: float) -> Iterator[tuple[tuple[float, bool, float], Band]]:
        first, height = len(self._written[fold]), fold.stage.shape.height
        whole = min(first + self._band_rows, height)
        for stop in range(first + 1, whole + 1):
            if (ready := self._ready(fold, stop - 1)) is None:
                return
            if fold.patches:
                ready -= (stop - first) * self._row_cycles[fold]
            key = max(ready, now), stop != whole, first / height
            yield key, Band(fold, range(first, stop))

    def _ready(self, fold: Fold, row: int) -> float | None:
        """When all that a row needs is there, or None if some of it is not yet begun."""
        if fold.patches:
            return self._arrivals[row]
        # Only the streamed stage waits for a frame, so one that reads just states must follow it.
        if self._group[0].patches and not self._written[self._group[0]]:
            return None
        for reader in self._old_readers.get(fold, ()):
            done = len(self._written[reader])
            if done < reader.stage.shape.height and reader.source_rows(done).start <= row:
                return None
        last, times = fold.source_rows(row)[-1], [self._written[m] for m in self._makers[fold]]
        if any(len(written) <= last for written in times):
            return None
        return max((written[last] for written in times), default=0)
