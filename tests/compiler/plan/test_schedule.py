"""The order of work."""

from footfall.compiler.plan.network.order import Fusion
from tests.engines import memories_of
from tests.graphs import U4, Chain


def test_a_layer_that_reads_only_a_state_still_waits_for_the_frame():
    chain = Chain(0, (2, 12, 12), U4).conv(2, 3, stride=2, padding=1, shift=True)
    x, state = chain.x, chain.state(chain.shape, U4)
    chain.at(state).conv(2, 1, out=None).output().at(x).update(state)
    schedule = memories_of(chain.graph, 8, 2, 2, fusion=Fusion(0)).program.schedule
    once = {entry.block.fold.stage for entry in schedule.entries[: schedule.first_of_frame]}
    assert once == set(schedule.datapath.stages.resets)
