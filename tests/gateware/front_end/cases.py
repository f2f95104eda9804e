"""Run a stage under cocotb on what the golden model gives to it, and compare what it gives."""

import numpy as np

from footfall.cosim.taps import golden_tap
from footfall.cosim.testbench.bench import Run, simulate, under_pressure
from footfall.gateware.front_end.tokens import TOKEN
from footfall.gateware.registers import REGISTERS
from footfall.spec.registers import register_values
from tests.streams import FRONT_END


def registers(how, front_end=FRONT_END):
    values = register_values(front_end, how, 0)
    return REGISTERS.const({name: values.get(name, 0) for name in REGISTERS.members}).as_bits()


def tap(stage, events, how, front_end=FRONT_END):
    return np.concatenate(list(golden_tap(stage, [events], front_end, how))).tolist()


def meant(tokens):
    """Of a token that is no event, only the kind and tick mean anything."""
    return [token % (1 << TOKEN["x"].offset) if token & 3 else token for token in tokens]


def check(component, cases, view=list, **options):
    """Each case is inputs, the outputs to expect, and ports. All four patterns run on the first."""
    runs, expected = [], []
    for number, (inputs, outputs, ports) in enumerate(cases):
        run = Run(inputs={"i": inputs}, expect={"o": len(outputs)}, ports=ports, **options)
        chosen = under_pressure(run)[number % 4 :][: 1 if number else 4]
        runs, expected = runs + chosen, expected + [outputs] * len(chosen)
    traces = simulate(component, runs)
    assert [view(trace.payloads["o"]) for trace in traces] == expected
    return traces[0]


def is_full_rate(trace):
    return set(np.diff(trace.cycles["i"])) == {1}
