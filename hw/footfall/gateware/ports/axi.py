"""The core behind AXI4-Stream and AXI4-Lite, with the names that Vivado recognises."""

from enum import IntEnum
from typing import Any

from amaranth import (
    C,
    Cat,
    ClockDomain,
    ClockSignal,
    Module,
    Mux,
    ResetInserter,
    ResetSignal,
    Signal,
)
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from footfall.events.options import WordFormat
from footfall.gateware.core import Core
from footfall.gateware.lib.streams import Stage
from footfall.gateware.ports.vectors import Evt2Filter, Evt3Decoder, Evt21Decoder
from footfall.spec.registers import REGISTER_MAP
from footfall.spec.wire.words import REGISTER_VALUE_BITS, Command, WordType, command

ADDRESS_BITS = 12
WAITING_WRITES = 32

_SLAVE_ERROR = 2


class Address(IntEnum):
    """Byte addresses above the core's own registers, which are at four times their numbers."""

    CONTROL = 0x100
    STATE = 0x104
    IDENTITY = 0x108
    EVENTS = 0x10C
    KEPT = 0x110


def _channel(name: str, flow: wiring.Flow, **payload: int) -> dict[str, wiring.Member]:
    members = {f"{name}{part}": flow(bits) for part, bits in (payload | {"valid": 1}).items()}
    return members | {f"{name}ready": flow.flip()(1)}


class AxiCore(wiring.Component):
    """Sensor words in on `s_axis`, the packets' bytes out on `m_axis`, registers on `s_axil`.

    Only events and time words get from `s_axis` to the core, so no sensor can give it a command.
    A write becomes a control word, and takes its place after the sensor words taken so far. The bus
    never waits for the stream: when `WAITING_WRITES` are already waiting, a write is refused.
    """

    def __init__(self, core: Core, identity: int, words: WordFormat = "evt2") -> None:
        self._core, self._identity = core, identity
        self._decoder: Stage = (
            Evt2Filter()
            if words == "evt2"
            else Evt3Decoder()
            if words == "evt3"
            else Evt21Decoder(legacy=words == "evt21-legacy")
        )
        super().__init__(
            {"aclk": In(1), "aresetn": In(1), "person": Out(1)}
            | _channel("s_axis_t", In, data=len(self._decoder.i.payload))
            | _channel("m_axis_t", Out, data=8, last=1)
            | _channel("s_axil_aw", In, addr=ADDRESS_BITS)
            | _channel("s_axil_w", In, data=32, strb=4)
            | _channel("s_axil_b", Out, resp=2)
            | _channel("s_axil_ar", In, addr=ADDRESS_BITS)
            | _channel("s_axil_r", Out, data=32, resp=2)
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pins: Any = self
        m.domains.sync = ClockDomain(local=True)
        m.d.comb += [ClockSignal().eq(pins.aclk), ResetSignal().eq(~pins.aresetn)]
        core, decoder, new_stream = self._core, self._decoder, Signal()
        m.submodules.core = core
        m.submodules.decoder = ResetInserter(new_stream)(decoder)
        m.submodules.writes = writes = SyncFIFO(width=32, depth=WAITING_WRITES)

        writing = writes.r_rdy & decoder.idle
        m.d.comb += [
            decoder.i.payload.eq(pins.s_axis_tdata),
            decoder.i.valid.eq(pins.s_axis_tvalid & ~writes.r_rdy),
            pins.s_axis_tready.eq(decoder.i.ready & ~writes.r_rdy),
            core.i.payload.eq(Mux(writing, writes.r_data, decoder.o.payload)),
            core.i.valid.eq(writing | decoder.o.valid),
            decoder.o.ready.eq(core.i.ready),
            writes.r_en.eq(writing & core.i.ready),
            new_stream.eq(writing & (writes.r_data[24:] == command(Command.RESET) >> 24)),
            pins.m_axis_tdata.eq(core.o.payload.data),
            pins.m_axis_tlast.eq(core.o.payload.last),
            pins.m_axis_tvalid.eq(core.o.valid),
            core.o.ready.eq(pins.m_axis_tready),
            pins.person.eq(core.person),
        ]
        self._answer_writes(m, pins, writes)
        idle = core.idle & decoder.idle & ~writes.r_rdy
        self._answer_reads(m, pins, Cat(idle, core.person))
        return m

    def _answer_writes(self, m: Module, pins: Any, writes: SyncFIFO) -> None:
        number, value = pins.s_axil_awaddr[2:], pins.s_axil_wdata
        is_control = number == Address.CONTROL // 4
        configure = Cat(value[:REGISTER_VALUE_BITS], number[:6], C(WordType.CONFIGURE, 4))
        allowed = (is_control | (number < len(REGISTER_MAP))) & pins.s_axil_wstrb.all()
        # AXI forbids a path from an input to an output without a register.
        taking = Signal()
        both_valid = pins.s_axil_awvalid & pins.s_axil_wvalid
        m.d.sync += taking.eq(both_valid & ~pins.s_axil_bvalid & ~taking)
        m.d.comb += [
            pins.s_axil_awready.eq(taking),
            pins.s_axil_wready.eq(taking),
            writes.w_data.eq(Mux(is_control, value, configure)),
            writes.w_en.eq(taking & allowed),
        ]
        with m.If(taking):
            m.d.sync += [
                pins.s_axil_bvalid.eq(1),
                pins.s_axil_bresp.eq(Mux(allowed & writes.w_rdy, 0, _SLAVE_ERROR)),
            ]
        with m.Elif(pins.s_axil_bready):
            m.d.sync += pins.s_axil_bvalid.eq(0)

    def _answer_reads(self, m: Module, pins: Any, state: Any) -> None:
        control, packetiser = self._core.stages["control"], self._core.stages["packetiser"]
        values = {4 * n: control.registers[r.name] for n, r in enumerate(REGISTER_MAP)} | {
            Address.STATE: state,
            Address.IDENTITY: self._identity,
            Address.EVENTS: packetiser.events,
            Address.KEPT: packetiser.kept,
        }
        m.d.comb += pins.s_axil_arready.eq(~pins.s_axil_rvalid)
        with m.If(pins.s_axil_rvalid):
            m.d.sync += pins.s_axil_rvalid.eq(~pins.s_axil_rready)
        with m.Elif(pins.s_axil_arvalid):
            m.d.sync += [pins.s_axil_rvalid.eq(1), pins.s_axil_rresp.eq(0)]
            with m.Switch(pins.s_axil_araddr[2:]):
                for address, value in values.items():
                    with m.Case(address // 4):
                        m.d.sync += pins.s_axil_rdata.eq(value)
                with m.Default():
                    m.d.sync += [pins.s_axil_rdata.eq(0), pins.s_axil_rresp.eq(_SLAVE_ERROR)]
