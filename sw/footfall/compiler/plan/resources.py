"""The logic of each part of the engine and of the heads, counted from its structure."""

from functools import reduce
from operator import or_

from footfall.compiler.plan.boxes import FIELD_CYCLES, OVERLAP_CYCLES, BoxPlan
from footfall.compiler.plan.logic import (
    Logic,
    adder,
    choice,
    comparison,
    counter,
    delay,
    gate,
    memory,
    tree,
)
from footfall.compiler.plan.program import Program, pointer_bits
from footfall.compiler.plan.schedule import (
    ROUNDING_CYCLES,
    SEARCH_CYCLES_PER_BIT,
    WORD_CYCLES,
    Schedule,
)
from footfall.compiler.plan.stores import READ_CYCLES, ceil_div, ceil_log2
from footfall.spec.heads import LOGIT_BITS
from footfall.spec.view import PITCH_BITS

_PIXEL_BITS = 12


def engine_parts(schedule: Schedule, program: Program) -> dict[str, Logic]:
    clusters = schedule.array.clusters
    return {
        "line buffer": _patches(schedule),
        "sequencer": _sequencer(schedule, program),
        "weights": memory(schedule.weights) * clusters,
        "array": _array(schedule) + _pooling(schedule),
        "activations": _activations(schedule),
        "maps": _maps(schedule),
        "results": _results(schedule),
    }


def _patches(schedule: Schedule) -> Logic:
    stage, fold = schedule.stages[0], schedule.folds[0]
    x, y = (ceil_log2(len(stage.walk(axis)[0])) for axis in (1, 0))
    words = fold.words * fold.kernel[0] * fold.kernel[1]
    return (
        counter(x)
        + counter(y)
        + gate(6, 2)
        + counter(ceil_log2(schedule.patches.depth) + 1) * 4
        + delay(stage.cell_bits + x + ceil_log2(words) + 2, READ_CYCLES)
        + delay(stage.patch_bits)
        + memory(schedule.lines)
        + memory(schedule.patches)
        + choice(min(schedule.array.word_bits, stage.patch_bits), words)
    )


def _sequencer(schedule: Schedule, program: Program) -> Logic:
    loops = [
        program.widths[name] for name in ("word", "tap_row", "group", "column", "row", "pause")
    ]
    total = memory(program.store) + gate(20, 1.5) + delay(program.widths["bias"] + 4)
    for bits in [*loops, ceil_log2(program.store.depth)]:
        total += counter(bits)
    for bits in pointer_bits(schedule).values():
        total += adder(bits) + gate(bits, 2.5)
    return total


def _array(schedule: Schedule) -> Logic:
    array, value = schedule.array, schedule.value_bits
    codes, in_luts = array.codes, array.inputs - array.packed_inputs
    if not schedule.weights.depth:
        return Logic()
    digits, bits = ceil_div(codes.weight_bits, 2), codes.activation_bits + (codes.weight_bits > 1)
    field = codes.field_bits(array.packing)
    # One-bit products merge into the first adders' gates.
    in_logic = Logic(gates=array.lut_terms * bits * (bits > 1)) + tree(in_luts, bits) * digits
    packed = Logic(multipliers=array.multipliers) + tree(array.multipliers, field)
    packed += delay(array.packed_inputs * codes.weight_bits + array.multipliers * field)
    trees = digits * bool(in_luts) + bool(array.multipliers)
    row = in_logic + packed + adder(field + 2) * (trees - 1) + adder(value) + Logic(gates=value)

    sums, pairs = array.cluster * value, ceil_div(array.clusters, 2)
    skew = delay(array.word_bits + 2, array.clusters - 1 + bool(array.multipliers))
    drain = gate(sums * pairs) + gate(sums, max(ceil_div(pairs - 1, 3), 1))
    total = row * array.outputs + skew + drain + delay(2, WORD_CYCLES + array.depth)
    if codes.binary:
        return total + delay(sums)
    reference = tree(array.inputs, codes.activation_bits) + adder(value) * 2 + gate(value, 2)
    return total + reference + adder(value) * array.cluster


def _pooling(schedule: Schedule) -> Logic:
    array, value = schedule.array, schedule.value_bits
    if not any(stage.pools for stage in schedule.stages):
        return Logic()
    bits = array.codes.activation_bits
    row = choice(bits, array.slots_per_word) + delay(bits, schedule.sum_cycles - WORD_CYCLES - 1)
    return (row + adder(value) + Logic(gates=2 * value + bits)) * array.cluster + delay(20)


