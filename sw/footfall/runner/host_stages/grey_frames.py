"""Where a recording's grey frames come from: its own file, or a video beside it."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

from footfall.events.errors import InputError
from footfall.events.recording import Recording
from footfall.runner.stages import Stages
from footfall.spec.window import Window
from footfall.vision.fusion.grey import Aligner
from footfall.vision.results import Result

_Timed = TypeVar("_Timed", Window, Result)


def aligned(
    items: Iterator[_Timed],
    recording: Recording,
    stages: Stages,
    join: Callable[[Iterator[_Timed], Aligner], Iterator[_Timed]],
) -> Iterator[_Timed]:
    """What `join` makes of a recording's windows or results and its grey frames."""
    if not (stages.frames or recording.has_grey_frames):
        raise InputError(f"{recording.name}: it has no grey frames. Give a video with --frames.")
    if (first := next(items, None)) is None:
        return
    frames, offset_us = recording.grey_frames(), stages.frame_offset_us
    if stages.frames:
        from footfall.scenes.video import Video

        frames, offset_us = Video(Path(stages.frames)).grey_frames(), offset_us + first.t_start_us
    shifted = ((t_us + offset_us, picture) for t_us, picture in frames)
    aligner = Aligner(shifted, stages.frame_tolerance_us)
    yield from join(chain([first], items), aligner)
    aligner.note_gaps(recording.name)
