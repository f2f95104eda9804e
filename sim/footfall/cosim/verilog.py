"""Amaranth components as Verilog."""

from amaranth.back import verilog
from amaranth.lib import wiring

from footfall.system import digests


def to_verilog(component: wiring.Component, name: str = "top") -> str:
    """The same design gives the same text, wherever the package lies."""
    return verilog.convert(component, name, emit_src=False, strip_internal_attrs=True)


def source_digest() -> str:
    """Of all the code that shapes a `Chip`."""
    return digests.source_digest("footfall.cosim.chip")
