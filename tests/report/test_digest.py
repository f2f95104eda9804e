import numpy as np
import pytest

from footfall.report import digest
from footfall.report.digest import Clips, Timeline


@pytest.mark.parametrize("windows", [1, 600, 601, 5003])
def test_a_timeline_is_bounded_and_holds_the_means(windows):
    timeline = Timeline("value")
    for n in range(windows):
        timeline.add(n / 25, n)
    points = timeline.to_dict()
    firsts = np.array(points["window"])
    assert len(firsts) <= digest.MAX_POINTS
    assert points["value"] == ((firsts + np.append(firsts[1:], windows) - 1) / 2).tolist()
    assert points["seconds"] == (firsts / 25).tolist()


@pytest.mark.parametrize("size", [10, 100_000])
def test_clips_are_bounded_and_span_the_run(size):
    clips, png, made = Clips(), "x" * size, []
    for n in range(100_000):
        clips.offer(n, lambda: made.append(1) or {"png": png})
    assert len(clips.frames) <= min(digest.MAX_PICTURES, digest.MAX_PICTURE_BYTES / size)
    assert [frame["window"] for frame in clips.frames[:25]] == [*range(25)]
    assert clips.frames[-1]["window"] > 50_000
    assert len(made) < 3000
