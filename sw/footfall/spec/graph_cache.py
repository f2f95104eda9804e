"""Keeps what is made from a model in the user's cache, so that a warm start never imports onnx.

An entry is named by its source and by the code that made it. A cache that is damaged or cannot be
written only costs time.
"""

import hashlib
import io
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.errors import InputError
from footfall.spec import graph as kinds
from footfall.spec.graph import Graph, Shape
from footfall.system.cache import cache_folder
from footfall.system.output import whole_file

MAX_ENTRIES = 64


def cached(source: bytes, code: Iterable[Path], make: Callable[[], bytes]) -> bytes:
    """What `make` gives for `source`, as long as the files in `code` do not change."""
    key = hashlib.sha256(source)
    for file in (Path(__file__), Path(__file__).with_name("graph.py"), *sorted(code)):
        key.update(file.read_bytes())
    try:
        entry = cache_folder("networks") / key.hexdigest()
    except (OSError, InputError):
        return make()
    with suppress(OSError):
        stored = entry.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    made = make()
    with suppress(OSError, InputError):
        with whole_file(entry) as scratch:
            scratch.write_bytes(hashlib.sha256(made).digest() + made)
        by_age = sorted(entry.parent.glob("[0-9a-f]*"), key=lambda file: file.stat().st_mtime)
        for old in by_age[:-MAX_ENTRIES]:
            old.unlink()
    return made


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
