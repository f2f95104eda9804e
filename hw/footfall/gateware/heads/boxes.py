"""From a box head's values to the payload of boxes: the twin of `golden.boxes`."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.boxes import FIELD_CYCLES, FIELDS, BoxPlan
from footfall.gateware.heads.nms import Suppressor, box_layout, candidate_layout
from footfall.gateware.lib.arithmetic import Expression, clamped, mux_tree, saturated
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram, read_out
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.registers import REGISTERS
from footfall.spec.heads import LOGIT_BITS
from footfall.spec.view import PITCH_FRACTION_BITS


class BoxFinder(wiring.Component):
    """Takes a value a clock on `i`, and gives one payload on `o` for each frame.

    The payload is a byte of count, then each box's x, y, w, h and logit as 16-bit words. The next
    frame's values must wait until it has left. That takes at most `plan.cycles` after the last one.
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
        wiring.connect(m, suppressor.o, writer.i)
        wiring.connect(m, writer.o, wiring.flipped(self.o))
        m.d.comb += [
            self.i.ready.eq(1),
            suppressor.candidate.eq(self._decode(m)),
            writer.close.eq(suppressor.done),
            writer.registers.eq(self.registers),
        ]
        return m

    def _decode(self, m: Module) -> Expression:
        """An anchor's candidate, four clocks after its last value."""
        plan, value = self._plan, self.i.p.value
        # One bit for each of the logit, left, top, right and bottom.
        field = Signal(FIELDS, init=1)
        with m.If(self.i.valid):
            m.d.sync += field.eq(field.rotate_left(1))
        x, y = self._centre(m, self.i.valid & field[-1])
        vertical, adds = field[2] | field[4], field[3] | field[4]
        centre = Mux(vertical, y, x)
        edge = delayed(m, Mux(adds, centre + value, centre - value))
        limit = Mux(delayed(m, vertical), plan.height, plan.width)
        edge = delayed(m, clamped(edge, 0, limit)[: plan.edge_bits])
        logit = delayed(m, saturated(value, LOGIT_BITS), 2)

        box = register(box_layout(plan))
        arrived = delayed(m, Mux(self.i.valid, field, 0), 2, reset=True)
        for flag, name in zip(arrived, ("logit", "left", "top", "right", "bottom"), strict=True):
            with m.If(flag):
                m.d.sync += box[name].eq(logit if name == "logit" else edge)
        whole = delayed(m, arrived[-1], reset=True)
        likely = box.logit >= delayed(m, self.registers.min_logit)
        candidate: Any = Signal(candidate_layout(plan))
        m.d.comb += [
            candidate.box.eq(delayed(m, box.as_value())),
            candidate.valid.eq(
                delayed(
                    m, whole & likely & (box.right > box.left) & (box.bottom > box.top), reset=True
                )
            ),
            candidate.last.eq(delayed(m, self.i.valid & self.i.p.last, 4, reset=True)),
        ]
        return candidate

    def _centre(self, m: Module, step: Expression) -> tuple[Signal, Signal]:
        """The anchors' centres, in the order of the output."""
        plan, split = self._plan, self._plan.head.split
        spacing, half = plan.spacing, plan.spacing // 2
        x, y = (Signal(range(n * split * spacing), init=half) for n in (plan.columns, plan.rows))
        across, down = Signal(range(split)), Signal(range(split))
        back = (split - 1) * spacing
        # An anchor takes five clocks, so these tests have time to pass a register.
        row_ends = delayed(m, x == plan.columns * split * spacing - half)
        frame_ends = delayed(m, y == plan.rows * split * spacing - half)
        with m.If(step):
            m.d.sync += [across.eq(0), down.eq(0)]
            with m.If(across != split - 1):
                m.d.sync += [across.eq(across + 1), down.eq(down), x.eq(x + spacing)]
            with m.Elif(down != split - 1):
                m.d.sync += [down.eq(down + 1), x.eq(x - back), y.eq(y + spacing)]
            with m.Elif(~row_ends):
                m.d.sync += [x.eq(x + spacing), y.eq(y - back)]
            with m.Else():
                m.d.sync += [x.eq(half), y.eq(Mux(frame_ends, half, y + spacing))]
        return x, y


class _PayloadWriter(wiring.Component):
    """Scales each box to pixels while NMS looks for the next, and sends them all on `close`."""

    i: stream.Interface
    o: stream.Interface
    close: Signal
    registers: Any

    def __init__(self, plan: BoxPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "i": In(stream.Signature(box_layout(plan))),
                "o": Out(stream.Signature(BYTE)),
                "close": In(1),
                "registers": In(REGISTERS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.payload = payload = Ram(plan.payload)
        box = register(box_layout(plan))
        busy, closing, sending = Signal(), Signal(), Signal()
        tick, field = Signal(FIELD_CYCLES, init=1), Signal(range(FIELDS))
        count = Signal(range(plan.most_boxes + 1))
        length, address = (Signal(range(plan.payload.depth + 1), init=n) for n in (1, 0))

        m.d.comb += self.i.ready.eq(~busy)
        with m.If(~busy):
            m.d.sync += [box.eq(self.i.payload), busy.eq(self.i.valid), field.eq(0)]
            m.d.sync += count.eq(count + self.i.valid)
        with m.Else():
            m.d.sync += tick.eq(tick.rotate_left(1))
            with m.If(tick[-1]):
                m.d.sync += [field.eq(field + 1), busy.eq(field != FIELDS - 1)]
        word = self._word(m, box, field)
        with m.If(tick[-2:].any()):
            m.d.comb += payload.write(1, length, word.word_select(tick[-1], 8))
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
        """The box's x, y, w, h or logit, once `field` has been steady for seven clocks."""
        registers, on_y = self.registers, field[0]
        pitch = delayed(m, Mux(on_y, registers.pitch_y, registers.pitch_x))
        side = delayed(m, Mux(on_y, registers.roi_height, registers.roi_width))
        origin = delayed(m, Mux(on_y, registers.roi_y, registers.roi_x))
        mirrored = delayed(m, Mux(on_y, registers.mirror_y, registers.mirror_x))
        places = self._plan.head.fraction_bits + PITCH_FRACTION_BITS

        def in_pixels(across: Expression, down: Expression, limit: Expression) -> Expression:
            edge = delayed(m, Mux(on_y ^ registers.transpose, down, across))
            halves = delayed(m, edge * pitch)[places - 1 :]
            pixels = delayed(m, (halves + 1)[1:])
            return delayed(m, Mux(pixels > limit, limit, pixels)[: len(side)])

        low = in_pixels(box.left, box.top, delayed(m, (side - 1)[: len(side)]))
        high = in_pixels(box.right, box.bottom, side)
        high = delayed(m, Mux(high > low, high, low + 1)[: len(side)])
        offset = delayed(m, Mux(mirrored, side - high, low)[: len(side)])
        length = delayed(m, (high - low)[: len(side)])
        word = Signal(16, reset_less=True)
        m.d.sync += word.eq(mux_tree(field[1:], [origin + offset, length, box.logit]))
        return word
