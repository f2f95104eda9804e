import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.boxes import find_boxes
from footfall.golden.network import NetworkModel
from footfall.golden.presence import decide
from footfall.spec import graph_cache
from footfall.spec.encodings import ActiveSurface, Frequency, LogCount, Stack
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import BoxHead, PresenceHead
from footfall.spec.model_file import MAX_FILE_BYTES, read_model, write_model
from footfall.spec.view import View
from footfall.spec.wire.code_table import CodeTable
from tests.compiler.qonnx_chains import Network, execute
from tests.graphs import random_frames, random_graph

FRONT_END = FrontEnd(grid=Size(24, 16), window_us=20_000)
PARTS = {"name": "mine", "front_end": FRONT_END, "table": CodeTable.plain(FRONT_END.frame)}


def detector(**last):
    net = Network().conv(strides=(4, 4), pads=(1, 1, 1, 1)).node("Relu").quant(0.5, signed=0)
    return net.conv(5, 1, **last)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "mine.onnx"
    return path, write_model(path, detector().proto, **PARTS)


def test_a_model_comes_back_cold_and_warm(saved):
    path, model = saved
    for _ in range(2):
        again = read_model(path)
        assert (again.name, again.front_end, again.table) == tuple(PARTS.values())
        assert again.head == BoxHead(logit_scale=1 / 16, stride=4, split=1, fraction_bits=4)
        assert again.identity == model.identity
    onnx.checker.check_tensor(onnx.load(path).graph.initializer[0])


@pytest.mark.parametrize(
    "encoding",
    [Frequency(), Stack((LogCount(polarities=False), ActiveSurface(bits=8, polarities=False)))],
)
def test_the_encoding_comes_back(encoding, tmp_path):
    front_end = replace(FRONT_END, encoding=encoding)
    parts = {"name": "mine", "front_end": front_end, "table": CodeTable.plain(front_end.frame)}
    write_model(tmp_path / "mine.onnx", detector().proto, **parts)
    model = read_model(tmp_path / "mine.onnx")
    assert model.front_end == front_end
    assert model.graph.input_levels.bits == encoding.bits


def test_a_warm_start_does_not_import_onnx(saved):
    script = """if True:
        import sys
        from footfall.spec.model_file import read_model
        from footfall.vision.runtime import OnnxNetwork
        OnnxNetwork(read_model(sys.argv[1]).graph)
        print("onnx" in sys.modules)"""
    command = [sys.executable, "-c", script, saved[0]]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["True\n", "False\n"]


def test_the_cache_follows_the_file_and_survives_damage(saved, tmp_path, monkeypatch):
    path, first = saved
    read_model(path)
    second = write_model(path, detector(bits=5).proto, **PARTS)
    assert read_model(path).identity == second.identity != first.identity
    for entry in (tmp_path / "cache" / "graphs").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"\x55")
    assert read_model(path).identity == second.identity
    monkeypatch.setenv("FOOTFALL_CACHE", str(path / "not a folder"))
    assert read_model(path).identity == second.identity


@given(st.integers(0, 999))
def test_a_packed_graph_comes_back(seed):
    graph = random_graph(seed)
    again, note = graph_cache.unpack(graph_cache.pack(graph, "a\nnote"))
    assert (repr(again), note) == (repr(graph), "a\nnote")
    (frame,) = random_frames(graph, 1)
    np.testing.assert_array_equal(NetworkModel(again).run(frame), NetworkModel(graph).run(frame))


def with_metadata(path, **changes):
    proto = onnx.load(path)
    proto.metadata_props[0].value = json.dumps(json.loads(proto.metadata_props[0].value) | changes)
    onnx.save(proto, path)


def external(path):
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)


