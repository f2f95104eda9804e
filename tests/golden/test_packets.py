"""The Huffman code, the packets around it, and what survives damage to them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from footfall import api
from footfall.events.errors import InputError
from footfall.golden.front_end.chain import windows
from footfall.golden.huffman import compress, expand, fit_table
from footfall.golden.packetiser import frame_packets
from footfall.golden.unpacker import unpack
from footfall.runner.models import SHIPPED
from footfall.spec.encodings import Frequency
from footfall.spec.front_end import FrameShape
from footfall.spec.wire.code_table import MAX_CODE_BITS, CodeTable
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import Kind, Packet, framed, kept_tables
from tests.streams import FRONT_END, model, scattered, settings

MODEL = model()
WINDOWS = list(windows([scattered(7, count=9000, span_us=140_000)], FRONT_END, settings()))
PACKETS = list(frame_packets(WINDOWS, MODEL))
FRAMES = [packet.to_bytes() for packet in PACKETS if packet.is_window][:12]


def random_frame(shape, density, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 1 << shape.bits, shape[:3], np.uint8)
    return values * (rng.random(shape[:3]) < density)


def read(data, piece=1 << 20):
    reader = PacketReader("stream")
    found = [p for at in range(0, len(data), piece) for p in reader.feed(data[at : at + piece])]
    return found + reader.finish(), reader


def same(found, expected):
    def facts(w):
        return w.t_start_us, w.t_end_us, w.view, w.frame.tolist()

    return list(map(facts, found)) == list(map(facts, expected))


shapes = st.builds(
    FrameShape, st.integers(1, 5), st.integers(4, 90), st.integers(4, 90), st.integers(1, 8)
)


@given(shapes, st.sampled_from([0, 0.0003, 0.05, 0.5, 1]), st.integers(0, 99))
def test_any_frame_comes_back_through_any_table(shape, density, seed):
    frame = random_frame(shape, density, seed)
    table = fit_table([random_frame(shape, 0.01, 0)], shape)
    payload = compress(frame, shape, table)
    assert np.array_equal(expand(payload, shape, table), frame)
    assert expand(payload + b"\0", shape, table) is None
    assert table.by_context.max() <= MAX_CODE_BITS


@given(st.binary(max_size=300))
def test_any_payload_is_a_frame_or_is_refused(payload):
    frame = expand(payload, FRONT_END.frame, MODEL.table)
    assert frame is None or frame.shape == FRONT_END.frame[:3]


def test_a_small_payload_worked_out_by_hand():
    # Sixteen tokens of 4 bits: codes count up, and are sent from their top bit. Four zeros are run
    # class 2 (0010) and 00; the symbol 1 is token 12 (1100); three zeros are 0001 and 1.
    shape, table = FrameShape(1, 8, 1, 2), CodeTable(bytes([4] * 15 * 4))
    frame = np.array([0, 0, 0, 0, 1, 0, 0, 0], np.uint8).reshape(1, 8, 1)
    bits = "0010" + "00" + "1100" + "0001" + "1"
    assert compress(frame, shape, table) == int(bits[::-1], 2).to_bytes(2, "little")


def test_a_fitted_table_beats_the_plain_one():
    frames = [window.frame for window in WINDOWS]
    sizes = [
        sum(len(compress(frame, FRONT_END.frame, table)) for frame in frames)
        for table in (fit_table(frames, FRONT_END.frame), MODEL.table)
    ]
    assert sizes[0] < sizes[1]


@given(st.integers(1, 200))
def test_a_stream_decodes_on_its_own_in_pieces_of_any_size(piece):
    packets, reader = read(b"".join(packet.to_bytes() for packet in PACKETS[:9]), piece)
    assert same(unpack(packets, "stream"), WINDOWS[:8])
    assert (reader.lost, reader.damaged, reader.restarts) == (0, 0, 0)


def test_a_start_in_mid_stream_waits_for_the_next_table():
    packets, reader = read(b"".join(packet.to_bytes() for packet in PACKETS[11:])[9:])
    assert same(unpack(packets, "stream"), WINDOWS[11:])
    assert reader.lost == 1


@given(st.integers(0, len(FRAMES) - 1), st.integers(0, 999), st.integers(0, 11))
def test_damage_loses_only_the_packet_that_it_touches(number, place, how):
    hurt = bytearray(FRAMES[number])
    place %= len(hurt)
    if how < 8:
        hurt[place] ^= 1 << how
    else:
        del hurt[place : place + how - 7]
    packets, reader = read(b"".join([*FRAMES[:number], hurt, *FRAMES[number + 1 :]]))
    kept = WINDOWS[: len(FRAMES)]
    if len(packets) < len(FRAMES):
        kept.pop(number)
    assert same(unpack(packets, "stream", MODEL), kept)
    assert reader.lost == len(FRAMES) - len(kept)


def test_a_stream_that_begins_again_loses_nothing():
    _, reader = read(b"".join(FRAMES[:5] + FRAMES))
    assert (reader.lost, reader.restarts) == (0, 1)


def test_a_model_takes_any_grid_and_table_of_its_encoding():
    table = fit_table([WINDOWS[0].frame], FRONT_END.frame)
    other = replace(MODEL, table=table, front_end=replace(FRONT_END, grid=(64, 64)))
    assert same(unpack(PACKETS, "stream", other), WINDOWS)
    assert same(unpack(PACKETS[1:5], "stream", replace(other, table=MODEL.table)), WINDOWS[:4])


def test_another_encoding_or_a_missing_table_is_refused():
    for encoding in (Frequency(bits=FRONT_END.encoding.bits), Frequency(bits=5)):
        other = replace(MODEL, front_end=replace(FRONT_END, encoding=encoding))
        with pytest.raises(InputError, match="another encoding than the frequency"):
            list(unpack(PACKETS, "stream", other))
    with pytest.raises(InputError, match="is not in the stream"):
        list(unpack(PACKETS[1:5], "stream"))


def test_a_header_that_lies_under_a_good_crc_is_refused():
    lie = Packet(dict(PACKETS[1].header) | {"height": 11}, PACKETS[1].payload)
    with pytest.raises(InputError, match="not a frame of its own shape"):
        list(unpack([lie], "stream", MODEL))


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match="format version 2"):
        read(framed(bytes([2 << 4 | Kind.FRAME, 0, 0])))


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_tables_are_kept_for_good(name):
    shipped = api.load_model(name)
    assert kept_tables()[shipped.frame_identity] == shipped.table


@pytest.mark.parametrize("name", ["yolo", "presence", "own-table"])
def test_stored_packets_of_version_1_keep_opening(name):
    stored = Path(__file__).parent / "stored"
    found = np.stack([window.frame for window in api.decode(stored / f"{name}.ffp")])
    assert np.array_equal(found, np.load(stored / "frames.npz")[name])


def test_packets_are_smaller_than_zstd_on_real_recordings(data):
    yolo, ours, theirs = api.load_model("yolo"), 0, 0
    for path in sorted(data.glob("real/*/*.npz"))[::5]:
        found = list(api.frames(path))
        ours += sum(len(packet.to_bytes()) for packet in frame_packets(found, yolo))
        for window in found:
            bits = np.unpackbits(window.frame[..., None], axis=-1)[..., -3:]
            theirs += len(zstandard.compress(np.packbits(bits).tobytes(), 19))
    assert ours < theirs
