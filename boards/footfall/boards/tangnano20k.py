"""The Tang Nano 20K: a GW2AR-18, with the sensor on header pins that drive nothing on the board."""

from typing import Any

from amaranth.build import Attrs, Clock, Pins, Resource
from amaranth.vendor import GowinPlatform
from amaranth_boards.resources import ButtonResources, LEDResources, UARTResource

from footfall.boards.board import Board
from footfall.spec.budgets import TANG_NANO_20K

_LEVEL = Attrs(IO_TYPE="LVCMOS33")


class TangNano20kPlatform(GowinPlatform):
    """amaranth-boards lacks this board. The pins are those of Sipeed's examples."""

    part = "GW2AR-LV18QN88C8/I7"
    family = "GW2AR-18C"
    default_clk: Any = "clk27"
    resources: Any = (
        Resource("clk27", 0, Pins("4", dir="i"), Clock(27e6), _LEVEL),
        *ButtonResources(pins="88 87", attrs=Attrs(**_LEVEL, PULL_MODE="DOWN")),
        *LEDResources(pins="15 16 17 18 19 20", invert=True, attrs=_LEVEL),
        UARTResource(0, rx="70", tx="69", attrs=Attrs(**_LEVEL, PULL_MODE="UP")),
    )
    connectors: Any = ()


BOARD = Board(
    budget=TANG_NANO_20K,
    platform=TangNano20kPlatform,
    loader="tangnano20k",
    leds=(("led", 0), ("led", 1), ("led", 2)),
    button=("button", 0),
    person_pin="25",
    text_pin="54",
    forward_pin="55",
    backward_pin="56",
    sensor_pins=(
        *("73", "74", "85", "27", "28", "29", "30", "31"),
        *("72", "71", "77", "48", "80", "42", "41"),
    ),
)
