"""From the jumps in a recording's time, which events are wild and where its clock restarts.

A *run* is a stretch of events with no jump in it. The runs are explained with as few restarts as
possible, and then with as few wild events as possible. docs/recordings.md gives the rules.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.errors import InputError

JUMP_US = 5_000
"""An event further than this from the latest time of its run, either way, starts a new run."""

RESTART_US = 100_000
"""Time that falls further than this and stays there is a clock that restarted."""

LOOKAHEAD_EVENTS = 1 << 18
"""The longest burst that is mended at the very start, or if it is late by at most `RESTART_US`."""

LIMIT_US = 1 << 60

_RANGED = "txyp"
RUN = np.dtype(
    [("start", "i8"), ("first", "i8"), ("min_t", "i8"), ("max_t", "i8")]
    + [(f"{end}_{name}", "i4") for name in "xyp" for end in ("min", "max")]
)
_WILD_COST, _FALL_COST = 4, 1 << 42
_SEARCH_STEPS = 1 << 27
_MAX_FALLS = 1 << 20
_CALM = 32
"""A run of this many events, or this many runs without a fall, are no random times."""

Ints = NDArray[np.int64]


def find_runs(blocks: Iterable[Events], before: NDArray[np.void]) -> tuple[NDArray[np.void], int]:
    """The runs of `blocks`, which follow the run `before` if there is one, and the events' number.

    A run's `start` counts from the first event of `blocks`.
    """
    pieces, is_new = [before], [np.ones(len(before), np.bool_)]
    latest = int(before["max_t"][0]) if len(before) else -4 * LIMIT_US
    count = falls = 0
    for block in filter(len, blocks):
        jumps = np.empty(len(block), np.int8)
        latest = _mark_jumps(block.t, latest, jumps)
        starts = np.concatenate([[0], 1 + np.flatnonzero(jumps[1:])])
        piece = np.empty(len(starts), RUN)
        piece["start"], piece["first"] = count + starts, block.t[starts]
        for name in _RANGED:
            piece[f"min_{name}"] = np.minimum.reduceat(getattr(block, name), starts)
            piece[f"max_{name}"] = np.maximum.reduceat(getattr(block, name), starts)
        pieces.append(piece)
        is_new.append(jumps[starts] != 0)
        count, falls = count + len(block), falls + int(np.count_nonzero(jumps < 0))
        if falls > _MAX_FALLS:
            raise unsorted()
    return merge_runs(np.concatenate(pieces), np.flatnonzero(np.concatenate(is_new))), count


def merge_runs(runs: NDArray[np.void], firsts: NDArray[np.intp]) -> NDArray[np.void]:
    """One run for each group of `runs` that begins at an index of `firsts`."""
    merged = runs[firsts]
    for name in _RANGED:
        merged[f"min_{name}"] = np.minimum.reduceat(runs[f"min_{name}"], firsts)
        merged[f"max_{name}"] = np.maximum.reduceat(runs[f"max_{name}"], firsts)
    return merged


def unsorted(how: str = "") -> InputError:
    return InputError(
        f"the events are unsorted: they are not in order of time{how}. Sort them by time, or "
        "split the file if it joins several recordings. If the wrong column was taken for time, "
        "name the columns with --columns."
    )


@dataclass(frozen=True)
class Repair:
    """What to do to the times: from each row's first event on, add its shift and clip to its range.

    `offset_us` is the shift after the last restart, and `latest_us` the last trusted time as
    recorded. `ends_wild` says that the last events are wild.
    """

    rows: Ints
    wild_times: int
    restarts: int
    offset_us: int
    latest_us: int
    ends_wild: bool

    def apply(self, t: Ints, start: int) -> Ints:
        """The right times of the events from number `start` on."""
        starts = self.rows[:, 0]
        first, last = starts.searchsorted([start, start + len(t) - 1], "right") - 1
        edges = np.concatenate([[0], starts[first + 1 : last + 1] - start, [len(t)]])
        rows = self.rows[first : last + 1, 1:]
        shift, low, high = (rows if first == last else rows.repeat(np.diff(edges), axis=0)).T
        return np.clip(t + shift, low, high)


def plan_repair(
    runs: NDArray[np.void], count: int, offset_us: int = 0, *, may_end_wild: bool = True
) -> Repair:
    """The repair of `count` events. A first run with a negative `start` has already been passed on.

    Raises `InputError` if the events are sorted by something other than time, or by nothing.
    """
    start = np.append(runs["start"], count)
    first, latest = np.ascontiguousarray(runs["first"]), np.ascontiguousarray(runs["max_t"])
    kept = _trusted_runs(start, first, latest, may_end_wild)
    if start[kept[0]] > LOOKAHEAD_EVENTS:
        raise InputError(
            f"the times of the first {start[kept[0]]:,} events do not fit those after them. "
            "Either they are wrong or the clock restarted. Cut them off, or mend their times."
        )
    total, wild, crushed, restarts = count - start[0], 0, 0, 0
    rows: list[tuple[int, ...]] = [(int(start[0]), offset_us, -4 * LIMIT_US, 4 * LIMIT_US)]
    falls, clock_us = [], -4 * LIMIT_US
    befores, afters = np.append(-1, kept), np.append(kept, len(runs))
    fell = np.concatenate([[False], first[1:] < latest[:-1], [False]])
    changes = (afters > befores + 1) | fell[afters]
    if changes.sum() > max(100, total // 20):
        raise unsorted()
    for before, after in zip(befores[changes].tolist(), afters[changes].tolist(), strict=True):
        if before >= 0:
            clock_us = max(clock_us, int(latest[before]) + offset_us)
        if after > before + 1:
            events = int(start[after] - start[before + 1])
            in_order = not fell[before + 2 : after].any()
            shift, low, high = _place(first, latest, before, after, in_order)
            rows.append((start[before + 1], *(offset_us + v for v in (shift, low, high))))
            wild, crushed = wild + events, crushed + events * (low == high)
        else:
            falls.append(after)
            if int(runs["min_t"][after]) + offset_us < clock_us - RESTART_US:
                offset_us = min(clock_us - int(first[after]), 2 * LIMIT_US)
                restarts += 1
        rows.append((start[after], offset_us, -4 * LIMIT_US, 4 * LIMIT_US))
    if 2 * crushed > total > 16:
        raise unsorted()
    _refuse_shuffled_parts(first, latest)
    if falls:
        _refuse_other_orders(merge_runs(runs[kept], kept.searchsorted([kept[0], *falls])), count)
    ends_wild = bool(kept[-1] < len(runs) - 1)
    table = np.array(rows, np.int64)
    return Repair(table, wild, restarts, offset_us, int(latest[kept[-1]]), ends_wild)


def _place(first: Ints, latest: Ints, before: int, after: int, in_order: bool) -> tuple[int, ...]:
    """The shift and range for a burst: it keeps its own spacing if that fills the hole it left."""
    span = int(latest[after - 1] - first[before + 1])
    keeps_spacing = in_order and span > JUMP_US and after < len(first)
    if before < 0:
        end = int(first[after])
        return end - int(latest[after - 1]), end - span * keeps_spacing, end
    begin = end = int(latest[before])
    if keeps_spacing and span <= first[after] - begin + JUMP_US:
        end = max(begin, int(first[after]))
    return begin - int(first[before + 1]), begin, end


def _refuse_shuffled_parts(first: Ints, latest: Ints) -> None:
    """Runs that would follow one another in another order are parts that were joined wrongly."""
    order = np.argsort(first, kind="stable")
    gaps, long = first[order[1:]] - latest[order[:-1]], (latest - first)[order] > JUMP_US
    misplaced = (gaps <= JUMP_US // 5) & (order[1:] < order[:-1]) & long[1:] & long[:-1]
    if misplaced.any() and (gaps >= 0).all():
        raise unsorted(", but in parts that are shuffled")


def _refuse_other_orders(parts: NDArray[np.void], count: int) -> None:
    """Time falls between `parts`. Refuse where it is the order of the events that does that."""
    events = np.diff(parts["start"], append=count)
    spans, drops = parts["max_t"] - parts["first"], parts["max_t"][:-1] - parts["first"][1:]
    for name, key in (("p", "polarity"), ("x", "x"), ("y", "y")):
        low, high = parts[f"min_{name}"], parts[f"max_{name}"]
        gaps = np.maximum(low[1:] - high[:-1], low[:-1] - high[1:])
        single = (low == high)[1:] & (low == high)[:-1]
        if ((gaps > 0) & (single | (gaps < 3)) & (np.minimum(events[1:], events[:-1]) >= 8)).any():
            raise unsorted(f", but seem sorted by {key}")
    # A clock restarts from its origin. These falls only go over the last stretch again.
    repeats = drops[(drops <= RESTART_US) | (np.diff(parts["first"]) > JUMP_US)]
    if len(repeats) >= 2 and 3 * repeats.sum() > spans.sum():
        raise unsorted()
    if len(drops) > 8 and np.median(events) < 4096:
        raise unsorted()
    # A clock that restarts by chance does not stop again at the very same time.
    together = max(np.ptp(parts["first"]), np.ptp(parts["max_t"])) <= spans.max() // 100
    if together and events.max() > events.min() * (1.5 if len(parts) < 4 else 1):
        raise unsorted(f", but in {len(parts)} parts that cover the same time")


@njit(cache=True, nogil=True)
def _mark_jumps(t: Ints, latest: int, jumps: NDArray[np.int8]) -> int:
    """Mark each rise with 1 and each fall with -1, and return the latest time of the last run."""
    for i in range(len(t)):
        jumps[i] = int(t[i] > latest + JUMP_US) - int(t[i] < latest - JUMP_US)
        latest = t[i] if jumps[i] else max(latest, t[i])
    return latest


@njit(cache=True, nogil=True)
def _trusted_runs(start: Ints, first: Ints, latest: Ints, may_end_wild: bool) -> Ints:
    """The cheapest chain of runs. A wild event costs `_WILD_COST`, and a fall that stays far more.

    A brief run that lies far from both its neighbours is poor evidence, or else the chain would
    pick its way through random times. To trust it saves little, and to resume at it costs more.
    """
    n = len(first)
    falls, lasting, fall_at = (
        np.zeros(n, np.int64),
        np.zeros(n + 1, np.int64),
        np.empty(n, np.int64),
    )
    for k in range(n):
        lasting[k + 1] = lasting[k] + (latest[k] - first[k] > JUMP_US)
        if k:
            fall_at[falls[k - 1]] = k
            falls[k] = falls[k - 1] + (first[k] < latest[k - 1])
    runs = start, first, latest, falls, lasting
    depth = max(64, _SEARCH_STEPS // max(falls[-1], 1))
    cost, back = np.zeros(n, np.int64), np.arange(n) - 1
    calm = 0
    for k in range(1, n):
        if start[k] - start[k - 1] >= _CALM or falls[k - 1] == falls[max(k - 1 - _CALM, 0)]:
            calm = k - 1
        left_far = k + 1 < n and abs(first[k + 1] - latest[k]) > RESTART_US
        doubt = (start[k + 1] - start[k]) * (left_far and lasting[k + 1] == lasting[k])
        cost[k] = cost[k - 1] + _FALL_COST * (falls[k] - falls[k - 1])
        cost[k] += (_WILD_COST - 1) * doubt * (first[k] - latest[k - 1] > RESTART_US)
        if not falls[k]:
            continue
        total = _WILD_COST * (start[k] + 3 * doubt) + 1
        if start[0] == 0 and total < cost[k] and _starts_wild(runs, k, depth):
            cost[k], back[k] = total, -1
        # A long burst ends just after its last fall. It began with one of the last falls or, if
        # it is too long to search through, where time was last calm.
        settles = falls[k] == falls[-1] or start[fall_at[falls[k]]] > start[k] + 32
        near = min(k - 1, depth if settles and falls[k] > falls[max(k - 8, 0)] else 16)
        recent = near + min(64, falls[k])
        for step in range(recent + (min(calm + 1, _CALM) if near == depth else 0)):
            if step < near:
                i = k - 2 - step
            elif step < recent:
                i = fall_at[falls[k] - 1 - step + near] - 1
            else:
                i = calm - step + recent
            events = start[k] - start[i + 1]
            far = first[k] - latest[i] > RESTART_US + JUMP_US * events
            total = cost[i] + _WILD_COST * (events + 3 * doubt * far)
            if events and total < cost[k] and _is_burst(runs, i, k):
                cost[k], back[k] = total, i
    last, best = n - 1, cost[-1]
    for i in range(n - 1 if may_end_wild else 0):
        total = cost[i] + _WILD_COST * (start[n] - start[i + 1])
        if total < best and _is_scattered(runs, i + 1, n, falls[-1] - falls[i]):
            last, best = i, total
    kept, count = np.empty(n, np.int64), 0
    while last >= 0:
        count += 1
        kept[n - count], last = last, back[last]
    return kept[n - count :]


_Runs = tuple[Ints, Ints, Ints, Ints, Ints]
"""Each run's start, first and latest time, and the counts so far of falls and of lasting runs."""


