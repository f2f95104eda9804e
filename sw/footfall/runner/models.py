"""Shipped models and model files."""

import os
from functools import cache
from importlib.resources import files
from pathlib import Path

from footfall.events.errors import InputError
from footfall.spec.model import Design, Model
from footfall.spec.model_file import read_model

SHIPPED = ("yolo", "presence")

ModelLike = Model | str | os.PathLike[str] | None


def model_path(model: str | os.PathLike[str]) -> Path:
    """The file of a shipped model's name, or else the path itself."""
    if model in SHIPPED:
        return Path(str(files("footfall.models") / "shipped" / f"{model}.onnx"))
    if not Path(model).exists():
        raise InputError(
            f"{model}: there is no such model file. The shipped models are {' and '.join(SHIPPED)}."
        )
    return Path(model)


def load_model(model: ModelLike = None, *, design: Design | None = None) -> Model:
    """A model by shipped name or file. The default is `yolo`, or `presence` for that design."""
    if isinstance(model, Model):
        return model
    model = model or ("presence" if design == "presence" else "yolo")
    return _shipped(str(model)) if model in SHIPPED else read_model(model_path(model))


@cache
def _shipped(name: str) -> Model:
    return read_model(model_path(name))
