"""The integer tracker: its units, its constants, and the tracks that it reports."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.events.labels.classes import main_classes
from footfall.spec.heads import LOGIT_LIMIT, BoxHead, Head
from footfall.spec.lines import Line

CLOCK_BITS = 10
"""The tracker's tick is 2**10 us."""
TIME_BITS = 32
KEEP_BITS = 22
MAX_STEP = 255
"""The most ticks by which one result moves a track on."""
MAX_AGE = 1023
NOMINAL_STEP = 39
"""Gains are stated for this many ticks, and halve for a step below each of `SHORT_STEPS`."""
SHORT_STEPS = (28, 14, 7, 4, 2)

EDGE_BITS = 4
"""The binary places of an edge, in pixels. A velocity has 8 more, in pixels a tick."""
GAIN_BITS = 12
STRENGTH_BITS = 4
"""The binary places of a box's log-odds. A track's confidence has `CONFIDENCE_BITS`."""
CONFIDENCE_BITS = 8
FADED = -6 << CONFIDENCE_BITS
COST_BITS = 6
WEIGHT_BITS = 15
"""A weight is 2**15 over a tolerance in quarter pixels."""
MIN_TOLERANCE = 2 << EDGE_BITS
ID_BITS = 32

SCAN_OVERHEAD = 13
"""A bid takes as long as looking at this many more boxes than there are."""

KEEP_US = 5_000_000

_WEAKEST = -2.75
"""A little above the score down to which the host runs a detector for its trackers."""


class Track(NamedTuple):
    """A track as the chip gives it: whole sensor pixels, and log-odds with 8 binary places."""

    x: int
    y: int
    w: int
    h: int
    confidence: int
    track_id: int
    class_index: int = 0

    @property
    def score(self) -> float:
        return 0.5 + 0.5 * math.tanh(self.confidence / (2 << CONFIDENCE_BITS))


class Tracks(NamedTuple):
    """What the design `counter` sends for a window. `results` counts those since its restart."""

    tracks: list[Track]
    lines: list[Line]
    totals: list[tuple[int, int]]
    results: int


@dataclass(frozen=True, kw_only=True)
class Counting:
    """The counter's run-time settings. `lines` of None leaves a chip's as they are."""

    keep_ticks: int
    min_confidence: int
    lines: tuple[Line, ...] | None = ()

    @classmethod
    def of(
        cls, min_score: float, keep_us: int | None = None, lines: tuple[Line, ...] | None = ()
    ) -> Self:
        least = min_confidence(min_score)
        return cls(keep_ticks=keep_ticks(keep_us), min_confidence=least, lines=lines)