@njit(cache=True, nogil=True)
def _is_scattered(runs: _Runs, begin: int, end: int, falls: int) -> bool:
    """Whether these runs are as brief, and fall as often, as random times."""
    start, _, _, _, lasting = runs
    if start[end] - start[begin] <= 4 * falls:
        return True
    return bool(falls >= 2 and end - begin <= 4 * falls and lasting[end] == lasting[begin])


@njit(cache=True, nogil=True)
def _starts_wild(runs: _Runs, k: int, depth: int) -> bool:
    """Whether everything before run `k` can be a late burst."""
    start, first, latest, falls, _ = runs
    if start[k] > start[-1] - start[k]:
        return False
    for later in range(k + 1, min(k + depth, len(first)) if falls[k] > falls[k - 1] else 0):
        if first[later] >= latest[k - 1] - JUMP_US:
            # If time jumps back to the first events, it is those after them that are wild.
            if _cancel(first[k] - latest[k - 1], first[later] - latest[later - 1]):
                return False
            break
    if _is_scattered(runs, 0, k, falls[k]):
        return True
    # A clock that restarts from zero leaves no room for the burst before it.
    brief = start[k] <= min(LOOKAHEAD_EVENTS, start[-1] // 100)
    fits = latest[k - 1] - first[0] <= first[k] + JUMP_US or brief
    return bool(fits and first[0] > first[k] + JUMP_US and falls[k] == 1 > falls[k - 1])


@njit(cache=True, nogil=True)
def _cancel(out_us: int, back_us: int) -> bool:
    return abs(out_us + back_us) <= max(JUMP_US, abs(out_us) // 10)


@njit(cache=True, nogil=True)
def _is_burst(runs: _Runs, i: int, k: int) -> bool:
    """Whether the runs between `i` and `k` can be a burst, after which time resumes."""
    start, first, latest, falls, _ = runs
    events, hole_us = start[k] - start[i + 1], first[k] - latest[i]
    out_us, back_us = first[i + 1] - latest[i], first[k] - latest[k - 1]
    if hole_us < -JUMP_US or falls[k] == falls[i]:
        return False
    if 0 < out_us <= RESTART_US and events > LOOKAHEAD_EVENTS:
        return False
    if _is_scattered(runs, i + 1, k, falls[k] - falls[i]):
        return True
    if (out_us > 0) == (back_us > 0):
        return False
    if out_us > 0:
        apart = first[i + 1] > first[k] and 2 * out_us >= -back_us
    else:
        apart = latest[k - 1] < latest[i] and 2 * back_us >= -out_us
    fits = latest[k - 1] - first[i + 1] <= hole_us + JUMP_US
    return (_cancel(out_us, back_us) or apart) and (fits or 2 * events <= start[-1] - start[0])
