"""MATLAB files up to version 7, through SciPy, which loads them whole. Version 7.3 is HDF5."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from footfall.events.columns.names import Columns, find_arrays
from footfall.events.errors import InputError, parsing
from footfall.events.formats.npy import array_columns, memory_source
from footfall.events.options import ReadOptions
from footfall.events.sensors import size_in_values
from footfall.events.source import Source

_Struct = dict[str, Any]


def open_matlab(path: Path, options: ReadOptions) -> Source:
    with parsing("MATLAB"), path.open("rb") as stream:
        structs = dict(_structs("", loadmat(stream, simplify_cells=True)))
    named = {name: found for name in structs if (found := find_arrays(list(structs[name])))}
    matrices = {
        f"{name}/{key}": (name, value)
        for name, struct in structs.items()
        for key, value in struct.items()
        if getattr(value, "ndim", 0) == 2 and 4 <= min(value.shape) <= 8 < max(value.shape)
    }
    if not (named or matrices):
        raise InputError(
            "it has no variables or struct with t, x, y and p, and no matrix of events. "
            "Save the events under those names."
        )
    if named:
        keys, names = named[home := options.pick_stream(list(named))]
        columns, options = _columns(structs[home], keys, names), replace(options, columns=None)
    else:
        home, matrix = matrices[options.pick_stream(list(matrices))]
        names, columns = [], array_columns(matrix)[1]
    size = size_in_values((structs[""] | structs[home]).get)
    return memory_source("matlab", names, columns, options, size=size)


def _structs(name: str, struct: _Struct) -> Iterator[tuple[str, _Struct]]:
    yield name, struct
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _structs(f"{name}/{key}", value)


def _columns(struct: _Struct, keys: list[str], names: list[str]) -> Columns:
    arrays = [np.atleast_2d(struct[key]) for key in keys]
    columns = [row for array in arrays for row in (array if len(array) <= 2 else array.T)]
    if len(columns) != len(names) or len({column.shape for column in columns}) > 1:
        raise InputError(f"{', '.join(keys)} must be vectors of one length.")
    return columns
