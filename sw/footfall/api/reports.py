"""One self-contained HTML page about a run."""

import logging
import os
from pathlib import Path
from typing import Any, Unpack

from footfall.events.errors import IncompleteError, InputError
from footfall.events.open import find_recordings, is_live
from footfall.report.contents import Contents
from footfall.report.page import read_build, render_page
from footfall.runner.device import DeviceKeywords
from footfall.runner.inputs import input_files, is_packet_file, names_collide
from footfall.runner.models import ModelLike
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.pipeline import Pipeline
from footfall.runner.scoring import ALL_LABELS, Scoring
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.heads import RawHead
from footfall.system.output import whole_file
from footfall.system.progress import Progress, part_of

_log = logging.getLogger(__name__)


def report(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    build: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
    scoring: Scoring = ALL_LABELS,
    progress: Progress | None = None,
    **device: Unpack[DeviceKeywords],
) -> None:
    """Write a page about a recording, a folder of them or a packet file, in under about 10 MB.

    It has a player, the event rate and packet size over time, and accuracy where there are labels.
    `build` is the folder of a build, or its `report.json`. If some of the recordings are bad, the
    page lists them, and `IncompleteError` follows.
    """
    pipeline = Pipeline.of(model, options=options, stages=stages, **device)
    if isinstance(pipeline.model.head, RawHead):
        raise InputError(f"The model {pipeline.name} has a raw head, so there is nothing to draw.")
    contents = Contents(pipeline, scoring)
    paths = find_recordings([source])
    found = []
    if not (is_packet_file(source) or is_live(source)):
        found = scoring.find(source, options, classes=pipeline.classes, required=False)
    labelled = {item.path: item for item in found}
    builds = [Path(build) / "report.json" if Path(build).is_dir() else Path(build)] if build else []
    data: dict[str, Any] = {"build": read_build(builds[0]) if builds else None}
    read = [*paths, *builds, *(path for item in labelled.values() for path in item.files)]
    inputs = input_files(
        read, model=model, board=device.get("board"), options=options, stages=stages
    )
    whole_paths, failures = names_collide(paths), 0
    with whole_file(Path(output), inputs=inputs) as scratch:
        for done, path in enumerate(paths):
            name = str(path.relative_to(source)) if whole_paths else None
            try:
                contents.read(
                    path, name, labelled.pop(path, None), part_of(progress, done, len(paths))
                )
            except InputError as error:
                if (failures := failures + 1) == len(paths):
                    raise
                _log.error("%s", error)
        title = Path(source).absolute().name
        scratch.write_bytes(render_page("report", title, data | contents.to_dict()))
    if failures:
        raise IncompleteError(f"{failures} of {len(paths)} recordings failed; {output} lists them.")
