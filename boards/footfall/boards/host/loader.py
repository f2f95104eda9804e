"""Load a bitstream with openFPGALoader."""

import logging
import re
import shutil
import subprocess
import sys
from pathlib import Path

from footfall.boards.board import Board
from footfall.events.errors import CheckFailedError, InputError
from footfall.spec.wire.weight_image import FLASH_OFFSET

_FAILURE = re.compile(r"^.*\b(fail(s|ed)?|error|overflow)\b.*$", re.IGNORECASE | re.MULTILINE)
"""openFPGALoader often exits with 0 after it has said one of these."""


def load(bitstream: Path, board: Board, *, permanent: bool) -> None:
    """Into the chip's RAM, or with `permanent` into the board's flash."""
    has_weights = board.budget.sprams and bitstream.stat().st_size > FLASH_OFFSET
    if not permanent and (has_weights or not board.loads_to_ram):
        raise InputError(
            f"The {board.name} loads this only through its flash, which replaces what is stored "
            "there. Add --permanent."
        )
    mode = ["--write-flash", "--verify"] if permanent else ["--write-sram"]
    arguments = ["--board", board.loader, *mode, str(bitstream.absolute())]
    if not (tool := shutil.which("openFPGALoader")):
        raise InputError(
            "Flashing needs openFPGALoader. Install it with `sudo apt install openfpgaloader` or "
            "`brew install openfpgaloader`, or see https://trabucayre.github.io/openFPGALoader."
        )
    logging.getLogger(__name__).info("Running openFPGALoader %s", " ".join(arguments))
    said = ""
    with subprocess.Popen(
        [tool, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as loader:
        # Standard output is for results, and the loader's is progress.
        for line in loader.stdout or ():
            print(line, end="", file=sys.stderr)
            said += line
    failure = _FAILURE.search(said.replace(arguments[-1], ""))
    if failure or loader.returncode:
        cause = failure[0].strip() if failure else f"status {loader.returncode}"
        raise CheckFailedError(
            f"openFPGALoader failed: {cause}. Check that the board is plugged in, that "
            f"`openFPGALoader --list-boards` has {board.loader}, and on Linux that its udev rules "
            "are installed."
        )
