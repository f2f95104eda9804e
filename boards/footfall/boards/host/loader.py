"""Load a bitstream with openFPGALoader."""

import logging
import shutil
import subprocess
import sys
from pathlib import Path

from footfall.boards.board import Board
from footfall.events.errors import CheckFailedError, InputError


def load(bitstream: Path, board: Board, *, permanent: bool) -> None:
    """Into the chip's RAM, or with `permanent` into the board's flash."""
    if not (permanent or board.loads_to_ram):
        raise InputError(
            f"The {board.name} loads only through its flash, which replaces what is stored there. "
            "Add --permanent."
        )
    mode = "--write-flash" if permanent else "--write-sram"
    arguments = ["--board", board.loader, mode, str(bitstream.absolute())]
    if not (tool := shutil.which("openFPGALoader")):
        raise InputError(
            "Flashing needs openFPGALoader. Install it with `sudo apt install openfpgaloader` or "
            "`brew install openfpgaloader`, or see https://trabucayre.github.io/openFPGALoader."
        )
    logging.getLogger(__name__).info("Running openFPGALoader %s", " ".join(arguments))
    # Standard output is for results, and the loader's is progress.
    if subprocess.run([tool, *arguments], stdout=sys.__stderr__, check=False).returncode:
        raise CheckFailedError(
            "openFPGALoader failed. Check that the board is plugged in, and on Linux that its udev "
            "rules are installed."
        )
