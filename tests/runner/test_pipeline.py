import json
from dataclasses import replace

import av
import numpy as np
import pytest

from footfall import api
from footfall.cli.main import main
from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.runner.pipeline import BASELINES, Pipeline
from footfall.runner.run import EventRun
from footfall.spec.encodings import Grey, LogCount, Stack
from footfall.spec.wire.code_table import CodeTable
from footfall.vision.fusion.grey import grey_channel


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    [path] = api.simulate(tmp_path_factory.mktemp("walk") / "walk.npz", seconds=2)
    return path


def detect(source, options=None, **stages):
    return list(api.detect(source, options=options or api.Options(), stages=api.Stages(**stages)))


def test_the_command_tracks_and_counts_as_the_labels_do(walk, capsys):
    labels = np.load(walk.with_name("walk_bbox.npy"))
    paths = [labels[labels["track_id"] == n] for n in np.unique(labels["track_id"])]
    ends = [(path["x"] + path["w"] / 2)[[0, -1]] for path in paths if len(path) > 40]
    x = round(ends[0].mean())
    with pytest.raises(SystemExit, match="0"):
        main(["detect", str(walk), "--count-line", f"{x},0,{x},260"])
    out, err = capsys.readouterr()
    lines = [json.loads(line) for line in out.splitlines()]
    forward, backward = sum(a < x < b for a, b in ends), sum(a > x > b for a, b in ends)
    assert lines[-1]["crossings"] == [{"forward": forward, "backward": backward}]
    assert f"{forward} forward, {backward} backward" in err
    assert len({box["track_id"] for line in lines for box in line["boxes"]}) <= len(paths) + 1


def test_packets_can_be_tracked(walk, tmp_path):
    api.encode(walk, tmp_path / "walk.ffp")
    blind, seeing = (detect(path, track=True)[5].boxes for path in (tmp_path / "walk.ffp", walk))
    assert {box.track_id for box in blind} == {box.track_id for box in seeing} == {1, 2, 3}
    assert np.array(sorted(blind)) == pytest.approx(np.array(sorted(seeing)), abs=8)


def test_tracking_leaves_the_search_for_hot_pixels_its_own_pass(walk):
    assert len(detect(walk, api.Options(hot_pixels=True), track=True)) == 50


def test_the_streams_of_a_run_share_one_pass(walk):
    recording = api.open_input(walk)
    run = EventRun(Pipeline.of(), recording)
    results, chunks = run.results(), run.chunks()
    assert list(results) == detect(walk) and recording.progress == 1
    assert Events.join(chunks) == api.open_input(walk).read()


@pytest.fixture(scope="module")
def still(walk):
    """A recording of two stray events, and the walk's first pictures as a video."""
    with av.open(walk.with_name("still.mkv"), "w") as video:
        stream = video.add_stream("ffv1", 25, width=346, height=260, pix_fmt="gray")
        for _, picture in list(api.open_input(walk).grey_frames())[:3]:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        video.mux(stream.encode())
    t = 10**9 + np.array([0, 400_000])
    np.savez(walk.with_name("still.npz"), t=t, x=[0, 0], y=[0, 0], p=[1, 1], width=346, height=260)
    return walk.with_name("still.npz"), walk.with_name("still.mkv")


def test_a_video_shows_people_who_make_no_events(still):
    events, video = still
    assert [bool(r.boxes) for r in detect(events, fuse=True, frames=video)] == [True, False]
    late = detect(events, fuse=True, frames=video, frame_offset_us=400_000)
    assert [bool(r.boxes) for r in late] == [False, True]


def test_a_grey_channel_is_filled_from_the_aligned_frame(walk, tmp_path):
    yolo = api.load_model()
    front_end = replace(yolo.front_end, encoding=Stack((LogCount(polarities=False), Grey(bits=3))))
    model = replace(yolo, front_end=front_end, table=CodeTable.plain(front_end.frame))
    window = next(api.frames(walk, model=model))
    picture = dict(api.open_input(walk).grey_frames())[window.t_end_us]
    assert np.array_equal(window.frame[1], grey_channel(picture, window.view, front_end.grid, 3))
    with pytest.raises(InputError, match="grey channel"):
        api.encode(walk, tmp_path / "walk.ffp", model=model)


@pytest.mark.parametrize("name", BASELINES)
def test_shipped_baselines_find_walkers_on_a_still_street(walk, name):
    assert api.evaluate(walk, stages=api.Stages(baseline=name))["ap50"] > 0.2


def test_a_baseline_is_fitted_and_used(walk, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["baseline", str(walk), "--classifier", "gabp", "-o", str(tmp_path / "own.json")])
    evaluation = api.evaluate(walk, stages=api.Stages(baseline=tmp_path / "own.json"))
    assert evaluation.model == "own"
    assert evaluation["precision"] > 0.8


@pytest.mark.parametrize(
    ("stages", "model", "message"),
    [
        ({"fuse": True}, "yolo", "no grey frames"),
        ({"track": True}, "presence", "gives no boxes"),
        ({"baseline": "k-means"}, "yolo", "dbscan-svm"),
        ({"count_lines": [(1, 1, 1, 1)]}, "yolo", "two different points"),
        ({"frames": __file__}, "yolo", "Add --fuse"),
        ({"frames": __file__, "fuse": True}, "yolo", "video"),
    ],
)
def test_what_cannot_work_is_refused(still, stages, model, message):
    with pytest.raises(InputError, match=message):
        list(api.detect(still[0], model=model, stages=api.Stages(**stages)))
