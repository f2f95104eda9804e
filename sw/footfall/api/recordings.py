"""Open, describe and convert recordings."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from footfall.runner.inputs import Input, open_input
from footfall.runner.options import DEFAULTS, Options
from footfall.system.progress import Progress, reporting

_log = logging.getLogger(__name__)


def info(
    source: Input, *, options: Options = DEFAULTS, progress: Progress | None = None
) -> dict[str, Any]:
    """Read a whole recording and describe it. The times are None if it has no event."""
    recording = open_input(source, options)
    count = on_count = 0
    first = last = None
    for events in filter(len, reporting(recording.chunks(), recording, progress)):
        count += len(events)
        on_count += int(np.count_nonzero(events.p))
        first, last = int(events.t[0]) if first is None else first, int(events.t[-1])
    duration_us = 0 if first is None or last is None else max(last - first, 0)
    return {
        "source": recording.name,
        "format": recording.format,
        "width": recording.size.width,
        "height": recording.size.height,
        "size_from": recording.size_from,
        "events": count,
        "on_events": on_count,
        "t_first_us": first,
        "t_last_us": last,
        "duration_us": duration_us,
        "events_per_second": round(count * 1e6 / duration_us) if duration_us else None,
        "grey_frames": sum(1 for _ in recording.grey_frames()),
        "damage": asdict(recording.damage),
    }


def convert(
    source: Input,
    output: str | os.PathLike[str],
    *,
    compress: bool = False,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> int:
    """Write a recording as `.npz`, EVT2 `.raw` or `.csv`, and return its number of events.

    Only `.npz` keeps the grey frames, and only it can `compress`.
    """
    from footfall.events.labels.guard import check_not_labels
    from footfall.events.writers import write_events

    recording, path = open_input(source, options), Path(output)
    check_not_labels(path)
    keeps_grey = path.suffix.lower() == ".npz"
    count = write_events(
        path,
        reporting(recording.chunks(), recording, progress),
        recording.size,
        grey=recording.grey_frames() if keeps_grey else (),
        compress=compress,
        inputs=[recording.path] if recording.path else [],
    )
    if recording.has_grey_frames and not keeps_grey:
        _log.warning("%s: the grey frames are left out; .npz keeps them", path)
    return count
