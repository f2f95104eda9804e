"""Which of the host's blocks the board takes."""

from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall.gateware.link.blocks import BlockReceiver
from footfall.spec.wire.link import BlockKind, block

PROBE, OPEN, NUMBERED = BlockKind
WORDS = bytes([0x7E, 0x7D, 0x5E, 0x7D, 1, 2, 3, 4])


def taken(data, *, stalled=False):
    """The bytes of the words that come out, and the number of the block that is due."""
    receiver, words, due = BlockReceiver(32), bytearray(), []

    async def source(ctx):
        ctx.set(receiver.o.ready, not stalled)
        for byte in data:
            ctx.set(receiver.i.payload, byte)
            ctx.set(receiver.i.valid, 1)
            await ctx.tick()
            ctx.set(receiver.i.valid, 0)
            await ctx.tick().repeat(11)
        ctx.set(receiver.o.ready, 1)
        await ctx.tick().repeat(100)
        due.append(ctx.get(receiver.next_block))

    async def sink(ctx):
        o = receiver.o
        async for _, _, valid, ready, word in ctx.tick().sample(o.valid, o.ready, o.payload):
            words.extend(word.to_bytes(4, "little") * (valid & ready))

    simulator = Simulator(receiver)
    simulator.add_clock(1e-6)
    simulator.add_testbench(source)
    simulator.add_testbench(sink, background=True)
    simulator.run()
    return bytes(words), due[0]


def test_numbered_blocks_are_taken_once_in_turn_and_only_after_an_opening():
    blocks = [(NUMBERED, 0), (PROBE, 9), (OPEN, 5), (NUMBERED, 1), (NUMBERED, 0), (NUMBERED, 0)]
    blocks += [(PROBE, 1), (NUMBERED, 1), (OPEN, 0), (NUMBERED, 2), (NUMBERED, 0)]
    data = b"".join(block(*head, bytes([n] * 4)) for n, head in enumerate(blocks))
    assert taken(data) == (b"".join(bytes([n] * 4) for n in (1, 2, 4, 6, 7, 8, 10)), 1)


def test_a_block_without_room_or_of_broken_words_is_refused_whole():
    sizes = [12, 6, 24, 16]
    data = b"".join(block(PROBE, 0, bytes([size] * size)) for size in sizes)
    assert taken(data, stalled=True)[0] == bytes([12] * 12 + [16] * 16)


@settings(max_examples=15)
@given(st.integers(1, 16), st.integers(0, 8), st.binary(max_size=6))
def test_damage_costs_only_the_block_that_it_touches(place, bit, noise):
    good = block(PROBE, 0, WORDS)
    damaged = bytearray(good)
    damaged[place : place + 1] = bytes([good[place] ^ 1 << bit]) if bit < 8 else b""
    assert taken(noise + good + damaged + good)[0] == 2 * WORDS
