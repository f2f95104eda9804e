"""The Tang Nano 9K: a GW1NR-9C, with the sensor on the header whose pins are all 3.3 V."""

from amaranth.build import Attrs, PinsN, Resource
from amaranth_boards.tang_nano_9k import TangNano9kPlatform

from footfall.boards.board import Board
from footfall.spec.budgets import TANG_NANO_9K


def _platform() -> TangNano9kPlatform:
    # The LEDs and buttons are in the 1.8 V bank, where amaranth-boards gives them 3.3 V levels.
    level = Attrs(IO_TYPE="LVCMOS18")
    platform = TangNano9kPlatform()
    platform.add_resources(
        [
            *(Resource("lamp", n, PinsN(p, dir="o"), level) for n, p in enumerate(_LEDS)),
            Resource("key", 0, PinsN("4", dir="i"), level, Attrs(PULL_MODE="UP")),
        ]
    )
    return platform


_LEDS = ("10", "11", "13")

BOARD = Board(
    budget=TANG_NANO_9K,
    platform=_platform,
    loader="tangnano9k",
    leds=(("lamp", 0), ("lamp", 1), ("lamp", 2)),
    button=("key", 0),
    person_pin="51",
    text_pin="56",
    forward_pin="57",
    backward_pin="68",
    sensor_pins=(
        *("25", "26", "27", "28", "29", "30", "33", "34"),
        *("40", "41", "35", "42", "53", "54", "55"),
    ),
)
