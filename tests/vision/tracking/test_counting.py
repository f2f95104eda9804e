import pytest

from footfall.events.errors import InputError
from footfall.vision.results import Detection, Result
from footfall.vision.tracking.counting import Line, LineCounter, count_crossings

DOWN = Line(100, 50, 100, 150)


def counted(path, line=DOWN, ids=None):
    """The counts after a person 50 pixels tall has been centred at each point."""
    results = [
        Result("a", n, n + 1, (Detection(x - 10, y - 25, 20, 50, 1, ids[n] if ids else 1),))
        for n, (x, y) in enumerate(path)
    ]
    return list(count_crossings(results, [line], 100))[-1].crossings[0]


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
        LineCounter(Line(1, 1, 1, 1), 100)
