"""`footfall build`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from footfall.cli.options import BAUD, Board, Design, Json, Model, with_all_options
from footfall.cli.stages import with_counter_options

Sensor = Annotated[
    Literal["none", "aer", "davis346", "genx320"],
    typer.Option(help="A sensor port, beside the host link. aer is a DAVIS240's."),
]
SensorScript = Annotated[
    Path | None, typer.Option(help="A GenX320's register script, to play at power-up.")
]


@with_all_options
@with_counter_options
def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    board: Board = None,
    design: Design = None,
    model: Model = None,
    sensor: Sensor = "none",
    sensor_script: SensorScript = None,
    baud: Annotated[int, typer.Option(help="The host link's rate.")] = BAUD,
    seed: Annotated[int, typer.Option(min=0, max=1 << 30, help="The placer's first seed.")] = 1,
    as_json: Json = False,
    *,
    options: Any,
    stages: Any,
) -> None:
    """Build a bitstream and its report.json. The board powers up with the options given here."""
    from footfall.api.hardware.bitstreams import build

    report = build(
        output,
        board=board,
        design=design,
        model=model,
        sensor=sensor,
        sensor_script=sensor_script,
        baud=baud,
        seed=seed,
        options=options,
        stages=stages,
    )
    if as_json:
        print(json.dumps(report))
        return
    print(f"{'bitstream':<12} {output / report['bitstream']}")
    print(f"{'grid':<12} {'x'.join(map(str, report['grid']))}")
    print(f"{'clock':<12} {report['clock_mhz']:g} MHz, of {report['fmax_mhz']:g} MHz as routed")
    if "fmax_note" in report:
        print(f"{'':<12} {report['fmax_note']}")
    for number, line in enumerate(report.get("count_lines", ()), 1):
        print(f"{f'line {number}':<12} {','.join(map(str, line))}")
    for name, counts in report["resources"].items():
        print(f"{name:<12} {counts['used']} of {counts['available']}")
