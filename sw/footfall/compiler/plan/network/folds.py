"""A stage folded onto the engine: the blocks of output positions, and the loops that run each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from math import prod
from typing import NamedTuple

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.passes import Pass, passes_of
from footfall.compiler.plan.network.patches import Patches
from footfall.compiler.plan.network.stages import Stage, Window
from footfall.compiler.plan.stores import ceil_div


class Span(NamedTuple):
    """`size` outputs along one axis, from `first` and `step` apart, with the same `taps` inside.

    The first one's first such tap reads input `source`, and each next one's is `stride` further.
    """

    first: int
    size: int
    taps: range
    source: int
    stride: int
    step: int = 1

    def part(self, start: int, stop: int) -> "Span":
        first, _, taps, source, stride, step = self
        return Span(first + start * step, stop - start, taps, source + start * stride, stride, step)

    def within(self, places: range) -> "Span":
        start, stop = (ceil_div(end - self.first, self.step) for end in (places.start, places.stop))
        return self.part(max(start, 0), min(stop, self.size))

    @property
    def last(self) -> int:
        return self.first + (self.size - 1) * self.step


class Loop(NamedTuple):
    """One of a block's loops: its turns, and how far each pointer moves with a turn.

    `source` and `target` count values, `weight` words, and `passes` the stage's passes.
    """

    turns: int = 1
    source: int = 0
    weight: int = 0
    passes: int = 0
    target: int = 0
    bias: int = 0
    threshold: int = 0


class Nest(NamedTuple):
    """From the inside out. `repeat` turns over the positions that share weights. The next three
    make up a sum, and are in that order but for a max pool and a sliding kernel."""

    repeat: Loop
    word: Loop
    tap_row: Loop
    passes: Loop
    column: Loop
    group: Loop
    row: Loop


class Slide(NamedTuple):
    """A kernel that `slides` counts the columns that it reads in each row.

    Those from `inside` up to `beyond` are not padding, and its sums count from `warm` on.
    """

    slides: bool = False
    inside: int = 0
    beyond: int = 0
    warm: int = 0


@dataclass(frozen=True, eq=False)
class Block:
    """A rectangle of output positions. The pointers begin at `start`."""

    fold: "Fold"
    rows: Span
    columns: Span
    start: Loop
    nest: Nest

    @cached_property
    def steps(self) -> int:
        """The clocks that one group's sums take."""
        return prod(loop.turns for loop in self.nest[:4])

    @property
    def sums(self) -> int:
        """How often a group's sums are made."""
        return prod(loop.turns for loop in self.nest[4:])

    @property
    def rest(self) -> int:
        """The idle clocks between two groups, so that the first can drain."""
        return max(self.fold.drain_cycles - self.steps, 0)

    @cached_property
    def cycles(self) -> int:
        return self.sums * (self.steps + self.rest) - self.rest


