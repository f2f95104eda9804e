"""A graph as bytes for the cache, so that a warm start never imports onnx."""

import io
import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from footfall.spec import graph as kinds
from footfall.spec.graph import Graph, Shape


def pack(graph: Graph, note: str = "") -> bytes:
    """The graph and a note as bytes: a line of JSON, then the arrays that it describes."""
    arrays: list[bytes] = []

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            parts = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"kind": type(value).__name__, **parts}
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value.tobytes())
        return {"kind": "array", "dtype": value.dtype.str, "shape": value.shape}

    return b"".join([json.dumps([graph, note], default=plain).encode(), b"\n", *arrays])


def unpack(data: bytes) -> tuple[Graph, str]:
    """The inverse of `pack`."""
    stream = io.BytesIO(data)

    def built(parts: dict[str, Any]) -> Any:
        kind = parts.pop("kind")
        if kind == "array":
            array = np.empty(parts["shape"], parts["dtype"])
            stream.readinto(array.data)
            return array
        parts = {name: tuple(v) if isinstance(v, list) else v for name, v in parts.items()}
        parts |= {name: Shape(*v) for name, v in parts.items() if name.endswith("shape")}
        return getattr(kinds, kind)(**parts)

    graph, note = json.loads(stream.readline(), object_hook=built)
    return graph, note