def huge(path):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.unlink(), "no such file"),
        (lambda p: p.write_bytes(b""), "not a whole ONNX"),
        (lambda p: p.write_bytes(b"PK\x03\x04 a checkpoint"), "not a whole ONNX"),
        (lambda p: p.write_bytes(p.read_bytes()[:300]), "not a whole ONNX"),
        (lambda p: onnx.save(detector().proto, p), "save_model"),
        (huge, "at most 64 MiB"),
        (external, "another file"),
        (lambda p: with_metadata(p, format_version=2, head=None), "version 2.*Upgrade"),
        (lambda p: with_metadata(p, head={"kind": "masks"}), "damaged"),
        (lambda p: with_metadata(p, head={"kind": "presence", "logit_scale": 1}), "5 channels"),
        (lambda p: with_metadata(p, head={"kind": "boxes", "logit_scale": 0}), "positive"),
        (lambda p: with_metadata(p, front_end={"grid": [24.5, 16]}), "damaged"),
        (lambda p: with_metadata(p, front_end={"grid": [32, 16]}), "input has shape"),
        (lambda p: with_metadata(p, code_table="1111"), "another front end"),
        (lambda p: with_metadata(p, name="two\nlines"), "printable"),
    ],
)
def test_what_is_not_a_model_is_refused(saved, damage, message):
    path, _ = saved
    damage(path)
    with pytest.raises(InputError, match=rf"mine\.onnx: .*{message}"):
        read_model(path)


def test_a_damaged_byte_gives_a_model_or_an_input_error(saved):
    path, _ = saved
    data, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for where in rng.integers(0, len(data), 150):
        path.write_bytes(data[:where] + bytes([rng.integers(256)]) + data[where + 1 :])
        try:
            graph = read_model(path).graph
        except InputError:
            refused += 1
        else:
            assert NetworkModel(graph).run(random_frames(graph, 1)[0]).shape == (5, 4, 6)
    assert refused > 50


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (BoxHead(logit_scale=1, stride=4), "reads 20"),
        (BoxHead(logit_scale=1, stride=16, split=1), "total stride"),
        (PresenceHead(logit_scale=1), "one logit"),
        (BoxHead(logit_scale=1, stride=4, split=1, gains=(1, 2)), "a gain for each"),
    ],
)
def test_a_head_that_does_not_fit_writes_nothing(head, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_model(tmp_path / "mine.onnx", detector().proto, **PARTS, head=head)
    assert not list(tmp_path.iterdir())


def test_float_scales_give_the_boxes_that_the_network_means(tmp_path):
    scales = np.array([0.37, 0.11, 0.23, 0.19, 0.07], np.float32).reshape(5, 1, 1)
    proto = detector(bits=8).node("Mul", scales).node("Add", scales * 16).proto
    model = write_model(tmp_path / "mine.onnx", proto, **PARTS)
    assert read_model(tmp_path / "mine.onnx").head == model.head
    (frame,) = random_frames(model.graph, 1)
    meant = execute(proto, [frame])[0][0]
    plain = replace(model.head, gains=(), gain_shift=0)
    units = np.array([1 / plain.logit_scale, 8, 8, 8, 8]).reshape(5, 1, 1)
    where = FRONT_END.grid, View.of(Size(240, 160)), -9999
    boxes = find_boxes(NetworkModel(model.graph).run(frame), model.head, *where)
    expected = find_boxes(np.rint(meant * units).astype(np.int32), plain, *where)
    assert len(boxes) > 3
    np.testing.assert_allclose(boxes, expected, atol=2)


def test_a_fine_logit_does_not_saturate(tmp_path):
    net = Network().conv(bits=8).quant(1, 8).conv(1, bits=8, scale=2**-14)
    model = write_model(tmp_path / "mine.onnx", net.proto, **PARTS)
    (frame,) = random_frames(model.graph, 1)
    output = NetworkModel(model.graph).run(frame)
    logit = decide(output, 0, model.head).logit * model.head.logit_scale
    assert output.max() > 2**15
    assert logit == pytest.approx(execute(net.proto, [frame])[0].max(), abs=1e-3)
