"""The renderer and the labels, on stages whose geometry is known."""

import math
from dataclasses import replace

import numpy as np
import pytest

from footfall.events.arrays import Size
from footfall.scenes.assets import Assets
from footfall.scenes.filming import Filming
from footfall.scenes.materials.backgrounds import Background, Replay
from footfall.scenes.materials.gaits import HEAD
from footfall.scenes.noise import Noise, pack
from footfall.scenes.rendering.camera import Camera, Swing
from footfall.scenes.rendering.render import Renderer
from footfall.scenes.rendering.stage import (
    BACKDROP,
    Actor,
    Finish,
    Stage,
    board,
    limb,
    panel,
    stick,
)
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import people

SIZE = Size(160, 120)
QUIET = Pixels(noise=Noise(shot_hz=0, leak_hz=0))


def empty_stage(**camera):
    """120 pixels to a metre at a metre away, from a metre up."""
    return Stage(Rng(0), Assets.procedural(), Camera(aspect=4 / 3, focal=1, height=1, **camera))


def with_walker(x=0.0, z=4.0, **changes):
    stage = empty_stage()
    actor = people.person(stage, (x, 0, z), math.pi / 2)._replace(scale=1.0, **changes)
    stage.add(actor, people.dress(stage, level=-1.5))
    return stage


def film(stage, size=SIZE):
    return Filming(stage, QUIET, size, resolution=SIZE).take(40_000, 4)


def centre(image):
    y, x = np.indices(image.shape) + 0.5
    return np.average(x, weights=image), np.average(y, weights=image)


def test_shapes_cover_their_projected_area():
    for part, area in [
        (board(Finish(1), (0, 1, 0), 1.01, 0.52), 1.01 * 0.52),
        (board(Finish(1), (0, 1, 0), 1, 1, Assets.procedural().groups["disc"][0]), 0.754),
        (stick(Finish(1), (-0.3, 0.6, 0), (0.3, 1.4, 0), 0.2), 0.4 + math.pi * 0.04),
    ]:
        stage = empty_stage()
        stage.add(Actor(z=2), [part])
        image = Renderer(stage, SIZE).shoot(0.0).image
        assert image.sum() == pytest.approx(area * 60**2, rel=0.015)
        assert centre(image) == pytest.approx((80, 60), abs=0.05)


def test_ground_that_passes_under_the_camera_ends_at_the_horizon():
    stage = empty_stage()
    stage.add(Actor(layer=BACKDROP), [panel(Finish(1), (-1e4, 0, 1e4), (2e4, 0, 0), (0, 0, -2e4))])
    image = Renderer(stage, SIZE).shoot(0.0).image
    assert not image[:59].any() and (image[61:] == 1).all()


def test_a_point_is_drawn_where_a_turning_camera_says_it_is():
    swings = tuple(Swing(axis, 0.5, 0.3, axis) for axis in range(3))
    stage = empty_stage(pitch=0.3, roll=0.2, velocity=(1, 0, 2), swings=swings)
    place = stage.camera.point(0.25, 0.7, 3, t=0.4)
    stage.add(Actor(*place), [stick(Finish(1), (0, 0, 0), (0, 0, 0), 0.1)])
    assert centre(Renderer(stage, SIZE).shoot(0.4).image) == pytest.approx((40, 84), abs=0.05)
    assert stage.camera.locate(stage.camera.point(0.25, 0.7, 3)) == pytest.approx((0.25, 0.7, 3))


@pytest.mark.parametrize("depth", [2, 8])
def test_near_things_pass_a_moving_camera_faster(depth):
    stage = empty_stage(velocity=(1, 0, 0))
    stage.add(Actor(z=depth, layer=BACKDROP), [board(Finish(1), (0, 1, 0), 0.4, 0.4)])
    renderer = Renderer(stage, SIZE)
    before, after = (centre(renderer.shoot(t).image)[0] for t in (0.0, 0.5))
    assert before - after == pytest.approx(60 / depth, abs=0.05)


