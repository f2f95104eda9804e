"""Packets out of a byte stream that may be damaged or start anywhere."""

from footfall.events.errors import InputError
from footfall.spec.wire.packets import SEQUENCE_BITS, SYNC, VERSION, WINDOW_KINDS, Packet

MAX_PACKET_BYTES = 1 << 24
"""More than the largest frame can take. A longer stretch without a sync mark is not kept."""

_WINDOW_STARTS = {VERSION << 4 | kind for kind in WINDOW_KINDS}


def begins_again(sequence: int, expected: int, *, intact: bool = True) -> bool:
    """Whether a number starts a new stream: it lies behind, or skips to 0 with no damage."""
    gap = (sequence - expected) % (1 << SEQUENCE_BITS)
    return bool(gap >> (SEQUENCE_BITS - 1) or (gap and not sequence and intact))


class PacketReader:
    """Gives each packet whose CRC holds, and counts the windows that are missing between them.

    `lost` counts missing windows: exactly between two good packets, by their sequence numbers, and
    by the fragments found before the first and after the last. `damaged` counts the fragments.
    `restarts` counts the times that the sequence began again, as when a board resets.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.packets = self.lost = self.damaged = self.restarts = 0
        self._rest = bytearray()
        self._next: int | None = None
        self._fragments: list[int] = [0, 0]

    def feed(self, data: bytes) -> list[Packet]:
        *ends, rest = data.split(bytes([SYNC]))
        packets = []
        for end in ends:
            piece = bytes(self._rest) + end
            self._rest.clear()
            if piece and (packet := self._take(piece)):
                packets.append(packet)
        if len(self._rest) < MAX_PACKET_BYTES:
            self._rest += rest
        return packets

    def finish(self) -> list[Packet]:
        """End the stream: a last packet may lack its closing mark, and fragments count as lost."""
        packets = self.feed(bytes([SYNC]))
        self._count_fragments()
        return packets

    def _take(self, piece: bytes) -> Packet | None:
        packet = Packet.from_bytes(piece)
        if packet is None:
            self.damaged += 1
            self._fragments[piece[0] in _WINDOW_STARTS] += 1
            return None
        if (version := packet.header["version"]) != VERSION:
            raise InputError(
                f"{self.name}: these packets are of format version {version}, and this footfall "
                f"reads version {VERSION}. Upgrade footfall."
            )
        self.packets += 1
        self._follow(packet.header["sequence"], packet.is_window)
        return packet

    def _follow(self, sequence: int, is_window: bool) -> None:
        gap = (sequence - (self._next or 0)) % (1 << SEQUENCE_BITS)
        if self._next is None:
            self._count_fragments(most=sequence)
        elif begins_again(sequence, self._next, intact=not any(self._fragments)):
            self.restarts += 1
            self._count_fragments()
        else:
            self.lost += gap
        self._fragments = [0, 0]
        self._next = sequence + is_window

    def _count_fragments(self, most: int = 1 << SEQUENCE_BITS) -> None:
        headless, headed = self._fragments
        self.lost += min(headed or min(headless, 1), most)
        self._fragments = [0, 0]
