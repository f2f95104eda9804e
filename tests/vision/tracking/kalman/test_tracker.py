import math
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Events, Size
from footfall.events.cursor import EventCursor
from footfall.spec.view import View
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.kalman.activity import blob, count_events, flow
from footfall.vision.tracking.kalman.tracker import KalmanTracker, track

SENSOR = Size(400, 300)
VIEW = View.of(SENSOR)
WINDOW_US = 40_000


def person(x, y=150, score=0.9):
    return Detection(x - 15, y - 40, 30, 80, score)


def events_in(boxes, t_us=0):
    """An event at every pixel of each box."""
    grids = [np.mgrid[int(x) : int(x + w), int(y) : int(y + h)] for x, y, w, h, *_ in boxes]
    x, y = np.hstack([np.empty((2, 0)), *(grid.reshape(2, -1) for grid in grids)])
    return Events.of(np.full(len(x), t_us), x, y, x % 2)


def outlines(boxes, t_us):
    """Events on an ellipse in each box, ON on its right and OFF on its left."""
    angles = np.linspace(0, 2 * np.pi, 600)
    parts = [
        Events.of(
            np.full(600, t_us),
            x + w / 2 * (1 + depth * np.cos(angles)),
            y + h / 2 * (1 + depth * np.sin(angles)),
            np.cos(angles) > 0,
        )
        for x, y, w, h, *_ in boxes
        for depth in (0.7, 0.8, 0.9)
    ]
    return Events.join(parts)


def tracked(detections, active=None, view=VIEW, **options):
    """The tracks of each window. `active` has the boxes that make events; None skips a window."""
    results = [
        Result("a", n * WINDOW_US, (n + 1) * WINDOW_US, tuple(boxes))
        for n, boxes in enumerate(detections)
        if boxes is not None
    ]
    chunks = active and [outlines(boxes, n * WINDOW_US) for n, boxes in enumerate(active)]
    defaults = {"motion": "velocity", "keep_us": 3_000_000, "sure_score": 0.5, "min_score": 0.5}
    tracker = partial(KalmanTracker, view, **defaults | options)
    return [result.boxes for result in track(results, chunks, view, tracker)]


def ids(windows):
    return {box.track_id for boxes in windows for box in boxes}


def centre(box):
    return box.x + box.w / 2, box.y + box.h / 2


def test_two_people_who_cross_keep_their_ids():
    # The second is hidden while the boxes overlap.
    walk = [[person(100 + 3 * n), person(280 - 3 * n)][: 1 + (abs(n - 30) > 4)] for n in range(60)]
    windows = tracked(walk)
    assert ids(windows) == {1, 2}
    assert {box.track_id: round(centre(box)[0]) for box in windows[-1]} == {1: 277, 2: 103}


WALK = [[person(100 + 3 * n)] for n in range(20)]
SLOWING = [[person(157 + x)] for x in np.cumsum(np.linspace(3, 0, 12))]


@pytest.mark.parametrize("with_events", [True, False])
def test_someone_who_stops_is_kept_and_walks_on_with_their_id(with_events):
    story = WALK + SLOWING + [[]] * 50 + [[person(175 + 2 * n)] for n in range(10)]
    windows = tracked(story, story if with_events else None)
    assert all(len(boxes) == 1 for boxes in windows)
    assert ids(windows) == {1}
    assert centre(windows[80][0]) == pytest.approx((175, 150), abs=8)


def test_a_stop_that_silences_the_sensor_keeps_the_id():
    assert ids(tracked(WALK + SLOWING + [None] * 50 + [[person(176)]] * 3)) == {1}


def test_nobody_is_kept_for_longer_than_asked():
    windows = tracked(WALK + SLOWING + [[]] * 50, keep_us=1_000_000)
    assert [len(boxes) for boxes in windows[32:]] == [1] * 25 + [0] * 25
    assert ids(tracked([*WALK, *SLOWING, *[None] * 10_000, [person(175)]])) == {1, 2}


def test_someone_who_vanishes_at_speed_is_not_left_standing():
    assert not any(tracked(WALK + [[]] * 50)[-35:])


def test_events_carry_a_box_where_the_detector_fails():
    slower = [[person(157 + n)] for n in range(1, 11)]
    error = {
        name: abs(centre(tracked(WALK + [[]] * 10, active, min_score=0.01)[-1][0])[0] - 167)
        for name, active in (("events", WALK + slower), ("none", None))
    }
    assert error["none"] == pytest.approx(20, abs=1)
    assert error["events"] < 10


def test_history_lifts_a_weak_box_but_not_a_stray_one():
    windows = tracked([*WALK, [person(160, score=0.2), person(300, score=0.55)]])
    assert [round(centre(box)[0]) for box in windows[-1]] == [160]


def test_the_turn_model_follows_a_curve_through_a_gap():
    def error(motion):
        path = [(200 + 90 * math.cos(n / 25), 150 + 90 * math.sin(n / 25)) for n in range(90)]
        story = [[person(*at)] * (n < 75) for n, at in enumerate(path)]
        return math.dist(centre(tracked(story, motion=motion, min_score=0.01)[-1][0]), path[-1])

    assert error("turn") < error("velocity") / 3


