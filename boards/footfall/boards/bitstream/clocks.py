"""A board's clocks and reset, with the PLL of each chip family."""

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

from amaranth import ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.hdl import ClockDomain
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from footfall.boards.board import Board
from footfall.events.errors import InputError
from footfall.spec.wire.link import XCLK_MHZ

_SETTLE_US = 15
"""An iCE40's block RAM reads as zero for some microseconds after configuration."""

_ECP5_LEAST_PHASE_DETECTOR_MHZ = 10
_GOWIN_VCO_MHZ = {"GW1N-1": (400, 900), "GW1NZ-1": (400, 800)}
"""Every other GW1N and GW2A has the range from 500 to 1000."""


class Clocks(Elaboratable):
    """Drives `sync` at the budget's clock. Reset holds until the PLLs lock and the button is up.

    `with_xclk`, it also drives `xclk` at `XCLK_MHZ`.
    """

    def __init__(self, board: Board, sync: Any, *, with_xclk: bool = False) -> None:
        self._board, self._sync, self._with_xclk = board, sync, with_xclk
        self.xclk = Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        budget, clock = self._board.budget, self._sync.clk
        oscillator_mhz = platform.default_clk_frequency / 1e6
        pad = platform.request(platform.default_clk, dir="-")
        outputs = {budget.clock_mhz: clock}
        if self._with_xclk and budget.clock_mhz == XCLK_MHZ:
            m.d.comb += self.xclk.eq(clock)
        elif self._with_xclk:
            outputs[XCLK_MHZ] = self.xclk

        # An iCE40's PLL takes over the input cell of its pad, so it must be fed straight from that.
        from_pad = budget.family == "ice40" and budget.clock_mhz != oscillator_mhz
        oscillator = pad.io if from_pad else _buffered(m, pad)
        pll: Any = {"ice40": _ice40_pll, "ecp5": _ecp5_pll}.get(budget.family)
        pll = pll or partial(_gowin_pll, platform._chipdb_device)
        running: Any = 1
        for mhz, output in outputs.items():
            if mhz == oscillator_mhz:
                m.d.comb += output.eq(oscillator)
            else:
                locked = Signal()
                m.submodules += pll(oscillator, oscillator_mhz, mhz, output, locked)
                running &= locked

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
    nearest_mhz, dividers = min(
        choices, key=lambda choice: round(abs(choice[0] - mhz), 6), default=(0, ())
    )
    if abs(nearest_mhz - mhz) > 1e-6:
        nearest = f"The nearest clock is {nearest_mhz:.9g} MHz."
        cause = nearest if dividers else "Its oscillator is outside the PLL's range."
        raise InputError(f"The board's PLL cannot make {mhz:g} MHz. {cause}")
    return dividers


def _ice40_pll(pad: Any, in_mhz: float, mhz: float, clock: Signal, locked: Signal) -> Instance:
    reference, feedback, shift = _exact(
        (
            (in_mhz / r * f / 2**q, (r, f, q))
            for r, f, q in product(range(1, 17), range(1, 129), range(1, 7))
            if 10 <= in_mhz / r <= 133 and 533 <= in_mhz / r * f <= 1066
        ),
        mhz,
    )
    return Instance(
        "SB_PLL40_PAD",
        p_FEEDBACK_PATH="SIMPLE",
        p_DIVR=reference - 1,
        p_DIVF=feedback - 1,
        p_DIVQ=shift,
        p_FILTER_RANGE=1 + sum(in_mhz / reference >= edge for edge in (17, 26, 44, 66, 101)),
        i_PACKAGEPIN=pad,
        i_RESETB=1,
        i_BYPASS=0,
        o_PLLOUTGLOBAL=clock,
        o_LOCK=locked,
    )


def _ecp5_pll(source: Value, in_mhz: float, mhz: float, clock: Signal, locked: Signal) -> Instance:
    """CLKOP serves only as the feedback, so the clock need not be a multiple of the reference."""
    loops = [
        (in_mhz / r * f, r, f)
        for r, f in product(range(1, 41), range(1, 81))
        if _ECP5_LEAST_PHASE_DETECTOR_MHZ <= in_mhz / r <= 400 and 400 <= in_mhz / r * f <= 800
    ]
    loops.sort(key=lambda loop: abs(loop[0] - 600))
    reference, feedback, output = _exact(
        ((vco_mhz / o, (r, f, o)) for vco_mhz, r, f in loops for o in range(1, 129)), mhz
    )
    loop = Signal()
    return Instance(
        "EHXPLLL",
        a_FREQUENCY_PIN_CLKI=f"{in_mhz:g}",
        a_FREQUENCY_PIN_CLKOS=f"{mhz:g}",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=reference,
        p_CLKFB_DIV=1,
        p_CLKOP_DIV=feedback,
        p_CLKOP_CPHASE=feedback - 1,
        p_CLKOP_ENABLE="ENABLED",
        p_CLKOS_DIV=output,
        p_CLKOS_CPHASE=output - 1,
        p_CLKOS_ENABLE="ENABLED",
        i_CLKI=source,
        i_CLKFB=loop,
        i_RST=0,
        i_STDBY=0,
        o_CLKOP=loop,
        o_CLKOS=clock,
        o_LOCK=locked,
    )


def _gowin_pll(
    chip: str, source: Value, in_mhz: float, mhz: float, clock: Signal, locked: Signal
) -> Instance:
    least, most = _GOWIN_VCO_MHZ.get(chip, (500, 1000))
    outputs = (2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128)
    reference, feedback, output = _exact(
        (
            (in_mhz / r * f, (r, f, o))
            for r, f, o in product(range(1, 65), range(1, 65), outputs)
            if in_mhz / r >= 3 and least <= in_mhz / r * f * o <= most
        ),
        mhz,
    )
    return Instance(
        "rPLL",
        p_FCLKIN=f"{in_mhz:g}",
        p_IDIV_SEL=reference - 1,
        p_FBDIV_SEL=feedback - 1,
        p_ODIV_SEL=output,
        i_CLKIN=source,
        i_CLKFB=0,
        i_RESET=0,
        i_RESET_P=0,
        o_CLKOUT=clock,
        o_LOCK=locked,
    )
