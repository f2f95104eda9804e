"""Places the tensors in the map memory, by their lifetimes and the rows that are alive at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from footfall.compiler.plan.network.folds import Fold
from footfall.compiler.plan.network.order import Band
from footfall.compiler.plan.stores import ceil_log2, round_up


class Buffer(NamedTuple):
    """A tensor's place: a `plane` of values for each of its digits, from `base` on.

    In a `ring` the plane is a power of two, and an index wraps around it. `life` is the bands from
    its first write to its last read.
    """

    plane: int
    digits: int
    ring: bool
    life: range
    base: int = 0

    @property
    def end(self) -> int:
        return self.base + self.plane * self.digits


def allocate(bands: Sequence[Band]) -> dict[str, Buffer]:
    """First fit, in whichever of a few orders takes the least memory."""
    buffers = dict(_buffers(bands))
    orders = (
        sorted(buffers, key=lambda name: -buffers[name].end),
        sorted(buffers, key=lambda name: -buffers[name].end * len(buffers[name].life)),
        sorted(buffers, key=lambda name: -len(buffers[name].life)),
    )
    return min(
        (_first_fit({name: buffers[name] for name in order}) for order in orders), key=extent
    )


def extent(buffers: dict[str, Buffer]) -> int:
    return max((buffer.end for buffer in buffers.values()), default=0)


def _first_fit(buffers: dict[str, Buffer]) -> dict[str, Buffer]:
    placed: dict[str, Buffer] = {}
    for name, buffer in buffers.items():
        base, life = 0, buffer.life
        for other in sorted(placed.values(), key=lambda one: one.base):
            together = life.start < other.life.stop and other.life.start < life.stop
            if together and other.base < base + buffer.end:
                base = max(base, other.end)
        placed[name] = buffer._replace(base=base)
    return placed


def _buffers(bands: Sequence[Band]) -> Iterator[tuple[str, Buffer]]:
    writes: defaultdict[str, list[int]] = defaultdict(list)
    reads: defaultdict[str, list[int]] = defaultdict(list)
    for n, (fold, _) in enumerate(bands):
        if not fold.stage.is_output:
            writes[fold.stage.target].append(n)
        for name in fold.stage.reads:
            reads[name].append(n)
    for name, turns in writes.items():
        fold = bands[turns[0]].fold
        whole = round_up(fold.stage.shape.height * fold.row_values, fold.array.word)
        if fold.stage.writes_state:
            yield name, Buffer(whole, fold.digits, False, range(len(bands)))
            continue
        rows = _most_rows_alive(bands, turns, reads[name], fold)
        ring = 1 << ceil_log2(rows * fold.row_values)
        life = range(turns[0], max(turns + reads[name]) + 1)
        yield name, Buffer(min(ring, whole), fold.digits, ring < whole, life)


def _most_rows_alive(bands: Sequence[Band], writes: list[int], reads: list[int], fold: Fold) -> int:
    """From the oldest row that is still to be read, to the newest written."""
    oldest, most, writing = fold.stage.shape.height, 0, set(writes)
    for n in sorted(writes + reads, reverse=True):
        reader, rows = bands[n]
        if n in writing:
            most = max(most, rows.stop - min(oldest, rows.start))
        else:
            oldest = min(oldest, reader.source_rows(rows.start).start)
    return most
