"""A user's script of sensor registers, played through the board's I2C bridge."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from footfall.boards.host.link import Link
from footfall.events.errors import CheckFailedError, InputError
from footfall.spec.wire.link import I2cByte

GENX320_ADDRESS = 0x3C

_WORD = 0xFFFF_FFFF
_STEPS = {
    "write": ("ADDRESS VALUE [MASK]", (0xFFFF, _WORD, _WORD), 2),
    "check": ("ADDRESS VALUE [MASK]", (0xFFFF, _WORD, _WORD), 2),
    "read": ("ADDRESS", (0xFFFF,), 1),
    "wait": ("MICROSECONDS", (60_000_000,), 1),
    "device": ("I2C_ADDRESS", (0x7F,), 1),
}
"""Each step's operands, their largest values, and how many are needed."""


@dataclass(frozen=True)
class Step:
    place: str
    verb: str
    operand: int
    value: int = 0
    mask: int = _WORD


def read_script(path: Path) -> list[Step]:
    """A step a line, with numbers as Python writes them. `#` starts a comment."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: a register script is UTF-8 text, and this is not.") from None
    numbered = ((n, line.partition("#")[0].split()) for n, line in enumerate(lines, 1))
    return [_step(f"{path}:{n}", *words) for n, words in numbered if words]


def _step(place: str, verb: str, *operands: str) -> Step:
    if verb not in _STEPS:
        raise InputError(f"{place}: a line starts with {', '.join(_STEPS)}, not {verb[:40]!r}.")
    usage, limits, needed = _STEPS[verb]
    try:
        numbers = [int(text, 0) for text in operands]
    except ValueError:
        numbers = []
    in_range = all(0 <= n <= limit for n, limit in zip(numbers, limits, strict=False))
    if not (in_range and needed <= len(numbers) <= len(limits)):
        largest = ", ".join(f"{limit:#x}" for limit in limits)
        raise InputError(f"{place}: write `{verb} {usage}`, with numbers up to {largest}.")
    return Step(place, verb, *numbers)


def play(link: Link, steps: list[Step]) -> Iterator[tuple[int, int]]:
    """Do the steps, and yield the address and value of each `read`.

    Registers have 16-bit addresses and 32-bit values, both sent high byte first.
    """
    if link.status.sensor != "genx320":
        raise InputError(
            f"{link.port.name}: this bitstream has no I2C bridge. Build it with --sensor genx320."
        )
    device = GENX320_ADDRESS
    for step in steps:
        if step.verb == "device":
            device = step.operand
        elif step.verb == "wait":
            time.sleep(step.operand / 1e6)
        elif step.verb == "read":
            yield step.operand, _transfer(link, device, step)
        elif step.verb == "write":
            kept = 0 if step.mask == _WORD else _transfer(link, device, step) & ~step.mask
            _transfer(link, device, step, kept | step.value & step.mask)
        elif ((found := _transfer(link, device, step)) ^ step.value) & step.mask:
            raise CheckFailedError(
                f"{step.place}: register {step.operand:#06x} holds {found:#010x}, "
                f"not {step.value:#010x}."
            )


def _transfer(link: Link, device: int, step: Step, value: int | None = None) -> int:
    """Write the step's register, or read it. One block holds it all, so the bus never waits."""
    sent = [I2cByte(device << 1, first=True, start=True), *map(I2cByte, step.operand.to_bytes(2))]
    if value is None:
        sent += [I2cByte(device << 1 | 1, start=True), *[I2cByte(read=True)] * 4]
    else:
        sent += map(I2cByte, value.to_bytes(4))
    sent[-1] = sent[-1]._replace(stop=True)
    link.do([byte.word for byte in sent])
    if link.shell["i2c_failed"]:
        raise CheckFailedError(
            f"{step.place}: nothing answers at I2C address {device:#04x}. Check the sensor's "
            "power, clock and reset, and the pull-ups on SCL and SDA."
        )
    return link.shell["i2c_data"]
