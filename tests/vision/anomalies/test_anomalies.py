import json

import numpy as np
import pytest

from footfall import api
from footfall.events.arrays import Events, Size
from footfall.events.writers import write_events
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import View
from footfall.spec.window import Window
from footfall.vision.anomalies import normal
from footfall.vision.anomalies.cuboids import LENGTH, WEIGHTS, Describer
from footfall.vision.results import Result

SENSOR = Size(288, 224)
VIEW = View.of(SENSOR)
TEXTURE = np.random.default_rng(0).random((40, 16)) < 0.5


def window(number, *blocks, stride_us=40_000):
    frame = np.zeros((2, 112, 144), np.uint8)
    for x, y, values in blocks:
        frame[1, y : y + len(values), x : x + values.shape[1]] = values
    start_us = number * stride_us
    return Window(t_start_us=start_us, t_end_us=start_us + 40_000, view=VIEW, frame=frame)


def motions(found):
    """The median motion across, at each span and radius."""
    across = found[:, 2:-1].reshape(len(found), 2, 2, -1)[..., :17]
    return np.median((across < 0.5).sum(axis=3) - 8, axis=0)


def test_a_descriptor_worked_out():
    # A square of 4 cells a side lies in the cuboid of column 3 and row 2, and the speck is too
    # sparse. The square has moved by 2 across and -1 down. A cell off, 3/4 of it matches; one off
    # on both axes, 9/16; and two off on one, 1/2.
    block, speck, describer = np.full((4, 4), 4), (100, 50, np.full((2, 2), 4)), Describer()
    assert not len(describer.feed(window(0, (24, 19, block))))
    (found,) = describer.feed(window(1, (26, 18, block), speck))
    across, down = np.zeros(17), np.zeros(11)
    across[8 + 1 : 8 + 4] = 0.05, 0.3 + 2 * 0.05, 0.05
    beside = 0.35 + 2 * (9 / 16 - 0.4)
    down[5 - 3 : 5 + 2] = 0.1, beside, 0.6 + 2 * 0.35 + 2 * 0.1, beside, 0.1
    histograms = [*across.cumsum() / across.sum(), *down.cumsum() / down.sum()]
    assert found == pytest.approx([3, 2, *histograms * 4, 2 / 24], abs=1e-5)


def test_the_pace_is_the_same_near_and_far():
    paces = []
    for zoom in (1, 2):
        describer, figure = Describer(), 4 * np.kron(TEXTURE, np.ones((zoom, zoom)))
        for number in range(3):
            found = describer.feed(window(number, (20 + 2 * zoom * number, 8, figure)))
        paces.append(np.median(found[:, -1]))
    assert paces == pytest.approx([2 / 40] * 2, rel=0.05)


def test_the_long_scale_remembers_an_earlier_motion():
    describer = Describer()
    for number, x in enumerate([20, 21, 22, 23, 24, 20, 16]):
        found = describer.feed(window(number, (x, 40, 4 * TEXTURE)))
    assert motions(found)[:, 1].tolist() == [-4, 1]


def test_motion_is_measured_over_a_whole_window_and_not_across_a_silence():
    describer = Describer()
    counts = [
        len(found := describer.feed(window(n, (20 + n, 40, 4 * TEXTURE), stride_us=20_000)))
        for n in (0, 1, 2, 9, 10, 11)
    ]
    assert [count > 0 for count in counts] == [False, False, True] * 2
    assert (motions(found) == 2).all()


def test_a_score_worked_out():
    settings = {"front_end": FrontEnd(), "view": VIEW, "window_us": 40_000, "stride_us": 40_000}
    descriptors = np.zeros((2, LENGTH), np.float32)
    descriptors[:, :2] = (3, 2), (5, 2)
    codebook = descriptors * WEIGHTS
    # The last scale's motion down has a weight of 1.5.
    descriptors[:, -3] = 2, 6
    found = normal.Normal(**settings, codebook=codebook, unit=0.5).judge(descriptors)
    assert found == (3.0, ((80, 32, 16, 16, 18), (48, 32, 16, 16, 6)))


def test_a_long_recording_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(normal, "MAX_WINDOWS", 200)
    kept = normal.sampled(np.full(n % 2, n) for n in range(4000))
    assert len(kept) == 200 and np.mean(kept) == pytest.approx(2000, abs=200)


def write_walks(path, speeds, size=SENSOR):
    """A textured figure crosses once at each speed, in cells a window."""
    rng, chunks = np.random.default_rng(1), []
    for speed in speeds:
        for x in range(0, 120, speed):
            rows, columns = np.nonzero(
                np.kron(TEXTURE & (rng.random((40, 16)) < 0.9), [[1, 1]] * 2)
            )
            order = rng.permutation(len(rows))
            t = np.linspace(0, 39_999, len(rows)) + 40_000 * len(chunks)
            chunks.append(Events.of(t, columns[order] + 2 * x, rows[order] + 80, np.ones(len(t))))
    write_events(path, chunks, size)


def test_a_runner_stands_out_from_the_walkers_that_were_learnt(footfall, tmp_path):
    write_walks(tmp_path / "usual.npz", [1, 2])
    write_walks(tmp_path / "new.npz", [2, 6])
    assert footfall("normal", "usual.npz", "-o", "place.json").status == 0
    chosen = "--anomalies", "place.json", "--baseline", "hierarchical-gabp"
    lines = footfall("detect", "new.npz", *chosen, "--video", "new.gif").out.splitlines()
    results = list(map(Result.from_json, lines))
    assert [result.to_json() for result in results] == lines
    scores = [result.anomaly.score for result in results]
    assert len(scores) == 80 and np.median(scores[:60]) < 1 < 2 < min(scores[66:])
    for x, y, w, h, _ in results[70].anomaly.cuboids:
        assert 120 - w < x < 152 and 80 - h < y < 160

    for options, message in [
        (["--window", "20ms"], "learnt with --window 40000us"),
        (["--rotate", "180"], "another view"),
        (["--window-events", "1000"], "even windows"),
    ]:
        done = footfall("detect", "new.npz", *chosen, *options)
        assert done.status == 2 and message in done.err
    assert footfall("detect", "new.npz", *chosen, "-o", "place.json").status == 2
    stored = json.loads((tmp_path / "place.json").read_text())
    (tmp_path / "place.json").write_text(json.dumps(stored | {"codebook": [[1]]}))
    assert "codebook is damaged" in footfall("detect", "new.npz", *chosen).err


def test_too_little_traffic_or_two_cameras_are_refused(tmp_path):
    write_walks(tmp_path / "a.npz", [6])
    write_walks(tmp_path / "b.npz", [6], Size(300, 224))
    with pytest.raises(ValueError, match="a minute or more"):
        api.learn_normal(tmp_path / "a.npz", tmp_path / "place.json")
    with pytest.raises(ValueError, match="one camera"):
        api.learn_normal(tmp_path, tmp_path / "place.json")
    assert not (tmp_path / "place.json").exists()