def test_strong_tracking_recovers_from_a_sudden_turn_sooner():
    def late_windows(motion):
        path = [(60 + 4 * min(n, 50), 60 + 4 * max(n - 50, 0)) for n in range(90)]
        windows = tracked([[person(*at)] for at in path], motion=motion)
        assert ids(windows) == {1}
        pairs = zip(windows[50:], path[50:], strict=True)
        return sum(math.dist(centre(boxes[0]), at) > 4 for boxes, at in pairs)

    late = {motion: late_windows(motion) for motion in ("velocity", "turn", "strong")}
    assert late["strong"] < 0.75 * min(late["velocity"], late["turn"])


@given(st.integers(0, 999), st.sampled_from(["velocity", "turn", "strong"]))
def test_tracks_are_inside_distinct_and_independent_of_the_least_score(seed, motion):
    rng = np.random.default_rng(seed)
    story = [
        [Detection(*rng.uniform(0, 60, 2), *rng.uniform(1, 90, 2), rng.random()) for _ in range(n)]
        for n in rng.integers(4, size=25)
    ]
    every, sure = (tracked(story, story, motion=motion, min_score=s) for s in (0.01, 0.5))
    for boxes, best in zip(every, sure, strict=True):
        assert len({box.track_id for box in boxes}) == len(boxes)
        assert all(b.x >= 0 and b.w > 0 and b.x + b.w <= 400.1 and b.score <= 1 for b in boxes)
        assert [box for box in boxes if box.score >= 0.5] == list(best)


def counts_of(*boxes):
    return count_events([events_in(boxes)], VIEW)


def test_a_blob_worked_out():
    # Events fill 16 x 32 cells of 2 pixels. Every second row is read, from row 46 to row 86.
    found = blob(counts_of((100, 100, 32, 64)), 2, np.array([118.0, 132, 40, 80]))
    level = 4 * (16 * 16) / (20 * 21)
    assert found == pytest.approx(
        [level, 116, 131, 2 * math.sqrt(255 / 12), 4 * math.sqrt(255 / 12)]
    )


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (6, -2), (-9, 3)])
def test_flow_finds_a_shift(dx, dy):
    before, now = counts_of((100, 100, 20, 24)), counts_of((100 + dx, 100 + dy, 20, 24))
    found = flow(before, now, 2, np.array([110.0, 130, 60, 100]), True)
    assert found[:2] == pytest.approx((dx, dy), abs=0.6)
    assert found[2] > 0.9


def test_a_turned_view_tracks_as_an_upright_one():
    upright = tracked(WALK + SLOWING + [[]] * 9, WALK + SLOWING + [[]] * 9)
    story = [[Detection(y, x, h, w, s) for x, y, w, h, s, *_ in boxes] for boxes in WALK + SLOWING]
    turned = tracked(story + [[]] * 9, story + [[]] * 9, View.of(Size(300, 400), rotate=90))
    for [(x, y, w, h, *rest)], [other] in zip(upright, turned, strict=True):
        assert other == pytest.approx((y, x, h, w, *rest), abs=1)


@given(st.lists(st.integers(0, 60), max_size=4))
def test_the_cursor_does_not_depend_on_chunks(cuts):
    t = np.arange(60) - 7 * (np.arange(60) % 9 == 8)
    events, edges = Events.of(t, np.arange(60), t * 0, t * 0), [0, *sorted(cuts), 60]
    cursor = EventCursor(events[a:b] for a, b in pairwise(edges))
    for start in (0, 5, 10, 40):
        assert Events.join(cursor.between(start, start + 20)).x.tolist() == [
            *range(start, start + 20)
        ]


@pytest.mark.parametrize("speed", [5, 12])
@pytest.mark.parametrize("sideways", [False, True])
def test_someone_who_passes_under_the_camera_is_one_track(speed, sideways):
    side = SENSOR[not sideways]
    spans = [(max(at, 0), min(at + 90, side)) for at in range(speed - 85, side - speed, speed)]
    story = [[Detection(100, low, 80, high - low, 0.9)] for low, high in spans]
    if sideways:
        story = [[Detection(box.y, box.x, box.h, box.w, 0.9)] for [box] in story]
    windows = tracked(story + [[]] * 40, story + [[]] * 40)
    assert ids(windows) == {1}
    assert not any(windows[-15:])


def test_a_second_track_on_someone_seen_from_above_is_merged():
    """For a while the detector also gives a box for their upper half."""
    story = [[Detection(100, 20 + 4 * n, 80, 90, 0.9)] for n in range(45)]
    for n in range(12):
        story[n].append(Detection(100, 20 + 4 * n, 80, 45, 0.8))
    windows = tracked(story, [boxes[:1] for boxes in story], min_score=0.01)
    assert [len(boxes) for boxes in (windows[5], windows[15], windows[-1])] == [2, 1, 1]
    assert ids(windows[15:]) == {1}
