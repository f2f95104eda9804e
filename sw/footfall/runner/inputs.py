"""What a call reads: opening it, and naming its files."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from footfall.events.arrays import Batch
from footfall.events.open import PACKET_SUFFIX, find_recordings, open_recording
from footfall.events.recording import Recording
from footfall.runner.models import SHIPPED, ModelLike, model_path
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.stopping import stop_on_signal

Input = str | os.PathLike[str] | Batch | Iterable[Batch] | Recording
"""A file, the name of a live source, events in memory, or an iterable of batches of them."""

Inputs = Input | Iterable[str | os.PathLike[str]]
"""One input, a folder of recordings, or several files and folders."""


def peeked(sources: Inputs) -> Inputs:
    """The same, but an iterator of names as a list, so that `input_paths` can tell it from events.

    This waits for an iterator's first item.
    """
    if not isinstance(sources, Iterator):
        return sources
    first: list[Any] = list(islice(sources, 1))
    items = chain(first, sources)
    return list(items) if _are_names(first) else items


def input_paths(sources: Inputs, *, packets: bool = False) -> list[Path] | None:
    """The recordings and live sources that `peeked` sources name, or None if they are events."""
    named: Any = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(named, list | tuple | set) or not _are_names(named):
        return None
    return find_recordings(named, also=(PACKET_SUFFIX,) if packets else ()) if named else []


def _are_names(items: Iterable[object]) -> bool:
    return all(isinstance(item, str | os.PathLike) for item in items)


def names_collide(paths: list[Path]) -> bool:
    """Whether results need whole paths as their `source`, since two files share a name."""
    return len({path.name for path in paths}) < len(set(paths))


def is_packet_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == PACKET_SUFFIX


def input_files(
    sources: Iterable[object] = (),
    *,
    model: ModelLike = None,
    board: object = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
) -> list[Path]:
    """Every file that these name, which no output may replace."""
    models = [model_path(str(m)) if m in SHIPPED else m for m in (model, stages.frame_model)]
    named = [*sources, *models, board, options.hot_pixels_from]
    named += [stages.frames, stages.frame_onnx, stages.baseline, stages.anomalies]
    paths = [Path(name) for name in named if isinstance(name, str | os.PathLike)]
    return [path for path in paths if path.exists()]


def open_input(source: Input, options: Options = DEFAULTS) -> Recording:
    """`open_recording`, with the size and the reading options taken from `options`."""
    recording = open_recording(source, size=options.sensor, options=options.reading)
    if recording.live:
        stop_on_signal(recording.stop)
    return recording
