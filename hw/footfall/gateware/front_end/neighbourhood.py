"""Where in the banks of timestamps an event's 3x3 neighbourhood lies."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.gateware.lib.arithmetic import mul_const
from footfall.gateware.lib.streams import Pipeline

_BEFORE, _OWN, _AFTER = range(3)
"""A cell's place along one axis of the neighbourhood."""


def next_access(
    m: Module, plan: FrontEndPlan, is_event: Value, advance: Value
) -> tuple[dict[str, Value], Value]:
    """The corner of an event's present access, and whether that is its last."""
    corners = plan.banking.corners
    if len(corners) == 1:
        return {"corner_x": Const(0, 2), "corner_y": Const(0, 2)}, Const(1)
    access = Signal(range(len(corners)))
    last = (access == len(corners) - 1) | ~is_event
    with m.If(advance):
        m.d.sync += access.eq(Mux(last, 0, access + 1))
    along = {"corner_x": [x for x, _ in corners], "corner_y": [y for _, y in corners]}
    return {name: _table(values, 2, access) for name, values in along.items()}, last


def locate(jobs: Pipeline, plan: FrontEndPlan) -> tuple[list[Value], dict[str, Value]]:
    """Each bank's address, and masks of the banks that hold a `near` cell and the `own` one.

    `jobs` has an event's `x`, `y` and corner, and moves on by three optional stages.
    """
    grid, banking = plan.front_end.grid, plan.banking
    axes = list(zip("xy", banking, grid, strict=True))
    divided: dict[str, Any] = {}
    for axis, banks, side in axes:
        cell = jobs[axis][: (side - 1).bit_length()]
        divided[f"quotient_{axis}"], divided[f"remainder_{axis}"] = _divmod(cell, banks)
        divided[f"first_{axis}"], divided[f"last_{axis}"] = cell == 0, cell == side - 1
    jobs.step(optional=True, **divided)

    lanes: dict[str, Value] = {}
    for axis, banks, _ in axes:
        lanes |= _lanes(jobs, axis, banks)
    jobs.step(optional=True, **lanes)

    row_words = -(-grid.width // banking.columns)
    rows = {f"y{j}": mul_const(jobs[f"y{j}"], row_words) for j in range(banking.rows)}
    jobs.step(optional=True, **rows)

    places = [(i, j) for i in range(banking.columns) for j in range(banking.rows)]
    masks = {
        mask: Cat(jobs[f"{mask}_x{i}"] & jobs[f"{mask}_y{j}"] for i, j in places)
        for mask in ("near", "own")
    }
    return [jobs[f"y{j}"] + jobs[f"x{i}"] for i, j in places], masks


def _lanes(jobs: Pipeline, axis: str, banks: int) -> dict[str, Value]:
    """Along one axis, each bank's index for the block at the corner, and what it finds there."""
    quotient, remainder, corner, first, last = (
        jobs[f"{name}_{axis}"] for name in ("quotient", "remainder", "corner", "first", "last")
    )
    lanes = {}
    for bank in range(banks):
        # For each corner and remainder: the place of the bank's cell, and how far its word lies.
        cases = [(c, r) for c in range(3) for r in range(1 << len(remainder))]
        places = [c + (bank + 1 - c - r) % banks for c, r in cases]
        offsets = [(r + place - 1) // banks for (_, r), place in zip(cases, places, strict=True)]
        case = Cat(remainder, corner)
        place, offset = _table(places, 2, case), _table(offsets, 2, case).as_signed()
        on_grid = ~((place == _BEFORE) & first) & ~((place == _AFTER) & last)
        # Blocks of two overlap in the middle, which counts in the first of them.
        repeated = (corner == 1) & (place == _OWN) if banks == 2 else Const(0)
        lanes[f"{axis}{bank}"] = (quotient + offset)[: len(quotient)]
        lanes[f"near_{axis}{bank}"] = (place <= _AFTER) & on_grid & ~repeated
        lanes[f"own_{axis}{bank}"] = place == _OWN
    return lanes


def _divmod(value: Value, divisor: int) -> tuple[Value, Value]:
    """By 1, 2, 3 or 4. Long division by 3 takes two bits at a time, which fits four-input LUTs."""
    if divisor != 3:
        return value[divisor // 2 :], value[: divisor // 2]
    digits: list[Value] = []
    remainder: Value = Const(0, 2)
    for low in reversed(range(0, len(value), 2)):
        dividend = Cat(Cat(value, Const(0, 1))[low : low + 2], remainder)
        digits.insert(0, _table([n // 3 for n in range(12)], 2, dividend))
        remainder = _table([n % 3 for n in range(12)], 2, dividend)
    return Cat(digits)[: len(value) - 1], remainder


def _table(values: list[int], bits: int, index: Value) -> Value:
    """The low `bits` of `values[index]`, as plain logic."""
    columns = (sum((v >> bit & 1) << n for n, v in enumerate(values)) for bit in range(bits))
    return Cat(Const(column, 1 << len(index)).bit_select(index, 1) for column in columns)
