"""A network's state in a whole core: what keeps it, and what zeroes it."""

from dataclasses import replace

import numpy as np

from footfall.cosim.chip import Chip
from footfall.events.arrays import Events
from footfall.golden.front_end.chain import windows
from footfall.golden.network import NetworkModel
from footfall.golden.replay import replay_words, setup_words
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.heads import RawHead
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import result_payload
from footfall.spec.wire.words import Command, command
from tests.graphs import Chain, unsigned
from tests.streams import FRONT_END, model, scattered, settings


def remembering():
    """Its state takes far longer to update than its output takes to leave."""
    chain = Chain(0, FRONT_END.frame[:3], unsigned(3)).conv(2, 3, stride=2, padding=1, shift=True)
    x, state = chain.x, chain.state(chain.shape, unsigned(5))
    chain.at(state).dense(2, out=None).output().at(x)
    for _ in range(6):
        chain.conv(2, 3, padding=1, shift=True)
    chain.elementwise(chain.x, state, out=unsigned(5)).update(state)
    return replace(model(), graph=chain.graph, head=RawHead())


def test_silence_keeps_the_state_and_flush_and_reset_zero_it():
    raw, how, events = remembering(), settings(neighbours=0), scattered(1, count=120)
    # A gap of hours takes a new time base, which flushes too.
    events = Events.of(events.t + 2**33 * (np.arange(120) >= 60), events.x, events.y, events.p)
    frames = [window.frame for window in windows([events], FRONT_END, how)]
    wanted = [result_payload(outputs, raw) for outputs in NetworkModel(raw.graph).steps(frames)]
    assert len(set(wanted)) == len(wanted) > 3

    chip = Chip(model=raw, design="raw", budget=ULX3S_85F, settings=how, min_logit=0)
    *words, flush = replay_words([events], how)
    with chip.simulator() as simulator:
        simulator.feed([], until_idle=True)
        simulator.feed(setup_words(FRONT_END, how, 0))
        for ending in (flush, [command(Command.RESET)], flush):
            sent = simulator.feed(np.concatenate([*words, ending]), until_idle=True)
            packets = PacketReader("chip").feed(sent.payloads.astype(np.uint8).tobytes())
            assert [packet.payload for packet in packets] == wanted
