"""Lost bytes cost only the events around them, in every encoding and however the rest is cut."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.streams import raw_words, stream
from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.formats.raw import RawDecoder, RawHeader
from footfall.events.open import open_recording
from footfall.events.options import WORD_FORMATS, ReadOptions
from footfall.events.sensors import DAVIS346, HD
from footfall.events.source import Damage


def decoded(data, word_format, size, piece=1 << 20):
    damage = Damage()
    decoder = RawDecoder(RawHeader(word_format=word_format), size, damage)
    data = np.frombuffer(bytearray(data), np.uint8)
    parts = [
        decoder.decode(decoder.aligner.feed(data[at : at + piece]))
        for at in range(0, len(data), piece)
    ]
    return Events.join([*parts, decoder.finish()]), damage


def differing(found, events):
    """How many events lie between the first that differs and the last."""
    count = min(len(found), len(events))

    def same(part):
        equal = [
            getattr(found, n)[part][:count] == getattr(events, n)[part][:count] for n in "txyp"
        ]
        return int(np.append(np.all(equal, axis=0), False).argmin())

    return max(len(found), len(events)) - same(slice(None)) - same(slice(None, None, -1))


@pytest.mark.parametrize("word_format", WORD_FORMATS)
@given(
    size=st.sampled_from([DAVIS346, HD]),
    kind=st.sampled_from(["sparse", "dense"]),
    place=st.floats(0.1, 0.9),
    change=st.sampled_from([-1, -1, -3, -101, 1]),
    piece=st.sampled_from([61, 1000]),
)
def test_lost_bytes_cost_only_the_events_around_them(word_format, size, kind, place, change, piece):
    events = stream(size, kind, 3000)
    events.t[:] += 1 << 22
    data = raw_words(events, word_format).tobytes()
    at = int(place * len(data))
    data = data[:at] + b"\x5a" * change + data[at + max(-change, 0) :]
    found, damage = decoded(data, word_format, size)
    assert decoded(data, word_format, size, piece) == (found, damage)
    # The events up to the next time word take the time of the last.
    assert differing(found, events) < {"sparse": 200, "dense": 1500}[kind]
    assert found.t[-1] == events.t[-1] and np.abs(found.t - events.t[0]).max() < 5000
    assert damage.resyncs >= 1 and not damage.cut_short


@pytest.mark.parametrize("word_format", WORD_FORMATS)
def test_sound_words_pass_untouched_with_gaps_and_events_outside(word_format):
    events = stream(HD, "dense", 6000)
    events.t[:] += np.arange(6000) // 700 * 1_900_000
    events.y[:] = events.y % 200 + 100 * (np.arange(6000) // 4 % 9 == 0)
    events.x[:] %= 320
    data = raw_words(events, word_format).tobytes()
    assert decoded(data, word_format, DAVIS346, 999) == (events, Damage())


@pytest.mark.parametrize("word_format", WORD_FORMATS)
@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_words_with_no_header_show_their_encoding(word_format, kind, tmp_path):
    events = stream(DAVIS346, kind, 3000)
    raw_words(events, word_format).tofile(tmp_path / "a.bin")
    assert open_recording(tmp_path / "a.bin").read() == events


@pytest.mark.parametrize(("true", "given"), [("evt2", "evt3"), ("evt3", "evt2"), ("evt4", "evt2")])
def test_the_wrong_encoding_is_refused(true, given, tmp_path):
    raw_words(stream(DAVIS346, "sparse", 3000), true).tofile(tmp_path / "a.raw")
    options = ReadOptions(word_format=given)
    with pytest.raises(InputError, match="--word-format"):
        open_recording(tmp_path / "a.raw", size=DAVIS346, options=options).read()


@pytest.mark.parametrize("name", ["real/sparklers_evt2.raw", "derived/edge_evt3.raw"])
def test_a_camera_s_own_words_recover(data, name, tmp_path):
    whole = (data / "formats" / name).read_bytes()[:200_000]
    (tmp_path / "a.raw").write_bytes(whole)
    events = open_recording(tmp_path / "a.raw").read()
    for at in range(10_000, 190_000, 3001):
        (tmp_path / "a.raw").write_bytes(whole[:at] + whole[at + 1 :])
        assert differing(open_recording(tmp_path / "a.raw").read(), events) < 1000
