"""The engine: a frame's cells in, the last layer's values out."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.chain import Pool
from footfall.compiler.plan.program import Program
from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2
from footfall.compiler.plan.tables import bias_table
from footfall.gateware.lib.arithmetic import Expression, fields, mul_const, mux_tree
from footfall.gateware.lib.delays import delayed, sample_and_hold
from footfall.gateware.lib.memory import Ram, look_up
from footfall.gateware.network.activation import Activation
from footfall.gateware.network.patches import Patches
from footfall.gateware.network.pooling import Pooling
from footfall.gateware.network.products import Products
from footfall.gateware.network.results import Results, output_layout
from footfall.gateware.network.sequencer import Sequencer, by_stage


class Engine(wiring.Component):
    """Runs a schedule's stages in turn on one array, with the maps between them on the chip.

    `i` takes cells in raster order, channel 0 lowest. `o` gives values in row, column, channel
    order. Nothing between the two waits on anything but the next cell, so the engine cannot
    deadlock, and its time does not depend on the frame. `probe` shows each slot of codes that a
    stage writes to the maps; synthesis drops it.
    """

    i: stream.Interface
    o: stream.Interface
    probe: Any

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._program = schedule, Program.of(schedule)
        self._slot_bits = schedule.array.cluster * schedule.array.codes.activation_bits
        widths = self._program.widths
        probe = {"valid": 1, "slot": widths["target_start"], "codes": self._slot_bits}
        super().__init__(
            {
                "i": In(stream.Signature(schedule.stages[0].cell_bits)),
                "o": Out(stream.Signature(output_layout(schedule))),
                "probe": Out(data.StructLayout(probe)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self._schedule
        m.submodules.sequencer = sequencer = Sequencer(self._program)
        m.submodules.patches = patches = Patches(schedule)
        m.submodules.activation = activation = Activation(schedule)
        m.submodules.results = results = Results(schedule)
        wiring.connect(m, wiring.flipped(self.i), patches.i)
        wiring.connect(m, results.o, wiring.flipped(self.o))
        step, stage, stages = sequencer.step, sequencer.stage, schedule.stages
        source = step.source[ceil_log2(schedule.array.slots_per_word) :]
        m.d.comb += [
            sequencer.patch_available.eq(patches.available),
            patches.done.eq(sequencer.patch_done),
            patches.word.eq(source),
            results.start.eq(sequencer.done),
            sequencer.resume.eq(results.finished),
        ]
        word: Expression = patches.data
        if len(stages) > 1:
            m.submodules.maps = maps = Ram(schedule.maps)
            m.d.comb += maps.address.eq(source)
            word = Mux(by_stage(m, stage, [int(s.streamed) for s in stages]), word, maps.data)

        drains = by_stage(m, stage, [fold.drains for fold in schedule.folds])
        sums = self._sum(m, step, stage, drains, delayed(m, word))
        bias, valid, target, thresholds = self._drain(m, step, stage, drains)
        values = self._add_biases(m, stage, sums, bias)
        m.d.comb += [
            activation.stage.eq(stage),
            activation.slot.eq(thresholds),
            activation.values.eq(values),
        ]

        last = by_stage(m, stage, [int(s.last) for s in stages])
        if stages[-1].raw:
            m.d.comb += results.ram.write(valid & last, target, values)
        valid = delayed(m, valid, schedule.activation_cycles, reset=True)
        target = delayed(m, target, schedule.activation_cycles)
        if not stages[-1].raw:
            m.d.comb += results.ram.write(valid & last, target, activation.codes)
        if len(stages) > 1:
            self._store(m, maps, valid & ~last, target, activation.codes)
        return m

    def _sum(
        self, m: Module, step: Any, stage: Signal, drains: Expression, word: Expression
    ) -> Expression:
        """A cluster's sums of codes, from the array or from pooling."""
        schedule = self._schedule
        sums: Expression = C(0)
        pools = [int(s.pools) for s in schedule.stages]
        if not all(pools):
            m.submodules.products = products = Products(schedule)
            m.d.comb += [
                products.weight.eq(step.weight),
                products.first.eq(step.first),
                products.last.eq(step.last),
                products.word.eq(word),
                products.drains.eq(drains),
            ]
            sums = products.sums
        if any(pools):
            m.submodules.pooling = pooling = Pooling(schedule)
            layers = [s.layer for s in schedule.stages]
            maxima = [int(not isinstance(one, Pool) or one.reduce == "max") for one in layers]
            m.d.comb += [
                pooling.slot.eq(step.source),
                pooling.first.eq(step.first),
                pooling.word.eq(word),
                pooling.maximum.eq(by_stage(m, stage, maxima)),
            ]
            sums = Mux(by_stage(m, stage, pools), pooling.sums, sums)
        return sums

    def _drain(self, m: Module, step: Any, stage: Signal, drains: Expression) -> list[Signal]:
        """For each slot of sums: its bias's address, in time for them; and a flag, its target and
        its thresholds' address, as it leaves `_add_biases`."""
        schedule = self._schedule
        early, late = schedule.sum_cycles - READ_CYCLES - 1, schedule.sum_cycles
        begins, left = (
            delayed(m, step.last, early, reset=True),
            Signal(range(schedule.array.clusters)),
        )
        more = left != 0
        m.d.sync += left.eq(Mux(begins, drains - 1, left - more))
        draining = begins | more
        later = delayed(m, draining, late - early, reset=True)

        def pointer(start: Expression, count: int, enable: Expression, clocks: int) -> Signal:
            opens = step.last & step.opening
            opens, start = sample_and_hold(m, opens, start, clocks, schedule.least_position_cycles)
            slot = Signal(range(count), reset_less=True)
            with m.If(enable):
                m.d.sync += slot.eq(Mux(opens, start, slot + 1))
            return slot

        thresholds = by_stage(m, stage, schedule.threshold_starts[:-1])
        return [
            pointer(step.bias, schedule.biases.depth, draining, early),
            delayed(m, later, reset=True),
            pointer(step.target, 1 << len(step.target), later, late),
            pointer(thresholds, schedule.threshold_starts[-1] + 1, later, late),
        ]

    def _add_biases(self, m: Module, stage: Signal, sums: Expression, bias: Signal) -> Expression:
        schedule, cluster = self._schedule, self._schedule.array.cluster
        biases = look_up(m, "biases", schedule.biases, bias_table(schedule), bias)
        steps = [s.source_levels.step for s in schedule.stages]
        gains = sorted(set(steps))
        choice = by_stage(m, stage, [gains.index(step) for step in steps])
        values = [
            (mux_tree(choice, [mul_const(total, gain) for gain in gains]) + offset)[: len(offset)]
            for total, offset in zip(fields(sums, cluster), fields(biases, cluster), strict=True)
        ]
        return delayed(m, Cat(values))

    def _store(
        self, m: Module, maps: Ram, valid: Expression, target: Expression, codes: Signal
    ) -> None:
        """Writes a word again as each slot joins it, so a short last word needs no special case."""
        array = self._schedule.array
        bits, slot_bits = array.codes.activation_bits, ceil_log2(array.slots_per_word)
        slot = Cat(Cat(code, C(0, bits))[:bits] for code in fields(codes, array.cluster))
        parts = [Signal.like(slot, reset_less=True) for _ in range(array.slots_per_word)]
        for index, part in enumerate(parts):
            with m.If(valid & (target[:slot_bits] == index)):
                m.d.sync += part.eq(slot)
            with m.Elif(valid & (target[:slot_bits] == 0)):
                m.d.sync += part.eq(0)
        m.d.comb += [
            *maps.write(delayed(m, valid, reset=True), delayed(m, target[slot_bits:]), Cat(parts)),
            self.probe.valid.eq(valid),
            self.probe.slot.eq(target),
            self.probe.codes.eq(Mux(valid, slot, 0)),
        ]
