"""What the tracker keeps of a track and of a box, and what it reports."""

from typing import TYPE_CHECKING, Any

from amaranth import Cat, Module, Mux, Shape, Signal, signed
from amaranth.lib import data, wiring

from footfall.compiler.plan.counter import CounterPlan
from footfall.gateware.lib.arithmetic import Expression
from footfall.spec import tracker

BOX_WORD = data.StructLayout({"edges": 13, "size": 12, "at_low": 1, "at_high": 1, "extra": 8})
"""One axis of a box. `edges` is their sum. `extra` is the strength for x, and the class for y."""

ERRORS = data.StructLayout({"centre": signed(18), "size": signed(17), "track_size": 16})
"""A box against a track, along one axis."""

TIMING = data.StructLayout({"step": 8, "silence": tracker.KEEP_BITS, "halvings": 3, "full": 1})
"""What holds for all the tracks of one result."""


class Part(wiring.Component):
    """A component whose ports are declared once, in its signature."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def track_layout(plan: CounterPlan) -> data.StructLayout:
    is_signed = ("velocity", "confidence")
    fields = plan.track_fields.items()
    return data.StructLayout(
        {name: Shape(bits, name.startswith(is_signed)) for name, bits in fields}
    )


def edit_layout(plan: CounterPlan) -> data.StructLayout:
    """New `values` for the fields of the track in hand that `writes` marks."""
    writes = data.StructLayout(dict.fromkeys(plan.track_fields, 1))
    return data.StructLayout({"values": track_layout(plan), "writes": writes})


def write(edit: Any, **values: Expression) -> list[Any]:
    """The combinational statements that make an edit."""
    return [
        statement
        for name, value in values.items()
        for statement in (edit.values[name].eq(value), edit.writes[name].eq(1))
    ]


def write_axis(m: Module, edit: Any, axis: Expression, **values: Expression) -> None:
    for n in range(2):
        with m.If(axis == n):
            m.d.comb += write(edit, **{f"{name}_{n}": value for name, value in values.items()})


def along(track: Any, name: str, axis: Expression) -> Expression:
    return Mux(axis, track[f"{name}_1"], track[f"{name}_0"])


def lot_layout(plan: CounterPlan) -> data.StructLayout:
    """A box at auction. `overlaps` saturates at 2. `starts` says if it is strong enough to start a
    track: alone, and where it overlaps one."""
    flags = {"held": 1, "poor": 1, "overlaps": 2, "starts": 2}
    return data.StructLayout({"price": plan.price_bits, "holder": plan.slot_bits, **flags})


def report_layout(plan: CounterPlan) -> data.StructLayout:
    """A track with an id, or the `end` of a result's. It is `first` when it has just got its id.

    One that is not `shown` is only there for the lines to remember.
    """
    box = dict.fromkeys("xywh", 12)
    track = {"confidence": signed(13), "id": tracker.ID_BITS, "kind": plan.class_bits}
    flags = dict.fromkeys(("first", "shown", "end"), 1)
    return data.StructLayout({**box, **track, "slot": plan.slot_bits, **flags})


def timeline(m: Module, start: Expression, clocks: int) -> list[Expression]:
    """`start`, and the same pulse after each number of clocks up to `clocks`."""
    later = Signal(clocks)
    m.d.sync += later.eq(Cat(start, later))
    return [start, *later]
