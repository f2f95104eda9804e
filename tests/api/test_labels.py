"""Labels as people really have them give the right score, or a refusal that names the remedy."""

import json

import numpy as np
import pytest

from footfall import api
from footfall.events.arrays import LABEL

ALL = range(1, 26)


def write_mot(path, boxes, period_us=40_000):
    path.parent.mkdir(exist_ok=True)
    rows = boxes[["t", "track_id", "x", "y", "w", "h"]].tolist()
    lines = (
        f"{round(t / period_us)},{n or -1},{x},{y},{w},{h},1,1,1\n" for t, n, x, y, w, h in rows
    )
    path.write_text("".join(lines))


def coco(boxes, frames, text=str, folder="a"):
    """`text` is applied to each number that a careless tool might put in quotes."""
    images = [
        {"id": f"{folder}{n}" if folder != "a" else n, "file_name": f"{folder}/{n}.png"}
        for n in frames
    ]
    ids = {n: image["id"] for n, image in zip(frames, images, strict=True)}
    notes = [
        {"image_id": text(ids[t // 40_000]), "category_id": text(1), "iscrowd": text(0)}
        | {"bbox": list(map(text, box))}
        for t, *box in boxes[list("txywh")].tolist()
    ]
    return {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "person"}]}


def changed(boxes, **columns):
    """With these columns in place of their own, each in its own type."""
    merged = {name: np.asarray(columns.get(name, boxes[name])) for name in LABEL.names}
    return np.rec.fromarrays(list(merged.values()), names=list(merged))


@pytest.fixture
def a(scene, tmp_path):
    return scene.copy(tmp_path / "data/clips/a.npz")


def save(a, boxes):
    np.save(a.with_name("a_bbox.npy"), boxes)


@pytest.mark.parametrize("frames", [range(1, 6), range(11, 21), range(5, 26, 5), [3, 4, 9, 17]])
@pytest.mark.parametrize("layout", ["coco", "windows", "mot", "yolo"])
def test_only_the_labelled_windows_are_scored(scene, a, layout, frames):
    boxes = scene.in_frames(frames)
    if layout == "coco":
        a.with_name("labels.json").write_text(json.dumps(coco(boxes, frames)))
    elif layout == "windows":
        save(a, boxes)
        np.save(a.with_name("a_windows.npy"), np.array(frames) * 40_000)
    elif layout == "mot":
        write_mot(a.with_suffix(".txt"), boxes)
    else:
        a.with_suffix("").mkdir()
        for n in frames:
            rows = np.array(scene.in_frames([n])[list("xywh")].tolist()) / ([346, 260] * 2)
            rows[:, :2] += rows[:, 2:] / 2
            np.savetxt(a.with_suffix("") / f"{n}.txt", np.c_[np.zeros(len(rows)), rows])
    scene.is_perfect(a, windows=len(frames))


def test_a_gap_in_dense_mot_is_empty_unless_a_track_spans_it(scene, a):
    boxes = scene.in_frames([*range(3, 10), *range(15, 21)])
    write_mot(a.with_suffix(".txt"), boxes)
    assert scene.scores(a)["windows"] == 18
    a.with_name("seqinfo.ini").write_text("[Sequence]\nframeRate=25\nseqLength=25\n")
    assert scene.scores(a)["windows"] == 25
    a.with_name("seqinfo.ini").unlink()
    boxes["track_id"] = 7
    write_mot(a.with_suffix(".txt"), boxes)
    scene.is_perfect(a, windows=13)


@pytest.mark.parametrize("period_us", [20_000, 120_000])
def test_frames_at_another_rate_are_refused_until_it_is_given(scene, a, period_us):
    boxes = scene.in_frames(range(3, 25, 3))
    write_mot(a.with_suffix(".txt"), boxes, period_us)
    scene.refuses("eval", a, naming="--label-rate")
    scene.is_perfect(a, "--label-rate", 1e6 / period_us, windows=8)


def test_frames_at_another_rate_are_refused_even_if_they_end_early(scene, a):
    write_mot(a.with_suffix(".txt"), scene.in_frames(range(1, 11)), 20_000)
    scene.refuses("eval", a, naming="cover more")


@pytest.mark.parametrize("text", [str, lambda value: f"{value:.1f}", float])
def test_coco_numbers_may_be_in_quotes(scene, a, text):
    a.with_name("labels.json").write_text(json.dumps(coco(scene.boxes, ALL, text)))
    scene.is_perfect(a)


def test_a_coco_annotation_without_its_image_is_refused(scene, a):
    content = coco(scene.boxes, ALL)
    del content["images"][0]
    a.with_name("labels.json").write_text(json.dumps(content))
    scene.refuses("eval", a, naming="no image has the id 1")


@pytest.mark.parametrize("frames", [ALL, [20], [5, 20]])
@pytest.mark.parametrize("unit", ["ms", "s", "s in float32", "ns", "jittered"])
def test_times_in_any_unit(scene, a, unit, frames):
    boxes = scene.in_frames(frames)
    t = boxes["t"]
    times = {"ms": t // 1000, "s": t / 1e6, "s in float32": np.float32(t / 1e6), "ns": t * 1000}
    save(a, changed(boxes, t=times.get(unit, t + np.arange(len(t)) % 3 * 7 - 7)))
    scene.is_perfect(a, windows=len(frames))


@pytest.mark.parametrize(
    ("cause", "columns"),
    [
        ("whole seconds", lambda b: {"t": b["t"] // 1_000_000}),
        ("clock", lambda b: {"t": b["t"] * 0}),
        ("clock", lambda b: {"t": b["t"] * 7}),
        ("fractions", lambda b: {name: b[name] / 346 for name in "xywh"}),
        ("percent", lambda b: {n: b[n] / (3.46 if n in "xw" else 2.6) for n in "xywh"}),
        ("off the 346x260", lambda b: {name: b[name] * 4 for name in "xywh"}),
        ("off the 346x260", lambda b: {"x": b["x"] - 1000}),
        ("numbers of frames", lambda b: {"t": b["t"] // 40_000}),
        ("centres", lambda b: {"x": b["x"] + b["w"] / 2, "y": b["y"] + b["h"] / 2}),
        ("negative", lambda b: {"w": -b["w"]}),
        ("x, y, w, h", lambda b: {"w": b["x"] + b["w"], "h": b["y"] + b["h"]}),
        ("--person-class", lambda b: {"class_id": b["class_id"] + 1}),
    ],
)
def test_labels_in_another_convention_are_refused(scene, a, cause, columns):
    save(a, changed(scene.boxes, **columns(scene.boxes)))
    scene.refuses("eval", a, naming=cause)


def test_one_stray_label_off_the_sensor_is_no_miss(scene, a):
    save(a, np.append(scene.boxes, np.array((40_000, 400, 9, 9, 9, 0, 0, 1), LABEL)))
    scene.is_perfect(a)


def test_a_class_list_counts_only_if_it_belongs_to_the_labels(scene, a, tmp_path):
    save(a, scene.boxes)
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    scene.is_perfect(a)
    (tmp_path / "classes.txt").write_text("cat\nperson\n")
    scene.refuses("eval", a, naming="--person-class 0")
    scene.is_perfect(a, "--person-class", 0)
    save(a, changed(scene.boxes, class_id=scene.boxes["class_id"] + 1))
    scene.is_perfect(a)
    a.with_name("classes.txt").write_text("Auto\nPassant\n")
    scene.refuses("eval", a, naming="Passant")


def test_two_recordings_cannot_share_labels(scene, tmp_path):
    first = scene.copy(tmp_path / "day1/a.npz")
    api.simulate(tmp_path / "day2/a.npz", seconds=0.04, seed=1, grey=False)
    (tmp_path / "labels").mkdir()
    np.save(tmp_path / "labels/a_bbox.npy", scene.boxes)
    scene.is_perfect(first)
    (tmp_path / "day2/a_bbox.npy").unlink()
    for source in (tmp_path, first):
        scene.refuses("eval", source, naming="their events differ")
    scene.is_perfect(first, "--labels", tmp_path / "labels")


def test_coco_tells_namesakes_apart_by_their_folders(scene, tmp_path):
    parts = {"day1": [1, 2, 3], "day2": [11, 12]}
    one, two = (coco(scene.in_frames(n), n, folder=f"{day}/a") for day, n in parts.items())
    both = one | {key: one[key] + two[key] for key in ("images", "annotations")}
    (tmp_path / "labels.json").write_text(json.dumps(both))
    for day, frames in parts.items():
        scene.is_perfect(scene.copy(tmp_path / day / "a.npz"), windows=len(frames))


def test_a_recording_that_is_there_twice_is_scored_once(scene, a, tmp_path):
    save(a, scene.boxes)
    (tmp_path / "link").symlink_to(a.parent)
    scene.is_perfect(a, a.parent / "../clips/a.npz", tmp_path / "link")
    api.convert(a, a.with_suffix(".raw"))
    scene.is_perfect(a.parent)


def test_the_protocol_chooses_the_class_whatever_the_name(scene, a):
    late = scene.in_frames(range(13, 26))
    cars = late.copy()
    cars["x"], cars["y"], late["class_id"] = 0, 0, 1
    save(a, np.concatenate([late, cars]))
    scores = scene.scores(a, "--protocol", "gen1")
    assert (scores["ap50"], scores["windows"]) == (1, 13)


@pytest.mark.parametrize(
    ("format", "name"), [("coco", "labels.json"), ("mot", "a.txt"), ("prophesee", "a_bbox.npy")]
)
def test_an_export_is_labels_only_if_the_user_says_so(scene, a, tmp_path, format, name):
    assert scene.run("detect", a, "--format", format, "-o", tmp_path / "out" / name)[0] == 0
    scene.is_perfect(a, "--labels", tmp_path / "out")
    (tmp_path / "out" / name).rename(a.with_name(name))
    scene.refuses("eval", a, naming="--labels")
    (a.parent / "labels").mkdir()
    write_mot(a.parent / "labels/a_gt.txt", scene.in_frames([4]))
    scene.is_perfect(a, windows=1)


def test_no_output_replaces_labels(scene, a, tmp_path):
    other = scene.copy(tmp_path / "elsewhere/a.npz")
    labels = a.parent / "labels"
    write_mot(labels / "a.txt", scene.boxes)
    write_mot(labels / "b_gt.csv", scene.boxes)
    np.save(labels / "a_bbox.npy", scene.boxes)
    (labels / "all.json").write_text(json.dumps(coco(scene.boxes, ALL)))
    before = {path: path.read_bytes() for path in labels.iterdir()}
    for source in (a, other):
        for format, output in [
            ("prophesee", ""),
            ("mot", ""),
            ("coco", "all.json"),
            ("jsonl", "a.txt"),
        ]:
            scene.refuses(
                "detect", source, "--format", format, "-o", labels / output, naming="labels"
            )
    scene.refuses("convert", a, labels / "b_gt.csv", naming="labels")
    scene.refuses("detect", a, "--format", "mot", "-o", a.parent / "gt", naming="pass for labels")
    scene.copy(labels / "a.npz")
    scene.refuses("simulate", "-o", labels / "a.raw", "--seconds", 0.04, naming="another recording")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("format", ["mot", "prophesee"])
def test_a_second_export_empties_the_file_of_an_emptied_recording(scene, a, tmp_path, format):
    b = scene.copy(a.with_name("b.npz"))
    words = "detect", a.parent, "--format", format, "-o", tmp_path / "out"
    assert scene.run(*words)[0] == 0
    np.savez(b, width=346, height=260, **{name: np.zeros(0, int) for name in "txyp"})
    assert scene.run(*words)[0] == 0
    sizes = [path.stat().st_size for path in sorted((tmp_path / "out").iterdir())]
    assert sizes[0] > 1000 > 300 > sizes[1]


def test_a_gap_of_a_year_costs_nothing(scene, a, tmp_path):
    events = dict(np.load(a))
    events["t"] = events["t"] + (events["t"] >= 400_000) * 365 * 86_400 * 10**6
    np.savez(a, **{name: events[name] for name in ("t", "x", "y", "p", "width", "height")})
    assert scene.run("detect", a, "--format", "mot", "-o", tmp_path / "out")[0] == 0
    scene.is_perfect(a, "--labels", tmp_path / "out")
    scene.is_perfect(a, "--labels", tmp_path / "out", "--detections", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "windows"),
    [
        ("coco_three_of_ten", 3),
        ("mot_every_fifth", 2),
        ("coco_iscrowd_text", 10),
        ("coco_id_text", 10),
    ],
)
def test_other_peoples_faulty_labels(scene, data, name, windows):
    scores = scene.scores(data / "faults/scenes" / name)
    assert (scores["windows"], scores["labels"]) == (windows, 3 * windows)
    assert scores["ap50"] > 0.9
