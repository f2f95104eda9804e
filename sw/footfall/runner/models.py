"""Shipped models and model files."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypedDict, Unpack, cast

from footfall.compiler.variants import on_grid, without_memory
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.encodings import Encoding, encoding_from
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import RawHead
from footfall.spec.model import Design, Model
from footfall.spec.model_file import read_model

SHIPPED = ("yolo", "nano", "presence", "body")

ModelLike = Model | str | os.PathLike[str] | None


def model_path(model: str | os.PathLike[str]) -> Path:
    """The file of a shipped model's name, or else the path itself."""
    if model in SHIPPED:
        return Path(str(files("footfall.models") / "shipped" / f"{model}.onnx"))
    if not Path(model).exists():
        raise InputError(
            f"{model}: there is no such model file. The shipped models are {', '.join(SHIPPED)}."
        )
    return Path(model)


class ModelKeywords(TypedDict, total=False):
    """How to take a model.

    `grid` runs a fully convolutional one on another width and height. `memory=False` holds its
    state at zero. `head="raw"` gives the network's integers in place of boxes. A plain QONNX file
    may need its frames' `encoding`, such as "voxels,bins=5", and the names of its `classes`.
    """

    grid: tuple[int, int] | None
    memory: bool
    head: Literal["raw"] | None
    encoding: Encoding | str | None
    classes: Sequence[str] | None


def load_model(
    model: ModelLike = None, *, design: Design | None = None, **choices: Unpack[ModelKeywords]
) -> Model:
    """A model by shipped name or file. The default is `yolo`, or `presence` for that design."""
    if unknown := choices.keys() - ModelKeywords.__annotations__.keys():
        raise TypeError(f"load_model() got an unexpected keyword argument {min(unknown)!r}")
    model = model or ("presence" if design == "presence" else "yolo")
    encoding, classes, head = choices.get("encoding"), choices.get("classes"), choices.get("head")
    if head not in (None, "raw"):
        raise InputError(f"--head takes only raw, not {head!r}.")
    if isinstance(model, Model):
        loaded = replace(model, head=RawHead()) if head else model
    elif model in SHIPPED and not (encoding or classes or head):
        loaded = _shipped(str(model))
    else:
        encoding = parse_encoding(encoding) if isinstance(encoding, str) else encoding
        loaded = read_model(model_path(model), encoding=encoding, classes=classes, head=head)
    if (grid := choices.get("grid")) is not None:
        loaded = on_grid(loaded, FrontEnd(grid=cast(Size, grid)).grid)
    return loaded if choices.get("memory", True) else without_memory(loaded)


def parse_encoding(text: str) -> Encoding:
    """Such as "log-count,bits=2,polarities=false". A plus sign stacks several."""
    tables = []
    for part in text.lower().replace(" ", "").split("+"):
        kind, *settings = part.split(",")
        try:
            tables.append({"kind": kind} | tomllib.loads("\n".join(settings)))
            encoding = encoding_from(tables if len(tables) > 1 else tables[0])
        except (tomllib.TOMLDecodeError, TypeError):
            raise InputError(
                f"--encoding takes a kind and its settings, such as voxels,bins=5, not {part!r}."
            ) from None
    return encoding


@cache
def _shipped(name: str) -> Model:
    return read_model(model_path(name))