class Phase(IntEnum):
    """What decides how far a track follows its box, along one axis. The first that holds counts."""

    NEW = 0
    COASTING = 1
    YOUNG = 2
    RECOVERED = 3
    CLIPPED = 4
    SHARED = 5
    POOR = 6
    STEADY = 7


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The constants, from `python -m benchmarks.tuning`. docs/tracking.md says what each does.

    Scores are log-odds from the detector's default, times are in seconds, costs are in tolerances,
    and a gain is the share of an error that 40 ms take up.
    """

    weak_score: float = 1.2
    birth_score: float = 0.1
    overlapped_birth_score: float = 1.4
    first_doubt: float = 0.2
    mature_boost: float = 1.7
    confidence_gain: float = 0.81
    fade_gain: float = 0.088

    young_s: float = 0.52
    mature_s: float = 0.18
    tentative_s: float = 0.38
    recent_s: float = 0.81
    still_sizes_per_s: float = 0.125

    along_tolerance: float = 0.055
    across_tolerance: float = 0.75
    first_spread: float = 0.97
    coasting_spread: float = 1.5
    spread_gain: float = 0.095
    size_weight: float = 1.4

    max_cost: float = 2.1
    immature_cost: float = 0.66
    missed_cost: float = 0.15
    weak_cost: float = 0.89
    strong_score: float = 0.42
    poor_cost: float = 2.0
    least_bid: float = 0.11

    young_gain: float = 1.0
    young_velocity_gain: float = 0.17
    recovered_gain: float = 1.0
    recovered_velocity_gain: float = 0.051
    clipped_gain: float = 0.57
    clipped_velocity_gain: float = 0.027
    centre_gain: float = 0.33
    size_gain: float = 0.11
    velocity_gain: float = 0.061
    long_axis_share: float = 0.14
    shared_share: float = 0.37
    poor_share: float = 0.54


class Constants(NamedTuple):
    """`Tuning` in the tracker's own units. A name that ends in `_16` counts sixteenths.

    `gains` has a row for each `Phase`: centre, size, velocity, and velocity along a long axis.
    """

    slots: int
    bid_budget: int
    sure: int
    weak: int
    birth: int
    overlapped_birth: int
    strong: int
    first_doubt: int
    mature_boost: int
    confidence_gain: int
    fade_gain: int
    young: int
    mature: int
    tentative: int
    recent: int
    still_shift: int
    along_16: int
    across_16: int
    first_spread_16: int
    coasting_spread_16: int
    spread_gain: int
    size_numerator: int
    max_cost: int
    immature_cost: int
    missed_cost: int
    weak_cost: int
    poor_cost: int
    least_bid: int
    gains: NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class Tracking:
    """Follows up to `slots` people, through the boxes of a detector whose default is `sure_score`.

    A box's log-odds are its logit times `logit_scale`. Lines count the `counted` classes.
    """

    logit_scale: float
    sure_score: float = 0.5
    slots: int = 32
    classes: int = 1
    counted: tuple[int, ...] = (0,)
    tuning: Tuning = field(default_factory=Tuning)

    @classmethod
    def of(cls, head: Head) -> Self:
        if not isinstance(head, BoxHead):
            raise InputError("Tracking needs a model that gives boxes, such as --model yolo.")
        return cls(
            logit_scale=head.logit_scale,
            sure_score=head.min_score,
            slots=max(cls.slots, head.max_boxes),
            classes=len(head.classes),
            counted=tuple(map(head.classes.index, main_classes(head.classes))),
        )

    @cached_property
    def strength_gain(self) -> tuple[int, int]:
        """A box's strength is `logit * gain >> shift`, saturated to 8 signed bits."""
        shift = min(max(5 - math.frexp(self.logit_scale * (1 << STRENGTH_BITS))[1], 0), 24)
        return min(max(round(self.logit_scale * (1 << STRENGTH_BITS + shift)), 1), 256), shift

    @property
    def weak_logit(self) -> int:
        """The tracker uses no box below this, so the detector need not give any."""
        gain, shift = self.strength_gain
        return min(max(-(-(self.constants.weak << shift) // gain), -LOGIT_LIMIT), LOGIT_LIMIT - 1)

    @cached_property
    def constants(self) -> Constants:
        t, sure = self.tuning, min(max(_log_odds(self.sure_score), -4), 4)

        def fixed(value: float, bits: int) -> int:
            return round(value * (1 << bits))

        def gain(share: float) -> int:
            return fixed(min(share, 1), GAIN_BITS)

        def row(centre: float, size: float, velocity: float) -> list[int]:
            # The error is of the sum of two edges, and a velocity has 8 more binary places.
            speed = min(velocity, 0.5) * 128 / NOMINAL_STEP
            along = speed * min(t.long_axis_share, 1)
            return [gain(centre), gain(size), fixed(speed, GAIN_BITS), fixed(along, GAIN_BITS)]

        steady = np.array([t.centre_gain, t.size_gain, t.velocity_gain])
        gains = {
            Phase.NEW: row(1, 1, 0),
            Phase.COASTING: row(0, 0, 0),
            Phase.YOUNG: row(t.young_gain, t.young_gain, t.young_velocity_gain),
            Phase.RECOVERED: row(t.recovered_gain, t.recovered_gain, t.recovered_velocity_gain),
            Phase.CLIPPED: row(t.clipped_gain, t.clipped_gain, t.clipped_velocity_gain),
            Phase.SHARED: row(*steady * t.shared_share),
            Phase.POOR: row(*steady * t.poor_share),
            Phase.STEADY: row(*steady),
        }
        return Constants(
            slots=self.slots,
            bid_budget=(self.slots + 4) * (self.slots + SCAN_OVERHEAD + 1),
            sure=min_confidence(0.5 + 0.5 * math.tanh(sure / 2)),
            weak=fixed(max(sure - t.weak_score, _WEAKEST), STRENGTH_BITS),
            birth=fixed(sure + t.birth_score, STRENGTH_BITS),
            overlapped_birth=fixed(sure + t.overlapped_birth_score, STRENGTH_BITS),
            strong=fixed(sure + t.strong_score, STRENGTH_BITS),
            first_doubt=fixed(min(t.first_doubt, 4), CONFIDENCE_BITS),
            mature_boost=fixed(min(t.mature_boost, 4), CONFIDENCE_BITS),
            confidence_gain=gain(t.confidence_gain),
            fade_gain=gain(t.fade_gain),
            young=min(_ticks(t.young_s), MAX_AGE),
            mature=min(_ticks(t.mature_s), MAX_AGE),
            tentative=_ticks(t.tentative_s),
            recent=_ticks(t.recent_s),
            still_shift=max(round(math.log2(2 * _ticks(1) / 256 / t.still_sizes_per_s)), 0),
            along_16=fixed(min(t.along_tolerance, 0.5), 4),
            across_16=fixed(min(t.across_tolerance, 1), 4),
            first_spread_16=fixed(t.first_spread, 4),
            coasting_spread_16=fixed(t.coasting_spread, 4),
            spread_gain=gain(t.spread_gain),
            size_numerator=fixed(min(t.size_weight, 3.9), WEIGHT_BITS),
            max_cost=fixed(min(t.max_cost, 7.9), COST_BITS),
            immature_cost=fixed(t.immature_cost, COST_BITS),
            missed_cost=fixed(t.missed_cost, COST_BITS),
            weak_cost=fixed(t.weak_cost, COST_BITS - STRENGTH_BITS),
            poor_cost=fixed(t.poor_cost, COST_BITS),
            least_bid=max(fixed(min(t.least_bid, 1), COST_BITS), 1),
            gains=np.array([gains[phase] for phase in Phase], np.int64),
        )


def min_confidence(min_score: float) -> int:
    """The least confidence of a track that scores `min_score`."""
    return min(max(math.ceil(_log_odds(min_score) * (1 << CONFIDENCE_BITS) - 1e-6), -4096), 4095)


def keep_ticks(keep_us: int | None) -> int:
    ticks = (KEEP_US if keep_us is None else keep_us) >> CLOCK_BITS
    if ticks >= (1 << KEEP_BITS) - 1:
        raise InputError("--keep takes up to 71 minutes.")
    return ticks


def _log_odds(score: float) -> float:
    return math.log(max(score, 1e-300) / max(1 - score, 1e-300))


def _ticks(seconds: float) -> int:
    return round(seconds * 1e6) >> CLOCK_BITS
