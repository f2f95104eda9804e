"""The totals for a microcontroller: a line of text on a slow serial pin, and pulses."""

from fractions import Fraction
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from footfall.gateware.counter.counter import COUNTS
from footfall.gateware.counter.lines import TOTALS
from footfall.gateware.counter.records import Part
from footfall.gateware.lib.arithmetic import fields
from footfall.gateware.lib.delays import delayed
from footfall.gateware.link.uart import UartTransmitter
from footfall.spec.lines import PULSE_MS, TEXT_BAUD, TOTAL_BITS, WAITING_PULSES

READOUT_PINS = wiring.Signature({"text": Out(1, init=1), "forward": Out(1), "backward": Out(1)})

_DIGITS = len(str(1 << TOTAL_BITS))


class Readout(Part):
    """`text` gives the seconds since the restart and every total, each second and on each change.

    `forward` and `backward` pulse for the first line's crossings, with as long a pause between.
    """

    def __init__(self, clock_mhz: float) -> None:
        self._clock_hz = round(clock_mhz * 1e6)
        super().__init__({"counts": In(COUNTS), "restart": In(1), "pins": Out(READOUT_PINS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.text = text = _Text(round(self._clock_hz / TEXT_BAUD))
        counts, restart = COUNTS(delayed(m, self.counts.as_value())), delayed(m, self.restart)
        tick = _every(m, self._clock_hz * PULSE_MS // 1000, 1, restart)
        second = _every(m, 1000 // PULSE_MS, tick, restart)
        m.d.sync += text.seconds.eq(Mux(restart, 0, text.seconds + second))
        m.d.comb += [
            text.counts.eq(counts),
            text.due.eq(second | restart | counts.crossed.any()),
            self.pins.text.eq(text.tx),
        ]
        for pin, crossed in zip(
            (self.pins.forward, self.pins.backward), counts.crossed, strict=False
        ):
            waiting = Signal(range(WAITING_PULSES + 1))
            begins = tick & ~pin & waiting.any()
            m.d.sync += waiting.eq(waiting + (crossed & (waiting != WAITING_PULSES)) - begins)
            with m.If(tick):
                m.d.sync += pin.eq(begins)
        return m


def _every(m: Module, period: int, step: Any, restart: Any) -> Signal:
    """A pulse after each `period` steps."""
    count, pulse = Signal(range(period)), Signal()
    m.d.sync += pulse.eq(step & (count == period - 1))
    with m.If(restart | step & (count == period - 1)):
        m.d.sync += count.eq(0)
    with m.Elif(step):
        m.d.sync += count.eq(count + 1)
    return pulse


class _Text(Part):
    """Decimal numbers with commas between, and CR LF. It sends one line at power-up."""

    def __init__(self, bit_clocks: int) -> None:
        self._bit_clocks = Fraction(bit_clocks)
        ports = {"seconds": In(TOTAL_BITS), "counts": In(COUNTS), "due": In(1)}
        super().__init__(ports | {"tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.uart = uart = UartTransmitter(self._bit_clocks)
        m.d.comb += self.tx.eq(uart.tx)
        due, field, begun = Signal(init=1), Signal(range(TOTALS + 1)), Signal()
        binary, digits = Signal(TOTAL_BITS, reset_less=True), Signal(4 * _DIGITS)
        steps = Signal(range(TOTAL_BITS))

        def send(byte: Any) -> Any:
            m.d.comb += [uart.i.valid.eq(1), uart.i.payload.eq(byte)]
            return m.If(uart.i.ready)

        with m.FSM():
            with m.State("IDLE"), m.If(due):
                m.d.sync += [due.eq(0), field.eq(0), binary.eq(self.seconds)]
                m.next = "CONVERT"
            with m.State("CONVERT"):
                # Double dabble: a digit of 5 or more will carry when it is doubled.
                ready = [Mux(digit >= 5, digit + 3, digit)[:4] for digit in fields(digits, _DIGITS)]
                m.d.sync += [Cat(binary, digits).eq(Cat(0, binary, *ready)), steps.eq(steps + 1)]
                with m.If(steps == TOTAL_BITS - 1):
                    m.d.sync += [steps.eq(0), begun.eq(0)]
                    m.next = "DIGITS"
            with m.State("DIGITS"):
                is_last = steps == _DIGITS - 1
                shown = begun | digits[-4:].any() | is_last
                m.d.comb += [uart.i.valid.eq(shown), uart.i.payload.eq(ord("0") | digits[-4:])]
                with m.If(uart.i.ready):
                    m.d.sync += [digits.eq(digits << 4), begun.eq(shown), steps.eq(steps + 1)]
                    with m.If(is_last):
                        m.d.sync += steps.eq(0)
                        m.next = "SEPARATOR"
            with m.State("SEPARATOR"), send(Mux(field == TOTALS, ord("\r"), ord(","))):
                m.next = "TOTAL"
                with m.If(field == TOTALS):
                    m.next = "LINE_FEED"
            with m.State("TOTAL"), m.If(self.counts.index == field):
                m.d.sync += [binary.eq(self.counts.total), field.eq(field + 1)]
                m.next = "CONVERT"
            with m.State("LINE_FEED"), send(ord("\n")):
                m.next = "IDLE"
        with m.If(self.due):
            m.d.sync += due.eq(1)
        return m
