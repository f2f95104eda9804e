"""Files of known events in the containers that other libraries write.

`piece` is the events in a chunk, packet or message. Its defaults suit the tests.
"""

import struct
from itertools import cycle

import h5py
import hdf5plugin
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from benchmarks.streams import evt3_words
from footfall.events.sensors import DAVIS346

ROS_TYPES = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    "dvs_msgs/msg/EventArray": "std_msgs/Header header\nuint32 height\nuint32 width\n"
    "dvs_msgs/Event[] events",
    "event_camera_msgs/msg/EventPacket": "std_msgs/Header header\nuint32 height\nuint32 width\n"
    "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
}


def table(events, dtype=(("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8"))):
    rows = np.zeros(len(events), list(dtype))
    for name in rows.dtype.names:
        rows[name] = getattr(events, name)
    return rows


def dsec(path, events, size=DAVIS346, piece=500):
    with h5py.File(path, "w") as file:
        file["t_offset"], file["events/width"], file["events/height"] = events.t[0], *size
        columns = {"t": (events.t - events.t[0]).astype("u4"), "x": events.x, "y": events.y}
        for name, values in (columns | {"p": events.p}).items():
            file.create_dataset(
                f"events/{name}", data=values, chunks=(piece,), **hdf5plugin.Blosc()
            )


def metavision(path, events, size=DAVIS346, piece=250):
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = str(size)
        file.create_dataset("CD/events", data=table(events), chunks=(piece,))


def runs(values):
    starts = np.flatnonzero(np.diff(values.astype(np.int64), prepend=-1))
    return zip(values[starts].tolist(), np.diff(starts, append=len(values)).tolist(), strict=True)


def ecf_block(events, form):
    """`form` 2 packs y, x and p; 1 packs x and p; 0 has masks of x."""
    now = int(events.t[0])
    out = bytearray(struct.pack("<Iq", len(events) << 2 | form, now))
    for t, count in runs(events.t):
        step, now = t - now, t
        if step >= 15:
            out += bytes(0xF0 | int(digit, 16) for digit in f"{step:x}"[::-1])
            step = 0
        out += (
            struct.pack("<BH", step << 4 | 15, count) if count > 14 else bytes([step << 4 | count])
        )
    for y, count in runs(events.y) if form < 2 else ():
        words = [y << 5 | 31, count] if count > 30 else [y << 5 | count]
        out += np.array(words, "<u2").tobytes()
    if form:
        third = 4 * form
        values = events.x.astype(int) << 1 | events.p | events.y.astype(int) * (form - 1) << 12
        a, b, c, d = np.pad(values, (0, -len(values) % 4)).reshape(-1, 4).T
        words = [
            a << third | b % (1 << third),
            b >> third << 2 * third | c % (1 << 2 * third),
            c >> 2 * third << 3 * third | d,
        ]
        return bytes(out) + np.stack(words, axis=1).astype(f"<u{2 * form}").tobytes()
    words, last = [], 0
    for x in events.x.tolist():
        if words and last < x <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> x - (words[-1] >> 5)
        else:
            words.append(x << 5)
        last = x
    out += np.array(words, "<u2").tobytes()
    for p, count in runs(events.p):
        out += struct.pack("<BH", p << 7 | 127, count) if count > 126 else bytes([p << 7 | count])
    return bytes(out)


def ecf(path, events, size=DAVIS346, piece=401, forms=(0, 1, 2)):
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = np.bytes_(str(size))
        packing = {"chunks": (piece,), "compression": 0x8ECF, "allow_unknown_filter": True}
        rows = file.create_dataset("CD/events", (len(events),), table(events).dtype, **packing)
        for start, form in zip(range(0, len(events), piece), cycle(forms)):
            rows.id.write_direct_chunk((start,), ecf_block(events[start : start + piece], form))


def flatbuffer(name, fields, tail):
    """A table of 8-byte `fields`, where None is the offset to the vector or string `tail`."""
    places = [4 + 8 * n for n in range(len(fields))]
    size = 4 + 8 * len(fields)
    vtable = struct.pack(f"<{2 + len(fields)}H", 4 + 2 * len(fields), size, *places).ljust(
        16, b"\0"
    )
    body = b"".join(
        struct.pack("<q", size - place if field is None else field)
        for field, place in zip(fields, places, strict=True)
    )
    data = struct.pack("<I4s", 24, name) + vtable + struct.pack("<i", 16) + body + tail
    return struct.pack("<I", len(data)) + data


