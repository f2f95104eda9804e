"""From a box head's integers to boxes in sensor pixels, in integers throughout."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.golden.gains import apply_gains
from footfall.spec.graph import Values
from footfall.spec.heads import LOGIT_LIMIT, Box, BoxHead
from footfall.spec.view import PITCH_FRACTION_BITS, View


def find_boxes(
    outputs: Values | Sequence[Values], head: BoxHead, grid: Size, view: View, min_logit: int
) -> list[Box]:
    """The boxes in a network's `(channels, height, width)` output or outputs, by falling logit.

    The head's gains apply first. On the grid, lengths are in cells with its binary places:

    1. Logits saturate to 16 signed bits, and an anchor takes the first class with its largest. It
       is dropped if that is below `min_logit`.
    2. An edge is the anchor's centre minus or plus its signed distance, clipped to 0 and the grid's
       side. A box with `right <= left` or `bottom <= top` is dropped, and so suppresses nothing.
    3. NMS runs as `BoxHead` says. With `s` for `overlap_sixteenths`, two boxes overlap too much if
       `(16 + s) * intersection > s * (area + other area)`.

    Every box that NMS keeps is then given out. Along each of the sensor's axes, which are the
    grid's swapped under `transpose`:

    4. An edge is `edge * pitch` pixels, rounded half up.
    5. `low = min(low, side - 1)` and `high = max(min(high, side), low + 1)`, where `side` is the
       region's. A box therefore lies in the region and has at least one pixel.
    6. The length is `high - low`. The start is the region's plus `low`, or plus `side - high` if
       the axis is mirrored.
    """
    one = 1 << head.fraction_bits
    scales = zip(
        [outputs] if isinstance(outputs, np.ndarray) else outputs, head.strides, strict=False
    )
    found = np.concatenate(
        [
            _candidates(
                apply_gains(output, head, number * len(output)),
                head.split,
                len(head.classes),
                stride * one // head.split,
                grid.width * one,
                grid.height * one,
                min_logit,
            )
            for number, (output, stride) in enumerate(scales)
        ]
    )
    if not len(found):
        return []
    pitch_x, pitch_y = view.pitch(grid)
    shift = head.fraction_bits + PITCH_FRACTION_BITS
    roi = view.roi
    boxes = []
    for left, top, right, bottom, logit, class_index in _suppress(
        found, head.overlap_sixteenths, head.max_boxes
    ).tolist():
        if view.transpose:
            left, top, right, bottom = top, left, bottom, right
        x, w = _span(left * pitch_x, right * pitch_x, shift, roi.width, view.mirror_x)
        y, h = _span(top * pitch_y, bottom * pitch_y, shift, roi.height, view.mirror_y)
        boxes.append(Box(roi.x + x, roi.y + y, w, h, logit, class_index))
    return boxes


def _span(low: int, high: int, shift: int, side: int, mirror: bool) -> tuple[int, int]:
    """The start and length in the region of two edges with `shift` binary places."""
    half = 1 << (shift - 1)
    low = min((low + half) >> shift, side - 1)
    high = max(min((high + half) >> shift, side), low + 1)
    return side - high if mirror else low, high - low


@njit(cache=True, nogil=True)
def _candidates(
    output: Values, split: int, classes: int, spacing: int, width: int, height: int, min_logit: int
) -> NDArray[np.int64]:
    """Rows of left, top, right, bottom, logit and class, in the order of the output."""
    found = np.empty((output.size // (classes + 4), 6), np.int64)
    count = 0
    for row in range(output.shape[1]):
        for column in range(output.shape[2]):
            for anchor in range(split * split):
                first = (classes + 4) * anchor
                logit, best = -LOGIT_LIMIT, 0
                for index in range(classes):
                    value = min(output[first + index, row, column], LOGIT_LIMIT - 1)
                    if value > logit:
                        logit, best = value, index
                if logit < min_logit:
                    continue
                x = (column * split + anchor % split) * spacing + spacing // 2
                y = (row * split + anchor // split) * spacing + spacing // 2
                box, distances = found[count], output[first + classes :, row, column]
                box[0] = min(max(x - distances[0], 0), width)
                box[1] = min(max(y - distances[1], 0), height)
                box[2] = min(max(x + distances[2], 0), width)
                box[3] = min(max(y + distances[3], 0), height)
                box[4], box[5] = logit, best
                if box[2] > box[0] and box[3] > box[1]:
                    count += 1
    return found[:count]


@njit(cache=True, nogil=True)
def _suppress(found: NDArray[np.int64], sixteenths: int, max_boxes: int) -> NDArray[np.int64]:
    """Take the best box left and drop those that it overlaps: one pass a box, and no sort."""
    kept = np.empty((max_boxes, 6), np.int64)
    alive = np.ones(len(found), np.bool_)
    for count in range(max_boxes):
        best = -1
        for n in range(len(found)):
            if alive[n] and (best < 0 or found[n, 4] > found[best, 4]):
                best = n
        if best < 0:
            return kept[:count]
        alive[best] = False
        a = found[best]
        for field in range(6):
            kept[count, field] = a[field]
        for n in range(len(found)):
            b = found[n]
            across = max(min(a[2], b[2]) - max(a[0], b[0]), 0)
            down = max(min(a[3], b[3]) - max(a[1], b[1]), 0)
            areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
            if a[5] == b[5] and (16 + sixteenths) * across * down > sixteenths * areas:
                alive[n] = False
    return kept
