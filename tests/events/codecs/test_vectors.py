"""Vector steps against NumPy, on this processor and on one with no wide vectors."""

import os
import subprocess
import sys

import numba
import numpy as np

from footfall.events.codecs.vectors import Vector, vector_step


@vector_step(results=2)
def _step(given, at, odd, greatest):
    items = given.load(at, 8)
    is_odd = (items & 1) == 1
    odd.store(0, items.compress(is_odd))
    greatest.store(0, items.scan(Vector.maximum))
    return is_odd.bits().count_bits(), items[-1] - at


def test_a_step_compresses_scans_and_gives_results():
    step = numba.njit(lambda given, at, odd, greatest: _step(given, at, odd, greatest))
    given = np.random.default_rng(0).integers(3000, 1 << 32, 3000, np.uint32)
    odd, greatest = np.empty((2, 8), np.uint32)
    for at in range(len(given) - 8):
        items = given[at : at + 8]
        count, last = step(given, at, odd, greatest)
        assert odd[:count].tolist() == items[items % 2 == 1].tolist()
        assert greatest.tolist() == np.maximum.accumulate(items).tolist()
        assert last == items[-1] - at


def test_the_same_on_the_plainest_processor():
    variables = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, __file__], env=variables, check=True)


if __name__ == "__main__":
    test_a_step_compresses_scans_and_gives_results()
