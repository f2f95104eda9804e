"""Each encoding on a few events, against values worked out by hand from its definition."""

import json
import math

import numpy as np
import pytest

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.golden.front_end.chain import windows
from footfall.spec import encodings as e
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings

GRID = Size(8, 8)


def frames(encoding, rows):
    """Rows of milliseconds, x, y and polarity, in windows of 40 ms with a cell a pixel."""
    front_end = FrontEnd(grid=GRID, encoding=encoding)
    ms, *rest = np.array(sorted(rows, key=lambda row: row[0])).T
    how = Settings.of(front_end, GRID, neighbours=0, refractory_us=0)
    found = [w.frame for w in windows([Events.of(np.rint(ms * 1000), *rest)], front_end, how)]
    assert all(frame.shape == front_end.frame[:3] and frame.dtype == np.uint8 for frame in found)
    return found


def burst(counts, p=1):
    """`counts[x]` events at column x of the top row."""
    return [(0, x, 0, p) for x, count in enumerate(counts) for _ in range(count)]


def test_log_count():
    (frame,) = frames(e.LogCount(), burst([0, 1, 2, 3, 4, 63, 64, 300]))
    assert frame[1, 0].tolist() == [0, 1, 2, 2, 3, 6, 7, 7]
    assert not frame[0].any()


def test_merged_polarities_add_and_saturate():
    merged, rows = e.LogCount(bits=4, polarities=False), burst([1, 130]) + burst([1, 130], p=0)
    for encoding in (merged, e.Stack((merged, e.LogCount()))):
        assert frames(encoding, rows)[0][0, 0, :2].tolist() == [2, 8]


def test_an_event_of_a_later_stride_is_timed_from_the_start_of_its_window():
    front_end = FrontEnd(grid=GRID, encoding=e.ActiveSurface(bits=2))
    how = Settings.of(front_end, GRID, neighbours=0, stride_us=10_000)
    found = windows([Events.of([0, 35_000], [0, 1], [0, 0], [1, 1])], front_end, how)
    assert [window.frame[1, 0, 1] for window in found] == [3, 2, 1, 0]


def test_frequency():
    (frame,) = frames(e.Frequency(bits=8), burst([0, 1, 2, 3, 20]))
    assert frame[1, 0, :5].tolist() == [0, 118, 194, 231, 255]


def test_surface_of_active_events():
    rows = [(0, 0, 0, 1), (4, 1, 0, 1), (16, 1, 0, 1), (39.99, 2, 0, 0)]
    (frame,) = frames(e.ActiveSurface(bits=8), rows)
    # 16 ms is 102.0 exactly, which the rounded-down scale puts just below.
    assert (frame[1, 0, 0], frame[1, 0, 1], frame[0, 0, 2]) == (0, 101, 254)


def test_leaky_integrate_and_fire():
    # After 30 ms a potential of 1 is 0.4, so a second event fires; after 38 ms at twice the leak
    # nothing is left. Four events at once fire twice.
    rows = [(0, 0, 0, 1), (30, 0, 0, 1), (0, 1, 0, 1), (1, 3, 0, 1), (39, 3, 0, 1)]
    rows += [(5, 2, 0, 1)] * 4
    (frame,) = frames(e.IntegrateAndFire(bits=8), rows)
    assert frame[1, 0, :4].tolist() == [118, 0, 194, 118]
    (frame,) = frames(e.IntegrateAndFire(bits=8, leak_us=25_000), rows)
    assert frame[1, 0, :4].tolist() == [0, 0, 194, 0]


def test_neighbourhood_suppression():
    # Column 1 stamps at 1 and 10 ms, but not at 2 ms; column 3 is out of column 1's reach.
    rows = [(0, 0, 0, 1), (0, 3, 0, 1), (1, 1, 0, 1), (2, 1, 0, 1), (10, 1, 0, 1), (11, 0, 1, 0)]
    (frame,) = frames(e.SuppressedSurface(radius=1), rows)
    assert frame[1, 0, :4].tolist() == [13, 15, 0, 15]
    assert frame[0, 1, 0] == 15


def test_voxel_bins():
    rows = [(0, 0, 0, 1)] * 4 + [(10, 1, 0, 1)] * 4 + [(20, 2, 0, 1)] * 4 + [(39.9, 3, 0, 1)] * 4
    (frame,) = frames(e.Voxels(polarities=False), rows)
    assert frame[:, 0, :4].tolist() == [[3, 2, 0, 0], [0, 2, 3, 0], [0, 0, 0, 3]]


def test_exponential_integration():
    rows = [(0, 0, 0, 1), (32, 0, 0, 1), (16, 1, 0, 0), (32, 1, 0, 0), (24, 1, 0, 1)]
    (frame,) = frames(e.Integral(bits=8, gain=100), rows)
    assert frame[:, 0, 0].tolist() == [0, round(100 * (math.exp(-2) + math.exp(-0.4)))]
    negative = math.exp(-1.2) + math.exp(-0.4) - math.exp(-0.8)
    assert frame[:, 0, 1].tolist() == [round(100 * negative), 0]


def test_gaussian_smoothing():
    part = e.Integral(bits=8, gain=256, sigma=1, decay_us=10_000_000)
    (frame,) = frames(part, [(0, 4, 4, 1)] * 4)
    expected = [round(1020 * math.exp(-d * d / 2) / (2 * math.pi)) for d in range(4)]
    assert frame[1, 4, 4:].tolist() == expected


def test_frame_blending():
    part = e.Integral(bits=8, gain=100, blend=0.25, decay_us=10_000_000)
    found = frames(part, [(0, 0, 0, 1), (79, 1, 0, 1), (119, 1, 0, 1)])
    assert [frame[1, 0, :2].tolist() for frame in found] == [[100, 0], [75, 25], [56, 44]]


def test_polarity_fusion():
    rows = burst([3, 2, 0, 1]) + burst([1, 1, 2, 1], p=0)
    (frame,) = frames(e.PolarityFusion(threshold=1), rows)
    assert frame[:, 0, :4].tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]


def test_density_normalisation():
    everywhere = [(0, x, y, 1) for x in range(8) for y in range(8)] * 2
    (frame,) = frames(e.Density(polarities=False), everywhere + burst([10, 5, 2]))
    assert frame[0, 0, :4].tolist() == [15, 7, 3, 0]


def test_a_stack_is_its_parts_in_order_and_survives_the_model_file():
    parts = (e.Voxels(bins=2), e.Frequency(polarities=False), e.Grey())
    rows = [(ms, ms % 8, ms % 3, ms % 2) for ms in range(40)]
    alone = np.concatenate([frames(part, rows)[0] for part in parts])
    assert np.array_equal(frames(e.Stack(parts), rows)[0], alone)
    front_end = FrontEnd(encoding=e.Stack(parts))
    assert FrontEnd.from_dict(json.loads(front_end.to_json())) == front_end


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "sparkle"}, "no encoding 'sparkle'"),
        ({"bits": 9}, "bits takes 1 to 8"),
        ({"kind": "voxels", "bins": 2.5}, "bins takes"),
        ([{"kind": "grey"}, {}], "must come last"),
    ],
)
def test_a_bad_encoding_is_named(table, message):
    with pytest.raises(InputError, match=message):
        e.encoding_from(table)
