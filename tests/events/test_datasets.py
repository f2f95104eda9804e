"""Label layouts and splits, and detections exported in the same formats."""

import json
import pickle

import numpy as np
import pytest

from benchmarks.streams import write_file
from footfall.api.outputs import save_results
from footfall.events.arrays import LABEL, Events, Size
from footfall.events.datasets import find_labelled
from footfall.events.errors import IncompleteError, InputError
from footfall.events.sensors import DAVIS346, GEN1, HD
from footfall.events.writers import write_events
from footfall.vision.exports import write_detections
from footfall.vision.results import Detection, Result

START = 1_000_000
BOX = (40, 30, 20, 60)


def walk(length_us):
    t = np.arange(START, START + length_us, 1000)
    return Events.of(t, t % 97, t % 89, t // 1000 % 2)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Events):
        write_events(path, [content], Size(200, 100))
    elif isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def rows(boxes):
    return [tuple(round(value, 3) for value in row) for row in boxes[list("txywh")].tolist()]


def voc(*objects, size=(200, 100), scale=1):
    x, y, w, h = (scale * value for value in BOX)
    box = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
    listed = "".join(
        f"<object><name>{name}</name><difficult>{hard}</difficult><bndbox>{box}</bndbox></object>"
        for name, hard in objects
    )
    sides = f"<width>{size[0]}</width><height>{size[1]}</height>"
    return f"<annotation><size>{sides}</size>{listed}</annotation>"


def coco(*names):
    notes = [{"image_id": 7, "category_id": kind, "bbox": BOX} for kind in (1, 2)]
    return {
        "images": [{"id": 7 + n, "file_name": name} for n, name in enumerate(names)],
        "annotations": notes,
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "Pedestrian"}],
    }


YOLO = "0 0.25 0.6 0.1 0.6\n1 0.5 0.5 0.5 0.5\n"
SAMPLES = {
    "voc beside": {"data/val/a.xml": voc(("person", 0), ("dog", 0))},
    "voc, enlarged": {"Annotations/val/a.xml": voc(("Person", 0), size=(400, 200), scale=2)},
    "yolo beside": {"data/val/a.txt": YOLO},
    "yolo, named": {
        "labels/val/a.txt": "0 .5 .5 .5 .5\r\n1 0,25 0,6 0,1 0,6".replace(" .", " 0,"),
        "data.yaml": "names: [car, person]",
    },
    "coco": {
        "annotations/instances_train.json": coco("b.png", "a.png"),
        "annotations/instances_val.json": coco("val\\a.png"),
    },
}


@pytest.mark.parametrize("layout", SAMPLES)
def test_a_sample_is_labelled_at_its_end(tmp_path, layout):
    for name, content in {"data/val/a.npz": walk(41_000), **SAMPLES[layout]}.items():
        put(tmp_path / name, content)
    (found,) = find_labelled([tmp_path])
    assert rows(found.boxes) == [(START + 40_000, *BOX)]
    assert (found.times.tolist(), found.split, found.protocol) == ([START + 40_000], "val", None)
    assert rows(pickle.loads(pickle.dumps(found)).boxes) == rows(found.boxes)


MOT = "2,5,40,30,20,60,1,1,1\n3,6,1,1,9,9,1,3,1\n"
FRAMES = {
    "mot": {"a.txt": MOT},
    "mot with a header": {"a_gt.csv": "frame;id;x;y;w;h;conf;class;seen\n" + MOT.replace(",", ";")},
    "motchallenge": {"gt/gt.txt": MOT.replace(",", ", ")},
    "yolo from 0": {"labels/a/f0.txt": "", "labels/a/f1.txt": YOLO, "labels/a/f2.txt": ""},
    "voc from 1": {"a/1.xml": voc(), "a/2.xml": voc(("person", 0)), "a/3.xml": voc()},
    "coco": {"all.json": coco("a_0002.jpg", "a_0001.jpg", "a_0003.jpg", "b_0001.jpg")},
}


