"""One person's track: where they are, how sure that is, and whether they walk or stand."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from footfall.vision.tracking.kalman import filter as kalman
from footfall.vision.tracking.kalman import strong, tuning
from footfall.vision.tracking.kalman.filter import TURN, VX, VY, Floats, H, W, X, Y

SEEN, MOVING, HIDDEN, STANDING = range(4)
"""Without a box, a track is `MOVING` while events still mark the person out, `STANDING` if they
slowed down and fell quiet, and otherwise `HIDDEN`."""

TRACK = np.dtype(
    [
        ("mean", "f8", 7),
        ("covariance", "f8", (7, 7)),
        ("seen_at", "f8", 2),
        ("usual", "f8", 5),  # a `blob` of this person: level, offset from the box, relative spread
        ("heading", "f8", 2),  # its usual velocity, which a stop does not erase
        ("confidence", "f8"),
        ("residuals", "f8"),  # the mean square of the centre's, for strong tracking
        ("sure_s", "f8"),  # how long it has had boxes at or above the detector's default score
        ("unseen_s", "f8"),
        ("covered_s", "f8"),  # how much of that time another's box lay over it
        ("state", "i8"),
        ("id", "i8"),
    ]
)
Track = Any
"""A record of `TRACK`."""

Edges = tuple[int, int, int, int]
"""The left, top, right and bottom of the upright region."""

SCORE, LIKENESS = 6, 7
"""A sighting is the first six values of a state, then these: see `activity.flow`."""


class Setup(NamedTuple):
    """The default score, how long a stop may last, how freely people turn, and which filter."""

    sure_score: float
    keep_s: float
    steer: float
    strong: bool


@njit(cache=True, nogil=True)
def height(box: Floats) -> float:
    """Of a person who may be cut off by the frame."""
    return max(box[W], box[H], 1.0)


@njit(cache=True, nogil=True)
def is_upright(box: Floats) -> bool:
    return box[H] > tuning.UPRIGHT * box[W]


@njit(cache=True, nogil=True)
def stature(box: Floats) -> float:
    """The pixels of a person's height, which set their pace even where it does not show."""
    return height(box) if is_upright(box) else max(height(box), tuning.STATURE * box[W])


@njit(cache=True, nogil=True)
def _rise(box: Floats) -> float:
    return tuning.RISE if is_upright(box) else 1.0


@njit(cache=True, nogil=True)
def cut_off(box: Floats, edges: Edges, axis: int) -> bool:
    """Whether the region's edge may hide a part of this person."""
    reach = box[W + axis] * (0.5 + tuning.EDGE)
    return box[X + axis] - reach <= edges[axis] or box[X + axis] + reach >= edges[2 + axis]


@njit(cache=True, nogil=True)
def _size_doubt(mean: Floats, sighting: Floats, edges: Edges, axis: int) -> float:
    """The variance of a side that grows or shrinks as the person comes into view, or leaves it."""
    if cut_off(sighting, edges, axis) or cut_off(mean, edges, axis):
        return (tuning.CUT_OFF * height(mean)) ** 2
    return 0.0


@njit(cache=True, nogil=True)
def variances(size: float, sighting: Floats, setup: Setup) -> Floats:
    """Of a sighting's first six values. A weak box is rough, as is the flow of unlike events."""
    weak = size**2 * setup.sure_score / max(sighting[SCORE], 0.01)
    flow = (size * tuning.ERROR_FLOW / max(sighting[LIKENESS], 0.02) ** 2) ** 2
    box = (
        tuning.ERROR_X**2 * weak,
        tuning.ERROR_Y**2 * weak,
        tuning.ERROR_W**2 * weak,
        tuning.ERROR_H**2 * weak,
    )
    return np.array((*box, flow, flow))


@njit(cache=True, nogil=True)
def begin(track: Track, sighting: Floats, setup: Setup) -> None:
    """Fill a record of zeros."""
    size = height(sighting)
    speed = (tuning.FIRST_SPEED * stature(sighting)) ** 2
    prior = (1e8, 1e8, 1e8, 1e8, speed, speed * _rise(sighting) ** 2, setup.steer**2)
    for k in range(7):
        track.covariance[k, k] = prior[k]
        track.mean[k] = sighting[k] if k < VX else 0.0
    kalman.correct(track.mean, track.covariance, sighting[:6], variances(size, sighting, setup))
    track.seen_at[0], track.seen_at[1] = sighting[X], sighting[Y]
    track.confidence = tuning.FIRST_TRUST * sighting[SCORE]


