from dataclasses import replace

import numpy as np
import pytest
from amaranth import signed
from amaranth.lib import data

from footfall.cosim.testbench.bench import Run, simulate
from footfall.gateware.heads.gains import Gains
from footfall.golden.gains import apply_gains
from footfall.spec.heads import GAIN_CYCLES, BoxHead


@pytest.mark.parametrize(
    ("gains", "shift", "bits"),
    [((1,), 3, 20), ((65535, 0, 1, 40503, 32768), 17, 14), ((3, 9), 0, 6), ((77,), 30, 8)],
)
def test_gains_match_the_golden_model(gains, shift, bits):
    head = BoxHead(logit_scale=1, gains=gains, gain_shift=shift)
    half = 1 << (bits - 1)
    output = np.random.default_rng(0).integers(-half, half, (len(gains), 4, 10), np.int32)
    output[:, 0, :2] = [-half, half - 1]
    values = output.transpose(1, 2, 0).ravel().tolist()
    lasts = [n == len(values) - 1 for n in range(len(values))]
    layout = data.StructLayout({"value": signed(bits), "last": 1, "channel": range(len(gains))})
    words = [
        layout.const({"value": value, "last": lasts[n], "channel": n % len(gains)}).as_bits()
        for n, value in enumerate(values)
    ]
    component = Gains(head, layout)
    run = Run(inputs={"i": words}, expect={"o": len(words)})
    for trace in simulate(component, [run, replace(run, idle=0.5)]):
        given = [component.scaled.from_bits(word) for word in trace.payloads["o"]]
        expected = apply_gains(output, head).transpose(1, 2, 0).ravel().tolist()
        assert [(each.value, each.last) for each in given] == list(
            zip(expected, lasts, strict=True)
        )
        assert set(np.subtract(trace.cycles["o"], trace.cycles["i"])) == {GAIN_CYCLES}