@pytest.mark.parametrize("zoom", [1, 4])
def test_a_box_is_tight_around_its_persons_events(zoom):
    take = film(with_walker(), Size(160 * zoom, 120 * zoom))
    (box,) = take.boxes
    x, y = take.events.x, take.events.y
    expected = [box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"]]
    assert [x.min(), y.min(), x.max() + 1, y.max() + 1] == pytest.approx(expected, abs=2.5 * zoom)
    assert box["h"] == pytest.approx(1.75 * 30 * zoom, rel=0.08)
    assert (box["t"], box["track_id"], len(take.ignore)) == (40_000, 1, 0)


def test_the_frame_cuts_a_close_persons_box():
    (box,) = film(with_walker(z=1.2)).boxes
    assert (box["y"], box["h"]) == (0, 120)


@pytest.mark.parametrize(("wall_m", "boxes", "ignored"), [(0.6, 1, 0), (1.4, 0, 1), (3, 0, 0)])
def test_a_wall_leaves_a_box_whole_then_makes_it_an_ignore_region(wall_m, boxes, ignored):
    stage = with_walker()
    stage.add(Actor(z=3.5), [board(Finish(0.5), (0, wall_m / 2, 0), 5, wall_m)])
    take = film(stage)
    assert (len(take.boxes), len(take.ignore)) == (boxes, ignored)
    for box in [*take.boxes, *take.ignore]:
        assert box["y"] + box["h"] == pytest.approx(60 + 120 / 4, abs=2)


def test_someone_who_has_made_no_events_is_ignored():
    take = film(with_walker(x=2, stop_at=-2.0, stop_for=10.0))
    assert (len(take.events), len(take.boxes), len(take.ignore)) == (0, 0, 1)


def test_someone_who_was_seen_and_stands_still_stays_a_target():
    filming = Filming(with_walker(stop_at=0.1, stop_for=10.0), QUIET, SIZE, resolution=SIZE)
    takes = [filming.take(40_000, 4) for _ in range(40)]
    assert len(takes[-1].events) == 0
    assert all((len(take.boxes), len(take.ignore)) == (1, 0) for take in takes)


def test_a_faint_person_becomes_a_target_as_their_events_add_up():
    whole = film(with_walker()).support[1].evidence(1.75 / 4, 0.4)
    filming = Filming(with_walker(keep=0.4 / whole), QUIET, SIZE, resolution=SIZE)
    targets = [len(filming.take(40_000, 4).boxes) for _ in range(12)]
    assert targets[0] == 0 and targets[-1] == 1 and targets == sorted(targets)


def test_someone_who_turns_back_leaves_the_way_they_came():
    renderer = Renderer(with_walker(speed=1.0, stop_at=1.0, stop_for=1.0, turns_back=1), SIZE)
    places = [centre(renderer.shoot(t).owner)[0] for t in (0.0, 1.75, 3.5)]
    assert places == pytest.approx([80, 80 + 1.25 * 30, 80], abs=2.5)


def test_from_above_the_head_covers_the_body():
    stage = empty_stage(pitch=math.pi / 2)
    stage.camera = replace(stage.camera, height=3)
    hat = limb(Finish(9), (HEAD, HEAD), (0.1, 0.1))
    stage.add(
        people.person(stage, (0, 0, 0), 0)._replace(scale=1.0, girth=1.0),
        [*people.dress(stage), hat],
    )
    image = Renderer(stage, SIZE).shoot(0.0).image
    assert (image > 5).sum() == pytest.approx(math.pi * (0.1 * 120 / 1.4) ** 2, rel=0.3)


def test_real_events_are_replayed_everywhere_but_on_people():
    t = np.arange(200_000)
    real = Background(pack(t, t * 7 % 64, t * 11 % 47, 1), Size(64, 47))
    stage = with_walker(z=2, stop_at=-2.0, stop_for=10.0, speed=0.0)
    stage.replay = Replay.random(Rng(0), real)
    events, owner = film(stage).events, Renderer(stage, SIZE).shoot(0.0).owner
    assert len(events) > 500 and (np.diff(events.t) >= 0).all()
    assert owner.any() and not owner[events.y, events.x].any()


def test_a_thinned_person_loses_that_share_of_their_events():
    whole, thinned = (len(film(with_walker(keep=keep)).events) for keep in (1.0, 0.3))
    assert thinned / whole == pytest.approx(0.3, abs=0.05)


def test_a_persons_rate_can_be_capped():
    free, capped = (film(with_walker(z=2, busiest_hz=hz)) for hz in (1e12, 200_000))
    covered = np.count_nonzero(Renderer(with_walker(z=2), SIZE).shoot(0.0).owner) / (160 * 120)
    assert len(capped.events) == pytest.approx(200_000 * 0.04 * covered, rel=0.25)
    assert len(free.events) > 2 * len(capped.events)