@njit(cache=True, nogil=True)
def _process_noise(mean: Floats, setup: Setup) -> kalman.Noise:
    area, across = height(mean) ** 2, (stature(mean) * tuning.ACCELERATION) ** 2
    return (
        across,
        across * _rise(mean) ** 2,
        area * tuning.SWING**2,
        area * (tuning.GROWTH if is_upright(mean) else tuning.SWING) ** 2,
        setup.steer**2,
    )


@njit(cache=True, nogil=True)
def advance(track: Track, dt: float, setup: Setup) -> None:
    if track.state == STANDING:
        return
    if setup.strong:
        strong.predict(track.mean, track.covariance, dt, _process_noise(track.mean, setup))
    else:
        kalman.predict(track.mean, track.covariance, dt, _process_noise(track.mean, setup))


@njit(cache=True, nogil=True)
def _fade(track: Track, sighting: Floats, errors: Floats, dt: float, setup: Setup) -> None:
    mean, process = track.mean, np.zeros((7, 7))
    square = (sighting[X] - mean[X]) ** 2 + (sighting[Y] - mean[Y]) ** 2
    track.residuals = strong.remember(track.residuals, square)
    kalman.add_noise(process, dt, _process_noise(mean, setup))
    strong.fade(track.covariance, process, track.residuals, errors[X] + errors[Y])


@njit(cache=True, nogil=True)
def update(
    track: Track, sighting: Floats, merged: float, edges: Edges, dt: float, setup: Setup
) -> None:
    """Take in a box. `merged` is the share of another known person that lies in it too."""
    size, score = height(track.mean), sighting[SCORE]
    if track.state == STANDING:
        # Someone who starts again may go any way.
        speed = tuning.STANDING_SPEED * stature(track.mean)
        track.covariance[VX, VX] += speed**2
        track.covariance[VY, VY] += (speed * _rise(track.mean)) ** 2
    for axis in range(2):
        doubt = _size_doubt(track.mean, sighting, edges, axis)
        track.covariance[W + axis, W + axis] += doubt
        track.covariance[X + axis, X + axis] += doubt / 4
    errors = variances(size, sighting, setup)
    if setup.strong and track.state != STANDING and merged == 0:
        _fade(track, sighting, errors, dt, setup)
    for k in (VX, VY):
        # A clear view of a change of pace is believed: a stop, a turn, or a swing of the camera.
        change = (sighting[k] - track.mean[k]) ** 2 - errors[k]
        track.covariance[k, k] += tuning.AGILITY * dt * max(change, 0) * (merged == 0)
    for k in range(6):
        # An error far beyond the expected one is more likely the box's than the track's.
        surprise = (sighting[k] - track.mean[k]) ** 2 / (track.covariance[k, k] + errors[k])
        errors[k] *= (1 + tuning.ERROR_MERGED * merged) ** 2 * (1 + surprise / 8)
    kalman.correct(track.mean, track.covariance, sighting[:6], errors)
    for axis in range(2):
        change = track.mean[VX + axis] - track.heading[axis]
        track.heading[axis] += (1 - math.exp(-dt / tuning.HEADING_S)) * change
    track.sure_s += dt * (score >= setup.sure_score)
    # A box where a known person is expected is better than its score says.
    trust = min(track.sure_s / tuning.TRUST_S, 1) * min(score / setup.sure_score, 1)
    belief = score + (1 - score) * tuning.BOOST * trust
    track.confidence += (1 - math.exp(-dt / tuning.MEMORY_S)) * (belief - track.confidence)
    track.state, track.unseen_s, track.covered_s = SEEN, 0.0, 0.0
    track.seen_at[0], track.seen_at[1] = track.mean[X], track.mean[Y]


@njit(cache=True, nogil=True)
def learn(track: Track, blob: Floats, dt: float) -> None:
    """Note how this person's events lie in their box."""
    if blob[3] > 0 and blob[4] > 0:
        rate = 1 - math.exp(-dt / tuning.TRUST_S) if track.usual[0] else 1.0
        x, y, w, h = track.mean[:4]
        now = (blob[0], blob[1] - x, blob[2] - y, blob[3] / max(w, 1), blob[4] / max(h, 1))
        for k in range(5):
            track.usual[k] += rate * (now[k] - track.usual[k])


