"""Learn a place's normal traffic, against which `detect` scores anomalies."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from footfall.events.errors import InputError
from footfall.golden.front_end.chain import windows
from footfall.runner.inputs import Inputs, input_files, input_paths, open_input, peeked
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.system.output import whole_file
from footfall.system.progress import Progress, part_of, reporting
from footfall.vision.anomalies.cuboids import Describer, Floats
from footfall.vision.anomalies.normal import Normal, sampled


def learn_normal(
    sources: Inputs,
    output: str | os.PathLike[str],
    *,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> None:
    """Write a file for `Stages(anomalies=...)`, from unlabelled recordings of one fixed camera."""
    paths = input_paths(sources := peeked(sources))
    inputs: list[Any] = [sources] if paths is None else paths
    if not inputs or options.window_events or options.window_gap_us:
        raise InputError("Learning takes recordings of the place, in windows of even length.")
    front_end, seen = FrontEnd(), list[Settings]()

    def described() -> Iterator[Floats]:
        for number, source in enumerate(inputs):
            recording = open_input(source, options)
            seen.append(settings := options.settings(front_end, recording))
            if settings.view != seen[0].view:
                raise InputError(
                    f"{recording.name}: its sensor is {settings.view.sensor}, and the first one's "
                    f"{seen[0].view.sensor}. Give recordings of one camera, or --size."
                )
            chunks = reporting(
                recording.chunks(), recording, part_of(progress, number, len(inputs))
            )
            yield from map(Describer().feed, windows(chunks, front_end, settings))

    with whole_file(Path(output), inputs=input_files(paths or [], options=options)) as scratch:
        scratch.write_text(Normal.fit(sampled(described()), front_end, seen[0]).to_json())
