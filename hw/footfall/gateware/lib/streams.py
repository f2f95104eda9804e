"""Building blocks for streams: pipelines, skid buffers and chains of stages."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from amaranth import Cat, Module, ShapeLike, Signal, Value, ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

BYTE = data.StructLayout({"data": 8, "last": 1})
"""A byte of a packet or payload, marked if it is the last."""


def stream_ports(i: ShapeLike, o: ShapeLike) -> dict[str, wiring.Member]:
    """The ports of every stage. `idle` is high while it holds nothing that has yet to leave."""
    return {"i": In(stream.Signature(i)), "o": Out(stream.Signature(o)), "idle": Out(1)}


class Stage(wiring.Component):
    """A component with `stream_ports`, and perhaps more."""

    i: stream.Interface
    o: stream.Interface
    idle: Signal


class Pipeline:
    """Named values that move through registers together, a stage for each cycle of `advance`.

    A value is delayed only as far as it is used. Unless `deep`, the steps marked `optional` add no
    register: a slow clock does not need them, and a small chip has no room for them.
    """

    def __init__(self, m: Module, valid: ValueLike, advance: ValueLike, *, deep: bool) -> None:
        # In a module of its own, a register is free of any `m.If` around its first use.
        self._m, self._advance, self._deep = Module(), advance, deep
        m.submodules += self._m
        self._valids: list[Value] = []
        self._values: dict[str, tuple[int, Any]] = {}
        self.valid = Value.cast(valid)

    def add(self, **values: ValueLike) -> None:
        """Name these values in the present stage."""
        self._values |= {name: (len(self._valids), value) for name, value in values.items()}

    def step(self, *, optional: Any = False, only_if: ValueLike = 1, **values: ValueLike) -> None:
        """Add these values and go to the next stage. An item goes on `only_if` that holds."""
        self.add(**values)
        self.valid &= only_if
        if self._deep or not optional:
            self.valid = self._register("valid", self.valid, reset_less=False)
            self._valids.append(self.valid)
        for name in values:
            self[name]

    def __getitem__(self, name: str) -> Any:
        stage, value = self._values[name]
        for _ in range(stage, len(self._valids)):
            value = self._register(name, value, reset_less=True)
        self._values[name] = len(self._valids), value
        return value

    @property
    def empty(self) -> Value:
        return ~Cat(self._valids).any()

    def _register(self, name: str, value: Any, *, reset_less: bool) -> Any:
        register = Signal(value.shape(), name=f"{name}_{len(self._valids)}", reset_less=reset_less)
        with self._m.If(self._advance):
            self._m.d.sync += register.eq(value)
        return register


class SkidBuffer(Stage):
    """One cycle of latency at full rate, with `i.ready` and all of `o` straight from registers."""

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__(stream_ports(shape, shape))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spare = Signal.like(self.i.payload)
        has_room = Signal(init=1)
        m.d.comb += [self.i.ready.eq(has_room), self.idle.eq(~self.o.valid)]
        with m.If(has_room):
            m.d.sync += spare.eq(self.i.payload)
        with m.If(self.o.ready | ~self.o.valid):
            m.d.sync += [self.o.valid.eq(self.i.valid | ~has_room), has_room.eq(1)]
            with m.If(has_room):
                m.d.sync += self.o.payload.eq(self.i.payload)
            with m.Else():
                m.d.sync += self.o.payload.eq(spare)
        with m.Elif(self.i.valid):
            m.d.sync += has_room.eq(0)
        return m


def chain(m: Module, stages: Sequence[Any], *, buffered: bool) -> Value:
    """Connect each stage's `o` to the next one's `i`. The result is high while no link holds data.

    `buffered` puts a skid buffer in each link, so that no path spans two stages.
    """
    idle = []
    for source, sink in pairwise(stages):
        link = source
        if buffered:
            link = SkidBuffer(source.o.payload.shape())
            m.submodules += link
            wiring.connect(m, source.o, link.i)
            idle.append(link.idle)
        wiring.connect(m, link.o, sink.i)
    return Cat(idle).all()
