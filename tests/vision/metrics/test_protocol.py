from dataclasses import replace

import numpy as np

from footfall.events.arrays import LABEL
from footfall.events.labels.boxes import GEN1_PROTOCOL, MEGAPIXEL_PROTOCOL, Labels
from footfall.vision.metrics.protocol import pair_windows
from footfall.vision.results import Detection, Result


def boxes_at(times_ms, w=40, h=80):
    return np.array([(round(t * 1000), t, 0, w, h, 0, 0, 1) for t in times_ms], LABEL)


def paired(ends_ms, times_ms, windows="auto", ignore_ms=()):
    """For each scored window: its end or None, and the times of its labels."""
    results = [Result("a", (end - 40) * 1000, end * 1000, ()) for end in ends_ms]
    boxes, ignore = boxes_at(times_ms), boxes_at(ignore_ms)
    labels = Labels(boxes=boxes, ignore=ignore, times=np.union1d(boxes["t"], ignore["t"]))
    return [
        (pair.t_end_us and pair.t_end_us // 1000, *pair.truth[:, 0].round().tolist())
        for pair in pair_windows(results, labels, 40_000, windows)
    ]


ENDS = [40, 80, 120, 160, 200, 240]


def test_sparse_labels_score_their_own_windows_only():
    assert paired(ENDS, [80, 160], ignore_ms=[240]) == [(80, 80), (160, 160), (240,)]
    assert len(paired(ENDS, [80, 160], "all")) == 6


def test_no_labels_means_no_people():
    assert paired(ENDS, []) == [(end,) for end in ENDS]


def test_dense_labels_score_the_windows_without_people_too():
    assert paired(ENDS, [80, 120, 160]) == [(40,), (80, 80), (120, 120), (160, 160), (200,), (240,)]
    assert len(paired(ENDS, [80, 120, 160], "labelled")) == 3


def test_a_label_in_a_silent_window_is_missed():
    assert paired([40, 120], [40, 80, 120]) == [(40, 40), (None, 80), (120, 120)]
    assert paired([], [40, 80]) == [(None, 40), (None, 80)]


def test_a_sample_a_little_over_one_window_is_one_window():
    assert paired([40, 80], [40.012]) == [(40, 40)]


def test_a_label_early_in_the_first_window_belongs_to_it():
    assert paired([65], [40]) == [(65, 40)]


def test_fast_labels_score_each_window_once():
    assert paired([40, 80], [17, 33, 50, 67, 83]) == [(40, 33), (80, 83)]


def test_a_window_between_slow_dense_labels_is_not_taken_for_empty():
    assert paired([40, 80, 120, 160], [16, 59, 102, 145]) == [(40, 59), (120, 102), (160, 145)]


def test_stride_scores_the_window_that_ends_at_the_label():
    assert paired(range(40, 120, 10), [40, 80]) == [(40, 40), (80, 80)]


def test_prophesee_drops_small_detections_and_looks_further():
    found = (Detection(0, 0, 10, 29, 0.9), Detection(0, 0, 10, 28, 0.9))
    results = [Result("a", end - 40_000, end, found) for end in (400_000, 560_000, 600_000)]
    labels = Labels(boxes=boxes_at([645]), times=np.array([645_000]), protocol=GEN1_PROTOCOL)
    [pair] = pair_windows(results, labels, 40_000)
    assert (pair.t_end_us, len(pair.truth), len(pair.found)) == (600_000, 1, 1)
    [pair] = pair_windows(results, replace(labels, protocol=MEGAPIXEL_PROTOCOL), 40_000)
    assert (len(pair.truth), len(pair.found)) == (1, 0)


def test_a_silent_window_between_two_results_is_scored_once():
    assert paired([40, 200], [115, 125], "labelled") == [(None, 115)]
