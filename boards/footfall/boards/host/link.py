"""The host's end of the link: words go up reliably, and packets come down."""

import re
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from footfall.events.errors import CheckFailedError
from footfall.spec.model import Design
from footfall.spec.wire import link
from footfall.spec.wire.link import NUMBER_BITS, SENSOR_SIZES, BlockKind, Sensor
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import RESULT_KIND, SYNC, Kind, Packet
from footfall.spec.wire.words import Command, command

_NUMBERS = 1 << NUMBER_BITS
"""A numbered block's status packet has its number as the tag. Probes use the tags above."""

_BLOCKS_IN_FLIGHT = 4
_MAX_RESENDS = 30


class Port(Protocol):
    """A serial line. An answer is overdue after `retry_s`, and hopeless after `patience_s`."""

    name: str
    retry_s: float
    patience_s: float

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """What has come, after a short wait if nothing has."""

    def now(self) -> float:
        """The time at the board, in seconds."""


@dataclass(frozen=True, kw_only=True)
class Status:
    """What a board is, and what it has counted since its stream began, modulo 2**32.

    `events` reached the core, and `kept` of them passed the crop and the filters. `dropped` more
    came from the sensor while the core was busy. `windows` counts results, modulo 2**16.
    `weights_failed` and `script_failed` say what went wrong at power-up.
    """

    identity: int
    design: Design
    max_overlap: int
    has_mask: bool
    sensor: Sensor
    live: bool
    weights_failed: bool
    script_failed: bool
    windows: int
    events: int
    kept: int
    dropped: int

    @property
    def filtered(self) -> int:
        return (self.events - self.kept) % (1 << 32)

    @property
    def error(self) -> str | None:
        """Why the board's LEDs blink, and what to do."""
        if self.weights_failed:
            return (
                "the weights in the board's flash are missing, damaged or another model's, so it "
                "gives no results. Write them again with `footfall board flash --permanent`."
            )
        if self.script_failed:
            return (
                "the sensor did not answer its script at power-up, or failed a check in it. "
                "`footfall board configure` plays the script again, and names the line."
            )
        return None

    @classmethod
    def of(cls, packet: Packet) -> Self:
        header, shell = packet.header, link.status_fields(packet.header["shell"])
        flags = {name: bool(shell[name]) for name in ("live", "weights_failed", "script_failed")}
        counts: dict[str, Any] = {
            n: header[n] for n in ("identity", "max_overlap", "events", "kept")
        }
        return cls(
            **counts | flags,
            design=next(d for d, kind in RESULT_KIND.items() if kind == header["result_kind"]),
            sensor=list(SENSOR_SIZES)[shell["sensor"]],
            has_mask=bool(header["has_mask"]),
            windows=header["sequence"],
            dropped=header["dropped"],
        )


