"""Finds the first layer and position at which the engine's RTL differs from the golden network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from numpy.typing import NDArray

from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.search import MAX_SLOT_BITS, plan_for
from footfall.cosim.verilator import StreamSimulator
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.gateware.network.engine import Engine
from footfall.golden.network import NetworkModel
from footfall.spec.budgets import Budget
from footfall.spec.model import Model

_MISSING = np.iinfo(np.int64).min


@dataclass(frozen=True, kw_only=True)
class LayerDifference:
    """`rtl` is None where the RTL wrote nothing."""

    index: int
    name: str
    channel: int
    row: int
    column: int
    rtl: int | None
    golden: int

    def __str__(self) -> str:
        return (
            f"layer {self.index} ({self.name}), channel {self.channel}, row {self.row}, column "
            f"{self.column}: the RTL gives {'nothing' if self.rtl is None else self.rtl}, "
            f"and the golden model {self.golden}"
        )


def first_difference(
    model: Model, budget: Budget, frame: NDArray[np.uint8]
) -> LayerDifference | None:
    """The first value that differs, by layer, row, column and channel; None if all layers agree.

    The engine is simulated alone, with a probe on each value that it stores.
    """
    golden = list(NetworkModel(model.graph).trace(frame).values())[1:]
    layers = trace_rtl(plan_for(model, budget).schedule, frame)
    for index, (given, wanted) in enumerate(zip(layers, golden, strict=True)):
        for row, column, channel in np.argwhere((given != wanted).transpose(1, 2, 0))[:1].tolist():
            value = int(given[channel, row, column])
            return LayerDifference(
                index=index,
                name=model.graph.layers[index].name,
                channel=channel,
                row=row,
                column=column,
                rtl=None if value == _MISSING else value,
                golden=int(wanted[channel, row, column]),
            )
    return None


def cells_of(frame: NDArray[np.uint8], bits: int) -> NDArray[np.uint64]:
    """A frame as the engine's input stream."""
    shifts = np.arange(len(frame), dtype=np.uint64) * np.uint64(bits)
    return (frame.astype(np.uint64) << shifts[:, None, None]).sum(axis=0).ravel()


def trace_rtl(schedule: Schedule, frame: NDArray[np.uint8]) -> Iterator[NDArray[np.int64]]:
    """Each layer's output as the RTL computes it, in the form of `NetworkModel.trace`."""
    cells = cells_of(frame, schedule.stages[0].source_levels.bits)
    with StreamSimulator(lambda: _Probed(schedule)) as simulator:
        words = simulator.feed(cells, until_idle=True).payloads.view(np.int64)
    array, bits = schedule.array, schedule.array.codes.activation_bits
    for fold, start in zip(schedule.folds, schedule.target_starts, strict=True):
        stage, (channels, height, width) = fold.stage, fold.stage.target
        if stage.last:
            values = np.full(fold.positions * channels, _MISSING)
            values[: len(words)] = words[: len(values)]
        else:
            written, words = np.split(words, [fold.positions * fold.slots])
            codes = written[:, None] >> np.arange(array.cluster) * bits & (1 << bits) - 1
            slots = (written >> MAX_SLOT_BITS) - start
            values = np.full((fold.positions * fold.target_pitch, array.cluster), _MISSING)
            inside = (slots >= 0) & (slots < len(values))
            values[slots[inside]] = (
                stage.target_levels.low + stage.target_levels.step * codes[inside]
            )
        if stage.index is not None:
            yield values.reshape(height, width, -1)[..., :channels].transpose(2, 0, 1)


class _Probed(Stage):
    """An engine that gives out each slot that it stores, under its address; then its output."""

    def __init__(self, schedule: Schedule) -> None:
        self._engine = Engine(schedule)
        super().__init__(stream_ports(len(self._engine.i.payload), 64))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self._engine
        wiring.connect(m, wiring.flipped(self.i), engine.i)
        codes, finished = Signal(MAX_SLOT_BITS), Signal()
        m.d.comb += [
            codes.eq(engine.probe.codes),
            engine.o.ready.eq(1),
            self.o.valid.eq(engine.probe.valid | engine.o.valid),
            self.o.payload.eq(Mux(engine.o.valid, engine.o.p.value, Cat(codes, engine.probe.slot))),
            self.idle.eq(finished),
        ]
        with m.If(engine.o.valid & engine.o.p.last):
            m.d.sync += finished.eq(1)
        return m
