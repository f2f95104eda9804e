"""One form for any value made of dataclasses, tuples, arrays and numbers, to name it by."""

import hashlib
import json
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np


def digest(value: Any) -> bytes:
    """A hash of every field of every part, and of the parts' kinds.

    A field at its default is left out. So a new field counts as soon as it is used, and until then
    stored packets keep their identity. For the same reason, a default must never change.
    """
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).digest()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        parts = {field: getattr(value, field.name) for field in fields(value)}
        return {
            "": type(value).__name__,
            **{
                field.name: part
                for field, part in parts.items()
                if field.default is MISSING or part != field.default
            },
        }
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(value.astype("<i8").tobytes()).hexdigest()]
    return value.hex() if isinstance(value, bytes) else value.item()
