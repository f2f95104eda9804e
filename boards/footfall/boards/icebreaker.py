"""The iCEBreaker: an iCE40UP5K, with the sensor on PMOD 1A and PMOD 1B."""

from amaranth_boards.icebreaker import ICEBreakerPlatform

from footfall.boards.board import Board
from footfall.spec.budgets import ICEBREAKER

BOARD = Board(
    budget=ICEBREAKER,
    platform=ICEBreakerPlatform,
    loader="ice40_generic",
    # As shipped, the programmer's data lines are wired for the flash.
    loads_to_ram=False,
    leds=(("led_g", 0), ("led_r", 0)),
    button=("button", 0),
    person_pin="42",
    text_pin="27",
    forward_pin="25",
    backward_pin="21",
    sensor_pins=(
        *("4", "2", "47", "45", "3", "48", "46", "34"),
        *("43", "38", "44", "31", "36", "32", "28"),
    ),
    clock_pins=("44",),
    buffer_bytes=1024,
    queue_words=256,
)
