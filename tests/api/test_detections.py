"""`eval --detections`, the figures of tracks and classes, and what a long evaluation costs."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from footfall import api
from footfall.events.arrays import LABEL
from footfall.events.labels.boxes import Labels
from footfall.vision.metrics.protocol import pair_windows
from footfall.vision.metrics.scores import score_pairs
from footfall.vision.results import Detection, Result
from tests.graphs import random_model

LINE = "--count-line", "170,0,170,260"
NAMES = {"jsonl": "out.jsonl", "coco": "out.json", "mot": "out", "prophesee": "out"}


@pytest.mark.parametrize("format", NAMES)
@pytest.mark.parametrize("more", [(), LINE, ("--stride", "20ms")])
def test_our_own_export_scores_as_the_detector_does(scene, tmp_path, format, more):
    export = tmp_path / NAMES[format]
    words = "--format", format, "-o", export, "--min-score", 0.01
    assert scene.run("detect", scene.path, *words, *more)[0] == 0
    direct = scene.scores(scene.path, *more)
    assert scene.scores(scene.path, "--detections", export, *more) == direct | {
        "model": export.name
    }
    assert ("idf1" in direct) == ("miscounts" in direct) == (more == LINE)


def walker(frames, track_id, y=50):
    """Crosses the line at frame 13."""
    return [(n, track_id, 100 + 4 * n, y, 40, 100) for n in frames]


def write_mot(path, rows, rest="1,1,1"):
    path.write_text("".join(f"{','.join(map(str, row))},{rest}\n" for row in rows))
    return path


@pytest.fixture
def a(scene, tmp_path):
    write_mot(tmp_path / "a_gt.txt", walker(range(1, 26), 0) + walker(range(1, 26), 1, 155))
    return scene.copy(tmp_path / "a.npz")


def test_a_rivals_tracks(scene, a, tmp_path):
    """It follows one person, and changes its id for the other as they cross."""
    rows = walker(range(1, 26), 5) + walker(range(1, 13), 6, 155) + walker(range(13, 26), 7, 155)
    rival = write_mot(tmp_path / "rival.txt", rows, "-1,-1,-1,-1")
    scores = scene.scores(a, "--detections", rival, *LINE)
    assert (scores["ap"], scores["idf1"], scores["id_switches"]) == (1, (25 + 13) / 50, 1)
    assert (scores["crossings"], scores["counted"], scores["miscounts"]) == (2, 1, 1)
    assert "Id switches" in scene.run("eval", a, "--detections", rival)[1]


def test_miscounts_do_not_cancel(scene, a, tmp_path):
    back = [(26 - n, *rest) for n, *rest in walker(range(1, 26), 6, 155)]
    rival = write_mot(tmp_path / "rival.txt", walker(range(1, 26), 5) + back)
    scores = scene.scores(a, "--detections", rival, *LINE)
    assert (scores["crossings"], scores["counted"], scores["miscounts"]) == (2, 2, 2)


def test_boxes_without_ids_get_ours_only_when_asked(scene, a, tmp_path):
    rows = walker(range(1, 26), -1) + walker(range(1, 26), -1, 155)
    rival = write_mot(tmp_path / "det.txt", rows, "0.9,-1,-1,-1")
    assert "idf1" not in scene.scores(a, "--detections", rival)
    scores = scene.scores(a, "--detections", rival, *LINE)
    assert (scores["idf1"] > 0.9, scores["miscounts"]) == (True, 0)


def test_ids_that_repeat_in_a_window_give_no_idf1(scene, a, tmp_path):
    rival = write_mot(tmp_path / "rival.txt", walker(range(1, 26), 5) * 3)
    status, out, err = scene.run("eval", a, "--detections", rival, "--json")
    assert (status, "idf1" in out, "their own id" in err) == (0, False, True)


def test_a_list_of_coco_results_goes_by_the_labels_ids(scene, tmp_path):
    a = scene.copy(tmp_path / "a.npz")
    notes = [{"image_id": 70 + n, "category_id": 3, "bbox": [9 * n, 9, 40, 99]} for n in (1, 2, 3)]
    images = [{"id": 70 + n, "file_name": f"a_{n}.png"} for n in (1, 2, 3)]
    kinds = [{"id": 1, "name": "car"}, {"id": 3, "name": "person"}]
    labels = {"images": images, "annotations": notes, "categories": kinds}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    found = [notes[0], notes[1], notes[2] | {"category_id": 1}]
    (tmp_path / "rival.json").write_text(json.dumps([note | {"score": 0.9} for note in found]))
    scores = scene.scores(a, "--detections", tmp_path / "rival.json")
    assert (scores["hits"], scores["false_boxes"], scores["labels"]) == (2, 0, 3)


def test_detections_that_cannot_be_right_are_refused(scene, a, tmp_path):
    def refuses(path, naming, *more):
        scene.refuses("eval", a, "--detections", path, *more, naming=naming)

    path = tmp_path / "rival.txt"
    refuses(path, "no such file")
    refuses(write_mot(path, walker(range(1, 26), 1), "87,-1,-1,-1"), "0 to 1")
    refuses(write_mot(path, [(1, 1, 0.1, 0.1, 0.2, 0.5)]), "fractions")
    refuses(write_mot(path, walker(range(1, 51), 1)), "--detection-rate")
    refuses(write_mot(path, walker(range(1, 9), 1)), "25 or 50", "--stride", "20ms")
    path = tmp_path / "rival.jsonl"
    path.write_text(Result("b.npz", 0, 40_000, ()).to_json())
    refuses(path, "nothing for it")


def test_a_line_outside_the_view_is_refused(scene):
    for command in ("detect", "eval"):
        scene.refuses(command, scene.path, "--count-line", "640,0,640,720", naming="346x260")
        scene.refuses(command, scene.path, *LINE, "--roi", "0,0,100,260", naming="region")


def test_a_long_crowd_takes_under_half_a_kilobyte_a_window():
    windows, rng = 3000, np.random.default_rng(0)
    places = np.c_[np.arange(6) * 50, np.zeros(6), np.full(6, 40), np.full(6, 100)]

    def results():
        for n in range(windows):
            rows = np.vstack([places + rng.normal(0, 4, (6, 4)), np.tile([0, 150, 9, 9], (10, 1))])
            scores = np.r_[rng.integers(100, 256, 6), rng.integers(3, 50, 10)] / 256
            boxes = tuple(Detection(*row) for row in np.c_[rows, scores].tolist())
            yield Result("a", n * 40_000, (n + 1) * 40_000, boxes)

    boxes = np.zeros(6 * windows, LABEL)
    boxes["t"] = np.arange(1, windows + 1).repeat(6) * 40_000
    for column, name in enumerate("xywh"):
        boxes[name] = np.tile(places[:, column], windows)
    labels = Labels(boxes=boxes, times=np.unique(boxes["t"]))
    score_pairs(
        [pair_windows([next(results())], Labels(boxes=boxes[:6], times=labels.times[:1]), 40_000)],
        False,
        0.5,
        0,
    )
    tracemalloc.start()
    try:
        scores = score_pairs([pair_windows(results(), labels, 40_000)], False, 0.5, 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert scores["windows"] == windows
    assert peak / windows < 500


@pytest.mark.parametrize("format", NAMES)
def test_each_class_has_its_own_ap_and_its_name_in_each_export(scene, tmp_path, format):
    model = random_model(3)
    *body, last = model.graph.layers
    # A second logit for each anchor, from another anchor's weights.
    channels = [n % 20 for first in range(0, 20, 5) for n in (first + 5, *range(first, first + 5))]
    terms = tuple(replace(term, weights=term.weights[channels]) for term in last.terms)
    last = replace(last, terms=terms, bias=last.bias[channels])
    head = replace(model.head, classes=("car", "person"), min_score=0.01)
    model = replace(model, graph=replace(model.graph, layers=(*body, last)), head=head)
    a = scene.copy(tmp_path / "data/a.npz")
    results = list(api.detect(a, model=model))
    rows = [(r.t_end_us, *b[:4], b.class_name == "car", 0, 1) for r in results for b in r.boxes]
    labels = np.array(rows, LABEL)
    cars = np.count_nonzero(labels["class_id"])
    assert 0 < cars < len(labels)
    unseen = np.array([(40_000, 0, 0, 2, 2, 1, 0, 1)] * cars, LABEL)
    np.save(tmp_path / "data/a_bbox.npy", np.concatenate([labels, unseen]))
    (tmp_path / "data/classes.txt").write_text("Pedestrian\nCar\n")
    scores = api.evaluate(a, model=model).to_dict()
    assert scores["classes"] == {
        "car": {"ap50": 51 / 101, "ap": pytest.approx(51 / 101), "labels": 2 * cars},
        "person": {"ap50": 1, "ap": 1, "labels": len(labels) - cars},
    }
    assert (scores["ap50"], scores["false_boxes"]) == (1, 0)
    export = tmp_path / NAMES[format]
    api.save_results(results, export, format=format, classes=head.classes)
    again = api.evaluate(a, model=model, detections=export).to_dict()
    assert again == scores | {"model": export.name}
