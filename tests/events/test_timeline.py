"""The rules for damaged data, each at several chunk sizes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.jumps import LOOKAHEAD_EVENTS, RESTART_US
from footfall.events.open import open_recording
from footfall.events.recording import Recording
from footfall.events.source import Damage
from footfall.events.writers import write_events

CLEAN = 10_000_000 + 100 * np.arange(3000)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a loaded machine, a generator can seem to be a source that has fallen silent."""
    monkeypatch.setattr("footfall.events.timeline.PATIENCE_S", 60.0)


def mended(t, chunk_sizes=(7, 1000, 1 << 15)):
    zeros = np.zeros(len(t))
    recording = Recording.of(Events.of(t, np.arange(len(t)) % 64, zeros, zeros), Size(64, 64))
    passes = [(Events.join(recording.chunks(n)), recording.damage) for n in chunk_sizes]
    assert all(other == passes[0] for other in passes)
    events, damage = passes[0]
    assert np.array_equal(events.x, np.arange(len(t)) % 64)
    return events.t, damage


def changed(index, value):
    t = CLEAN.copy()
    t[index] = value
    return t


@pytest.mark.parametrize(
    "t", [CLEAN, [5], [5, 10**15], 10**9 * np.arange(2000), np.r_[CLEAN, CLEAN + 10**14]]
)
def test_time_that_only_rises_is_left_alone(t):
    times, damage = mended(t)
    assert np.array_equal(times, t)
    assert damage == Damage()


@pytest.mark.parametrize("back_us", [103, 4000])
def test_a_small_step_back_is_kept_and_counted(back_us):
    t = changed(1500, CLEAN[1500] - back_us)
    times, damage = mended(t)
    assert np.array_equal(times, t)
    assert damage == Damage(steps_back=1)


@pytest.mark.parametrize("offset", [-(2**62), -(10**6), -20_000, 20_000, 10**6, 2**62])
@pytest.mark.parametrize(
    "place", [slice(1, 2), slice(1500, 1501), slice(1500, 1540), slice(-2, -1)]
)
def test_wild_times_take_the_time_before(offset, place):
    times, damage = mended(changed(place, CLEAN[place] + offset))
    assert np.array_equal(times, changed(place, CLEAN[place.start - 1]))
    assert damage == Damage(wild_times=len(CLEAN[place]))


@pytest.mark.parametrize(("index", "value", "neighbour"), [(0, 10**15, 1), (-1, 0, -2)])
def test_a_wild_time_at_an_end(index, value, neighbour):
    times, damage = mended(changed(index, value))
    assert np.array_equal(times, changed(index, CLEAN[neighbour]))
    assert damage == Damage(wild_times=1)


@pytest.mark.parametrize(("index", "value"), [(0, 0), (-1, 10**15)])
def test_a_lone_end_that_is_in_order_is_kept_and_counted(index, value):
    times, damage = mended(changed(index, value))
    assert np.array_equal(times, changed(index, value))
    assert damage == Damage(lone_ends=1)


def test_a_wild_time_soon_after_a_gap_does_not_undo_the_gap():
    t = np.r_[CLEAN, CLEAN + 10**7]
    t[3100] -= 10**7 - 300_000
    times, damage = mended(t)
    assert np.flatnonzero(times != t).tolist() == [3100]
    assert damage == Damage(wild_times=1)


def test_a_clock_that_restarts_carries_on():
    times, damage = mended(np.r_[CLEAN, CLEAN - CLEAN[0], CLEAN - CLEAN[0]])
    length = CLEAN[-1] - CLEAN[0]
    assert np.array_equal(times, np.r_[CLEAN, CLEAN + length, CLEAN + 2 * length])
    assert damage == Damage(restarts=2)


@pytest.mark.parametrize("t", [CLEAN[::-1], np.random.default_rng(0).permutation(CLEAN)])
def test_events_in_no_order_are_refused(t):
    with pytest.raises(InputError, match="not in order of time"):
        mended(t)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2999), st.sampled_from([1, 2, 30, 1024, 1025, 3000]), st.integers(-9, 9)
        ),
        max_size=6,
    )
)
def test_any_damage_reads_the_same_at_any_chunk_size_and_stays_near_order(faults):
    t = CLEAN.copy()
    for start, length, power in faults:
        t[start : start + length] += np.sign(power) * 10 ** abs(power)
    try:
        times, _ = mended(t, (13, 1026, 1 << 15))
    except InputError as error:
        assert "unsorted" in str(error) and len(faults) > 1
        return
    assert (np.maximum.accumulate(times) - times).max() <= RESTART_US


