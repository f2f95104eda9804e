"""A block that walks to and fro, and a stand-in for the network that finds it at no cost."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np

from footfall import api
from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import Evt2Encoder
from footfall.spec.heads import Box

SENSOR = Size(160, 120)
LINE = (80, 0, 80, 120)
OPTIONS = api.Options(size=SENSOR, denoise=False)
HEADER = f"% evt 2.0\n% geometry {SENSOR}\n% end\n".encode()
WALK_US = 600_000
LEFTS = np.round(68 - 20 * np.cos(np.pi * (np.arange(15) + 0.5) / 15)).astype(int)


def walk(start_us, forward=True, there_and_back=False):
    """Fifteen windows of a block's corners, as it starts, crosses the line and stops."""
    lefts = LEFTS[:: 1 if forward else -1]
    lefts = np.concatenate([lefts, lefts[::-1]]) if there_and_back else lefts
    t = start_us + np.arange(len(lefts))[:, None] * 40_000 + np.arange(32) * 1000 + 500
    x, y = lefts[:, None] + np.tile([0, 24, 0, 24], 8), np.tile([30, 30, 90, 90], 8 * len(lefts))
    return Events.of(t.ravel(), x.ravel(), y, y > 50)


def walks(count, start_us=0):
    """One person, forward and backward by turns."""
    return Events.join(walk(start_us + n * WALK_US, n % 2 == 0) for n in range(count))


def raw(events):
    return HEADER + Evt2Encoder().feed(events).tobytes()


def find_block(detector, window):
    """In place of `Detector.find`: the box around all that is in the frame."""
    cells = window.frame.any(axis=0)
    cells = cells.T if window.view.transpose else cells
    cells = cells[:: -1 if window.view.mirror_y else 1, :: -1 if window.view.mirror_x else 1]
    (rows,), (columns,) = cells.any(axis=1).nonzero(), cells.any(axis=0).nonzero()
    if not len(rows):
        return []
    left, top, width, height = window.view.roi
    x1, x2 = columns[[0, -1]] * width // cells.shape[1]
    y1, y2 = rows[[0, -1]] * height // cells.shape[0]
    logit = detector.model.head.min_logit(0.95)
    return [Box(int(left + x1), int(top + y1), int(x2 - x1), int(y2 - y1), logit)]


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Camera:
    """An iterable of batches, which a test feeds while another thread counts."""

    def __init__(self):
        self._batches, self._t_us, self._forward, self.ended = [walk(0)[:1]], 0, True, False

    def __iter__(self):
        while self._batches or not self.ended:
            time.sleep(0 if self._batches else 0.01)
            yield self._batches.pop(0) if self._batches else walk(0)[:0]

    def pass_by(self, count=1):
        for _ in range(count):
            self._batches.append(walk(self._t_us, self._forward))
            self._t_us, self._forward = self._t_us + WALK_US, not self._forward


@contextmanager
def counting(**arguments):
    """Yields a camera and the crossings so far, which `api.count` finds in a thread."""
    camera, crossings, errors = Camera(), [], []

    def count():
        try:
            for crossing in api.count(iter(camera), **{"options": OPTIONS} | arguments):
                crossings.append(crossing)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=count, daemon=True)
    thread.start()
    try:
        if port := arguments.get("serve"):
            until(lambda: errors or listens(port))
        yield camera, crossings
    finally:
        camera.ended = True
        thread.join(120)
        assert not errors and not thread.is_alive()


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
