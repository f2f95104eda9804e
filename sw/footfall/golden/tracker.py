"""Follow boxes from result to result, in integers throughout.

Each result takes three passes over the slots: predict, match, and update. A track is two pairs of
edges, each with a velocity, and both axes obey the same rules: no way is up.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from footfall.spec import tracker as spec
from footfall.spec.tracker import EDGE_BITS, GAIN_BITS, Constants, Phase, Track, Tracking
from footfall.spec.view import View

_AXIS_FIELDS = ("low", "high", "velocity", "spread", "centre_weight", "size_weight")
_SLOT_FIELDS = ("live", "confirmed", "still", "age", "missed", "confidence", "id", "kind")
SLOT = np.dtype([(name, "i8", 2) for name in _AXIS_FIELDS] + [(n, "i8") for n in _SLOT_FIELDS])
"""`age` counts the ticks with a box, and `missed` those since the last. `spread` widens the
tolerance while the place is in doubt."""

_LOT = np.dtype([(name, "i8") for name in ("price", "holder", "poor", "overlaps")])
"""A box at auction. `overlaps` counts the established tracks in which its centre lies."""

STRENGTH, KIND = 4, 5
"""The columns of a box after x, y, w and h."""

_MAX_MISSED = (1 << spec.KEEP_BITS) - 1
_SHORT_STEPS = np.array(spec.SHORT_STEPS)

Integers = NDArray[np.int64]
Slot = Any
"""A record of `SLOT`."""


class TrackerModel:
    """Takes one recording's results in order. `keep` is in ticks."""

    def __init__(self, tracking: Tracking, view: View, *, keep: int, min_confidence: int) -> None:
        self._tracking, self._registers = tracking, (keep, min_confidence)
        x, y, width, height = view.roi
        self._bounds = np.array([[x, x + width], [y, y + height]])
        self._slots = np.zeros(tracking.slots, SLOT)
        self._last_id = np.zeros(1, np.int64)
        self._now = 0

    def feed(self, boxes: ArrayLike, t_start_us: int, t_end_us: int) -> list[Track]:
        """The tracks to report, in the order of their slots. `boxes` come by falling logit."""
        now, before = t_end_us >> spec.CLOCK_BITS, self._now
        elapsed, self._now = min((now - before) % (1 << spec.TIME_BITS), _MAX_MISSED), now
        step = min(elapsed, (t_end_us - t_start_us >> spec.CLOCK_BITS) + 1, spec.MAX_STEP)
        rows = strengths(np.array(boxes, np.int64).reshape(-1, 6), *self._tracking.strength_gain)
        state = self._slots, self._last_id, self._bounds, self._tracking.constants
        return list(
            map(Track._make, advance(*state, rows, step, elapsed, *self._registers).tolist())
        )


@njit(cache=True, nogil=True)
def strengths(boxes: Integers, gain: int, shift: int) -> Integers:
    """The same rows, with each logit turned into a strength."""
    for box in boxes:
        box[STRENGTH] = min(max(box[STRENGTH] * gain >> shift, -128), 127)
    return boxes


@njit(cache=True, nogil=True)
def advance(
    slots: NDArray[Any],
    last_id: Integers,
    bounds: Integers,
    c: Constants,
    boxes: Integers,
    step: int,
    elapsed: int,
    keep: int,
    min_confidence: int,
) -> Integers:
    """One result, `elapsed` ticks after the last. Nobody moved in the silence before its `step`."""
    count = 0
    while count < min(len(boxes), c.slots) and boxes[count, STRENGTH] >= c.weak:
        count += 1
    boxes = boxes[:count]
    full = True
    for slot in slots:
        full &= slot["live"] != 0
    for slot in slots:
        if slot["live"]:
            # With no slot free, those who are long gone make room.
            limit = min(keep, c.tentative) if full or slot["age"] < c.mature else keep
            _predict(slot, bounds, c, step, elapsed - step, limit)
    lots = _auction(slots, boxes, c)
    own = np.full(len(slots), -1)
    for j, lot in enumerate(lots):
        if lot["holder"] >= 0:
            own[lot["holder"]] = j
    reported, count, unclaimed = np.empty((len(slots), 7), np.int64), 0, 0
    for i, slot in enumerate(slots):
        j, new = own[i], not slot["live"]
        if new:
            while unclaimed < len(boxes) and not _starts_track(
                boxes[unclaimed], lots[unclaimed], c
            ):
                unclaimed += 1
            if unclaimed == len(boxes):
                continue
            j, unclaimed = unclaimed, unclaimed + 1
            _clear(slot, boxes[j, KIND])
        _update(slot, boxes, lots, j, new, bounds, c, step)
        if slot["live"] and not slot["confirmed"] and slot["confidence"] >= c.sure:
            last_id[0] = (last_id[0] + 1) % (1 << spec.ID_BITS)
            slot["confirmed"], slot["id"] = 1, last_id[0]
        if slot["live"] and slot["confirmed"] and slot["confidence"] >= min_confidence:
            row, count = reported[count], count + 1
            for axis in range(2):
                row[axis] = _rounded(slot["low"][axis], EDGE_BITS)
                row[2 + axis] = _rounded(slot["high"][axis], EDGE_BITS) - row[axis]
            row[4], row[5], row[6] = slot["confidence"], slot["id"], slot["kind"]
    return reported[:count]


