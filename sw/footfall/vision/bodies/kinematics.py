"""What a track's keypoints tell over time: its cadence, how fast its limbs turn, and a fall."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from footfall.events.labels.bodies import KEYPOINTS, LIMBS, OTHER_SIDE
from footfall.spec.view import View
from footfall.vision.coordinates import to_upright
from footfall.vision.matching import overlaps
from footfall.vision.results import Body, Detection

Floats = NDArray[np.float64]

HISTORY_S = 3.0
CADENCE_S = 2.0
"""A cadence needs so long a track."""
TURNING_S = 0.13
"""A limb's angular velocity is the slope of its angle over this time, or over two windows."""

STANDING_S = 1.5
"""Someone's standing height is that of their tallest box in this time."""
BOX_DROP, BOX_DROP_S = 0.24, 0.6
HEAD_DROP, HEAD_DROP_S = 0.24, 0.25
LOW_HEAD = 0.38
"""A fall's least drops, their times, and the most that its head ends above the ankles."""
LEAST_WIDTH = 0.2
"""Nobody on the ground is so narrow, but the last leg of someone who leaves the frame is."""

_STEPS_HZ = np.arange(1.0, 3.6, 0.02)
_HEAD = KEYPOINTS.index("head")
_ANKLES = [n for n, name in enumerate(KEYPOINTS) if "ankle" in name]
_UPPER, _LOWER = ([KEYPOINTS.index(ends[end]) for ends in LIMBS.values()] for end in (0, 1))
_LEAST_IOU = 0.2
_LEAST_SCORE = 0.2
"""A weaker box can keep a track going, but its keypoints are guesses."""
_LOST_S = 0.37
_LEAST_SWING = 0.008


def identified(boxes: Sequence[Detection], tracks: Sequence[Detection]) -> list[Detection]:
    """For each track the box that fits it best, with its ID. A box goes to one track only."""
    boxes = [box for box in boxes if box.score >= _LEAST_SCORE]
    iou = overlaps(*(np.array([b[:4] for b in each]).reshape(-1, 4) for each in (tracks, boxes)))
    merit, found = (iou >= _LEAST_IOU) * iou * [box.score for box in boxes], []
    while merit.any():
        track, box = divmod(int(merit.argmax()), len(boxes))
        found.append(boxes[box]._replace(track_id=tracks[track].track_id))
        merit[track], merit[:, box] = 0, 0
    return found


@dataclass
class _History:
    times: deque[float] = field(default_factory=deque)
    points: deque[Floats] = field(default_factory=deque)
    spans: deque[Floats] = field(default_factory=deque)
    """The top and the bottom of each box, in the upright picture."""
    fell_from: float = 0.0
    """While someone is down, their standing height in pixels."""


class Kinematics:
    """Takes the tracks of one recording's windows in order. It never looks ahead."""

    def __init__(self, view: View) -> None:
        self._view, self._histories = view, dict[int | None, _History]()

    def feed(self, t_us: int, tracks: Sequence[Detection]) -> tuple[Detection, ...]:
        now = t_us / 1e6
        self._histories = {
            track: each
            for track, each in self._histories.items()
            if 0 < now - each.times[-1] < HISTORY_S
        }
        seen = {box.track_id for box in tracks if box.body}
        return tuple(
            box._replace(body=self._moving(now, box, box.body, seen)) if box.body else box
            for box in tracks
        )

    def _inherited(self, now: float, points: Floats, seen: set[int | None]) -> _History:
        """The box of someone who falls can change too fast for the tracker, but their feet stay."""
        for track, history in self._histories.items():
            if track not in seen and now - history.times[-1] < _LOST_S:
                last = history.points[-1]
                moved = np.linalg.norm((points - last)[_ANKLES].mean(axis=0))
                if moved < 0.3 * np.ptp(last, axis=0).max():
                    return self._histories.pop(track)
        return _History()

    def _moving(self, now: float, box: Detection, body: Body, seen: set[int | None]) -> Body:
        latest = to_upright(np.array(list(body.keypoints.values())), self._view)
        corners = to_upright(np.array([(box.x, box.y), (box.x + box.w, box.y + box.h)]), self._view)
        history = self._histories.get(box.track_id) or self._inherited(now, latest, seen)
        self._histories[box.track_id] = history
        history.times.append(now)
        history.points.append(latest)
        history.spans.append(np.sort(corners[:, 1]))
        while history.times[0] < now - HISTORY_S:
            history.times.popleft()
            history.points.popleft()
            history.spans.popleft()
        times, points = np.array(history.times) - now, np.array(history.points)
        return body._replace(
            steps_per_minute=cadence(times, points),
            limb_rad_s=angular_velocities(times, points),
            fall=_falls(history, times, points, np.ptp(corners[:, 0])) or None,
        )


