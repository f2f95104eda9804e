"""From a unit's sums to codes: the bias, then a rounding shift or a search among thresholds."""

from collections.abc import Callable
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.stages import Integers, Rounding, Stage
from footfall.compiler.plan.network.tables import threshold_table
from footfall.gateware.lib.arithmetic import Expression, fields, mul_const, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up
from footfall.gateware.network.records import by_index


class Activation(wiring.Component):
    """One bank of lanes, from `first_lane`, with their part of the table of `biases`.

    `stage` and the addresses `bias` and `threshold` come a memory's read before the `sum` of the
    `Latencies`. The units' sums come at `held`, and `codes` follow at `code`.
    """

    stage: Signal
    bias: Signal
    threshold: Signal
    dense: Signal
    reference: Signal
    vector: Signal
    codes: Signal

    def __init__(self, memories: Memories, first_lane: int, biases: Integers) -> None:
        self._memories, self._first_lane, self._biases = memories, first_lane, biases
        self._datapath = datapath = memories.datapath
        lanes, pointers = memories.bank_lanes, memories.program.pointer_bits
        super().__init__(
            {
                "stage": In(range(len(datapath.folds))),
                "bias": In(pointers["bias"]),
                "threshold": In(pointers["threshold"]),
                "dense": In(lanes * datapath.dense_bits),
                "reference": In(datapath.dense_bits),
                "vector": In(lanes * datapath.vector_bits),
                "codes": Out(lanes * datapath.code_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, datapath = Module(), self._datapath
        times, stages = datapath.latencies, datapath.stages.all
        values, wait = self._values(m), times.code - times.sum - 1
        options: list[Expression] = []
        if any(stage.rounding for stage in stages):
            options.append(delayed(m, Cat(self._round(m, values)), wait - datapath.rounding_cycles))
        if datapath.search_bits:
            taken = datapath.search_bits * (datapath.read_cycles + 1)
            options.append(delayed(m, Cat(self._search(m, values)), wait - taken))
        searches = self._setting(m, times.code, lambda stage: not stage.rounding)
        m.d.comb += self.codes.eq(mux_tree(searches, options))
        return m

    def _setting(self, m: Module, time: int, of: Callable[[Stage], int | None]) -> Expression:
        """Something of the stage whose slot is at `time` among the `Latencies`."""
        datapath = self._datapath
        stage = delayed(m, self.stage, time - datapath.latencies.sum + datapath.read_cycles - 1)
        return by_index(m, stage, [of(stage) for stage in datapath.stages.all])

    def _values(self, m: Module) -> list[Expression]:
        """The stage's own sums, a clock after `sum`."""
        datapath, lanes = self._datapath, self._memories.bank_lanes
        times, fast, narrow = datapath.latencies, datapath.fast, datapath.dense_bits
        is_vector = self._setting(m, times.held, lambda stage: not stage.dense)
        units = [fields(sums, lanes) for sums in (self.dense, self.vector) if len(sums)]
        reference = delayed(m, Mux(is_vector, 0, self.reference), fast)
        gains = sorted({stage.gain for stage in datapath.stages.all})
        gain = self._setting(m, times.sum, lambda stage: gains.index(stage.gain))
        is_dense = self._setting(m, times.sum, lambda stage: stage.dense)
        biases = look_up(m, "biases", self._memories.biases, self._biases, self.bias)
        values = []
        for bias, *sums in zip(fields(biases, lanes), *units, strict=True):
            total = delayed(m, mux_tree(is_vector, sums), fast)
            total = delayed(m, (total - reference)[: len(bias)], fast)
            value = (mux_tree(gain, [mul_const(total, one) for one in gains]) + bias)[: len(bias)]
            if 0 < narrow < len(bias):
                value = Mux(is_dense, value[:narrow].as_signed(), value.as_signed())
            values.append(delayed(m, value.as_signed()))
        return values

    def _round(self, m: Module, values: list[Expression]) -> list[Expression]:
        datapath = self._datapath
        fast, bits, start = datapath.fast, datapath.clipped_bits, datapath.latencies.sum + 1
        roundings = [stage.rounding for stage in datapath.stages.all if stage.rounding]

        def setting(clocks: int, of: Callable[[Rounding], int | None]) -> Expression:
            return self._setting(
                m, start + clocks, lambda s: of(s.rounding) if s.rounding else None
            )

        shifts = sorted({rounding.shift for rounding in roundings})
        shift = setting(0, lambda rounding: shifts.index(rounding.shift))
        clips = setting(2 * fast, lambda rounding: rounding.top is not None)
        ties = setting(0, lambda rounding: rounding.tie_parity is not None)
        parity = setting(fast, lambda rounding: rounding.tie_parity)
        top = setting(2 * fast, lambda rounding: rounding.top)
        borrows = any(rounding.tie_parity == 0 for rounding in roundings)
        full = all(
            rounding.top is None or (rounding.top + 1).bit_count() == 1 for rounding in roundings
        )
        codes = []
        for value in values:
            # Past this many bits a quotient is too large, even if a tie takes one off.
            kept, magnitude = bits + borrows, Cat(value[:-1], C(0, max(shifts) + bits + 1))
            quotient = delayed(m, mux_tree(shift, [magnitude[n:][:kept] for n in shifts]), fast)
            large = delayed(m, mux_tree(shift, [magnitude[n + kept :].any() for n in shifts]), fast)
            exact = delayed(m, ties & mux_tree(shift, [value[:n] == 0 for n in shifts]), fast)
            if borrows:
                rounded = quotient - (exact & (quotient[0] == parity) & (quotient != 0))
            else:
                rounded = Cat(quotient[:1] & ~exact, quotient[1:])
            rounded = delayed(m, rounded[:kept], fast)
            above = (rounded & ~Cat(top, C(0, kept))).any() if full else rounded > top
            clipped = Mux(clips & (delayed(m, large, fast) | above), top, rounded)
            code = Mux(delayed(m, value[-1], 2 * fast), 0, clipped)
            upper = delayed(
                m, Cat(value, C(0, datapath.code_bits))[bits : datapath.code_bits], 2 * fast
            )
            codes.append(delayed(m, Cat(Cat(code, C(0, bits))[:bits], upper)))
        return codes

    def _search(self, m: Module, values: list[Expression]) -> list[Expression]:
        """Finds a code's bits from the top, by one comparison each."""
        datapath, read = self._datapath, self._datapath.read_cycles
        slot, values = delayed(m, self.threshold, read + 1), list(values)
        codes: list[Expression] = [C(0, 0) for _ in values]
        for known in range(datapath.search_bits):
            for lane, (value, code) in enumerate(zip(values, codes, strict=True)):
                table = threshold_table(datapath, self._first_lane + lane, known)
                name, store = f"thresholds_{lane}_{known}", self._memories.thresholds(known)
                step = look_up(m, name, store, table, Cat(code, slot)).as_signed()
                value = delayed(m, value, read)
                codes[lane] = delayed(m, Cat(value >= step, delayed(m, code, read)))
                values[lane] = delayed(m, value)
            slot = delayed(m, slot, read + 1)
        return [Cat(code, C(0, datapath.code_bits - len(code))) for code in codes]
