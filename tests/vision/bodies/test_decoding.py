"""From a map of bodies to results, their files and their scores."""

import json

import numpy as np
import pytest

from footfall import api
from footfall.events.arrays import Size
from footfall.events.labels.bodies import BODY, KEYPOINTS
from footfall.models.data.bodies import body_targets, mirrored
from footfall.spec.body import CHANNELS, GAIN, HEIGHT, MASK, POINTS
from footfall.spec.view import View
from footfall.vision.bodies.decoding import with_bodies
from footfall.vision.metrics.bodies import BodyTally, body_figures
from footfall.vision.results import Detection, Result

GRID, SENSOR = Size(144, 112), Size(288, 224)
BOX = Detection(124, 62, 40, 100, 0.9)


def label():
    """Someone 2 m tall who fills the left half of `BOX`, 5 m from a lens of 250 pixels."""
    body, mask = np.zeros(1, BODY), np.zeros((64, 32), bool)
    mask[:, :16] = True
    body["t"], body["box"], body["outline"] = 40_000, BOX[:4], np.packbits(mask)
    body["keypoints"] = [(126 + 2 * n, 65 + 7 * n) for n in range(13)]
    body["height_m"], body["distance_m"] = 2, 5
    return body


def decoded(targets, box=BOX, view=None, focal_px=250, swapped=-1.0):
    values = np.r_[targets, swapped]
    values[MASK] = 2 * values[MASK] - 1
    everywhere = np.broadcast_to(values[:, None, None], (CHANNELS, 14, 18))
    return with_bodies([box], everywhere, GRID, view or View.of(SENSOR), focal_px)[0]


def test_targets_decode_to_their_label():
    body = decoded(body_targets(label()[0])).body
    assert list(body.keypoints) == list(KEYPOINTS)
    assert list(body.keypoints.values()) == pytest.approx(label()[0]["keypoints"])
    assert np.r_[np.min(body.outline, 0), np.max(body.outline, 0)].tolist() == [124, 62, 144, 162]
    assert body.distance_m == 5


def test_the_last_channel_swaps_the_names():
    own, other = (decoded(body_targets(label()[0]), swapped=each).body for each in (-1.0, 1.0))
    assert other.keypoints["right_knee"] == own.keypoints["left_knee"]
    assert other.keypoints["head"] == own.keypoints["head"]


def test_distance_follows_the_lens_and_the_angle():
    targets = body_targets(label()[0])
    assert decoded(targets, focal_px=None).body.distance_m == round(1.3 * 224 * 2 / 100, 2)
    # 75 pixels aside under a lens of 100 is a triangle of 3, 4 and 5.
    assert decoded(targets, BOX._replace(x=199), focal_px=100).body.distance_m == 2.5


def test_a_mirror_image_swaps_the_sides():
    own, other = (
        decoded(each).body
        for each in (body_targets(label()[0]), mirrored(body_targets(label()[0])[None])[0])
    )
    x, y = own.keypoints["left_knee"]
    assert other.keypoints["right_knee"] == (288 - x, y)
    assert np.min(other.outline, 0).tolist() == [144, 62]


def test_a_turned_camera_has_the_head_at_the_side():
    view, box = View.of(Size(224, 288), rotate=90), Detection(62, 124, 100, 40, 0.9)
    body = decoded(body_targets(label()[0]), box, view).body
    assert (body.keypoints["head"], body.distance_m) == ((65, 288 - 126), 5)


def test_the_map_is_read_at_the_centre_of_the_box():
    values = np.zeros((CHANNELS, 14, 18))
    values[POINTS][0], values[POINTS][1] = np.mgrid[:14, :18][::-1] * GAIN / 100
    # The centre is at cell (72, 56), which is 8.5 and 6.5 positions from the first.
    (box,) = with_bodies([BOX], values, GRID, View.of(SENSOR), None)
    assert box.body.keypoints["head"] == pytest.approx((144 + 0.085 * 40, 112 + 6.5))
    assert box.body.outline == ()


def test_scores_worked_out():
    targets = body_targets(label()[0])
    targets[:6:2] += GAIN * 11 / 40
    targets[HEIGHT] += GAIN * np.log(1.2)
    targets[MASK] = 1
    boxes = decoded(targets), decoded(body_targets(label()[0]), BOX._replace(score=0.8))
    tally = BodyTally()
    list(tally.watch([Result("a", 0, 40_000, boxes), Result("a", 0, 80_000, boxes)], label(), 0.5))
    expected = {"right_keypoints": 10 / 13, "outline_iou": 0.5, "distance_error": 0.2}
    expected["unsided_keypoints"] = 10 / 13
    assert body_figures([tally]) == pytest.approx(expected, abs=0.03)


def test_swapped_sides_count_only_among_the_unsided_keypoints():
    tally = BodyTally()
    tally.add(decoded(body_targets(label()[0]), swapped=1.0).body, label()[0])
    assert (tally.keypoints, tally.unsided) == ([1 / 13], [1])


def test_bodies_go_through_json_and_into_coco(tmp_path):
    box = decoded(body_targets(label()[0]))
    result = Result("a", 0, 1, (box, box._replace(body=box.body._replace(fall=True))))
    assert Result.from_json(result.to_json()) == result
    assert json.loads(result.to_json())["boxes"][0]["keypoints"]["head"] == [126, 65]
    api.save_results([result], tmp_path / "a.json", format="coco")
    coco = json.loads((tmp_path / "a.json").read_text())
    note, (kind,) = coco["annotations"][0], coco["categories"]
    assert note["keypoints"][:6] == [126, 65, 1, 128, 72, 1] and note["distance_m"] == 5
    assert len(note["segmentation"][0]) == 2 * len(box.body.outline)
    assert kind["keypoints"][1:3] == ["left_shoulder", "left_elbow"] and [2, 3] in kind["skeleton"]
