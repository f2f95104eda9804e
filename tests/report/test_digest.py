import numpy as np
import pytest

from footfall.report import digest
from footfall.report.digest import Gallery, Moment, Reason, Timeline


@pytest.mark.parametrize("windows", [1, 200, 201, 5003])
def test_a_timeline_is_bounded_and_the_player_holds_each_points_highest(windows):
    gallery, values = Gallery(), np.random.default_rng(0).permutation(windows)
    timeline = Timeline(gallery, "value")
    for n, value in enumerate(values):
        timeline.add(Moment(n, {}, lambda: "png"), 40 * n, value)
    points, peaks = timeline.finish()
    assert len(points["first"]) <= digest.MAX_POINTS and peaks == {"value": values.argmax()}
    highest = np.maximum.reduceat(values, points["first"]).tolist()
    assert points["value"] == highest == values[points["window"]].tolist()
    assert [frame["window"] for frame in gallery.frames()] == points["window"]
    assert points["t_us"] == [40 * first for first in points["first"]]


@pytest.mark.parametrize("size", [10, 30_000])
def test_a_gallery_is_bounded_spans_the_run_and_holds_every_crossing(size):
    gallery, png, made, crossings = Gallery(), "x" * size, [], range(77, 100_000, 999)
    for n in range(100_000):
        moment = Moment(n, {}, lambda: made.append(1) or png)
        gallery.offer_clip(moment)
        if n in crossings:
            gallery.keep(moment, Reason.CROSSING)
    held = [frame["window"] for frame in gallery.frames() if "png" in frame]
    assert len(held) <= min(digest.MAX_FRAMES, digest.MAX_PICTURE_BYTES / size)
    assert {*crossings, *range(25)} <= set(held)
    assert max(set(held) - set(crossings)) > 50_000
    assert len(made) < 10 * len(held)


def test_a_crossing_keeps_its_boxes_where_its_picture_has_no_room():
    gallery = Gallery()
    for n in range(30):
        gallery.keep(Moment(n, {"boxes": n}, lambda: "x" * 10**6), Reason.CROSSING, -n)
    assert [(f["boxes"], "png" in f) for f in gallery.frames()] == [(n, n < 8) for n in range(30)]
