"""The search for the first layer and position that differ."""

from footfall.compiler.plan.tables import bias_table
from footfall.cosim.layers import first_difference
from footfall.gateware.network import engine
from footfall.spec.budgets import ICEBREAKER
from tests.graphs import random_frames, random_model


def test_a_sound_engine_has_no_difference():
    model = random_model(1, "presence")
    assert first_difference(model, ICEBREAKER, random_frames(model.graph, 1)[0]) is None


def test_a_wrong_bias_is_traced_to_its_layer_and_channel(monkeypatch):
    def wrong(schedule):
        table = bias_table(schedule)
        slot, row = divmod(5, schedule.array.cluster)
        table[schedule.bias_starts[2] + slot, row] -= 40
        return table

    monkeypatch.setattr(engine, "bias_table", wrong)
    model = random_model(1, "presence")
    found = first_difference(model, ICEBREAKER, random_frames(model.graph, 1)[0])
    assert (found.index, found.channel, found.rtl, found.golden) == (2, 5, -1, 1)
    assert str(found).startswith(f"layer 2 (conv2), channel 5, row {found.row}, column")
