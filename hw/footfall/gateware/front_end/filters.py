"""The refractory and correlation filters, which share one timestamp per cell."""

from itertools import product
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from footfall.events.arrays import Size
from footfall.gateware.front_end.steps import STAMP_BITS, STEP, StepKind
from footfall.gateware.front_end.sweeper import Job, Sweeper
from footfall.gateware.lib.arithmetic import mul_const
from footfall.gateware.lib.cell_memory import CellMemory
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.budgets import Budget
from footfall.spec.front_end import MAX_AGE_TICKS

_AGE_BITS = MAX_AGE_TICKS.bit_length()


class _Banking(NamedTuple):
    """Cells interleave over `columns` x `rows` banks, so that any such block is one access.

    `blocks` are the corners, within the 3x3 neighbourhood, of the blocks that an event reads. The
    last one holds the event's own cell, and writes it.
    """

    columns: int
    rows: int
    blocks: tuple[tuple[int, int], ...]


_ONE_CLOCK = _Banking(4, 4, ((0, 0),))
_SIX_CLOCKS = _Banking(2, 1, ((0, 0), (1, 0), (0, 2), (1, 2), (0, 1), (1, 1)))


class Filters(Stage):
    """An event per clock whatever its address, or per six clocks with single-port memory.

    A cell's stamp is read and written in one access, so no event waits for another. Only kept
    events leave. The input stalls when `o` does, and for the sweep after each other step.
    """

    registers: Any

    def __init__(self, grid: Size, budget: Budget) -> None:
        self._grid, self._budget = grid, budget
        self._banking = _SIX_CLOCKS if budget.single_port else _ONE_CLOCK
        self._banks = list(product(range(self._banking.columns), range(self._banking.rows)))
        self._row_words = -(-grid.width // self._banking.columns)
        self._depth = max(self._row_words * -(-grid.height // self._banking.rows), 2)
        super().__init__(stream_ports(STEP, STEP) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.sweeper = sweeper = Sweeper(self._depth)
        wiring.connect(m, wiring.flipped(self.i), sweeper.i)
        advance = Signal()
        m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        jobs = Pipeline(m, sweeper.o.valid, advance, deep=not self._budget.single_port)
        stale = Signal(len(self._banks), init=-1)

        self._address(m, jobs, sweeper.o, advance)
        self._access(m, jobs, stale, advance)

        ages = [jobs[f"age{n}"] for n in range(len(self._banks))]
        old = Cat(age[_AGE_BITS:].any() for age in ages)
        fresh = Cat(age[:_AGE_BITS] <= self.registers.correlation_ticks for age in ages)
        recent = Cat(age[:_AGE_BITS] < self.registers.refractory_ticks for age in ages)
        near, own = jobs["near"] & ~old, jobs["own"]
        jobs.step(optional=True, old=old, support=fresh & near & ~own, early=recent & near & own)

        m.d.comb += sweeper.probed.eq(advance & jobs.valid & (jobs["job"] == Job.PROBE))
        with m.If(sweeper.probed):
            m.d.sync += stale.eq(jobs["old"])
        jobs.step(
            optional=True,
            only_if=jobs["job"] == Job.STEP,
            support=_count(jobs["support"])[:4],
            early=jobs["early"].any(),
        )

        support, early = jobs["support"], jobs["early"]
        if len(self._banking.blocks) > 1:
            support_before, early_before = Signal(4), Signal()
            support, early = support + support_before, early | early_before
            with m.If(advance & jobs.valid):
                m.d.sync += support_before.eq(Mux(jobs["last"], 0, support))
                m.d.sync += early_before.eq(early & ~jobs["last"])
        lonely = support < self.registers.neighbours
        jobs.step(
            optional=True, only_if=jobs["last"], lonely=lonely, near=support.any(), early=early
        )
        quiet = self._quiet(m, jobs, advance)
        kept = (~jobs["lonely"] | quiet & jobs["near"]) & ~jobs["early"]
        jobs.step(only_if=kept | (jobs["kind"] != StepKind.EVENT))

        m.d.comb += [self.o.payload[name].eq(jobs[name]) for name in STEP.members]
        m.d.comb += [self.o.valid.eq(jobs.valid), self.idle.eq(jobs.empty & sweeper.idle)]
        return m

    def _quiet(self, m: Module, jobs: Pipeline, advance: Signal) -> Value:
        """Whether the stride before had at most `quiet_events` lonely events."""
        most = self.registers.quiet_events
        count, over, was_over, adapts = Signal.like(most), Signal(), Signal(), Signal()
        m.d.sync += adapts.eq(most.any())
        with m.If(advance & jobs.valid):
            # A SKIP follows a closing, and so ends a stride with no events.
            with m.If(jobs["kind"] != StepKind.EVENT):
                m.d.sync += [was_over.eq(over), over.eq(0), count.eq(0)]
            with m.Elif(jobs["lonely"]):
                m.d.sync += [over.eq(over | (count == most)), count.eq(count + 1)]
        return adapts & ~was_over

    def _address(self, m: Module, jobs: Pipeline, source: Any, advance: Signal) -> None:
        """Add each bank's `address`, and masks of the banks with a `near` or the `own` cell."""
        job, step, blocks = source.payload.job, source.payload.step, self._banking.blocks
        is_event = (job == Job.STEP) & (step.kind == StepKind.EVENT)
        block = Signal(range(len(blocks)))
        last = (block == len(blocks) - 1) | ~is_event if len(blocks) > 1 else Const(1)
        m.d.comb += source.ready.eq(advance & last)
        if len(blocks) > 1:
            with m.If(source.valid & advance):
                m.d.sync += block.eq(Mux(last, 0, block + 1))

        lanes: dict[str, Value] = {}
        for n, (axis, banks) in enumerate(
            [("x", self._banking.columns), ("y", self._banking.rows)]
        ):
            corner = Signal(2, name=f"corner_{axis}")
            for number, corners in enumerate(blocks):
                with m.If(block == number):
                    m.d.comb += corner.eq(corners[n])
            lanes |= _lanes(axis, step[axis], corner, banks, self._grid[n])
        fields = {name: step[name] for name in STEP.members}
        jobs.step(
            optional=True,
            **lanes,
            **fields,
            job=job,
            swept=source.payload.address,
            last=last,
            stamping=is_event & last,
        )

        rows = range(self._banking.rows)
        jobs.step(
            optional=True, **{f"y{j}": mul_const(jobs[f"y{j}"], self._row_words) for j in rows}
        )

        swept, sweeping = jobs["swept"], jobs["job"] != Job.STEP
        jobs.step(
            **{
                f"address{n}": Mux(sweeping, swept, jobs[f"y{j}"] + jobs[f"x{i}"])[: len(swept)]
                for n, (i, j) in enumerate(self._banks)
            },
            **{
                mask: Cat(jobs[f"{mask}_x{i}"] & jobs[f"{mask}_y{j}"] for i, j in self._banks)
                for mask in ("near", "own")
            },
        )

    def _access(self, m: Module, jobs: Pipeline, stale: Signal, advance: Signal) -> None:
        """Read and write the banks, and add the `age` of what each one gave."""
        writes = Mux(jobs["job"] == Job.EXPIRE, stale, Mux(jobs["stamping"], jobs["own"], 0))
        stamps = {}
        for n in range(len(self._banks)):
            bank = CellMemory(STAMP_BITS, self._depth, self._budget, one_address=True)
            m.submodules[f"bank{n}"] = bank
            m.d.comb += [
                bank.read.eq(advance),
                bank.read_address.eq(jobs[f"address{n}"]),
                bank.write.eq(advance & jobs.valid & writes[n]),
                bank.write_data.eq(jobs["tick"]),
            ]
            stamps[f"stamp{n}"] = bank.read_data
        jobs.step()
        jobs.step(optional=True, **stamps)
        ages = [(jobs["tick"] - jobs[name])[:STAMP_BITS] for name in stamps]
        jobs.step(**{f"age{n}": age for n, age in enumerate(ages)})


def _lanes(axis: str, cell: Value, corner: Value, banks: int, side: int) -> dict[str, Value]:
    """Along one axis, each bank's index for the block at `corner`, and what it finds there."""
    bank_bits, cell = banks.bit_length() - 1, cell[: (side - 1).bit_length()]
    lanes = {}
    for bank in range(banks):
        # 0, 1 and 2 are the cells before, at and after the event's.
        place = corner + (bank + 1 - corner - cell)[:bank_bits]
        on_grid = ~((place == 0) & (cell == 0)) & ~((place == 2) & (cell == side - 1))
        # Blocks of two overlap in the middle, which counts in the first of them.
        repeated = (corner == 1) & (place == 1) if banks == 2 else Const(0)
        lanes[f"{axis}{bank}"] = (cell + corner + (banks - 2 - bank))[bank_bits : len(cell) + 1]
        lanes[f"near_{axis}{bank}"] = (place < 3) & on_grid & ~repeated
        lanes[f"own_{axis}{bank}"] = place == 1
    return lanes


def _count(bits: Value) -> Value:
    half = len(bits) // 2
    return _count(bits[:half]) + _count(bits[half:]) if half else bits
