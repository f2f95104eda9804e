"""The tracker's memories and arithmetic, joined around the track in hand."""

from enum import IntEnum
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.stores import READ_CYCLES
from footfall.gateware.counter import records
from footfall.gateware.counter.auction import Auction
from footfall.gateware.counter.cache import TrackCache
from footfall.gateware.counter.intake import Intake
from footfall.gateware.counter.motion import MotionFilter
from footfall.gateware.counter.predictor import Predictor
from footfall.gateware.counter.records import BOX_WORD, ERRORS, Part, write
from footfall.gateware.lib.arithmetic import Expression, or_tree
from footfall.gateware.lib.delays import delayed, register
from footfall.gateware.lib.memory import Ram
from footfall.gateware.lib.streams import BYTE
from footfall.gateware.registers import REGISTERS
from footfall.spec.tracker import EDGE_BITS

_CLEARED = ("low", "high", "velocity", "spread", "confirmed", "still", "age", "confidence")


class Pass(IntEnum):
    PREDICT, MATCH, UPDATE = range(3)


class Datapath(Part):
    """On `start` it takes the track of `slot` through one `stage`, and then pulses `done`.

    `dies` pulses for a track that is to go, and `ousts` when `ousted` must bid again. While `new`,
    an update starts the track afresh from the box `spare`; `READ_CYCLES` later, `spare_starts` says
    whether that box may start one. `i`, `count`, `full` and `release` are the intake's.
    """

    def __init__(self, plan: CounterPlan) -> None:
        self._plan, slot = plan, plan.slot_bits
        super().__init__(
            {"i": In(stream.Signature(BYTE)), "count": Out(slot + 1), "full": Out(1)}
            | {"release": In(1), "registers": In(REGISTERS), "timing": In(records.TIMING)}
            | {"start": In(1), "stage": In(2), "slot": In(slot), "first_turn": In(1)}
            | {"new": In(1), "spare": In(slot), "spare_starts": Out(1)}
            | {"done": Out(1), "dies": Out(1), "ousts": Out(1), "ousted": Out(slot)}
            | {"track": Out(records.track_layout(plan)), "edit": In(records.edit_layout(plan))}
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.intake = intake = Intake(plan)
        m.submodules.cache = cache = TrackCache(plan)
        m.submodules.predictor = predictor = Predictor(plan)
        m.submodules.auction = auction = Auction(plan)
        m.submodules.motion = motion = MotionFilter(plan)
        m.submodules.boxes = boxes = Ram(plan.boxes)
        m.submodules.lots = lots = Ram(plan.lots)
        wiring.connect(m, wiring.flipped(self.i), intake.i)
        track, clear = cache.track, Signal(records.edit_layout(plan))
        is_stage = [delayed(m, self.stage == stage) for stage in Pass]
        begins = [delayed(m, cache.fetched & own, reset=True) for own in is_stage]
        with m.If(cache.fetched & self.new):
            m.d.comb += write(clear, **{n: 0 for n in plan.track_fields if n.startswith(_CLEARED)})

        matching, own_box = is_stage[Pass.MATCH], Mux(self.new, self.spare, track.bid)
        address = Mux(matching, Cat(auction.axis, auction.index), Cat(motion.axis, own_box))
        word, lot = BOX_WORD(boxes.data[: BOX_WORD.size]), records.lot_layout(plan)(lots.data)
        with m.If(delayed(m, cache.fetched)):
            edges = [(track[f"low_{n}"], track[f"high_{n}"]) for n in range(2)]
            sums = [delayed(m, low + high) for low, high in edges]
            sizes = [delayed(m, (high - low)[:16]) for low, high in edges]
        shared = {
            "registers": self.registers,
            "timing": self.timing,
            "slot": self.slot,
            "track": track,
            "sizes": Cat(sizes),
            "word": word,
            "lot": lot,
            "errors": _errors(m, word, delayed(m, address[0], READ_CYCLES - 1), sums, sizes),
        }
        for part in (intake, cache, predictor, auction, motion):
            for name, port in part.signature.members.items():
                if name in shared and port.flow == In:
                    m.d.comb += getattr(part, name).eq(shared[name])

        edits = self.edit, clear, predictor.edit, auction.edit, motion.edit
        m.d.comb += [
            cache.edit.eq(or_tree(list(map(Value.cast, edits)))),
            cache.fetch.eq(self.start),
            boxes.address.eq(address),
            *boxes.write(intake.write.any(), Cat(intake.write[1], intake.count), intake.word),
            lots.address.eq(Mux(matching, auction.lot_index, own_box)),
            *lots.write(
                intake.write[0] | auction.write,
                Mux(auction.write, auction.write_index, intake.count),
                Mux(auction.write, auction.written.as_value(), intake.lot.as_value()),
            ),
            Cat(predictor.start, auction.start, motion.update).eq(Cat(begins)),
            Cat(auction.count, auction.first_turn).eq(Cat(self.count, self.first_turn)),
            Cat(motion.move, motion.move_axis).eq(Cat(predictor.move, predictor.axis)),
            Cat(motion.moving, motion.new).eq(Cat(is_stage[Pass.PREDICT], self.new)),
            predictor.moved.eq(motion.moved),
            intake.release.eq(self.release),
            self.count.eq(intake.count),
            self.full.eq(intake.full),
            self.track.eq(track),
            self.spare_starts.eq(~lot.held & Mux(lot.overlaps.any(), lot.starts[1], lot.starts[0])),
            self.done.eq(predictor.done | auction.done | motion.done),
            self.dies.eq(predictor.expires | motion.vanishes),
            Cat(self.ousts, self.ousted).eq(Cat(auction.ousts, auction.ousted)),
        ]
        holds = track.has_bid & lot.held & (lot.holder == self.slot)
        m.d.sync += motion.matched.eq(self.new | holds)
        return m


def _errors(
    m: Module, word: Any, axis: Expression, sums: list[Expression], sizes: list[Expression]
) -> Any:
    """`axis` comes a clock before `word`, and the errors a clock after it."""
    edges, size = (delayed(m, Mux(axis, pair[1], pair[0])) for pair in (sums, sizes))
    errors = register(ERRORS)
    m.d.sync += [
        errors.centre.eq((word.edges << EDGE_BITS) - edges),
        errors.size.eq((word.size << EDGE_BITS) - size),
        errors.track_size.eq(size),
    ]
    return errors
