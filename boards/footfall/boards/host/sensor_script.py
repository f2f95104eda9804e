"""A user's script of sensor registers, played through the board's I2C bridge or put in its ROM."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from footfall.boards.host.link import Link
from footfall.events.errors import CheckFailedError, InputError
from footfall.spec.wire.link import I2cByte, Sensor
from footfall.spec.wire.script_rom import MAX_WAIT_MS, Opcode, instruction

GENX320_ADDRESS = 0x3C
MAX_ROM_WORDS = 35_000

_WORD = 0xFFFF_FFFF
_STEPS = {
    "write": ("ADDRESS VALUE [MASK]", (0xFFFF, _WORD, _WORD), 2),
    "check": ("ADDRESS VALUE [MASK]", (0xFFFF, _WORD, _WORD), 2),
    "read": ("ADDRESS", (0xFFFF,), 1),
    "wait": ("MICROSECONDS", (60_000_000,), 1),
    "device": ("I2C_ADDRESS", (0x7F,), 1),
}
"""Each step's operands, their largest values, and how many are needed."""

_PORT_NEEDS_ZERO = {
    0x7044: (0x3, "chooses another format than EVT2.0"),
    0x8000: (0x800, "inverts PXCLK, and the board takes data on its falling edge"),
    0x8018: (0x1, "makes data valid while HSYNC is low, and the board takes it while that is high"),
}
"""Bits of a GenX320's registers that, if left set, turn its stream into noise for our port."""


@dataclass(frozen=True)
class Step:
    place: str
    verb: str
    operand: int
    value: int = 0
    mask: int = _WORD
    device: int = GENX320_ADDRESS

    def transfer(self, value: int | None = None) -> list[I2cByte]:
        """Write the register, or read it. The address and the value go high byte first."""
        sent = [I2cByte(self.device << 1, first=True, start=True)]
        sent += map(I2cByte, self.operand.to_bytes(2))
        if value is None:
            sent += [I2cByte(self.device << 1 | 1, start=True), *[I2cByte(read=True)] * 4]
        else:
            sent += map(I2cByte, value.to_bytes(4))
        return [*sent[:-1], sent[-1]._replace(stop=True)]


def read_script(path: Path) -> list[Step]:
    """A step a line, with numbers as Python writes them. `#` starts a comment."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: a register script is UTF-8 text, and this is not.") from None
    numbered = (
        (n, line.partition("#")[0].replace(",", " ").split()) for n, line in enumerate(lines, 1)
    )
    steps, device = [], GENX320_ADDRESS
    for step in (_step(f"{path}:{n}", *words) for n, words in numbered if words):
        if step.verb == "device":
            device = step.operand
        else:
            steps.append(replace(step, device=device))
    _check_port(steps)
    return steps


def _check_port(steps: list[Step]) -> None:
    writes = [step for step in steps if (step.verb, step.device) == ("write", GENX320_ADDRESS)]
    for address, (bits, effect) in _PORT_NEEDS_ZERO.items():
        for step in reversed([step for step in writes if step.operand == address]):
            if wrong := step.value & step.mask & bits:
                raise InputError(
                    f"{step.place}: this {effect}. Clear the bits {wrong:#x} of {address:#06x}."
                )
            bits &= ~step.mask


def _step(place: str, verb: str, *operands: str) -> Step:
    if (verb := verb.lower()) not in _STEPS:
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


def read_rom(path: str | os.PathLike[str] | None, sensor: Sensor = "genx320") -> tuple[int, ...]:
    """The instructions that play a script with no host, or none if there is no script."""
    if path is None:
        return ()
    if sensor != "genx320":
        raise InputError("--sensor-script sets up a GenX320. Add --sensor genx320.")
    steps = read_script(Path(path))
    if not (rom := tuple(instruction(*one) for step in steps for one in _instructions(step))):
        raise InputError(f"{path}: this script has no steps.")
    if len(rom) > MAX_ROM_WORDS:
        raise InputError(
            f"{path}: this script is too long for a ROM, which holds about {MAX_ROM_WORDS // 7} "
            "writes. Play it with `footfall board configure`."
        )
    return rom


def _instructions(step: Step) -> Iterator[tuple[Opcode, int]]:
    if step.verb == "wait":
        for left_ms in range(-(-step.operand // 1000), 0, -MAX_WAIT_MS):
            yield Opcode.WAIT, min(left_ms, MAX_WAIT_MS)
        return
    if step.verb != "write" or step.mask != _WORD:
        yield from ((Opcode.SEND, byte.bits) for byte in step.transfer())
    masks, value = step.mask.to_bytes(4, "little"), step.value & step.mask
    if step.verb == "check":
        for place, (mask, byte) in enumerate(zip(masks, value.to_bytes(4, "little"), strict=True)):
            yield from ((Opcode.PICK, place << 8 | mask), (Opcode.CHECK, byte))
    elif step.verb == "write":
        sent = step.transfer(value)
        for place, one in zip(reversed(range(len(sent))), sent, strict=True):
            if place < 4 and masks[place] != 0xFF:
                yield Opcode.PICK, place << 8 | masks[place] ^ 0xFF
            yield Opcode.SEND, one.bits


def play(link: Link, steps: list[Step]) -> Iterator[tuple[int, int]]:
    """Do the steps, and yield the address and value of each `read`."""
    if link.status.sensor != "genx320":
        raise InputError(
            f"{link.port.name}: this bitstream has no I2C bridge. Build it with --sensor genx320."
        )
    for step in steps:
        if step.verb == "wait":
            time.sleep(step.operand / 1e6)
        elif step.verb == "read":
            yield step.operand, _transfer(link, step)
        elif step.verb == "write":
            kept = 0 if step.mask == _WORD else _transfer(link, step) & ~step.mask
            _transfer(link, step, kept | step.value & step.mask)
        elif ((found := _transfer(link, step)) ^ step.value) & step.mask:
            raise CheckFailedError(
                f"{step.place}: register {step.operand:#06x} holds {found:#010x}, "
                f"not {step.value:#010x}."
            )


def _transfer(link: Link, step: Step, value: int | None = None) -> int:
    """One block holds it all, so the bus never waits."""
    link.do([byte.word for byte in step.transfer(value)])
    if link.shell["i2c_failed"]:
        raise CheckFailedError(
            f"{step.place}: nothing answers at I2C address {step.device:#04x}. Check the sensor's "
            "power, clock and reset, and the pull-ups on SCL and SDA."
        )
    return link.shell["i2c_data"]
