"""A live source's output as it comes, stopping, reconnecting, and a month on the clock."""

import gc
import json
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import av
import pytest

from footfall import api
from footfall.events.codecs.evt2 import WRAP_US, Evt2Encoder
from footfall.runner.counting import session
from footfall.runner.counting.clock import LiveClock
from footfall.runner.counting.database import Database
from footfall.runner.detector import Detector
from footfall.runner.tee import Tee
from tests.doorway import HEADER, LINE, OPTIONS, find_block, raw, until, walk, walks
from tests.runner.counting.test_count import query

FOOTFALL = [sys.executable, "-m", "footfall.cli"]


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        yield server, f"tcp://127.0.0.1:{server.getsockname()[1]}"


def test_an_output_grows_in_a_quiet_scene_and_sigterm_is_the_normal_end(server, tmp_path):
    output, video = tmp_path / "a.jsonl", tmp_path / "a.mp4"
    words = ["detect", server[1], "--track", "-o", output, "--video", video]
    with subprocess.Popen([*FOOTFALL, *words]) as process, server[0].accept()[0] as peer:
        times = b"".join(
            (8 << 28 | t_us >> 6).to_bytes(4, "little") for t_us in range(600_000, 900_000, 64)
        )
        peer.sendall(raw(walk(0)) + times)
        try:
            until(lambda: output.exists() and output.read_text().count("\n") == 15)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert json.loads(output.read_text().splitlines()[-1])["t_end_us"] == 600_500
    with av.open(video) as container:
        assert len(list(container.decode())) == 15


def test_a_source_that_is_not_there_leaves_the_old_output(footfall, server, tmp_path):
    server[0].close()
    (tmp_path / "a.jsonl").write_text("old")
    assert footfall("detect", server[1], "-o", "a.jsonl").status == 2
    assert (tmp_path / "a.jsonl").read_text() == "old"


def test_count_stops_normally_while_it_waits_for_a_header(server):
    words = ["count", server[1], "--count-line", "80,0,80,120"]
    with subprocess.Popen([*FOOTFALL, *words]) as process, server[0].accept()[0]:
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0


@pytest.mark.usefixtures("blocks")
def test_count_reconnects_records_the_gaps_and_adds_to_the_totals(server, tmp_path):
    def serve():
        for data in (raw(walks(2)), HEADER[:5], raw(walks(2)), raw(walks(1))):
            with server[0].accept()[0] as peer:
                peer.sendall(data)

    arguments = {"lines": {"door": LINE}, "options": OPTIONS, "database": tmp_path / "a.db"}
    began_s = time.time()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(serve)
        run = api.count(server[1], **arguments)
        crossings = list(islice(run, 4))
        run.close()
        crossings += api.count(server[1], reconnect=False, **arguments)
    assert [each[3:5] for each in crossings] == [(1, 0), (1, 1), (2, 1), (2, 2), (3, 2)]
    assert all(began_s - 0.01 <= each.time.timestamp() <= time.time() for each in crossings)
    lost, stopped = query(tmp_path / "a.db", "SELECT what, end_s - start_s, cause FROM gaps")
    assert lost[0] == "source" and lost[1] >= 0.7 and "has ended" in lost[2]
    assert stopped[0] == "footfall"
    assert query(tmp_path / "a.db", "SELECT count(*) FROM spans") == [(3,)]


@pytest.mark.parametrize("drift", [-1e-4, 1e-4])
def test_the_clock_follows_drift_and_a_set_date_but_not_a_queue(drift):
    now = {"monotonic": 0.0, "date": 1e9}
    clock = LiveClock(lambda: now["monotonic"], lambda: now["monotonic"] + now["date"])
    for second in range(20_000):
        queued = max(0, 30 - second % 1000) if second >= 1000 else 0
        now["monotonic"], t_us = second + queued, round(second * 1e6 * (1 + drift))
        now["date"] += 3600 * (second == 9_500)
        clock.observe(t_us)
        assert clock.time_s(t_us) == pytest.approx(second + now["date"], abs=0.02)


def test_a_branch_that_waits_through_a_silence_does_not_grow():
    tee = Tee([1, 0, 0, 0, 2, 0], lambda earlier, later: None if earlier or later else 0)
    eager, late = tee.branch(), tee.branch()
    assert (list(eager), list(late)) == ([1, 0, 0, 0, 2, 0], [1, 0, 2, 0])


def test_thirty_days_with_wraps_and_a_change_of_daylight_saving(server, tmp_path, monkeypatch):
    """Someone walks there and back every three hours, before a sensor whose clock gains 50 ppm."""
    first_s, zone, now = datetime(2025, 3, 15, 0, 30, tzinfo=UTC).timestamp(), "Europe/Paris", [0.0]
    starts_s = range(0, 30 * 86400, 3 * 3600)
    assert starts_s[-1] * 1e6 > 100 * WRAP_US

    def find(detector, window):
        now[0] = window.t_end_us / 1e6 / 1.00005
        return find_block(detector, window)

    def serve():
        with server[0].accept()[0] as peer:
            encoder = Evt2Encoder()
            peer.sendall(HEADER)
            for start_s in starts_s:
                events = walk(round(start_s * 1.00005 * 25) * 40_000, there_and_back=True)
                peer.sendall(encoder.feed(events).tobytes())

    monkeypatch.setattr(Detector, "find", find)
    monkeypatch.setattr(
        session, "LiveClock", lambda: LiveClock(lambda: now[0], lambda: first_s + now[0])
    )
    places = {"lines": {"door": LINE}, "zones": {"mat": (0, 0, 70, 120)}}
    objects = []
    with ThreadPoolExecutor(1) as thread:
        thread.submit(serve)
        run = api.count(
            server[1], **places, options=OPTIONS, database=tmp_path / "a.db", reconnect=False
        )
        for number, crossing in enumerate(run):
            assert crossing.time.timestamp() - first_s == pytest.approx(
                starts_s[number // 2], abs=2
            )
            if number in (80, 460):
                gc.collect()
                objects.append(sys.getallocatedblocks())
    assert objects[1] - objects[0] < 1000
    days = Counter(
        datetime.fromtimestamp(first_s + s, ZoneInfo(zone)).date().isoformat() for s in starts_s
    )
    rows = [
        row for row in api.totals(tmp_path / "a.db", by="day", timezone=zone) if row.kind == "line"
    ]
    assert {row.start: (row.forward, row.backward) for row in rows} == {
        d: (n, n) for d, n in days.items()
    }
    assert crossing[3:5] == (240, 240)


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 30, 23), (10, 26, 25)])
def test_the_day_on_which_the_clocks_change(tmp_path, month, day, hours):
    database, zone = Database(tmp_path / "a.db"), ZoneInfo("Europe/Paris")
    span = [datetime(2025, month, day + n, tzinfo=zone).timestamp() for n in (0, 1)]
    with database.changing() as connection:
        connection.executemany("INSERT INTO spans VALUES (?, ?)", [span, (span[0], span[0] + 9)])
        rows = [(s,) for s in range(int(span[0]), int(span[1]), 1200)]
        connection.executemany("INSERT INTO crossings VALUES (?, 'a', 'forward', 0, '')", rows)
    database.close()
    by_hour, [whole] = (
        api.totals(tmp_path / "a.db", by=by, timezone=zone.key) for by in ("hour", "day")
    )
    assert [(row.forward, row.watched_s) for row in by_hour] == [(3, 3600)] * hours
    assert (whole.forward, whole.watched_s) == (3 * hours, 3600 * hours)
