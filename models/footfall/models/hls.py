"""The network as hls4ml's C simulation, compiled once into the user's cache."""

import ctypes
import logging
import shutil
import subprocess
import threading
from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import CheckFailedError, InputError, missing_extra
from footfall.golden.network import NetworkModel
from footfall.spec import graph_cache
from footfall.spec.graph import Graph
from footfall.spec.network import Network, Tensors
from footfall.system.cache import Entry, cache_folder
from footfall.system.digests import source_digest

_RUNNING = threading.Lock()
"""The simulation keeps its line buffers in static variables."""


def hls4ml_version() -> str:
    """Raises `InputError` if the extra is not installed."""
    try:
        return metadata.version("hls4ml")
    except metadata.PackageNotFoundError:
        raise missing_extra("hls", "hls4ml") from None


class HlsNetwork(Network):
    """hls4ml overflows in silence, so each output is also checked against the golden model."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._golden = NetworkModel(graph)
        self._simulate = ctypes.CDLL(str(_library(graph))).footfall_double
        self._simulate.argtypes = [np.ctypeslib.ndpointer(np.float64, flags="C_CONTIGUOUS")] * 2
        self._simulate.restype = None

    def step(
        self, frame: NDArray[np.uint8], state: Tensors | None = None
    ) -> tuple[Tensors, Tensors]:
        expected = self._golden.run(frame)
        channels, height, width = expected.shape
        values = np.empty((height, width, channels))
        with _RUNNING:
            self._simulate(frame.transpose(1, 2, 0).astype(np.float64, order="C"), values)
        output = values.transpose(2, 0, 1).astype(np.int32, order="C")
        if not np.array_equal(output, expected):
            where = tuple(np.argwhere(output != expected)[0].tolist())
            raise CheckFailedError(
                f"hls4ml's simulation gives {output[where]} at channel, row and column {where} of "
                f"the output, but the model gives {expected[where]}. Do not use its project."
            )
        return (output,), ()


def _library(graph: Graph) -> Path:
    # The library finds its weights by an absolute path, so a cache that has moved is stale.
    code = source_digest(__name__), hls4ml_version(), cache_folder("hls")
    folder = Entry("hls", code, graph_cache.pack(graph)).folder(lambda to: _build(graph, to))
    return next(folder.glob("firmware/*.so"))


def _build(graph: Graph, folder: Path) -> None:
    from footfall.models.hls_project import write_project

    if not (shutil.which("g++") and shutil.which("bash")):
        raise InputError("hls4ml's C simulation needs g++ and bash. Install them.")
    write_project(graph, folder)
    logging.getLogger(__name__).info("Compiling the C simulation. It is cached afterwards.")
    done = subprocess.run(
        ["bash", "build_lib.sh"], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise CheckFailedError(f"hls4ml's project did not compile:\n{done.stderr[-4000:]}")
