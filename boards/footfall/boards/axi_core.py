"""A design as one Verilog file with AXI ports, for vendors' tools."""

from pathlib import Path

from footfall.cosim.verilog import to_verilog
from footfall.events.options import WordFormat
from footfall.gateware.core import DEFAULT_SENSOR, Core
from footfall.gateware.ports.axi import Address, AxiCore
from footfall.spec.budgets import Budget
from footfall.spec.model import Design, Model
from footfall.spec.registers import REGISTER_MAP, register_values
from footfall.spec.settings import Settings
from footfall.spec.wire.words import Command, command

_EXTRA_REGISTERS = {
    Address.CONTROL: (
        f"write: any word for the core, such as {command(Command.FLUSH):#010x} (flush) "
        f"or {command(Command.RESET):#010x} (new stream)"
    ),
    Address.STATE: "read: bit 0 idle, bit 1 person",
    Address.IDENTITY: "read: the model's identity",
    Address.EVENTS: "read: events in",
    Address.KEPT: "read: events that passed the crop and the filters",
}


def write_verilog(
    model: Model,
    design: Design,
    budget: Budget,
    path: Path,
    *,
    words: WordFormat = "evt2",
    settings: Settings | None = None,
    min_logit: int | None = None,
) -> None:
    """Write the module `footfall_<design>`, whose `s_axis` takes `words`.

    It comes out of reset with `settings` and `min_logit`, or else set for a 320x320 sensor.
    """
    front_end = model.front_end
    settings = settings or Settings.of(front_end, DEFAULT_SENSOR)
    least = model.head.min_logit() if min_logit is None else min_logit
    defaults = register_values(front_end, settings, least)
    core = Core(model, design, budget, max_overlap=settings.overlap, defaults=defaults)
    identity = model.identity_as(design)
    lines = [
        f"footfall's {design} design for the model {identity:08x}. s_axis takes {words} words.",
        "AXI4-Lite registers, with their values after reset:",
        *(
            f"  {4 * n:#05x} {r.name} = {defaults.get(r.name, 0)}"
            for n, r in enumerate(REGISTER_MAP)
        ),
        *(f"  {at:#05x} {at.name.lower()}, {text}" for at, text in _EXTRA_REGISTERS.items()),
    ]
    verilog = to_verilog(AxiCore(core, identity, words), f"footfall_{design}")
    path.write_text("".join(f"// {line}\n" for line in lines) + verilog)