def _activations(schedule: Schedule) -> Logic:
    value, code = schedule.value_bits, schedule.code_bits
    roundings = [stage.rounding for stage in schedule.stages if stage.rounding]
    row = adder(value) + choice(value, len({stage.source_levels.step for stage in schedule.stages}))
    if roundings:
        shifts = {rounding.shift for rounding in roundings}
        kept = value - min(shifts)
        row += (
            delay(kept)
            + choice(kept, len(shifts))
            + gate(2 * code + 4, 2)
            + Logic(gates=max(shifts))
        )
        row += delay(code, schedule.activation_cycles - ROUNDING_CYCLES)
    for known in range(schedule.search_bits):
        row += memory(schedule.thresholds(known)) + comparison(value)
        row += delay(value * (known < schedule.search_bits - 1) + known, SEARCH_CYCLES_PER_BIT)
    target, bias = pointer_bits(schedule)["target"], ceil_log2(schedule.biases.depth)
    thresholds = ceil_log2(schedule.threshold_starts[-1] + 1)
    holds = ceil_div(schedule.sum_cycles, schedule.least_position_cycles)
    addresses = delay(target + bias + thresholds, holds) + delay(2, schedule.sum_cycles)
    addresses += delay(target + 1, schedule.activation_cycles)
    counters = counter(target) + counter(bias) + counter(thresholds) + gate(16)
    return row * schedule.array.cluster + memory(schedule.biases) + addresses + counters


def _maps(schedule: Schedule) -> Logic:
    bits = schedule.array.word_bits
    if not schedule.maps.depth:
        return delay(bits)
    address = ceil_log2(schedule.maps.depth)
    return (
        memory(schedule.maps)
        + gate(bits) * 2
        + delay(address)
        + gate(schedule.array.slots_per_word)
    )


def _results(schedule: Schedule) -> Logic:
    address, bits = ceil_log2(schedule.results.depth), schedule.result_bits
    counters = counter(address) * 2 + counter(ceil_log2(schedule.stages[-1].target.channels))
    return (
        memory(schedule.results)
        + counters
        + delay(bits + 16)
        + choice(bits, schedule.array.cluster)
    )


def gains(schedule: Schedule, values: tuple[int, ...]) -> Logic:
    """Synthesis drops the addend of each bit that no gain has."""
    bits, terms = schedule.result_bits, reduce(or_, values).bit_count()
    products = tree(terms, bits + 2) + Logic(gates=terms * (bits + len(values) // 8))
    return products + adder(bits + 8) + delay(2 * bits + terms)


def decision(schedule: Schedule) -> Logic:
    bits = schedule.result_bits
    return (
        delay(bits)
        + comparison(bits)
        + comparison(LOGIT_BITS)
        + gate(8, 2)
        + Logic(gates=bits + 12)
    )


def boxes(schedule: Schedule, plan: BoxPlan) -> Logic:
    edge, value, place = plan.edge_bits, schedule.result_bits, ceil_log2(plan.anchors)
    box = plan.candidates.width
    operand = 16 if plan.budget.family == "ice40" else 18
    across = ceil_div(edge, operand)
    decode = adder(value) * 2 + comparison(value) * 2 + comparison(edge) * 2 + counter(edge) * 4
    decode += gate(value + edge + 20, 1.5) + delay(2 * box + 3 * LOGIT_BITS)
    overlap = (comparison(edge) + gate(edge)) * 4 + adder(edge) * 4 + adder(2 * edge) * 2
    overlap += comparison(2 * edge) + delay(edge, 20) + Logic(multipliers=2 * across**2)
    suppress = memory(plan.candidates) + gate(box) + delay(box, OVERLAP_CYCLES + 2.7)
    suppress += delay(6 * edge + 4 * place + 30) + counter(place) * 4 + comparison(LOGIT_BITS)
    wide = edge + PITCH_BITS - plan.head.fraction_bits - 8
    scale = (gate(edge) + delay(wide) + adder(wide) + comparison(wide) + gate(_PIXEL_BITS)) * 2
    scale += (
        gate(PITCH_BITS + 5 * _PIXEL_BITS + 16) + adder(_PIXEL_BITS) * 5 + delay(box + FIELD_CYCLES)
    )
    scale += Logic(multipliers=2 * across * ceil_div(PITCH_BITS, operand))
    send = memory(plan.payload) + counter(ceil_log2(plan.payload.depth)) * 3
    return decode + overlap + suppress + scale + send
