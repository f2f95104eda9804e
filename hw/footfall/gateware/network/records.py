"""The plan's tables as signals: records in a memory, and each stage's settings."""

from collections.abc import Sequence
from typing import Any

from amaranth import C, Cat, Module, Signal
from amaranth.lib import data

from footfall.compiler.plan.network.program import Records
from footfall.compiler.plan.stores import Store
from footfall.gateware.lib.arithmetic import Expression, mux_tree
from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.memory import look_up


def stored_columns(
    m: Module, name: str, records: Records, store: Store, index: Expression
) -> Expression:
    """The bits that are stored of a record, `store.read_cycles` after its index."""
    return look_up(m, name, store, records.columns, index) if store.width else C(0, 0)


def unpacked(m: Module, records: Records, columns: Expression) -> Any:
    """A record's fields, from its stored columns."""
    record: Any = Signal(data.StructLayout(records.widths))
    bits = [C(0), C(1), *columns]
    m.d.comb += record.eq(Cat(bits[place] for place in records.places))
    return record


def by_index(m: Module, index: Expression, values: Sequence[int | None]) -> Expression:
    """`values[index]`, a clock later. None is for a value that does not matter."""
    known = [int(value) for value in values if value is not None] or [0]
    bits = max(max(known).bit_length(), 1)
    if len(set(known)) == 1:
        return C(known[0], bits)
    options = [C(known[0] if value is None else int(value), bits) for value in values]
    return delayed(m, mux_tree(index, options))
