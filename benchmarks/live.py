"""From a window's last word on a socket to its line of output, with the stream in real time.

This is wall time, so it needs a machine with a core to spare for the sender.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np

from benchmarks.streams import repeated
from footfall import api
from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import Evt2Encoder

HEADING = (
    "| Command | Scene | Events a second | Lines | Median ms | 99th percentile ms |\n"
    "|---|---|---|---|---|---|"
)
SECONDS, WARM_UP_S, CLIP_S = 24, 4, 4
SENSOR = Size(346, 260)
SEND_US = 1024
"""The camera sends what it has this often, and ends each piece with a time word."""


def pieces(events: Events) -> list[bytes]:
    ends_us = np.arange(1, SECONDS * 10**6 // SEND_US) * SEND_US
    cuts, encoder = events.t.searchsorted(ends_us).tolist(), Evt2Encoder()
    return [
        encoder.feed(events[start:stop]).tobytes() + (8 << 28 | end_us >> 6).to_bytes(4, "little")
        for start, stop, end_us in zip([0, *cuts], cuts, ends_us.tolist(), strict=False)
    ]


def latencies_ms(words: list[str], stream: list[bytes], page: str | None) -> list[float]:
    sent: list[float] = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        command = [sys.executable, "-m", "footfall.cli", *words, source]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        peer = server.accept()[0]

    def send() -> None:
        with peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.sendall(f"% evt 2.0\n% geometry {SENSOR}\n% end\n".encode())
            began = time.perf_counter()
            for number, piece in enumerate(stream):
                time.sleep(max(began + number * SEND_US / 1e6 - time.perf_counter(), 0))
                sent.append(time.perf_counter())
                peer.sendall(piece)

    def watch() -> None:
        with suppress(OSError):
            while page:
                urlopen(page).read()
                time.sleep(0.08)

    for job in (send, watch):
        threading.Thread(target=job, daemon=True).start()
    with process:
        assert process.stdout
        heard = [(time.perf_counter(), line) for line in process.stdout]
    found = []
    for at, text in heard:
        line = json.loads(text)
        end_us = line.get("t_end_us") or line["t_us"]
        if WARM_UP_S < end_us / 1e6 < SECONDS - 0.1:
            found.append(1000 * (at - sent[-(-end_us // SEND_US) - 1]))
    return found


def run() -> Iterator[str]:
    with TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        spare.close()
        [clip] = api.simulate(Path(name, "a.npz"), scenario="crowd", seconds=CLIP_S, grey=False)
        list(api.count(clip, lines={"warm": (170, 0, 170, 260)}))
        crowd = api.open_input(clip).read()
        busy = Events.join(repeated(crowd, SECONDS // CLIP_S, CLIP_S * 10**6))
        quiet = busy[:: len(busy) // (SECONDS * 50)]
        lines = [f"--count-line={x},0,{x},260" for x in range(20, 340, 10)]
        kept = ["--database", f"{name}/a.db", "--serve", str(port), "--no-reconnect"]
        cases = [
            ("detect", "busy", busy, ["detect"], None),
            ("detect", "quiet", quiet, ["detect"], None),
            ("detect --track", "busy", busy, ["detect", "--track"], None),
            (
                "count --database --serve",
                "busy, with a page open",
                busy,
                ["count", *lines, *kept],
                f"http://127.0.0.1:{port}/state",
            ),
        ]
        for title, scene, events, words, page in cases:
            found = latencies_ms(words, pieces(events), page)
            median, worst = np.percentile(found, [50, 99])
            rate = len(events) // SECONDS
            yield f"| `{title}` | {scene} | {rate:,} | {len(found)} | {median:.1f} | {worst:.1f} |"


if __name__ == "__main__":
    print(HEADING, *run(), sep="\n")
