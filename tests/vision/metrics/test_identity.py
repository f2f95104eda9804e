import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trackeval.metrics import CLEAR, Identity

from footfall.vision.matching import overlaps
from footfall.vision.metrics.identity import IdentityTally


def trackeval(frames):
    data = {"similarity_scores": [iou for *_, iou in frames], "num_timesteps": len(frames)}
    for column, name in enumerate(("gt", "tracker")):
        rows = [frame[column] for frame in frames]
        ids = np.unique(np.concatenate(rows))
        data[f"{name}_ids"] = [ids.searchsorted(row) for row in rows]
        data |= {f"num_{name}_ids": len(ids), f"num_{name}_dets": sum(map(len, rows))}
    quiet = {"PRINT_CONFIG": False}
    return Identity(quiet).eval_sequence(data) | CLEAR(quiet).eval_sequence(data)


@given(st.integers(0, 10_000))
def test_idf1_and_switches_are_trackevals(seed):
    rng = np.random.default_rng(seed)
    places, names, frames = rng.integers(0, 12, (5, 2)), np.arange(5), []
    for _ in range(30):
        places = places + rng.integers(-1, 2, places.shape)
        names = rng.permutation(9)[:5] if rng.random() < 0.15 else names
        truth = np.c_[places, np.full((5, 2), 12.0)]
        found = truth + rng.integers(-2, 3, truth.shape)
        there, seen = rng.random((2, 5)) < rng.choice([0.1, 0.9])
        frames.append((np.flatnonzero(there), names[seen], overlaps(truth[there], found[seen])))
    tally = IdentityTally()
    for people, tracks, iou in frames:
        tally.add(people.tolist(), tracks.tolist(), iou)
    (hits, labels, boxes, switches), theirs = tally.counts(), trackeval(frames)
    assert (hits, switches) == (theirs["IDTP"], theirs["IDSW"])
    assert 2 * hits / (labels + boxes) == pytest.approx(theirs["IDF1"])
