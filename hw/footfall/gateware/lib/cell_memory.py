"""Memories of per-cell state. Their contents start undefined, and a read takes one clock."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out


class TwoPortMemory(wiring.Component):
    """`read_data` holds until the next `read`. A read of the word being written is undefined."""

    read: Signal
    read_address: Signal
    read_data: Signal
    write: Signal
    write_address: Signal
    write_data: Signal

    def __init__(self, bits: int, depth: int) -> None:
        self._bits, self._depth = bits, depth
        super().__init__(
            {
                "read": In(1, init=1),
                "read_address": In(range(depth)),
                "read_data": Out(bits),
                "write": In(1),
                "write_address": In(range(depth)),
                "write_data": In(bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # Yosys would otherwise put a bypass on the read data, which is the slowest path.
        reader, writer = _ports(m, self._bits, self._depth, no_rw_check=1)
        m.d.comb += [
            reader.en.eq(self.read),
            reader.addr.eq(self.read_address),
            self.read_data.eq(reader.data),
            writer.en.eq(self.write),
            writer.addr.eq(self.write_address),
            writer.data.eq(self.write_data),
        ]
        return m


class OnePortMemory(wiring.Component):
    """`read_data` holds until the next access.

    A write leaves it undefined, unless the memory is `read_first`: that gives the old word.
    """

    address: Signal
    read: Signal
    read_data: Signal
    write: Signal
    write_data: Signal

    def __init__(
        self, bits: int, depth: int, *, read_first: bool = False, spram: bool = False
    ) -> None:
        self._bits, self._depth, self._read_first, self._spram = bits, depth, read_first, spram
        super().__init__(
            {
                "address": In(range(depth)),
                "read": In(1, init=1),
                "read_data": Out(bits),
                "write": In(1),
                "write_data": In(bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        attrs = {"ram_style": "huge"} if self._spram else {}
        reader, writer = _ports(m, self._bits, self._depth, **attrs)
        m.d.comb += [
            reader.en.eq(self.read if self._read_first else self.read & ~self.write),
            reader.addr.eq(self.address),
            self.read_data.eq(reader.data),
            writer.en.eq(self.write),
            writer.addr.eq(self.address),
            writer.data.eq(self.write_data),
        ]
        return m


def _ports(m: Module, bits: int, depth: int, **attrs: Any) -> tuple[Any, Any]:
    words: Any
    m.submodules.words = words = memory.Memory(shape=bits, depth=depth, init=[], attrs=attrs)
    return words.read_port(), words.write_port()
