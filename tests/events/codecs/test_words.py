"""The sensor words: round trips across wraps, and any stream of words against a plain decoder."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.streams import evt3_words, evt21_words, write_file
from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import WRAP_US, Evt2Decoder, Evt2Encoder
from footfall.events.codecs.evt3 import Evt3Decoder
from footfall.events.codecs.evt21 import Evt21Decoder
from footfall.events.errors import InputError
from footfall.events.open import open_recording


@st.composite
def across_wrap(draw, wrap_us, longest_gap_us, size=(2048, 2048)):
    """Events that start just before a wrap, in bursts along rows and with long gaps."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.integers(1, 3000))
    steps = rng.choice([0, 0, 0, 1, 70, 5000], count)
    gaps = draw(st.lists(st.integers(0, longest_gap_us), max_size=4))
    steps[rng.integers(count, size=len(gaps))] = gaps
    t = wrap_us - draw(st.integers(1, 10_000)) + np.cumsum(steps) - steps[0]
    x = np.cumsum(rng.choice([1, 1, 2, 300], count)) % size[0]
    y, p = (rng.integers(n, size=count).repeat(16)[:count] for n in (size[1], 2))
    return Events.of(t, x, y, p)


def in_pieces(feed, items, piece):
    return [feed(items[start : start + piece]) for start in range(0, len(items), piece)]


pieces = st.sampled_from([3, 100, 1 << 20])


@given(across_wrap(WRAP_US, 3 * WRAP_US), pieces)
def test_evt2_round_trips(events, piece):
    words = np.concatenate(in_pieces(Evt2Encoder().feed, events, piece))
    assert np.array_equal(words, Evt2Encoder().feed(events))
    assert Events.join(in_pieces(Evt2Decoder().feed, words, piece)) == events


@given(across_wrap(WRAP_US, 3 * WRAP_US), pieces, st.booleans())
def test_evt21_round_trips(events, piece, legacy):
    words = evt21_words(events)
    words = words << 32 | words >> 32 if legacy else words
    assert Events.join(in_pieces(Evt21Decoder(legacy=legacy).feed, words, piece)) == events


@given(across_wrap(1 << 24, 3 << 24), pieces)
def test_evt3_round_trips(events, piece):
    assert Events.join(in_pieces(Evt3Decoder().feed, evt3_words(events), piece)) == events


@pytest.mark.parametrize(("format", "bits"), [("dat", 32), ("aedat2", 32), ("aedat3", 31)])
@given(data=st.data())
def test_records_round_trip(tmp_path_factory, format, bits, data):
    events = data.draw(across_wrap(1 << bits, 1 << 29, (640, 480)))
    path = write_file(tmp_path_factory.getbasetemp(), events, Size(640, 480), format)
    assert (
        Events.join(open_recording(path).chunks(data.draw(st.sampled_from([50, 9999])))) == events
    )


def test_evt2_sends_time_only_when_it_changes():
    words = Evt2Encoder().feed(Events.of([64, 127, 128], [1, 2, 3], [4, 5, 6], [1, 0, 1]))
    assert words.tolist() == [0x80000001, 0x10000804, 0x0FC01005, 0x80000002, 0x10001806]


def test_evt2_refuses_a_gap_that_would_fill_the_disk():
    with pytest.raises(InputError, match="gap"):
        Evt2Encoder().feed(Events.of([0, 1 << 60], [0, 0], [0, 0], [0, 0]))


def test_evt2_skips_other_words_and_counts_untimed_events():
    decoder = Evt2Decoder()
    events = decoder.feed([0x10000804, 0x80000001, 0xA0000001, 0xE0000000, 0xF0000000, 0x00400805])
    assert (events, decoder.untimed) == (Events.of([65], [1], [5], [0]), 1)


@given(st.integers(0, 2**32), pieces)
def test_evt2_takes_words_of_every_type_in_any_order(seed, piece):
    rng = np.random.default_rng(seed)
    words = rng.integers(1 << 32, size=2500) >> 3 * (rng.random(2500) < rng.random())
    words[0] = 8 << 28
    is_time = words >> 28 == 8
    highs = np.cumsum(is_time * rng.integers(9, size=2500))
    words[is_time] = 8 << 28 | highs[is_time]
    every = Events.of(highs << 6 | words >> 22 & 63, words >> 11 & 2047, words & 2047, words >> 28)
    assert Events.join(in_pieces(Evt2Decoder().feed, words, piece)) == every[words >> 28 < 2]


def test_a_step_back_across_a_wrap_is_no_wrap():
    events = Events.of([WRAP_US - 2, WRAP_US + 1, WRAP_US - 1, WRAP_US + 2], *[[0] * 4] * 3)
    assert Evt2Decoder().feed(Evt2Encoder().feed(events)) == events


@pytest.mark.parametrize("wild", [0x010, 0x500, 0x900, 0xFFF])
def test_a_wild_time_word_leaves_no_false_wrap(wild):
    words = [0x8100, 0x2000, 0x8000 | wild, 0x2000, 0x8101, 0x2000]
    assert Evt3Decoder().feed(words).t[[0, 2]].tolist() == [0x100000, 0x101000]


def plain_evt3(words):
    rows, high, low, y, base, polarity = [], 0, 0, 0, 0, 0
    for word in words:
        kind, value = word >> 12, word & 0xFFF
        if kind == 0:
            y = value & 0x7FF
        elif kind == 2:
            rows.append((high << 12 | low, value & 0x7FF, y, value >> 11))
        elif kind == 3:
            base, polarity = value & 0x7FF, value >> 11
        elif kind in (4, 5):
            width = 12 if kind == 4 else 8
            rows += [
                (high << 12 | low, base + n, y, polarity) for n in range(width) if value >> n & 1
            ]
            base += width
        elif kind == 6:
            low = value
        elif kind == 8 and value != high:
            high, low = value, 0
    return Events.of(*np.array(rows, np.int64).reshape(-1, 4).T)


@given(st.integers(0, 2**32), pieces)
def test_evt3_takes_words_in_any_order(seed, piece):
    rng = np.random.default_rng(seed)
    words = rng.integers(1 << 16, size=2500)
    words[rng.random(2500) < 0.1] = 0x4FFF
    words[rng.random(2500) < 0.1] &= 0xF000
    words[0] = 0x8000
    highs = words >> 12 == 8
    words[highs] = 0x8000 | np.cumsum(rng.random(highs.sum()) < rng.random() ** 4)
    assert Events.join(in_pieces(Evt3Decoder().feed, words, piece)) == plain_evt3(words.tolist())
