"""A job for batches, in a module that worker processes can import."""

import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path

from footfall.events.errors import InputError


@dataclass
class Lines:
    """Yields a file's lines and obeys some. It leaves a mark for each file that it starts."""

    marks: Path

    def __call__(self, path, progress):
        (self.marks / f"{path.name}.{os.getpid()}").touch()
        for line in path.read_text().split():
            if line == "bad":
                raise InputError(f"{path}: bad")
            if line == "crash":
                os._exit(9)
            if line == "note":
                logging.getLogger("footfall.job").warning("%s has a note", path.name)
            while line == "wait" and not (self.marks / "go").exists():
                time.sleep(0.02)
            yield line
