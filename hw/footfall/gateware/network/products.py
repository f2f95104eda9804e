"""The multiply-accumulate array, in hard multipliers and LUTs."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.array import Array
from footfall.compiler.plan.schedule import WORD_CYCLES, Schedule
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2
from footfall.compiler.plan.tables import weight_tables
from footfall.gateware.lib.arithmetic import Expression, fields, mul_const, or_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up
from footfall.gateware.network.adders import Term, add_all, add_pairs


class Products(wiring.Component):
    """Sums of weights times codes, plus the array's `excess`.

    `word` comes `WORD_CYCLES` after its `weight` address, `first` and `last`. The `sums` of the
    first `drains` clusters follow one a clock, from `sum_cycles` after `last`. Each cluster runs
    a clock behind the one before, so no signal has to reach the whole array at once, and a sum is
    taken straight from its accumulator in the clock in which it is whole.
    """

    weight: Signal
    first: Signal
    last: Signal
    word: Signal
    drains: Signal
    sums: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, array = schedule, schedule.array
        super().__init__(
            {
                "weight": In(ceil_log2(schedule.weights.depth)),
                "first": In(1),
                "last": In(1),
                "word": In(array.word_bits),
                "drains": In(range(array.clusters + 1)),
                "sums": Out(array.cluster * schedule.value_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._schedule
        array, bits = schedule.array, schedule.value_bits
        word, address = self.word, delayed(m, self.weight, WORD_CYCLES - READ_CYCLES)
        first = delayed(m, self.first, WORD_CYCLES + array.depth)
        whole = delayed(m, self.last, WORD_CYCLES + array.depth + 1)
        reference = None if array.codes.binary else self._reference(m, first, whole)

        offers = []
        for index, table in enumerate(weight_tables(schedule)):
            weights = look_up(m, f"weights_{index}", schedule.weights, table, address)
            next_word = delayed(m, word)
            sums = []
            for row, row_weights in enumerate(fields(weights, array.cluster)):
                m.submodules[f"row_{index * array.cluster + row}"] = logic = Module()
                product = _dot_product(logic, array, word, next_word, row_weights)
                sums.append(_accumulated(logic, product, first, bits))
            offers.append(Mux(whole, Cat(sums), 0) if array.clusters > 1 else Cat(sums))
            word, address, first = next_word, delayed(m, address), delayed(m, first)
            whole = delayed(m, whole & (self.drains > index + 1))

        pairs = [delayed(m, or_tree(offers[n : n + 2])) for n in range(0, len(offers), 2)]
        totals = fields(delayed(m, or_tree(pairs)), array.cluster)
        if reference is not None:
            totals = [(total - reference)[:bits] for total in totals]
        m.d.comb += self.sums.eq(delayed(m, Cat(totals)))
        return m

    def _reference(self, m: Module, first: Expression, whole: Expression) -> Signal:
        """What the weights' offsets add to every row's sum. It holds while the clusters drain."""
        array, bits = self._schedule.array, self._schedule.value_bits
        codes = array.codes
        terms = [Term(code, codes.top_activation) for code in fields(self.word, array.inputs)]
        packed = add_all(m, terms[: array.packed_inputs], array.depth)
        rest = add_all(m, terms[array.packed_inputs :], array.depth)
        offset = codes.weight_offset
        total = delayed(m, mul_const(packed, offset) + mul_const(rest, offset - codes.digit_offset))
        accumulator = _accumulated(m, total, delayed(m, first), bits)
        reference = Signal(bits, reset_less=True)
        with m.If(delayed(m, whole)):
            m.d.sync += reference.eq(accumulator)
        return reference


def _accumulated(m: Module, value: Expression, first: Expression, bits: int) -> Signal:
    accumulator = Signal(bits, reset_less=True)
    m.d.sync += accumulator.eq(Mux(first, 0, accumulator) + value)
    return accumulator


def _dot_product(
    m: Module, array: Array, word: Expression, next_word: Expression, weights: Expression
) -> Expression:
    """One row's sum over a word, `array.depth` clocks later. `next_word` is `word` a clock late."""
    split = array.packed_inputs
    row = fields(weights, array.inputs)
    pairs = list(zip(fields(word, array.inputs), row, strict=True))[split:]
    if array.codes.binary:
        top = array.codes.top_activation
        terms = [Term(~(code ^ weight.replicate(len(code))), top) for code, weight in pairs]
    else:
        places = range(0, array.codes.weight_bits, 2)
        terms = [_partial_product(code, weight, at) for at in places for code, weight in pairs]
    terms = add_pairs(m, add_pairs(m, terms))
    # Block RAMs and multipliers lie in different rows of the chip, so weights get a clock to cross.
    late_codes = fields(next_word, array.inputs)
    for start in range(0, split, array.packing):
        lanes = slice(start, min(start + array.packing, split))
        late_weights = [delayed(m, weight) for weight in row[lanes]]
        terms.append(_packed_product(m, array, late_codes[lanes], late_weights))
    return add_all(m, terms, array.depth - 2)


def _partial_product(code: Expression, weight: Expression, place: int) -> Term:
    """Two bits of a weight choose -1, 0, 1 or 2 times `code`, which is one LUT4 for each bit."""
    top = (1 << len(code)) - 1
    if place + 1 == len(weight):
        return Term(Mux(weight[place], code, 0), top, place)
    low, high = weight[place], weight[place + 1]
    value = Mux(high, Mux(low, code.shift_left(1), code), Mux(low, 0, ~code))
    return Term(value, 2 * top, place)


def _packed_product(
    m: Module, array: Array, codes: list[Expression], weights: list[Expression]
) -> Term:
    """One multiplication whose middle field is a whole dot product."""
    count = len(codes)
    spacing = array.codes.field_bits(count)

    def spread(values: list[Expression]) -> Expression:
        return Cat(*(Cat(value, C(0, spacing - len(value))) for value in values[:-1]), values[-1])

    product = spread(codes) * spread(weights[::-1])
    middle = product[(count - 1) * spacing : count * spacing]
    return Term(delayed(m, middle), count * array.codes.top_product)
