import tracemalloc
from collections import defaultdict
from typing import get_args

import numpy as np
import pytest

from footfall.cli.commands.recordings.simulate import Scenario
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.scenes.recordings import Simulation
from footfall.scenes.rendering.camera import Mount
from footfall.scenes.world.scenarios import SCENARIOS

SMALL = Size(96, 72)
USUAL = Size(240, 180)


def test_the_command_offers_every_scenario():
    assert set(get_args(Scenario)) == set(SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_windows_follow_each_other_from_zero_and_repeat(scenario):
    simulation = Simulation(scenario=scenario, size=USUAL, seconds=0.5)
    takes = list(simulation.takes())
    assert [take.t_end_us for take in takes] == list(range(40_000, 520_001, 40_000))
    assert takes[0].events.t[0] == 0
    for take, again in zip(takes, simulation.takes(), strict=True):
        times = np.diff(take.events.t, prepend=take.t_end_us - 40_000, append=take.t_end_us - 1)
        assert (times >= 0).all() and (take.boxes["t"] == take.t_end_us).all()
        assert take.events == again.events and np.array_equal(take.grey, again.grey)
    # A doorway starts empty, so that every passage is whole.
    assert any(len(take.boxes) for take in takes) == (scenario not in ("empty", "doorway"))


@pytest.mark.parametrize("size", [Size(16, 16), Size(2048, 16), Size(17, 2048), Size(1280, 720)])
def test_any_sensor_size(size):
    (take,) = Simulation(size=size, seconds=0.04, noise_hz=20).takes()
    assert take.grey.shape == size[::-1]
    assert 0.9 * size.width < take.events.x.max() < size.width
    assert 0.9 * size.height < take.events.y.max() < size.height


def test_a_crowd_comes_stops_and_goes_with_steady_tracks():
    tracks = defaultdict(list)
    for take in Simulation(scenario="crowd", size=SMALL, seconds=16, grey=False).takes():
        for box in take.boxes:
            tracks[box["track_id"]].append((box["t"], box["x"], box["w"]))
    assert len(tracks) > 8
    standing = 0
    for rows in map(np.array, tracks.values()):
        steps = np.diff(rows, axis=0)
        steps = steps[steps[:, 0] == 40_000]
        assert (np.abs(steps[:, 1]) < 8).all()
        standing += np.count_nonzero(~steps[:, 1:].any(axis=1)) > 20
    assert standing >= 2


@pytest.mark.parametrize(("pitch", "axis"), [(None, "y"), (60, "y"), (0, "x")])
def test_people_pass_right_through_a_doorway_or_turn_back(pitch, axis):
    mount = Mount(pitch_degrees=pitch, height_m=1.6 if pitch == 0 else None)
    simulation = Simulation(
        scenario="doorway", size=Size(64, 48), seconds=40, window_us=80_000, mount=mount, grey=False
    )
    tracks, last = defaultdict(list), []
    for take in simulation.takes():
        last = np.concatenate([take.boxes, take.ignore])
        for box in last:
            tracks[box["track_id"]].append(
                (box[axis], box[axis] + box["w" if axis == "x" else "h"])
            )
    gone = [spans for track, spans in tracks.items() if track not in last["track_id"]]
    assert len(gone) >= 4
    for spans in gone:
        for low, high in (spans[0], spans[-1]):
            assert low < 2 or high > (62 if axis == "x" else 46)


@pytest.mark.parametrize("scenario", ["street", "mixed"])
def test_any_scenario_can_be_seen_from_above(scenario):
    mount = Mount(height_m=5, pitch_degrees=90)
    takes = Simulation(scenario=scenario, size=SMALL, seconds=2, mount=mount).takes()
    boxes = np.concatenate([take.boxes for take in takes])
    assert len(boxes) > 20 and np.median(boxes["h"] / boxes["w"]) < 1.5


@pytest.mark.parametrize("mount", [{"height_m": 0}, {"pitch_degrees": 91}, {"height_m": np.nan}])
def test_an_impossible_mount_is_refused(mount):
    with pytest.raises(InputError, match="--camera-"):
        Mount(**mount)


def test_a_cut_gives_new_track_ids():
    shots = defaultdict(set)
    for take in Simulation(scenario="mixed", size=USUAL, seconds=2).takes():
        for track in take.boxes["track_id"]:
            shots[track].add((take.t_end_us - 1) // 400_000)
    assert len(shots) > 3 and all(len(seen) == 1 for seen in shots.values())


def test_noise_is_flagged_at_the_rate_asked_for():
    def noise(noise_hz):
        takes = Simulation(size=SMALL, seconds=1, noise_hz=noise_hz).takes()
        return sum(np.count_nonzero(~take.signal) for take in takes)

    assert noise(0) == 1
    assert noise(10) == pytest.approx(10.1 * 96 * 72, rel=0.03)


def test_darkness_and_glare_spoil_frames_but_not_events():
    day, dark, glare = (
        next(Simulation(size=SMALL, light=light).takes()) for light in ("day", "dark", "glare")
    )
    assert 60 < day.grey.mean() < 190 and dark.grey.mean() < 15
    assert (glare.grey == 255).mean() > 0.5
    assert glare.events == day.events
    assert dark.signal.sum() > 0.5 * day.signal.sum()
    night = Simulation(scenario="night")
    assert [night.light_at(s * 10**6) for s in (0, 2, 4, 6)] == ["day", "dark", "glare", "day"]


def test_memory_does_not_grow_with_length():
    takes = Simulation(size=Size(32, 24), seconds=400, window_us=200_000).takes()
    next(takes)
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(50):
            next(takes)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 30_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "moon"}, "street"),
        ({"light": "neon"}, "glare"),
        ({"size": Size(4000, 10)}, "2048"),
        ({"seconds": 0}, "seconds"),
        ({"seconds": float("nan")}, "seconds"),
        ({"window_us": 0}, "window"),
        ({"seed": -1}, "seed"),
        ({"noise_hz": -1}, "noise"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Simulation(**options)
