"""The multiply-accumulate array, in hard multipliers and LUTs."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.tables import weight_places
from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.lib.arithmetic import Expression, fields, mul_const
from footfall.gateware.lib.delays import delayed, fan_out
from footfall.gateware.lib.memory import WEIGHT_LOAD
from footfall.gateware.network.accumulators import accumulators, control_layout
from footfall.gateware.network.adders import Term, add_all, add_levels
from footfall.gateware.network.weights import Weights


class Products(wiring.Component):
    """Sums of weights times codes, plus the array's `excess` and the `reference`.

    The inputs and outputs come at their `Latencies`: `weight` and `fetches` with the step, `word`
    at `operand`, `next` at `drain` and `sums` at `held`. A step with `last` puts its sums in a
    queue, by slot and then by position, and `next` moves that on.
    """

    weight: Signal
    fetches: Signal
    control: Any
    word: Signal
    next: Signal
    load: Any
    sums: Signal
    reference: Signal

    def __init__(self, memories: Memories, *, preloaded: bool) -> None:
        self._memories, self._preloaded = memories, preloaded
        self._datapath = datapath = memories.datapath
        array = datapath.array
        super().__init__(
            {
                "weight": In(ceil_log2(memories.weight_words)),
                "fetches": In(1),
                "control": In(control_layout(memories.program)),
                "word": In(array.inputs * array.codes.activation_bits),
                "next": In(1),
                "load": In(WEIGHT_LOAD),
                "sums": Out(array.lanes * datapath.dense_bits),
                "reference": Out(datapath.dense_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, datapath, control = Module(), self._datapath, self.control
        array, times = datapath.array, datapath.latencies

        def copies(value: Expression, clocks: int) -> list[Expression]:
            """One for each tile, and the last for the reference."""
            return fan_out(m, value, array.tiles + 1, clocks, apart=datapath.fast)

        to_product = times.product - times.operand + 1
        carries = zip(
            copies(control.first, to_product), copies(control.shift, to_product), strict=True
        )
        *tile_carries, reference_carry = carries
        captures, moves = (
            copies(control.last, to_product + 1),
            copies(self.next, times.held - times.drain),
        )

        words = fan_out(m, self.word, array.tiles, times.tile - times.operand)
        rows = []
        for tile, weights in enumerate(self._tile_weights(m)):
            m.submodules[f"tile_{tile}"] = logic = Module()
            late = tile % array.reuse
            for product in _dot_products(logic, array, delayed(logic, words[tile], late), weights):
                product = delayed(logic, product, times.product - times.tile - late - array.depth)
                rows.append(self._accumulated(logic, product, *tile_carries[tile]))

        heads = []
        for lane in range(array.lanes):
            queue = [
                (total, captures[row // array.tile_rows], moves[row // array.tile_rows])
                for row in range(lane, array.outputs, array.lanes)
                for total in rows[row]
            ]
            heads.append(_queued(m, queue))
        m.d.comb += self.sums.eq(Cat(heads))
        if not array.codes.binary:
            sums = self._accumulated(m, self._reference(m), *reference_carry)
            queue = [(total, captures[-1], moves[-1]) for total in sums]
            m.d.comb += self.reference.eq(_queued(m, queue, rotates=True))
        return m

    def _accumulated(self, m: Module, product: Expression, *carry: Expression) -> list[Signal]:
        datapath = self._datapath
        bits, reuse = datapath.dense_bits, datapath.array.reuse
        return accumulators(m, product, bits, reuse, *carry, datapath.dense_shifts)

    def _tile_weights(self, m: Module) -> list[Expression]:
        """Tiles that share a part of the memory take its words in turn, a clock apart."""
        array, clocks = self._datapath.array, self._datapath.latencies.tile
        clocks -= array.reuse > 1
        m.submodules.weights = memory = Weights(self._memories, clocks, preloaded=self._preloaded)
        m.d.comb += [memory.address.eq(self.weight), memory.load.eq(self.load)]
        parts = fields(memory.data, array.tiles // array.reuse)
        if array.reuse == 1:
            return parts
        weights = []
        for part, fetches in zip(parts, fan_out(m, self.fetches, len(parts), clocks), strict=True):
            for _ in range(array.reuse):
                with m.If(fetches):
                    weights.append(delayed(m, part))
                fetches = delayed(m, fetches)
        return weights

    def _reference(self, m: Module) -> Expression:
        """What a word adds to every row: the code of zero times its sum, and what each negation
        by inverting adds."""
        datapath = self._datapath
        array, times, codes = datapath.array, datapath.latencies, datapath.array.codes
        lanes, levels = fields(self.word, array.inputs), ceil_log2(array.inputs)
        total = add_all(m, [Term(lane, codes.top_activation) for lane in lanes], levels)
        zero, most = delayed(m, self.control.zero, levels + 1), array.inputs * codes.top_activation
        terms = [Term(delayed(m, Mux(zero[n], total, 0)), most, n) for n in datapath.zero_places]
        if array.lut_inputs and codes.recoded_places:
            top = sum(1 << place for place in codes.recoded_places)
            negated = [
                Term(~(lane | lane >> 1) & top, top) for lane in lanes[array.packed_inputs :]
            ]
            added = mul_const(add_all(m, negated, levels), codes.top_weight).as_unsigned()
            terms.append(Term(delayed(m, added), array.lut_inputs * top * codes.top_weight))
        return add_all(m, terms, times.product - times.operand - levels - 1)


def _queued(
    m: Module, queue: list[tuple[Signal, Expression, Expression]], *, rotates: bool = False
) -> Signal:
    """The head of a shift register. An entry is a value, when to take it, and when to move."""
    held = [Signal.like(value, name="held") for value, _, _ in queue]
    behind = [*held[1:], held[0] if rotates else held[-1]]
    for entry, following, (value, captures, moves) in zip(held, behind, queue, strict=True):
        with m.If(captures):
            m.d.sync += entry.eq(value)
        with m.Elif(moves):
            m.d.sync += entry.eq(following)
    return held[0]


def _dot_products(
    m: Module, array: Array, word: Expression, weights: Expression
) -> list[Expression]:
    """The sums of a tile's rows over a word, `array.depth` clocks later."""
    bits, levels, split = array.codes.weight_bits, array.shared_levels, array.packed_inputs
    lanes = fields(word, array.inputs)
    rows = [[weights[n * bits :][:bits] for n in row] for row in weight_places(array).tolist()]
    if array.shares_adders:
        ones = sum(1 << 2 * bits * row for row in range(array.tile_rows))
        pairs = fields(weights, array.inputs // 2)
        columns = [
            pair[shift:][: len(pair) - bits] & ones * array.codes.top_weight
            for pair in pairs
            for shift in (0, bits)
        ]
        shared = _in_luts(m, array, lanes[split:], columns[split:], ones)
        terms = [
            [Term(t.value[2 * bits * row :][: t.top.bit_length()], t.top, t.shift) for t in shared]
            for row in range(array.tile_rows)
        ]
    else:
        terms = [_in_luts(m, array, lanes[split:], row[split:], 1) for row in rows]

    # Block RAMs and multipliers lie in different rows of the chip: operands get a clock to cross.
    groups = [slice(n, min(n + array.packing, split)) for n in range(0, split, array.packing)]
    operands = [delayed(m, _spread(array, lanes[group])) for group in groups]
    sums = []
    for row, own in zip(rows, terms, strict=True):
        packed = [
            _packed_product(m, array, operand, row[group])
            for group, operand in zip(groups, operands, strict=True)
        ]
        sums.append(add_all(m, own + add_levels(m, packed, levels - 2), array.depth - levels))
    return sums


def _in_luts(
    m: Module, array: Array, lanes: list[Expression], weights: list[Expression], ones: int
) -> list[Term]:
    """The partial products, after the first levels of adders. Each weight may be several rows'."""
    codes, terms = array.codes, []
    for place in range(0, 2 * codes.partial_products, 2):
        products = [
            Term(~(lane ^ weight.replicate(len(lane))), codes.top_activation)
            if codes.binary
            else _partial_product(lane[place:][:2], weight, codes.top_weight, ones)._replace(
                shift=place
            )
            for lane, weight in zip(lanes, weights, strict=True)
        ]
        terms += add_levels(m, products, array.shared_levels)
    return terms


def _partial_product(digit: Expression, weight: Expression, top: int, ones: int) -> Term:
    """Two bits of an activation choose -1, 0, 1 or 2 times `weight`: one LUT4 for each bit."""
    if len(digit) == 1:
        return Term(Mux(digit, weight, 0), top, ones=ones)
    low, high = digit
    value = Mux(high, Mux(low, weight.shift_left(1), weight), Mux(low, 0, weight ^ top * ones))
    return Term(value, 2 * top, ones=ones)


def _spread(array: Array, values: list[Expression]) -> Expression:
    spacing = array.codes.field_bits(len(values))
    return Cat(*(Cat(value, C(0, spacing - len(value))) for value in values[:-1]), values[-1])


def _packed_product(
    m: Module, array: Array, operand: Expression, weights: list[Expression]
) -> Term:
    """One multiplication whose middle field is a whole dot product."""
    count = len(weights)
    spacing = array.codes.field_bits(count)
    product = operand * delayed(m, _spread(array, weights[::-1]))
    middle = product[(count - 1) * spacing : count * spacing]
    return Term(delayed(m, middle), count * array.codes.top_product)
