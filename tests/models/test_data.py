"""Labels stay on their people, and stay honest, through views, the pool and augmentation."""

from itertools import compress, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from footfall.events.arrays import LABEL, Events, Size
from footfall.models.data.batches import IGNORED, PERSON, REMEMBERED_WINDOWS, VACATED, Batches
from footfall.models.data.clips import HIDDEN, MAX_BOXES, Clip, Moment, plain_clip, varied_clip
from footfall.models.data.pasting import Paster
from footfall.models.data.pool import Pool
from footfall.models.data.sources import Lot
from footfall.scenes.rng import Rng
from footfall.spec.front_end import FrontEnd

FRONT_END = FrontEnd(grid=Size(144, 112))


@pytest.fixture
def pool(tmp_path):
    with Pool.open(tmp_path / "frames", FRONT_END.frame, 1000) as pool:
        yield pool


def labels(*boxes):
    return np.array([(40_000, *box, 0, track, 1) for track, box in enumerate(boxes)], LABEL)


def rectangle(x, y, w, h):
    """A window in which only this box fires, far above any noise."""
    rng, count = np.random.default_rng(0), 60 * w * h
    t = np.sort(rng.integers(40_000, size=count))
    events = Events.of(t, rng.integers(x, x + w, count), rng.integers(y, y + h, count), t % 2)
    return Moment(events, Size(346, 260), 40_000, labels((x, y, w, h)), labels())


def numbered(values, evidence=None):
    """A clip whose frames are filled with these values, and which may have a person."""
    frames = np.ones((len(values), 2, 112, 144), np.uint8) * np.uint8(values)[:, None, None, None]
    boxes = np.zeros((len(values), MAX_BOXES, 5), np.float32)
    if evidence:
        boxes[:, 3] = [(60, 30, 80, 90, each) for each in evidence]
    return Clip(frames, boxes)


def assert_box_is_on_the_bright_cells(frame, box, least):
    if box[4] >= 1:
        # A view can add hot pixels, which are patches of their own.
        patches, _ = ndimage.label(frame >= least, np.ones((3, 3)))
        rows, columns = np.nonzero(patches == np.bincount(patches[patches > 0]).argmax())
        found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert np.abs(found - box[:4]).max() <= 1.5


@given(st.integers(0, 300), st.integers(0, 200), st.integers(0, 10**6))
def test_views_keep_boxes_on_their_events(x, y, seed):
    frames, boxes = varied_clip([rectangle(x, y, 20, 50)], FRONT_END, Rng(seed), crop=True)
    assert_box_is_on_the_bright_cells(frames[0].max(axis=0), boxes[0, 0], 4)
    assert boxes[0, 0, 4] or frames.max() < 5


def test_a_clip_keeps_each_window_and_each_person_in_place():
    first, third = rectangle(10, 10, 20, 50), rectangle(200, 90, 20, 50)
    third = third._replace(boxes=labels((5, 5, 9, 9), (200, 90, 20, 50))[1:])
    silent = first._replace(events=first.events[:0])
    frames, boxes = plain_clip([first, silent, third], FRONT_END)
    assert not frames[1].any()
    assert (boxes[:, :2, 4] >= 1).tolist() == [[True, False], [False, False], [False, True]]
    assert_box_is_on_the_bright_cells(frames[2].max(axis=0), boxes[2, 1], 4)


def test_people_beyond_the_limit_become_one_ignore_region():
    crowd = labels(*[(10 * n, n, 8, 50) for n in range(30)])
    boxes = plain_clip([rectangle(0, 0, 330, 90)._replace(boxes=crowd)], FRONT_END).boxes[0]
    assert (boxes[:-1, 4] >= 1).all() and boxes[-1, 4] == HIDDEN
    assert boxes[-1, [0, 2]] == pytest.approx(np.array([150, 298]) * 144 / 346)


@pytest.mark.parametrize("crop", [None, Size(64, 80)])
def test_batches_move_boxes_with_their_frames(pool, crop):
    pool.add(Lot([plain_clip([rectangle(x, 9, 24, 70)], FRONT_END) for x in (0, 100)], []))
    batch = Batches(pool, FRONT_END, Rng(0), lanes=200, crop=crop).draw()
    for frame, rows in zip(batch.frames, batch.boxes, strict=True):
        assert_box_is_on_the_bright_cells(frame.max(axis=2), rows[0], 2)
    assert {PERSON, IGNORED} <= set(batch.boxes[:, 0, 4]) and batch.first.all()
    assert batch.boxes[:, 0, 2].max() == (crop or FRONT_END.grid).width