@dataclass(frozen=True, kw_only=True, eq=False)
class Fold(ABC):
    """The stage makes `positions` neighbouring outputs as one, in `groups` of `drains` slots."""

    stage: Stage
    array: Array
    source_pitch: int
    target_pitch: int
    positions: int = 1
    patches: Patches | None = None
    _blocks: dict[range, list[Block]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def passes(self) -> tuple[Pass, ...]:
        return passes_of(self.stage, self.array.codes)

    @property
    def channels(self) -> int:
        """The lanes that its positions' channels span."""
        return (self.positions - 1) * self.target_pitch + self.stage.shape.channels

    @cached_property
    def slots(self) -> int:
        return ceil_div(self.channels, self.array.lanes)

    @property
    def groups(self) -> int:
        return self.slots

    @cached_property
    def drains(self) -> int:
        return ceil_div(self.slots, self.groups)

    @property
    def last_drains(self) -> int:
        return self.slots - (self.groups - 1) * self.drains

    @property
    def reuse(self) -> int:
        return 1

    @cached_property
    def digits(self) -> int:
        """The writes that a slot takes. The results hold whole codes."""
        return 1 if self.stage.is_output else self.array.codes.digits(self.stage.levels.bits)

    @cached_property
    def drain_cycles(self) -> int:
        return self.drains * self.reuse * self.digits

    @property
    def slide(self) -> Slide:
        return Slide()

    @property
    def warm_up(self) -> int:
        """The positions before each row's first, in which a sliding kernel only fills."""
        return 0

    @property
    def row_values(self) -> int:
        return self.stage.shape.width * self.target_pitch

    @property
    @abstractmethod
    def weight_words(self) -> int:
        """In its own unit's weight memory."""

    @cached_property
    def shares_thresholds(self) -> bool:
        return not self.stage.rounding and len(self.stage.steps) == 1

    @property
    def threshold_slots(self) -> int:
        return 0 if self.stage.rounding else self.drains if self.shares_thresholds else self.slots

    @cached_property
    def spans(self) -> tuple[tuple[Span, ...], ...]:
        """Down and across. Taps in the padding are skipped, except in patches."""
        stage = self.stage
        if self.patches:
            sizes = stage.shape.height, self.patches.per_row
            return tuple(
                (Span(0, n, taps, 0, 1),) for n, taps in zip(sizes, self._patch_taps, strict=True)
            )
        down = _spans(
            stage.windows[0], stage.source_shape.height, stage.shape.height, stage.repeats.height
        )
        return down, self._column_spans()

    @cached_property
    def tap_sets(self) -> list[tuple[range, range]]:
        """Each has biases of its own, since what they put back depends on the taps."""
        down, across = ({span.taps: 0 for span in spans} for spans in self.spans)
        return [(rows, columns) for rows in down for columns in across]

    def blocks(self, rows: range) -> list[Block]:
        """Those that make these rows. The one with the last position comes last."""
        if rows not in self._blocks:
            down = [part for span in self.spans[0] if (part := span.within(rows)).size > 0]
            blocks = [one for y in down for x in self.spans[1] for one in self._blocks_of(y, x)]
            self._blocks[rows] = sorted(blocks, key=lambda one: (one.rows.last, one.columns.last))
        return self._blocks[rows]

    @cached_property
    def cycles(self) -> int:
        """About its clocks, without the pauses between blocks."""
        down, across = self.spans
        return self.groups * sum(
            y.size * (x.size + self.warm_up) * max(self._steps(y, x), self.drains * self.digits)
            for y in down
            for x in across
        )

    def source_rows(self, row: int) -> range:
        """The rows that an output row reads."""
        kernel, stride, padding = self.stage.windows[0]
        first = row // self.stage.repeats.height * stride - padding
        return range(max(first, 0), min(first + kernel, self.stage.source_shape.height))

    @property
    @abstractmethod
    def _patch_taps(self) -> tuple[range, range]: ...

    @abstractmethod
    def _steps(self, rows: Span, columns: Span) -> int:
        """The clocks of one position's sums in one group."""

    @abstractmethod
    def _column_spans(self) -> tuple[Span, ...]: ...

    @abstractmethod
    def _blocks_of(self, rows: Span, columns: Span) -> list[Block]: ...

    def _moves(self, rows: Span, columns: Span, tap: int) -> tuple[Loop, Loop, Loop]:
        """The pointers' starts, and the loops down and across. `tap` is the pitch of a column."""
        cell, line = self.positions * self.target_pitch, self.row_values
        if self.patches:
            tap, source_line = self.patches.pitch, self.patches.pitch * self.patches.per_row
        else:
            source_line = self.stage.source_shape.width * self.source_pitch
        start = Loop(
            source=rows.source * source_line + columns.source * tap,
            target=rows.first * line + columns.first * cell,
            bias=self.tap_sets.index((rows.taps, columns.taps)) * self.slots,
        )
        down = Loop(rows.size, source=rows.stride * source_line, target=rows.step * line)
        across = Loop(columns.size, source=columns.stride * tap, target=columns.step * cell)
        if self.patches:
            # Patches come in one run, and are let go as soon as all groups have had them.
            return start, across._replace(turns=rows.size * columns.size), Loop()
        return start, down, across

    def _group(self, source: int, weight: int) -> Loop:
        threshold = 0 if self.stage.rounding or self.shares_thresholds else self.drains
        target = self.drains * self.array.lanes
        return Loop(self.groups, source, weight, 0, target, self.drains, threshold)


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseFold(Fold):
    """A stage on the array. A column of its kernel is a word of thin positions, or one position."""

    @cached_property
    def groups(self) -> int:
        return ceil_div(self.slots * self.array.lanes, self.array.outputs)

    @property
    def reuse(self) -> int:
        return self.array.reuse

    @property
    def column_positions(self) -> int:
        return 1 if self.patches else max(self.array.inputs // self.source_pitch, 1)

    @property
    def column_window(self) -> tuple[Window, int]:
        return self.stage.windows[1].folded(self.positions, self.column_positions)

    @cached_property
    def kernel(self) -> tuple[int, int, int]:
        """Its rows, its columns, and the words in each. A whole patch is one tap."""
        if self.patches:
            return 1, 1, self.patches.plane // self.array.inputs
        words = ceil_div(self.source_pitch, self.array.inputs)
        return self.stage.windows[0].kernel, self.column_window[0].kernel, words

    @cached_property
    def stored_passes(self) -> tuple[Pass, ...]:
        """Those whose weights are stored: just one, if all have the same."""
        same = len({(one.operand, one.weight_digit) for one in self.passes}) == 1
        return self.passes[:1] if same else self.passes

    @property
    def weight_words(self) -> int:
        return self.groups * len(self.stored_passes) * prod(self.kernel) * self.reuse

    @property
    def _patch_taps(self) -> tuple[range, range]:
        return range(1), range(1)

    def _steps(self, rows: Span, columns: Span) -> int:
        return len(self.passes) * len(rows.taps) * len(columns.taps) * self.kernel[2]

    def _column_spans(self) -> tuple[Span, ...]:
        inputs = self.stage.source_shape.width // self.column_positions
        return _spans(self.column_window[0], inputs, self.stage.shape.width // self.positions)

    def _blocks_of(self, rows: Span, columns: Span) -> list[Block]:
        """The positions that share weights lie side by side if they can, or one above the other."""
        reuse = self.reuse
        if self.patches:
            return [self._block(rows, columns, 0 if self.patches.batch == reuse else None)]
        wide, tall = columns.size // reuse * reuse, rows.size // reuse * reuse
        rest = columns.part(wide, columns.size)
        parts = (
            (rows, columns.part(0, wide), 1),
            (rows.part(0, tall), rest, 0),
            (rows.part(tall, rows.size), rest, None),
        )
        return [self._block(y, x, axis) for y, x, axis in parts if y.size and x.size]

    def _block(self, rows: Span, columns: Span, axis: int | None) -> Block:
        """With no `axis` to share along, each position is made `reuse` times over."""
        (height, width, words), inputs, reuse = self.kernel, self.array.inputs, self.reuse
        start, *axes = self._moves(rows, columns, words * inputs)
        repeat = Loop(reuse, weight=1)
        if axis is not None:
            turns, source, _, _, target, _, _ = axes[axis]
            repeat = repeat._replace(source=source, target=target)
            axes[axis] = Loop(turns // reuse, source=source * reuse, target=target * reuse)
        line = width * words * reuse
        per_pass, stored = height * line, len(self.stored_passes)
        nest = Nest(
            repeat,
            Loop(len(columns.taps) * words, source=inputs, weight=reuse),
            Loop(len(rows.taps), self.stage.source_shape.width * self.source_pitch, line),
            Loop(len(self.passes), weight=per_pass * (stored > 1), passes=1),
            axes[1],
            self._group(0, per_pass * stored),
            axes[0],
        )
        first_weight = rows.taps.start * line + columns.taps.start * words * reuse
        return Block(self, rows, columns, start._replace(weight=first_weight), nest)


@dataclass(frozen=True, kw_only=True, eq=False)
class VectorFold(Fold):
    """A stage on the vector unit, a slot of channels at a time.

    If the kernel `slides`, each value is read once for all of a kernel row's `taps`.
    """

    taps: int

    @cached_property
    def slides(self) -> bool:
        return can_slide(self.stage, self.array) and self.stage.windows[1].kernel <= self.taps

    @property
    def warm_up(self) -> int:
        return ceil_div(self.taps, self.stage.windows[1].stride) - 1 if self.slides else 0

    @property
    def first_column(self) -> int:
        """The input column at which a sliding kernel's warm-up begins."""
        kernel, stride, padding = self.stage.windows[1]
        return kernel - padding - (self.warm_up + 1) * stride

    @property
    def slide(self) -> Slide:
        if not self.slides:
            return Slide()
        inside, stride = -self.first_column, self.stage.windows[1].stride
        return Slide(True, inside, inside + self.stage.source_shape.width, self.warm_up * stride)

    @cached_property
    def weight_shape(self) -> tuple[int, int, int, int]:
        """Groups, passes, rows and columns, with one where the weights do not differ."""
        channels, _, rows, columns = map(
            max, zip(*(one.weights.shape for one in self.passes), strict=True)
        )
        groups = self.groups if channels > 1 else 1
        return groups, len(self.passes), rows, 1 if self.slides else columns

    @property
    def weight_words(self) -> int:
        return prod(self.weight_shape)

    @property
    def _patch_taps(self) -> tuple[range, range]:
        down, across = self.stage.windows
        return range(down.kernel), range(across.kernel)

    def _steps(self, rows: Span, columns: Span) -> int:
        across = columns.stride if self.slides else len(columns.taps)
        return len(self.passes) * len(rows.taps) * across

    def _column_spans(self) -> tuple[Span, ...]:
        stage, window = self.stage, self.stage.windows[1]
        if self.slides:
            size, taps = stage.shape.width, range(window.kernel)
            return (Span(0, size, taps, self.first_column, window.stride),)
        return _spans(window, stage.source_shape.width, stage.shape.width, stage.repeats.width)

    def _blocks_of(self, rows: Span, columns: Span) -> list[Block]:
        stage, pitch = self.stage, self.source_pitch
        start, down, across = self._moves(rows, columns, pitch)
        line = stage.source_shape.width * pitch
        if self.patches:
            pitch, line = self.patches.tap_pitch, self.patches.tap_pitch * self.patches.width
        shape = self.weight_shape
        per_group, per_pass, per_row, per_column = (
            prod(shape[n + 1 :]) * (size > 1) for n, size in enumerate(shape)
        )
        tap_rows = Loop(len(rows.taps), line, per_row)
        tap_columns = Loop(len(columns.taps), pitch, per_column)
        passes = Loop(len(self.passes), weight=per_pass, passes=1)
        inner = tap_columns, tap_rows, passes
        if stage.kind == "max":
            inner = passes, tap_columns, tap_rows
        elif self.slides:
            inner = tap_rows, tap_columns._replace(turns=columns.stride), passes
            across = across._replace(turns=across.turns + self.warm_up)
            start = start._replace(target=start.target - self.warm_up * across.target)
        group = self._group(self.array.lanes * (stage.repeats.channels == 1), per_group)
        first_weight = rows.taps.start * per_row + columns.taps.start * per_column
        nest = Nest(Loop(), *inner, across, group, down)
        return [Block(self, rows, columns, start._replace(weight=first_weight), nest)]


def can_slide(stage: Stage, array: Array) -> bool:
    """Whether neighbouring outputs share inputs, in one pass, and code 0 can stand for padding."""
    if stage.kind != "depthwise" or stage.streamed or len(passes_of(stage, array.codes)) > 1:
        return False
    window = stage.windows[1]
    return window.stride < window.kernel and (
        stage.operands[0].tensor.levels.low == 0 or not stage.padded
    )


@cache
def _spans(window: Window, inputs: int, outputs: int, repeats: int = 1) -> tuple[Span, ...]:
    kernel, stride, padding = window
    if repeats > 1:
        # Either each input fills a span, or each span takes every `repeats`th output.
        if (used := ceil_div(outputs, repeats)) <= repeats:
            spans = [Span(n * repeats, repeats, range(1), n, 0) for n in range(used)]
        else:
            spans = [Span(n, used, range(1), 0, 1, repeats) for n in range(repeats)]
        return tuple(span.within(range(outputs)) for span in spans)

    def taps(output: int) -> range:
        start = output * stride - padding
        return range(max(-start, 0), min(inputs - start, kernel))

    runs = ((inside, list(run)) for inside, run in groupby(range(outputs), taps))
    return tuple(
        Span(run[0], len(run), inside, run[0] * stride - padding + inside.start, stride)
        for inside, run in runs
    )
