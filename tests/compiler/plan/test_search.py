"""The planner's choices, for models that nobody tuned it for."""

from dataclasses import replace

import pytest

from footfall.compiler.plan.network.stages import stages_of
from footfall.compiler.plan.search import plan_for
from footfall.events.errors import InputError
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.graph import BIPOLAR
from tests.graphs import U4, Chain, random_model, signed, unsigned


def with_layers(build, design="detector", grid=(64, 48)):
    model = random_model(0, design, grid=grid)
    chain = build(Chain(0, model.graph.input_shape, model.graph.input_levels))
    return replace(model, graph=chain.graph)


def test_a_smaller_chip_gets_a_smaller_array():
    model = random_model(0, grid=(64, 48))
    budgets = (replace(ULX3S_85F, luts=10_000, multipliers=8), ULX3S_85F)
    small, large = (plan_for(model, budget) for budget in budgets)
    assert small.latency_cycles > large.latency_cycles
    assert sum(part.multipliers for part in small.parts.values()) <= 6


def test_one_wide_layer_and_an_8_bit_state_leave_the_array_narrow():
    def build(chain):
        chain.conv(16, 3, stride=2, padding=1, weights=signed(8), shift=True)
        x = chain.conv(32, 3, stride=4, padding=1, shift=True).x
        state = chain.state(chain.shape, unsigned(8))
        recalled = chain.at(state).term(32, 1)
        y = chain.at(x).conv(32, 3, padding=1, beside=[recalled], shift=True).x
        chain.elementwise(state, y, out=unsigned(8), shift=True, even=True).update(state)
        return chain.at(y).conv(20, 3, padding=1, out=None)

    plan = plan_for(with_layers(build), ULX3S_85F)
    codes = plan.datapath.array.codes
    assert (codes.activation_bits, codes.weight_bits) == (4, 4)


def test_a_mobilenet_keeps_the_array_half_busy():
    def build(chain):
        chain.conv(16, 3, stride=2, padding=1, shift=True)
        for channels, stride in ((32, 2), (32, 1), (64, 2), (64, 1)):
            chain.conv(0, 3, stride=stride, padding=1, depthwise=True, shift=True)
            chain.conv(channels, 1, shift=True)
        return chain.conv(20, 1, out=None)

    plan = plan_for(with_layers(build, grid=(96, 80)), ULX3S_85F)
    macs = sum(stage.macs for stage in plan.datapath.stages.all)
    assert macs >= 0.5 * plan.datapath.array.products * plan.schedule.timing.end


@pytest.mark.parametrize(("channels", "in_flash"), [(16, False), (128, True)])
def test_weights_go_to_spram_only_if_they_must(channels, in_flash):
    def build(chain):
        binary = {"weights": BIPOLAR, "out": BIPOLAR}
        chain.conv(channels, 3, stride=4, **binary).conv(channels, 3, stride=2, **binary)
        return chain.dense(1, weights=BIPOLAR, out=None)

    plan = plan_for(with_layers(build, "presence", (32, 24)), ICEBREAKER)
    assert bool(len(plan.flash_words)) == in_flash == bool(plan.front_end.spare_sprams)


def test_a_layer_that_sees_only_padding_is_refused():
    graph = Chain(0, (1, 4, 4), U4).conv(2, 1, padding=1).graph
    with pytest.raises(InputError, match=r"conv0 .* less than its 1x1 kernel"):
        stages_of(graph)
