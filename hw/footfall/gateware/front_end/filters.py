"""The refractory and correlation filters, which share one timestamp per cell."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In
from amaranth.utils import exact_log2

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.compiler.plan.stores import ceil_log2
from footfall.gateware.front_end.neighbourhood import locate, next_access
from footfall.gateware.front_end.sweeper import Job, Sweeper
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.lib.arithmetic import mux_tree
from footfall.gateware.lib.cell_memory import OnePortMemory
from footfall.gateware.lib.streams import Pipeline, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.front_end import MAX_AGE_TICKS, STAMP_BITS
from footfall.spec.hot_cells import ACTIVE_NEIGHBOURS, BURST_TICKS, Verdict

_AGE_BITS, _BURST_BITS, _ACTIVE_BITS = map(
    exact_log2, (MAX_AGE_TICKS + 1, BURST_TICKS, ACTIVE_NEIGHBOURS)
)


class Filters(Stage):
    """An event every `plan.event_cycles` clocks, whatever its address.

    A cell's stamp is read and written in one access, so no event waits for another. Only kept
    events leave, with their verdict. The input stalls when `o` does, and for the sweep after each
    token that is no event.
    """

    registers: Any

    def __init__(self, plan: FrontEndPlan) -> None:
        self._plan = plan
        self._depth = plan.stamp_segments.number * plan.stamp_segments.words
        super().__init__(stream_ports(TOKEN, TOKEN) | {"registers": In(REGISTERS)})

    def elaborate(self, platform: Any) -> Module:
        m, banks = Module(), self._plan.banking.banks
        m.submodules.sweeper = sweeper = Sweeper(self._depth)
        wiring.connect(m, wiring.flipped(self.i), sweeper.i)
        advance = Signal()
        m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        jobs = Pipeline(m, sweeper.o.valid, advance, deep=self._plan.deep)
        expired = Signal(banks, init=-1)

        stamping = self._address(m, jobs, sweeper.o, advance)
        self._access(m, jobs, expired, advance)

        ages = [jobs[f"age{n}"] for n in range(banks)]
        old = Cat(age[_AGE_BITS:].any() for age in ages)
        correlated = Cat(age[:_AGE_BITS] <= self.registers.correlation_ticks for age in ages)
        refractory = Cat(age[:_AGE_BITS] < self.registers.refractory_ticks for age in ages)
        in_burst = Cat(~age[_BURST_BITS:_AGE_BITS].any() for age in ages)
        near = jobs["near"] & ~old
        neighbours, own = near & ~jobs["own"], near & jobs["own"]
        jobs.add(support=correlated & neighbours, lately=in_burst & neighbours)
        jobs.add(refractory=refractory & own, repeat=in_burst & own)
        jobs.step(optional=True, old=old)

        m.d.comb += sweeper.probed.eq(advance & jobs.valid & (jobs["job"] == Job.PROBE))
        with m.If(sweeper.probed):
            m.d.sync += expired.eq(jobs["old"])
        jobs.add(**{name: _count(jobs[name])[:4] for name in ("support", "lately")})
        jobs.add(**{name: jobs[name].any() for name in ("refractory", "repeat")})
        jobs.step(optional=True, only_if=jobs["job"] == Job.TOKEN)

        support, lately, refractory, repeat = (
            self._over_accesses(m, jobs, name, bits, advance)
            for name, bits in {"support": 4, "lately": 4, "refractory": 1, "repeat": 1}.items()
        )
        few, few_lately = (~count[_ACTIVE_BITS:].any() for count in (support, lately))
        suspect = Mux(few, Verdict.ALONE, Verdict.SUSPECT)
        jobs.add(verdict=Mux(repeat & few_lately, suspect, Verdict.KEPT))
        jobs.add(isolated=support < self.registers.neighbours, supported=support.any())
        jobs.step(optional=True, only_if=jobs["last"], refractory=refractory, repeat=repeat)

        quiet = self._quiet(m, jobs, advance)
        kept = (~jobs["isolated"] | quiet & jobs["supported"]) & ~jobs["refractory"]
        is_event = jobs["kind"] == TokenKind.EVENT
        jobs.step(only_if=kept | ~is_event, verdict=Mux(is_event, jobs["verdict"], 0))

        m.d.comb += [self.o.payload[name].eq(jobs[name]) for name in ("kind", "tick", "verdict")]
        for name in "xyp":
            if self._plan.deep:
                m.d.comb += self.o.payload[name].eq(jobs[name])
                continue
            # An event leaves before the next has made its last access, so one register will do.
            with m.If(advance & stamping):
                m.d.sync += self.o.payload[name].eq(sweeper.o.payload.token[name])
        m.d.comb += [self.o.valid.eq(jobs.valid), self.idle.eq(jobs.empty & sweeper.idle)]
        return m

    def _over_accesses(
        self, m: Module, jobs: Pipeline, name: str, bits: int, advance: Signal
    ) -> Value:
        """A count summed, or a flag ORed, over the accesses of an event, up to the present one."""
        if self._plan.event_cycles == 1:
            return jobs[name]
        before = Signal(bits, name=f"{name}_before")
        total = (jobs[name] + before)[:bits] if bits > 1 else jobs[name] | before
        with m.If(advance & jobs.valid):
            m.d.sync += before.eq(Mux(jobs["last"], 0, total))
        return total

    def _quiet(self, m: Module, jobs: Pipeline, advance: Signal) -> Value:
        """Whether the stride before had at most `quiet_events` isolated events, repeats aside."""
        most = self.registers.quiet_events
        count, over, was_over, adapts = Signal.like(most), Signal(), Signal(), Signal()
        m.d.sync += adapts.eq(most.any())
        with m.If(advance & jobs.valid):
            # A SILENCE follows a window's end, and so ends a stride with no events.
            with m.If(jobs["kind"] != TokenKind.EVENT):
                m.d.sync += [was_over.eq(over), over.eq(0), count.eq(0)]
            with m.Elif(jobs["isolated"] & ~jobs["repeat"]):
                m.d.sync += [over.eq(over | (count == most)), count.eq(count + 1)]
        return adapts & ~was_over

    def _address(self, m: Module, jobs: Pipeline, source: Any, advance: Signal) -> Value:
        """Add each bank's `address`, and masks of the banks with a `near` or the `own` cell.

        The result is high while an event's last access is on `source`.
        """
        job, token = source.payload.job, source.payload.token
        is_event = (job == Job.TOKEN) & (token.kind == TokenKind.EVENT)
        corner, last = next_access(m, self._plan, is_event, source.valid & advance)
        m.d.comb += source.ready.eq(advance & last)
        fields = {name: token[name] for name in TOKEN.members}
        jobs.add(**fields, **corner, job=job, swept=source.payload.address, last=last)
        jobs.add(stamping=is_event & last)

        addresses, masks = locate(jobs, self._plan)
        if self._plan.banking.banks == 1:
            masks["near"] &= ~jobs["stamping"]
        swept, sweeping = jobs["swept"], jobs["job"] != Job.TOKEN
        for n, address in enumerate(addresses):
            jobs.add(**{f"address{n}": Mux(sweeping, swept, address)[: len(swept)]})
        jobs.step(**masks)
        return source.valid & is_event & last

    def _access(self, m: Module, jobs: Pipeline, expired: Signal, advance: Signal) -> None:
        """Read and write the banks, and add the `age` of what each one gave."""
        plan, (segments, words) = self._plan, self._plan.stamp_segments
        writes = Mux(jobs["job"] == Job.EXPIRE, expired, Mux(jobs["stamping"], jobs["own"], 0))
        banks, stamps = range(plan.banking.banks), {}
        for n in banks:
            address = jobs[f"address{n}"]
            segment = address[ceil_log2(words) :]
            jobs.add(**{f"segment{n}": segment})
            for k in range(segments):
                m.submodules[f"bank{n}_{k}"] = memory = OnePortMemory(
                    STAMP_BITS, words, read_first=plan.deep, spram=bool(plan.budget.sprams)
                )
                m.d.comb += [
                    memory.address.eq(address),
                    memory.read.eq(advance),
                    memory.write.eq(advance & jobs.valid & writes[n] & (segment == k)),
                    memory.write_data.eq(jobs["tick"]),
                ]
                stamps[f"stamp{n}_{k}"] = memory.read_data
        jobs.step()
        jobs.step(optional=True, **stamps)
        for n in banks:
            stamp = mux_tree(jobs[f"segment{n}"], [jobs[f"stamp{n}_{k}"] for k in range(segments)])
            jobs.add(**{f"stamp{n}": stamp})
        if segments > 1:
            jobs.step()
        jobs.step(**{f"age{n}": (jobs["tick"] - jobs[f"stamp{n}"])[:STAMP_BITS] for n in banks})


def _count(bits: Value) -> Value:
    half = len(bits) // 2
    return _count(bits[:half]) + _count(bits[half:]) if half else bits
