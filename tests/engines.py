"""Engines of any shape for a graph, and not only the one that the planner would choose."""

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from footfall.compiler.plan.network.array import Array, Codes, suitable_codes
from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.order import Fusion
from footfall.compiler.plan.network.program import Program
from footfall.compiler.plan.network.schedule import Schedule
from footfall.compiler.plan.network.stages import stages_of
from footfall.cosim.layers import cells_of
from footfall.cosim.testbench.bench import Run, simulate
from footfall.gateware.network.engine import Engine
from footfall.golden.network import NetworkModel
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from tests.graphs import random_frames


def memories_of(
    graph,
    inputs,
    outputs,
    lanes,
    *,
    reuse=1,
    multipliers=0,
    codes=None,
    budget=ULX3S_85F,
    fusion=None,
    cells_per_beat=1,
    defer_states=True,
    **memories,
):
    stages = stages_of(graph, defer_states=defer_states)
    codes = codes or suitable_codes(stages.all)[0]
    shape = {"inputs": inputs, "outputs": outputs, "lanes": lanes, "reuse": reuse}
    array = Array.on(budget, codes, **shape, spare_multipliers=multipliers * outputs)
    datapath = Datapath(
        stages=stages, array=array, budget=budget, most_cells_per_beat=cells_per_beat
    )
    return Memories(Program(Schedule(datapath, fusion or Fusion())), **memories)


def random_memories(graph, seed, smallest=0):
    """The array's sides and lanes are at least 2 to the power of `smallest`."""
    rng = np.random.default_rng([seed, 2])
    inputs, outputs = (1 << rng.integers(smallest, 4, 2)).tolist()
    lanes, reuse = (min(1 << int(n), outputs) for n in rng.integers([smallest, 0], [4, 3]))
    codes = suitable_codes(stages_of(graph).all)[0]
    if not codes.binary and rng.random() < 0.5:
        codes = Codes(activation_bits=int(rng.integers(2, 5)), weight_bits=int(rng.integers(2, 5)))
    return memories_of(
        graph,
        inputs,
        outputs,
        lanes,
        reuse=reuse,
        multipliers=int(rng.integers(0, 3)),
        codes=codes,
        budget=ICEBREAKER if rng.random() < 0.4 else ULX3S_85F,
        fusion=Fusion(rng.choice([0, 0, 200, np.inf]), int(rng.integers(1, 3)), rng.random() < 0.5),
        cells_per_beat=2 if graph.input_shape.channels * graph.input_levels.bits <= 32 else 1,
        defer_states=rng.random() < 0.5,
    )


class Paced(wiring.Component):
    """An `Engine` or an `Inference`, whose frames of `beats` wait their turn as in a core."""

    def __init__(self, inner, beats, settling):
        self._inner, self._beats, self._settling = inner, beats, settling
        kept = {"i", "o", "registers", "person"} & set(inner.signature.members)
        super().__init__({name: inner.signature.members[name] for name in sorted(kept)})

    def elaborate(self, platform):
        m, inner = Module(), self._inner
        m.submodules.inner = inner
        wiring.connect(m, inner.o, wiring.flipped(self.o))
        beat, calm = Signal(range(self._beats)), Signal(range(self._settling + 1))
        sent = Signal(init=1)
        passes = (beat != 0) | (calm == self._settling)
        m.d.sync += calm.eq(Mux(inner.idle & sent, calm + (calm != self._settling), 0))
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += beat.eq(Mux(beat == self._beats - 1, 0, beat + 1))
            with m.If(beat == 0):
                m.d.sync += [sent.eq(0), calm.eq(0)]
        with m.If(self.o.valid & self.o.ready & self.o.p.last):
            m.d.sync += sent.eq(1)
        m.d.comb += [
            inner.i.payload.eq(self.i.payload),
            inner.i.valid.eq(self.i.valid & passes),
            self.i.ready.eq(inner.i.ready & passes),
        ]
        if hasattr(self, "person"):
            m.d.comb += [inner.registers.eq(self.registers), self.person.eq(inner.person)]
        return m


def paced(inner, memories, frames):
    """The component, and its input for each of `frames`."""
    patches = memories.datapath.patches
    beats = [cells_of(frame, patches.value_bits, patches.cells_per_beat) for frame in frames]
    # Time for the line buffer to pass the padding above a frame.
    settling = patches.height * len(patches.walks[1].ends)
    return Paced(inner, len(beats[0]), settling), beats


def check(graph, memories, simulator="iverilog"):
    """Two frames at full rate take exactly the planned time. From a reset, which must zero the
    states, two more go through under pressure."""
    frames, timing = random_frames(graph, 4), memories.program.schedule.timing
    engine, beats = paced(Engine(memories), memories, frames)
    runs, wanted = [], []
    for batch, pressure in ((slice(2), {}), (slice(2, 4), {"idle": 0.3, "stall": 0.5, "burst": 3})):
        steps = NetworkModel(graph).steps(frames[batch])
        values = [
            np.concatenate([one.transpose(1, 2, 0).ravel() for one in step]) for step in steps
        ]
        wanted.append(
            [(v, n == len(one) - 1) for one in values for n, v in enumerate(one.tolist())]
        )
        inputs, expect = {"i": np.concatenate(beats[batch])}, {"o": len(wanted[-1])}
        runs.append(Run(inputs=inputs, expect=expect, patience=2 * timing.end + 200, **pressure))
    traces, layout = simulate(engine, runs, simulator=simulator), engine.o.payload.shape()
    for trace, values in zip(traces, wanted, strict=True):
        given = [layout.from_bits(payload) for payload in trace.payloads["o"]]
        assert [(one.value, one.last) for one in given] == values
    taken = traces[0].cycles["o"][-1] - traces[0].cycles["i"][len(beats[0])]
    assert taken == timing.last_value(1) + memories.datapath.result_cycles
