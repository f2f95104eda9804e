"""Counts of logic as the gateware describes it, and what they become on each family of chips."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from footfall.compiler.plan.stores import Store, ceil_div, ceil_log2
from footfall.spec.budgets import Budget


@dataclass(frozen=True, kw_only=True)
class _Counts:
    def __add__(self, other: Self) -> Self:
        theirs = vars(other)
        return type(self)(**{name: n + theirs[name] for name, n in vars(self).items()})

    def __mul__(self, factor: float) -> Self:
        return type(self)(**{name: n * factor for name, n in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Resources(_Counts):
    """The fields of a `Budget`, as nextpnr counts them."""

    luts: float = 0
    flip_flops: float = 0
    block_rams: float = 0
    multipliers: float = 0
    sprams: float = 0

    def shares(self, budget: Budget) -> dict[str, float]:
        """Each used resource, as a share of the chip's. One that it lacks is overused."""
        return {name: n / (getattr(budget, name) or 0.5) for name, n in vars(self).items() if n}


class _Rates(NamedTuple):
    """The LUTs that each of these takes."""

    gate: float
    adder_bit: float
    adder: float
    delay: float
    ram_word: float


_RATES = {
    # A carry chain has a cell of two LUTs at each end.
    "ecp5": _Rates(1, 1, 4, 0, 0),
    # A flip-flop with no logic before it takes a logic cell all the same.
    "ice40": _Rates(1, 1, 0.7, 1, 0),
    "gowin": _Rates(1, 1, 2, 0, 1.5),
}


@dataclass(frozen=True, kw_only=True)
class Logic(_Counts):
    """`gates` have four inputs. `registers` follow a gate or an adder, and `delays` do not.

    `ram_words` are bits of 16-word memory in LUTs.
    """

    gates: float = 0
    adder_bits: float = 0
    adders: float = 0
    registers: float = 0
    delays: float = 0
    ram_words: float = 0
    block_rams: float = 0
    multipliers: float = 0
    sprams: float = 0

    def on(self, budget: Budget) -> Resources:
        kinds = (self.gates, self.adder_bits, self.adders, self.delays, self.ram_words)
        return Resources(
            luts=sum(n * rate for n, rate in zip(kinds, _RATES[budget.family], strict=True)),
            flip_flops=self.registers + self.delays,
            block_rams=self.block_rams,
            multipliers=self.multipliers,
            sprams=self.sprams,
        )


def delay(bits: float, clocks: float = 1) -> Logic:
    return Logic(delays=bits * clocks)


def gate(bits: float, each: float = 1) -> Logic:
    """Registers, with that many gates before `each`."""
    return Logic(gates=bits * each, registers=bits)


def choice(bits: float, options: int) -> Logic:
    """A multiplexer, with no register."""
    return Logic(gates=bits * max(options - 1, 0) * (1 if options < 3 else 0.75))


def adder(bits: float) -> Logic:
    """An adder and its register."""
    return Logic(adder_bits=bits, adders=1, registers=bits)


def comparison(bits: float) -> Logic:
    return Logic(adder_bits=bits, adders=1)


def counter(bits: float) -> Logic:
    """A counter that can be loaded, and a test for its end."""
    return adder(bits) + Logic(gates=bits * 0.8 + 1) if bits > 2 else gate(bits, 1.5)


def tree(terms: int, bits: int) -> Logic:
    """An adder tree with a register after each level."""
    total = Logic()
    while terms > 1:
        bits += 1
        # Synthesis makes the narrowest sums from plain gates.
        total += (adder(bits) if bits > 2 else gate(bits)) * (terms // 2) + delay(bits, terms % 2)
        terms = ceil_div(terms, 2)
    return total


def multiplier(signed_bits: int, unsigned_bits: int) -> Logic:
    """A product as a tree of gated adders."""
    return Logic(gates=signed_bits * unsigned_bits) + tree(unsigned_bits, signed_bits + 1)


def lookup(bits: float, entries: int) -> Logic:
    """A register that follows a short table of constants."""
    return gate(bits, max(1.6 * ceil_div(entries, 16) - 0.6, 1))


def memory(store: Store) -> Logic:
    """A memory with its address and output registers."""
    width, depth, address = store.width, store.depth, ceil_log2(max(store.depth, 1))
    if not (width and depth):
        return Logic()
    if store.style == "block":
        banks = ceil_div(depth, store.bank_depth)
        blocks = Logic(block_rams=store.blocks) + choice(width, store.rows)
        if store.read_cycles == 1:
            return blocks
        if banks > 1:
            return blocks + delay(width, banks) + Logic(registers=width)
        return (
            blocks + delay(address) + (Logic(registers=width) if store.rows > 1 else delay(width))
        )
    pipeline = delay(address, max(store.read_cycles - 1, 0))
    pipeline += Logic(registers=min(width, store.luts_in_logic) * bool(store.read_cycles))
    if not store.writable:
        return pipeline + Logic(gates=store.luts_in_logic)
    if store.style == "distributed":
        rows = ceil_div(depth, 16)
        return pipeline + Logic(ram_words=width * rows) + choice(width, rows)
    return pipeline + delay(width, depth) + choice(width, depth) + Logic(gates=depth)
