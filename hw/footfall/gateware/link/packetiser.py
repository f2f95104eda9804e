"""Put a header before each payload, and answer requests for the status."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, stream
from amaranth.lib.wiring import In

from footfall.gateware.lib.streams import BYTE, Stage, stream_ports
from footfall.gateware.registers import REGISTERS
from footfall.spec.model import Design, Model
from footfall.spec.wire import packets
from footfall.spec.wire.packets import Kind


class Packetiser(Stage):
    """For each window's end on `closed`: a header, then one payload from `i`. A byte per clock.

    `closed` is taken once the header is out. A tag on `status` gives a status packet when no window
    waits; `events`, `kept` and `shell` must hold until it is taken. `restart` zeroes the sequence.
    """

    closed: stream.Interface
    status: stream.Interface
    registers: Any
    dropped: Signal
    events: Signal
    kept: Signal
    shell: Signal
    restart: Signal

    def __init__(
        self, model: Model, design: Design, *, max_overlap: int = 1, has_mask: bool = False
    ) -> None:
        self._model, self._capacity = model, {"max_overlap": max_overlap, "has_mask": has_mask}
        self._kind = packets.window_kind(model, design)
        self._identity = model.identity_as(design)
        self._sends_table = design == "frontend" and self._identity not in packets.kept_tables()
        super().__init__(
            stream_ports(BYTE, BYTE)
            | {"closed": In(stream.Signature(64)), "status": In(stream.Signature(8))}
            | {"registers": In(REGISTERS), "restart": In(1), "shell": In(64)}
            | dict.fromkeys(("dropped", "events", "kept"), In(32))
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        kind = Signal(4)
        sequence = Signal(packets.SEQUENCE_BITS)
        dropped = Signal(32)
        table_sent = Signal()
        fields = self._fields(kind=kind, sequence=sequence, dropped=dropped)
        common_end = packets.header_bytes(Kind.TABLE)
        window_end = packets.header_bytes(self._kind)
        table = self._model.table.lengths
        index = Signal(range(max(len(fields) // 8, len(table) * self._sends_table)))
        header_byte = Signal(8)
        with m.Switch(index[: (len(fields) // 8).bit_length()]):
            for n in range(len(fields) // 8):
                with m.Case(n):
                    m.d.comb += header_byte.eq(fields.word_select(n, 8))

        out, advance = self.o.payload, Signal()
        m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        with m.If(advance):
            m.d.sync += self.o.valid.eq(0)

        def send(byte: Value, last: Value | int = 0) -> None:
            m.d.sync += [self.o.valid.eq(1), out.data.eq(byte), out.last.eq(last)]
            m.d.sync += index.eq(index + 1)

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.idle.eq(~self.o.valid)
                m.d.sync += [index.eq(0), dropped.eq(self.dropped)]
                table_due = (sequence % packets.TABLE_PERIOD == 0) & ~table_sent & self._sends_table
                m.d.sync += kind.eq(
                    Mux(self.closed.valid, Mux(table_due, Kind.TABLE, self._kind), Kind.STATUS)
                )
                with m.If(self.closed.valid | self.status.valid):
                    m.next = "HEADER"
            with m.State("HEADER"), m.If(advance):
                send(header_byte, index == len(fields) // 8 - 1)
                with m.If((index == common_end - 1) & (kind == Kind.STATUS)):
                    m.d.sync += index.eq(window_end)
                with m.If(index == len(fields) // 8 - 1):
                    m.next = "STATUS_SENT"
                with m.If(index == window_end - 1):
                    m.next = "HEADER_SENT"
                if self._sends_table:
                    with m.If((index == common_end - 1) & (kind == Kind.TABLE)):
                        m.d.sync += [index.eq(0), table_sent.eq(1)]
                        m.next = "TABLE"
            with m.State("STATUS_SENT"):
                m.d.comb += self.status.ready.eq(1)
                m.next = "IDLE"
            with m.State("HEADER_SENT"):
                m.d.comb += self.closed.ready.eq(1)
                m.d.sync += [sequence.eq(sequence + 1), table_sent.eq(0)]
                m.next = "PAYLOAD"
            with m.State("PAYLOAD"):
                m.d.comb += self.i.ready.eq(advance)
                with m.If(advance & self.i.valid):
                    send(self.i.payload.data, self.i.payload.last)
                    with m.If(self.i.payload.last):
                        m.next = "IDLE"
            if self._sends_table:
                rom: Any
                m.submodules.table = rom = memory.Memory(shape=4, depth=len(table), init=table)
                lengths = rom.read_port(domain="comb")
                m.d.comb += lengths.addr.eq(index)
                with m.State("TABLE"), m.If(advance):
                    send(lengths.data, index == len(table) - 1)
                    with m.If(index == len(table) - 1):
                        m.next = "IDLE"
        with m.If(self.restart):
            m.d.sync += sequence.eq(0)
        return m

    def _fields(self, **values: Value | int) -> Value:
        """A window's whole header, then the fields that only a status has."""
        values |= {name: self.registers[name] for name in REGISTERS.members}
        values |= self._model.front_end.frame._asdict() | self._capacity
        values |= {
            "version": packets.VERSION,
            "identity": self._identity,
            "t_end_us": self.closed.payload,
            "result_kind": int(self._kind),
            "events": self.events,
            "kept": self.kept,
            "tag": self.status.payload,
            "shell": self.shell,
        }
        fields = packets.header_fields(self._kind) | packets.STATUS_FIELDS
        return Cat((values[name] | Const(0, bits))[:bits] for name, bits in fields.items())
