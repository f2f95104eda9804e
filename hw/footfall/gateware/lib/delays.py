"""Registers for pipelines that never stall. `streams.Pipeline` is for those that do."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data

from footfall.gateware.lib.arithmetic import Expression


def register(layout: data.Layout) -> Any:
    """A register with fields, and no reset."""
    return Signal(layout, reset_less=True, src_loc_at=1)


def delayed(m: Module, value: Expression, clocks: int = 1, *, reset: bool = False) -> Expression:
    """`value`, that many clocks later. Only flags need the `reset`, which is costly to route."""
    for _ in range(clocks):
        later = Signal(value.shape(), reset_less=not reset, name="delayed")
        m.d.sync += later.eq(value)
        value = later
    return value


def sample_and_hold(
    m: Module, flag: Expression, value: Expression, clocks: int, spacing: int
) -> tuple[Expression, Expression]:
    """A flag and the value that came with it, that many clocks later.

    Flags come at least `spacing` clocks apart, so one register can hold the value for that long.
    """
    for done in range(0, clocks, spacing):
        with m.If(flag):
            value = delayed(m, value)
        flag = delayed(m, flag, min(spacing, clocks - done))
    return flag, value


def fan_out(
    m: Module, value: Expression, count: int, clocks: int, *, apart: bool = True
) -> list[Expression]:
    """That many copies of `value`, that many clocks later.

    If they are to lie far `apart`, each has a last register of its own, which synthesis keeps.
    """
    if not (apart and count > 1 and clocks and len(value)):
        return [delayed(m, value, clocks)] * count
    hub = delayed(m, value, clocks - 1)
    copies = [
        Signal.like(hub, reset_less=True, attrs={"keep": 1}, name="copy") for _ in range(count)
    ]
    m.d.sync += [copy.eq(hub) for copy in copies]
    return list(copies)
