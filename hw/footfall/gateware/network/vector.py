"""The vector unit: a lane for each channel of a slot, for all that does not mix channels."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.tables import vector_weight_table
from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.lib.arithmetic import Expression, fields
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up
from footfall.gateware.network.accumulators import carried, control_layout
from footfall.gateware.network.adders import multiply


class Vector(wiring.Component):
    """Depthwise layers, pools, and sums and products of tensors, with the timing of `Products`.

    Each lane multiplies a digit by a weight, or by a value that earlier passes loaded. It has only
    the parts that some pass uses. For a sliding kernel it has an accumulator for each tap, and at
    each new column these hand their sums on.
    """

    weight: Signal
    control: Any
    slot: Signal
    sums: Signal

    def __init__(self, memories: Memories) -> None:
        self._memories = memories
        self._datapath = datapath = memories.datapath
        array = datapath.array
        super().__init__(
            {
                "weight": In(ceil_log2(max(memories.vector_weights.depth, 1))),
                "control": In(control_layout(memories.program)),
                "slot": In(array.lanes * array.codes.activation_bits),
                "sums": Out(array.lanes * datapath.vector_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, datapath = Module(), self._datapath
        times, depth, layout = datapath.latencies, datapath.vector_depth, self.control.shape()

        def later(control: Any, clocks: int) -> Any:
            return layout(delayed(m, control.as_value(), clocks))

        arriving, wait = later(self.control, 1), times.product - depth - times.operand
        multiplying = later(arriving, wait)
        adding = later(multiplying, depth)
        whole = delayed(m, adding.last)
        digits, sums = fields(self.slot, datapath.array.lanes), []
        for own, weights in zip(digits, self._weights(m, times.product - depth), strict=True):
            digit = Mux(arriving.padding, 0, Mux(arriving.spreads, digits[0], own))
            total = self._lane(m, delayed(m, digit, wait), weights, multiplying, adding)
            with m.If(whole):
                sums.append(delayed(m, total))
        m.d.comb += self.sums.eq(Cat(sums))
        return m

    def _weights(self, m: Module, clocks: int) -> list[list[Expression]]:
        """For each lane, those of its taps."""
        datapath, store = self._datapath, self._memories.vector_weights
        lanes = datapath.array.lanes
        if not store.width:
            return [[C(0).as_signed()]] * lanes
        address = delayed(m, self.weight, clocks - store.read_cycles)
        word = look_up(m, "weights", store, vector_weight_table(datapath), address)
        own = fields(word, datapath.vector_weight_lanes)
        return [
            [w.as_signed() for w in fields(own[n % len(own)], datapath.taps)] for n in range(lanes)
        ]

    def _lane(
        self, m: Module, digit: Expression, weights: list[Expression], multiplying: Any, adding: Any
    ) -> Signal:
        datapath = self._datapath
        register = Signal(datapath.register_bits, reset_less=True)
        with m.If(multiplying.loads):
            m.d.sync += register.eq(Cat(digit, Mux(multiplying.top, 0, register)))
        if len(multiplying.by_register):
            weights = [*weights[:-1], Mux(multiplying.by_register, register, weights[-1])]
        digit = delayed(m, digit, datapath.fast)
        products = [multiply(m, delayed(m, weight, datapath.fast), digit) for weight in weights]

        sums = [Signal(datapath.vector_bits, reset_less=True, name="sum") for _ in products]
        kept = [*sums[:-1], carried(sums[-1], adding.first, adding.shift, datapath.vector_shifts)]
        for total, own, before, product in zip(sums, kept, [0, *sums], products, strict=False):
            m.d.sync += total.eq(Mux(adding.slides, before, own) + product)
        if len(adding.compares):
            candidate = delayed(m, register, datapath.vector_depth - 1)
            with m.If(adding.compares & (adding.first | (candidate > sums[-1][: len(register)]))):
                m.d.sync += sums[-1].eq(candidate)
        return sums[-1]
