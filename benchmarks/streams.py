"""Seeded synthetic event streams, and files of them in the formats that footfall only reads."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import Evt2Encoder
from footfall.events.writers import write_events

CASES = [(size, kind) for size in (Size(346, 260), Size(1280, 720)) for kind in ("sparse", "dense")]


def stream(size: Size, kind: str, count: int, *, seed: int = 0) -> Events:
    """Eight upright blobs that drift across a noisy sensor.

    `sparse` is a million single events a second. `dense` is twenty million, in runs along a row,
    as a sensor reads out a fast edge.
    """
    rng = np.random.default_rng(seed)
    run, per_us = (4, 20) if kind == "dense" else (1, 1)
    bursts = -(-count // run)
    t = np.cumsum(rng.exponential(run / per_us, bursts)).astype(np.int64)
    blob = rng.integers(8, size=bursts)
    start, speed = rng.random((2, 8)), rng.normal(0, 2e-7, 8)
    across = start[0, blob] + speed[blob] * t + rng.normal(0, 0.02, bursts)
    down = start[1, blob] + rng.normal(0, 0.1, bursts)
    noise = rng.random(bursts) < 0.2
    across[noise], down[noise] = rng.random((2, int(noise.sum())))
    x = (across % 1 * (size.width - 2 * run)).astype(np.int64)
    x = x[:, None] + np.cumsum(rng.integers(1, 3, (bursts, run)), axis=1) - 1
    y, p = down % 1 * size.height, rng.integers(2, size=bursts)
    return Events.of(t.repeat(run), x.ravel(), y.repeat(run), p.repeat(run))[:count]


def pixel_blocks(size: Size, block: tuple[int, int], seed: int = 0) -> NDArray[np.int64]:
    """The x and y of 64 pixels, or as near as blocks of this width and height come."""
    rng, offsets = np.random.default_rng(seed), np.argwhere(np.ones(block))
    corners = rng.integers(np.subtract(size, block), size=(64 // len(offsets), 1, 2))
    return (corners + offsets).reshape(-1, 2)


def with_hot_pixels(events: Events, pixels: ArrayLike, hz: float, seed: int = 0) -> Events:
    """Each pixel fires at random, from the first event to the last: ON, OFF or both, in turn."""
    rng, first, last = np.random.default_rng(seed), events.t[0], events.t[-1]
    x, y = np.transpose(pixels)
    which = rng.integers(len(x), size=int(len(x) * hz * (last - first) / 1e6))
    p = np.where(which % 3 == 2, rng.integers(2, size=len(which)), 1 - which % 3)
    hot = Events.of(rng.integers(first, last, len(which)), x[which], y[which], p)
    both = Events.join([events, hot])
    return both[np.argsort(both.t, kind="stable")]


def repeated(events: Events, times: int, period_us: int) -> Iterator[Events]:
    """A long recording in pieces."""
    return (replace(events, t=events.t + n * period_us) for n in range(times))


def write_file(folder: Path, events: Events, size: Size, format: str) -> Path:
    """Write `evt2`, `evt21`, `evt21-legacy`, `evt3`, `dat`, `aedat2`, `aedat3`, `npz` or `csv`."""
    suffixes = {"evt": "raw", "aed": "aedat"}
    path = folder / f"{format}.{suffixes.get(format[:3], format)}"
    if format in ("evt2", "npz", "csv"):
        write_events(path, [events], size)
    elif format == "evt3":
        path.write_bytes(_raw_header("3.0", "EVT3", size) + evt3_words(events).tobytes())
    elif format.startswith("evt21"):
        order = "legacy" if format.endswith("legacy") else "little"
        header = _raw_header("2.1", f"EVT21;endianness={order}", size)
        path.write_bytes(header + raw_words(events, format).tobytes())
    else:
        path.write_bytes({"dat": _dat, "aedat2": _aedat2, "aedat3": _aedat3}[format](events, size))
    return path


def raw_words(events: Events, word_format: str) -> NDArray[np.unsignedinteger]:
    """The words of any encoding, with no header."""
    if word_format == "evt2":
        return Evt2Encoder().feed(events)
    if word_format == "evt3":
        return evt3_words(events)
    words = evt21_words(events)
    if word_format != "evt4":
        return words << 32 | words >> 32 if word_format.endswith("legacy") else words
    # EVT4 has a word for a single event, and two for a vector.
    masks, heads = words.view("<u4").reshape(-1, 2).T.astype(np.int64)
    timed, vector = heads >> 28 == 8, (masks & masks - 1) > 0
    heads += np.where(vector | timed, 0, np.bitwise_count(masks - 1).astype(np.int64) << 11)
    heads += np.select([timed, vector], [0x6, 0xC], 0xA) << 28
    return np.c_[heads, masks][np.c_[np.ones_like(vector), vector]].astype("<u4")


def _raw_header(version: str, name: str, size: Size) -> bytes:
    described = f"{name};height={size.height};width={size.width}"
    return f"% evt {version}\n% format {described}\n% geometry {size}\n% end\n".encode()


def _wide(events: Events) -> list[NDArray[np.int64]]:
    return [getattr(events, name).astype(np.int64) for name in "txyp"]


def _vectors(events: Events) -> list[NDArray[np.int64]]:
    """The t, x, y, p and mask of each run of events within 32 aligned pixels of one row."""
    t, x, y, p = _wide(events)
    changes = np.diff([t, y, p, x >> 5], prepend=-1).any(axis=0) | (np.diff(x, prepend=0) <= 0)
    firsts = np.flatnonzero(changes)
    masks = np.bitwise_or.reduceat(1 << (x & 31), firsts)
    return [t[firsts], x[firsts], y[firsts], p[firsts], masks]


def _with_time_words(
    high: NDArray[np.int64], bits: int, tag: int, words: NDArray[np.int64], used: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """The used `words` of each row, after time words that rise by an eighth of a wrap at most."""
    rise, leap = np.diff(high, prepend=high[0] - 1), 1 << (bits - 3)
    rows = np.repeat(np.arange(len(high)), -(-rise // leap))
    to_go = np.searchsorted(rows, rows, side="right") - 1 - np.arange(len(rows))
    time_words = tag | (high[rows] - to_go * leap) % (1 << bits)
    starts = np.cumsum(used.sum(axis=1)) - used.sum(axis=1)
    return np.insert(words[used], starts[rows], time_words)


def evt3_words(events: Events) -> NDArray[np.uint16]:
    """As a camera sends them: time and row only when they change, and vectors of 12, 12 and 8."""
    t, x, y, p, mask = _vectors(events)
    vector = np.bitwise_count(mask) > 1
    new_time, new_row = np.diff([t, y], prepend=-1) != 0
    words = [
        (0x6000 | t & 0xFFF, new_time),
        (y, new_row),
        (0x2000 | p << 11 | x, ~vector),
        (0x3000 | p << 11 | x & ~31, vector),
        (0x4000 | mask & 0xFFF, vector),
        (0x4000 | mask >> 12 & 0xFFF, vector),
        (0x5000 | mask >> 24, vector),
    ]
    values, used = (np.stack(column, axis=1) for column in zip(*words, strict=True))
    return _with_time_words(t >> 12, 12, 0x8000, values, used).astype("<u2")


def evt21_words(events: Events) -> NDArray[np.uint64]:
    t, x, y, p, mask = _vectors(events)
    heads = p << 28 | (t & 63) << 22 | (x & ~31) << 11 | y
    # Built with the halves swapped, so that a time word is a small number.
    words = (mask << 32 | heads)[:, None]
    swapped = _with_time_words(t >> 6, 28, 8 << 28, words, np.ones(words.shape, bool)).view("<u8")
    return swapped << 32 | swapped >> 32


def _dat(events: Events, size: Size) -> bytes:
    t, x, y, p = _wide(events)
    lines = "Data file containing CD events.", "Version 2", f"Height {size[1]}", f"Width {size[0]}"
    header = "".join(f"% {line}\n" for line in lines).encode()
    return header + b"\x0c\x08" + (t & 0xFFFFFFFF | x << 32 | y << 46 | p << 60).tobytes()


def _aedat2(events: Events, size: Size) -> bytes:
    t, x, y, p = _wide(events)
    chip = {240: "DAVIS240C", 346: "Davis346B", 640: "Davis640"}[size.width]
    header = f"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.{chip}\r\n".encode()
    address = (size.height - 1 - y) << 22 | (size.width - 1 - x) << 12 | p << 11
    return header + np.stack([address, t], axis=1).astype(">u4").tobytes()


def _aedat3(events: Events, size: Size) -> bytes:
    t, x, y, p = _wide(events)
    chip = {240: "DAVIS240C", 346: "DAVIS346B", 640: "DAVIS640"}[size.width]
    parts = [f"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: {chip}\r\n#!END-HEADER\r\n".encode()]
    records = (t & 0x7FFFFFFF) << 32 | x << 17 | y << 2 | p << 1 | 1
    starts = np.union1d(np.arange(0, len(t), 4096), np.flatnonzero(np.diff(t >> 31)) + 1)
    for start, packet in zip(starts, np.split(records, starts[1:]), strict=True):
        counts = [len(packet)] * 3
        parts += [struct.pack("<2h6i", 1, 1, 8, 4, t[start] >> 31, *counts), packet.tobytes()]
    return b"".join(parts)
