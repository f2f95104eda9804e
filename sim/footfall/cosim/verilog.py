"""Amaranth components as Verilog, and a name for the source that they came from."""

import hashlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from amaranth.back import verilog
from amaranth.lib import wiring


def to_verilog(component: wiring.Component, name: str = "top") -> str:
    """The same design gives the same text, wherever the package lies."""
    return verilog.convert(component, name, emit_src=False, strip_internal_attrs=True)


@cache
def source_digest(*packages: str) -> str:
    """A digest of all that shapes the gateware, and of these other packages, for cache keys."""
    digest = hashlib.sha256(version("amaranth").encode())
    for package in ("spec", "compiler", "gateware", *packages):
        folder = Path(str(files(f"footfall.{package}")))
        for path in sorted(folder.rglob("*.*")):
            if path.suffix in (".py", ".json"):
                digest.update(path.read_bytes())
    return digest.hexdigest()
