"""The design `counter` through each call that takes a design."""

import json
from dataclasses import replace

import numpy as np
import pytest

from footfall import api
from footfall.boards.bitstream import builder
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.events.recording import Recording
from footfall.gateware.core import latency_cycles
from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun
from footfall.spec.budgets import ULX3S_85F
from footfall.spec.registers import LINE_ENDS
from footfall.spec.tracker import Tracking, keep_ticks
from tests.counters import BLOB_OPTIONS, TWO_IN_ONE_OUT, blob_detector, walking_blobs

MODEL, OPTIONS = blob_detector(), api.Options(**BLOB_OPTIONS)
LINES = [(160, 0, 160, 319), (0, 100, 319, 100), (140, 200, 140, 0), (100, 0, 220, 319)]
COUNTING = {"model": MODEL, "options": OPTIONS, "stages": api.Stages(count_lines=LINES)}


def recording(paths=TWO_IN_ONE_OUT):
    return Recording.of(walking_blobs(paths), Size(320, 320), name="door")


def milling(seed, people=9):
    steps = np.random.default_rng(seed).choice([-20, 0, 20, 20], (people, 40))
    return recording([(10 + 35 * n, (xs.cumsum() + 60 * n) % 320) for n, xs in enumerate(steps)])


@pytest.mark.parametrize("device", [{"backend": "rtl"}, {"backend": "board", "port": "sim"}])
def test_a_chip_gives_the_hosts_tracks_and_counts(device):
    # The host counts on the fifth line, from the chip's tracks.
    stages = api.Stages(count_lines=[*LINES, (200, 0, 200, 319)], keep_us=200_000)
    given = COUNTING | {"stages": stages}
    for make in (lambda: milling(0), recording):
        on_host = list(api.detect(make(), **given))
        assert list(api.detect(make(), **given, **device, design="counter")) == on_host
        assert np.sum(on_host[-1].crossings) > 5
    assert on_host[-1].crossings == ((2, 1), (0, 0), (0, 2), (2, 1), (2, 1))


def test_verify_takes_every_recording(tmp_path):
    for seed in (1, 2):
        api.convert(milling(seed), tmp_path / f"{seed}.npz")
    report = api.verify(tmp_path, design="counter", **COUNTING)
    assert (report.match, report.design, report.recordings) == (True, "counter", 2)
    assert report.windows == 80


def test_a_full_tracker_keeps_within_the_bound():
    rows = [(y, [x] * 3) for x in range(0, 320, 40) for y in range(0, 320, 40)]
    run = EventRun(Pipeline.of(backend="rtl", design="counter", **COUNTING), recording(rows))
    *words, flush = (chip := run.chip()).words(run.chunks())
    with chip.simulator() as rtl:
        rtl.feed(np.concatenate(words), until_idle=True)
        closing, sent = rtl.cycle, rtl.feed(flush, until_idle=True)
    assert len(sent.cycles) > 20 * 16
    assert sent.cycles[-1] - closing <= latency_cycles(MODEL, "counter", ULX3S_85F)


def test_the_counter_fits_beside_a_genx320_and_adds_at_most_50_us():
    counter, detector = (api.fit(design=name, sensor="genx320") for name in ("counter", "detector"))
    assert counter["fits"] and counter["grid"] == list(api.load_model().front_end.grid)
    assert counter["parts"].keys() - detector["parts"].keys() == {"tracker"}
    assert 0 < counter["latency_cycles"] - detector["latency_cycles"] <= 50 * counter["clock_mhz"]


def test_a_bitstream_powers_up_with_its_lines(footfall, monkeypatch, tmp_path):
    targets = []

    def build(target, seed):
        targets.append(target)
        (path := tmp_path / "top.bit").touch()
        figures = {"seed": seed, "fmax_mhz": 101, "resources": {}, "tools": {}}
        return builder.Built(bitstream=path, log=path, weights=b"", **figures)

    monkeypatch.setattr(builder, "build", build)
    api.export("qonnx", "blobs.onnx", model=MODEL)
    words = "build -o out --model blobs.onnx --sensor genx320 --count-line door=0,160,319,150"
    assert "Add --design counter" in footfall(*words.split()).err
    done = footfall(*words.split(), "--design", "counter", "--keep", "2s", "--json")
    assert json.loads(done.out)["count_lines"] == [[0, 160, 319, 150]]
    (defaults,) = (target.defaults for target in targets)
    assert [defaults[name] for name in LINE_ENDS] == [160, 319 << 11 | 150, *[0] * 6]
    assert defaults["keep_ticks"] == keep_ticks(2_000_000)
    assert defaults["min_logit"] == Tracking.of(MODEL.head).weak_logit


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"count_lines": [*LINES, (9, 0, 200, 319)]}, "up to 4 lines"),
        ({"count_lines": [(400, 0, 400, 319)]}, "outside the 320x320 sensor"),
        ({"motion": "turn"}, "Leave out --motion"),
    ],
)
def test_what_a_chip_cannot_count_is_refused(more, message, tmp_path):
    given = COUNTING | {"design": "counter", "stages": replace(COUNTING["stages"], **more)}
    with pytest.raises(InputError, match=message):
        api.build(tmp_path, sensor="genx320", **given)
    with pytest.raises(InputError, match=message):
        api.verify(recording(), **given)
