import pytest

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.lines import FORGET_AFTER, Line
from footfall.spec.view import View
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.counting import LineCounter, count_crossings

DOWN = Line(100, 50, 100, 150)


def counted(path, line=DOWN, ids=None):
    """The counts after a person 50 pixels tall has been centred at each point."""
    results = [
        Result("a", n, n + 1, (Detection(x - 10, y - 25, 20, 50, 1, ids[n] if ids else 1),))
        for n, (x, y) in enumerate(path)
    ]
    return list(count_crossings(results, [line]))[-1].crossings[0]


def test_each_direction_is_counted():
    assert counted([(80, 99), (120, 99)]) == (1, 0)
    assert counted([(80, 99), (120, 99), (80, 99), (120, 99)]) == (2, 1)
    assert counted([(80, 99), (120, 99)], Line(100, 150, 100, 50)) == (0, 1)
    assert counted([(50, 120), (50, 80)], Line(0, 100, 99, 100)) == (1, 0)


def test_lingering_on_the_line_counts_once():
    assert counted([(80, 99), *[(98, 99), (102, 99)] * 5, (120, 99)]) == (1, 0)
    assert counted([(80, 99), (102, 99), (80, 99)]) == (0, 0)


def test_passing_an_end_does_not_count():
    assert counted([(80, 99), (80, 160), (120, 160), (120, 99)]) == (0, 0)


def test_two_people_on_two_sides_do_not_count():
    assert counted([(80, 99), (120, 99)], ids=[1, 2]) == (0, 0)


def test_a_point_is_no_line():
    with pytest.raises(InputError, match="two different points"):
        LineCounter(Line(1, 1, 1, 1))


@pytest.mark.parametrize(("y", "count"), [(49, 0), (50, 1), (150, 1), (151, 0)])
def test_a_line_includes_its_ends(y, count):
    assert counted([(80, y - 20), (120, y + 20)]) == (count, 0)
    assert counted([(120, y + 20), (80, y - 20)]) == (0, count)


@pytest.mark.parametrize(("x", "count"), [(104, 0), (105, 1)])
def test_a_person_must_be_a_tenth_of_their_size_clear(x, count):
    assert counted([(80, 99), (x, 99)]) == (count, 0)


@pytest.mark.parametrize(("missing", "count"), [(FORGET_AFTER - 1, 1), (FORGET_AFTER, 0)])
def test_a_track_that_is_long_missing_starts_afresh(missing, count):
    path = [(80, 99)] * (missing + 1) + [(120, 99)]
    assert counted(path, ids=[1, *[2] * missing, 1]) == (count, 0)


@pytest.mark.parametrize(
    ("line", "roi"),
    [
        ((640, 0, 640, 720), None),
        ((0, 0, 0, 260), None),
        ((0, 259, 346, 259), None),
        ((300, -100, 500, 20), None),
        ((170, 0, 170, 260), (0, 0, 150, 260)),
    ],
)
def test_a_line_that_nobody_can_cross_is_refused(line, roi):
    with pytest.raises(InputError, match="nobody can cross it"):
        Line.of(line, View.of(Size(346, 260), roi=roi))


def test_a_line_may_run_past_the_sensor():
    assert Line.of((170.4, -50, 170.4, 9000), View.of(Size(346, 260))) == (170, 0, 170, 2047)
