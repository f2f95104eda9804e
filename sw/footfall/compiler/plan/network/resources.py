"""The logic of each part of the engine, counted from its structure."""

from footfall.compiler.plan.logic import (
    Logic,
    adder,
    choice,
    comparison,
    counter,
    delay,
    gate,
    lookup,
    memory,
    multiplier,
    tree,
)
from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.program import LOOPS
from footfall.compiler.plan.stores import ceil_div, ceil_log2


def unit_parts(memories: Memories) -> dict[str, Logic]:
    """The parts that do not depend on the order of work, and so are quick to count."""
    datapath = memories.datapath
    return {
        "weights": _weights(memories),
        "array": _array(datapath) if datapath.dense else Logic(),
        "vector unit": _vector(memories) if datapath.vector else Logic(),
        "activations": _activations(memories),
        "results": _results(memories),
    }


def schedule_parts(memories: Memories) -> dict[str, Logic]:
    return {
        "line buffer": _line_buffer(memories),
        "sequencer": _sequencer(memories) + _drain(memories),
        "maps": _maps(memories),
    }


def _line_buffer(memories: Memories) -> Logic:
    datapath = memories.datapath
    patches, read = datapath.patches, datapath.read_cycles
    y, x = (ceil_log2(len(walk.ends)) for walk in patches.walks)
    distinct = min(patches.bits, patches.words * patches.array.word_bits)
    return (
        counter(x)
        + counter(y)
        + gate(12, 2)
        + counter(ceil_log2(memories.patches.depth) + 1) * 3
        + delay(patches.beat_bits + x + ceil_log2(patches.words) + 2, read)
        + delay(patches.bits)
        + memory(memories.lines)
        + memory(memories.patches)
        + Logic(gates=0.6 * distinct * (patches.words > 1))
    )


def _sequencer(memories: Memories) -> Logic:
    program, fast = memories.program, memories.datapath.fast
    widths, pointers = program.blocks.widths, program.pointer_bits
    total = memory(memories.blocks) + delay(memories.blocks.width, fast) + gate(24, 1.5)
    counts = [widths[f"{loop}_turns"] for loop in LOOPS]
    for bits in (*counts, widths["pause"], 2 * widths["beyond"], ceil_log2(memories.blocks.depth)):
        total += counter(bits)
    for name, bits in pointers.items():
        moves = sum(program.blocks.fields[f"{name}_{loop}"].any() for loop in LOOPS)
        total += (adder(bits) + gate(bits, 0.6 + 0.5 * moves)) * bool(bits)
    source = pointers["source"]
    return total + memory(memories.passes) + adder(source) + delay(source + 12, 3 * fast + 0.3)


def _drain(memories: Memories) -> Logic:
    program, datapath = memories.program, memories.datapath
    times, pointers, stages = datapath.latencies, program.pointer_bits, len(datapath.folds)
    target, counted = pointers["target"], pointers["bias"] + pointers["threshold"]
    order = target + counted + program.blocks.widths["pitch"] / 2 + ceil_log2(stages) + 3
    spacing = min(entry.block.steps for entry in program.schedule.entries)
    total = delay(order, ceil_div(times.drain - 1, spacing)) + delay(times.drain) + gate(order)
    total += adder(target + counted) * any(fold.drains > 1 for fold in datapath.folds)
    total += adder(target) * (1 + (datapath.array.reuse > 1)) + lookup(target, stages) + gate(10)
    return total + delay(target + 4, times.write - times.drain - 2)


def _weights(memories: Memories) -> Logic:
    datapath = memories.datapath
    array, address = datapath.array, ceil_log2(max(memories.weight_words, 1))
    if not datapath.dense:
        return Logic()
    stores = memories.weights
    total = sum(
        map(memory, stores),
        delay(address, len(stores) + datapath.latencies.tile - datapath.read_cycles - 1),
    )
    held = delay(array.products * array.codes.weight_bits * (array.reuse > 1))
    return total + held + Logic(gates=address * memories.in_spram, sprams=memories.sprams)


