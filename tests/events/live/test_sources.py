"""Live sources, each against a sender that the test starts on loopback."""

import itertools
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from benchmarks.streams import raw_words, stream, write_file
from footfall.events.arrays import Events
from footfall.events.errors import InputError, SourceLostError
from footfall.events.live import polling
from footfall.events.open import is_live, open_recording
from footfall.events.options import ReadOptions
from footfall.events.sensors import DAVIS346
from footfall.events.source import Damage

HEADER = b"% evt 2.0\n% geometry 346x260\n% end\n"
EVT2 = ReadOptions(word_format="evt2")


@pytest.fixture(scope="module")
def scene():
    """200 ms at 100,000 events a second."""
    events = stream(DAVIS346, "sparse", 20_000)
    events.t[:] = 5_000_000 + 10 * events.t
    return events


def time_word(t_us):
    return struct.pack("<I", 0x8000_0000 | t_us >> 6)


@contextmanager
def serving(send):
    """A TCP server that calls `send` with its one connection."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)

        def serve():
            with server.accept()[0] as peer:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                send(peer)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        thread.join(60)


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(chunks, condition, seconds=60):
    """The chunks up to the first after which `condition` holds of them."""
    seen, deadline = [], time.monotonic() + seconds
    while not (seen and condition(seen)):
        assert time.monotonic() < deadline
        seen.append(next(chunks))
    return seen


def count(chunks):
    return sum(map(len, chunks))


@pytest.mark.parametrize("format", ["evt2", "evt21-legacy", "evt3"])
def test_tcp_equals_the_file_however_it_is_cut(scene, format, tmp_path):
    data = write_file(tmp_path, scene, DAVIS346, format).read_bytes()
    cuts = [*range(120), *np.sort(np.random.default_rng(0).integers(120, len(data), 100)), None]

    def send(peer):
        for start, stop in itertools.pairwise(cuts):
            peer.sendall(data[start:stop])
            time.sleep(0.0005)

    with serving(send) as place:
        recording = open_recording(Path(f"tcp://{place}"))
        chunks = list(recording.chunks())
    assert (recording.name, recording.size, recording.live) == (f"tcp://{place}", DAVIS346, True)
    assert (Events.join(chunks), recording.damage) == (scene, Damage())
    for n, chunk in enumerate(chunks):
        later = [each.t[0] for each in chunks[n + 1 :] if len(each)]
        assert chunk.until_us is None or not later or chunk.until_us <= later[0]
    with pytest.raises(InputError, match="only once"):
        recording.read()


@pytest.mark.parametrize("silence_us", [40_000, 3_600_000_000])
def test_time_words_alone_bring_the_time(scene, silence_us):
    later_us, done = (int(scene.t[-1]) + silence_us) >> 6 << 6, threading.Event()

    def send(peer):
        peer.sendall(HEADER + raw_words(scene, "evt2").tobytes() + time_word(later_us))
        done.wait(60)

    with serving(send) as place:
        recording = open_recording(f"tcp://{place}")
        chunks = recording.chunks()
        seen = until(chunks, lambda seen: seen[-1].until_us == later_us)
        assert Events.join(seen) == scene and recording.health.events == len(scene)
        assert not len(next(chunks)) and recording.health.silent_s > 0.05
        recording.stop()
        assert not count(chunks)
        done.set()


def test_a_clock_that_restarts_in_silence_carries_on_from_the_time_words(scene):
    silent_until_us, restarted = 6_400_000 * 100, threading.Event()
    words = raw_words(scene, "evt2").tobytes()

    def send(peer):
        peer.sendall(HEADER + words + time_word(silent_until_us))
        restarted.wait(60)
        peer.sendall(raw_words(Events(scene.t + 10**6, scene.x, scene.y, scene.p), "evt2"))

    with serving(send) as place:
        chunks = open_recording(f"tcp://{place}").chunks()
        until(chunks, lambda seen: seen[-1].until_us == silent_until_us)
        restarted.set()
        assert np.array_equal(Events.join(chunks).t, scene.t - scene.t[0] + silent_until_us)


def test_a_named_pipe_notes_a_lost_byte_at_once(scene, tmp_path, caplog):
    os.mkfifo(tmp_path / "pipe")
    words, done = raw_words(scene, "evt2").tobytes(), threading.Event()

    def send():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            pipe.write(HEADER + words[:40_001] + words[40_002:])
            done.wait(60)

    threading.Thread(target=send, daemon=True).start()
    recording = open_recording(tmp_path / "pipe")
    seen = until(recording.chunks(), lambda seen: len(seen[-1]) and seen[-1].t[-1] == scene.t[-1])
    done.set()
    assert Events.join(seen)[-10_000:] == scene[-10_000:] and count(seen) > len(scene) - 5
    assert recording.health.resyncs == 1 and "resynchronised" in caplog.text


def test_a_broken_connection_is_told_after_its_last_events(scene):
    received = threading.Event()

    def send(peer):
        peer.sendall(HEADER + raw_words(scene, "evt2").tobytes())
        received.wait(60)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with serving(send) as place:
        chunks = open_recording(f"tcp://{place}").chunks()
        until(chunks, lambda seen: count(seen) == len(scene))
        received.set()
        with pytest.raises(SourceLostError, match=f"tcp://{place}: the connection is lost"):
            list(chunks)
    with pytest.raises(SourceLostError, match="cannot connect"):
        open_recording(f"tcp://{place}")
    with serving(lambda peer: None) as place, pytest.raises(SourceLostError, match="closed"):
        open_recording(f"tcp://{place}")


@pytest.mark.parametrize("name", ["tcp://127.0.0.1", "udp://127.0.0.1:70000", "dv://:1"])
def test_an_address_needs_a_host_and_a_port(name):
    with pytest.raises(InputError, match="a host and a port"):
        open_recording(name)


def send_datagrams(port, datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, ("127.0.0.1", port))
            time.sleep(0.0002)


@pytest.mark.parametrize("format", ["evt2", "evt3"])
@pytest.mark.parametrize(("length", "lost"), [(1400, None), (1400, 30), (1001, 30)])
def test_a_lost_datagram_costs_only_its_events(scene, format, length, lost, caplog):
    data, port = raw_words(scene, format).tobytes(), free_port(socket.SOCK_DGRAM)
    datagrams = [data[at : at + length] for at in range(0, len(data), length)]
    options = ReadOptions(word_format=format)
    recording = open_recording(f"udp://127.0.0.1:{port}", size=DAVIS346, options=options)
    send_datagrams(port, [each for n, each in enumerate(datagrams) if n != lost])
    chunks = recording.chunks()
    seen = until(chunks, lambda seen: len(seen[-1]) and seen[-1].t[-1] == scene.t[-1])
    found = Events.join(seen)
    assert found[:4000] == scene[:4000] and found[-10_000:] == scene[-10_000:]
    assert (found == scene) == (lost is None) and len(found) > len(scene) - 360
    noted = recording.health.lost_datagrams if length == 1400 else recording.health.resyncs
    assert noted == (lost is not None) == ("lost" in caplog.text)
    with pytest.raises(InputError, match="cannot listen"):
        open_recording(f"udp://127.0.0.1:{port}", size=DAVIS346)
    chunks.close()
    open_recording(f"udp://127.0.0.1:{port}", size=DAVIS346)


def test_udp_takes_the_size_from_a_header(scene):
    port, opened = free_port(socket.SOCK_DGRAM), threading.Event()

    def send():
        while not opened.wait(0.01):
            send_datagrams(port, [HEADER])

    threading.Thread(target=send, daemon=True).start()
    recording = open_recording(f"udp://127.0.0.1:{port}")
    opened.set()
    assert (recording.size, recording.format) == (DAVIS346, "evt2")


@pytest.mark.parametrize("limit", [{"MAX_BACKLOG_BYTES": 30_000}, {"WARM_UP_S": 0, "MAX_LAG_S": 0}])
def test_falling_behind_drops_a_whole_stretch_and_counts_it(scene, limit, monkeypatch, caplog):
    for name, value in limit.items():
        monkeypatch.setattr(polling, name, value)
    data, port = raw_words(scene, "evt2").tobytes(), free_port(socket.SOCK_DGRAM)
    recording = open_recording(f"udp://127.0.0.1:{port}", size=DAVIS346, options=EVT2)
    send_datagrams(port, [data[at : at + 1000] for at in range(0, len(data), 1000)])
    time.sleep(0.2)
    seen = until(recording.chunks(), lambda s: count(s) + recording.damage.dropped_events == 20_000)
    health = recording.health
    assert Events.join(seen) == scene[health.dropped_events :]
    assert health.dropped_us == scene.t[health.dropped_events - 1] - scene.t[0] > 100_000
    assert health.overruns == 1 and f"held {health.dropped_events:,} event" in caplog.text


WRITER = """
import os, sys, time
import dv_processing as dv
import numpy as np
stream = dv.io.Stream.EventStream(0, "events", "test", (346, 260))
stream.setCompression(getattr(dv.CompressionType, sys.argv[3]))
writer = dv.io.NetworkWriter("127.0.0.1", int(sys.argv[1]), stream)
print(flush=True)
while not writer.getClientCount():
    time.sleep(0.01)
