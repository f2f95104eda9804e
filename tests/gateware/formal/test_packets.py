"""For every stall: each byte of a packet leaves once, in its place."""

import numpy as np
from amaranth import Array, C, Cat, Mux, Signal, Value

from footfall.gateware.link.envelope import Envelope
from footfall.gateware.link.huffman import HuffmanEncoder
from footfall.gateware.link.packetiser import Packetiser
from footfall.gateware.registers import REGISTERS
from footfall.golden.huffman import compress
from footfall.spec.front_end import FrameShape
from footfall.spec.wire import packets
from footfall.spec.wire.code_table import CodeTable
from footfall.spec.wire.packets import ESCAPE, ESCAPE_FLIP, SYNC, Kind
from tests.gateware.formal.prover import Proof
from tests.graphs import random_model


def test_the_packetiser_sends_one_header_and_then_each_byte_of_the_payload_once(tmp_path):
    model = random_model(0, "presence")
    proof = Proof(stage := Packetiser(model, "presence"))
    i, o, m, state = stage.i, stage.o, proof.m, proof.state
    sequence = Signal(packets.SEQUENCE_BITS)
    m.d.sync += sequence.eq(sequence + stage.closed.ready)

    # The header's fields are any values that hold still.
    values = {name: stage.registers[name] for name in REGISTERS.members}
    values |= {name: getattr(stage, name) for name in ("dropped", "events", "kept", "shell")}
    for value in values.values():
        proof.assume(~proof.past(1) | (value.as_unsigned() == proof.past(value)))
    proof.assume(~stage.restart)
    values |= model.front_end.frame._asdict() | {"identity": model.identity, "sequence": sequence}
    values |= {"version": packets.VERSION, "result_kind": int(Kind.DECISION), "max_overlap": 1}
    values |= {"has_mask": 0, "t_end_us": stage.closed.payload, "tag": stage.status.payload}

    def header_byte(kind):
        fields, header = values | {"kind": int(kind)}, []
        for name, bits in packets.header_fields(kind).items():
            header += list((fields[name] | C(0, bits))[:bits])
        return Value.cast(Array(Cat(header[n : n + 8]) for n in range(0, len(header), 8))[place])

    # `place` bytes of the header have been on the output before this cycle, and `shown` with it.
    place, shown, kind = Signal(7), Signal(7), proof.register("kind")
    is_status, fresh, taken = kind == Kind.STATUS, proof.fresh(o), proof.past(i.valid & i.ready)
    window_bytes, status_bytes = map(packets.header_bytes, (Kind.DECISION, Kind.STATUS))
    length = Mux(is_status, status_bytes, window_bytes)
    in_header = fresh & (place < length)
    m.d.comb += shown.eq(Mux(fresh & o.payload.last, 0, place + in_header))
    m.d.sync += place.eq(shown)
    header_ends = in_header & (place == length - 1)

    proof.claim(in_header & is_status, o.payload.data == header_byte(Kind.STATUS))
    proof.claim(in_header & ~is_status, o.payload.data == header_byte(Kind.DECISION))
    proof.claim(in_header, o.payload.last == (header_ends & is_status))
    proof.claim(1, stage.closed.ready == (header_ends & ~is_status))
    proof.claim(1, stage.status.ready == (header_ends & is_status))
    proof.claim(1, taken == (fresh & ~in_header))
    proof.claim(taken, Value.cast(o.payload) == proof.past(i.payload))

    skipped = window_bytes - (common := packets.header_bytes(Kind.TABLE))
    proof.claim(1, proof.register("sequence") == sequence)
    proof.claim(1, state("IDLE", "HEADER", "HEADER_SENT", "STATUS_SENT", "PAYLOAD"))
    proof.claim(state("IDLE"), shown == 0)
    proof.claim(state("HEADER_SENT", "PAYLOAD"), shown == window_bytes, kind == Kind.DECISION)
    proof.claim(
        state("HEADER"),
        shown < length,
        proof.register("index") == shown + Mux(is_status & (shown >= common), skipped, 0),
        Mux(is_status, stage.status.valid, stage.closed.valid & (kind == Kind.DECISION)),
        proof.register("dropped") == stage.dropped,
    )
    assert proof.holds(tmp_path)


