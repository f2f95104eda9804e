"""Hot pixels do no harm with no option, and the mask removes those that it is given."""

import numpy as np
import pytest

from benchmarks.streams import pixel_blocks, with_hot_pixels
from footfall import api
from footfall.events.arrays import Events, Size
from footfall.golden.front_end.chain import FrontEndModel, windows
from footfall.golden.front_end.hot_pixels import find_hot_pixels
from footfall.spec import encodings
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from tests.streams import FRONT_END, SENSOR, scattered, settings

GRID = Size(192, 144)


def frames(events, size, **options):
    front_end = FrontEnd(grid=GRID, **options)
    return np.array([w.frame for w in windows([events], front_end, Settings.of(front_end, size))])


@pytest.mark.parametrize("size", [Size(240, 180), Size(346, 260), Size(1280, 720)], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (2, 2)], ids=str)
@pytest.mark.parametrize("hz", [4000, 20_000])
def test_hot_pixels_are_blanked_and_cost_no_faint_event_from_the_first_window(size, shape, hz):
    faint = scattered(1, 3000, 119_000, size=size)
    clean = frames(faint, size)
    hot = frames(with_hot_pixels(faint, pixel_blocks(size, shape), hz), size)
    # A few get their first neighbour just before a window's end, or lie in a larger block.
    assert np.count_nonzero(hot > 3) <= 0.1 * 64 * len(hot)
    assert np.count_nonzero(hot * clean) >= 0.98 * np.count_nonzero(clean) > 100


@pytest.mark.parametrize("kind", sorted(encodings.KINDS))
def test_a_hot_cell_is_encoded_as_if_it_had_no_event(kind):
    size, encoding = Size(192, 144), encodings.KINDS[kind]()
    far = Events.of([0, 5, 10, 39_000], [50, 51, 50, 51], [50] * 4, [1] * 4)
    hot = with_hot_pixels(far, [(9, 9), (10, 9)], 3000)
    assert np.array_equal(
        frames(hot, size, encoding=encoding), frames(far, size, encoding=encoding)
    )


def test_the_limit_rises_with_what_a_real_edge_can_count_and_goes_with_the_filter():
    def limit(sensor=(346, 260), **overrides):
        return Settings.of(FrontEnd(grid=GRID), Size(*sensor), **overrides).hot_count

    assert (limit((128, 128)), limit(), limit((640, 480)), limit((1280, 720))) == (8, 8, 16, 32)
    assert (limit(window_us=10_000), limit(window_us=160_000), limit(correlation_us=16_000)) == (
        (8, 32, 32)
    )
    assert limit(neighbours=0) == limit(window_us=1_000_000) == 0


def test_the_frames_of_real_people_hardly_change(data):
    changed = total = 0
    for path in sorted((data / "real/pedro").glob("*.npz")):
        recording, front_end = api.open_recording(path), FrontEnd(grid=GRID)
        with_rule, without = (
            next(windows(recording.chunks(), front_end, how)).frame
            for how in (Settings.of(front_end, recording.size, hot_count=n) for n in (None, 0))
        )
        changed, total = changed + (with_rule != without).sum(), total + np.count_nonzero(without)
    assert changed < 0.002 * total


def test_faint_people_are_still_found(data):
    clean, hot = (
        api.evaluate(data / f"faults/scenes/{name}.npz", resamples=0).scores.figures
        for name in ("faint", "faint_hot_pixels")
    )
    assert all(abs(hot[name] - clean[name]) <= 0.02 for name in ("ap50", "recall"))


def test_hot_pixels_stand_out_from_their_neighbours_and_are_masked():
    events = scattered(6, count=9000, span_us=900_000)
    events.x[::20], events.y[::20] = 4, 7
    events.x[1::30], events.y[1::30] = 5, 7
    events.x[2::50], events.y[2::50] = 30, 21
    hot = find_hot_pixels([events[:100], events[100:]], SENSOR)
    assert hot == ((4, 7), (5, 7), (30, 21))
    how = settings(hot_pixels=hot, neighbours=0, refractory_us=0)
    cool = [(x, y) not in hot for x, y in zip(events.x, events.y, strict=True)]
    assert FrontEndModel(FRONT_END, how).verdicts(events).tolist() == cool