@njit(cache=True, nogil=True)
def coast(track: Track, blob: Floats, covered: bool, leaving: bool, dt: float) -> None:
    """Go on without a box. `blob` is all zeros where the events are unknown."""
    mean, quiet = track.mean, blob[0] <= tuning.QUIET * track.usual[0]
    speed = math.hypot(mean[VX], mean[VY]) / stature(mean)
    if track.usual[0]:
        # Events show a stop at once, even one behind someone else.
        stopped = speed < tuning.STANDING_SPEED or track.covered_s > tuning.CONFIRM_S
    else:
        stopped = speed < tuning.LAGGING_SPEED
    track.unseen_s += dt
    track.covered_s += dt * covered
    known = track.sure_s >= tuning.TRUST_S / 2
    if track.state == STANDING:
        fade_s = tuning.FADE_STANDING_S
    elif covered:
        track.state, fade_s = HIDDEN, tuning.FADE_COVERED_S
    elif not quiet and track.usual[0]:
        track.state, fade_s = MOVING, tuning.FADE_MOVING_S
    elif known and quiet and not leaving and stopped:
        track.state, fade_s = STANDING, tuning.FADE_STANDING_S
        for axis in range(2):
            # They may also have got as far as was expected, so that becomes the way's other end.
            back = tuning.BRAKE * (track.seen_at[axis] - mean[axis])
            track.seen_at[axis], mean[axis] = mean[axis], mean[axis] + back
        mean[VX] = mean[VY] = mean[TURN] = 0
    else:
        track.state, fade_s = HIDDEN, tuning.FADE_HIDDEN_S
    track.confidence *= math.exp(-dt / fade_s)


@njit(cache=True, nogil=True)
def refine(
    track: Track, blob: Floats, flow: tuple[float, float, float], whole: bool, setup: Setup
) -> None:
    """Measure a box from events alone: its centre by their mean, its sides by their spread.

    Of a box that is not `whole` in sight, only the flow counts.
    """
    sighting, mean, usual = np.empty(8), track.mean, track.usual
    for axis in range(2):
        sighting[X + axis] = blob[1 + axis] - usual[1 + axis]
        side = mean[W + axis]
        sighting[W + axis] = min(max(blob[3 + axis] / usual[3 + axis], 0.8 * side), 1.25 * side)
    sighting[VX], sighting[VY], sighting[LIKENESS] = flow
    sighting[SCORE] = setup.sure_score
    errors = variances(height(mean), sighting, setup)
    for k in range(6):
        surprise = (sighting[k] - mean[k]) ** 2 / (track.covariance[k, k] + errors[k])
        errors[k] *= 4 + surprise if k >= VX else tuning.ERROR_EVENTS**2 if whole else 1e9
    kalman.correct(mean, track.covariance, sighting[:6], errors)


@njit(cache=True, nogil=True)
def association_log_odds(track: Track, sighting: Floats, edges: Edges, setup: Setup) -> float:
    """The logarithm of how much likelier a box is to be this person's than to be new or false."""
    mean, size = track.mean, height(track.mean)
    errors = variances(size, sighting, setup)
    odds = tuning.GAIN + tuning.AGE_GAIN * (min(track.sure_s / tuning.TRUST_S, 1) - 1)
    odds += tuning.SCORE_GAIN * math.log(max(sighting[SCORE], 0.01) / setup.sure_score)
    standing = track.state == STANDING
    odds -= tuning.STANDING_LOSS if standing else tuning.UNSEEN_LOSS * track.unseen_s
    along = int(abs(track.heading[1]) > abs(track.heading[0]))
    if track.heading[along] * sighting[VX + along] < 0:
        against = min(abs(track.heading[along]), abs(sighting[VX + along])) / stature(mean)
        odds -= tuning.TURN_LOSS * against * sighting[LIKENESS]
    for k in range(4):
        odds -= math.log1p(track.covariance[k, k] / errors[k]) / 2
    for k in range(6):
        errors[k] += track.covariance[k, k]
    for axis in range(2):
        doubt = _size_doubt(mean, sighting, edges, axis)
        errors[W + axis] += doubt
        errors[X + axis] += doubt / 4
        errors[VX + axis] += standing * (tuning.STANDING_SPEED * stature(mean)) ** 2

    # Someone unseen may have stopped on the way, so a box may also be near any point of it.
    dx, dy = sighting[X] - mean[X], sighting[Y] - mean[Y]
    back_x, back_y = track.seen_at[0] - mean[X], track.seen_at[1] - mean[Y]
    back = min(max((dx * back_x + dy * back_y) / (back_x**2 + back_y**2 + 1e-9), 0), 1)
    ahead = dx**2 / errors[X] + dy**2 / errors[Y]
    behind = (dx - back * back_x) ** 2 / errors[X] + (dy - back * back_y) ** 2 / errors[Y]
    place, motion = min(ahead, behind + tuning.STOP_LOSS), 0.0
    for axis in range(2):
        place += (sighting[W + axis] - mean[W + axis]) ** 2 / errors[W + axis]
        motion += (sighting[VX + axis] - mean[VX + axis]) ** 2 / errors[VX + axis]
    # Student's t: two people in one box, or half of one, err far more than a normal law allows.
    return odds - 6 * math.log1p(place / 8) - tuning.FLOW_GAIN * math.log1p(motion / 4)
