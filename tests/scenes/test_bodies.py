"""Keypoints, outlines and distances on a stage of known geometry, and the actions."""

import math

import numpy as np
import pytest

from footfall.api import simulate
from footfall.events.datasets import find_labelled
from footfall.events.labels.bodies import KEYPOINTS, outline_of
from footfall.events.open import find_recordings
from footfall.scenes.filming import Filming
from footfall.scenes.materials.actions import action_kind, action_poses
from footfall.scenes.materials.gaits import ANKLE, HEAD, HIP, KNEE, PELVIS
from footfall.scenes.recordings import Simulation
from footfall.scenes.rendering.stage import Actor, Finish, board
from footfall.scenes.samples import sequence
from footfall.scenes.world import people
from tests.scenes.test_filming import QUIET, SIZE, empty_stage


def body_of(stage, windows=1, window_us=40_000):
    filming = Filming(stage, QUIET, SIZE, resolution=SIZE)
    return [filming.take(window_us, 2, bodies=True).bodies[0] for _ in range(windows)]


def test_someone_who_faces_the_camera():
    stage = empty_stage()
    stage.add(Actor(0.5, 0, 4, math.pi, track=1), people.dress(stage))
    (body,) = body_of(stage)
    points, pose = dict(zip(KEYPOINTS, body["keypoints"], strict=True)), stage.assets.poses[0, 0]
    # The focal length is 120 pixels, so at 4 m a metre is 30.
    assert points["head"] == pytest.approx([80 + 15, 60 - 30 * (pose[HEAD, 1] - 1)], abs=0.5)
    assert points["left_ankle"][1] == pytest.approx(60 + 30 * (1 - pose[ANKLE, 1]), abs=0.5)
    assert body["distance_m"] == pytest.approx(math.hypot(0.5, 4, 1 - pose[PELVIS, 1]))
    assert body["height_m"] == pytest.approx(1.75, abs=0.1)
    # Someone's left is on the right of whoever faces them.
    assert points["left_shoulder"][0] - points["right_shoulder"][0] == pytest.approx(10.5, abs=0.5)
    mask, (x, y, w, h) = outline_of(body), body["box"]
    assert all(mask[int((v - y) / h * 64), int((u - x) / w * 32)] for u, v in points.values())
    assert 0.4 < mask.mean() < 0.8 and not mask[0, 0] and not mask[0, -1]


def test_a_patch_of_a_photograph_has_only_its_box():
    stage = empty_stage()
    stage.add(Actor(0, 1, 4, track=1), [board(Finish(1), (0, 0, 0), 0.6, 1.7)])
    (body,) = body_of(stage)
    assert np.isnan(body["keypoints"]).all() and np.isnan(body["distance_m"])
    assert not body["outline"].any()


def test_actions_keep_the_bones_and_end_at_their_heights():
    poses = action_poses()
    assert np.linalg.norm(poses[:, :, HIP] - poses[:, :, KNEE], axis=2) == pytest.approx(0.42, 1e-4)
    assert poses[:, 0, HEAD, 1].min() > 1.5 and poses[..., 1].min() > 0
    heads = {"bend": (0.55, 1.35), "sit": (1.0, 1.4), "fall": (0.0, 0.55)}
    for number, action in enumerate(poses):
        low, high = heads[action_kind(number)]
        assert low < action[-1, HEAD, 1] < high


def test_someone_falls_lies_and_gets_up():
    stage = empty_stage()
    actor = people.acting(stage, Actor(0, 0, 5, track=1), "fall", 0.3, 0.5)
    stage.add(actor, people.dress(stage))
    bodies = np.array(body_of(stage, 20, 200_000))
    heads, down = bodies["keypoints"][:, 0, 1], bodies["progress"] == 1
    assert down.sum() in (2, 3) and (bodies["action"][down] == b"fall").all()
    assert heads[down].min() > heads[0] + 20 and heads[-1] == pytest.approx(heads[0], abs=0.1)
    assert bodies["action"][0] == bodies["action"][-1] == b""


def test_training_scenes_have_a_body_for_each_label():
    takes = [take for seed in range(30) for take in sequence(seed, 1, bodies=True)]
    assert all(len(take.bodies) == len(take.boxes) + len(take.ignore) for take in takes)
    assert {b"", b"fall"} <= {action for take in takes for action in take.bodies["action"]}


def test_incidents_come_in_turn_with_calm_between():
    settings = {"size": (32, 24), "seconds": 30, "grey": False, "noise_hz": 0}
    seen = [take.incident for take in Simulation(scenario="incidents", **settings).takes()]
    assert list(dict.fromkeys(seen)) == [None, "unclear", "runner", "vehicle", "fall"]
    assert seen.count(None) > len(seen) / 3


def test_bodies_are_written_beside_the_boxes_and_are_no_recording(tmp_path):
    short = {"size": (96, 72), "seconds": 0.2}
    (path,) = simulate(tmp_path / "a.npz", bodies=True, **short)
    (labelled,), bodies = find_labelled([tmp_path]), np.load(tmp_path / "a_bodies.npy")
    assert len(bodies) == len(labelled.boxes) + len(labelled.ignore) > 0
    assert find_recordings([tmp_path]) == [path]
    simulate(path, seed=1, **short)
    assert not (tmp_path / "a_bodies.npy").exists()
