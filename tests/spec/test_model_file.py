import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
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
from footfall.spec.encodings import ActiveSurface, Frequency, LogCount, Stack, Voxels
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import BoxHead, PresenceHead, RawHead
from footfall.spec.model_file import MAX_FILE_BYTES, read_model, update_checksum, write_model
from footfall.spec.view import View
from footfall.spec.wire.code_table import CodeTable
from tests.branching_graphs import branching_graph
from tests.compiler.qonnx_chains import Network, execute
from tests.graphs import random_frames

FRONT_END = FrontEnd(grid=(24, 16), window_us=20_000)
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
    graph = branching_graph(seed)
    again, note = graph_cache.unpack(graph_cache.pack(graph, "a\nnote"))
    assert (repr(again), note) == (repr(graph), "a\nnote")
    (frame,) = random_frames(graph, 1)
    np.testing.assert_array_equal(NetworkModel(again).run(frame), NetworkModel(graph).run(frame))


def with_metadata(path, **changes):
    """The file as the first format had it, with no checksum, and with these changes."""
    changes = {"format_version": 1} | changes
    proto = onnx.load(path)
    proto.metadata_props[0].value = json.dumps(json.loads(proto.metadata_props[0].value) | changes)
    del proto.metadata_props[1:]
    onnx.save(proto, path)


def external(path):
    with_metadata(path)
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
        (huge, "at most 64 MiB"),
        (external, "another file"),
        (lambda p: with_metadata(p, format_version=3, head=None), "version 3.*Upgrade"),
        (lambda p: with_metadata(p, head={"kind": "masks"}), "damaged"),
        (lambda p: with_metadata(p, head={"kind": "presence", "logit_scale": 1}), "5 channels"),
        (lambda p: with_metadata(p, head={"kind": "boxes", "logit_scale": 0}), "positive"),
        (lambda p: with_metadata(p, front_end={"grid": [24.5, 16]}), "whole width"),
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


@pytest.mark.parametrize("has_checksum", [False, True])
def test_a_damaged_byte_gives_a_model_or_an_input_error(saved, has_checksum):
    path, model = saved
    if not has_checksum:
        with_metadata(path)
    data, rng, identities = path.read_bytes(), np.random.default_rng(0), []
    for where in rng.integers(0, len(data), 120):
        path.write_bytes(data[:where] + bytes([rng.integers(256)]) + data[where + 1 :])
        with suppress(InputError):
            damaged = read_model(path)
            (frame,) = random_frames(damaged.graph, 1)
            assert NetworkModel(damaged.graph).run(frame).shape == (5, 4, 6)
            identities.append(damaged.identity)
    assert len(identities) < 80
    assert (set(identities) <= {model.identity}) == has_checksum


def test_an_edit_is_refused_until_it_is_accepted(saved):
    path, model = saved
    proto = onnx.load(path)
    weights = proto.graph.initializer[0]
    weights.raw_data = np.float32(0.375).tobytes() + weights.raw_data[4:]
    onnx.save(proto, path)
    with pytest.raises(InputError, match=r"mine\.onnx: .*checksum.*api\.update_checksum"):
        read_model(path)
    assert update_checksum(path).identity == read_model(path).identity != model.identity


@pytest.mark.parametrize("key", [0, 1])
def test_a_model_that_has_lost_an_entry_is_not_taken_for_a_plain_file(saved, key):
    path, _ = saved
    proto = onnx.load(path)
    proto.metadata_props[key].key = "footfalk"
    onnx.save(proto, path)
    with pytest.raises(InputError, match="damaged"):
        read_model(path)


def test_a_plain_qonnx_file_is_taken_with_a_note(saved, caplog):
    path, model = saved
    onnx.save(detector().proto, path)
    for folder in ("cold", "warm"):
        caplog.clear()
        (path.parent / folder).mkdir()
        plain = read_model(shutil.copy(path, path.parent / folder))
        assert (plain.name, plain.front_end, plain.head) == (
            "mine",
            FrontEnd(grid=(24, 16)),
            model.head,
        )
        assert re.search(r"assumes 24x16 cells.*40 ms.*log counts.*--encoding", caplog.text)


def test_what_a_plain_file_cannot_say_is_asked_for(saved):
    path, _ = saved
    with pytest.raises(InputError, match="names its own encoding"):
        read_model(path, encoding=Frequency())
    net = Network(frame=FRONT_END.frame._replace(channels=6))
    onnx.save(net.conv(7, 4, strides=(4, 4)).proto, path)
    with pytest.raises(InputError, match=r"6 channel.*--encoding"):
        read_model(path)
    with pytest.raises(InputError, match=r"7 channels.*--classes.*--head raw"):
        read_model(path, encoding=Voxels())
    assert read_model(path, encoding=Voxels(), classes=["a", "b", "c"]).head.anchor_channels == 7
    assert read_model(path, encoding=Voxels(), head="raw").head == RawHead()


def test_the_shared_plain_and_channels_last_files_are_one_network(data):
    models = [
        read_model(data / "faults" / "networks" / f"{name}.onnx")
        for name in ("plain_qonnx", "channels_last")
    ]
    assert models[0].identity == models[1].identity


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
