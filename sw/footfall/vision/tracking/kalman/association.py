"""All the tracks of a scene: weigh them against a window's boxes, update them, report them."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.vision.tracking.kalman import track as one
from footfall.vision.tracking.kalman import tuning
from footfall.vision.tracking.kalman.activity import Counts, blob, flow
from footfall.vision.tracking.kalman.filter import VX, VY, Floats, H, W, X, Y
from footfall.vision.tracking.kalman.track import (
    LIKENESS,
    SCORE,
    SEEN,
    STANDING,
    TRACK,
    Edges,
    Setup,
    Track,
)

Tracks = NDArray[Any]

Scene = tuple[Counts, Counts, int, float]
"""An earlier window's counts, this window's, a cell's pixels, and the seconds between the two."""


@njit(cache=True, nogil=True)
def compare(
    tracks: Tracks,
    boxes: Floats,
    turned: bool,
    scene: Scene,
    edges: Edges,
    dt: float,
    silence: float,
    setup: Setup,
) -> tuple[Floats, Floats]:
    """Move the tracks on, and give the boxes as sightings, and the log odds of each pairing."""
    sightings, count = np.zeros((len(boxes), 8)), 0
    for box in boxes:
        if box[4] >= tuning.LEAST_SCORE * setup.sure_score and box[2] > 0 and box[3] > 0:
            sighting, count = sightings[count], count + 1
            for axis in range(2):
                to = axis ^ turned
                sighting[X + to], sighting[W + to] = box[axis] + box[2 + axis] / 2, box[2 + axis]
            sighting[SCORE] = box[4]
            # From above, the box of someone who comes or goes stretches, and its flow misleads.
            if one.is_upright(sighting) or not one.cut_off(sighting, edges, 1):
                sighting[VX], sighting[VY], sighting[LIKENESS] = _velocity(scene, sighting)
    log_odds = np.zeros((len(tracks), count))
    for i, track in enumerate(tracks):
        if silence:
            one.coast(track, np.zeros(5), False, _leaving(track, edges), silence)
        one.advance(track, dt, setup)
        for j in range(count if _lives(track, edges, setup) else 0):
            reach = 3 * one.height(track.mean) + abs(track.seen_at[0] - track.mean[X])
            if abs(sightings[j, X] - track.mean[X]) < reach:
                log_odds[i, j] = max(one.association_log_odds(track, sightings[j], edges, setup), 0)
    return sightings[:count], log_odds


@njit(cache=True, nogil=True)
def update(
    tracks: Tracks,
    sightings: Floats,
    log_odds: Floats,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    scene: Scene,
    edges: Edges,
    dt: float,
    setup: Setup,
    turned: bool,
    min_score: float,
    ids: NDArray[np.int64],
) -> tuple[Tracks, Floats]:
    """The tracks that live on and the new ones, and rows of x, y, w, h, score and id to report."""
    _, counts, cell, _ = scene
    own, used = np.full(len(tracks), -1), np.zeros(len(sightings), np.bool_)
    for k in range(len(rows)):
        if log_odds[rows[k], columns[k]] > 0:
            own[rows[k]], used[columns[k]] = columns[k], True
    after, count = np.zeros(len(tracks) + len(sightings), TRACK), 0
    for i in range(len(tracks)):
        after[count] = tracks[i]
        track = after[count]
        if own[i] >= 0:
            sighting, merged = sightings[own[i]], 0.0
            for k, other in enumerate(tracks):
                if k != i and own[k] < 0 and other.state != STANDING and _shown(other, setup):
                    merged = max(merged, _cover(other.mean, sighting))
            one.update(track, sighting, merged, edges, dt, setup)
            if sighting[SCORE] >= setup.sure_score and merged < tuning.COVER:
                one.learn(track, blob(counts, cell, track.mean), dt)
        else:
            strip = _free_strip(track.mean, sightings, used)
            in_sight = strip[W] * strip[H] / max(track.mean[W] * track.mean[H], 1)
            covered = in_sight < tuning.STRIP
            events = np.zeros(5) if covered else blob(counts, cell, strip)
            one.coast(track, events, covered, _leaving(track, edges), dt)
            if track.state == one.MOVING:
                one.refine(track, events, _velocity(scene, strip), in_sight > 0.9, setup)
        count += _lives(track, edges, setup)
    count = _merge_doubles(after[:count])
    for j, sighting in enumerate(sightings):
        strong = sighting[SCORE] >= tuning.BIRTH_SCORE * setup.sure_score
        if strong and not used[j] and _most_cover(sighting, sightings, used) < tuning.BIRTH_COVER:
            after[count] = np.zeros(1, TRACK)[0]
            one.begin(after[count], sighting, setup)
            count += 1
    return after[:count], _report(after[:count], edges, setup, turned, min_score, ids)


