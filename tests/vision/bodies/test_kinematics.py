"""Kinematics, on the simulator's own keypoints."""

import math

import numpy as np
import pytest

from benchmarks.bodies import true_tracks
from benchmarks.cadence import cadence_errors
from footfall.events.labels.bodies import KEYPOINTS
from footfall.scenes.materials.gaits import procedural_gaits
from footfall.scenes.rendering.stage import Actor
from footfall.scenes.rng import Rng
from footfall.scenes.world import people
from footfall.spec.view import View
from footfall.vision.bodies.kinematics import Kinematics, identified
from footfall.vision.results import Body, Detection
from tests.scenes.test_filming import SIZE, empty_stage


def figure(**moved):
    keypoints = {name: (50.0, 10.0 + 5 * n) for n, name in enumerate(KEYPOINTS)} | moved
    return Detection(30, 0, 40, 90, 0.9, 1, body=Body(keypoints, (), 5.0))


def test_an_angular_velocity_worked_out():
    # The left knee is at (50, 35), and the shin swings from there to the right and over the top.
    motion = Kinematics(View.of(SIZE))
    for n in range(30):
        ankle = 50 + 20 * math.sin(3 * n * 0.04), 35 + 20 * math.cos(3 * n * 0.04)
        (box,) = motion.feed(n * 40_000, [figure(left_ankle=ankle)])
        assert n == 0 or (box.body.limb_rad_s["left_shin"], box.body.limb_rad_s["left_thigh"]) == (
            3,
            0,
        )


def test_names_that_change_sides_are_no_motion():
    motion, legs = Kinematics(View.of(SIZE)), [(30.0, 70.0), (70.0, 70.0)]
    for n in range(8):
        pose = {name: (50.0, 10.0 + 5 * (k % 6)) for k, name in enumerate(KEYPOINTS)}
        pose |= {"left_ankle": legs[n // 2 % 2], "right_ankle": legs[1 - n // 2 % 2]}
        (box,) = motion.feed(n * 40_000, [figure(**pose)])
        assert n == 0 or not any(box.body.limb_rad_s.values())


def test_someone_who_stands_has_no_cadence():
    motion, rng = Kinematics(View.of(SIZE)), np.random.default_rng(0)
    for n in range(90):
        (box,) = motion.feed(n * 40_000, [figure(left_ankle=rng.normal((55, 70), 2))])
        assert box.body.steps_per_minute is None


def test_cadence_from_any_side():
    gaits = procedural_gaits(Rng(0), 96)
    walks, runs = ([gait for gait in gaits if gait.kind == kind] for kind in ("walk", "run"))
    assert max(cadence_errors(walks[:6] + runs[:2])) < 0.1


@pytest.mark.parametrize("action", ["fall", "bend", "sit"])
@pytest.mark.parametrize("rotate", [0, 180])
def test_only_a_fall_is_noticed_and_only_once(action, rotate):
    stage = empty_stage()
    for track in range(1, 5):
        actor = people.acting(stage, Actor(2 * track - 5, 0, 7, track, track=track), action, 0.5, 1)
        stage.add(actor, people.dress(stage))
    motion, fallen = Kinematics(View.of(SIZE, rotate=rotate)), []
    for t_us, boxes in true_tracks(stage, SIZE, 4.5):
        if rotate:
            boxes = [upside_down(box) for box in boxes]
        fallen += [box.track_id for box in motion.feed(t_us, boxes) if box.body.fall]
    assert sorted(fallen) == [1, 2, 3, 4] * (action == "fall")


def test_a_fall_is_noticed_even_if_the_track_changes_its_id():
    stage, motion = empty_stage(), Kinematics(View.of(SIZE))
    stage.add(people.acting(stage, Actor(0, 0, 6, track=1), "fall", 0.5, 1), people.dress(stage))
    first, falls = None, 0
    for t_us, (box,) in true_tracks(stage, SIZE, 2):
        first = first or box
        falls += bool(motion.feed(t_us, [box._replace(track_id=box.h < first.h / 2)])[0].body.fall)
    assert falls == 1


def upside_down(box):
    keypoints = {name: np.subtract(SIZE, at) for name, at in box.body.keypoints.items()}
    x, y = np.subtract(SIZE, box[:2]) - box[2:4]
    return box._replace(x=x, y=y, body=box.body._replace(keypoints=keypoints))


@pytest.mark.parametrize(("top", "width", "falls"), [(0, 40, 0), (60, 10, 0), (60, 40, 1)])
def test_keypoints_that_collapse_in_an_upright_box_or_a_sliver_are_no_fall(top, width, falls):
    motion = Kinematics(View.of(SIZE))
    low = figure(head=(50, 68))._replace(y=top, w=width, h=90 - top)
    fed = [motion.feed(n * 40_000, [low if n > 20 else figure()]) for n in range(40)]
    assert sum(bool(box.body.fall) for (box,) in fed) == falls


def test_a_box_gives_its_body_to_one_track():
    box = figure()
    tracks = [Detection(x, 0, 40, 90, 0.9, n) for n, x in enumerate((40, 32, 200))]
    assert identified([box._replace(track_id=None)], tracks) == [box]
    assert identified([box._replace(score=0.1)], tracks) == []
    assert identified([], tracks) == identified([box], []) == []
