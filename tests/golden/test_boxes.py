from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import Size
from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.spec.heads import Box, BoxHead
from footfall.spec.view import Region, View

GRID = Size(64, 32)
SAME = View.of(GRID)
HEAD = BoxHead(logit_scale=0.1)


def output_of(*anchors):
    """Each anchor is its column and row among the anchors, its logit, and distances in cells."""
    output = np.zeros((20, 2, 4), np.int32)
    output[::5] = -100
    for x, y, logit, *distances in anchors:
        first = 5 * (y % 2 * 2 + x % 2)
        output[first : first + 5, y // 2, x // 2] = [logit, *(round(8 * d) for d in distances)]
    return output


def test_an_anchor_becomes_a_box():
    output = output_of((3, 1, 7, 5, 2, 3, 10))
    assert find_boxes(output, HEAD, GRID, SAME, 7) == [Box(23, 10, 8, 12, 7)]
    assert find_boxes(output, HEAD, GRID, SAME, 8) == []


def test_extremes_saturate_and_clip():
    output = output_of((0, 0, 2**31 - 1, 2**27, 0, 2**27, 2**27))
    assert find_boxes(output, HEAD, GRID, SAME, 0) == [Box(0, 4, 64, 28, 32767)]


def test_a_box_need_not_hold_its_anchor():
    output = output_of((3, 1, 7, -1, 5, 4, -2))
    assert find_boxes(output, HEAD, GRID, SAME, 0) == [Box(29, 7, 3, 3, 7)]


def test_an_empty_box_is_dropped_and_a_thin_one_keeps_a_pixel():
    output = output_of((0, 0, 9, 0, 3, -1, 3), (5, 0, 8, 0.125, 3, 0.125, 3))
    assert find_boxes(output, HEAD, GRID, SAME, 0) == [Box(44, 1, 1, 6, 8)]


def test_ties_go_by_row_column_and_anchor():
    output = output_of(*((x, y, 5, 1, 1, 1, 1) for x, y in [(0, 2), (2, 0), (0, 1), (1, 0)]))
    corners = [box[:2] for box in find_boxes(output, HEAD, GRID, SAME, 0)]
    assert corners == [(11, 3), (3, 11), (19, 3), (3, 19)]


@pytest.mark.parametrize(("bottom", "count"), [(4, 2), (4.125, 1)])
def test_an_overlap_must_be_above_the_limit(bottom, count):
    output = output_of((0, 0, 9, 4, 4, 12, 12), (1, 0, 8, 12, 4, 4, bottom))
    assert len(find_boxes(output, HEAD, GRID, SAME, 0)) == count


def iou(a, b):
    across = max(min(a.x + a.w, b.x + b.w) - max(a.x, b.x), 0)
    down = max(min(a.y + a.h, b.y + b.h) - max(a.y, b.y), 0)
    return Fraction(across * down, a.w * a.h + b.w * b.h - across * down)


@given(st.integers(0, 999), st.integers(0, 15), st.integers(1, 32))
def test_suppression_is_greedy(seed, sixteenths, max_boxes):
    output = 8 * np.random.default_rng(seed).integers(-2, 20, (20, 2, 4), np.int32)
    every = find_boxes(output, BoxHead(logit_scale=1, overlap_sixteenths=16), GRID, SAME, 20)
    kept = []
    for box in every:
        if all(iou(box, other) <= Fraction(sixteenths, 16) for other in kept):
            kept.append(box)
    head = BoxHead(logit_scale=1, overlap_sixteenths=sixteenths, max_boxes=max_boxes)
    assert find_boxes(output, head, GRID, SAME, 20) == kept[:max_boxes]
    assert [box.logit for box in every] == sorted((box.logit for box in every), reverse=True)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["none", "horizontal"])
def test_a_box_covers_the_pixels_that_map_into_its_cells(rotate, flip):
    view = View.of(Size(640, 480), roi=Region(30, 50, 500, 333), rotate=rotate, flip=flip)
    (box,) = find_boxes(output_of((3, 1, 7, 5, 2, 3, 10)), HEAD, GRID, view, 0)
    cells = [(23, 31), (10, 22)][:: -1 if view.transpose else 1]
    for axis, mirror in enumerate([view.mirror_x, view.mirror_y]):
        offsets = np.arange(view.roi[2 + axis])
        cell = (offsets[::-1] if mirror else offsets) * view.scale(GRID)[axis] >> 13
        inside = view.roi[axis] + offsets[(cells[axis][0] <= cell) & (cell < cells[axis][1])]
        assert abs(box[axis] - inside[0]) <= 1
        assert abs(box[axis] + box[2 + axis] - 1 - inside[-1]) <= 1


@given(st.integers(0, 999), st.integers(1, 2040), st.integers(1, 2040), st.integers(0, 3))
def test_boxes_stay_inside_the_region(seed, width, height, turns):
    view = View.of(Size(2048, 2048), roi=Region(8, 3, width, height), rotate=90 * turns)
    output = np.random.default_rng(seed).integers(-20, 300, (20, 2, 4), np.int32)
    boxes = find_boxes(output, HEAD, GRID, view, 0)
    assert boxes
    for box in boxes:
        assert 8 <= box.x < box.x + box.w <= 8 + width
        assert 3 <= box.y < box.y + box.h <= 3 + height


def test_presence_takes_the_largest_logit():
    output = np.array([[[-3, 4], [2, 0]]], np.int32)
    assert decide(output, 4) == (True, 4)
    assert decide(output, 5) == (False, 4)
    assert decide(output << 20, 0) == (True, 32767)
    assert decide(output - 99999, -32768) == (True, -32768)


def anchors(classes, rows, columns, *found):
    """An output with one anchor a position: each of `found` is a row, a column and its logits."""
    output = np.full((classes + 4, rows, columns), -99, np.int32)
    for row, column, *logits in found:
        output[:, row, column] = *logits, *[24 << 3] * 4
    return output


def test_an_anchor_takes_its_best_class_and_a_box_suppresses_only_its_own():
    head = BoxHead(logit_scale=1, split=1, classes=("a", "b", "c"))
    output = anchors(3, 2, 4, (0, 1, 1, 9, 2), (1, 1, 8, 7, 8), (1, 2, 0, 3, 5), (0, 0, 0, 6, 0))
    found = find_boxes(output, head, GRID, SAME, 0)
    assert [(box.logit, box.class_index) for box in found] == [(9, 1), (8, 0), (5, 2)]


def test_scales_meet_in_one_nms_each_with_its_own_stride_and_gains():
    head = BoxHead(logit_scale=1, split=1, stride=(16, 32), gains=(1,) * 5 + (3, 1, 1, 1, 1))
    fine, coarse = anchors(1, 2, 4, (0, 0, 5), (0, 3, 6)), anchors(1, 1, 2, (0, 0, 2), (0, 1, 2))
    extra = np.full((9, 1, 1), 99, np.int32)
    # On the right the fine scale wins a tie, and on the left the coarse one has the larger logit.
    assert find_boxes([fine, coarse, extra], head, GRID, SAME, 0) == [
        Box(32, 0, 32, 32, 6),
        Box(0, 0, 40, 32, 6),
    ]