def angular_velocities(times: Floats, points: Floats) -> dict[str, float] | None:
    """In radians a second, anticlockwise in the upright picture. The latest of `times` is 0."""
    count = max(int(np.count_nonzero(times >= -TURNING_S)), 2)
    if len(times) < 2 or times[-2] < -2 * TURNING_S:
        return None
    points, times = points[-count:].copy(), times[-count:]
    for earlier, later in zip(points[-2::-1], points[::-1], strict=False):
        # A network can exchange left and right from one window to the next, which is no motion.
        if np.vdot(later, earlier - earlier[OTHER_SIDE]) < 0:
            earlier[:] = earlier[OTHER_SIDE]
    bones = points[:, _LOWER] - points[:, _UPPER]
    angles, times = (
        np.unwrap(np.arctan2(bones[..., 0], bones[..., 1]), axis=0),
        times - times.mean(),
    )
    return dict(zip(LIMBS, (times @ angles / (times @ times)).round(2).tolist(), strict=True))


def cadence(times: Floats, points: Floats) -> float | None:
    """Steps a minute, from the beat of the gap between the ankles. None unless that is steady.

    With its sign the gap swings once a stride. Where a network has taken the left leg for the right
    it does not, and the beat of its length has to do, which from some sides is ambiguous.
    """
    if times[0] > -CADENCE_S or len(times) < 8 * CADENCE_S:
        return None
    height = max(np.median(np.linalg.norm(points[:, _HEAD] - points[:, _ANKLES[0]], axis=1)), 1)
    gaps = (points[:, _ANKLES[0]] - points[:, _ANKLES[1]]) / height
    strides = np.exp(-1j * np.pi * np.outer(_STEPS_HZ, times))
    axis = int(gaps.var(axis=0).argmax())
    power, spread = _power(strides, gaps[:, axis : axis + 1]), gaps[:, axis].var()
    if not (power.max() > 0.45 * spread and gaps[:, axis].mean() ** 2 < 2 * spread):
        lengths = np.abs(gaps)
        # Seen at a slant, one leg's steps look longer than the other's, so strides show as well.
        power = _power(strides**2, lengths) + 0.7 * _power(strides, lengths)
        spread = lengths.var(axis=0).sum()
    if power.max() < max(0.3 * spread, _LEAST_SWING**2):
        return None
    return round(60 * float(_STEPS_HZ[power.argmax()]), 1)


def _power(waves: NDArray[np.complex128], values: Floats) -> Floats:
    """The variance of these columns that each of `waves` explains."""
    return 2 * (np.abs(waves @ (values - values.mean(axis=0)) / len(values)) ** 2).sum(axis=1)


def _falls(history: _History, times: Floats, points: Floats, width: float) -> bool:
    """Whether this is the window in which a fall is noticed.

    The box has to drop too, since a network's keypoints can collapse inside an upright one.
    """
    if len(times) < 6:
        return False
    raw = np.c_[np.array(history.spans), points[:, _HEAD, 1], points[:, _ANKLES, 1].max(axis=1)]
    # One stray window is neither a fall nor a recovery.
    tops, bottoms, heads, ankles = np.median([raw[:-2], raw[1:-1], raw[2:]], axis=0).T
    times, height = times[2:], ankles[-1] - heads[-1]
    if history.fell_from:
        history.fell_from *= height < 0.6 * history.fell_from
        return False
    standing = (bottoms - tops)[times >= -STANDING_S].max()
    if (
        # The box is often lost on the ground, so there is no waiting for its median.
        raw[-1, 0] - tops[times >= -BOX_DROP_S].min() > BOX_DROP * standing
        and heads[-1] - heads[times >= -HEAD_DROP_S].min() > HEAD_DROP * standing
        and height < LOW_HEAD * standing
        and width > LEAST_WIDTH * standing
    ):
        history.fell_from = float(standing)
    return bool(history.fell_from)
