import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Size
from footfall.scenes.materials.brightness import grey_levels, log_brightness
from footfall.scenes.noise import Noise
from footfall.scenes.sensor import Pixels, Sensor

SIZE = Size(40, 30)
IDEAL = {
    "mismatch": 0,
    "refractory_us": 0,
    "lag_us": 0,
    "jitter_us": 0,
    "noise": Noise(shot_hz=0, leak_hz=0),
}


def watch(levels, *, size=SIZE, seed=0, step_us=10_000, **pixels):
    """The events of a flat field that goes through these log brightnesses."""
    first, *rest = (np.full(SIZE[::-1], level, np.float32) for level in levels)
    sensor = Sensor(Pixels(**IDEAL | pixels), size, first, 0, seed)
    for number, image in enumerate(rest, 1):
        sensor.expose(image, number * step_us)
    return sensor.read()[0]


def counts(events, size=SIZE):
    return np.bincount(events.y.astype(int) * size.width + events.x, minlength=np.prod(size))


def test_a_steady_scene_is_silent():
    assert len(watch([0.7] * 5, mismatch=0.3)) == 0


@given(st.lists(st.floats(-3, 3), min_size=2, max_size=6), st.integers(0, 1000))
def test_events_add_up_to_the_change_of_brightness(levels, seed):
    events = watch(levels, seed=seed, on_threshold=0.25, off_threshold=0.15)
    told = 0.25 * counts(events[events.p == 1]) - 0.15 * counts(events[events.p == 0])
    # A reference starts within half a threshold of the level, and ends within a whole one.
    assert np.abs(told - (levels[-1] - levels[0])).max() <= 0.25 + 0.075 + 1e-4
    assert (np.diff(events.t) >= 0).all()


def test_a_ramp_fires_at_even_intervals():
    events = watch([0, 1, 2])
    one = events[(events.x == 7) & (events.y == 9)]
    assert len(one) >= 9 and one.p.all()
    assert np.abs(np.diff(one.t) - 2000).max() <= 1


def test_the_refractory_period_spaces_a_pixels_events():
    events = watch([0, 3, 0], refractory_us=1500)
    order = np.lexsort((events.t, events.x, events.y))
    same = (np.diff(events.x[order]) == 0) & (np.diff(events.y[order]) == 0)
    assert np.diff(events.t[order])[same].min() >= 1500


def test_mismatch_spreads_the_counts():
    fired = counts(watch([0, 10], mismatch=0.1))
    assert fired.std() / fired.mean() == pytest.approx(0.1, abs=0.015)


def test_a_slow_pixel_misses_flicker_and_more_so_in_the_dark():
    def fired(level, lag_us):
        return len(watch([level, level + 1] * 8, step_us=2000, lag_us=lag_us))

    assert fired(0, 0) > 1.5 * fired(0, 2000) > 4 * fired(-4, 2000)


@pytest.mark.parametrize("density", [0.02, 0.25, 1, 4])
def test_a_coarse_picture_drives_every_pixel_of_a_larger_sensor(density):
    size = Size(140, 100)
    events = watch([0, 4], size=size, density=density)
    assert len(events) == pytest.approx(20 * 140 * 100 * density, rel=0.04)
    assert (events.x.max(), events.y.max()) == (139, 99)


def test_the_readout_limits_the_rate():
    assert len(watch([0, 4], max_rate_hz=500_000)) == pytest.approx(5000, rel=0.03)


def test_dark_pixels_are_noisier():
    assert len(watch([0.5] * 11, dark_noise_hz=5)) == 0
    assert len(watch([-2] * 11, dark_noise_hz=5)) == pytest.approx(1200, rel=0.1)


def test_grey_levels_survive_the_way_to_light_and_back():
    grey = np.arange(128, 256, dtype=np.uint8)
    assert np.abs(grey_levels(np.exp(log_brightness(grey))).astype(int) - grey).max() <= 3