@njit(cache=True, nogil=True)
def _report(
    tracks: Tracks,
    edges: Edges,
    setup: Setup,
    turned: bool,
    min_score: float,
    ids: NDArray[np.int64],
) -> Floats:
    shown, count = np.empty((len(tracks), 6)), 0
    for track in tracks:
        row = shown[count]
        for axis in range(2):
            centre, half = track.mean[X + axis], track.mean[W + axis] / 2
            low, high = max(centre - half, edges[axis]), min(centre + half, edges[2 + axis])
            row[axis ^ turned] = int(10 * low + 0.5) / 10
            row[2 + (axis ^ turned)] = (int(10 * high + 0.5) - int(10 * low + 0.5)) / 10
        row[4] = int(1e4 * track.confidence + 0.5) / 1e4
        trusted = track.state == SEEN or track.sure_s >= tuning.CONFIRM_S
        trusted &= min(row[2], row[3]) >= 1
        if trusted and not track.id and row[4] >= setup.sure_score:
            track.id = ids[0] = ids[0] + 1
        if trusted and track.id and row[4] >= min_score:
            row[5], count = track.id, count + 1
    return shown[:count]


@njit(cache=True, nogil=True)
def _velocity(scene: Scene, box: Floats) -> tuple[float, float, float]:
    before, now, cell, seconds = scene
    if not seconds:
        return 0.0, 0.0, 0.0
    dx, dy, likeness = flow(before, now, cell, box, one.is_upright(box))
    return dx / seconds, dy / seconds, likeness


@njit(cache=True, nogil=True)
def _shown(track: Track, setup: Setup) -> bool:
    return track.sure_s >= tuning.CONFIRM_S and track.confidence >= setup.sure_score


@njit(cache=True, nogil=True)
def _lives(track: Track, edges: Edges, setup: Setup) -> bool:
    limit_s = tuning.HIDDEN_S if track.sure_s >= tuning.CONFIRM_S else tuning.TENTATIVE_S
    limit_s = setup.keep_s if track.state == STANDING else limit_s
    inside = edges[0] <= track.mean[X] <= edges[2] and edges[1] <= track.mean[Y] <= edges[3]
    return track.unseen_s <= limit_s + 1e-6 and (inside or track.state == SEEN)


@njit(cache=True, nogil=True)
def _leaving(track: Track, edges: Edges) -> bool:
    """Whether the box is a sliver at an edge, as that of someone who leaves becomes."""
    x, y = track.mean[X], track.mean[Y]
    nearest = min(x - edges[0], y - edges[1], edges[2] - x, edges[3] - y)
    return nearest < tuning.SLIVER * one.height(track.mean)


@njit(cache=True, nogil=True)
def _merge_doubles(tracks: Tracks) -> int:
    """Close up over the tracks that follow another's person, and give the number that are left.

    From above, nobody can walk along inside someone else. The older of the two ids stays.
    """
    doubles = np.zeros(len(tracks), np.bool_)
    for i, lost in enumerate(tracks):
        for seen in tracks:
            if lost.state == SEEN or seen.state != SEEN or one.is_upright(seen.mean):
                continue
            apart = math.hypot(lost.mean[VX] - seen.mean[VX], lost.mean[VY] - seen.mean[VY])
            alike = apart < tuning.MERGE_SPEED * one.stature(seen.mean)
            if alike and _cover(lost.mean, seen.mean) > tuning.MERGE_COVER:
                if lost.id and not 0 < seen.id < lost.id:
                    seen.id = lost.id
                doubles[i] = True
                break
    for place, kept in enumerate(np.flatnonzero(~doubles)):
        tracks[place] = tracks[kept]
    return len(tracks) - doubles.sum()


@njit(cache=True, nogil=True)
def _cover(box: Floats, other: Floats) -> float:
    """The share of a centred box that another lies over."""
    share = 1.0
    for axis in range(2):
        side, reach = box[W + axis], other[W + axis]
        shared = min((side + reach) / 2 - abs(box[axis] - other[axis]), side, reach)
        share *= max(shared, 0) / max(side, 1)
    return share


@njit(cache=True, nogil=True)
def _free_strip(box: Floats, sightings: Floats, used: NDArray[np.bool_]) -> Floats:
    """What is left of a centred box beside the other people who lie over it."""
    strip = box.copy()
    for j, other in enumerate(sightings):
        if used[j] and _cover(strip, other) > 0:
            # Upright people hide each other's sides. From above they may also follow each other.
            behind = abs(other[Y] - box[Y]) * box[W] > abs(other[X] - box[X]) * box[H]
            axis = int(behind and not one.is_upright(box))
            if 2 * abs(other[Y - axis] - box[Y - axis]) < other[H - axis]:
                low = strip[X + axis] - strip[W + axis] / 2
                high = low + strip[W + axis]
                if other[X + axis] < box[X + axis]:
                    low = max(low, other[X + axis] + other[W + axis] / 2)
                else:
                    high = min(high, other[X + axis] - other[W + axis] / 2)
                strip[X + axis], strip[W + axis] = (low + high) / 2, max(high - low, 0)
    return strip


@njit(cache=True, nogil=True)
def _most_cover(box: Floats, sightings: Floats, used: NDArray[np.bool_]) -> float:
    most = 0.0
    for j, sighting in enumerate(sightings):
        most = max(most, used[j] * _cover(box, sighting))
    return most
