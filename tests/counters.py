"""The counter's RTL beside its golden model, and made-up people for it. Also for `make soak`."""

import struct
from pathlib import Path

import numpy as np
from amaranth import Module, Signal
from amaranth.lib import wiring

from footfall.compiler.plan.counter import CounterPlan
from footfall.cosim.verilator import StreamSimulator
from footfall.events.arrays import Events, Size
from footfall.gateware.counter.counter import Counter
from footfall.gateware.lib.streams import BYTE, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.golden.counter import CounterModel
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import FRAME, Convolution, Graph, Output, Shape, Term
from footfall.spec.heads import BoxHead
from footfall.spec.lines import Line
from footfall.spec.model import Model
from footfall.spec.registers import counter_values
from footfall.spec.wire.code_table import CodeTable
from footfall.spec.wire.packets import tracks_payload
from footfall.system.digests import source_digest
from tests.graphs import W4, unsigned

_BYTE, _TIME, _REGISTER, _RESTART = range(4)


class Rig(Stage):
    """Gives the counter all its inputs from one stream, by the top two bits of each word."""

    def __init__(self, plan):
        self._plan = plan
        super().__init__(stream_ports(64, BYTE))

    def elaborate(self, platform):
        m, word, registers = Module(), self.i.payload, Signal(REGISTERS)
        m.submodules.counter = counter = Counter(self._plan)
        wiring.connect(m, counter.o, wiring.flipped(self.o))
        m.d.comb += [counter.registers.eq(registers), self.idle.eq(counter.idle)]
        m.d.comb += [counter.i.payload.eq(word), counter.closed.payload.eq(word[:62])]
        with m.Switch(word[62:]):
            for kind, port in ((_BYTE, counter.i), (_TIME, counter.closed)):
                with m.Case(kind):
                    m.d.comb += [port.valid.eq(self.i.valid), self.i.ready.eq(port.ready)]
            with m.Case(_RESTART):
                m.d.comb += [counter.restart.eq(self.i.valid), self.i.ready.eq(1)]
            with m.Case(_REGISTER):
                m.d.comb += self.i.ready.eq(1)
                for address, name in enumerate(REGISTERS.members):
                    with m.If(self.i.valid & (word[32:40] == address)):
                        m.d.sync += registers[name].eq(word)
        return m


def simulator(tracking, **pressure):
    plan = CounterPlan(tracking, ULX3S_85F)
    key = repr((source_digest(Counter.__module__), Path(__file__).read_text(), plan))
    return StreamSimulator(lambda: Rig(plan), key=key, patience=100_000, **pressure)


def compare(rtl, tracking, view, counting, windows, window_us=40_000):
    """Restart, and check each of `windows`, an end and boxes. Yields its tracks and its cycles."""
    values = view.fields() | counter_values(counting) | {"window_us": window_us}
    addresses = list(REGISTERS.members)
    words = [
        _REGISTER << 62 | addresses.index(name) << 32 | n % 2**32 for name, n in values.items()
    ]
    rtl.feed([*words, _RESTART << 62, *words[:8]], until_idle=True)
    golden, size = CounterModel(tracking, view, counting), 10 + (tracking.classes > 1)
    for end_us, boxes in windows:
        *payload, last = bytes([len(boxes)]) + b"".join(
            struct.pack("<4HhB", *b)[:size] for b in boxes
        )
        began = rtl.cycle
        sent = rtl.feed([_TIME << 62 | end_us, *payload, last | 256], until_idle=True)
        tracks = golden.feed(boxes, end_us - window_us, end_us)
        *expected, last = tracks_payload(tracks)
        assert sent.payloads.tolist() == [*expected, last | 256], (end_us, tracks)
        yield tracks, rtl.cycle - began


def crowd(rng, view, people, count, *, stride_us=40_000, classes=1):
    """Windows of boxes of people who walk, stop and turn, with misses, false boxes and silences."""
    low, side = np.array(view.roi[:2]), np.array(view.roi[2:])
    sizes = np.maximum(rng.uniform(0.03, 0.35, (people, 2)) * side, 1)
    places, speeds = rng.uniform(0, side, (people, 2)), np.zeros((people, 2))
    kinds, seen = rng.integers(classes, size=people), np.ones(people, bool)
    end_us, pace = int(rng.integers(1 << 50)), stride_us / 40_000
    for _ in range(count):
        end_us += stride_us * (1 if rng.random() < 0.99 else int(10 ** rng.uniform(0, 6)))
        turning = rng.random(people) < 0.03 * pace
        speeds[turning] = (
            rng.normal(0, 0.01, (people, 2)) * side * (rng.random((people, 1)) < 0.7)
        )[turning]
        places = (places + speeds * pace + sizes) % (side + 2 * sizes) - sizes
        seen ^= rng.random(people) < np.where(seen, 0.03, 0.08) * pace
        rows = np.c_[places - sizes / 2, places + sizes / 2] + rng.normal(
            0, 0.04, (people, 4)
        ) * np.tile(sizes, 2)
        false = np.sort(rng.uniform(0, side, (rng.poisson(0.3), 2, 2)), axis=1).reshape(-1, 4)
        edges = np.vstack([rows[seen], false]).clip(0, np.tile(side, 2)).round().astype(int)
        logits = rng.normal(30, 30, len(edges)) * rng.choice([1, 1, 1, 1, 1000], len(edges))
        kind = np.r_[kinds[seen], rng.integers(classes, size=len(false))]
        boxes = np.c_[
            edges[:, :2] + low, edges[:, 2:] - edges[:, :2], logits.clip(-32768, 32767), kind
        ].astype(int)
        boxes = boxes[(boxes[:, 2:4] > 0).all(axis=1)]
        yield end_us, boxes[np.argsort(-boxes[:, 4], kind="stable")].tolist()


def random_lines(rng, view):
    x, y, width, height = view.roi
    ends = rng.integers([x, y, x, y], [x + width, y + height] * 2, (3, 4)).tolist()
    return (Line(x + width // 2, 0, x + width // 2, 2047), *(Line(*line) for line in ends))


def blob_detector():
    """A model that boxes each group of 2x2 cells with events in it. A cell has 20x20 pixels."""
    front_end, weights = FrontEnd(grid=Size(16, 16)), np.zeros((5, 2, 2, 2), np.int16)
    weights[0] = 7
    term = Term(source=FRAME, weights=weights, weight_levels=W4, stride=(2, 2))
    layer = Convolution(name="blobs", terms=(term,), bias=np.array([-6, 24, 16, 24, 16], np.int32))
    graph = Graph(
        input_shape=Shape(*front_end.frame[:3]),
        input_levels=unsigned(front_end.frame.bits),
        layers=(layer,),
        outputs=(Output(source="blobs"),),
    )
    head, table = BoxHead(logit_scale=1 / 2, stride=2, split=1), CodeTable.plain(front_end.frame)
    return Model(name="blobs", front_end=front_end, table=table, graph=graph, head=head)


def walking_blobs(paths, start_us=1000):
    """Events on a GenX320. Each of `paths` has a y, and an x for each window of 40 ms."""
    rows = [
        (start_us + 40_000 * window + 640 * n + person, x + 4 + n, y, n % 2)
        for person, (y, xs) in enumerate(paths)
        for window, x in enumerate(xs)
        for n in range(8)
    ]
    return Events.of(*np.array(sorted(rows)).T)


TWO_IN_ONE_OUT = [(50, range(80, 260, 20)), (150, range(80, 260, 20)), (270, range(240, 60, -20))]
BLOB_OPTIONS = {"neighbours": 0, "refractory_us": 0, "count_shift": 0}
