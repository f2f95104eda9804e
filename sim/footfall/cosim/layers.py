"""Finds the first layer and position at which the engine's RTL differs from the golden network."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, EnableInserter, Module, Mux, Signal
from numpy.typing import NDArray

from footfall.compiler.plan.network.folds import Fold
from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.schedule import Schedule
from footfall.compiler.plan.stores import ceil_div
from footfall.cosim.verilator import StreamSimulator
from footfall.gateware.lib.streams import Stage, stream_ports
from footfall.gateware.network.engine import Engine
from footfall.golden.network import NetworkModel
from footfall.spec.graph import Graph, Values

_PIECE_BITS = 62
_STORED, _RESULT = 0, 1


@dataclass(frozen=True, kw_only=True)
class LayerDifference:
    """`frame` counts from 0. `rtl` is None where the RTL gave nothing."""

    frame: int
    name: str
    channel: int
    row: int
    column: int
    rtl: int | None
    golden: int


class _Write(NamedTuple):
    """One digit of a slot. `column` is the first of the positions that are made as one."""

    fold: Fold
    row: int
    column: int
    slot: int
    digit: int


def first_difference(
    graph: Graph, memories: Memories, frames: Iterable[NDArray[np.uint8]]
) -> LayerDifference | None:
    """The first value that the engine makes wrongly in these frames, from a zero state.

    The engine is simulated alone, with a probe on all that it stores.
    """
    network, state, datapath = NetworkModel(graph), graph.zero_state, memories.datapath
    writes, patches = list(_writes(memories.program.schedule)), datapath.patches
    with StreamSimulator(lambda: _Probed(memories)) as simulator:
        simulator.feed([], until_idle=True)
        for number, frame in enumerate(frames):
            golden = network.trace(frame, state)
            state = tuple(golden[one.update] for one in graph.states)
            # What is written under a state's name is its new values.
            golden |= {one.name: new for one, new in zip(graph.states, state, strict=True)}
            beats = cells_of(frame, patches.value_bits, patches.cells_per_beat)
            words = simulator.feed(beats, until_idle=True).payloads
            kinds, words = words >> np.uint64(_PIECE_BITS), words % np.uint64(1 << _PIECE_BITS)
            found = _among_stored(memories, writes, words[kinds == _STORED].tolist(), golden)
            found = found or _among_results(
                graph, words[kinds == _RESULT].tolist(), golden, len(datapath.outputs)
            )
            if found:
                return LayerDifference(frame=number, **found)
    return None


def cells_of(frame: NDArray[np.uint8], bits: int, cells_per_beat: int = 1) -> NDArray[np.uint64]:
    """A frame as the engine's input stream."""
    values = frame.transpose(1, 2, 0).reshape(-1, cells_per_beat * len(frame)).astype(np.uint64)
    return (values << np.arange(values.shape[1], dtype=np.uint64) * np.uint64(bits)).sum(axis=1)


def _writes(schedule: Schedule) -> Iterator[_Write]:
    """All that a frame writes to the maps, in order."""
    for block, *_ in schedule.entries[schedule.first_of_frame :]:
        fold, nest = block.fold, block.nest
        if fold.stage.is_output:
            continue
        # A sliding kernel's first positions only warm it up.
        columns = range(nest.column.turns)[fold.warm_up :]
        for row, group, column in product(range(nest.row.turns), range(fold.groups), columns):
            first = block.start.target + row * nest.row.target + column * nest.column.target
            slots = range(fold.slots)[group * fold.drains :][: fold.drains]
            for slot, repeat, digit in product(slots, range(nest.repeat.turns), range(fold.digits)):
                y, rest = divmod(first + repeat * nest.repeat.target, fold.row_values)
                yield _Write(fold, y, rest // fold.target_pitch, slot, digit)


def _among_stored(
    memories: Memories, writes: list[_Write], pieces: list[int], golden: dict[str, Values]
) -> dict[str, Any] | None:
    array = memories.datapath.array
    bits, each = array.codes.activation_bits, _pieces(memories)
    for n, (fold, row, first, slot, digit) in enumerate(writes):
        stage, own = fold.stage, pieces[n * each : (n + 1) * each]
        # The sums between a layer's own stages have no golden values.
        if stage.target not in golden:
            continue
        digits = sum(piece << k * _PIECE_BITS for k, piece in enumerate(own))
        for lane in range(array.lanes):
            position, channel = divmod(slot * array.lanes + lane, fold.target_pitch)
            if position >= fold.positions or channel >= stage.shape.channels:
                continue
            value = int(golden[stage.target][channel, row, first + position])
            code = (value - stage.levels.low) // stage.levels.step
            error = (digits >> lane * bits) % (1 << bits) - (code >> digit * bits) % (1 << bits)
            if error or not own:
                rtl = value + (error << digit * bits) * stage.levels.step if own else None
                place = {"channel": channel, "row": row, "column": first + position}
                return {"name": stage.target, **place, "rtl": rtl, "golden": value}
    return None


def _among_results(
    graph: Graph, words: list[int], golden: dict[str, Values], outputs: int
) -> dict[str, Any] | None:
    half = 1 << _PIECE_BITS - 1
    given = iter((word + half) % (2 * half) - half for word in words)
    for name in (output.source for output in graph.outputs[:outputs]):
        for (row, column, channel), value in np.ndenumerate(golden[name].transpose(1, 2, 0)):
            if (rtl := next(given, None)) != value:
                place = {"channel": channel, "row": row, "column": column}
                return {"name": name, **place, "rtl": rtl, "golden": int(value)}
    return None


def _pieces(memories: Memories) -> int:
    array = memories.datapath.array
    return ceil_div(array.lanes * array.codes.activation_bits, _PIECE_BITS)


class _Probed(Stage):
    """An engine that gives out what it stores, in pieces, and its results. It stops meanwhile."""

    def __init__(self, memories: Memories) -> None:
        self._engine, self._pieces = Engine(memories), _pieces(memories)
        super().__init__(stream_ports(len(self._engine.i.payload), 64))

    def elaborate(self, platform: Any) -> Module:
        m, engine, runs = Module(), self._engine, Signal()
        m.submodules.engine = EnableInserter(runs)(engine)
        piece, body = Signal(range(self._pieces + 1)), Signal(_PIECE_BITS)
        stores = engine.probe.valid & (piece != self._pieces)
        m.d.sync += piece.eq(Mux(stores, piece + 1, 0))
        m.d.comb += [
            runs.eq(~stores),
            engine.i.payload.eq(self.i.payload),
            engine.i.valid.eq(self.i.valid),
            self.i.ready.eq(engine.i.ready & runs),
            engine.o.ready.eq(1),
            body.eq(
                Mux(stores, engine.probe.digits.word_select(piece, _PIECE_BITS), engine.o.p.value)
            ),
            self.o.valid.eq(stores | engine.o.valid),
            self.o.payload.eq(Cat(body, Mux(stores, _STORED, _RESULT))),
            self.idle.eq(engine.idle),
        ]
        return m
