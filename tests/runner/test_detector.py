"""A model on the host from end to end: its state, grids, classes and raw outputs, and old files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from footfall import api
from footfall.cli.main import main
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.golden.packetiser import result_packet
from footfall.runner.detector import Detector
from footfall.spec.front_end import FrameShape
from footfall.spec.heads import RawHead
from footfall.vision.results import Result, read_results
from tests.compiler import branching_networks as networks
from tests.compiler.qonnx_chains import Network
from tests.graphs import random_model

STORED = Path(__file__).parents[1] / "spec" / "stored"
"""What footfall 0.1 wrote: a model, packets, and the results that it read in them."""

EVERY_BOX = api.Options(min_score=0.2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two recordings of one noisy scene, and models with memory and with classes."""
    folder = tmp_path_factory.mktemp("detector")
    rng, count = np.random.default_rng(0), 40_000
    t = np.sort(rng.integers(0, 400_000, count))
    events = {"x": (t // 9000 + rng.integers(0, 20, count)), "y": rng.integers(8, 40, count)}
    for name in "ab":
        path = folder / f"{name}.npz"
        np.savez(path, t=t, p=np.arange(count) % 2, width=64, height=48, **events)
    networks.saved("convlstm", folder)
    networks.saved("classes", folder, seed=1)
    return folder


def boxes(source, model, options=EVERY_BOX, **keywords):
    return [result.boxes for result in api.detect(source, model=model, options=options, **keywords)]


def written(path, model, source):
    """The result packets that a chip would send."""
    detector = Detector(model, min_score=None if isinstance(model.head, RawHead) else 0.2)
    windows = enumerate(api.frames(source, model=model))
    path.write_bytes(
        b"".join(result_packet(n, w, detector.find(w), model).to_bytes() for n, w in windows)
    )
    return path


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    out, err = capsys.readouterr()
    return stop.value.code, [Result.from_json(line) for line in out.splitlines()], err


def test_state_is_carried_through_a_recording_and_no_further(folder, tmp_path):
    model, a, b = (folder / name for name in ("convlstm.onnx", "a.npz", "b.npz"))
    alone, forgetful = boxes(a, model), boxes(a, model, replace(EVERY_BOX, memory=False))
    assert len(alone) == 10 and all(alone)
    assert alone[0] == forgetful[0] and all(map(tuple.__ne__, alone[1:], forgetful[1:]))
    assert boxes(a, model, backend="golden") == alone
    for jobs in (1, 2):
        assert boxes([a, b], model, batch=api.Batch(jobs=jobs, resume=False)) == alone * 2
    api.encode(a, tmp_path / "once.ffp", model=model)
    (tmp_path / "twice.ffp").write_bytes((tmp_path / "once.ffp").read_bytes() * 2)
    assert boxes(tmp_path / "twice.ffp", model) == alone * 2


@pytest.mark.parametrize("piece", [97, 5000])
def test_state_does_not_depend_on_the_chunks(folder, piece):
    events, model = api.open_recording(folder / "a.npz").read(), folder / "convlstm.onnx"
    chunks = (events[at : at + piece] for at in range(0, len(events), piece))
    options = replace(EVERY_BOX, size=(64, 48))
    assert boxes(chunks, model, options) == boxes(folder / "a.npz", model)


def test_a_resumed_run_gives_the_same_boxes(folder):
    paths, model = [folder / "a.npz", folder / "b.npz"], folder / "convlstm.onnx"
    stopped = api.detect(paths, model=model, options=EVERY_BOX, batch=api.Batch(jobs=1))
    for _ in range(14):
        next(stopped)
    stopped.close()
    assert boxes(paths, model, batch=api.Batch(jobs=1)) == boxes(paths[0], model) * 2


def test_packets_of_another_grid_give_that_grids_boxes(folder, tmp_path, capsys):
    source, packets = folder / "a.npz", tmp_path / "a.ffp"
    model = "--model", folder / "convlstm.onnx"
    assert run(capsys, "encode", source, "-o", packets, *model, "--grid", "48x32")[0] == 0
    assert next(api.decode(packets)).frame.shape == (2, 32, 48)
    own, moved, unpacked = (
        [result.boxes for result in run(capsys, "detect", *given, *model, "--min-score", 0.2)[1]]
        for given in ([source], [source, "--grid", "48x32"], [packets])
    )
    assert unpacked == moved != own
    status, _, message = run(capsys, "detect", packets, *model, "--grid", "32x24")
    assert status == 2 and "48x32" in message


def test_a_model_of_one_grid_takes_resampled_frames(folder, tmp_path, caplog):
    model = random_model(0, "presence")
    finer = replace(model, front_end=replace(model.front_end, grid=(48, 32)))
    windows = list(api.frames(folder / "a.npz", model=model))
    doubled = [replace(w, frame=w.frame.repeat(2, axis=1).repeat(2, axis=2)) for w in windows]
    assert finer.front_end.frame[:3] == doubled[0].frame.shape
    assert list(map(Detector(model).find, doubled)) == list(map(Detector(model).find, windows))
    assert "resampled" in caplog.text


def test_class_names_pass_through_lines_and_packets(folder, tmp_path):
    model, source = api.load_model(folder / "classes.onnx"), folder / "a.npz"
    results = list(api.detect(source, model=model, options=EVERY_BOX))
    names = {box["class"] for result in results for box in json.loads(result.to_json())["boxes"]}
    assert len(names) > 1 and names <= {"person", "cyclist", "car"}
    assert [Result.from_json(result.to_json()) for result in results] == results
    assert boxes(written(tmp_path / "a.ffp", model, source), model) == boxes(source, model)
    assert "class" not in next(api.detect(source, model=folder / "convlstm.onnx")).to_json()


def test_a_raw_head_gives_the_integers_as_they_are(folder, tmp_path, capsys):
    path, source = folder / "convlstm.onnx", folder / "a.npz"
    model = api.load_model(path, head="raw")
    frames = [window.frame for window in api.frames(source, model=model)]
    expected = [(one.tolist(),) for (one,) in NetworkModel(model.graph).steps(frames)]
    for given in (source, written(tmp_path / "a.ffp", model, source)):
        _, results, _ = run(capsys, "detect", given, "--model", path, "--head", "raw")
        assert [result.outputs for result in results] == expected
    for refused in (["--min-score", "0.5"], ["--track"], ["--format", "mot", "-o", tmp_path / "o"]):
        assert run(capsys, "detect", source, "--model", path, "--head", "raw", *refused)[0] == 2
    with pytest.raises(InputError, match="raw head"):
        api.report(source, tmp_path / "a.html", model=model)


def test_results_open_without_the_options_that_made_them(folder, tmp_path):
    path, source = folder / "convlstm.onnx", folder / "a.npz"
    changed = api.load_model(path, grid=(40, 28), memory=False)
    assert boxes(written(tmp_path / "a.ffp", changed, source), path) == boxes(source, changed)
    with pytest.raises(InputError, match="another model"):
        boxes(tmp_path / "a.ffp", folder / "classes.onnx")


@pytest.mark.parametrize("name", ["detector", "yolo", "presence"])
def test_results_of_the_first_release_still_open(name):
    model = STORED / "detector.onnx" if name == "detector" else name
    results = api.detect(STORED / f"{name}-results.ffp", model=model)
    assert list(results) == list(read_results(STORED / f"{name}-results.jsonl"))


def test_a_model_of_the_first_release_gives_the_same_boxes(tmp_path):
    frames = shutil.copy(STORED / "detector-frames.ffp", tmp_path / "detector-results.ffp")
    results = list(api.detect(frames, model=STORED / "detector.onnx"))
    assert results == list(read_results(STORED / "detector-results.jsonl")) and results[0].boxes


def test_frames_of_the_first_release_give_boxes_under_the_default_model():
    assert all(result.boxes for result in api.detect(STORED / "yolo-frames.ffp"))


@pytest.mark.parametrize("text", ["voxels,bins=5", "Voxels, bins = 4, bits=2 + log-count"])
def test_a_plain_file_takes_its_encoding_and_classes_as_options(folder, tmp_path, capsys, text):
    net = Network(frame=FrameShape(10, 16, 24, 3)).conv(6, 4, strides=(4, 4))
    onnx.save(net.proto, path := tmp_path / "plain.onnx")
    command = "detect", folder / "a.npz", "--model", path, "--classes", "person, dog"
    status, results, message = run(capsys, *command, "--encoding", text, "--min-score", 0)
    assert status == 0 and message.count("assumes 24x16 cells") == 1
    assert {box.class_name for result in results for box in result.boxes} <= {"person", "dog"}
    status, _, message = run(capsys, *command, "--encoding", "voxels,bin=5")
    assert status == 2 and "--encoding takes" in message