def _array(datapath: Datapath) -> Logic:
    array, times, bits = datapath.array, datapath.latencies, datapath.dense_bits
    codes, reuse, shifts = array.codes, array.reuse, len(datapath.dense_shifts)
    sums = adder(bits) + Logic(gates=bits * (1 + shifts // 2)) + delay(bits, reuse - 1)
    sums += gate(bits * reuse) if reuse > 1 or array.lanes < array.outputs else delay(bits)
    product = (array.inputs * codes.top_product).bit_length()
    row = _dot_product(array) + sums + delay(product, (reuse - 1) / 2)
    copies = (times.tile > times.operand) + (reuse - 1) / 2
    tile = delay(array.inputs * codes.activation_bits, copies) + delay(4 * datapath.fast)
    tile += delay(array.packed_inputs * codes.activation_bits)
    total = (
        row * array.outputs + tile * array.tiles + delay(2 + shifts, times.product - times.operand)
    )
    if codes.binary:
        return total
    negations = tree(array.lut_inputs, codes.activation_bits - 1) + gate(array.lut_inputs, 2)
    reference = tree(array.inputs, codes.activation_bits) + adder(product) * 2 + sums
    return total + reference + negations * bool(codes.recoded_places)


def _dot_product(array: Array) -> Logic:
    codes, levels = array.codes, array.shared_levels
    bits = (
        codes.activation_bits if codes.binary else codes.weight_bits + (codes.activation_bits > 1)
    )
    # One-bit products merge into the first adders' gates.
    products = Logic(gates=array.lut_inputs * bits * (bits > 1))
    terms = ceil_div(array.lut_inputs, 1 << levels)
    if array.shares_adders:
        shared = Logic(
            adder_bits=2 * codes.weight_bits, adders=1 / array.tile_rows, registers=bits + 1.6
        )
        products += shared * (array.lut_inputs - terms) + tree(terms, bits + levels)
    else:
        products += tree(array.lut_inputs, bits)
    field = codes.field_bits(array.packing)
    packed = Logic(multipliers=array.multipliers) + tree(array.multipliers, field)
    packed += delay(array.packed_inputs * codes.weight_bits + array.multipliers * field)
    trees = codes.partial_products * bool(array.lut_inputs) + bool(array.multipliers)
    return products * codes.partial_products + packed + adder(field + 3) * (trees - 1)


def _vector(memories: Memories) -> Logic:
    datapath = memories.datapath
    times, fast, taps = datapath.latencies, datapath.fast, datapath.taps
    digit, bits, held = (
        datapath.array.codes.activation_bits,
        datapath.vector_bits,
        datapath.register_bits,
    )
    passes = [one for fold in datapath.vector for one in fold.passes]
    weight = max(datapath.vector_weight_bits, (held + 1) * any(one.by_register for one in passes))
    wait = times.product - datapath.vector_depth - times.operand
    lane = gate(digit) + delay(digit, wait) + gate(held) + delay(bits)
    if weight:
        tap = multiplier(weight, digit) + gate(weight * fast, 0.5) + adder(bits) + Logic(gates=bits)
        lane += tap * taps + Logic(gates=bits * (len(datapath.vector_shifts) // 2))
    if any(one.compares for one in passes):
        lane += comparison(held) + gate(held) + delay(held, datapath.vector_depth - 1)
    control = delay(8, times.product - times.operand) + delay(8, times.operand)
    return lane * datapath.array.lanes + memory(memories.vector_weights) + control


def _activations(memories: Memories) -> Logic:
    datapath = memories.datapath
    bits, clipped, fast = datapath.sum_bits, datapath.clipped_bits, datapath.fast
    stages, both = datapath.stages.all, bool(datapath.dense and datapath.vector)
    roundings = [stage.rounding for stage in stages if stage.rounding]
    lane = (
        adder(bits) + choice(bits, len({stage.gain for stage in stages})) + choice(bits, 1 + both)
    )
    if datapath.dense and not datapath.array.codes.binary:
        lane += comparison(bits)
    lane += Logic(registers=bits * fast) + delay(bits * fast)
    wait = datapath.latencies.code - datapath.latencies.sum - 1
    if roundings:
        shifts = {rounding.shift for rounding in roundings}
        lane += choice(clipped + 2, len(shifts)) + Logic(gates=(bits + max(shifts)) / 3)
        lane += gate(clipped, 1.5) + Logic(registers=(2 * clipped + 5) * fast)
        lane += delay(datapath.code_bits - clipped, wait) + delay(
            clipped, wait - datapath.rounding_cycles
        )
        lane += adder(clipped + 1) * 2 * any(rounding.tie_parity == 0 for rounding in roundings)
    for known in range(datapath.search_bits):
        lane += memory(memories.thresholds(known)) + comparison(bits)
        lane += delay(bits * (known < datapath.search_bits - 1) + known, datapath.read_cycles + 1)
    settings = lookup(8, len(stages)) + delay(ceil_log2(len(stages)), wait + datapath.read_cycles)
    banks = datapath.array.lanes // memories.bank_lanes
    return (
        lane * datapath.array.lanes
        + (memory(memories.biases) + settings + delay(bits * fast)) * banks
    )


def _maps(memories: Memories) -> Logic:
    datapath = memories.datapath
    array, fast = datapath.array, datapath.fast
    bits, slots = array.word_bits, array.word // array.lanes
    read = Logic(registers=bits * fast) + choice(bits, 2)
    for values in {array.inputs * bool(datapath.dense), array.lanes * bool(datapath.vector)}:
        width = values * array.codes.activation_bits
        read += Logic(registers=width) + choice(width, array.word // max(values, 1))
    slot = array.lanes * array.codes.activation_bits
    digits = max(fold.digits for fold in datapath.folds)
    write = (
        choice(slot, digits)
        + delay(slot, 2 * fast)
        + Logic(gates=slots + bits * array.codes.binary)
    )
    return read + (write + memory(memories.maps)) * bool(memories.maps.depth)


def _results(memories: Memories) -> Logic:
    datapath, store = memories.datapath, memories.results
    address, bits = ceil_log2(store.depth + 1), datapath.result_bits
    channel = ceil_log2(sum(fold.stage.shape.channels for fold in datapath.outputs))
    counters = counter(address) * 2 + counter(channel) * 2 + gate(8, 2)
    return (
        memory(store)
        + counters
        + delay(store.width + address, 2 * datapath.fast)
        + delay(channel + 2, datapath.result_cycles)
        + choice(bits, memories.result_lanes)
        + adder(datapath.value_bits)
    )