for rows in np.load(sys.argv[2]).reshape(-1, 10, 4).tolist():
    store = dv.EventStore()
    for t, x, y, p in rows:
        store.push_back(t, x, y, bool(p))
    writer.writeEvents(store)
    while writer.getQueuedPacketCount() > 100:
        time.sleep(0.001)
print(flush=True)
sys.stdin.read()
os._exit(0)
"""


@pytest.mark.parametrize("compression", ["NONE", "ZSTD"])
def test_dv_processing_s_network_writer(scene, compression, tmp_path):
    pytest.importorskip("dv_processing")
    np.save(tmp_path / "a.npy", np.c_[scene.t, scene.x, scene.y, scene.p])
    port = free_port(socket.SOCK_STREAM)
    command = [sys.executable, "-c", WRITER, str(port), tmp_path / "a.npy", compression]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            recording = open_recording(f"dv://127.0.0.1:{port}")
            # 2,000 packets wait unread, which is more than the library's own reader keeps.
            writer.stdout.readline()
            chunks = recording.chunks()
            seen = until(chunks, lambda seen: count(seen) == len(scene))
            writer.stdin.close()
            assert not count(chunks)
        finally:
            writer.kill()
    assert (Events.join(seen), recording.size) == (scene, DAVIS346)


def test_an_iterable_is_asked_for_no_more_than_is_needed(scene):
    asked, rows = [], np.zeros(1000, [("t", "u8"), ("x", "u2"), ("y", "u2"), ("on", "?")])

    def batches():
        for at in range(0, len(scene), 1000):
            asked.append(at)
            for name, column in zip(rows.dtype.names, "txyp", strict=True):
                rows[name] = getattr(scene, column)[at : at + 1000]
            yield rows

    recording = open_recording(batches(), size=DAVIS346)
    seen = until(recording.chunks(), lambda seen: count(seen) == 8000)
    assert Events.join(seen) == scene[:8000] and len(asked) == 8


def test_an_iterable_that_blocks_after_a_gap_still_gives_its_events(scene):
    done = threading.Event()

    def batches():
        yield scene
        yield Events.of([10**10], [1], [2], [1])
        done.wait(60)

    until(open_recording(batches(), size=DAVIS346).chunks(), lambda s: count(s) > len(scene), 20)
    done.set()


def test_a_list_of_batches_is_like_a_file(scene):
    recording = open_recording([scene[:5], Events.empty(0), scene[5:]])
    assert (recording.live, recording.size, recording.read()) == (False, DAVIS346, scene)
    with pytest.raises(InputError, match="--size"):
        open_recording(iter([scene]))
    with pytest.raises(InputError, match="a str is not a batch"):
        open_recording(iter(["a.raw"]), size=DAVIS346).read()


def test_a_file_named_camera_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert all(map(is_live, ["-", "camera", "camera:00050423", Path("udp://[::1]:9"), iter([])]))
    (tmp_path / "camera").touch()
    assert not any(map(is_live, ["camera", "tcp.raw", np.zeros((1, 4)), [Events.empty(0)]]))
