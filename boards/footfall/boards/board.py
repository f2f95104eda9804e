"""What footfall needs to know about a board."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from footfall.events.errors import InputError
from footfall.spec.budgets import Budget
from footfall.spec.wire.link import XCLK_MHZ, Sensor

SENSOR_PIN_COUNTS = (0, 12, 15)


@dataclass(frozen=True, kw_only=True)
class Board:
    """A chip's budget, an Amaranth platform with a `uart`, and the pins that footfall uses.

    `leds` and `button` are resources of the platform, as (name, number). The LEDs show activity,
    a person, and overload, as far as there are any. The other pins go by their names on the
    package. `sensor_pins` are D0 to D7, D8 or SCL, D9 or SDA, REQ or PXCLK, and ACK or HSYNC; then,
    if the board has three more, D10 or XCLK, PWDN and RESET_N. `text_pin`, `forward_pin` and
    `backward_pin` are the `counter` design's. `high_pins` are driven high, and `pull_up_pins` are
    only pulled up. On an iCE40, `clock_pins` are those that reach a global clock net directly.

    `loader` is the board's name in openFPGALoader, and `loads_to_ram` says whether that can
    configure the chip without writing the flash. `buffer_bytes` of the host's words and
    `queue_words` of the sensor's can wait for the core.
    """

    budget: Budget
    platform: Callable[[], Any]
    loader: str
    loads_to_ram: bool = True
    leds: tuple[tuple[str, int], ...] = ()
    button: tuple[str, int] | None = None
    person_pin: str | None = None
    text_pin: str | None = None
    forward_pin: str | None = None
    backward_pin: str | None = None
    sensor_pins: tuple[str, ...] = ()
    high_pins: tuple[str, ...] = ()
    pull_up_pins: tuple[str, ...] = ()
    clock_pins: tuple[str, ...] = ()
    buffer_bytes: int = 2048
    queue_words: int = 512

    def __post_init__(self) -> None:
        if len(self.sensor_pins) not in SENSOR_PIN_COUNTS:
            raise InputError(f"The board {self.name} needs 12 or 15 sensor_pins, or none.")
        for name, least in (("buffer_bytes", 256), ("queue_words", 4)):
            if (size := getattr(self, name)).bit_count() != 1 or not least <= size <= 32768:
                raise InputError(
                    f"The board {self.name} needs a power of two from {least} to 32768 as {name}."
                )

    @property
    def name(self) -> str:
        return self.budget.name

    def drives_xclk(self, sensor: Sensor) -> bool:
        """Whether the board gives this sensor its clock, power-down and reset."""
        return sensor == "genx320" and len(self.sensor_pins) == SENSOR_PIN_COUNTS[-1]

    def clocked_for(self, sensor: Sensor) -> Self:
        """The board as it runs beside a sensor. An iCE40 has one PLL, so XCLK is its own clock."""
        if self.budget.family == "ice40" and self.drives_xclk(sensor):
            return replace(self, budget=replace(self.budget, clock_mhz=XCLK_MHZ))
        return self
