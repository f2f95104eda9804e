"""`footfall info`."""

import json
from typing import Any

from footfall.cli.options import Input, Json, with_reading_options
from footfall.cli.progress import progress_bar


@with_reading_options
def command(source: Input, as_json: Json = False, *, options: Any) -> None:
    """Describe a recording: its format, sensor, events and any damage."""
    from footfall.api.recordings import info

    with progress_bar("reading") as progress:
        facts = info(source, options=options, progress=progress)
    if as_json:
        print(json.dumps(facts))
        return
    damage = [f"{kind} {int(count)}" for kind, count in facts["damage"].items() if count]
    for name, value in (facts | {"damage": ", ".join(damage) or "none"}).items():
        print(f"{name:<18} {'none' if value is None else value}")
