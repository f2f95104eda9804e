"""For every input and every stall: an output that is not taken stays valid and does not change."""

import pytest
from amaranth import Module, Signal

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.events.arrays import Size
from footfall.gateware.control import Control
from footfall.gateware.front_end.chain import accumulator_for
from footfall.gateware.front_end.evt2 import Evt2Decoder
from footfall.gateware.front_end.filters import Filters
from footfall.gateware.front_end.hot_pixels import HotPixelMask
from footfall.gateware.front_end.mapping import Mapping
from footfall.gateware.front_end.windower import Windower
from footfall.gateware.lib.streams import SkidBuffer, Stage, stream_ports
from footfall.gateware.link.huffman import HuffmanEncoder
from footfall.gateware.ports.vectors import Evt3Decoder, Evt21Decoder
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.front_end import FrameShape, FrontEnd
from footfall.spec.wire.code_table import CodeTable
from tests.gateware.formal.prover import Proof

FRONT_END = FrontEnd(grid=Size(4, 4))
DEEP, SMALL = (FrontEndPlan(front_end=FRONT_END, budget=b) for b in (ULX3S_85F, ICEBREAKER))
FRAME = FrameShape(1, 4, 5, 2)

STAGES = {
    "evt2": Evt2Decoder,
    "evt21": Evt21Decoder,
    "evt3": Evt3Decoder,
    "mask-deep": lambda: HotPixelMask([1, 2], deep=True),
    "mask": lambda: HotPixelMask([1, 2], deep=False),
    "mapping-deep": lambda: Mapping(FRONT_END, deep=True),
    "mapping": lambda: Mapping(FRONT_END, deep=False),
    "filters-deep": lambda: Filters(DEEP),
    "filters": lambda: Filters(SMALL),
    "accumulator-deep": lambda: accumulator_for(DEEP),
    "accumulator": lambda: accumulator_for(SMALL),
    "huffman-deep": lambda: HuffmanEncoder(FRAME, CodeTable.plain(FRAME), deep=True),
    "huffman": lambda: HuffmanEncoder(FRAME, CodeTable.plain(FRAME), deep=False),
}


def stage_proof(stage):
    proof = Proof(stage)
    proof.claim(stage.idle, ~stage.o.valid)
    return proof


@pytest.mark.parametrize("name", STAGES)
def test_stage(name, tmp_path):
    assert stage_proof(STAGES[name]()).holds(tmp_path)


def test_control(tmp_path):
    proof = Proof(Control({}))
    proof.claim(~proof.state("PASS"), proof.component.i.valid)
    assert proof.holds(tmp_path)


@pytest.mark.parametrize("deep", [True, False])
def test_windower(deep, tmp_path):
    proof = stage_proof(windower := Windower(deep=deep))
    end_pending = proof.register("end_pending")
    proof.claim(windower.closed.valid, end_pending | proof.state("MOVE"))
    proof.claim(proof.state("CLOSE"), ~end_pending)
    assert proof.holds(tmp_path)


def test_a_buffer_gives_each_item_once_and_in_order(tmp_path):
    """The input counts up, so the output must."""
    proof = stage_proof(buffer := SkidBuffer(3))
    i, o, m = buffer.i, buffer.o, proof.m
    sent, got = Signal(3), Signal(3)
    m.d.sync += [sent.eq(sent + (i.valid & i.ready)), got.eq(got + (o.valid & o.ready))]
    proof.assume(~i.valid | (i.payload == sent))
    proof.claim(o.valid, o.payload == got)
    proof.claim(1, (sent - got)[:3] == o.valid + ~i.ready)
    proof.claim(~i.ready, o.valid, proof.register("spare") == (got + 1)[:3])
    assert proof.holds(tmp_path)


def test_the_prover_finds_a_stage_that_ignores_a_stall(tmp_path):
    class Hasty(Stage):
        def elaborate(self, platform):
            m = Module()
            m.d.sync += [self.o.valid.eq(self.i.valid), self.o.payload.eq(self.i.payload)]
            m.d.comb += self.i.ready.eq(self.o.ready)
            return m

    assert not Proof(Hasty(stream_ports(3, 3))).holds(tmp_path)
    assert "model found for base case: FAIL!" in (tmp_path / "proof.log").read_text()
