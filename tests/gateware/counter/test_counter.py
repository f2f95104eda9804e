"""The tracker and the line counter against their golden models, byte for byte."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.plan.counter import CounterPlan
from footfall.events.arrays import Size
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.lines import FORGET_AFTER, Line
from footfall.spec.tracker import Counting, Tracking, keep_ticks, min_confidence
from footfall.spec.view import View
from tests.counters import compare, crowd, random_lines, simulator

USUAL = Tracking(logit_scale=1 / 32)
UNUSUAL = Tracking(logit_scale=0.0227, sure_score=0.4, slots=5, classes=3, counted=(1,))
DAVIS = View.of(Size(346, 260))
PLAIN = Counting(keep_ticks=keep_ticks(None), min_confidence=0)


@pytest.mark.parametrize(
    ("tracking", "view", "people", "stride_us", "pressure"),
    [
        (USUAL, DAVIS, 8, 40_000, 0),
        (USUAL, View.of(Size(2048, 2048)), 60, 40_000, 0),
        (USUAL, View.of(Size(1280, 720), roi=(300, 77, 640, 600)), 6, 10_000, 0.5),
        (UNUSUAL, DAVIS, 7, 40_000, 0.3),
        (UNUSUAL, View.of(Size(24, 16)), 3, 3000, 0),
        (UNUSUAL, DAVIS, 3, 300_000, 0),
    ],
    ids=["crowd", "overfull", "region", "classes", "tiny", "slow"],
)
def test_tracks_and_totals_are_the_golden_models(tracking, view, people, stride_us, pressure):
    rng, window_us = np.random.default_rng(people), max(stride_us, 40_000)
    with simulator(tracking, idle_chance=pressure, stall_chance=pressure) as rtl:
        # The second run follows a restart, and must owe nothing to the first.
        for keep_us, score in ((None, 0.5), (200_000, 0.01)):
            lines = random_lines(rng, view)
            counting = Counting(
                keep_ticks=keep_ticks(keep_us), min_confidence=min_confidence(score), lines=lines
            )
            count = min(4000 // people, 600)
            windows = crowd(rng, view, people, count, stride_us=stride_us, classes=tracking.classes)
            sent = [
                tracks for tracks, _ in compare(rtl, tracking, view, counting, windows, window_us)
            ]
            assert max(len(each.tracks) for each in sent) >= min(people, tracking.slots) * 0.6
            assert np.sum(sent[-1].totals) > 0 or stride_us != 40_000


def walk(places, y=100, logit=90, first=1):
    return [(40_000 * n, [(x - 10, y - 25, 20, 50, logit, 0)]) for n, x in enumerate(places, first)]


def test_the_edges_of_the_line_rule():
    """The walker passes the lines' very ends, and gets exactly as far as the clearance asks."""
    lines = (
        Line(100, 0, 100, 100),
        Line(100, 100, 100, 200),
        Line(100, 101, 100, 200),
        Line(125, 200, 125, 0),
    )
    places = [*range(80, 130), *[130] * 60, *range(130, 80, -1)]
    with simulator(USUAL) as rtl:
        *_, (last, _) = compare(rtl, USUAL, DAVIS, replace(PLAIN, lines=lines), walk(places))
    assert last.totals == [(1, 1), (1, 1), (0, 0), (1, 1)]


@pytest.mark.parametrize(("missing", "count"), [(FORGET_AFTER - 1, 1), (FORGET_AFTER, 0)])
def test_the_lines_forget_a_track_that_is_long_unreported(missing, count):
    tuning = replace(UNUSUAL.tuning, confidence_gain=1, mature_boost=0)
    tracking = replace(UNUSUAL, counted=(0,), tuning=tuning)
    counting = replace(PLAIN, min_confidence=min_confidence(0.9), lines=(Line(100, 0, 100, 200),))
    windows = walk([80], logit=200) + walk(
        np.linspace(80, 120, missing, dtype=int), first=2, logit=20
    )
    with simulator(tracking) as rtl:
        *_, (last, _) = compare(
            rtl, tracking, DAVIS, counting, windows + walk([120], logit=200, first=missing + 2)
        )
    assert (last.totals[0], len(last.tracks)) == ((count, 0), 1)


def test_a_price_war_among_full_slots_keeps_to_the_planned_cycles():
    plan, alike = CounterPlan(USUAL, ULX3S_85F), [(100, 100, 50, 50, 90, 0)] * USUAL.slots
    counting = replace(PLAIN, lines=random_lines(np.random.default_rng(0), DAVIS))
    windows = [(40_000 * n, boxes) for n, boxes in enumerate([alike, alike, alike[1:], alike], 1)]
    with simulator(USUAL) as rtl:
        most = max(cycles for _, cycles in compare(rtl, USUAL, DAVIS, counting, windows))
    bound = plan.predict_cycles + plan.latency_cycles
    assert 0.9 * bound < most <= bound
    assert plan.latency_cycles <= 0.05e-3 * ULX3S_85F.clock_mhz * 1e6
