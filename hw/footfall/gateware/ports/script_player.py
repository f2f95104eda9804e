"""Play a sensor's register script from ROM."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from footfall.gateware.lib.delays import delayed
from footfall.gateware.lib.divider import Divider
from footfall.gateware.ports.i2c import I2C_BYTE
from footfall.spec.wire.script_rom import INSTRUCTION_BITS, OPERAND_BITS, Opcode


class ScriptPlayer(wiring.Component):
    """From `start` on, gives an `I2cBridge` the script's bytes. `data` and `bus_failed` are its.

    `done` rises after the last instruction, or with `failed` once a check has failed or a transfer
    has ended that the sensor did not answer. `forget` clears `failed`.
    """

    def __init__(self, instructions: Sequence[int], clock_mhz: float) -> None:
        self._instructions, self._clock_mhz = instructions, clock_mhz
        super().__init__(
            {"o": Out(stream.Signature(I2C_BYTE)), "data": In(32), "bus_failed": In(1)}
            | {"start": In(1), "forget": In(1), "done": Out(1), "failed": Out(1)}
        )

    o: stream.Interface
    data: Signal
    bus_failed: Signal
    start: Signal
    forget: Signal
    done: Signal
    failed: Signal

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        count = len(self._instructions)
        rom: Any = Memory(shape=INSTRUCTION_BITS, depth=count, init=self._instructions)
        m.submodules.rom = rom
        port, address = rom.read_port(), Signal(range(count + 1))
        word = delayed(m, port.data)
        operand, opcode = word[:OPERAND_BITS], word[OPERAND_BITS:]
        picked, waited_ms = Signal(8), Signal(OPERAND_BITS)
        m.submodules.millisecond = millisecond = Divider(Fraction(round(self._clock_mhz * 1000)))
        m.d.comb += [port.addr.eq(address), self.o.payload.eq(operand | picked)]
        with m.If(self.forget):
            m.d.sync += self.failed.eq(0)

        def go_on(now_picked: Any = 0) -> None:
            m.d.sync += [address.eq(address + 1), picked.eq(now_picked), waited_ms.eq(0)]
            m.next = "FETCH"

        def end(*, failed: bool) -> None:
            m.d.sync += [self.done.eq(1), self.failed.eq(failed)]
            m.next = "DONE"

        with m.FSM():
            with m.State("FETCH"), m.If(self.start):
                m.next = "READ"
                with m.If(address == count):
                    end(failed=False)
            with m.State("READ"):
                m.next = "RUN"
            with m.State("RUN"), m.Switch(opcode):
                with m.Case(Opcode.SEND):
                    m.d.comb += self.o.valid.eq(1)
                    with m.If(self.o.ready):
                        go_on()
                        with m.If(self.o.payload.stop & self.bus_failed):
                            end(failed=True)
                with m.Case(Opcode.PICK):
                    go_on(self.data.word_select(operand[8:10], 8) & operand)
                with m.Case(Opcode.CHECK):
                    go_on()
                    with m.If(picked != operand[:8]):
                        end(failed=True)
                # The first tick may come at once, so it does not count.
                with m.Case(Opcode.WAIT), m.If(millisecond.tick):
                    m.d.sync += waited_ms.eq(waited_ms + 1)
                    with m.If(waited_ms == operand):
                        go_on()
            with m.State("DONE"):
                pass
        return m
