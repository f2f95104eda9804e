"""The report and the live page, each as one self-contained HTML file."""

import html
import json
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, Literal

from footfall.events.errors import InputError, naming


def read_build(path: Path) -> dict[str, Any]:
    """What the page shows of a build's `report.json`."""
    with naming(path):
        try:
            build = json.loads(path.read_bytes())
            fmax_mhz = build.get("fmax_mhz")
            summary = {
                "name": str(build.get("bitstream") or "The design"),
                "clock_mhz": float(build["clock_mhz"]),
                "fmax_mhz": None if fmax_mhz is None else float(fmax_mhz),
                "resources": [
                    (name, int(use["used"]), int(use["available"]))
                    for name, use in build["resources"].items()
                ],
            }
            json.dumps(summary, allow_nan=False)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(
                f"not a build's report ({error!r}). Give the folder that `footfall build` wrote."
            ) from error
    return summary


def render_page(page: Literal["report", "live"], title: str, data: dict[str, Any]) -> bytes:
    def read(name: str) -> str:
        return (files("footfall.report") / "static" / name).read_text("utf-8")

    parts = {
        "title": html.escape(title),
        "style": read("style.css"),
        "script": read("drawing.js") + read(f"{page}.js"),
        # With no "<" in it, nothing in the data can end its script element.
        "data": json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return Template(read(f"{page}.html")).substitute(parts).encode(errors="replace")
