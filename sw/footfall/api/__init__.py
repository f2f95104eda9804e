"""The public Python API. Each name is imported on first use, so that start-up stays quick."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Batch": "runner.batches.batch",
    "convert": "api.recordings",
    "export": "api.exporting",
    "info": "api.recordings",
    "open_input": "runner.inputs",
    "open_recording": "events.open",
    "decode": "api.packets",
    "demo": "api.demonstration",
    "detect": "api.detection",
    "doctor": "api.environment",
    "encode": "api.packets",
    "frames": "api.packets",
    "save_frames": "api.packets",
    "save_results": "api.outputs",
    "verify": "api.hardware.verification",
    "with_video": "api.outputs",
    "evaluate": "api.evaluation",
    "Scoring": "runner.scoring",
    "fit_baseline": "api.baselines",
    "report": "api.reports",
    "Stages": "runner.stages",
    "Options": "runner.options",
    "load_model": "runner.models",
    "simulate": "api.simulation",
    "simulate_video": "api.simulation",
    "save_model": "api.training",
    "train": "api.training",
    "fit": "api.hardware.fitting",
    "build": "api.hardware.bitstreams",
    "board_packets": "runner.board",
    "board_status": "api.hardware.board",
    "configure_sensor": "api.hardware.board",
    "flash": "api.hardware.board",
    "list_boards": "api.hardware.board",
    "record": "api.hardware.board",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"footfall.{_HOMES[name]}"), name)
    return globals()[name]
