"""The main job through the command line: frames, packets, boxes, videos and the RTL."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from footfall import api
from footfall.events.writers import write_events
from footfall.report.overlay import FIRST_BOX, LINE, PALETTE
from tests import doorway


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def without_source(text):
    return [line | {"source": None} for line in lines(text)]


@pytest.fixture
def short(street, tmp_path):
    """Two windows, for the slow back ends."""
    events = api.open_recording(street).read()
    write_events(
        tmp_path / "short.npz", [events[events.t < 80_000]], api.open_recording(street).size
    )
    return tmp_path / "short.npz"


def test_detect_puts_boxes_on_the_people(footfall, street):
    found = lines(footfall("detect", street.parent).out)
    assert [line["t_end_us"] for line in found] == list(range(40_000, 400_001, 40_000))
    assert {line["source"] for line in found} == {"street.npz"}
    assert all(set(box) == {"x", "y", "w", "h", "score"} for line in found for box in line["boxes"])
    assert json.loads(footfall("eval", street, "--json").out)["ap50"] > 0.8


@pytest.mark.parametrize("model", ["yolo", "presence"])
@pytest.mark.parametrize(
    "view", [[], ["--roi", "20,10,300,240", "--rotate", 90, "--stride", "20ms"]]
)
def test_packets_give_the_same_frames_and_results_as_events(footfall, street, model, view):
    chosen = ["--model", model]
    assert footfall("frames", street, "-o", "a.npy", *chosen, *view).status == 0
    assert footfall("encode", street, "-o", "a.ffp", *chosen, *view).status == 0
    assert footfall("decode", "a.ffp", "-o", "b.npy").status == 0
    assert Path("a.npy").read_bytes() == Path("b.npy").read_bytes()
    assert np.load("a.npy").shape[1:] == api.load_model(model).front_end.frame[:3]
    direct = footfall("detect", street, "--min-score", 0.05, *chosen, *view).out
    unpacked = footfall("detect", "a.ffp", "--min-score", 0.05, *chosen).out
    assert without_source(unpacked) == without_source(direct) != []


@pytest.mark.parametrize(
    ("model", "design"), [("yolo", "frontend"), ("yolo", "detector"), ("presence", "presence")]
)
def test_every_back_end_writes_the_same_lines(footfall, short, model, design):
    same = [short, "--model", model, "--min-score", 0.1, "--flip", "horizontal"]
    onnx = footfall("detect", *same).out
    assert len(lines(onnx)) == 2
    assert footfall("detect", *same, "--backend", "golden").out == onnx
    assert footfall("detect", *same, "--backend", "rtl", "--design", design).out == onnx


def test_verify_reports_its_counts(footfall, street):
    done = footfall("verify", street, "--design", "frontend", "--json")
    report, events = json.loads(done.out), api.info(street)["events"]
    assert (done.status, report["match"], report["events"], report["windows"]) == (
        0,
        True,
        events,
        10,
    )
    assert events < report["cycles"] < events + 10 * report["latency_cycles"]


def test_every_real_recording_matches_in_the_front_end(data):
    report = api.verify(data / "real", design="frontend")
    assert (report.match, report.recordings) == (True, len(list(data.glob("real/*/*.npz"))))


def test_a_dense_recording_takes_about_a_cycle_an_event(data):
    report = api.verify(data / "formats/real/sparklers_evt2.raw", design="frontend")
    assert report.match
    assert report.cycles <= 1.3 * report.events


@pytest.mark.parametrize(("name", "from_packets"), [("a.gif", False), ("a.mp4", True)])
def test_video_has_a_picture_a_window_with_boxes_on(footfall, street, name, from_packets):
    footfall("encode", street, "-o", "a.ffp")
    assert footfall("detect", "a.ffp" if from_packets else street, "--video", name).status == 0
    with av.open(name) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(pictures) == 10
    assert (np.abs(pictures[5].astype(int) - PALETTE[FIRST_BOX]).max(axis=-1) < 40).sum() > 200


@pytest.mark.usefixtures("blocks")
def test_video_draws_a_line_its_direction_and_its_running_count(footfall):
    write_events(Path("a.npz"), [doorway.walks(1)], doorway.SENSOR)
    footfall(
        "detect", "a.npz", "--no-denoise", "--count-line", "in=80,0,80,120", "--video", "a.gif"
    )
    with av.open("a.gif") as video:
        first, second, *_, last = (
            (frame.to_ndarray(format="rgb24") == PALETTE[LINE]).all(axis=-1)
            for frame in video.decode()
        )
    assert first[30:, 320].all() and first[240, 320:345].all() and not first[240, :315].any()
    assert (first[:18] == second[:18]).all() and (first[:18] != last[:18]).any()


def test_a_damaged_packet_file_loses_one_window_and_says_so(footfall, street):
    footfall("encode", street, "-o", "a.ffp")
    footfall("decode", "a.ffp", "-o", "a.npy")
    data = bytearray(Path("a.ffp").read_bytes())
    data[-50] ^= 4
    Path("b.ffp").write_bytes(data)
    done = footfall("decode", "b.ffp", "-o", "b.npy")
    assert (done.status, "lost 1 " in done.err) == (0, True)
    assert np.array_equal(np.load("b.npy"), np.load("a.npy")[:-1])


def test_files_of_one_name_keep_their_folders_as_sources(footfall, short):
    for folder in ("day/one", "day/two"):
        Path(folder).mkdir(parents=True)
        shutil.copy(short, folder)
    sources = {line["source"] for line in lines(footfall("detect", "day").out)}
    assert sources == {"day/one/short.npz", "day/two/short.npz"}


def test_demo(footfall):
    done = footfall("demo", "-o", "shown")
    assert (done.status, done.out.count("matches the golden model")) == (0, 2)
    found = lines(Path("shown/street.jsonl").read_text())
    assert sum(bool(line["boxes"]) for line in found) > 0.8 * len(found)
    assert Path("shown/street.gif").read_bytes().startswith(b"GIF89a")
