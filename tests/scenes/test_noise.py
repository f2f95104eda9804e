from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.scenes.noise import Noise, NoiseSource, add_noise, haze, pack, unpack

SIZE = Size(50, 40)


def noise(seconds, **rates):
    source = NoiseSource(Noise(**rates), SIZE, np.random.default_rng(0))
    spans = pairwise(range(0, seconds * 1_000_000 + 1, 250_000))
    return Events.join(unpack(np.sort(source.between(a, b)), a)[0] for a, b in spans)


def mixed(chunks, **options):
    events, signal = zip(*add_noise(chunks, SIZE, **options), strict=True)
    return Events.join(events), np.concatenate(signal)


@given(st.integers(0, 2**38), st.integers(0, 2047), st.integers(0, 2047), st.integers(0, 1))
def test_packing_loses_nothing(t, x, y, p):
    events, signal = unpack(pack([t], x, y, p), 5)
    assert events == Events.of([t + 5], [x], [y], [p]) and not signal[0]


def test_shot_noise_is_poisson_at_its_rate():
    events = noise(4, shot_hz=5, leak_hz=0, shot_on_share=0.3)
    fired = np.bincount(events.y * 50 + events.x)
    assert fired.mean() == pytest.approx(20, rel=0.02)
    assert fired.var() == pytest.approx(20, rel=0.1)
    assert events.p.mean() == pytest.approx(0.3, abs=0.01)


def test_every_pixel_leaks_on_events_periodically():
    events = noise(2, shot_hz=0, leak_hz=2)
    times = events.t[np.argsort(events.y * 50 + events.x, kind="stable")].reshape(2000, 4)
    assert events.p.all()
    assert np.abs(np.diff(times) - 500_000).max() <= 1


def test_hot_pixels_stay_put():
    events = noise(1, shot_hz=0, leak_hz=0, hot_pixels=3)
    assert len(set(zip(events.x, events.y, strict=True))) == 3


@given(
    st.lists(st.sampled_from([0, 1, -40, 900, 39_999, 100_000, 10**13]), min_size=1, max_size=30),
    st.lists(st.integers(0, 30), max_size=5),
)
def test_added_noise_keeps_the_stream_whatever_the_chunks(gaps, cuts):
    index = np.arange(len(gaps))
    clean = Events.of(1_700_000_000_000_000 + np.cumsum(gaps), index, index, index % 2)
    events, signal = mixed([clean])
    again, same = mixed(clean[a:b] for a, b in pairwise([0, *sorted(cuts), 30]))
    assert events[signal] == clean
    assert again == events and np.array_equal(same, signal)
    assert (np.diff(events.t[~signal]) >= 0).all()


def test_added_noise_fills_the_recording_in_time_order():
    events, signal = mixed([Events.of([100, 2_000_100], [1, 2], [3, 4], [0, 1])])
    assert np.count_nonzero(~signal) == pytest.approx(5.3 * 2000 * 2, rel=0.03)
    assert signal[0] and signal[-1] and (np.diff(events.t) >= 0).all()


@pytest.mark.parametrize("rate", [-1, 1e9, float("nan")])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(InputError, match="Hz a pixel"):
        Noise(shot_hz=rate)


@pytest.mark.parametrize("seed", range(20))
def test_haze_stays_on_the_sensor_and_in_its_time(seed):
    events = haze(SIZE, 200_000, np.random.default_rng(seed))
    assert len(events) > 0 and np.all(np.diff(events.t) >= 0) and events.t[-1] < 200_000
    assert events.x.max() < SIZE.width and events.y.max() < SIZE.height
