"""Kill `footfall count` at random, from a process that has everything loaded. Prints its lines.

Usage: python -m tests.runner.counting.killing KILLS WORD...
"""

import os
import random
import signal
import sys
import time

from footfall import api
from footfall.cli.main import main
from footfall.runner.detector import Detector
from tests.doorway import LINE, OPTIONS, find_block, walks

Detector.find = find_block
assert list(api.count([walks(1)], lines={"a": LINE}, options=OPTIONS))
random.seed(1)
kills, *words = sys.argv[1:]
for number in range(int(kills)):
    read, write = os.pipe()
    if not (child := os.fork()):
        os.dup2(write, 1)
        main(words)
    os.close(write)
    with os.fdopen(read) as lines:
        # Some die as they start and make the database, and the rest among their crossings.
        early = number % 4 == 0 or number < 8
        first = "" if early else lines.readline()
        time.sleep(random.uniform(0, 0.1 if early else 0.004))
        os.kill(child, signal.SIGKILL)
        print(first + lines.read(), end="", flush=True)
    assert os.waitpid(child, 0)[1] in (0, signal.SIGKILL)