class Link:
    """Each block ends with a STATUS word, whose answer says that the block has left the buffer.

    When answers stop, a probe asks which block the board waits for, and the rest are sent again.
    Every method raises `CheckFailedError` if the board stays silent or has reset.
    """

    def __init__(self, port: Port) -> None:
        self.port, self.reader = port, PacketReader(port.name)
        self._pieces: deque[bytes] = deque()
        self._held: deque[Packet] = deque()
        # Answers to an earlier host may still be on their way.
        self._tags = count(time.time_ns() // 1000)
        self._number = 0
        self._opened = self._counting = self._listening = self._stopping = False
        self.quiet_s = 8 * port.retry_s
        self.last_status: Packet

    @property
    def status(self) -> Status:
        """As the board last reported it."""
        return Status.of(self.last_status)

    @property
    def shell(self) -> dict[str, int]:
        return link.status_fields(self.last_status.header["shell"])

    def ask(self) -> Status:
        """The board's status now. This changes nothing on the board."""
        deque(self._probe(BlockKind.PROBE), 0)
        return self.status

    def open(self) -> Status:
        """Take over from whichever host came before."""
        self._opened = self._counting = False
        deque(self._probe(BlockKind.OPEN), 0)
        self._number, self._opened = 0, True
        return self.status

    def do(self, words: ArrayLike) -> Status:
        """Send words, and wait until they have had their effect. Results are discarded."""
        deque(self.send([words]), 0)
        return self.status

    def begin(self, words: ArrayLike) -> None:
        """Do words that start a new stream, and count its losses from there."""
        self._counting = self._listening = False
        self.do(words)
        self.reader.lost = self.reader.damaged = self.reader.restarts = 0
        self._counting = True

    def send(self, chunks: Iterable[ArrayLike], *, status_first: bool = False) -> Iterator[Packet]:
        """Send all the words once and in order, and yield what comes back until they are done.

        With `status_first` it is known only that they have arrived, and no answer holds them up.
        """
        blocks = self._blocks(chunks, status_first)
        pending: deque[tuple[int, bytes]] = deque()
        resends = 0
        while True:
            while len(pending) < _BLOCKS_IN_FLIGHT and (block := next(blocks, None)):
                self.port.write(block[1])
                pending.append(block)
            if not pending:
                return
            numbers = [number for number, _ in pending]
            tag = yield from self._until(numbers, self.port.retry_s)
            if tag is not None:
                done = numbers.index(tag) + 1
            else:
                yield from self._probe(BlockKind.PROBE)
                done = min((self.shell["next_block"] - numbers[0]) % _NUMBERS, len(pending))
                self.port.write(b"".join(data for _, data in list(pending)[done:]))
            for _ in range(done):
                pending.popleft()
            resends = 0 if done else resends + 1
            if resends > _MAX_RESENDS:
                raise CheckFailedError(
                    f"{self.port.name}: the board keeps getting damaged data. Check the cable, or "
                    "build and connect with a lower --baud."
                )

    def listen(self, seconds: float | None = None) -> Iterator[Packet]:
        """Yield what comes, for so long or for ever.

        A STATUS word holds up the sensor's events, so the board is asked only after a silence or a
        gap in the sequence: either may be a reset.
        """
        self._listening = True
        end = float("inf") if seconds is None else self.port.now() + seconds
        while not self._stopping and (left := end - self.port.now()) > 0:
            heard, lost = self.reader.packets, self.reader.lost
            yield from self._until([], min(left, self.quiet_s))
            if self.reader.packets == heard or self.reader.lost > lost:
                yield from self._probe(BlockKind.PROBE)

    def stop_listening(self) -> None:
        """End `listen`, now and from now on. A signal handler may call this."""
        self._stopping = True

    def _blocks(
        self, chunks: Iterable[ArrayLike], status_first: bool
    ) -> Iterator[tuple[int, bytes]]:
        # Beside its words, a block takes room for its STATUS word, its CRC and a probe.
        size = self.shell["buffer_bytes"] // _BLOCKS_IN_FLIGHT - 12
        for chunk in chunks:
            data = np.asarray(chunk, "<u4").tobytes()
            for start in range(0, len(data), size):
                number, self._number = self._number, (self._number + 1) % _NUMBERS
                words, status = data[start : start + size], _status_word(number)
                words = status + words if status_first else words + status
                yield number, link.block(BlockKind.NUMBERED, number, words)

    def _probe(self, kind: BlockKind) -> Iterator[Packet]:
        tag = _NUMBERS + next(self._tags) % (256 - _NUMBERS)
        waited_s, damaged = 0.0, self.reader.damaged
        while waited_s < self.port.patience_s:
            heard = self.reader.packets
            self.port.write(link.block(kind, 0, _status_word(tag)))
            if (yield from self._until([tag], self.port.retry_s)) is not None:
                return
            # A board that sends the results of the words ahead of the probe is busy, not deaf.
            busy = self._opened and self.reader.packets > heard and not self._listening
            waited_s = 0 if busy else waited_s + self.port.retry_s
        yield from self._release()
        if self._opened:
            cause = "the board has gone silent. Check its power and its cable."
        elif self.reader.packets:
            cause = "the board sends packets but does not hear the host. Check its receive pin."
        elif self.reader.damaged > damaged:
            cause = "what comes is not footfall's packets. Check --baud and the bitstream."
        else:
            cause = (
                "no board answers. A board that shows two serial ports in `footfall board list` "
                "talks on the second. Otherwise load a bitstream with `footfall board flash`, and "
                "check --baud."
            )
        raise CheckFailedError(f"{self.port.name}: {cause}")

    def _until(self, tags: list[int], wait_s: float) -> Generator[Packet, None, int | None]:
        """Yield results until a status with one of `tags` comes, and return its tag."""
        end = self.port.now() + wait_s
        while self._pieces or (self.port.now() < end and (tags or not self._stopping)):
            if not self._pieces:
                # A packet at a time, so that the reader's counts are never ahead of the caller.
                self._pieces += re.split(b"(?<=%c)" % SYNC, self.port.read())
            for packet in self.reader.feed(self._pieces.popleft()):
                is_status = packet.kind == Kind.STATUS
                if is_status:
                    self.last_status = packet
                else:
                    self._held.append(packet)
                self._check_not_reset()
                # After a reset a sensor's results would pass for a replay's, so wait for a status.
                if is_status or self._listening:
                    yield from self._release()
                if is_status and packet.header["tag"] in tags:
                    return packet.header["tag"]
        return None

    def _release(self) -> Iterator[Packet]:
        while self._held:
            yield self._held.popleft()

    def _check_not_reset(self) -> None:
        if self._opened and (not self.shell["opened"] or (self._counting and self.reader.restarts)):
            raise CheckFailedError(
                f"{self.port.name}: the board has reset, and lost its settings. Check its power, "
                "and start again."
            )


def _status_word(tag: int) -> bytes:
    return command(Command.STATUS, tag).to_bytes(4, "little")
