"""The ROS messages that carry events. A general deserialiser would make an object of each event."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt3 import Evt3Decoder
from footfall.events.codecs.libcaer import POLARITY_EVENT, compressed_events, polarity_events
from footfall.events.codecs.simd import Columns, allocate
from footfall.events.errors import InputError
from footfall.events.source import Damage

PACKET_TYPES = ("event_camera_msgs/msg/EventPacket", "event_array_msgs/msg/EventArray")
ARRAY_TYPES = tuple(
    f"{package}/msg/EventArray" for package in ("dvs_msgs", "dv_ros_msgs", "prophesee_event_msgs")
)

_ROS1_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("s", "<u4"), ("ns", "<u4"), ("p", "u1")])
# CDR aligns each field and not the event, so from the second on an event starts two bytes early.
_CDR_EVENT = np.dtype(
    {
        "names": ["x", "y", "s", "ns", "p"],
        "formats": ["<u2", "<u2", "<i4", "<u4", "u1"],
        "offsets": [1, 3, 7, 11, 15],
    }
)
_MONO_EVENT = np.dtype([("ns", "<u4"), ("x", "<u2"), ("y_and_p", "<u2")])


class Message:
    """A reader of the fields of one message, in ROS 1's encoding or ROS 2's CDR.

    It starts after the header and the sensor's size, with which both kinds of message begin.
    """

    def __init__(self, data: bytes, cdr: bool) -> None:
        if cdr and data[1] != 1:
            raise InputError("its messages are not little-endian CDR. Record them again.")
        self._data, self._cdr, self._at = memoryview(data)[4 * cdr :], cdr, 0
        self._take(8 if cdr else 12)
        self._take(self._number("I"))
        height = self._number("I")
        self.size = Size(self._number("I"), height)

    def _take(self, count: int) -> memoryview:
        self._at += count
        return self._data[self._at - count : self._at]

    def _number(self, kind: str) -> int:
        width = struct.calcsize(kind)
        self._at += -self._at % width if self._cdr else 0
        return int(struct.unpack(f"<{kind}", self._take(width))[0])

    def array(self) -> Events:
        """The events of an `EventArray`; if it is cut short, those that are whole."""
        count, dtype = self._number("I"), _ROS1_EVENT
        data: bytes | memoryview = self._data[self._at :]
        if self._cdr:
            data, dtype = b"".join([b"\0", data[:4], b"\0\0", data[4:]]), _CDR_EVENT
        rows = np.frombuffer(data, dtype, min(count, len(data) // dtype.itemsize))
        return Events(*_columns(rows))

    def packet(self) -> tuple[str, int, bytes]:
        """The encoding, time base in nanoseconds and bytes of an `EventPacket`."""
        self._number("Q")
        base_ns = self._number("q")
        encoding = bytes(self._take(self._number("I"))).rstrip(b"\0").decode()
        if self._number("B"):
            raise InputError("its events are big-endian. Record them on a little-endian machine.")
        return encoding, base_ns, bytes(self._take(self._number("I")))


@njit(cache=True, nogil=True)
def _columns(rows: NDArray[Any]) -> Columns:
    t, x, y, p = allocate(len(rows))
    for i, row in enumerate(rows):
        t[i] = np.int64(row["s"]) * 1_000_000 + np.int64(row["ns"] // np.uint32(1000))
        x[i], y[i], p[i] = row["x"], row["y"], row["p"] != 0
    return t, x, y, p


def packet_events(messages: Iterable[Message], damage: Damage) -> Iterator[Events]:
    """The events of a topic's `EventPacket`s. EVT3 keeps the sensor's own clock."""
    evt3 = Evt3Decoder()
    for message in messages:
        encoding, base_ns, data = message.packet()
        words = np.frombuffer(data, "<u2", len(data) // 2)
        if encoding == "evt3":
            yield evt3.feed(words)
            damage.untimed = evt3.untimed
        elif encoding == "libcaer_cmp":
            yield compressed_events(words, base_ns // 1000)
        elif encoding == "libcaer":
            records = np.frombuffer(data, POLARITY_EVENT, len(data) // 8)
            events = polarity_events(records, base_ns // 1000, only_valid=False)
            events.t[events.t < events.t[:1] - (1 << 30)] += 1 << 31
            yield events
        elif encoding == "mono":
            rows = np.frombuffer(data, _MONO_EVENT, len(data) // 8)
            t = (rows["ns"].astype(np.int64) + base_ns) // 1000
            yield Events.of(t, rows["x"], rows["y_and_p"] & 0x7FFF, rows["y_and_p"] >> 15)
        else:
            raise InputError(
                f"its events are encoded as {encoding[:20]!r}, and only evt3, libcaer, libcaer_cmp "
                "and mono can be read. Record in one of those."
            )