def test_a_person_is_a_target_from_when_they_are_made_out_until_they_are_forgotten(pool):
    evidence = [0.1] * 6 + [2] + [0] * 3 + [HIDDEN, 0]
    pool.add(Lot([numbered(range(1, 13), evidence)], [numbered([0])]))
    batches = Batches(pool, FRONT_END, Rng(0), lanes=1, sequences=1, forgetting=True)
    seen, before, kinds = False, 0, set()
    for _ in range(2500):
        (frame,), (boxes,), (first,), (still,), (skipped,), _ = batches.draw()
        value, kind = int(frame.max()), boxes[3, 4]
        assert still == (value == 0) and (still or first or abs(value - before) <= 1)
        forgotten = skipped > REMEMBERED_WINDOWS
        seen = (seen and not first and not forgotten) or value == 7
        before = value or before
        if not still:
            assert kind == (PERSON if seen and value != 11 else IGNORED)
        elif skipped:
            assert kind == (0 if forgotten else PERSON if seen and before != 11 else IGNORED)
            kinds.add(kind)
    assert kinds == {0, PERSON, IGNORED}


def test_a_state_goes_on_into_the_next_clip_only_when_nobody_is_left(pool):
    pool.add(Lot([numbered([1, 2]), numbered([3, 4], [2, 2])], []))
    batches = Batches(pool, FRONT_END, Rng(0), lanes=1, sequences=1, holding=True)
    drawn = [batches.draw() for _ in range(600)]
    clips = [int(batch.frames.max()) > 2 for batch in drawn]
    joins = {
        (clips[n - 1], bool(drawn[n].first[0])) for n in range(1, 600) if clips[n] != clips[n - 1]
    }
    assert joins == {(False, False), (False, True), (True, True)}


def test_the_place_that_someone_has_left_is_marked(pool):
    clip = numbered([1, 1, 1, 2], [2, 2, 2, 0])
    clip.boxes[3] = 0
    pool.add(Lot([clip], []))
    batches = Batches(pool, FRONT_END, Rng(0), lanes=1, sequences=1, holding=True)
    for before, now in pairwise(batches.draw() for _ in range(100)):
        gone = now.frames.max() == 2
        assert now.boxes[0, 3, 4] == (VACATED if gone else PERSON)
        assert not gone or (now.boxes[0, 3, :4] == before.boxes[0, 3, :4]).all()


def test_a_single_window_can_be_followed_by_a_pause_with_its_people(pool):
    pool.add(Lot([numbered([5], [2])], [numbered([0])]))
    batches = Batches(pool, FRONT_END, Rng(0), lanes=1, pause_share=0.25)
    pairs = [pair for pair in pairwise(batches.draw() for _ in range(500)) if pair[1].still[0]]
    assert 70 < len(pairs) < 130
    for before, pause in pairs:
        assert before.first[0] and not (pause.first[0] or pause.frames.any())
        assert (pause.boxes == before.boxes).all() and pause.boxes[0, 3, 4] == PERSON


def test_windows_with_a_false_box_come_back_more_often(pool):
    pool.add(Lot([numbered([value]) for value in range(1, 21)], []))
    batches = Batches(pool, FRONT_END, Rng(0), lanes=500)
    shares = []
    for _ in range(25):
        batch = batches.draw()
        hard = batch.frames.max(axis=(1, 2, 3)) == 7
        batches.retry(compress(batch.choices, hard))
        shares.append(hard.mean())
    assert np.mean(shares[:8]) < 0.07 < 0.08 < np.mean(shares[-8:])


@given(st.integers(0, 10**6))
def test_pasted_people_get_their_boxes_and_pasted_things_none(seed):
    paster, (source, scrap, frame) = Paster(Rng(seed)), np.zeros((3, 112, 144, 2), np.uint8)
    rows, source_rows = np.zeros((2, MAX_BOXES, 5), np.float32)
    source[30:80, 60:76], source_rows[0], scrap[:] = 5, (60, 30, 76, 80, 2), 2
    paster.collect(source, source_rows)
    for _ in range(9):
        paster.collect(scrap, rows)
    paster.paste(frame, rows)
    boxed = np.zeros(frame.shape[:2], bool)
    for left, top, right, bottom in rows[:, :4].astype(int):
        boxed[top:bottom, left:right] = True
    person = frame[..., 0] == 5
    assert not (person & ~boxed).any()
    assert person.sum() >= 0.6 * boxed.sum()
    assert frame.any() or not rows.any()


def test_the_pool_keeps_the_latest_frames_across_runs(tmp_path):
    for values in ([1, 2, 3], [4, 5]):
        with Pool.open(tmp_path / "frames", FRONT_END.frame, 3) as pool:
            for value in values:
                pool.add(Lot([numbered([value])], []))
            frames = Batches(pool, FRONT_END, Rng(0), lanes=100).draw().frames
    assert set(frames.max(axis=(1, 2, 3)).tolist()) == {3, 4, 5} and pool.lots == 5
