"""From a source's microseconds to the time of day."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall.events.errors import InputError
from footfall.events.recording import Recording
from footfall.runner.inputs import Input, is_packet_file, open_input
from footfall.runner.options import Options
from footfall.system.digests import file_digest

_HORIZON_S = 60.0
_YEAR_2000_S, _YEAR_2200_S = 946_684_800, 7_258_118_400

_log = logging.getLogger(__name__)


class LiveClock:
    """Ties a live source's clock to the computer's, from the first window on.

    A window can arrive late but never early, so the offset is the least of the last minute or two.
    That follows a sensor's drift, and ignores queues. The offset is to the monotonic clock, so a
    step of the computer's date shows at once.
    """

    def __init__(
        self,
        monotonic: Callable[[], float] = time.monotonic,
        wall: Callable[[], float] = time.time,
    ) -> None:
        self._monotonic, self.now_s = monotonic, wall
        self.restart()

    def restart(self) -> None:
        """Forget the source, which has been opened again."""
        self._earlier = self._latest = math.inf
        self._since = -math.inf

    def observe(self, t_us: int) -> None:
        """A window that ends at `t_us` has just arrived."""
        now = self._monotonic()
        if now - self._since > _HORIZON_S:
            self._earlier = self._latest if now - self._since < 2 * _HORIZON_S else math.inf
            self._latest, self._since = math.inf, now
        self._latest = min(self._latest, now - t_us / 1e6)

    def time_s(self, t_us: int) -> float:
        """In seconds since 1970."""
        return t_us / 1e6 + min(self._earlier, self._latest) + self.now_s() - self._monotonic()


class FileClock(NamedTuple):
    """A stored recording's place in time, and a digest of its events in whatever format."""

    offset_s: float
    first_s: float
    last_s: float
    digest: str

    @classmethod
    def of(cls, source: Input, options: Options, start: datetime | None) -> "FileClock":
        """This reads the whole recording. `start` is the time of its first event."""
        if is_packet_file(source):
            path: Path | None = Path(str(source))
            name, date, (first_us, last_us, digest) = str(path), None, _scan_packets(str(source))
        else:
            recording = open_input(source, options)
            name, path, date = recording.name, recording.path, recording.date
            first_us, last_us, digest = _scan_events(recording)
        first_s, last_s = first_us / 1e6, last_us / 1e6
        if start is None and _YEAR_2000_S < first_s < _YEAR_2200_S:
            offset_s = 0.0
        elif known := start or date:
            offset_s = known.timestamp() - first_s
        else:
            offset_s = (path.stat().st_mtime if path else time.time()) - last_s
            _log.warning(
                "%s: it holds no date, so took it to end at %s, %s. --start sets its time.",
                name,
                f"{datetime.fromtimestamp(last_s + offset_s):%Y-%m-%d %H:%M:%S}",
                "when the file was last changed" if path else "now",
            )
        if not 0 <= first_s + offset_s <= last_s + offset_s < _YEAR_2200_S:
            raise InputError(f"{name}: its dates do not lie between 1970 and 2200. Check --start.")
        return cls(offset_s, first_s + offset_s, last_s + offset_s, digest)

    def time_s(self, t_us: int) -> float:
        return t_us / 1e6 + self.offset_s


def _scan_events(recording: Recording) -> tuple[int, int, str]:
    """The first and last time, and a digest that does not depend on the chunks."""
    digests, first_us, last_us = [hashlib.sha256() for _ in "txyp"], None, 0
    for events in filter(len, recording.chunks()):
        first_us = int(events.t[0]) if first_us is None else first_us
        last_us = int(events.t[-1])
        for digest, column in zip(digests, (events.t, events.x, events.y, events.p), strict=True):
            digest.update(np.ascontiguousarray(column).data)
    whole = hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()
    return first_us or 0, max(last_us, first_us or 0), whole


def _scan_packets(name: str) -> tuple[int, int, str]:
    from footfall.runner.packet_files import read_packets

    first_us, last_us = None, 0
    for packet in read_packets(Path(name)):
        if packet.is_window:
            start_us, end_us = packet.times_us
            first_us, last_us = start_us if first_us is None else first_us, max(last_us, end_us)
    return first_us or 0, last_us, file_digest(Path(name))