@njit(cache=True, nogil=True)
def _predict(
    slot: Slot, bounds: Integers, c: Constants, step: int, silence: int, limit: int
) -> None:
    """Move the track on, and weigh its errors by its size and by the doubt about its place."""
    slot["missed"] = min(slot["missed"] + silence, _MAX_MISSED)
    slot["live"] = slot["missed"] <= limit
    sizes = _size(slot, 0), _size(slot, 1)
    speed = abs(slot["velocity"][0]) + abs(slot["velocity"][1])
    slot["still"] = slot["age"] >= c.mature and speed < (sizes[0] + sizes[1]) >> c.still_shift
    for axis in range(2):
        if slot["still"] and slot["missed"]:
            slot["velocity"][axis] = 0
        move = _rounded(slot["velocity"][axis] * step, 8)
        _shift_edges(slot, axis, move, move, bounds)
        base = (sizes[axis] * c.along_16 + sizes[1 - axis] * c.across_16 >> 4) + spec.MIN_TOLERANCE
        spread = slot["spread"][axis]
        if slot["age"] == 0:
            spread = base * c.first_spread_16 >> 4
        elif slot["missed"]:
            spread += abs(move) * c.coasting_spread_16 >> 4
        slot["spread"][axis] = spread = min(spread, 0xFFFF)
        slot["centre_weight"][axis] = (1 << spec.WEIGHT_BITS) // (base + spread >> 2)
        slot["size_weight"][axis] = c.size_numerator // (base + (spread >> 2) >> 2)


@njit(cache=True, nogil=True)
def _auction(slots: NDArray[Any], boxes: Integers, c: Constants) -> NDArray[Any]:
    """Bertsekas's auction, which comes within `least_bid` a track of the best assignment.

    Slots without a box bid in turn, until all are content or the time is up. A bid raises the price
    of the best box by its lead over the second best, and ousts the holder. Weak boxes start dear.
    """
    lots = np.zeros(len(boxes), _LOT)
    for j, lot in enumerate(lots):
        lot["holder"], lot["price"] = -1, max(c.strong - boxes[j, STRENGTH], 0) * c.weak_cost
    bidding = np.zeros(len(slots), np.bool_)
    for i, slot in enumerate(slots):
        bidding[i] = slot["live"] and len(boxes) > 0
    spent, turn = 0, -1
    while bidding.any() and spent + len(boxes) + spec.SCAN_OVERHEAD < c.bid_budget:
        turn, spent = turn + 1, spent + 1
        i = turn % len(slots)
        if not bidding[i]:
            continue
        slot, bidding[i], spent = slots[i], False, spent + len(boxes) + spec.SCAN_OVERHEAD
        mature = slot["age"] >= c.mature
        worth = c.max_cost - c.immature_cost * (not mature) - c.missed_cost * (slot["missed"] > 0)
        best, best_value, second_value, best_cost = -1, 0, 0, 0
        for j, box in enumerate(boxes):
            cost, inside = 0, turn == i and mature and slot["missed"] <= c.recent
            for axis in range(2):
                centre, size = _errors(slot, box, axis)
                cost += (abs(centre) >> 2) * slot["centre_weight"][axis] >> 9
                cost += (abs(size) >> 2) * slot["size_weight"][axis] >> 9
                inside &= abs(centre) < _size(slot, axis)
            if box[KIND] != slot["kind"]:
                continue
            lots[j]["overlaps"] += inside
            value = worth - cost - lots[j]["price"]
            if value > best_value:
                best, best_value, second_value, best_cost = j, value, best_value, cost
            else:
                second_value = max(second_value, value)
        if best >= 0:
            lot = lots[best]
            if lot["holder"] >= 0:
                bidding[lot["holder"]] = True
            lot["price"] += best_value - second_value + c.least_bid
            lot["holder"], lot["poor"] = i, best_cost > c.poor_cost
    return lots


@njit(cache=True, nogil=True)
def _starts_track(box: Integers, lot: Any, c: Constants) -> bool:
    """A spare box on someone who has a track is most often a part of them."""
    return lot["holder"] < 0 and box[STRENGTH] >= (
        c.overlapped_birth if lot["overlaps"] else c.birth
    )


