"""`footfall fit`: its figures against builds and simulation, and its advice."""

import json
from dataclasses import replace

import numpy as np
import pytest

from footfall.api import Options, fit, load_model
from footfall.cli.main import main
from footfall.spec.graph import BIPOLAR
from tests.graphs import Chain, random_model, unsigned


def presence_with(build):
    model = random_model(0, "presence", grid=(64, 48))
    chain = build(Chain(0, model.graph.input_shape, unsigned(2)))
    return replace(model, graph=chain.pool("max").conv(1, 1, weights=BIPOLAR, out=None).graph)


def test_the_shipped_models_meet_their_latencies():
    yolo, presence = fit(), fit(design="presence")
    assert (yolo["board"], yolo["fits"], yolo["advice"]) == ("ulx3s-85f", True, [])
    assert (presence["board"], presence["fits"], presence["advice"]) == ("icebreaker", True, [])
    assert yolo["latency_ms"] <= 1 and presence["latency_ms"] <= 20


def test_layers_and_parts_add_up():
    report = fit()
    names = [layer.name for layer in load_model().graph.layers]
    assert [layer["name"] for layer in report["layers"]] == names
    for layer in report["layers"]:
        assert 0 < layer["array_use"] <= 1 if layer["macs"] else layer["array_use"] == 0
    cycles = sum(layer["cycles"] for layer in report["layers"])
    assert 0.98 * report["latency_cycles"] < cycles + report["head_cycles"]
    assert cycles <= report["busy_cycles"]
    for name, counts in report["resources"].items():
        parts = [part[name] for part in report["parts"].values()]
        assert np.isclose(sum(parts), counts["used"], atol=len(parts) / 2)


def test_too_many_weights_are_traced_to_their_layer():
    binary = {"weights": BIPOLAR, "out": BIPOLAR}
    model = presence_with(lambda c: c.conv(64, 4, stride=8, **binary).conv(1024, 3, **binary))
    report = fit(model=model, options=Options(grid=(64, 48)))
    advice = " ".join(report["advice"])
    assert not report["fits"]
    assert "block RAMs, and icebreaker has 30" in advice and "largest layer is conv1" in advice
    assert "As it is, it fits ulx3s-25f and ulx3s-85f" in advice


def test_too_large_a_map_is_traced_to_its_layer():
    # A global pool needs all its rows at once.
    model = presence_with(lambda c: c.conv(64, 1, weights=BIPOLAR, out=BIPOLAR))
    report = fit(model=model, options=Options(grid=(64, 48)))
    assert not report["fits"] and "the output of conv0" in " ".join(report["advice"])


def test_too_large_a_grid_is_named():
    report = fit(board="icebreaker", design="frontend", options=Options(grid=(256, 192)))
    assert not report["fits"] and "smaller grid than 256x192" in " ".join(report["advice"])


def test_a_board_that_cannot_hold_the_default_grid_gets_the_finest_that_fits():
    choices = {"board": "icebreaker", "design": "frontend"}
    report = fit(model=load_model(grid=(256, 192)), **choices)
    assert (report["fits"], report["grid"]) == (True, [144, 112])
    assert "--grid 144x112" in report["advice"][0]
    assert not fit(options=Options(grid=(160, 128)), **choices)["fits"]


def test_a_short_stride_costs_the_detector_only_its_finest_grids():
    report = fit(model=load_model(grid=(192, 144)), options=Options(stride_us=10_000))
    assert report["fits"] and 128 <= report["grid"][0] < 192
    assert report["busy_cycles"] < 10_000 * report["clock_mhz"] / 2


def test_a_design_slower_than_its_windows_is_told_so():
    report = fit(design="presence", options=Options(window_us=500))
    assert report["fits"] and "due every 0.5 ms" in report["advice"][0]


def test_the_command_fails_if_the_design_does_not_fit(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", "--board", "icebreaker", "--json"])
    out, err = capsys.readouterr()
    assert stop.value.code == 1 and not json.loads(out)["fits"]
    assert "are for the weights" in err


def test_the_command_lists_each_layer(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", "--design", "presence"])
    out = capsys.readouterr().out
    assert stop.value.code == 0 and out.endswith("It fits.\n")
    assert all(layer.name in out for layer in load_model("presence").graph.layers)
