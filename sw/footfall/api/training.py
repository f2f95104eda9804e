"""Train a model from a recipe, or save a Brevitas network of your own as one."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.api.simulation import load_assets
from footfall.events.datasets import Labelled, find_labelled
from footfall.events.errors import InputError, missing_extra
from footfall.models.recipe import Recipe, Training, read_recipe, recipe_path
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.spec.front_end import FrontEnd
from footfall.spec.model import Model
from footfall.spec.model_file import MAX_NAME
from footfall.system.output import check_output
from footfall.system.progress import Progress

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

    from footfall.models.learning.run import Outcome


def train(
    recipe: "str | os.PathLike[str] | Module",
    output: str | os.PathLike[str],
    *,
    data: Iterable[str | os.PathLike[str]] = (),
    validation: Iterable[str | os.PathLike[str]] = (),
    start: ModelLike = None,
    assets: Iterable[str | os.PathLike[str]] = (),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    labels: str | os.PathLike[str] | None = None,
    person_class: str | int | None = None,
    label_rate_hz: float | None = None,
    front_end: FrontEnd | None = None,
    state: "Sequence[Tensor]" = (),
    training: Mapping[str, float] | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> "Outcome":
    """Train `recipe`, a TOML file or a shipped recipe's name, and write a model file.

    Frames come from simulated scenes, made from `assets` if given, and from the labelled recordings
    in `data`. Of a data set with splits, the training split is learnt and the validation split is
    scored. `start`, `steps` and `seed` replace the recipe's; `minutes` fits the whole schedule into
    that time. An interrupted run goes on from `OUTPUT.checkpoint` when it is called again.

    `recipe` may also be your own Brevitas module, with the `front_end` and `state` that
    `save_model` takes. It is trained in place. `training` replaces settings of `[training]`.
    """
    output, assets = Path(output), list(assets)
    if isinstance(recipe, str | os.PathLike):
        if front_end or len(state):
            raise InputError("A recipe has its own front end and state. Give those with a module.")
        inputs = [recipe_path(recipe)]
        plan = read_recipe(inputs[0], load_model, load_model(start) if start else None)
    elif start:
        raise InputError("A module is trained from the weights that it has. Leave out `start`.")
    else:
        inputs, plan = [], _own_recipe(recipe, front_end or FrontEnd(), state)
    given = {"steps": steps, "seed": seed}
    changes: dict[str, Any] = {name: n for name, n in given.items() if n is not None}
    plan = replace(plan, training=plan.training.changed({**(training or {}), **changes}))
    if minutes is not None and (steps is not None or not 0 < minutes < 1e6):
        raise InputError("Give either --steps, or a positive number of --minutes.")
    if workers is not None and not 0 <= workers <= 256:
        raise InputError(f"--workers takes 0 to 256, not {workers}.")
    reading: dict[str, Any] = {"size": options.sensor, "options": options.reading}
    reading |= {"person_class": person_class, "label_rate_hz": label_rate_hz, "labels": labels}
    recordings, held_out = _split(
        *(find_labelled(paths, **reading) if paths else [] for paths in (data, validation))
    )
    inputs += [*(each.path for each in recordings + held_out), *map(Path, assets)]
    if isinstance(start, str | os.PathLike):
        inputs.append(Path(start))
    _check_output(output, inputs)
    with _training_extra():
        from footfall.models.data.sources import Source
        from footfall.models.learning.run import run_training

    material = load_assets([Path(each) for each in assets])
    source = Source(recipe=plan, assets=material, recordings=recordings, held_out=held_out)
    return run_training(source, output, minutes=minutes, workers=workers, progress=progress)


def _own_recipe(module: "Module", front_end: FrontEnd, state: "Sequence[Tensor]") -> Recipe:
    with _training_extra():
        from footfall.models.networks.own import OwnNetwork

    own = OwnNetwork(module, front_end, state)
    return Recipe(front_end=front_end, own=own, head=own.head, training=Training(rate=0.01))


def save_model(network: Any, path: str | os.PathLike[str], **details: Any) -> Model:
    """Write a Brevitas chain as a model file: see `footfall.models.save.save_model`."""
    with _training_extra():
        from footfall.models import save

    return save.save_model(network, path, **details)


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra("train", "Training") from error


def _split(
    found: list[Labelled], held_out: list[Labelled]
) -> tuple[list[Labelled], list[Labelled]]:
    """The recordings to learn from and those to score. A test split is never learnt."""
    held_out = [each for each in held_out or found if each.split == "val"] or held_out
    kept_out = {each.path.resolve() for each in held_out}
    recordings = [
        each
        for each in found
        if each.split in (None, "train") and each.path.resolve() not in kept_out
    ]
    if found and not recordings:
        raise InputError(
            f"{found[0].path}: this and all the other recordings are for validation or testing. "
            "Give --data the training recordings."
        )
    if found:
        scored = f"{len(held_out)} more" if held_out else "simulated scenes"
        logging.getLogger(__name__).info(
            "learning from %d recordings, and validating on %s", len(recordings), scored
        )
    return recordings, held_out


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Refuse now what would otherwise be refused after hours of training."""
    if output.is_dir() or not (output.stem.isprintable() and len(output.stem) <= MAX_NAME):
        raise InputError(f"{output}: give the model a file name of up to {MAX_NAME} characters.")
    check_output(output, inputs)
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"{output}: this folder cannot be written to. Choose another.")
