"""Memories that synthesis maps to block RAM with nothing between a block and its register."""

from typing import Any

import numpy as np
from amaranth import Cat, EnableInserter, Module, Mux, Signal
from amaranth.lib import data as layouts
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from footfall.compiler.plan.stores import READ_CYCLES, Store, ceil_log2
from footfall.gateware.lib.arithmetic import Expression, mux_tree
from footfall.gateware.lib.delays import delayed

WEIGHT_LOAD = layouts.StructLayout({"write": 1, "address": 16, "data": 16})
"""Word `address` of a plan's `flash_words`, in a clock with `write`. One comes in 32 at most."""


class Ram(wiring.Component):
    """`data` is the word at `address`, the store's `read_cycles` enabled clocks later.

    `write_enable` has a bit for each slot. A word must not be read while it is written.
    """

    address: Signal
    enable: Signal
    data: Signal
    write_address: Signal
    write_enable: Signal
    write_data: Signal

    def __init__(self, store: Store, words: list[int] | None = None) -> None:
        self._store, self._words = store, words or []
        address_bits = ceil_log2(store.depth)
        super().__init__(
            {
                "address": In(address_bits),
                "enable": In(1, init=1),
                "data": Out(store.width),
                "write_address": In(address_bits),
                "write_enable": In(store.slots),
                "write_data": In(store.width),
            }
        )

    def write(self, enable: Expression, address: Expression, data: Expression) -> list[Any]:
        """The statements that drive the write port."""
        return [
            self.write_enable.eq(enable),
            self.write_address.eq(address),
            self.write_data.eq(data),
        ]

    def elaborate(self, platform: Any) -> Module:
        m, store = Module(), self._store
        starts = range(0, store.depth, store.bank_depth)
        low_bits = ceil_log2(store.bank_depth)
        reading = Module()
        m.submodules.reading = EnableInserter(self.enable)(reading)
        # A single bank needs no multiplexer, and spends a clock on reaching its blocks.
        # Outside block RAM the output is quick, so the narrower address takes one more.
        spare = max(store.read_cycles - 1, 0)
        after = spare if len(starts) > 1 else min(spare, store.style == "block")
        address = delayed(reading, self.address, spare - after)
        attrs: dict[str, Any] = {"ram_style": store.style, "no_rw_check": 1}
        words = []
        for index, start in enumerate(starts):
            depth = max(min(store.bank_depth, store.depth - start), 2)
            bank: Any = Memory(
                shape=store.width,
                depth=depth,
                init=self._words[start : start + depth],
                attrs=attrs,
            )
            m.submodules[f"bank_{index}"] = bank
            if store.writable:
                write = bank.write_port(granularity=store.width // store.slots)
                chosen = self.write_address[low_bits:] == index
                m.d.comb += [
                    write.en.eq(Mux(chosen, self.write_enable, 0)),
                    write.addr.eq(self.write_address[:low_bits]),
                    write.data.eq(self.write_data),
                ]
            if store.writable or not store.read_cycles:
                # Yosys honours `no_rw_check` only where it moves the register into the port itself.
                read = bank.read_port(domain="comb")
                word = delayed(reading, read.data, min(store.read_cycles, 1))
            else:
                read = bank.read_port()
                m.d.comb += read.en.eq(self.enable)
                word = read.data
            m.d.comb += read.addr.eq(address[:low_bits])
            words.append(delayed(reading, word, min(after, 1)))
        if len(words) > 1:
            words = [delayed(reading, mux_tree(delayed(reading, address[low_bits:], spare), words))]
        m.d.comb += self.data.eq(words[0])
        return m


def look_up(
    m: Module, name: str, store: Store, table: NDArray[np.integer], address: Expression
) -> Expression:
    """A row of `table`, its first value lowest, the store's `read_cycles` after its address."""
    bits = table[:, :, None] >> np.arange(store.width // table.shape[1]) & 1
    rows = np.packbits(bits.reshape(len(table), -1).astype(np.uint8), axis=1, bitorder="little")
    m.submodules[name] = rom = Ram(store, [int.from_bytes(row, "little") for row in rows])
    m.d.comb += rom.address.eq(address)
    return rom.data


def read_out(m: Module, ram: Ram, ready: Expression, *flags: Expression) -> list[Expression]:
    """`flags`, in step with `ram.data`. The first says that a word is valid.

    The whole read waits, with `ram.enable` low, while a valid word is not `ready`.
    """
    with m.If(ram.enable):
        later = delayed(m, Cat(*flags), READ_CYCLES, reset=True)
    m.d.comb += ram.enable.eq(ready | ~later[0])
    return list(later)
