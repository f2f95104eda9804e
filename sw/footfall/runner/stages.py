"""The options of the stages that run on the host, around a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from footfall.events.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Stages:
    """Tracking, fusion with grey frames, and a baseline in place of the network.

    `track` gives boxes stable ids, under constant `motion` of `velocity` or of `turn` rate. Someone
    who stops is kept for `keep_us`. `count_lines` holds segments (x1, y1, x2, y2) in sensor pixels.

    `fuse` joins the boxes of a frame detector: `frame_onnx`, or the footfall model `frame_model`,
    by default the one in use. The frames are the recording's own, or those of the video `frames`,
    which starts `frame_offset_us` after the first event. A window takes the frame nearest to its
    end, within `frame_tolerance_us`.

    `baseline` is a shipped baseline's name, or a file that `fit_baseline` wrote.
    """

    track: bool = False
    motion: Literal["velocity", "turn"] | None = None
    keep_us: int | None = None
    count_lines: Sequence[Sequence[float]] = ()
    fuse: bool = False
    frame_model: str | os.PathLike[str] | None = None
    frame_onnx: str | os.PathLike[str] | None = None
    frames: str | os.PathLike[str] | None = None
    frame_offset_us: int = 0
    frame_tolerance_us: int = 50_000
    baseline: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.motion not in (None, "velocity", "turn"):
            raise InputError(f"--motion takes velocity or turn, not {self.motion}.")
        if min(self.keep_us or 0, self.frame_tolerance_us) < 0:
            raise InputError("--keep and --frame-tolerance take a time of 0 or more.")
        if any(len(line) != 4 or line[:2] == line[2:] for line in map(list, self.count_lines)):
            raise InputError("--count-line takes X1,Y1,X2,Y2, two different points.")
        if self.frame_model and self.frame_onnx:
            raise InputError("There is one frame detector. Give --frame-model or --frame-onnx.")

    @property
    def tracks(self) -> bool:
        """Any option of the tracker asks for it."""
        return bool(self.track or len(self.count_lines) or self.motion) or self.keep_us is not None

    @property
    def fuses(self) -> bool:
        return bool(self.fuse or self.frame_model or self.frame_onnx)


NO_STAGES = Stages()
