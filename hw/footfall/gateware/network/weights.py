"""The array's weight memory: block RAM that the bitstream fills, or SPRAM that a loader does."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from footfall.compiler.plan.network.memories import Memories
from footfall.compiler.plan.network.tables import weight_bits
from footfall.compiler.plan.stores import SPRAM_BITS, ceil_log2
from footfall.gateware.lib.delays import delayed, fan_out
from footfall.gateware.lib.memory import WEIGHT_LOAD, look_up


class Weights(wiring.Component):
    """`data` is the word at `address`, `clocks` later.

    SPRAM starts with the weights only if `preloaded`, as in a simulation. Otherwise they come on
    `load`, in the order of `Memories.flash_words`.
    """

    address: Signal
    load: Any
    data: Signal

    def __init__(self, memories: Memories, clocks: int, *, preloaded: bool) -> None:
        self._memories, self._clocks, self._preloaded = memories, clocks, preloaded
        self._datapath = memories.datapath
        super().__init__(
            {
                "address": In(ceil_log2(memories.weight_words)),
                "load": In(WEIGHT_LOAD),
                "data": Out(self._datapath.array.weight_word_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.data.eq(Cat(self._spram(m) if self._memories.in_spram else self._rom(m)))
        return m

    def _rom(self, m: Module) -> list[Signal]:
        stores, bits = self._memories.weights, weight_bits(self._datapath)
        addresses = fan_out(m, self.address, len(stores), self._clocks - stores[0].read_cycles)
        parts: list[Signal] = []
        start = 0
        for store, address in zip(stores, addresses, strict=True):
            parts.append(
                look_up(m, f"part_{len(parts)}", store, bits[:, start:][:, : store.width], address)
            )
            start += store.width
        return parts

    def _spram(self, m: Module) -> list[Signal]:
        memories, load = self._memories, self.load
        banks, depth = memories.sprams, max(memories.weight_words, 2)
        writes = load.write & (not self._preloaded)
        address = delayed(m, self.address, self._clocks - 1)
        address = Mux(writes, load.address[ceil_log2(banks) :], address)
        parts = []
        for bank in range(banks):
            words = memories.flash_words[bank::banks].tolist() * self._preloaded
            attrs: dict[str, Any] = {} if self._preloaded else {"ram_style": "huge"}
            spram: Any = Memory(shape=SPRAM_BITS, depth=depth, init=words, attrs=attrs)
            m.submodules[f"spram_{bank}"] = spram
            reader, writer = spram.read_port(), spram.write_port()
            m.d.comb += [
                writer.en.eq(writes & (load.address[: ceil_log2(banks)] == bank)),
                writer.addr.eq(address),
                writer.data.eq(load.data),
                reader.en.eq(~writer.en),
                reader.addr.eq(address),
            ]
            parts.append(reader.data)
        return parts
