"""The engine: a frame's cells in, the outputs' values out."""

from typing import Any

from amaranth import C, Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.tables import bias_table
from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.lib.arithmetic import Expression, fields, mux_tree
from footfall.gateware.lib.delays import delayed, fan_out
from footfall.gateware.lib.memory import WEIGHT_LOAD, Ram
from footfall.gateware.network.accumulators import control_layout
from footfall.gateware.network.activation import Activation
from footfall.gateware.network.drain import Drain
from footfall.gateware.network.patches import LineBuffer
from footfall.gateware.network.products import Products
from footfall.gateware.network.records import stored_columns, unpacked
from footfall.gateware.network.results import Results, output_layout
from footfall.gateware.network.sequencer import Sequencer
from footfall.gateware.network.vector import Vector


class Engine(wiring.Component):
    """Runs a program, with the weights, the maps and the states on the chip.

    `i` takes beats of cells in raster order, the first cell's channel 0 lowest. `o` gives a value
    every `value_cycles`. Nothing between the two waits on anything but the next beat, so the engine
    cannot deadlock, and its time does not depend on the frame. A frame, or a pulse on `clear` that
    zeroes the states, must wait for `idle`. `load` and `preloaded` are as for `Weights`.

    `probe` shows each digit of a slot that a stage writes to the maps; synthesis drops it.
    """

    i: stream.Interface
    o: stream.Interface
    clear: Signal
    idle: Signal
    load: Any
    probe: Any

    def __init__(
        self, memories: Memories, *, value_cycles: int = 1, preloaded: bool = True
    ) -> None:
        self._memories, self._value_cycles, self._preloaded = memories, value_cycles, preloaded
        self._program = memories.program
        self._datapath = datapath = memories.datapath
        slot_bits = datapath.array.lanes * datapath.array.codes.activation_bits
        super().__init__(
            {
                "i": In(stream.Signature(datapath.patches.beat_bits)),
                "o": Out(stream.Signature(output_layout(datapath))),
                "clear": In(1),
                "idle": Out(1),
                "load": In(WEIGHT_LOAD),
                "probe": Out(data.StructLayout({"valid": 1, "digits": slot_bits})),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, memories, datapath = Module(), self._memories, self._datapath
        clear = self.clear & bool(datapath.stages.resets)
        # The program begins by zeroing the states, and goes back to just after that.
        sequencer = Sequencer(memories)
        m.submodules.sequencer = ResetInserter(clear)(sequencer)
        m.submodules.line_buffer = lines = LineBuffer(memories)
        m.submodules.drain = drain = Drain(self._program)
        m.submodules.results = results = Results(memories, self._value_cycles)
        maps = Ram(memories.maps) if memories.maps.depth else None
        wiring.connect(m, wiring.flipped(self.i), lines.i)
        wiring.connect(m, results.o, wiring.flipped(self.o))
        step, busy = sequencer.step, Signal(init=1)
        m.d.sync += busy.eq(clear | lines.begins | busy & ~sequencer.settled)
        m.d.comb += [
            sequencer.batch_available.eq(lines.available),
            lines.done.eq(sequencer.batch_done),
            drain.last.eq(step.last),
            drain.order.eq(step.drain),
        ]
        # This goes to the far end of the chip, so it gets a register.
        quiet = ~busy & ~clear & ~lines.begins & ~lines.inside & results.idle
        m.d.comb += self.idle.eq(delayed(m, quiet, reset=True) & ~clear)

        passes = self._program.passes
        record = unpacked(
            m, passes, stored_columns(m, "passes", passes, memories.passes, step.passes)
        )
        word, place = self._read(m, step, record, lines, maps)
        sums = self._units(m, step, self._control(m, step, record), word, place, drain.next)
        codes = self._activate(m, drain, *sums)

        lanes = [code[: datapath.result_bits] for code in codes[: memories.result_lanes]]
        write, late = drain.write, datapath.latencies.write - datapath.latencies.code
        flags = delayed(m, Cat(write.to_results, write.releases), late, reset=True)
        m.d.comb += [
            *results.ram.write(
                flags[0], delayed(m, write.slot, late), delayed(m, Cat(lanes), late)
            ),
            results.releases.eq(flags[1]),
        ]
        if maps:
            m.submodules.maps = maps
            self._store(m, maps, write, codes)
        return m

    def _read(
        self, m: Module, step: Any, record: Any, lines: LineBuffer, maps: Ram | None
    ) -> tuple[Expression, Expression]:
        """A step's word a clock after it has left its memory, and the operand's place in it."""
        datapath, lookup = self._datapath, self._memories.passes.read_cycles
        pointer = delayed(m, step.source, lookup)
        address = delayed(m, (record.base + (pointer & record.mask))[: len(pointer)], datapath.fast)
        split = ceil_log2(datapath.array.word // self._program.source_unit)
        m.d.comb += lines.address.eq(address[split:])
        word: Expression = lines.data
        if maps:
            m.d.comb += maps.address.eq(address[split:])
            word = Mux(
                delayed(m, record.streamed, datapath.latencies.word - lookup), word, maps.data
            )
        return delayed(m, word, datapath.fast), delayed(
            m, address[:split], datapath.read_cycles + datapath.fast
        )

    def _control(self, m: Module, step: Any, record: Any) -> Any:
        """As `control_layout` says."""
        layout, lookup = control_layout(self._program), self._memories.passes.read_cycles
        control: Any = Signal(layout)
        for name in layout.members:
            own = name in self._program.passes.widths
            m.d.comb += control[name].eq(record[name] if own else delayed(m, step[name], lookup))
        opens_pass, opens_tap = delayed(m, Cat(step.opens_pass, step.opens_tap), lookup)
        m.d.comb += [
            control.shift.eq(Mux(opens_pass, record.shift, 0)),
            control.slides.eq(opens_tap & record.slides),
        ]
        return layout(delayed(m, control.as_value(), self._datapath.latencies.operand - 1 - lookup))

    def _units(
        self, m: Module, step: Any, control: Any, word: Expression, place: Expression, moves: Signal
    ) -> tuple[Expression, Expression, Expression]:
        """The array's sums, their reference, and the vector unit's sums."""
        datapath, array = self._datapath, self._datapath.array

        def operand(values: int) -> Expression:
            count = array.word // values
            return delayed(m, mux_tree(place[len(place) - ceil_log2(count) :], fields(word, count)))

        absent: Expression = C(0, 0)
        dense = reference = vector = absent
        if datapath.dense:
            m.submodules.array = products = Products(self._memories, preloaded=self._preloaded)
            m.d.comb += [
                products.weight.eq(step.weight),
                products.fetches.eq(step.fetches),
                products.control.eq(control),
                products.word.eq(operand(array.inputs)),
                products.next.eq(moves),
                products.load.eq(self.load),
            ]
            dense, reference = products.sums, products.reference
        if datapath.vector:
            m.submodules.vector = unit = Vector(self._memories)
            m.d.comb += [
                unit.weight.eq(step.weight),
                unit.control.eq(control),
                unit.slot.eq(operand(array.lanes)),
            ]
            vector = unit.sums
        return dense, reference, vector

    def _activate(
        self, m: Module, drain: Drain, dense: Expression, reference: Expression, vector: Expression
    ) -> list[Expression]:
        """Each lane's code."""
        datapath, lanes = self._datapath, self._memories.bank_lanes
        banks, biases, codes = datapath.array.lanes // lanes, bias_table(datapath), []
        clocks = datapath.latencies.sum - datapath.read_cycles - datapath.latencies.drain
        slots = fan_out(m, Cat(drain.stage, drain.bias, drain.threshold), banks, clocks)
        for n, slot in enumerate(slots):
            bank = Activation(self._memories, n * lanes, biases[:, n * lanes :][:, :lanes])
            m.submodules[f"activation_{n}"] = bank
            m.d.comb += [
                Cat(bank.stage, bank.bias, bank.threshold).eq(slot),
                bank.dense.eq(dense.word_select(n, len(bank.dense))),
                bank.reference.eq(reference),
                bank.vector.eq(vector.word_select(n, len(bank.vector))),
            ]
            codes += fields(bank.codes, lanes)
        return codes

    def _store(self, m: Module, maps: Ram, write: Any, codes: list[Expression]) -> None:
        array, fast = self._datapath.array, self._datapath.fast
        bits, slots = array.codes.activation_bits, array.word // array.lanes
        digits = Cat(
            mux_tree(
                write.digit, [Cat(code, C(0, bits))[n:][:bits] for n in range(0, len(code), bits)]
            )
            for code in codes
        )
        digits, slot = delayed(m, digits, fast), delayed(m, write.slot, fast)
        valid, place = delayed(m, write.to_maps, fast, reset=True), slot[: ceil_log2(slots)]
        m.d.comb += [self.probe.valid.eq(valid), self.probe.digits.eq(digits)]
        if array.codes.binary:
            # The rest of the word is zeroed, as the array has no weight that passes over it.
            enables = Cat(valid & (place <= n) for n in range(slots))
            word = Cat(Mux(place == n, digits, 0) for n in range(slots))
        else:
            enables = Cat(valid & (place == n) for n in range(slots))
            word = digits.replicate(slots)
        address = delayed(m, slot[len(place) :], fast)
        m.d.comb += maps.write(
            delayed(m, enables, fast, reset=True), address, delayed(m, word, fast)
        )
