import math

import numpy as np
import pytest

from footfall.events.arrays import Size
from footfall.events.open import open_recording
from footfall.golden.front_end.mapping import MappingModel
from footfall.spec.view import Region, View
from footfall.spec.window import Window
from footfall.vision.coordinates import to_sensor
from footfall.vision.fusion.grey import Aligner, grey_channel, on_grid, with_grey
from footfall.vision.fusion.late_fusion import confidence, fuse, fuse_boxes
from footfall.vision.results import Detection, Result

BLANK = np.zeros((4, 4), np.uint8)


def test_alignment_equation_14():
    aligner = Aligner([(t, BLANK) for t in (100, 200, 500)], tolerance_us=50)
    found = [aligner.nearest(t) for t in (49, 50, 150, 151, 251, 470, 550, 551)]
    assert [frame and frame[0] for frame in found] == [None, 100, 100, 200, None, 500, 500, None]


def test_alignment_on_a_davis(data):
    recording = open_recording(next(data.rglob("room_davis346.aedat4")))
    events, view, grid = recording.read(), View.of(recording.size), Size(43, 32)
    aligner, first_us = Aligner(recording.grey_frames(), 50_000), events.t[0]
    frames = [aligner.nearest(first_us + end_us) for end_us in (40_000, 80_000, 120_000, 160_000)]
    assert [frame and frame[0] - first_us for frame in frames] == [42_954, 82_954, 82_954, None]

    # The room is still, and a DAVIS is noisiest where it is dark.
    x, y, _ = MappingModel(view, grid).cells(events.x, events.y)
    counts = np.log1p(np.bincount(y * 43 + x, minlength=43 * 32))
    dark = -np.log1p(on_grid(frames[0][1], view, grid))
    moved = [np.roll(dark, step, axis) for step in (-1, 1) for axis in (0, 1)]
    agreement = [np.corrcoef(counts, picture.ravel())[0, 1] for picture in (dark, *moved)]
    assert np.argmax(agreement) == 0


def test_a_confidence_map_worked_out():
    box = np.array([[0.0, 0, 10, 20, 0.8]])
    # One deviation to the right; two down; the same centre, one deviation larger.
    larger = 20 * math.exp(0.4)
    at = np.array([[4.0, 0, 10, 20], [0, 16, 10, 20], [0, 10 - larger / 2, 10, larger]])
    assert confidence(box, at) == pytest.approx(0.8 * np.exp([-0.5, -2, -0.5]))


def test_two_weak_boxes_make_a_strong_one_and_lone_boxes_stay():
    lone = Detection(100, 0, 10, 20, 0.3)
    fused = fuse_boxes([Detection(0, 0, 10, 20, 0.4), lone], [Detection(0, 0, 10, 20, 0.4)])
    assert fused == (pytest.approx(Detection(0, 0, 10, 20, 1 - 0.6 * 0.6)), lone)
    [mean] = fuse_boxes([Detection(0, 0, 10, 20, 0.6)], [Detection(2, 0, 10, 20, 0.2)])
    assert mean[:5] == pytest.approx((0.2, 0, 10, 20, 1 - 0.4 * (1 - 0.2 * math.exp(-1 / 8))))


def test_each_frame_is_searched_once_and_only_within_the_tolerance():
    calls = []

    def detector(picture, view):
        calls.append(picture)
        return [Detection(0, 0, 2, 2, 0.9)]

    results = [Result("a", t - 40, t, ()) for t in (40, 80, 120)]
    fused = fuse(results, Aligner([(60, BLANK)], 20), detector, View.of(Size(4, 4)))
    assert [len(result.boxes) for result in fused] == [1, 1, 0]
    assert len(calls) == 1


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["none", "horizontal"])
def test_a_picture_lands_where_its_events_do_and_maps_back(rotate, flip):
    view = View.of(Size(40, 50), roi=Region(4, 8, 32, 32), rotate=rotate, flip=flip)
    picture = np.zeros((100, 80), np.uint8)
    picture[2 * 12 : 2 * 16, 2 * 24 : 2 * 28] = 255
    across, down, _ = MappingModel(view, Size(8, 8)).cells(*np.array([[25], [13]], np.uint16))
    x, y = int(across[0]), int(down[0])
    assert on_grid(picture, view, Size(8, 8)).argmax() == 8 * y + x
    assert to_sensor(np.array([[x, y, 1, 1, 8]]) / 8, view) == [Detection(24, 12, 4, 4, 1)]


def test_the_grey_channel_is_standardised_algorithm_2():
    # Mean 100 and deviation 50·√3: the values lie at -0.58 and 1.73, in steps of a half from -2.
    picture = np.tile(np.array([50, 50, 50, 250], np.uint8), (4, 1))
    view = View.of(Size(4, 4))
    for same in (picture, picture // 10 + 7):
        assert grey_channel(same, view, Size(4, 4), 3).tolist() == [[2, 2, 2, 7]] * 4
    frame = np.stack([BLANK + 1, BLANK])
    windows = [Window(t_start_us=0, t_end_us=t, view=view, frame=frame) for t in (40, 999)]
    near, far = with_grey(windows, Aligner([(40, picture)], 50), 3)
    assert near.frame[:, 0].tolist() == [[1, 1, 1, 1], [2, 2, 2, 7]]
    assert not far.frame[1].any()
