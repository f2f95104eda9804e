"""The back ends: what turns a recording into packets, windows and results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, get_args

from footfall.events.errors import CheckFailedError, InputError
from footfall.events.recording import Recording
from footfall.golden.boxes import find_boxes
from footfall.golden.front_end.chain import windows
from footfall.golden.presence import decide
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.encodings import Grey
from footfall.spec.graph import Graph
from footfall.spec.heads import Box, BoxHead, Decision
from footfall.spec.model import Design, Model
from footfall.spec.settings import Settings
from footfall.spec.window import Window
from footfall.spec.wire.packets import Kind, Packet
from footfall.vision.results import Result

if TYPE_CHECKING:
    from footfall.boards.catalog import BoardLike
    from footfall.cosim.chip import Chip

BackendName = Literal["onnx", "golden", "rtl", "hls", "board"]


@dataclass(frozen=True, kw_only=True)
class Backend:
    """A model, and where it runs. It pickles, so that workers can share a run.

    On `rtl` and `board`, `design` says how much runs on the chip; ONNX Runtime does the rest.
    """

    model: Model
    name: BackendName = "onnx"
    design: Design | None = None
    board: "BoardLike" = None
    port: str | None = None
    baud: int | None = None
    options: Options = DEFAULTS
    stages: Stages = NO_STAGES
    """Says where a model with a grey channel gets its frames."""

    def __post_init__(self) -> None:
        if self.name not in get_args(BackendName):
            names = ", ".join(get_args(BackendName))
            raise InputError(f"There is no back end {self.name!r}. Choose from {names}.")
        if (self.name == "board") != bool(self.port):
            raise InputError(
                "--backend board and --port go together. `footfall board list` shows the ports, "
                "and --port sim starts a virtual board."
            )
        self.model.design(self.design)
        self.model.head.min_logit(self.options.min_score)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def on_chip(self) -> bool:
        return self.name in ("rtl", "board")

    @property
    def grey(self) -> bool:
        return isinstance(self.model.front_end.encoding.parts[-1], Grey)

    @cached_property
    def min_logit(self) -> int:
        return self.model.head.min_logit(self.options.min_score)

    def settings(self, recording: Recording) -> Settings:
        return self.options.settings(self.model.front_end, recording)

    def chip(self, recording: Recording) -> "Chip":
        """The design to simulate for this recording."""
        from footfall.boards.catalog import find_board
        from footfall.cosim.chip import Chip

        design = self.model.design(self.design)
        return Chip(
            model=self.model,
            design=design,
            budget=find_board(self.board, design).budget,
            settings=self.settings(recording),
            min_logit=self.min_logit,
        )

    def packets(self, recording: Recording | None) -> Iterator[Packet]:
        """What the chip sends. Without a recording, a board sends what its own sensor sees."""
        if self.name == "rtl" and recording:
            return self._simulated_packets(recording)
        from footfall.runner.board import board_packets

        link: dict[str, Any] = {"board": self.board, "baud": self.baud}
        return board_packets(
            str(self.port), self.model, self.design, recording, self.options, **link
        )

    def windows(self, recording: Recording) -> Iterator[Window]:
        """The frames. On a chip, the design must be `frontend`."""
        if self.on_chip:
            from footfall.golden.unpacker import unpack

            return unpack(self.packets(recording), recording.name, self.model)
        frames = windows(recording.chunks(), self.model.front_end, self.settings(recording))
        if not self.grey:
            return frames
        from footfall.runner.grey_frames import aligned
        from footfall.vision.fusion.grey import with_grey

        join = partial(with_grey, bits=self.model.front_end.encoding.parts[-1].bits)
        return aligned(frames, recording, self.stages, join)

    def results(self, recording: Recording) -> Iterator[Result]:
        """A result for each window. The events are read once, through `recording.chunks`."""
        if self.on_chip:
            return self.results_of_packets(self.packets(recording), recording.name)
        return self.results_of_windows(self.windows(recording), recording.name)

    def results_of_windows(self, windows: Iterable[Window], source: str) -> Iterator[Result]:
        for window in windows:
            times, found = (window.t_start_us, window.t_end_us), self.find(window)
            yield Result.of(source, *times, found, self.model.head, dropped=window.dropped)

    def results_of_packets(self, packets: Iterable[Packet], source: str) -> Iterator[Result]:
        """Run the network on frame packets, or read packets that already hold results."""
        from footfall.golden.unpacker import unpack

        packets = (packet for packet in packets if packet.kind != Kind.STATUS)
        if (first := next(packets, None)) is None:
            return
        if first.kind in (Kind.BOXES, Kind.DECISION):
            yield from (self._result(packet, source) for packet in chain([first], packets))
        else:
            frames = unpack(chain([first], packets), source, self.model)
            yield from self.results_of_windows(frames, source)

    def find(self, window: Window) -> list[Box] | Decision:
        """The chip's integers for one frame."""
        output, head = self._network.run(window.frame), self.model.head
        if isinstance(head, BoxHead):
            return find_boxes(output, head, self.model.front_end.grid, window.view, self.min_logit)
        return decide(output, self.min_logit, head)

    @cached_property
    def _network(self) -> Any:
        if self.name == "golden":
            from footfall.golden.network import NetworkModel

            return NetworkModel(self.model.graph)
        if self.name == "hls":
            from footfall.models.hls import HlsNetwork

            return HlsNetwork(self.model.graph)
        return _onnx_network(self.model.graph)

    def _simulated_packets(self, recording: Recording) -> Iterator[Packet]:
        chip = self.chip(recording)
        with chip.simulator() as simulator:
            for sent in chip.run(simulator, recording.chunks()):
                if (packet := Packet.from_bytes(sent.data[1:-1])) is None:
                    raise CheckFailedError("The RTL sent a damaged packet. Run `footfall verify`.")
                yield packet

    def _result(self, packet: Packet, source: str) -> Result:
        header = packet.header
        if not packet.is_window or header["identity"] != self.model.identity:
            raise InputError(
                f"{source}: these results come from another model than {self.model.name}. "
                "Give the model that made them with --model."
            )
        found = packet.result
        # A recorded stream was made at its own threshold, so only a higher one can still apply.
        if self.options.min_score is not None:
            found = (
                Decision(found.logit >= self.min_logit, found.logit)
                if isinstance(found, Decision)
                else [box for box in found if box.logit >= self.min_logit]
            )
        return Result.of(
            source, *packet.times_us, found, self.model.head, dropped=header["dropped"]
        )


@lru_cache(maxsize=4)
def _onnx_network(graph: Graph) -> Any:
    """A session costs as much as ten frames, so calls with one model share it."""
    from footfall.vision.runtime import OnnxNetwork

    return OnnxNetwork(graph)
