"""What the engine's read-only memories hold, as arrays of `(words, values in a word)`."""

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.chain import Convolution, Pool
from footfall.compiler.plan.schedule import Fold, Schedule
from footfall.compiler.plan.stages import Span, input_slices

Table = NDArray[np.int64]


def patch_lanes(fold: Fold) -> list[tuple[int, int] | None]:
    """For each lane of the first stage's words: a value of the patch, and its slice's lowest bit.

    A patch's values are in row, column, channel order. A lane that is None holds zero.
    """
    stage, lanes_per_tap = fold.stage, fold.words * fold.array.inputs
    slices = input_slices(stage.source_levels.bits, fold.array.codes.activation_bits)
    values = np.arange(stage.patch_bits // stage.source_levels.bits)
    lanes: list[tuple[int, int] | None] = []
    for tap in values.reshape(fold.kernel[0] * fold.kernel[1], -1).tolist():
        used = [(value, start) for value in tap for start in slices]
        lanes += used + [None] * (lanes_per_tap - len(used))
    return lanes


def weight_tables(schedule: Schedule) -> list[Table]:
    """The weights' codes for each cluster."""
    array = schedule.array
    words = [
        _arranged(fold).transpose(0, 2, 3, 4, 1, 5).reshape(fold.weight_words, array.clusters, -1)
        for fold in schedule.folds
        if not fold.stage.pools
    ]
    return list(array.codes.of_weights(np.concatenate(words)).transpose(1, 0, 2))


def bias_table(schedule: Schedule) -> Table:
    """For each block and slot, all that turns the array's sum of codes into the layer's sum."""
    tables = []
    for fold in schedule.folds:
        stage = fold.stage
        excess = None if stage.pools else schedule.array.excess(_arranged(fold))
        for rows, columns in fold.blocks:
            # Channels that only fill a slot must come out as code 0.
            biases = np.full(fold.slots * fold.array.cluster, -1 << schedule.value_bits - 1)
            offset = stage.rounding.offset if stage.rounding else 0
            biases[: stage.target.channels] = _constant(fold, rows, columns) + offset
            if excess is not None:
                inside = excess[:, : fold.drains * fold.array.cluster, rows.taps][
                    :, :, :, columns.taps
                ]
                biases -= stage.source_levels.step * inside.sum(axis=(2, 3, 4)).ravel()
            tables.append(biases.reshape(fold.slots, -1))
    return np.concatenate(tables)


def threshold_table(schedule: Schedule, row: int, known_bits: int) -> Table:
    """For each slot and each value of a code's first bits, the step that decides its next bit."""
    bits, never = schedule.search_bits, (1 << schedule.value_bits - 1) - 1
    tables = []
    for fold in (fold for fold in schedule.folds if fold.stage.searches):
        channels, count = fold.stage.steps.shape
        steps = np.full((fold.slots * fold.array.cluster, 1 << bits), never)
        steps[:channels, :count] = fold.stage.steps
        tables.append(steps[row :: fold.array.cluster])
    spacing = 1 << (bits - known_bits)
    return np.concatenate(tables)[:, spacing // 2 - 1 :: spacing].reshape(-1, 1)


def _arranged(fold: Fold) -> Table:
    """A stage's weights as `(groups, outputs, kernel rows, kernel columns, words, inputs)`."""
    layer, array = fold.stage.layer, fold.array
    assert isinstance(layer, Convolution)
    weights = layer.weights.astype(np.int64).transpose(0, 2, 3, 1)
    channels = np.arange(len(weights))
    # Where a binary array has no weight, the activation is 0, and a weight of 1 keeps it so.
    shape = (fold.groups, array.outputs, *fold.kernel, fold.steps_per_tap * array.inputs)
    arranged = np.full(shape, int(array.codes.binary))
    groups, rows = divmod(channels, fold.drains * array.cluster)
    if layer.depthwise:
        arranged[groups, rows, :, :, channels % array.inputs] = weights[..., 0]
    else:
        if fold.flat:
            values = [lane[0] for lane in patch_lanes(fold) if lane]
            weights = weights.reshape(len(weights), 1, 1, -1)[..., values]
        arranged[groups, rows, :, :, : weights.shape[3]] = weights
    return arranged.reshape(*shape[:4], fold.steps_per_tap, array.inputs)


def _constant(fold: Fold, rows: Span, columns: Span) -> Table | int:
    """A layer's sums in a block where every input has code 0."""
    layer, low = fold.stage.layer, fold.stage.source_levels.low
    if isinstance(layer, Pool):
        return low if layer.reduce == "max" else low * len(rows.taps) * len(columns.taps)
    inside = layer.weights if fold.flat else layer.weights[:, :, rows.taps][..., columns.taps]
    return layer.bias + low * inside.sum(axis=(1, 2, 3), dtype=np.int64)
