"""What each board's chip offers, from which the gateware's parallelism follows."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A chip's resources, and the clock that footfall runs it at.

    With `single_port`, per-cell state lives in single-port memory and an event takes six clocks.
    """

    name: str
    family: Literal["ice40", "ecp5", "gowin"]
    clock_mhz: float
    luts: int
    flip_flops: int
    block_rams: int
    multipliers: int
    sprams: int = 0
    single_port: bool = False

    @property
    def multiplier_bits(self) -> int:
        """The width of a hard multiplier's operands."""
        return 16 if self.family == "ice40" else 18


ULX3S_85F = Budget(
    name="ulx3s-85f",
    family="ecp5",
    clock_mhz=100,
    luts=83_640,
    flip_flops=83_640,
    block_rams=208,
    multipliers=156,
)
ULX3S_25F = Budget(
    name="ulx3s-25f",
    family="ecp5",
    clock_mhz=100,
    luts=24_288,
    flip_flops=24_288,
    block_rams=56,
    multipliers=28,
)
ICEBREAKER = Budget(
    name="icebreaker",
    family="ice40",
    clock_mhz=25.5,
    luts=5280,
    flip_flops=5280,
    block_rams=30,
    multipliers=8,
    sprams=4,
    single_port=True,
)
TANG_NANO_9K = Budget(
    name="tangnano9k",
    family="gowin",
    clock_mhz=27,
    luts=8640,
    flip_flops=6480,
    block_rams=26,
    multipliers=20,
    single_port=True,
)
TANG_NANO_20K = Budget(
    name="tangnano20k",
    family="gowin",
    clock_mhz=54,
    luts=20_736,
    flip_flops=15_552,
    block_rams=46,
    multipliers=48,
    single_port=True,
)
