import numpy as np
import pytest

from footfall.scenes.samples import sample
from footfall.scenes.world.variety import SENSORS


@pytest.fixture(scope="module")
def takes():
    return [sample(seed, hard=seed % 3 == 0) for seed in range(300)]


def test_a_seed_stands_for_one_sample(takes):
    again = sample(1)
    assert again.events == takes[1].events and np.array_equal(again.boxes, takes[1].boxes)
    assert again.events != takes[2].events


def test_events_and_boxes_lie_inside_the_window_and_the_sensor(takes):
    for take in takes:
        events, (width, height) = take.events, take.size
        assert len(take.signal) == len(events)
        assert (np.diff(events.t, prepend=0, append=39_999) >= 0).all()
        assert (events.x < width).all() and (events.y < height).all()
        boxes = np.concatenate([take.boxes, take.ignore])
        assert len(set(boxes["track_id"])) == len(boxes)
        assert (boxes["x"] >= 0).all() and (boxes["x"] + boxes["w"] <= width + 0.01).all()
        assert (boxes["y"] >= 0).all() and (boxes["y"] + boxes["h"] <= height + 0.01).all()


def test_the_samples_cover_sensors_sizes_and_densities(takes):
    assert {take.size for take in takes} == set(SENSORS)
    shares = np.concatenate([take.boxes["h"] / take.size.height for take in takes])
    assert np.histogram(shares, [0, 0.15, 0.3, 0.6, 0.9, 1.01])[0].min() >= 10
    low, high = np.quantile([len(take.events) for take in takes], [0.1, 0.9])
    assert high > 16 * low
    assert sum(len(take.ignore) for take in takes) < 0.5 * len(shares)


def test_scenes_can_be_kept_free_of_people():
    for seed in range(30):
        take = sample(seed, empty_share=1)
        assert len(take.boxes) == len(take.ignore) == 0


@pytest.mark.parametrize("window_us", [100, 200_000])
def test_a_window_has_any_length(window_us):
    times = np.concatenate([sample(seed, window_us=window_us).events.t for seed in range(5)])
    assert 0.9 * window_us < times.max() < window_us


def test_a_grey_frame_leaves_the_events_as_they_were(takes):
    day, dark = sample(1, light="day"), sample(1, light="dark")
    assert takes[1].grey is None and day.events == dark.events == takes[1].events
    assert day.grey.mean() > 4 * dark.grey.mean()
    assert day.grey.shape[1] / day.grey.shape[0] == pytest.approx(np.divide(*day.size), rel=0.01)
