"""One form for any value made of dataclasses, tuples, arrays and numbers, to name it by."""

import hashlib
import json
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

import numpy as np


def digest(value: Any) -> bytes:
    """A hash of every field of every part, and of the parts' kinds.

    A field at its default is left out. So a new field counts as soon as it is used, and until then
    stored packets keep their identity. For the same reason, a default must never change.
    """
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).digest()


def _is_default(field: Field[Any], value: Any) -> bool:
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return default is not MISSING and value == default


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        parts = {field: getattr(value, field.name) for field in fields(value)}
        return {
            "": type(value).__name__,
            **{field.name: part for field, part in parts.items() if not _is_default(field, part)},
        }
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(value.astype("<i8").tobytes()).hexdigest()]
    return value.hex() if isinstance(value, bytes) else value.item()
