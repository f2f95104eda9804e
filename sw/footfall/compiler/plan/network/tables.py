"""What the engine's read-only memories hold, as arrays of `(words, values in a word)`."""

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.folds import DenseFold, Fold, VectorFold
from footfall.compiler.plan.network.passes import Pass
from footfall.compiler.plan.network.stages import Integers
from footfall.compiler.plan.stores import round_up


def weight_places(array: Array) -> Integers:
    """Where the weight of each `(row, input)` lies among a tile's.

    Where rows share adders, two inputs alternate, so that a mask leaves one input's weights with
    room for their sums between them.
    """
    places = np.arange(array.tile_rows * array.inputs)
    if not array.shares_adders:
        return places.reshape(array.tile_rows, array.inputs)
    return places.reshape(-1, array.tile_rows, 2).transpose(1, 0, 2).reshape(array.tile_rows, -1)


def weight_bits(datapath: Datapath) -> NDArray[np.uint8]:
    """The array's weights, bit by bit. Word `reuse * n + k` is for tiles `k`, `k + reuse`..."""
    array, tables = datapath.array, []
    for fold in datapath.dense:
        codes = np.stack([_codes(fold, one) for one in fold.stored_passes], axis=1)
        words = np.moveaxis(codes, 2, -2).reshape(-1, array.tiles, array.tile_rows * array.inputs)
        tiles = words[..., np.argsort(weight_places(array).ravel())]
        turns = tiles.reshape(len(words), -1, array.reuse, tiles.shape[-1]).swapaxes(1, 2)
        tables.append(turns.reshape(fold.weight_words, -1, 1).astype(np.uint16))
    bits = np.concatenate(tables) >> np.arange(array.codes.weight_bits, dtype=np.uint16) & 1
    return bits.reshape(len(bits), -1).astype(np.uint8)


def vector_weight_table(datapath: Datapath) -> Integers:
    """For each lane, the weights of its taps. Only a sliding kernel uses any but the last."""
    lanes, tables = datapath.vector_weight_lanes, []
    for fold in datapath.vector:
        groups, _, rows, columns = fold.weight_shape
        table = np.zeros((*fold.weight_shape, lanes, datapath.taps), np.int64)
        width = fold.stage.windows[1].kernel if fold.slides else columns
        for n, one in enumerate(fold.passes):
            weights = np.resize(one.weights, (groups * lanes, *one.weights.shape[2:]))
            weights = np.broadcast_to(weights, (groups * lanes, rows, width))
            weights = weights.reshape(groups, lanes, rows, width)
            if fold.slides:
                table[:, n, :, 0, :, -width:] = weights.transpose(0, 2, 1, 3)
            else:
                table[:, n, ..., -1] = weights.transpose(0, 2, 3, 1)
        tables.append(table.reshape(fold.weight_words, -1))
    return np.concatenate(tables)


def bias_table(datapath: Datapath) -> Integers:
    """For each set of taps and slot, all that turns a unit's sum of codes into the stage's sum."""
    tables = []
    for fold in datapath.folds:
        stage = fold.stage
        constants = _dense_constants(fold) if isinstance(fold, DenseFold) else None
        # Channels that only fill a slot must come out as code 0.
        least = -1 << (datapath.dense_bits if stage.dense else datapath.sum_bits) - 1
        own = stage.bias + (stage.rounding.offset if stage.rounding else 0)
        for rows, columns in fold.tap_sets:
            if isinstance(fold, VectorFold):
                biases = _in_lanes(fold, own + _vector_constant(fold, rows, columns), least)
            else:
                assert constants is not None
                biases = _in_lanes(fold, own, least)
                biases += constants[: len(biases), rows][..., columns].sum(axis=(1, 2))
            tables.append(biases.reshape(fold.slots, -1))
    return np.concatenate(tables)


def threshold_table(datapath: Datapath, lane: int, known_bits: int) -> Integers:
    """For each slot and each value of a code's first bits, the step that decides its next bit."""
    bits, never = datapath.search_bits, (1 << datapath.sum_bits - 1) - 1
    tables = []
    for fold in (fold for fold in datapath.folds if fold.threshold_slots):
        rows, count = fold.stage.steps.shape
        steps = np.full((rows, 1 << bits), never)
        steps[:, :count] = fold.stage.steps
        if fold.shares_thresholds:
            tables.append(steps.repeat(fold.threshold_slots, axis=0))
        else:
            tables.append(_in_lanes(fold, steps, never)[lane :: fold.array.lanes])
    spacing = 1 << (bits - known_bits)
    return np.concatenate(tables)[:, spacing // 2 - 1 :: spacing].reshape(-1, 1)


def _in_lanes(fold: Fold, by_channel: Integers, filler: int) -> Integers:
    """For each lane of the stage's slots, its channel's entry."""
    lanes = np.full((fold.slots * fold.array.lanes, *by_channel.shape[1:]), filler)
    for start in range(0, fold.positions * fold.target_pitch, fold.target_pitch):
        lanes[start : start + len(by_channel)] = by_channel
    return lanes


def _arranged(fold: DenseFold, weights: Integers) -> Integers:
    """An operand's weights as `(groups, outputs, kernel rows, kernel columns, words, inputs)`."""
    array, (channels, sources, height, width) = fold.array, weights.shape
    window, offset = fold.column_window
    columns = window.kernel * fold.column_positions
    per_group = fold.drains * array.lanes
    pitch = sources if fold.patches else fold.source_pitch
    spread = np.zeros((fold.groups * per_group, height, columns, pitch), np.int64)
    for position in range(fold.positions):
        row, column = position * fold.target_pitch, offset + position * fold.stage.windows[1].stride
        spread[row : row + channels, :, column : column + width, :sources] = np.moveaxis(
            weights, 1, 3
        )
    values = spread.reshape(fold.groups, per_group, -1)
    size = round_up(values.shape[2], array.inputs)
    arranged = np.zeros((fold.groups, array.outputs, size), np.int64)
    arranged[:, :per_group, : values.shape[2]] = values
    return arranged.reshape(fold.groups, array.outputs, *fold.kernel, array.inputs)


def _codes(fold: DenseFold, one: Pass) -> Integers:
    codes, weights = fold.array.codes, _arranged(fold, one.weights)
    if codes.binary:
        # Where there is no weight the activation is 0, and a weight of 1 keeps it so.
        return (weights >= 0).astype(np.int64)
    _, zero = codes.weight_digits(*fold.stage.weight_ranges[one.operand])
    return weights + zero >> one.weight_digit * codes.weight_bits & codes.top_weight


def _dense_constants(fold: DenseFold) -> Integers:
    """What each `(lane, kernel row, kernel column)` must add to the array's sums."""
    stage, array = fold.stage, fold.array
    total = sum(
        operand.tensor.levels.low * _arranged(fold, operand.weights).sum(axis=-1)
        for operand in stage.operands
    )
    total -= stage.gain * sum(array.excess(_codes(fold, one)) << one.place for one in fold.passes)
    return np.sum(total, axis=-1)[:, : fold.drains * array.lanes].reshape(-1, *fold.kernel[:2])


def _vector_constant(fold: VectorFold, rows: range, columns: range) -> Integers | int:
    """A stage's sums where every input has code 0."""
    operands = fold.stage.operands
    lows = [operand.tensor.levels.low for operand in operands]
    if fold.stage.kind in ("max", "product"):
        return int(np.prod(lows))
    inside = (operand.weights[:, 0, rows][..., columns].sum(axis=(1, 2)) for operand in operands)
    return sum(low * weights for low, weights in zip(lows, inside, strict=True))
