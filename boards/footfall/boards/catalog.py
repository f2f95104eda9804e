"""Boards by name, and users' own boards by file."""

import runpy
from pathlib import Path
from pkgutil import resolve_name

from footfall.boards.board import Board
from footfall.events.errors import InputError
from footfall.spec.model import Design

BOARDS = {
    "icebreaker": "footfall.boards.icebreaker:BOARD",
    "ulx3s-25f": "footfall.boards.ulx3s:BOARD_25F",
    "ulx3s-85f": "footfall.boards.ulx3s:BOARD",
    "tangnano9k": "footfall.boards.tangnano9k:BOARD",
    "tangnano20k": "footfall.boards.tangnano20k:BOARD",
}
"""Where each board that comes with footfall is defined."""

BoardLike = Board | str | Path | None


def find_board(board: BoardLike = None, design: Design | None = None) -> Board:
    """A board by name, or the `BOARD` that a Python file defines. The file is run.

    The default is the iCEBreaker for the `presence` design, and otherwise the ULX3S.
    """
    if isinstance(board, Board):
        return board
    name = str(board or ("icebreaker" if design == "presence" else "ulx3s-85f"))
    if name in BOARDS:
        return resolve_name(BOARDS[name])
    if not (name.endswith(".py") and Path(name).is_file()):
        raise InputError(
            f"{name}: there is no such board. Give {', '.join(BOARDS)}, or a .py file that "
            "defines your own as BOARD."
        )
    try:
        found = runpy.run_path(name).get("BOARD")
    except Exception as error:
        raise InputError(f"{name}: this board file fails with {error!r}.") from error
    if not isinstance(found, Board):
        raise InputError(f"{name}: this file must define BOARD, a footfall.boards.board.Board.")
    return found
