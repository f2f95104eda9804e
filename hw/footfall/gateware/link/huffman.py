"""A frame's cells to its Huffman payload."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, memory, wiring

from footfall.gateware.lib.streams import BYTE, Pipeline, Stage, chain, stream_ports
from footfall.spec.front_end import FrameShape
from footfall.spec.wire.code_table import MAX_CODE_BITS, MAX_RUN, RUN_CLASSES, CodeTable, Symbols

_TOKEN = data.StructLayout({"context": 2, "is_run": 1, "value": RUN_CLASSES, "last": 1})
_BITS = data.StructLayout({"bits": MAX_CODE_BITS, "length": 4, "last": 1})


def _symbol(layout: Symbols) -> data.StructLayout:
    return data.StructLayout({"value": layout.bits, "last": 1})


class HuffmanEncoder(Stage):
    """Cells in raster order in, a payload a frame out.

    Zeros pass at a symbol per clock; a token takes a clock, and another for each byte it fills.
    """

    def __init__(self, frame: FrameShape, table: CodeTable, *, deep: bool) -> None:
        self._frame, self._table, self._deep = frame, table, deep
        super().__init__(stream_ports(frame.cell_bits, BYTE))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stages = [
            _SymbolPacker(self._frame),
            _Tokeniser(Symbols.of(self._frame)),
            _CodeLookup(self._table, deep=self._deep),
            _BitPacker(),
        ]
        m.submodules += stages
        wiring.connect(m, wiring.flipped(self.i), stages[0].i)
        wiring.connect(m, stages[-1].o, wiring.flipped(self.o))
        links_idle = chain(m, stages, buffered=self._deep)
        m.d.comb += self.idle.eq(links_idle & Cat(stage.idle for stage in stages).all())
        return m


class _SymbolPacker(Stage):
    def __init__(self, frame: FrameShape) -> None:
        self._frame, self._layout = frame, Symbols.of(frame)
        super().__init__(stream_ports(frame.cell_bits, _symbol(self._layout)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        cell_bits, symbol_bits, out = self._frame.cell_bits, self._layout.bits, self.o.payload
        parts = max(symbol_bits // cell_bits, cell_bits // symbol_bits)
        total = self._layout.per_row * self._frame.height
        part, number = Signal(range(parts + 1)), Signal(range(total))
        last_part, advance = part == parts - 1, self.o.ready | ~self.o.valid
        if gathers := symbol_bits >= cell_bits:
            value, complete = Cat(out.value[cell_bits:], self.i.payload), last_part
        else:
            value, complete = self.i.payload.word_select(part, symbol_bits), Const(1)
        m.d.comb += [self.i.ready.eq(advance & (last_part | gathers)), self.idle.eq(~self.o.valid)]
        with m.If(advance):
            m.d.sync += self.o.valid.eq(self.i.valid & complete)
        with m.If(advance & self.i.valid):
            m.d.sync += [out.value.eq(value), part.eq(Mux(last_part, 0, part + 1))]
            with m.If(complete):
                last = number == total - 1
                m.d.sync += [out.last.eq(last), number.eq(Mux(last, 0, number + 1))]
        return m


class _Tokeniser(Stage):
    def __init__(self, layout: Symbols) -> None:
        self._per_row = layout.per_row
        super().__init__(stream_ports(_symbol(layout), _TOKEN))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        symbol, out = self.i.payload, self.o.payload
        # Which of the last row's worth of symbols were not zero, the latest first.
        history = Signal(self._per_row)
        # A run gathers in the output register, which is not valid until the run ends.
        in_run, filled = Signal(), symbol.value.any()
        advance = self.o.ready | ~self.o.valid
        m.d.comb += [self.i.ready.eq(advance & ~(in_run & filled)), self.idle.eq(~self.o.valid)]
        with m.If(advance):
            m.d.sync += self.o.valid.eq(0)
        with m.If(advance & self.i.valid):
            with m.If(in_run & filled):
                m.d.sync += [self.o.valid.eq(1), in_run.eq(0)]
            with m.Else():
                ends = filled | symbol.last | in_run & (out.value == MAX_RUN - 1)
                m.d.sync += [
                    history.eq(Mux(symbol.last, 0, Cat(filled, history))),
                    out.last.eq(symbol.last),
                    self.o.valid.eq(ends),
                    in_run.eq(~ends),
                ]
                with m.If(in_run):
                    m.d.sync += out.value.eq(out.value + 1)
                with m.Else():
                    m.d.sync += [
                        out.context.eq(Cat(history[0], history[-1])),
                        out.is_run.eq(~filled),
                        out.value.eq(Mux(filled, symbol.value, 1)),
                    ]
        return m


class _CodeLookup(Stage):
    """Gives each token's code and then, for a run of two or more, its extra bits."""

    def __init__(self, table: CodeTable, *, deep: bool) -> None:
        self._table, self._deep = table, deep
        super().__init__(stream_ports(_TOKEN, _BITS))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        token, out = self.i.payload, self.o.payload
        entries = self._table.codes | self._table.by_context.astype("u2") << MAX_CODE_BITS
        init = entries.T.ravel().tolist()
        codes: Any
        m.submodules.codes = codes = memory.Memory(shape=16, depth=len(init), init=init)
        port = codes.read_port()

        run_class, extra = Signal(range(RUN_CLASSES)), Signal(RUN_CLASSES - 1)
        for bit in range(1, RUN_CLASSES):
            with m.If(token.is_run & token.value[bit]):
                m.d.comb += [run_class.eq(bit), extra.eq(token.value[:bit])]
        number = Mux(token.is_run, run_class, token.value[:8] + (RUN_CLASSES - 1))
        tokens = Pipeline(m, self.i.valid, self.i.ready, deep=self._deep)
        tokens.step(
            address=Cat(token.context, number), run_class=run_class, extra=extra, last=token.last
        )
        m.d.comb += [port.addr.eq(tokens["address"]), port.en.eq(self.i.ready)]
        tokens.step()
        tokens.step(entry=port.data, has_extra=tokens["run_class"].any())

        second = Signal()
        whole = second | ~tokens["has_extra"]
        m.d.comb += [
            Cat(out.bits, out.length).eq(
                Mux(second, Cat(tokens["extra"], 0, tokens["run_class"]), tokens["entry"])
            ),
            out.last.eq(tokens["last"] & whole),
            self.o.valid.eq(tokens.valid),
            self.i.ready.eq(self.o.ready & whole | ~self.o.valid),
            self.idle.eq(tokens.empty),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += second.eq(~whole)
        return m


class _BitPacker(Stage):
    def __init__(self) -> None:
        super().__init__(stream_ports(_BITS, BYTE))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pending, fill = Signal(MAX_CODE_BITS + 7), Signal(range(MAX_CODE_BITS + 8))
        ending, piece, out = Signal(), self.i.payload, self.o.payload
        m.d.comb += [
            self.o.valid.eq(ending | fill[3:].any()),
            out.data.eq(pending),
            out.last.eq(ending & (fill <= 8)),
            self.i.ready.eq(~self.o.valid),
            self.idle.eq(~self.o.valid),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [pending.eq(pending[8:]), fill.eq(fill - 8)]
            with m.If(out.last):
                m.d.sync += [fill.eq(0), ending.eq(0)]
        with m.Elif(self.i.valid & self.i.ready):
            m.d.sync += [
                pending.eq(pending[:7] | piece.bits << fill[:3]),
                fill.eq(fill + piece.length),
                ending.eq(piece.last),
            ]
        return m
