"""The text and pulse pins, on a clock of two cycles a bit."""

from itertools import groupby

from amaranth.sim import Simulator

from footfall.gateware.counter.readout import Readout
from footfall.spec.lines import PULSE_MS, TEXT_BAUD

CLOCK_HZ = 2 * TEXT_BAUD


def levels_of(totals, crossings, seconds, restart_at=None):
    """Each pin's level in each cycle. `crossings` gives the number of a total for some cycles."""
    readout, levels = Readout(CLOCK_HZ / 1e6), []

    async def bench(ctx):
        pins = readout.pins.text, readout.pins.forward, readout.pins.backward
        for cycle in range(round(seconds * CLOCK_HZ)):
            crossed = 1 << crossings[cycle] if cycle in crossings else 0
            ctx.set(
                readout.counts, {"index": cycle % 8, "total": totals[cycle % 8], "crossed": crossed}
            )
            ctx.set(readout.restart, cycle == restart_at)
            if crossed:
                totals[crossings[cycle]] += 1
            levels.append((await ctx.tick().sample(*pins))[2:])

    simulator = Simulator(readout)
    simulator.add_clock(1 / CLOCK_HZ)
    simulator.add_testbench(bench)
    simulator.run()
    return list(zip(*levels, strict=True))


def text_of(levels):
    text, cycle = "", 0
    while 0 in levels[cycle:-20]:
        cycle = levels.index(0, cycle)
        *bits, stop = levels[cycle + 2 : cycle + 20 : 2]
        assert stop
        text, cycle = text + chr(sum(bit << n for n, bit in enumerate(bits))), cycle + 19
    return text


def test_the_text_comes_at_power_up_on_a_change_each_second_and_on_a_restart():
    totals = [0, 7, 10, 4_294_967_295, 1_000_000_000, 90_817, 0, 99]
    text, *_ = levels_of(totals, {5000: 7}, 1.3, restart_at=22_000)
    rest = ",0,7,10,4294967295,1000000000,90817,0,"
    assert text_of(text).split("\r\n") == [
        f"0{rest}99",
        f"0{rest}100",
        f"1{rest}100",
        f"0{rest}100",
        "",
    ]


def test_crossings_that_come_together_each_get_a_pulse():
    _, forward, backward = levels_of([0] * 8, {100: 0, 140: 0, 141: 1, 192: 0, 300: 2, 350: 3}, 0.1)
    cycles = CLOCK_HZ * PULSE_MS // 1000
    for levels, count in ((forward, 3), (backward, 1)):
        lengths = [len(list(run)) for _, run in groupby(levels)]
        assert lengths[1:-1] == [cycles] * (2 * count - 1)
