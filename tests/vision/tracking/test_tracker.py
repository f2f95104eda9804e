"""What the chip's tracker does with people. tests/gateware/counter holds the RTL equal to it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Size
from footfall.spec.heads import BoxHead
from footfall.spec.tracker import Tracking
from footfall.spec.view import View
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.tracker import Tracker, chip_boxes

VIEW = View.of(Size(400, 300))
TRACKING = Tracking(logit_scale=1 / 32)


def person(x, y=150, score=0.9, name=None):
    return Detection(x - 15, y - 40, 30, 80, score, None, name)


def tracked(story, view=VIEW, tracking=TRACKING, stride_us=40_000, **options):
    """The tracks of each window. None skips a window."""
    tracker = Tracker(tracking, view, **options)
    return [
        tracker.feed(Result("a", n * stride_us - 40_000, n * stride_us, tuple(boxes)))
        for n, boxes in enumerate(story)
        if boxes is not None
    ]


def ids(windows):
    return {box.track_id for boxes in windows for box in boxes}


def centre(box):
    return box.x + box.w / 2


WALK = [[person(100 + 3 * n)] for n in range(20)]
STOP = [[person(157 + x)] for x in np.cumsum([*np.linspace(3, 0, 12), *[0] * 25])]


@pytest.mark.parametrize("parts", [1, 4])
def test_two_people_who_cross_keep_their_ids(parts):
    # The second is hidden while the boxes overlap.
    times = np.arange(60 * parts) / parts
    story = [[person(100 + 3 * n), person(280 - 3 * n)][: 1 + (abs(n - 30) > 4)] for n in times]
    windows = tracked(story, stride_us=40_000 // parts)
    assert ids(windows) == {1, 2}
    places = {box.track_id: centre(box) for box in windows[-1]}
    assert places == pytest.approx({1: 278, 2: 102}, abs=3)


@pytest.mark.parametrize("order", [1, -1])
def test_the_assignment_is_the_best_and_not_the_greediest(order):
    """The left box is nearest to the right track, but only the left track has no other choice."""
    windows = tracked([[person(100), person(130)][::order]] * 20 + [[person(119), person(146)]])
    last = sorted(windows[-1], key=centre)
    assert [box.track_id for box in last] == [1, 2][::order]
    assert centre(last[0]) > 100 and centre(last[1]) > 130


def test_someone_who_stops_is_kept_for_as_long_as_asked():
    windows = tracked(WALK + STOP + [[]] * 50 + [[person(175 + n)] for n in range(10)])
    assert {len(boxes) for boxes in windows} == {1} == ids(windows)
    assert centre(windows[-11][0]) == pytest.approx(175, abs=4)
    windows = tracked(WALK + STOP + [[]] * 50, keep_us=1_000_000)
    assert [len(boxes) for boxes in windows[-50:]] == [1] * 25 + [0] * 25


@pytest.mark.parametrize(("silent", "expected"), [(50, {1}), (10**6, {1, 2})])
def test_a_silent_sensor_only_ages_a_track(silent, expected):
    assert ids(tracked(WALK + STOP + [None] * silent + [[person(176)]] * 3)) == expected


def test_someone_who_vanishes_at_speed_is_not_left_standing():
    assert not any(tracked(WALK + [[]] * 50)[-40:])


def test_history_lifts_a_weak_box_but_not_a_stray_one():
    windows = tracked([*WALK, [person(300, score=0.52), person(160, score=0.42)]])
    assert [round(centre(box), -1) for box in windows[-1]] == [160]


@pytest.mark.parametrize("speed", [3, 12])
def test_someone_cut_off_by_the_frame_is_one_track(speed):
    tops = range(speed - 90, 300 - speed, speed)
    story = [
        [Detection(100, max(top, 0), 70, min(top + 90, 300) - max(top, 0), 0.9)] for top in tops
    ]
    windows = tracked(story)
    assert ids(windows) == {1}
    assert max(abs(found.h - box.h) for [found], [box] in zip(windows, story, strict=True)) < 20


def test_classes_do_not_mix():
    story = [[person(100 + 3 * n, name="car" if n < 10 else "person")] for n in range(20)]
    windows = tracked(story, tracking=replace(TRACKING, classes=2), classes=("car", "person"))
    assert {box[5:7] for boxes in windows for box in boxes} == {(1, "car"), (2, "person")}


def test_those_who_are_long_gone_make_room():
    story = [[person(60 * n + 50) for n in range(4)]] * 20 + [[person(350)]] * 20
    assert 5 in ids(tracked(story, tracking=replace(TRACKING, slots=4)))


@given(st.integers(0, 999))
def test_tracks_are_inside_distinct_unturned_and_independent_of_the_least_score(seed):
    rng = np.random.default_rng(seed)
    story = [
        [Detection(*rng.uniform(0, 60, 2), *rng.uniform(1, 90, 2), rng.random()) for _ in range(n)]
        for n in rng.integers(6, size=25)
    ]
    view = View.of(Size(400, 300), roi=(10, 10, 100, 100))
    every, sure = (tracked(story, view, min_score=least) for least in (0.01, 0.7))
    turned = tracked(
        [[Detection(b.y, b.x, b.h, b.w, b.score) for b in boxes] for boxes in story],
        view,
        min_score=0.01,
    )
    for boxes, best, others in zip(every, sure, turned, strict=True):
        assert len({box.track_id for box in boxes}) == len(boxes)
        assert all(10 <= b.x < b.x + b.w <= 110 and 10 <= b.y < b.y + b.h <= 110 for b in boxes)
        assert [box for box in boxes if box.score >= 0.7] == list(best)
        assert [(b.y, b.x, b.h, b.w, *b[4:]) for b in others] == list(boxes)


@pytest.mark.parametrize("scale", [1 / 32, 0.0123, 1e-4])
def test_a_models_scores_give_its_logits_back(scale):
    head = BoxHead(logit_scale=scale)
    logits = [n for n in range(32767, -32768, -97) if abs(n * scale) < 9]
    rows = np.array([(1, 2, 3, 4, head.score(logit), 0) for logit in logits])
    assert chip_boxes(rows, (0, 0, 9, 9), scale)[:, 4].tolist() == logits
