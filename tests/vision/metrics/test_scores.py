import json
import math

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from hypothesis import given
from hypothesis import strategies as st

from footfall.vision.matching import FALSE, HIT, IGNORED, match, overlaps
from footfall.vision.metrics import tally
from footfall.vision.metrics.scores import Sample, score_boxes, score_presence

A, B, FAR = [0, 0, 10, 10], [20, 0, 10, 10], [100, 100, 10, 10]


def rows(*boxes):
    return np.array(boxes, float).reshape(-1, 4)


def test_iou_equations_16_to_18():
    # 6 x 7 shared, of 100 + 200 - 42.
    assert overlaps(rows(A), rows([4, 3, 10, 20], B, A)).tolist() == [[42 / 258, 0, 1]]


def test_greedy_matching_algorithm_3():
    # The first takes A at IoU 2/3, so the exact second is false; at 0.75 they swap.
    found = rows([2, 0, 10, 10], A, [52, 2, 4, 4], FAR)
    outcomes = match(found, rows(A, B), rows([50, 0, 30, 30]), np.array([0.5, 0.75]))
    assert outcomes.tolist() == [[HIT, FALSE, IGNORED, FALSE], [FALSE, HIT, IGNORED, FALSE]]


def test_figures_of_a_worked_case():
    # By score: hit, false, hit, of 4 people in 10 windows.
    samples = [Sample([[*A, 0.9], [*FAR, 0.8]], [A, B]), Sample([[*B, 0.3]], [A, B])]
    scores = score_boxes(samples + [Sample([], [])] * 8)
    ap = (26 * 1 + 25 * 2 / 3) / 101
    # One false box is a rate of 0.1: four of the nine rates lie below it.
    miss = math.exp((4 * math.log(0.75) + 5 * math.log(0.5)) / 9)
    assert scores.figures == pytest.approx(
        {
            "ap50": ap,
            "ap": ap,
            "log_average_miss_rate": miss,
            "precision": 1 / 2,
            "recall": 1 / 4,
            "f1": 1 / 3,
            "false_boxes_per_window": 0.1,
        }
    )
    assert scores.curve.recall.tolist() == [0.25, 0.25, 0.5]


@pytest.mark.parametrize("samples", [[], [Sample([], [])], [Sample([[*A, 0.9]], [])]])
def test_undefined_figures_are_null(samples):
    line = json.dumps(score_boxes(samples, resamples=5).to_dict(), allow_nan=False)
    assert json.loads(line)["ap50"] is None


def test_nothing_found_scores_zero():
    scores = score_boxes([Sample([], [A])])
    assert (scores["ap50"], scores["log_average_miss_rate"], scores["precision"]) == (0, 1, None)


def coco_ap(samples):
    def collection(boxes):
        notes = [
            {"id": n, "image_id": image, "category_id": 1, "bbox": box, "area": 1.0, **more}
            for n, (image, box, more) in enumerate(boxes, 1)
        ]
        images = [{"id": image} for image in range(len(samples))]
        return COCO({"images": images, "annotations": notes, "categories": [{"id": 1}]})

    labels, detections = [], []
    for image, (found, truth, ignore, _) in enumerate(samples):
        detections += [(image, box[:4], {"score": box[4]}) for box in found.tolist()]
        labels += [(image, box, {"iscrowd": 0}) for box in truth.tolist()]
        labels += [(image, box, {"iscrowd": 1}) for box in ignore.tolist()]
    coco = COCOeval_faster(collection(labels), collection(detections), "bbox")
    coco.evaluate()
    coco.accumulate()
    precision = coco.eval["precision"][:, :, 0, 0, -1]
    return precision[0].mean(), precision.mean()


@given(st.integers(0, 1000), st.sampled_from([4, 1 << 14]))
def test_ap_is_the_coco_librarys(seed, block):
    rng = np.random.default_rng(seed)
    samples = []
    for n in range(6):
        truth = rng.integers(5, 25, (rng.integers(1, 4), 4))
        count = 120 if seed % 8 == n else 5
        near = truth[rng.integers(len(truth), size=count)] + rng.integers(-2, 3, (count, 4))
        found = np.c_[near, rng.integers(1, 9, count) / 10]
        samples.append(Sample(found, truth, rng.integers(5, 25, (rng.integers(2), 4)), n // 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "_BLOCK_BOXES", block)
        ours = score_boxes(samples)
    assert (ours["ap50"], ours["ap"]) == pytest.approx(coco_ap(samples), abs=1e-12)


def test_a_perfect_score_is_exactly_one():
    scores = score_boxes([Sample([[*A, 0.9]], [A], (), n) for n in range(3)], resamples=9)
    assert (scores["ap50"], scores["ap"], scores.intervals["ap"]) == (1, 1, (1, 1))


def test_intervals_resample_recordings_not_windows():
    def interval(owner):
        samples = [Sample([[*A, 0.9]] * (n < 50), [A], (), owner(n)) for n in range(100)]
        return score_boxes(samples, resamples=300).intervals.get("recall")

    assert interval(lambda n: 0) is None
    assert interval(lambda n: n // 50) == (0, 1)
    # A binomial's 0.5 ± 1.96 * sqrt(0.25 / 100).
    assert interval(lambda n: n) == pytest.approx((0.402, 0.598), abs=0.025)


def test_balanced_f1_does_not_depend_on_the_mix():
    # Recall 3/4 and false alarms 1/2: of 4 and 4 windows, 3 hits, 1 miss and 2 alarms.
    for copies in (1, 10):
        scores = score_presence(
            [0.9, 0.8, 0.7, 0.1] + [0.6, 0.2] * copies, [1] * 4 + [0, 0] * copies
        )
        assert scores["balanced_f1"] == pytest.approx(6 / 9)
        assert scores["f1"] == pytest.approx(6 / (7 + copies))


def test_a_box_at_the_least_score_counts_and_one_on_an_ignore_region_does_not():
    found = [[10, 10, 20, 50, 0.5], [100, 10, 20, 50, 0.9]]
    scores = score_boxes([Sample(found, [[10, 10, 20, 50]], [[100, 10, 20, 50]])], min_score=0.5)
    assert (scores["hits"], scores["false_boxes"]) == (1, 0)
