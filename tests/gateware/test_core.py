"""The whole front end against the golden model, byte for byte."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.cosim.testbench.bench import Run, simulate, under_pressure
from footfall.cosim.verilator import StreamSimulator
from footfall.events.arrays import Events
from footfall.events.codecs.evt2 import Evt2Encoder
from footfall.gateware.core import Core, latency_cycles
from footfall.golden.front_end.chain import FrontEndModel, windows
from footfall.golden.packetiser import frame_packets
from footfall.golden.replay import replay_words, setup_words
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.settings import Settings
from footfall.spec.view import Region, View
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import Kind
from footfall.spec.wire.words import Command, WordType, command
from footfall.system.digests import source_digest
from tests.streams import FRONT_END, SENSOR, awkward, in_real_time, model, scattered, settings

MODEL = model()
PORTS = {"dropped": 0, "shell": 0}
BUDGETS = pytest.mark.parametrize("budget", [ULX3S_85F, ICEBREAKER], ids=lambda b: b.name)


def words_of(events, how):
    return np.concatenate([setup_words(FRONT_END, how, 0), *replay_words([events], how)])


def golden_bytes(events, how):
    packets = frame_packets(windows([events], FRONT_END, how), MODEL)
    return b"".join(packet.to_bytes() for packet in packets)


def simulator(budget, **options):
    def core():
        return Core(MODEL, "frontend", budget, sensor=SENSOR, max_overlap=4)

    key = f"{source_digest(Core.__module__)} {MODEL.identity} {budget} {SENSOR} test"
    return StreamSimulator(core, key=key, patience=100_000, **options)


def rtl_bytes(chip, words):
    return chip.feed(words, until_idle=True).payloads.astype(np.uint8).tobytes()


@BUDGETS
def test_cocotb_agrees_on_every_awkward_stream_under_every_pattern(budget):
    runs, expected = [], []
    for number, (events, how) in enumerate(awkward().values()):
        events = events[:: 1 if budget is ULX3S_85F else 3]
        golden = golden_bytes(events, how)
        run = Run(inputs={"i": words_of(events, how)}, expect={"o": len(golden)}, ports=PORTS)
        patterns = under_pressure(run)
        runs += (chosen := [patterns[number % 4]] if number else patterns)
        expected += [golden] * len(chosen)
    traces = simulate(Core(MODEL, "frontend", budget), runs)
    assert [bytes(byte & 0xFF for byte in trace.payloads["o"]) for trace in traces] == expected


@BUDGETS
@pytest.mark.parametrize(("idle", "stall"), [(0, 0), (0.5, 0), (0, 0.7), (0.6, 0.6)])
def test_streams_one_after_another_with_views_and_strides(budget, idle, stall):
    views = [
        View.of(SENSOR),
        View.of(SENSOR, roi=Region(3, 2, 20, 17), rotate=90),
        View.of(SENSOR, roi=Region(9, 0, 7, 22), flip="both"),
    ]
    with simulator(budget, idle_chance=idle, stall_chance=stall) as chip:
        for name, (events, plain) in awkward().items():
            for view, overlap in zip(views, (1, 4, 2), strict=True):
                how = replace(plain, view=view, window_us=plain.stride_us * overlap)
                assert rtl_bytes(chip, words_of(events, how)) == golden_bytes(events, how), name


@BUDGETS
@pytest.mark.parametrize("window_us", [40_000, 1_000_000])
def test_a_stamp_never_looks_fresh_again_when_its_clock_wraps(budget, window_us):
    """Each cell's neighbour fires a whole number of clock periods later, and gets no support."""
    period_us, how = 64 << 16, settings(window_us=window_us, neighbours=1, correlation_us=131_000)
    keep_alive = np.arange(0, 3 * period_us, window_us // 2)
    spots = [(x, y) for x in range(6, 28, 9) for y in range(0, 22, 7)]
    rows = [(t, 0, 0) for t in keep_alive]
    for n, (x, y) in enumerate(spots):
        rows += [(n * 50_000, x, y), (n * 50_000 + (1 + n % 2) * period_us + 640, x + 3, y)]
    events = Events.of(*np.array(sorted(rows)).T, np.ones(len(rows)))
    assert not any(window.kept for window in windows([events], FRONT_END, how))
    with simulator(budget) as chip:
        assert rtl_bytes(chip, words_of(events, how)) == golden_bytes(events, how)


@BUDGETS
def test_a_sensor_needs_no_set_up_and_its_time_may_wrap_and_step_back(budget):
    events = scattered(5, start_us=2**34 - 3000)
    events.t[40::7] -= 150
    how = Settings.of(FRONT_END, SENSOR)
    words = Evt2Encoder().feed(Events(events.t % 2**34, events.x, events.y, events.p))
    words = words[(words >> 28 != WordType.TIME_HIGH) | (np.roll(words, -1) >> 28 < 2)]
    other = [0x1000_0000, 0xA000_0001, 0xE000_4001]
    # Time words alone close the last window.
    quiet = [WordType.TIME_HIGH << 28 | high for high in range(70, 400, 3)]
    with simulator(budget) as chip:
        assert rtl_bytes(chip, [*other, *words, *other[1:], *quiet]) == golden_bytes(events, how)


@BUDGETS
@pytest.mark.parametrize("overlap", [1, 3])
def test_a_live_replay_gets_each_window_as_soon_as_the_host_does(budget, overlap):
    events, how = scattered(7, 200), settings(window_us=1030 * overlap, stride_us=1030)
    events.t[100:] += 9000
    chunks, golden, found, sent = in_real_time(events, 410), FrontEndModel(FRONT_END, how), [], b""
    # Between them come two silences of hours, and then an event that is late.
    late_us = chunks[-1].until_us + 2**35
    chunks += [replace(events[:0], until_us=t_us) for t_us in (late_us - 2**34, late_us)]
    chunks += [replace(Events.of([late_us - 2000], [3], [3], [1]), until_us=late_us + 9000)]

    def checked():
        for chunk in chunks:
            yield chunk
            found.extend(golden.feed(chunk))
            assert sent == b"".join(p.to_bytes() for p in frame_packets(found, MODEL))

    with simulator(budget) as chip:
        chip.feed(setup_words(FRONT_END, how, 0))
        for words in replay_words(checked(), how):
            sent += rtl_bytes(chip, words)
    assert found[-1].t_end_us > late_us and not list(golden.flush())


@BUDGETS
def test_status_follows_the_results_and_counts_the_events(budget):
    events, how = scattered(6), settings()
    golden = FrontEndModel(FRONT_END, how)
    count = len([*golden.feed(events), *golden.flush()])
    with simulator(budget) as chip:
        for tag in (7, 200):
            data = rtl_bytes(chip, [*words_of(events, how), command(Command.STATUS, tag)])
            *_, status = PacketReader("chip").feed(data)
            expected = {"kind": Kind.STATUS, "sequence": count, "tag": tag, "max_overlap": 4}
            expected |= {"events": len(events), "kept": golden.kept}
            assert {name: status.header[name] for name in expected} == expected


@pytest.mark.parametrize(("budget", "clocks"), [(ULX3S_85F, 1), (ICEBREAKER, 6)])
@pytest.mark.parametrize("name", ["scattered", "one pixel", "neighbours unfiltered", "borders"])
def test_rate_within_a_window_whatever_the_addresses(budget, clocks, name):
    events, how = awkward()[name]
    how = replace(how, window_us=40_000, stride_us=40_000)
    events = Events(np.zeros_like(events.t), events.x, events.y, events.p)
    words = words_of(events, how)
    with simulator(budget) as chip:
        chip.feed(words[:-201])
        before = chip.cycle
        chip.feed(words[-201:-1])
        assert chip.cycle - before == 200 * clocks


@BUDGETS
def test_latency_bound_holds_on_a_full_frame(budget):
    events, how = awkward()["full frame"]
    words = words_of(events, how)
    with simulator(budget) as chip:
        chip.feed(words[:-1], until_idle=True)
        window_end = chip.cycle
        last = chip.feed(words[-1:], until_idle=True).cycles[-1]
    assert 140 < last - window_end <= latency_cycles(MODEL, "frontend", budget)
