"""Where footfall keeps what it can make again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder under `FOOTFALL_CACHE`, or else under the user's cache. It exists afterwards."""
    folder = Path(os.environ.get("FOOTFALL_CACHE") or user_cache_path("footfall")).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
