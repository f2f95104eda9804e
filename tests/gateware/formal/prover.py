"""Proofs by temporal induction, with Yosys's SAT solver."""

import subprocess

from amaranth import Assert, Assume, Cat, ClockDomain, Fragment, Module, Signal, Value
from amaranth.back import rtlil
from amaranth.lib import wiring

from footfall.boards.bitstream.flows import yowasp


class Proof:
    """A component whose inputs are free, but for the stream rules, which its outputs must keep.

    Induction starts from any state, so a proof may need facts about the component's own registers.
    They are stated with `claim` like the rest, and so are proved too.
    """

    def __init__(self, component):
        self.m, self.component = Module(), component
        self._fragment = Fragment.get(component, None)
        self.m.submodules.component = self._fragment
        self._inputs = [
            Value.cast(port)
            for _, member, port in component.signature.flatten(component)
            if member.flow == wiring.In
        ]
        for name, member in component.signature.members.items():
            if member.is_signature:
                port = getattr(component, name)
                stalled, payload = self.past(port.valid & ~port.ready), Value.cast(port.payload)
                holds = ~stalled | port.valid & (payload == self.past(payload))
                self.m.d.comb += Assume(holds) if member.flow == wiring.In else Assert(holds)

    def past(self, value):
        register = Signal(len(Value.cast(value)))
        self.m.d.sync += register.eq(value)
        return register

    def claim(self, when, *facts):
        with self.m.If(when):
            self.m.d.comb += [Assert(fact) for fact in facts]

    def assume(self, fact):
        self.m.d.comb += Assume(fact)

    def fresh(self, port):
        """High in the first cycle of each item on a stream."""
        return port.valid & ~self.past(port.valid & ~port.ready)

    def register(self, name, *submodules):
        fragment = self._fragment
        for submodule in submodules:
            fragment = fragment.find_subfragment(submodule)
        (found,) = (s for s in fragment.statements["sync"]._lhs_signals() if s.name == name)
        return found

    def state(self, *names):
        """High while the component's state machine is in one of these states."""
        state = self.register("fsm_state")
        codes = {state.decoder(n).partition("/")[0]: n for n in self._codes(state)}
        return Cat(state == codes[name] for name in names).any()

    def holds(self, folder, *, bound=None):
        """True if every claim holds for ever, or with `bound` for so many cycles from reset."""
        self.m.domains.sync = sync = ClockDomain(reset_less=True)
        (folder / "top.il").write_text(rtlil.convert(self.m, ports=[sync.clk, *self._inputs]))
        how = f"-seq {bound}" if bound else "-tempinduct -maxsteps 3"
        script = (
            "read_rtlil top.il; proc; flatten; hierarchy -top top; memory; "
            "chformal -lower; opt -keepdc; dffunmap; setundef -zero -init; "
            f"sat {how} -prove-asserts -set-assumes -show-regs"
        )
        command = yowasp("yosys", "yosys", "-q", "-l", "proof.log", "-p", script)
        subprocess.run(command, cwd=folder, check=True, timeout=300)
        log = (folder / "proof.log").read_text()
        assert "SUCCESS!" in log or "FAIL!" in log or "Reached maximum" in log
        return "SUCCESS!" in log

    @staticmethod
    def _codes(state):
        for code in range(1 << len(state)):
            try:
                state.decoder(code)
            except KeyError:
                return
            yield code
