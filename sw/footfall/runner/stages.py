"""The options of the stages that run on the host, around a model."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from footfall.events.errors import InputError

MAX_NAME = 64


def check_name(name: str) -> None:
    """Raises `InputError` unless this can name a line or a zone."""
    if not (name.strip() and len(name) <= MAX_NAME) or any(
        unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name
    ):
        raise InputError(f"A name has 1 to {MAX_NAME} printable characters, not {name[:80]!r}.")


@dataclass(frozen=True, kw_only=True)
class Stages:
    """Tracking, fusion with grey frames, and a baseline in place of the network.

    `track` gives boxes stable ids, as the chip does. `motion` takes the survey's Algorithm 1 for
    that, with a constant `velocity` or `turn` rate, or the latter under the `strong` tracking
    filter. Someone who is lost or stops is kept for `keep_us`. `count_lines` holds segments
    (x1, y1, x2, y2) in sensor pixels, which go by their `line_names` or else by their numbers,
    from 1.

    `fuse` joins the boxes of a frame detector: `frame_onnx`, or the footfall model `frame_model`,
    by default the one in use. The frames are the recording's own, or those of the video `frames`,
    which starts `frame_offset_us` after the first event. A window takes the frame nearest to its
    end, within `frame_tolerance_us`.

    `baseline` is a shipped baseline's name, or a file that `fit_baseline` wrote. `anomalies` is a
    file that `learn_normal` wrote, and gives each result an `anomaly`.

    For a model that gives bodies, `focal_px` is the lens's focal length in pixels, by default 1.3
    times the sensor's height. `kinematics` tracks them, and adds their cadence, limbs and falls.
    """

    track: bool = False
    motion: Literal["velocity", "turn", "strong"] | None = None
    keep_us: int | None = None
    count_lines: Sequence[Sequence[float]] = ()
    line_names: Sequence[str] = ()
    fuse: bool = False
    frame_model: str | os.PathLike[str] | None = None
    frame_onnx: str | os.PathLike[str] | None = None
    frames: str | os.PathLike[str] | None = None
    frame_offset_us: int = 0
    frame_tolerance_us: int = 50_000
    baseline: str | os.PathLike[str] | None = None
    anomalies: str | os.PathLike[str] | None = None
    focal_px: float | None = None
    kinematics: bool = False

    def __post_init__(self) -> None:
        if self.motion not in (None, "velocity", "turn", "strong"):
            raise InputError(f"--motion takes velocity, turn or strong, not {self.motion}.")
        if not (self.focal_px is None or 1 <= self.focal_px <= 1e6):
            raise InputError(f"--focal takes the focal length in pixels, not {self.focal_px}.")
        if min(self.keep_us or 0, self.frame_tolerance_us) < 0:
            raise InputError("--keep and --frame-tolerance take a time of 0 or more.")
        if any(len(line) != 4 or line[:2] == line[2:] for line in map(list, self.count_lines)):
            raise InputError("--count-line takes X1,Y1,X2,Y2, two different points.")
        if self.line_names and not (
            len(set(self.line_names)) == len(self.line_names) == len(self.count_lines)
        ):
            raise InputError("Give each counting line a name of its own.")
        for name in self.line_names:
            check_name(name)
        if self.frame_model and self.frame_onnx:
            raise InputError("There is one frame detector. Give --frame-model or --frame-onnx.")

    @property
    def named_lines(self) -> list[tuple[str, Sequence[float]]]:
        names = self.line_names or map(str, range(1, len(self.count_lines) + 1))
        return list(zip(names, self.count_lines, strict=True))

    @property
    def tracks(self) -> bool:
        """Any option of the tracker asks for it."""
        asked = self.track or len(self.count_lines) or self.motion or self.kinematics
        return bool(asked) or self.keep_us is not None

    @property
    def fuses(self) -> bool:
        return bool(self.fuse or self.frame_model or self.frame_onnx)


NO_STAGES = Stages()
