import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from footfall.vision.results import Detection
from footfall.vision.tracking.zones import Polygon, Visit, ZoneCounter


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), min_size=3, max_size=7))
def test_a_polygon_holds_what_matplotlibs_does(corners):
    points = np.random.default_rng(0).uniform(0, 20, (200, 2))
    expected = Path(corners).contains_points(points)
    assert (Polygon(np.ravel(corners).tolist()).holds(*points.T) == expected).all()


def test_a_visit_outlasts_a_flicker_and_a_silence():
    zone, ended, occupancy = ZoneCounter((0, 0, 10, 0, 10, 10, 0, 10)), [], []
    inside, outside = (Detection(x, 4, 2, 2, 1.0, 7) for x in (4, 40))
    for t_ms, box in ((40, inside), (80, outside), (120, inside), (9000, inside), (9600, outside)):
        ended += zone.feed((t_ms - 40) * 1000, t_ms * 1000, [box])
        occupancy.append(zone.occupancy)
    assert (ended, occupancy) == ([Visit(0, 9_000_000)], [1, 1, 1, 1, 0])