def aedat4(path, events):
    about = (
        b'<dv version="2.0"><node name="outInfo" path="/outInfo/"><node name="0" path="/0/">'
        b'<attr key="typeIdentifier" type="string">EVTS</attr><node name="info" path="/i/">'
        b'<attr key="sizeX" type="int">346</attr><attr key="sizeY" type="int">260</attr>'
        b"</node></node></node></dv>"
    )
    header = flatbuffer(b"IOHE", [0, -1, None], struct.pack("<I", len(about)) + about + b"\0")
    parts = [b"#!AER-DAT4.0\r\n", header]
    layout = np.dtype([("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("p", "<i4")])
    for rows in np.array_split(table(events, layout.descr), 10):
        packet = flatbuffer(b"EVTS", [None], struct.pack("<I", len(rows)) + rows.tobytes())
        parts += [struct.pack("<iI", 0, len(packet)), packet]
    path.write_bytes(b"".join(parts))


def packet_bytes(events, encoding):
    """The time base in nanoseconds and the data of an `EventPacket`."""
    t, x, y, p = (getattr(events, name).astype(np.int64) for name in "txyp")
    since = t - t[0]
    if encoding == "mono":
        data = since * 1000 | x << 32 | y << 48 | p << 63
    elif encoding == "libcaer":
        data = since << 32 | x << 17 | y << 2 | p << 1 | 1
    else:
        # Every other event goes as a vector that starts at a multiple of 8.
        single = np.arange(len(t)) % 2 == 0
        words = [since >> 12, 0x1000 | since & 0xFFF, 0x2000 | x, 0x4000 | p << 11 | y & ~7]
        words += [np.where(single, 0x3000 | p << 11 | y, 0x5000 | 1 << (y & 7))]
        data = np.stack(words, axis=1).astype("<u2")
    return int(t[0]) * 1000, data.ravel().view(np.uint8)


def bag(
    path,
    events,
    storage,
    encoding=None,
    topics=("/camera/events",),
    compress=False,
    size=DAVIS346,
    piece=300,
    chunk_bytes=5000,
):
    """An `EventArray` topic, or with an `encoding` an `EventPacket` one. Returns the bag's file."""
    ros1 = storage == "bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    for name, text in ROS_TYPES.items():
        store.register(get_types_from_msg(text, name))
    stamp = store.types["builtin_interfaces/msg/Time"]
    header = store.types["std_msgs/msg/Header"](*[0] * ros1, stamp(0, 0), "left")
    kind = "event_camera_msgs/msg/EventPacket" if encoding else "dvs_msgs/msg/EventArray"
    parts = [events[start : start + piece] for start in range(0, len(events), piece)]
    if encoding == "evt3":
        contents = [
            (0, words.view("u1")) for words in np.array_split(evt3_words(events), len(parts))
        ]
    elif encoding:
        contents = [packet_bytes(part, encoding) for part in parts]
    if encoding:
        bodies = [(0, base, encoding, False, data) for base, data in contents]
    else:
        event = store.types["dvs_msgs/msg/Event"]
        bodies = [
            ([event(x, y, stamp(t // 10**6, t % 10**6 * 1000), bool(p)) for x, y, p, t in rows],)
            for rows in (table(part).tolist() for part in parts)
        ]
    if ros1:
        writer, serialise = rosbag1.Writer(path), store.serialize_ros1
        writer.chunk_threshold = chunk_bytes
        if compress:
            writer.set_compression(writer.CompressionFormat.LZ4)
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialise = store.serialize_cdr
    with writer:
        for topic in topics:
            connection = writer.add_connection(topic, kind, typestore=store)
            for n, body in enumerate(bodies):
                message = store.types[kind](header, size.height, size.width, *body)
                writer.write(connection, n + 1, serialise(message, kind))
    return path if ros1 else next(path.glob(f"*.{storage}"))
