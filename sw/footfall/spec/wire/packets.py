"""The chip's output: the layout of packets, and their bytes on the link."""

import json
import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np

from footfall.spec.front_end import FrameShape
from footfall.spec.graph import Graph
from footfall.spec.heads import Box, BoxHead, Decision, PresenceHead
from footfall.spec.lines import CHIP_LINES, Line
from footfall.spec.model import Design, Model
from footfall.spec.network import Tensors
from footfall.spec.tracker import Track, Tracks
from footfall.spec.wire.code_table import CodeTable

VERSION = 1

SYNC = 0x7E
ESCAPE = 0x7D
ESCAPE_FLIP = 0x20
"""A packet stands between two sync marks. In it, either byte is sent as ESCAPE, byte ^ 0x20."""

CRC_BYTES = 4
SEQUENCE_BITS = 16

TABLE_PERIOD = 64
"""A table that is not kept for good goes before each frame whose number this divides."""


class Kind(IntEnum):
    """What a packet holds."""

    FRAME = 1
    BOXES = 2
    DECISION = 3
    STATUS = 4
    TABLE = 5
    CLASS_BOXES = 6
    RAW = 7
    TRACKS = 8


RESULT_KIND: dict[Design, Kind] = {
    "frontend": Kind.FRAME,
    "detector": Kind.BOXES,
    "presence": Kind.DECISION,
    "raw": Kind.RAW,
    "counter": Kind.TRACKS,
}
"""What a status packet says of each design. `window_kind` is what the design then sends."""

WINDOW_KINDS = frozenset({*RESULT_KIND.values(), Kind.CLASS_BOXES})

Found = list[Box] | Decision | Tensors
"""What a model finds in a window: boxes, a decision, or a raw head's outputs."""

Fields = dict[str, int]
"""Names and widths of bit fields, packed from the lowest bit of the first byte."""

COMMON_FIELDS: Fields = {
    "kind": 4,
    "version": 4,
    "sequence": SEQUENCE_BITS,
    "identity": 32,
    "dropped": 32,
}
WINDOW_FIELDS: Fields = {
    "t_end_us": 64,
    "window_us": 21,
    "mirror_x": 1,
    "mirror_y": 1,
    "transpose": 1,
    **dict.fromkeys(("sensor_width", "sensor_height"), 12),
    **dict.fromkeys(("roi_x", "roi_y", "roi_width", "roi_height"), 12),
    "width": 10,
    "height": 10,
    "channels": 8,
    "bits": 4,
}
STATUS_FIELDS: Fields = {
    "result_kind": 8,
    "max_overlap": 7,
    "has_mask": 1,
    "events": 32,
    "kept": 32,
    "tag": 8,
    "shell": 64,
}


def header_fields(kind: int) -> Fields:
    if kind in WINDOW_KINDS:
        return COMMON_FIELDS | WINDOW_FIELDS
    return COMMON_FIELDS | STATUS_FIELDS if kind == Kind.STATUS else COMMON_FIELDS


def header_bytes(kind: int) -> int:
    return sum(header_fields(kind).values()) // 8


_BOX = struct.Struct("<4Hh")
_CLASS_BOX = struct.Struct("<4HhB")
_DECISION = struct.Struct("<?h")
_TRACK, _LINE, _RESULTS = struct.Struct("<4HIhH"), struct.Struct("<4H2I"), struct.Struct("<I")


