"""The golden front end against its rules, restated event by event in plain Python."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.golden.front_end.chain import FrontEndModel, windows
from footfall.golden.front_end.windower import WindowerModel
from footfall.spec.encodings import ActiveSurface, LogCount, Stack
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View
from tests.streams import FRONT_END, SENSOR, awkward, in_real_time, scattered, settings


def plain_frames(events, how):
    """Frames by their start, for a whole sensor and windows that do not overlap."""
    (width, height), first = FRONT_END.grid, int(events.t[0])
    counts = defaultdict(lambda: np.zeros((2, height, width), int))
    stamps, hot, latest, last_number = {}, set(), first, 0
    isolated, quiet = 0, how.quiet_events > 0
    columns = (getattr(events, name).tolist() for name in "txyp")
    for t, x, y, p in zip(*columns, strict=True):
        latest = max(latest, t)
        number, phase = divmod(latest - first, how.window_us)
        if number > last_number + 1:
            stamps, isolated = {}, 0
        if number > last_number:
            isolated, quiet = 0, how.quiet_events > 0 and isolated <= how.quiet_events
        last_number, tick = number, number * -(-how.window_us // 64) + phase // 64
        x, y = x * (width * 8192 // SENSOR.width) >> 13, y * (height * 8192 // SENSOR.height) >> 13
        age = tick - stamps.get((x, y), -1e9)
        near = [(x + i, y + j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
        ages = [tick - stamps.get(cell, -1e9) for cell in near]
        support = sum(age <= -(-how.correlation_us // 64) for age in ages)
        supported = support >= how.neighbours or (quiet and support > 0)
        start = first + number * how.window_us
        frame = counts[start]
        if supported and age * 64 >= how.refractory_us:
            limit = how.hot_count * (1 if support < 4 else 4)
            suspect = age < 128 and sum(age < 128 for age in ages) < 4
            if suspect and 0 < limit <= min(frame[p, y, x], 255):
                hot.add((start, y, x))
            frame[p, y, x] += 1
        isolated += support < how.neighbours and age >= 128
        stamps[x, y] = tick
    for start, y, x in hot:
        counts[start][:, y, x] = 0
    code = np.vectorize(lambda n: min((min(int(n), 255) >> how.count_shift).bit_length(), 7))
    return {start: code(frame).tolist() for start, frame in counts.items()}


def listed(found):
    return [(w.t_start_us, w.t_end_us, w.events, w.kept, w.frame.tolist()) for w in found]


@pytest.mark.parametrize("name", awkward())
def test_frames_follow_the_rules(name):
    events, how = awkward()[name]
    found = {w.t_start_us: w.frame.tolist() for w in windows([events], FRONT_END, how)}
    assert found == plain_frames(events, how)


@given(
    st.sampled_from(sorted(awkward())),
    st.lists(st.integers(0, 300), max_size=6),
    st.sampled_from([{}, {"window_us": 6000}, {"window_events": 37}, {"window_gap_us": 60}]),
)
def test_chunking_changes_nothing(name, cuts, changes):
    events = awkward()[name][0]
    how = settings(stride_us=2000, **{"window_us": 2000} | changes)
    front_end = replace(FRONT_END, encoding=Stack((LogCount(), ActiveSurface())))
    edges = [0, *sorted(cuts), len(events)]
    chunks = [events[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    assert listed(windows(chunks, front_end, how)) == listed(windows([events], front_end, how))


@given(
    st.integers(0, 2**32),
    st.sampled_from([170, 1000, 3100]),
    st.sampled_from([{}, {"window_us": 6000}, {"window_events": 37}, {"window_gap_us": 60}]),
)
def test_time_alone_ends_each_window_at_once_and_changes_no_result(seed, step_us, changes):
    events = scattered(seed)
    events.t[100:] += 2500
    events.t[200:] += 11_000
    how = settings(stride_us=2000, neighbours=3, quiet_events=5, **{"window_us": 2000} | changes)
    model, found = FrontEndModel(FRONT_END, how), []
    for chunk in in_real_time(events, step_us):
        found += (ended := list(model.feed(chunk)))
        wait_us = how.window_us if how.by_activity else 0
        assert all(chunk.until_us - step_us < w.t_end_us + wait_us for w in ended)
    assert not list(model.flush())
    assert listed(found) == listed(windows([events], FRONT_END, how))


@pytest.mark.parametrize(("until_us", "ended"), [(60, 0), (61, 1)])
def test_time_alone_ends_a_window_only_after_more_than_its_gap(until_us, ended):
    model = FrontEndModel(FRONT_END, settings(window_gap_us=60))
    assert len(list(model.feed(replace(Events.of([0], [0], [0], [0]), until_us=until_us)))) == ended


@pytest.mark.parametrize(("period_us", "is_hot"), [(8000, True), (8400, False)])
def test_a_cell_that_fires_slowly_is_not_hot(period_us, is_hot):
    events = Events.of(period_us * np.arange(20), *np.ones((3, 20)))
    (window,) = windows([events], FRONT_END, settings(window_us=200_000, neighbours=0, hot_count=8))
    assert window.frame.any() != is_hot


def times_of(t, **overrides):
    events = Events.of(t, *np.zeros((3, len(t))))
    found = windows([events], FRONT_END, settings(**overrides))
    return [(window.t_start_us, window.t_end_us, window.events) for window in found]


def test_windows_are_half_open_start_at_the_first_event_and_skip_years():
    years = 10**15
    assert times_of([7, 2006, 2007, years + 8]) == [
        (7, 2007, 2),
        (2007, 4007, 1),
        (years + 7, years + 2007, 1),
    ]


def test_ticks_never_step_back_within_a_chunk_or_between_two():
    chunks = [Events.of(t, *np.zeros((3, 3))) for t in ([0, 640, 128], [192, 256, 704])]
    tokens = WindowerModel(settings()).run(chunks)
    assert [next(tokens).ticks.tolist() for _ in chunks] == [[0, 10, 10], [10, 10, 11]]


def test_events_outside_the_region_still_start_and_fill_windows():
    view = View.of(SENSOR, roi=Region(5, 5, 10, 10))
    assert times_of([100, 2500], view=view) == [(100, 2100, 1), (2100, 4100, 1)]


def test_a_stride_gives_every_window_that_holds_an_event():
    assert times_of([0, 1500, 9200], stride_us=1000) == [
        (0, 2000, 2),
        (1000, 3000, 1),
        (8000, 10_000, 1),
        (9000, 11_000, 1),
    ]


def test_every_other_window_at_half_the_stride_is_the_plain_one():
    events, how = scattered(4), settings(window_us=2560)
    strided = listed(windows([events], FRONT_END, replace(how, stride_us=1280)))
    assert strided[::2] == listed(windows([events], FRONT_END, how))


def test_windows_by_count_and_by_temporal_clustering():
    t = [0, 10, 20, 120, 221, 230, 5000]
    assert times_of(t, window_events=3) == [(0, 21, 3), (120, 231, 3), (5000, 5001, 1)]
    assert times_of(t, window_gap_us=100) == [(0, 121, 4), (221, 231, 2), (5000, 5001, 1)]
    limited = times_of(t, window_gap_us=9000, window_us=200)
    assert limited == [(0, 121, 4), (221, 231, 2), (5000, 5001, 1)]


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("flip", "axes"), [("none", ()), ("horizontal", 2), ("vertical", 1), ("both", (1, 2))]
)
def test_a_view_turns_clockwise_and_then_flips(rotate, flip, axes):
    front_end, events = FrontEnd(grid=Size(8, 8)), scattered(5)

    def frame(**turns):
        view = View.of(SENSOR, roi=Region(3, 4, 16, 16), **turns)
        how = Settings.of(front_end, view, neighbours=0, refractory_us=0)
        return next(windows([events], front_end, how)).frame

    expected = np.flip(np.rot90(frame(), -rotate // 90, (1, 2)), axes)
    assert np.array_equal(frame(rotate=rotate, flip=flip), expected)


def test_the_filters_work_on_when_their_stamps_move_to_a_new_origin():
    t = np.arange(2000) * 3_000_000
    t = np.sort(np.concatenate([t, t + 64]))
    how = settings(neighbours=1, window_us=1_000_000)
    events = Events.of(t, 9 + np.arange(len(t)) % 2 * 3, np.full(len(t), 9), np.ones(len(t)))
    model = FrontEndModel(FRONT_END, how)
    assert model.verdicts(events).tolist() == [False, True] * (len(t) // 2)


@pytest.mark.parametrize("window_us", [100_000, 1_000_000])
def test_ages_stay_exact_as_the_origin_moves(window_us):
    events = scattered(2, 900, 7_000_000, size=Size(12, 9))
    how = settings(window_us=window_us, correlation_us=131_000)
    found = {w.t_start_us: w.frame.tolist() for w in windows([events], FRONT_END, how)}
    assert found == plain_frames(events, how)


@pytest.mark.parametrize(("pause_us", "code"), [(127 * 64, 0), (128 * 64, 4)])
def test_only_a_repeat_makes_a_cell_hot(pause_us, code):
    events = Events.of([0] * 9 + [pause_us], [0] + [3] * 9, [0] * 10, [1] * 10)
    how = settings(window_us=40_000, correlation_us=40_000, neighbours=1, hot_count=8)
    (window,) = windows([events], FRONT_END, replace(how, refractory_us=0))
    assert window.frame[1, 0, 1] == code


def test_the_default_filter_spares_a_sparse_figure_until_the_scene_is_noisy():
    size, front_end = Size(144, 112), FrontEnd()
    how = Settings.of(front_end, size, correlation_us=2000)

    def kept(noise_events):
        noise = scattered(1, noise_events, 40_000, 0, size)
        pair = Events.of([50_000, 50_001], [9, 10], [9, 9], [1, 1])
        return FrontEndModel(front_end, how).verdicts(Events.join([noise, pair]))[-2:].tolist()

    assert kept(1000) == [False, True]
    assert kept(4000) == [False, False]
    assert Settings.of(front_end, size, neighbours=3).quiet_events == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"window_us": 2_000_000}, "--window takes"),
        ({"stride_us": 1500}, "whole strides"),
        ({"neighbours": 9}, "--neighbours takes"),
        ({"stride_us": 1000, "window_us": 2000, "window_events": 5}, "--stride needs"),
    ],
)
def test_settings_out_of_range_name_their_option(overrides, message):
    with pytest.raises(InputError, match=message):
        settings(**overrides)
