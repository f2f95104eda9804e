import math

import numpy as np
import pytest

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import View
from footfall.spec.window import Window
from footfall.vision.baselines.classifiers import GaBp, Svm, evolve
from footfall.vision.baselines.clusters import features, find_clusters, k_means
from footfall.vision.baselines.detector import Baseline, examples

FRONT_END = FrontEnd(grid=Size(64, 32))


def frame_with(*blocks):
    frame = np.zeros((2, 32, 64), np.uint8)
    for x, y, w, h in blocks:
        frame[1, y : y + h, x : x + w] = 2
    return frame


@pytest.mark.parametrize("method", ["dbscan", "hierarchical"])
def test_clusters_join_across_one_empty_cell_and_leave_out_specks(method):
    frame = frame_with((2, 2, 4, 5), (2, 8, 4, 5), (20, 3, 9, 3), (40, 20, 1, 2))
    assert sorted(find_clusters(frame, method).tolist()) == [[2, 2, 4, 11, 40], [20, 3, 9, 3, 27]]
    assert not len(find_clusters(frame_with(), method))


def test_a_thin_bridge_joins_a_hierarchy_but_not_dense_cores():
    frame = frame_with((2, 2, 5, 5), (20, 2, 5, 5), (7, 4, 13, 1))
    assert [len(find_clusters(frame, method)) for method in ("hierarchical", "dbscan")] == [1, 2]


def test_k_means_worked_out():
    # The first means are 1 and 11 2/3. The point at 3 is nearer to the first, which then stays.
    places = np.array([[0.0, 0, 0], [1, 0, 0], [2, 0, 0], [3, 0, 0], [15, 0, 0], [17, 0, 0]])
    assert k_means(places, 2).tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("method", ["hierarchical", "kmeans"])
def test_faint_clutter_all_over_the_frame_does_not_swallow_a_person(method):
    frame = np.ones((3, 112, 144), np.uint8)
    frame[:2, 20:80, 50:70] = 4
    assert find_clusters(frame, method).tolist() == [[50, 20, 20, 60, 1200]]


def test_k_means_parts_two_who_touch_and_leaves_one_whole():
    frame = frame_with((2, 2, 20, 20), (40, 4, 8, 20))
    timed = np.concatenate([frame, np.zeros((1, 32, 64), np.uint8)])
    assert len(find_clusters(frame, "hierarchical")) == 2
    assert sorted(find_clusters(timed, "kmeans").tolist()) == [
        [2, 2, 10, 20, 200],
        [12, 2, 10, 20, 200],
        [40, 4, 8, 20, 160],
    ]
    # The one on the left fired late, as far as x = 12, so that column is theirs.
    timed[2, :, :13] = 15
    assert sorted(find_clusters(timed, "kmeans")[:, 2]) == [8, 9, 11]


def test_the_five_features():
    [row] = features(np.array([[2.0, 4, 5, 20, 60]]), 32)
    assert row == pytest.approx([math.log(20), math.log(5), math.log(60), 0.25, math.log(4)])


def test_scores_worked_out():
    svm = Svm(np.array([[0.0, 0], [1, 1]]), np.array([2.0, -1]), np.array([-2.0]))
    assert svm.score(np.zeros((1, 2))) == pytest.approx([1 / (1 + math.exp(math.exp(-1)))])
    network = GaBp(np.array([[1.0], [2]]), np.array([-2.0]), np.array([3.0]), np.array([0.0]))
    assert network.score(np.ones((1, 2))) == pytest.approx([1 / (1 + math.exp(-3 * math.tanh(1)))])


def test_evolution_finds_a_known_minimum():
    best = evolve(lambda genes: np.abs(genes - [1, -2, 0.5]).sum(), 3, np.random.default_rng(0))
    assert best == pytest.approx([1, -2, 0.5], abs=0.02)


@pytest.mark.parametrize("kind", [Svm, GaBp])
def test_classifiers_learn_exclusive_or(kind):
    points = np.random.default_rng(0).normal(size=(500, 2))
    people = points[:, 0] * points[:, 1] > 0
    fitted = kind.fit(points[:300], people[:300])
    assert np.mean((fitted.score(points[300:]) > 0.5) == people[300:]) > 0.9


def window_with(*blocks, view=None):
    view = view or View.of(Size(128, 64))
    return Window(t_start_us=0, t_end_us=1, view=view, frame=frame_with(*blocks))


@pytest.mark.parametrize("classifier", ["svm", "gabp"])
def test_a_fitted_baseline_finds_the_upright_shape_after_a_round_trip(tmp_path, classifier):
    rows = [
        examples(
            find_clusters(frame_with((4, 2, w, 3 * w), (30, 2, 3 * w, w)), "dbscan"),
            np.array([[8.0, 4, 2 * w, 6 * w]]),
            np.empty((0, 4)),
            View.of(Size(128, 64)),
            FRONT_END.grid,
        )
        for w in range(3, 10)
    ]
    path = tmp_path / "fitted.json"
    path.write_text(Baseline.fit(rows, FRONT_END, "dbscan", classifier).to_json())
    baseline, blocks = Baseline.read(path), [(40, 5, 5, 16), (3, 3, 17, 6)]
    assert [box[:4] for box in baseline.detect(window_with(*blocks), 0.5)] == [(80, 10, 10, 32)]
    turned = window_with(*blocks, view=View.of(Size(64, 128), rotate=90))
    assert [box[:4] for box in baseline.detect(turned, 0.5)] == [(10, 38, 32, 10)]


def test_too_few_examples_are_refused():
    with pytest.raises(InputError, match="more labelled recordings"):
        Baseline.fit([np.ones((50, 6))], FRONT_END, "dbscan", "svm")


@pytest.mark.parametrize("text", ["", "[]", '{"footfall_baseline": 2}'])
def test_a_bad_file_is_refused(tmp_path, text):
    (tmp_path / "b.json").write_text(text)
    with pytest.raises(InputError, match=r"b\.json: not a baseline"):
        Baseline.read(tmp_path / "b.json")
