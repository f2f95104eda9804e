"""Load the weights from an SPI flash after each reset."""

import math
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from footfall.gateware.lib.memory import WEIGHT_LOAD
from footfall.spec.wire.weight_image import FLASH_OFFSET, REGISTER_BITS, TAPS, WeightImage

FLASH_PINS = wiring.Signature(
    {"cs_n": Out(1, init=1), "sck": Out(1), "copi": Out(1), "cipo": In(1)}
)

_WAKE, _READ = 0xAB, 0x03
_WAKE_US = 3
"""An iCE40 leaves its flash in deep power-down, and the flash needs this long to wake."""


class WeightLoader(wiring.Component):
    """Each word of an image goes to `load`. Then `done` rises, with `failed` if it was damaged.

    To be small, it has no counter and follows `uptime`, the clocks since reset. A bit takes two
    clocks and a word 32, so the higher bits of `uptime` count words. In their first turn the flash
    is woken, and in their second they are the address.
    """

    def __init__(self, image: WeightImage, clock_mhz: float) -> None:
        self._image = image
        least_words = 4 + math.ceil(_WAKE_US * clock_mhz / 32)
        self._address_bits = ceil_log2(max(len(image.words), least_words))
        super().__init__(
            {"pins": Out(FLASH_PINS), "uptime": In(self._address_bits + 6)}
            | {"load": Out(WEIGHT_LOAD), "done": Out(1), "failed": Out(1)}
        )

    pins: Any
    uptime: Signal
    load: Any
    done: Signal
    failed: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        image, pins, uptime = self._image, self.pins, self.uptime
        bit, address, second_turn = uptime[1:5], uptime[5:-1], uptime[-1]

        # The first turn's last three words are the command, the rest of its address, and word 0.
        woken, reading = Signal(), Signal()
        with m.If(~woken):
            m.d.sync += [pins.cs_n.eq(bit[3]), woken.eq(bit[3])]
        with m.Elif(self.done):
            m.d.sync += pins.cs_n.eq(1)
        with m.Elif(address[2:].all() & address[0]):
            m.d.sync += [pins.cs_n.eq(0), reading.eq(reading | address[1])]
        wake = C(_WAKE, 8)[::-1].bit_select(bit[:3], 1)
        read = C(_READ << 8 | FLASH_OFFSET >> 16, 16)[::-1].bit_select(bit, 1) & address[0]
        m.d.sync += [pins.copi.eq(Mux(woken, read, wake)), pins.sck.eq(uptime[0] & ~self.done)]

        # A bit is taken as the clock falls, which gives the flash and the pads a whole period.
        state = Signal(REGISTER_BITS, reset_less=True)
        quotient = Cat(pins.cipo, *(state[tap - 1] for tap in TAPS)).xor()
        with m.If(pins.sck):
            m.d.sync += state.eq(Mux(reading, Cat(quotient, state), image.first_state))

        write = Signal()
        m.d.sync += write.eq(second_turn & (uptime[:5] == 0) & ~self.done)
        m.d.comb += [self.load.write.eq(write), self.load.address.eq(address)]
        m.d.comb += self.load.data.eq(state)
        # A count first has all the ones of a number when it reaches that number.
        last = len(image.words) - 1
        with m.If(write & (address & last == last)):
            m.d.sync += [self.done.eq(1), self.failed.eq(state != image.last_state)]
        return m
