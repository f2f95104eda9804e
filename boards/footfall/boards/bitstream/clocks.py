"""A board's clock and reset, with the PLL of each chip family."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from amaranth import ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.hdl import ClockDomain
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from footfall.boards.board import Board
from footfall.events.errors import InputError

_SETTLE_US = 15
"""An iCE40's block RAM reads as zero for some microseconds after configuration."""


class Clocks(Elaboratable):
    """Drives `sync` at the budget's clock. Reset holds until the PLL locks and the button is up."""

    def __init__(self, board: Board, sync: Any) -> None:
        self._board, self._sync = board, sync

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        budget, clock = self._board.budget, self._sync.clk
        oscillator_mhz = platform.default_clk_frequency / 1e6
        pad = platform.request(platform.default_clk, dir="-")
        locked = Signal()
        if budget.clock_mhz == oscillator_mhz:
            m.d.comb += [clock.eq(_buffered(m, pad)), locked.eq(1)]
        else:
            pll = {"ice40": _ice40_pll, "ecp5": _ecp5_pll, "gowin": _gowin_pll}[budget.family]
            m.submodules.pll = pll(m, pad, oscillator_mhz, budget.clock_mhz, clock, locked)

        running: Value = locked
        if self._board.button:
            running &= ~_buffered(m, platform.request(*self._board.button, dir="-"))
        m.domains.boot = ClockDomain(reset_less=True, local=True)
        steady, reset = Signal(), Signal(init=1)
        m.submodules.steady = FFSynchronizer(running, steady, o_domain="boot")
        settled = Signal(int(_SETTLE_US * budget.clock_mhz).bit_length() + 1)
        with m.If(~steady):
            m.d.boot += settled.eq(0)
        with m.Elif(~settled[-1]):
            m.d.boot += settled.eq(settled + 1)
        m.d.boot += reset.eq(~settled[-1])
        m.d.comb += [ClockSignal("boot").eq(clock), ResetSignal().eq(reset)]
        return m


def _buffered(m: Module, pad: Any) -> Value:
    buffer = io.Buffer(io.Direction.Input, pad)
    m.submodules += buffer
    return buffer.i


def _exact(choices: Iterable[tuple[float, tuple[int, ...]]], mhz: float) -> tuple[int, ...]:
    """The first dividers that give `mhz`. A near miss would bend the baud rate and timestamps."""
    nearest_mhz, dividers = min(choices, key=lambda choice: round(abs(choice[0] - mhz), 6))
    if abs(nearest_mhz - mhz) > 1e-6:
        raise InputError(
            f"The board's PLL cannot make {mhz:g} MHz. The nearest clock is {nearest_mhz:.9g} MHz."
        )
    return dividers


def _ice40_pll(
    m: Module, pad: Any, in_mhz: float, mhz: float, clock: Signal, locked: Signal
) -> Instance:
    reference, feedback, shift = _exact(
        (
            (in_mhz / r * f / 2**q, (r, f, q))
            for r, f, q in product(range(1, 17), range(1, 129), range(1, 7))
            if 10 <= in_mhz / r <= 133 and 533 <= in_mhz / r * f <= 1066
        ),
        mhz,
    )
    # The PLL takes over the input cell of its own pad, so it must be fed straight from that pad.
    return Instance(
        "SB_PLL40_PAD",
        p_FEEDBACK_PATH="SIMPLE",
        p_DIVR=reference - 1,
        p_DIVF=feedback - 1,
        p_DIVQ=shift,
        p_FILTER_RANGE=1 + sum(in_mhz / reference >= edge for edge in (17, 26, 44, 66, 101)),
        i_PACKAGEPIN=pad.io,
        i_RESETB=1,
        i_BYPASS=0,
        o_PLLOUTGLOBAL=clock,
        o_LOCK=locked,
    )


def _ecp5_pll(
    m: Module, pad: Any, in_mhz: float, mhz: float, clock: Signal, locked: Signal
) -> Instance:
    reference, feedback = _exact(
        (
            (in_mhz / r * f, (r, f))
            for r, f in product(range(1, 129), range(1, 81))
            if 3.125 <= in_mhz / r <= 400
        ),
        mhz,
    )
    # The oscillator runs from 400 to 800 MHz.
    output = min(round(600 / mhz), 128)
    return Instance(
        "EHXPLLL",
        a_FREQUENCY_PIN_CLKI=f"{in_mhz:g}",
        a_FREQUENCY_PIN_CLKOP=f"{mhz:g}",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=reference,
        p_CLKFB_DIV=feedback,
        p_CLKOP_DIV=output,
        p_CLKOP_CPHASE=(output - 1) // 2,
        p_CLKOP_ENABLE="ENABLED",
        i_CLKI=_buffered(m, pad),
        i_CLKFB=clock,
        i_RST=0,
        i_STDBY=0,
        o_CLKOP=clock,
        o_LOCK=locked,
    )


def _gowin_pll(
    m: Module, pad: Any, in_mhz: float, mhz: float, clock: Signal, locked: Signal
) -> Instance:
    reference, feedback, output = _exact(
        (
            (in_mhz / r * f, (r, f, o))
            for r, f, o in product(range(1, 65), range(1, 65), (2, 4, 8, 16, 32, 64, 128))
            if in_mhz / r >= 3 and 500 <= in_mhz / r * f * o <= 1000
        ),
        mhz,
    )
    return Instance(
        "rPLL",
        p_FCLKIN=f"{in_mhz:g}",
        p_IDIV_SEL=reference - 1,
        p_FBDIV_SEL=feedback - 1,
        p_ODIV_SEL=output,
        i_CLKIN=_buffered(m, pad),
        i_CLKFB=0,
        i_RESET=0,
        i_RESET_P=0,
        o_CLKOUT=clock,
        o_LOCK=locked,
    )
