"""From a cluster's sums to codes: a rounding shift, or a search among thresholds."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.schedule import ROUNDING_CYCLES, SEARCH_CYCLES_PER_BIT, Schedule
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.compiler.plan.tables import threshold_table
from footfall.gateware.lib.arithmetic import Expression, fields, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up
from footfall.gateware.network.sequencer import by_stage


class Activation(wiring.Component):
    """`codes` follow `values` by `activation_cycles`. `slot` says whose thresholds apply."""

    stage: Signal
    slot: Signal
    values: Signal
    codes: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, cluster = schedule, schedule.array.cluster
        super().__init__(
            {
                "stage": In(range(len(schedule.stages))),
                "slot": In(range(max(schedule.threshold_starts[-1], 1))),
                "values": In(cluster * schedule.value_bits),
                "codes": Out(cluster * schedule.code_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._schedule
        values = [value.as_signed() for value in fields(self.values, schedule.array.cluster)]
        codes: Expression = C(0)
        if any(stage.rounding for stage in schedule.stages):
            late = schedule.activation_cycles - ROUNDING_CYCLES
            codes = delayed(m, Cat(self._round(m, values)), late)
        if schedule.search_bits:
            searches = by_stage(m, self.stage, [int(stage.searches) for stage in schedule.stages])
            codes = Mux(searches, Cat(self._search(m, values)), codes)
        m.d.comb += self.codes.eq(codes)
        return m

    def _round(self, m: Module, values: list[Expression]) -> list[Expression]:
        stages, bits = self._schedule.stages, self._schedule.code_bits
        # A stage that does not round may borrow any setting, and this one adds no logic.
        spare = next(stage.rounding for stage in stages if stage.rounding)
        roundings = [stage.rounding or spare for stage in stages]
        shifts = sorted({rounding.shift for rounding in roundings})
        choice = by_stage(m, self.stage, [shifts.index(rounding.shift) for rounding in roundings])
        top = by_stage(m, self.stage, [rounding.top for rounding in roundings])
        ties = by_stage(m, self.stage, [int(r.tie_parity is not None) for r in roundings])
        parity = by_stage(m, self.stage, [rounding.tie_parity or 0 for rounding in roundings])
        codes = []
        for value in values:
            quotient = delayed(m, mux_tree(choice, [value.shift_right(n) for n in shifts]))
            exact = delayed(m, ties & mux_tree(choice, [value[:n] == 0 for n in shifts]))
            # Past this many bits a quotient is too large, even if a tie takes one off.
            small = quotient[:-1][: bits + 1]
            tie = exact & (quotient[0] == parity) & (small != 0)
            negative = delayed(m, quotient[-1])
            large = delayed(m, quotient[:-1][bits + 1 :].any())
            rounded = delayed(m, (small - tie)[: bits + 1])
            code = Mux(negative, 0, Mux(large | (rounded > top), top, rounded))
            codes.append(delayed(m, Cat(code, C(0, bits))[:bits]))
        return codes

    def _search(self, m: Module, values: list[Expression]) -> list[Expression]:
        """Finds a code's bits from the top, by one comparison each."""
        schedule = self._schedule
        slot, codes = self.slot, [C(0, 0) for _ in values]
        for known in range(schedule.search_bits):
            for row, (value, code) in enumerate(zip(values, codes, strict=True)):
                table = threshold_table(schedule, row, known)
                name, store = f"thresholds_{row}_{known}", schedule.thresholds(known)
                step = look_up(m, name, store, table, Cat(code, slot)).as_signed()
                value = delayed(m, value, READ_CYCLES)
                codes[row] = delayed(m, Cat(value >= step, delayed(m, code, READ_CYCLES)))
                values[row] = delayed(m, value)
            slot = delayed(m, slot, SEARCH_CYCLES_PER_BIT)
        return [Cat(code, C(0, schedule.code_bits - len(code))) for code in codes]
