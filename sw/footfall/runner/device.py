"""Where a run happens."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypedDict, get_args

from footfall.events.errors import InputError
from footfall.runner.batches.batch import Batch
from footfall.spec.model import Design
from footfall.spec.wire.link import BAUD

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike

BackendName = Literal["auto", "onnx", "golden", "rtl", "hls", "board"]


class BoardKeywords(TypedDict, total=False):
    """The fields of a `Device` that a call takes beside a board's `port`."""

    design: Design | None
    board: "BoardLike"
    baud: int | None


class DeviceKeywords(BoardKeywords, total=False):
    """The fields of a `Device`, as the keywords of every call that runs a model."""

    backend: BackendName
    port: str | None


@dataclass(frozen=True, kw_only=True)
class Device:
    """A back end and, if that is a chip, which one. Every device gives the same results.

    `auto` is `onnx` or `golden`, whichever is faster for the model on this processor.
    On `rtl` and `board`, `design` says how much runs on the chip, and `auto` does the rest.
    `board` sets the parallelism that is simulated. `port` is a serial port at `baud`, or `"sim"`
    for a virtual board.
    """

    backend: BackendName = "auto"
    design: Design | None = None
    board: "BoardLike" = None
    port: str | None = None
    baud: int | None = None

    def __post_init__(self) -> None:
        if self.backend not in get_args(BackendName):
            names = ", ".join(get_args(BackendName))
            raise InputError(f"There is no back end {self.backend!r}. Choose from {names}.")
        if (self.backend == "board") != bool(self.port):
            raise InputError(
                "--backend board and --port go together. `footfall board list` shows the ports, "
                "and --port sim starts a virtual board."
            )

    @property
    def on_chip(self) -> bool:
        return self.backend in ("rtl", "board")

    @property
    def link_baud(self) -> int:
        return BAUD if self.baud is None else self.baud

    def batch(self, wanted: Batch | None) -> Batch:
        """How to spread many recordings. A board takes one at a time, and is asked for each."""
        return Batch(jobs=1, resume=False) if self.port else wanted or Batch()