@dataclass(frozen=True)
class Packet:
    """A header, with the fields that `header_fields` gives for its kind, and a payload."""

    header: Mapping[str, int]
    payload: bytes = b""

    @property
    def kind(self) -> int:
        return self.header["kind"]

    @property
    def is_window(self) -> bool:
        return self.kind in WINDOW_KINDS

    @property
    def times_us(self) -> tuple[int, int]:
        """The start and end of its window."""
        return self.header["t_end_us"] - self.header["window_us"], self.header["t_end_us"]

    @property
    def frame_shape(self) -> FrameShape:
        return FrameShape(*(self.header[name] for name in FrameShape._fields))

    @property
    def result(self) -> list[Box] | Decision:
        """What a packet of boxes or of a decision says."""
        if self.kind == Kind.DECISION:
            return Decision(*_DECISION.unpack(self.payload))
        layout = _BOX if self.kind == Kind.BOXES else _CLASS_BOX
        return [Box(*values) for values in layout.iter_unpack(self.payload[1:])]

    @property
    def tracks(self) -> Tracks:
        """What a packet of tracks says."""
        rest, results = self.payload[: -_RESULTS.size], self.payload[-_RESULTS.size :]
        tracks = _TRACK.iter_unpack(rest[: -CHIP_LINES * _LINE.size])
        lines = list(_LINE.iter_unpack(rest[-CHIP_LINES * _LINE.size :]))
        return Tracks(
            [Track(x, y, w, h, score, number, kind) for x, y, w, h, number, score, kind in tracks],
            [Line(*line[:4]) for line in lines],
            [line[4:] for line in lines],
            *_RESULTS.unpack(results),
        )

    def outputs(self, graph: Graph) -> Tensors:
        """What a raw packet of this graph holds."""
        values = np.frombuffer(self.payload, f"<i{raw_value_bytes(graph)}").astype(np.int32)
        shapes = graph.output_shapes
        parts = np.split(values, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int))
        return tuple(
            part.reshape(height, width, channels).transpose(2, 0, 1)
            for part, (channels, height, width) in zip(parts, shapes, strict=True)
        )

    @property
    def body(self) -> bytes:
        header = offset = 0
        for name, bits in header_fields(self.kind).items():
            header |= self.header[name] % (1 << bits) << offset
            offset += bits
        return header.to_bytes(offset // 8, "little") + self.payload

    def to_bytes(self) -> bytes:
        """The packet as the link carries it."""
        return framed(self.body)

    @classmethod
    def from_bytes(cls, between_marks: bytes) -> Self | None:
        """The packet between two sync marks, or None if it is damaged."""
        body = between_marks
        for byte in (SYNC, ESCAPE):
            body = body.replace(bytes([ESCAPE, byte ^ ESCAPE_FLIP]), bytes([byte]))
        body, crc = body[:-CRC_BYTES], int.from_bytes(body[-CRC_BYTES:], "little")
        if not body or zlib.crc32(body) != crc:
            return None
        kind, version = body[0] & 0xF, body[0] >> 4
        if version != VERSION:
            return cls({"kind": kind, "version": version})
        length = header_bytes(kind)
        if len(body) < length:
            return None
        packed, header = int.from_bytes(body[:length], "little"), {}
        for name, bits in header_fields(kind).items():
            packed, header[name] = divmod(packed, 1 << bits)
        if header.get("t_end_us", 0) >> 63:
            header["t_end_us"] -= 1 << 64
        return cls(header, body[length:])


def framed(body: bytes) -> bytes:
    """The body and its CRC, escaped, between sync marks."""
    body += zlib.crc32(body).to_bytes(CRC_BYTES, "little")
    for byte in (ESCAPE, SYNC):
        body = body.replace(bytes([byte]), bytes([ESCAPE, byte ^ ESCAPE_FLIP]))
    return bytes([SYNC]) + body + bytes([SYNC])


def window_kind(model: Model, design: Design) -> Kind:
    """The kind of packet that a design sends for each window."""
    several = isinstance(model.head, BoxHead) and len(model.head.classes) > 1
    return Kind.CLASS_BOXES if several and design == "detector" else RESULT_KIND[design]


def raw_value_bytes(graph: Graph) -> int:
    """The width of every value in a raw packet."""
    ranges = [graph.tensors[output.source].levels for output in graph.outputs]
    bits = max(max(levels.high, -levels.low - 1) for levels in ranges).bit_length() + 1
    return next(width for width in (1, 2, 4) if bits <= 8 * width)


def result_payload(result: Found, model: Model) -> bytes:
    if isinstance(result, list):
        size = _box_bytes(model)
        return bytes([len(result)]) + b"".join(_CLASS_BOX.pack(*box)[:size] for box in result)
    if isinstance(result, Decision):
        return _DECISION.pack(*result)
    dtype = f"<i{raw_value_bytes(model.graph)}"
    return b"".join(np.moveaxis(output, 0, -1).astype(dtype).tobytes() for output in result)


def tracks_payload(sent: Tracks) -> bytes:
    tracks = [_TRACK.pack(*t[:4], t.track_id, t.confidence, t.class_index) for t in sent.tracks]
    lines = [_LINE.pack(*line, *own) for line, own in zip(sent.lines, sent.totals, strict=True)]
    return b"".join([*tracks, *lines, _RESULTS.pack(sent.results)])


def most_result_bytes(model: Model) -> int:
    """The longest `result_payload` of this model."""
    if isinstance(model.head, BoxHead):
        return 1 + _box_bytes(model) * model.head.max_boxes
    if isinstance(model.head, PresenceHead):
        return _DECISION.size
    return sum(map(math.prod, model.graph.output_shapes)) * raw_value_bytes(model.graph)


def _box_bytes(model: Model) -> int:
    return (_BOX if window_kind(model, "detector") == Kind.BOXES else _CLASS_BOX).size


@cache
def kept_tables() -> dict[int, CodeTable]:
    """Every table that has shipped, by identity. Packet files rely on them: never remove one."""
    tables = json.loads(files("footfall.spec.wire").joinpath("kept_tables.json").read_bytes())
    return {int(identity, 16): CodeTable.from_text(text) for identity, text in tables.items()}