@pytest.mark.parametrize("layout", FRAMES)
def test_frames_count_from_the_first_event(tmp_path, layout, caplog):
    for name, content in {"a.npz": walk(300_000), **FRAMES[layout]}.items():
        put(tmp_path / name, content)
    (found,) = find_labelled([tmp_path], label_rate_hz=10)
    assert rows(found.boxes) == [(START + 200_000, *BOX)]
    listed = [100_000] * ("mot" not in layout) + [200_000, 300_000]
    assert (found.times - START).tolist() == listed
    assert not caplog.text
    assert find_labelled([tmp_path])[0].boxes["t"] == START + 80_000
    assert "--label-rate" in caplog.text


def test_mot_has_tracks_regions_to_ignore_and_a_rate(tmp_path):
    put(tmp_path / "a.npz", walk(300_000))
    put(tmp_path / "gt/gt.txt", MOT + "1,7,1,2,3,4,0,1,1\n1,8,5,6,7,8,1,7,1\n")
    put(tmp_path / "seqinfo.ini", "[Sequence]\nframeRate=50\n")
    (found,) = find_labelled([tmp_path])
    assert found.boxes["track_id"].tolist() == [5]
    assert rows(found.ignore) == [(START + 20_000, 1, 2, 3, 4), (START + 20_000, 5, 6, 7, 8)]


def test_frames_may_be_named_by_their_time(tmp_path):
    put(tmp_path / "a.npz", walk(300_000))
    put(tmp_path / "a/1100000.xml", voc(("person", 0), ("person", 1)))
    (found,) = find_labelled([tmp_path])
    assert rows(found.boxes) == rows(found.ignore) == [(1_100_000, *BOX)]


@pytest.mark.parametrize(("size", "name", "person"), [(GEN1, "GEN1", 1), (HD, "1Mpx", 0)])
def test_prophesee_data_sets(tmp_path, size, name, person):
    old = [
        ("ts", "u8"),
        *((side, "f4") for side in "xywh"),
        ("class_id", "u1"),
        ("confidence", "f4"),
    ]
    # Too early; too small once it is clipped; and a class that 1Mpx's protocol drops.
    dropped = [(500_000, *BOX, person, 1), (600_000, -15, 30, 20, 60, person, 1)]
    dropped += [(700_000, *BOX, 5, 1)]
    labels = np.array([(900_000, *BOX, person, 1), (800_000, *BOX, 1 - person, 1), *dropped], old)
    for split in ("train_a", "test_b"):
        put(tmp_path / split / "a_bbox.npy", labels)
        write_file(tmp_path, walk(9000), size, "dat").rename(tmp_path / split / "a_td.dat")
    (found,) = find_labelled([tmp_path], split="test")
    assert (found.path.parent.name, found.protocol.name) == ("test_b", name)
    assert (rows(found.boxes), found.times.tolist()) == ([(900_000, *BOX)], [800_000, 900_000])
    assert len(find_labelled([tmp_path], person_class="0,1")[0].boxes) == 2
    with pytest.raises(InputError, match="no val split"):
        find_labelled([tmp_path], split="val")


def test_labels_of_another_class_and_recordings_with_none_are_noted(tmp_path, caplog):
    put(tmp_path / "a.npz", walk(9000))
    with pytest.raises(InputError, match=r"a_bbox\.npy"):
        find_labelled([tmp_path])
    put(tmp_path / "b.npz", walk(9000))
    put(tmp_path / "a_bbox.npy", np.array([(START + 5000, *BOX, 1, 0, 1)], LABEL))
    put(tmp_path / "a_windows.npy", START + np.array([5000, 10_000]))
    (found,) = find_labelled(sorted(tmp_path.iterdir()))
    assert (len(found.boxes), (found.times - START).tolist()) == (0, [5000, 10_000])
    assert "b.npz" in caplog.text and "--person-class" in caplog.text


