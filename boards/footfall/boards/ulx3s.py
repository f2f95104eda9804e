"""The ULX3S with an ECP5-85F or 25F, with the sensor on GN0 to GN7 and GP0 to GP7."""

from dataclasses import replace

from amaranth_boards.ulx3s import ULX3S_25F_Platform, ULX3S_85F_Platform

from footfall.boards.board import Board
from footfall.spec.budgets import ULX3S_25F, ULX3S_85F

BOARD = Board(
    budget=ULX3S_85F,
    platform=ULX3S_85F_Platform,
    loader="ulx3s",
    leds=(("led", 0), ("led", 1), ("led", 2)),
    button=("button_fire", 0),
    person_pin="A7",
    text_pin="A4",
    forward_pin="A2",
    backward_pin="C4",
    sensor_pins=(
        *("C11", "A11", "B10", "C10", "A8", "B8", "C7", "B6"),
        *("A9", "B9", "B11", "A10", "C8", "C6", "A6"),
    ),
    # The ESP32's GPIO0 must be high, or it reboots the board. That is L2 up to v3.0 of the board
    # and F1 from v3.1, and on each the other pin may be driven from the far side.
    pull_up_pins=("L2", "F1"),
    buffer_bytes=8192,
    queue_words=2048,
)

# Block RAM is what this chip lacks, so each queue takes one.
BOARD_25F = replace(
    BOARD, budget=ULX3S_25F, platform=ULX3S_25F_Platform, buffer_bytes=2048, queue_words=512
)
