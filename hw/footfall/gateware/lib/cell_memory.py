"""A memory of per-cell state, in the shape that the board's RAMs have."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from footfall.spec.budgets import Budget


class CellMemory(wiring.Component):
    """`read_data` follows `read` by a cycle, and holds until the next access.

    Its contents start undefined. With two ports, a read of the word being written is undefined,
    unless the memory has `one_address`: that writes at `read_address`, and reads the old value.
    With one port, a write takes it and leaves `read_data` undefined.
    """

    read: Signal
    read_address: Signal
    read_data: Signal
    write: Signal
    write_address: Signal
    write_data: Signal

    def __init__(self, bits: int, depth: int, budget: Budget, *, one_address: bool = False) -> None:
        self._bits, self._depth, self._budget, self._one_address = bits, depth, budget, one_address
        super().__init__(
            {
                "read": In(1),
                "read_address": In(range(depth)),
                "read_data": Out(bits),
                "write": In(1),
                "write_address": In(range(depth)),
                "write_data": In(bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        attrs: dict[str, Any] = {"ram_style": "huge"} if self._budget.sprams else {}
        if not self._one_address:
            # Yosys would otherwise put a bypass on the read data, which is the slowest path.
            attrs["no_rw_check"] = 1
        words: Any
        m.submodules.words = words = memory.Memory(
            shape=self._bits, depth=self._depth, init=[], attrs=attrs
        )
        reader, writer = words.read_port(), words.write_port()
        read, read_address, write_address = self.read & 1, self.read_address, self.write_address
        if self._one_address:
            write_address = read_address
        if self._budget.single_port:
            address = Signal.like(read_address)
            m.d.comb += address.eq(Mux(self.write, write_address, read_address))
            read, read_address, write_address = self.read & ~self.write, address, address
        m.d.comb += [
            reader.en.eq(read),
            reader.addr.eq(read_address),
            self.read_data.eq(reader.data),
            writer.en.eq(self.write),
            writer.addr.eq(write_address),
            writer.data.eq(self.write_data),
        ]
        return m
