"""`footfall verify`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from footfall.cli import options as shared
from footfall.cli.progress import progress_bar
from footfall.cli.stages import with_counter_options

if TYPE_CHECKING:
    from footfall.api.hardware.verification import Verification


@shared.with_all_options
@with_counter_options
def command(
    sources: shared.Inputs,
    model: shared.Model = None,
    design: shared.Design = None,
    board: shared.Board = None,
    waves: Annotated[
        Path | None, typer.Option(metavar="OUT.vcd", help="Save a waveform around a mismatch.")
    ] = None,
    as_json: shared.Json = False,
    *,
    options: Any,
    stages: Any,
) -> None:
    """Simulate the RTL, and compare every byte that it sends with the golden model."""
    from footfall.api.hardware.verification import verify

    with progress_bar("simulating") as progress:
        where: dict[str, Any] = {"design": design, "board": board, "waves": waves}
        report = verify(
            sources, model=model, **where, options=options, stages=stages, progress=progress
        )
    print(json.dumps(asdict(report)) if as_json else summary(report))
    if not report.match:
        raise typer.Exit(1)


def summary(report: "Verification") -> str:
    subject = f"The RTL ({report.design}, {report.board})"
    if found := report.mismatch:
        return (
            f"{subject} differs from the golden model on {report.source}.\n"
            f"  stage   {found.stage}\n  window  {found.window}, {found.where}\n"
            f"  golden  {found.golden}\n  RTL     {found.rtl}"
        )
    return (
        f"{subject} matches the golden model.\n"
        f"  events   {report.events:,}\n  windows  {report.windows:,}\n"
        f"  cycles   {report.cycles:,} simulated, {report.cycles / report.events:.2f} an event\n"
        f"  latency  at most {report.latency_cycles:,} cycles, which is "
        f"{report.latency_cycles / report.clock_mhz / 1000:.2f} ms at {report.clock_mhz:g} MHz"
    )