def scene(count=40_000, step_us=10):
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.integers(2 * step_us, size=count))
    return Events.of(t, *(rng.integers(n, size=count) for n in (346, 260, 2)))


def read(events, batch=None):
    """As a file, or as a live source in batches."""
    batches = (events[at : at + batch] for at in range(0, len(events), batch or 1))
    recording = open_recording(batches if batch else events, size=Size(346, 260))
    return recording.read(), recording.damage


WILD = {
    "an hour late": lambda t, rng: t + 3_600_000_000,
    "a quarter second late": lambda t, rng: t + 250_000,
    "an hour early": lambda t, rng: t - 3_600_000_000,
    "stuck": lambda t, rng: np.full_like(t, 2**32 - 1),
    "random": lambda t, rng: rng.integers(-(2**40), 2**40, len(t)),
    "random time words": lambda t, rng: rng.integers(2**34, size=len(t))[np.arange(len(t)) // 20],
}


@pytest.mark.parametrize("step_us", [10, 4000], ids=["busy", "sparse"])
@pytest.mark.parametrize("kind", WILD)
@pytest.mark.parametrize(
    ("start", "length"),
    [(0, 2), (0, 5000), (3, 1100), (20_000, 1100), (9000, 15_000), (38_000, 1990), (38_900, 1100)],
)
def test_a_burst_of_wild_times_moves_no_other_event(kind, start, length, step_us):
    clean, damaged = scene(step_us=step_us), scene(step_us=step_us)
    if step_us > 10 and "quarter" in kind and not start:
        pytest.skip("in a sparse stream, this is a clock that restarts")
    burst = slice(start, start + length)
    damaged.t[burst] = WILD[kind](damaged.t[burst], np.random.default_rng(1))
    found, _ = read(damaged)
    others = np.delete(np.arange(len(clean)), burst)
    assert found[others] == clean[others]
    assert (np.diff(found.t) >= 0).all()


def test_a_late_start_too_long_to_hold_back_is_refused_and_a_restart_there_is_not():
    late, restarted = scene(3 * LOOKAHEAD_EVENTS), scene(3 * LOOKAHEAD_EVENTS)
    end = LOOKAHEAD_EVENTS + 50_000
    late.t[:end] += 3_600_000_000
    with pytest.raises(InputError, match=f"first {end:,} events"):
        read(late)
    restarted.t[end:] -= restarted.t[end]
    assert read(restarted)[1] == Damage(restarts=1)


def test_a_burst_that_is_most_of_a_long_file_keeps_its_spacing():
    clean, damaged = scene(3 * LOOKAHEAD_EVENTS), scene(3 * LOOKAHEAD_EVENTS)
    burst = slice(LOOKAHEAD_EVENTS + 40_000, -1000)
    damaged.t[burst] += 10**9
    damaged.t[20_000:-100] += 10**9 * (np.arange(20_000, len(clean) - 100) < 21_000)
    found, damage = read(damaged)
    assert np.abs(found.t - clean.t).max() < 20
    assert damage == Damage(wild_times=1000 + len(clean.t[burst]))


@pytest.mark.parametrize("step_us", [10, 4000], ids=["busy", "sparse"])
@pytest.mark.parametrize("start", [2, 30_000])
def test_a_long_burst_of_random_times_moves_no_other_event(start, step_us):
    clean, damaged = scene(200_000, step_us=step_us), scene(200_000, step_us=step_us)
    burst = slice(start, start + 60_000)
    damaged.t[burst] = WILD["random"](damaged.t[burst], np.random.default_rng(1))
    others = np.delete(np.arange(len(clean)), burst)
    assert read(damaged)[0][others] == clean[others]


def test_two_bursts_leave_the_few_events_between_them_alone():
    clean, damaged = scene(), scene()
    damaged.t[10_000:12_000] += 10**9
    damaged.t[12_100:15_000] += 10**9
    assert read(damaged)[0][12_000:12_100] == clean[12_000:12_100]


@pytest.mark.parametrize("step_us", [10, 4000])
@pytest.mark.parametrize("at", [4000, 20_000, 30_000])
def test_a_restart_from_zero_moves_only_what_follows(at, step_us):
    clean, damaged = scene(step_us=step_us), scene(step_us=step_us)
    clean.t[:] += 10**6
    damaged.t[:at], damaged.t[at:] = clean.t[:at], clean.t[at:] - clean.t[at]
    clean.t[at:] -= clean.t[at] - clean.t[at - 1]
    assert read(damaged) == (clean, Damage(restarts=1))


ORDERS = {
    "polarity": lambda e: e.p,
    "ON first": lambda e: 1 - e.p,
    "x": lambda e: e.x,
    "y": lambda e: e.y,
    "pixel": lambda e: e.y.astype(int) * 346 + e.x,
    "half": lambda e: e.x > 172,
    "tile": lambda e: e.x // 64 * 10 + e.y // 64,
    "bank": lambda e: e.x % 4,
    "signal, then noise": lambda e: np.arange(len(e)) % 5 == 0,
    "polarity in each frame": lambda e: e.t // (e.t[-1] // 3 + 1) * 2 + e.p,
    "backwards": lambda e: -e.t,
    "halves swapped": lambda e: e.t < e.t[-1] // 2,
    "files by name": lambda e: np.array([0, 3, 4, 1, 2])[e.t * 5 // (e.t[-1] + 1)],
}


@pytest.mark.parametrize("count", [4000, 40_000], ids=["40 ms", "400 ms"])
@pytest.mark.parametrize("order", ORDERS)
def test_events_sorted_by_anything_but_time_are_refused(order, count):
    events = scene(count)
    if count < 5000 and order == "files by name":
        events = scene(2 * count)
    with pytest.raises(InputError, match="unsorted"):
        read(events[np.argsort(ORDERS[order](events), kind="stable")])


@pytest.mark.parametrize("batch", [50, 333, 9000])
def test_a_live_source_is_repaired_as_its_file_is(batch):
    events = scene(step_us=30)
    events.t[:2] += 10**15
    events.t[3000:4100] += 10**9
    events.t[5000] -= 10**6
    events.t[7000:] += 365 * 86_400 * 10**6
    events.t[10_000:] -= events.t[10_000]
    found, damage = read(events)
    assert (damage.wild_times, damage.restarts) == (1103, 1)
    assert read(events, batch) == (found, damage)


def test_a_live_restart_after_a_few_events_of_one_polarity_is_a_restart():
    events = scene(2040, 1000)
    events.p[1980:2000], events.p[2000:] = 0, 1
    events.t[2000:] -= events.t[2000]
    assert read(events, 1)[1] == Damage(restarts=1)


def test_a_live_source_sorted_by_polarity_is_refused():
    with pytest.raises(InputError, match="sorted by polarity"):
        read(scene()[np.argsort(scene().p, kind="stable")], 1000)


def test_a_header_with_its_sides_swapped_is_refused(tmp_path):
    write_events(path := tmp_path / "a.raw", [events := scene()], Size(346, 260))
    head, rest = path.read_bytes()[:150], path.read_bytes()[150:]
    swapped = b"260".join(part.replace(b"260", b"346") for part in head.split(b"346"))
    path.write_bytes(swapped + rest)
    with pytest.raises(InputError, match=r"2\d% of its events .* outside the 260x346 .* --size"):
        open_recording(path).read()
    assert open_recording(path, size=Size(346, 260)).read() == events


def test_losing_most_events_is_a_refusal():
    with pytest.raises(InputError, match=r"8\d% of its events .* outside the 128x128"):
        Recording.of(scene(), Size(128, 128)).read()


@pytest.mark.parametrize(
    ("strays", "size"),
    [
        ([1023], (346, 260)),
        ([346], (346, 260)),
        ([700, 2000] * 20, (346, 260)),
        (range(346, 400), (640, 480)),
    ],
)
def test_stray_coordinates_do_not_set_the_size(strays, size):
    events = scene()
    events.x[: len(strays)] = strays
    recording = open_recording(events)
    assert recording.size == size
    assert recording.read() == events[len(strays) * (size == (346, 260)) :]


@pytest.mark.parametrize("scale", [2, 4, 8, 32])
def test_scaled_coordinates_are_refused(scale):
    events = scene()
    with pytest.raises(InputError, match="stored scaled"):
        open_recording(Events(events.t, events.x * scale, events.y * scale, events.p))


def test_pixels_that_count_from_one_are_moved():
    events = scene()
    recording = open_recording(Events(events.t, events.x + 1, events.y + 1, events.p))
    assert (recording.size, recording.read()) == ((346, 260), events)


def test_events_outside_are_dropped_and_noted_once(caplog):
    events = Events.of([1, 2, 3, 4], [0, 64, 5, 65535], [0, 0, 32, 1], [1] * 4)
    recording = Recording.of(events, Size(64, 32), name="made")
    assert recording.read() == recording.read() == events[:1]
    assert [message[:24] for message in caplog.messages] == ["made: dropped 3 event(s)"]


def test_events_in_memory_are_checked_like_a_file():
    with pytest.raises(InputError, match="polarity of 3"):
        Recording.of(Events.of([1], [0], [0], [3]), Size(64, 32)).read()
