"""`footfall fit`."""

import json
from typing import Any

from footfall.cli.commands.hardware.build import Sensor, SensorScript
from footfall.cli.options import Board, Design, Json, Model, with_all_options
from footfall.events.errors import CheckFailedError


@with_all_options
def command(
    board: Board = None,
    design: Design = None,
    model: Model = None,
    sensor: Sensor = "none",
    sensor_script: SensorScript = None,
    as_json: Json = False,
    *,
    options: Any,
) -> None:
    """Estimate a design's latency and resources in seconds, and say what to change if too large."""
    from footfall.api.hardware.fitting import fit

    report = fit(
        board=board,
        design=design,
        model=model,
        sensor=sensor,
        sensor_script=sensor_script,
        options=options,
    )
    if as_json:
        print(json.dumps(report))
    else:
        _describe(report)
    if not report["fits"]:
        raise CheckFailedError("\n  ".join(["It does not fit.", *report["advice"]]))


def _describe(report: dict[str, Any]) -> None:
    print(f"Estimate for {report['model']} as the {report['design']} design on {report['board']}")
    if array := report["array"]:
        print(
            "Array: {inputs} inputs x {outputs} outputs, {weight_bits}-bit weights, "
            "{activation_bits}-bit activations, {products_in_multipliers} products in "
            "multipliers, {use:.0%} busy".format(**array)
        )
        rows = [
            [
                layer["name"],
                layer["kind"],
                "x".join(map(str, layer["output"])),
                *(f"{layer[name]:,}" for name in ("macs", "cycles")),
                f"{layer['array_use']:.0%}",
                *(f"{layer[name] / 1000:.1f}" for name in ("weight_bits", "map_bits")),
            ]
            for layer in report["layers"]
        ]
        head = ["head", "", "", "", f"{report['head_cycles']:,}", "", "", ""]
        titles = ["layer", "kind", "output", "MACs", "cycles", "array", "weight kbit", "map kbit"]
        _table([titles, *rows, head])
    totals = report["resources"]
    parts = [[name, *(f"{part[n]:,}" for n in totals)] for name, part in report["parts"].items()]
    sums = [[key, *(f"{totals[n][key]:,}" for n in totals)] for key in ("used", "available")]
    _table([["part", *totals], *parts, *sums])
    print(
        f"\nLatency: at most {report['latency_cycles']:,} cycles, which is "
        f"{report['latency_ms']:g} ms at {report['clock_mhz']:g} MHz."
    )
    if (later := report["busy_cycles"] - report["latency_cycles"]) > 0:
        print(f"The state is updated {later:,} cycles after that.")
    if report["fits"]:
        print("It fits.", *report["advice"])


def _table(rows: list[list[str]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    print()
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")
