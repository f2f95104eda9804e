"""From a box head's values to the payload of boxes: the twin of `golden.boxes`."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.boxes import (
    BOX_WORDS,
    DECODE_CYCLES,
    SCALING_CYCLES,
    WORD_CYCLES,
    BoxPlan,
    Scale,
)
from footfall.gateware.heads.nms import Suppressor, box_layout
from footfall.gateware.lib.arithmetic import Expression, clamped, mux_tree, saturated
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram, read_out
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.network.records import by_index
from footfall.gateware.registers import REGISTERS
from footfall.spec.view import PITCH_FRACTION_BITS

_EDGES = ("left", "top", "right", "bottom")


class BoxFinder(wiring.Component):
    """Takes a value a clock on `i`, and gives one payload on `o` for each frame.

    The payload is a byte of count, then each box's x, y, w, h and logit as 16-bit words, and its
    class as a byte if there are several. The next frame's values must wait until it has left. That
    takes at most `plan.cycles` after the last one.
    """

    i: stream.Interface
    o: stream.Interface
    registers: Any

    def __init__(self, plan: BoxPlan, values: data.StructLayout) -> None:
        self._plan = plan
        super().__init__(
            {
                "i": In(stream.Signature(values)),
                "o": Out(stream.Signature(BYTE)),
                "registers": In(REGISTERS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.suppressor = suppressor = Suppressor(self._plan)
        m.submodules.writer = writer = _PayloadWriter(self._plan)
        wiring.connect(m, writer.o, wiring.flipped(self.o))
        candidate, offered = self._decode(m)
        m.d.comb += [
            self.i.ready.eq(1),
            suppressor.candidate.eq(candidate),
            suppressor.offered.eq(offered),
            suppressor.last.eq(delayed(m, self.i.valid & self.i.p.last, DECODE_CYCLES, reset=True)),
            writer.box.eq(suppressor.kept),
            writer.start.eq(suppressor.keeps),
            writer.close.eq(suppressor.done),
            writer.registers.eq(self.registers),
        ]
        return m

    def _decode(self, m: Module) -> tuple[Expression, Expression]:
        """An anchor's candidate and a flag for it, `DECODE_CYCLES` after its last value."""
        plan, value = self._plan, self.i.p.value
        # One bit for the logits, and one for each of the edges.
        field, class_index = Signal(1 + len(_EDGES), init=1), Signal(plan.class_bits)
        with m.If(self.i.valid):
            with m.If(field[0] & (class_index != len(plan.head.classes) - 1)):
                m.d.sync += class_index.eq(class_index + 1)
            with m.Else():
                m.d.sync += [field.eq(field.rotate_left(1)), class_index.eq(0)]
        x, y = self._centre(m, self.i.valid & field[-1])
        vertical, adds = field[2] | field[4], field[3] | field[4]
        centre = Mux(vertical, y, x)
        edge = delayed(m, Mux(adds, centre + value, centre - value))
        limit = Mux(delayed(m, vertical), plan.height, plan.width)
        edge = delayed(m, clamped(edge, 0, limit)[: plan.edge_bits])
        logit, index = delayed(m, saturated(value, plan.logit_bits), 2), delayed(m, class_index, 2)

        box, candidate = register(box_layout(plan)), register(box_layout(plan))
        arrived = delayed(m, Mux(self.i.valid, field, 0), 2, reset=True)
        with m.If(arrived[0] & ((index == 0) | (logit > box.logit))):
            m.d.sync += [box.logit.eq(logit), box.class_index.eq(index)]
        for flag, name in zip(arrived[1:], _EDGES, strict=True):
            with m.If(flag):
                m.d.sync += box[name].eq(edge)
        whole = delayed(m, arrived[-1], reset=True)
        likely = box.logit >= delayed(m, self.registers.min_logit)
        m.d.sync += [
            candidate.eq(box),
            candidate.alive.eq(whole & likely & (box.right > box.left) & (box.bottom > box.top)),
        ]
        return candidate, delayed(m, whole, reset=True)

    def _centre(self, m: Module, step: Expression) -> tuple[Signal, Signal]:
        """The anchors' centres, in the order of the outputs."""
        scales, split = self._plan.scales, self._plan.head.split
        scale = Signal(range(len(scales)))

        # An anchor takes five clocks or more, so these have time to pass registers.
        def of_scale(length: Callable[[Scale], int], ahead: int = 0) -> Expression:
            return by_index(m, scale, [length(one) for one in scales[ahead:] + scales[:ahead]])

        spacing, back = of_scale(lambda s: s.spacing), of_scale(lambda s: (split - 1) * s.spacing)
        half, next_half = (of_scale(lambda s: s.spacing // 2, ahead) for ahead in (0, 1))
        last_x = of_scale(lambda s: s.columns * split * s.spacing - s.spacing // 2)
        last_y = of_scale(lambda s: s.rows * split * s.spacing - s.spacing // 2)
        x, y = (Signal(len(last), init=scales[0].spacing // 2) for last in (last_x, last_y))
        across, down = Signal(range(split)), Signal(range(split))
        row_ends, scale_ends = delayed(m, x == last_x), delayed(m, y == last_y)
        with m.If(step):
            m.d.sync += [across.eq(0), down.eq(0)]
            with m.If(across != split - 1):
                m.d.sync += [across.eq(across + 1), down.eq(down), x.eq(x + spacing)]
            with m.Elif(down != split - 1):
                m.d.sync += [down.eq(down + 1), x.eq(x - back), y.eq(y + spacing)]
            with m.Elif(~row_ends):
                m.d.sync += [x.eq(x + spacing), y.eq(y - back)]
            with m.Elif(~scale_ends):
                m.d.sync += [x.eq(half), y.eq(y + spacing)]
            with m.Else():
                m.d.sync += [x.eq(next_half), y.eq(next_half)]
                m.d.sync += scale.eq(Mux(scale == len(scales) - 1, 0, scale + 1))
        return x, y


class _PayloadWriter(wiring.Component):
    """From `start`, scales `box` to pixels while NMS looks for the next. Sends all on `close`."""

    box: Any
    start: Signal
    close: Signal
    registers: Any
    o: stream.Interface

    def __init__(self, plan: BoxPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "box": In(box_layout(plan)),
                "start": In(1),
                "close": In(1),
                "registers": In(REGISTERS),
                "o": Out(stream.Signature(BYTE)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.payload = payload = Ram(plan.payload)
        stepping, closing, sending = Signal(), Signal(), Signal()
        tick, field = Signal(WORD_CYCLES, init=1), Signal(range(plan.box_words))
        count = Signal(range(plan.most_boxes + 1))
        length, address = (Signal(range(plan.payload.depth + 1), init=n) for n in (1, 0))

        with m.If(~stepping):
            m.d.sync += [stepping.eq(self.start), field.eq(0), count.eq(count + self.start)]
        with m.Else():
            m.d.sync += tick.eq(tick.rotate_left(1))
            with m.If(tick[-1]):
                m.d.sync += [field.eq(field + 1), stepping.eq(field != plan.box_words - 1)]
        word = self._word(m, self.box, field)
        halves = Cat(stepping & tick[0], tick[1] & (field != BOX_WORDS))
        halves = delayed(m, halves, SCALING_CYCLES, reset=True)
        busy = stepping | delayed(m, stepping, SCALING_CYCLES - 1, reset=True)
        with m.If(halves.any()):
            m.d.comb += payload.write(1, length, word.word_select(halves[1], 8))
            m.d.sync += length.eq(length + 1)
        with m.If(self.close):
            m.d.sync += closing.eq(1)
        with m.If(closing & ~busy):
            m.d.comb += payload.write(1, 0, count)
            m.d.sync += [closing.eq(0), sending.eq(1), length.eq(length - 1)]

        last = address == length
        valid, ends = read_out(m, payload, self.o.ready, sending, last)
        with m.If(sending & payload.enable):
            m.d.sync += address.eq(address + 1)
            with m.If(last):
                m.d.sync += [sending.eq(0), address.eq(0), length.eq(1), count.eq(0)]
        m.d.comb += [
            payload.address.eq(address),
            self.o.valid.eq(valid),
            self.o.p.data.eq(payload.data),
            self.o.p.last.eq(ends),
        ]
        return m

    def _word(self, m: Module, box: Any, field: Signal) -> Signal:
        """The box's x, y, w, h, logit or class: `SCALING_CYCLES` after `field`, for two clocks."""
        registers, on_y = self.registers, field[0]

        def setting(clocks: int, across: Expression, down: Expression) -> Expression:
            """That of the field's axis, this many clocks after it."""
            return delayed(m, Mux(delayed(m, on_y, clocks - 1), down, across))

        sides = registers.roi_width, registers.roi_height
        pitch, side = setting(1, registers.pitch_x, registers.pitch_y), setting(2, *sides)
        places = self._plan.head.fraction_bits + PITCH_FRACTION_BITS

        def in_pixels(across: Expression, down: Expression, limit: Expression) -> Expression:
            edge = delayed(m, Mux(on_y ^ registers.transpose, down, across))
            halves = delayed(m, edge * pitch)[places - 1 :]
            pixels = delayed(m, (halves + 1)[1:])
            return delayed(m, Mux(pixels > limit, limit, pixels)[: len(side)])

        low = in_pixels(box.left, box.top, delayed(m, (side - 1)[: len(side)]))
        high = in_pixels(box.right, box.bottom, delayed(m, side))
        high = delayed(m, Mux(high > low, high, low + 1)[: len(side)])
        mirrored = setting(5, registers.mirror_x, registers.mirror_y)
        offset = delayed(m, Mux(mirrored, setting(5, *sides) - high, low)[: len(side)])
        length = delayed(m, (high - low)[: len(side)])
        origin, field = setting(6, registers.roi_x, registers.roi_y), delayed(m, field, 6)
        word = Signal(16, reset_less=True)
        last = Mux(field[0], box.class_index, box.logit) if self._plan.class_bits else box.logit
        m.d.sync += word.eq(mux_tree(field[1:], [origin + offset, length, last]))
        return word
