"""The encodings that have gateware, and the hot-pixel mask, against the golden model."""

from dataclasses import replace

import pytest

from footfall.cosim.chip import Chip
from footfall.events.errors import InputError
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets
from footfall.spec import encodings
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from tests.streams import FRONT_END, awkward, model, settings

EVERY_KIND = encodings.Stack(
    (
        encodings.Frequency(bits=8),
        encodings.ActiveSurface(bits=8),
        encodings.IntegrateAndFire(bits=5, leak_us=1000, threshold=1.6, polarities=False),
        encodings.LogCount(bits=2, polarities=False),
    )
)
SURFACE_AND_NEURON = encodings.Stack(
    (encodings.ActiveSurface(bits=3, polarities=False), encodings.IntegrateAndFire(bits=2))
)


@pytest.mark.parametrize(
    ("encoding", "budget", "overlap"),
    [
        (EVERY_KIND, ULX3S_85F, 3),
        (SURFACE_AND_NEURON, ICEBREAKER, 1),
        (encodings.LogCount(bits=1, polarities=False), ULX3S_85F, 1),
    ],
)
def test_packets_match_with_a_mask_and_overlapping_windows(encoding, budget, overlap):
    front_end = replace(FRONT_END, encoding=encoding)
    coded, unmasked = model(front_end), 0
    for number, (name, (events, plain)) in enumerate(awkward().items()):
        hot = tuple(zip(events.x[:number].tolist(), events.y[:number].tolist(), strict=True))
        how = replace(plain, window_us=plain.stride_us * overlap, hot_pixels=hot)
        chip = Chip(model=coded, design="frontend", budget=budget, settings=how, min_logit=0)
        with chip.simulator() as simulator:
            sent = [packet.data for packet in chip.run(simulator, [events])]
        golden = list(windows([events], front_end, how))
        assert sent == [packet.to_bytes() for packet in frame_packets(golden, coded)], name
        without = windows([events], front_end, replace(how, hot_pixels=None))
        unmasked += sum(w.kept for w in without) - sum(w.kept for w in golden)
    assert unmasked > 0


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_a_host_only_encoding_is_refused_with_the_remedy():
    coded = model(replace(FRONT_END, encoding=encodings.Voxels()))
    chip = Chip(model=coded, design="frontend", budget=ULX3S_85F, settings=settings(), min_logit=0)
    with pytest.raises(InputError, match=r"voxels encoding runs on the host only"):
        chip.core()