def test_pedro_has_its_size_whatever_the_events(tmp_path):
    events = walk(30_000)
    put(tmp_path / "numpy/train/frame0000001.npy", np.c_[events.t, events.x, events.y, events.p])
    put(tmp_path / "yolo/train/frame0000001.txt", "0 0.5 0.5 1 1")
    (found,) = find_labelled([tmp_path / "numpy/train"])
    assert (found.open().size, rows(found.boxes)) == (DAVIS346, [(START + 40_000, 0, 0, 346, 260)])


def test_real_pedro_agrees_with_its_converted_copy(data):
    samples = find_labelled([data / "formats/pedro"])
    assert [sample.split for sample in samples] == ["train", "val", "val"]
    for sample in samples:
        (copy,) = find_labelled([data / f"real/pedro/{sample.split}_{sample.path.stem}.npz"])
        assert [row[1:] for row in rows(sample.boxes)] == [row[1:] for row in rows(copy.boxes)]
        assert sample.times.tolist() == [sample.open().read().t[0] + 40_000]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", "<annotation><object>"),
        ("a.txt", "0 40 30 20 60"),
        ("a.txt", "1,1,40,30,20,60\n2,1,40,x,20,60"),
        ("a.txt", "1,1,40,30,-20,60"),
        ("a.txt", "999999999999,1,40,30,20,60"),
        ("a.json", {"images": [], "annotations": [{"image_id": 1}]}),
        ("a_bbox.npy", np.zeros((3, 5))),
        ("a_bbox.npy", np.array([(5, np.nan, 1, 1, 1, 0, 0, 1)], LABEL)),
    ],
)
def test_bad_labels_are_refused_by_name(tmp_path, name, content):
    put(tmp_path / "a.npz", walk(9000))
    put(tmp_path / name, content)
    with pytest.raises(InputError, match=name):
        _ = find_labelled([tmp_path])[0].boxes


def results(source):
    """The second window was silent, and the third holds nobody."""
    found = {0: (Detection(*BOX, 0.5, 3),), 2: (), 3: (Detection(1, 2, 3, 4, 0.25, 4),)}
    return [Result(source, START + 40_000 * n, START + 40_000 * (n + 1), found[n]) for n in found]


@pytest.mark.parametrize(("format", "name"), [("coco", "x.json"), ("mot", ""), ("prophesee", "")])
def test_exports_read_back_as_labels(tmp_path, format, name):
    def some_failed():
        yield from results("a.npz") + results("b.npz")
        raise IncompleteError("1 of 3 recordings failed")

    with pytest.raises(IncompleteError):
        save_results(some_failed(), tmp_path / name, format=format)
    put(tmp_path / "a.npz", walk(160_000))
    put(tmp_path / "b.npz", walk(160_000))
    for found in find_labelled([tmp_path], label_rate_hz=25, labels=tmp_path):
        assert rows(found.boxes) == [(START + 40_000, *BOX), (START + 160_000, 1, 2, 3, 4)]
        assert found.boxes["track_id"].tolist() == [3, 4]


def test_exports_never_replace_labels_or_each_other(tmp_path):
    inputs = [tmp_path / "a.npz"]
    put(tmp_path / "a_bbox.npy", np.empty(0, LABEL))
    for path in (tmp_path, tmp_path / "a_bbox.npy"):
        with pytest.raises(InputError, match="another"):
            write_detections(results("a.npz"), path, "prophesee", inputs=inputs)
    with pytest.raises(InputError, match="one recording"):
        write_detections(results("a.npz") + results("b.npz"), tmp_path / "out.txt", "mot")
    with pytest.raises(InputError, match="two recordings"):
        write_detections(results("a.npz") + results("a.raw"), tmp_path / "out", "mot")
    assert not len(np.load(tmp_path / "a_bbox.npy")) and not (tmp_path / "out.txt").exists()