@njit(cache=True, nogil=True)
def _clear(slot: Slot, kind: int) -> None:
    for axis in range(2):
        slot["low"][axis] = slot["high"][axis] = slot["velocity"][axis] = slot["spread"][axis] = 0
    slot["confirmed"] = slot["still"] = slot["age"] = slot["missed"] = slot["confidence"] = 0
    slot["live"], slot["kind"] = 1, kind


@njit(cache=True, nogil=True)
def _update(
    slot: Slot,
    boxes: Integers,
    lots: NDArray[Any],
    j: int,
    new: bool,
    bounds: Integers,
    c: Constants,
    step: int,
) -> None:
    """An alpha-beta filter towards box `j`, if there is one, with gains by `Phase`."""
    halvings = 0 if new else int(np.count_nonzero(step < _SHORT_STEPS))
    if j < 0:
        gain = 0 if slot["still"] else c.fade_gain >> halvings
        slot["confidence"] += _scaled(spec.FADED - slot["confidence"], gain)
        slot["missed"] = min(slot["missed"] + step, _MAX_MISSED)
        return
    box, lot, sizes = boxes[j], lots[j], (_size(slot, 0), _size(slot, 1))
    for axis in range(2):
        centre, size = _errors(slot, box, axis)
        margin = box[2 + axis] >> 4
        at_low = box[axis] - margin <= bounds[axis, 0]
        at_high = box[axis] + box[2 + axis] + margin >= bounds[axis, 1]
        phase = Phase.POOR if lot["poor"] else Phase.STEADY
        phase = Phase.SHARED if lot["overlaps"] > 1 else phase
        phase = Phase.CLIPPED if at_low or at_high else phase
        phase = Phase.RECOVERED if slot["missed"] > c.recent else phase
        phase = Phase.NEW if new else Phase.YOUNG if slot["age"] < c.young else phase
        gains = c.gains[phase.value]
        # An edge that the frame has cut off says nothing of the speed.
        motion = 0 if at_low and at_high else centre + size * (int(at_low) - int(at_high))
        is_long = 2 * sizes[axis] > 3 * sizes[1 - axis]
        velocity = slot["velocity"][axis] + _scaled(motion, gains[2 + is_long] >> halvings)
        slot["velocity"][axis] = min(max(velocity, -0x8000), 0x7FFF)
        centre, size = _scaled(centre, gains[0] >> halvings), _scaled(size, gains[1] >> halvings)
        _shift_edges(slot, axis, centre - size >> 1, centre + size >> 1, bounds)
        slot["spread"][axis] -= _scaled(slot["spread"][axis], c.spread_gain >> halvings)
    bonus = -c.first_doubt if new else c.mature_boost * (slot["age"] >= c.mature)
    target = (box[STRENGTH] << spec.CONFIDENCE_BITS - spec.STRENGTH_BITS) + bonus
    gain = 1 << GAIN_BITS if new else c.confidence_gain >> halvings
    slot["confidence"] += _scaled(target - slot["confidence"], gain)
    slot["age"], slot["missed"] = 0 if new else min(slot["age"] + step, spec.MAX_AGE), 0


@njit(cache=True, nogil=True)
def _errors(slot: Slot, box: Integers, axis: int) -> tuple[int, int]:
    """How far the box's two edges together lie from the track's, and how much larger it is."""
    edges = (2 * box[axis] + box[2 + axis] << EDGE_BITS) - slot["low"][axis] - slot["high"][axis]
    return edges, (box[2 + axis] << EDGE_BITS) - _size(slot, axis)


@njit(cache=True, nogil=True)
def _shift_edges(slot: Slot, axis: int, low: int, high: int, bounds: Integers) -> None:
    """Edges stay in the region, so a track that leaves it shrinks, and ends below one pixel."""
    first, last = bounds[axis, 0] << EDGE_BITS, bounds[axis, 1] << EDGE_BITS
    slot["low"][axis] = min(max(slot["low"][axis] + low, first), last)
    slot["high"][axis] = min(max(slot["high"][axis] + high, first), last)
    slot["live"] &= _size(slot, axis) >= 1 << EDGE_BITS


@njit(cache=True, nogil=True)
def _size(slot: Slot, axis: int) -> int:
    return slot["high"][axis] - slot["low"][axis]


@njit(cache=True, nogil=True)
def _scaled(value: int, gain: int) -> int:
    return _rounded(value * gain, GAIN_BITS)


@njit(cache=True, nogil=True)
def _rounded(value: int, bits: int) -> int:
    return value + (1 << bits - 1) >> bits