def test_the_envelope_sends_a_mark_each_byte_once_the_crc_and_a_mark(tmp_path):
    proof = Proof(stage := Envelope())
    i, o, m, state = stage.i, stage.o, proof.m, proof.state
    fresh, taken, byte = proof.fresh(o), proof.past(i.valid & i.ready), o.payload.data

    def after(crc, data):
        crc ^= data
        for _ in range(8):
            m.d.comb += (shifted := Signal(32)).eq(crc[1:] ^ Mux(crc[0], 0xEDB8_8320, 0))
            crc = shifted
        return crc

    # A receiver. Its `part` is 0 before a packet, 1 in the body, 2 to 5 in the CRC and 6 after it.
    part, escaped, crc = Signal(3), Signal(), Signal(32, init=-1)
    next_part, next_escaped, next_crc = Signal(3), Signal(), Signal(32)
    m.d.comb += [next_part.eq(part), next_escaped.eq(escaped), next_crc.eq(crc)]
    m.d.sync += [part.eq(next_part), escaped.eq(next_escaped), crc.eq(next_crc)]
    is_mark, value = (part == 0) | (part == 6), byte ^ Mux(escaped, ESCAPE_FLIP, 0)
    was_last = proof.past(i.payload.last)
    is_value = fresh & ~is_mark & (byte != ESCAPE)
    with m.If(fresh):
        m.d.comb += next_escaped.eq(byte == ESCAPE)
    with m.If(fresh & is_mark):
        m.d.comb += [next_part.eq(part == 0), next_crc.eq(-1)]
    with m.Elif(is_value & (part == 1)):
        m.d.comb += [next_part.eq(1 + was_last), next_crc.eq(after(crc, value))]
    with m.Elif(is_value):
        m.d.comb += next_part.eq(part + 1)

    proof.claim(fresh, is_mark == (byte == SYNC), o.payload.last == (part == 6))
    proof.claim(fresh & escaped, byte != ESCAPE)
    proof.claim(1, taken == (is_value & (part == 1)))
    proof.claim(taken, value == proof.past(i.payload.data))
    proof.claim(is_value & (part > 1), value == (~crc).word_select((part - 2)[:2], 8))

    own_crc, index = proof.register("crc_reg", "crc")[::-1], proof.register("index")
    held = Mux(state("BODY"), i.payload.data, (~own_crc).word_select(index, 8))
    proof.claim(1, proof.register("escaped") == next_escaped, state("CRC") | (index == 0))
    proof.claim(next_escaped, state("CRC") | state("BODY") & i.valid, held.matches(SYNC, ESCAPE))
    proof.claim(state("OPEN"), next_part == 0)
    proof.claim(~state("OPEN"), ~o.payload.last)
    proof.claim(state("CRC"), next_part == 2 + index, own_crc == next_crc)
    proof.claim(state("CLOSE"), next_part == 6)
    ahead = Mux(next_escaped, after(next_crc, i.payload.data), next_crc)
    proof.claim(state("BODY"), next_part == 1, own_crc == ahead)
    assert proof.holds(tmp_path)


def test_the_huffman_encoder_gives_a_frames_bytes_under_every_pattern_of_18_cycles(tmp_path):
    """This one is bounded: a frame of six cells."""
    shape, cells = FrameShape(1, 3, 2, 4), [0, 0, 0, 0, 3, 9]
    table = CodeTable.plain(shape)
    payload = compress(np.array(cells, np.uint8).reshape(shape[:3]), shape, table)
    proof = Proof(stage := HuffmanEncoder(shape, table, deep=False))
    i, o, m = stage.i, stage.o, proof.m
    sent, got = Signal(4), Signal(4)
    m.d.sync += [sent.eq(sent + (i.valid & i.ready)), got.eq(got + (o.valid & o.ready))]
    proof.assume(~i.valid | (sent < len(cells)) & (i.payload == Array(cells)[sent]))
    proof.claim(o.valid, got < len(payload), o.payload.data == Array(payload)[got])
    proof.claim(o.valid, o.payload.last == (got == len(payload) - 1))
    proof.claim(stage.idle & (sent == len(cells)), got == len(payload))
    assert proof.holds(tmp_path, bound=18)
