"""Recipes: TOML files that say which network to train, behind which front end, and how."""

import math
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.models.networks.architecture import Block, Field, output_shape, recover
from footfall.models.networks.branches import Branches, chain_settings, read_branches
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Shape
from footfall.spec.heads import BoxHead, PresenceHead, ScoredHead
from footfall.spec.model import Model

if TYPE_CHECKING:
    from footfall.models.networks.own import OwnNetwork

SHIPPED = Path(__file__).parent / "recipes"


@dataclass(frozen=True, kw_only=True)
class Training:
    """The `[training]` table, which docs/training.md describes."""

    seed: int = 0
    steps: int = 10_000
    batch: int = 32
    draft_share: float = 0.5
    memory_share: float = 0.0
    rounding_share: float = 0.0
    draft_rate: float = 0.01
    rate: float = 0.003
    fresh: int = 16
    views: int = 4
    pool: int = 2_000_000
    crop: int = 512
    unroll: int = 6
    sequence_share: float = 0.6
    pause_share: float = 0.0
    hard_share: float = 0.15
    paste_share: float = 0.0
    simulated_share: float = 0.25
    validation: int = 2000

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            low, high = (0, 1) if field.type is float else (int(field.name != "seed"), 1 << 40)
            if not isinstance(value, int | field.type) or not low <= value <= high:
                kind = "0 to 1" if field.type is float else f"a whole number from {low}"
                raise InputError(f"{field.name} takes {kind}, not {value!r}.")

    def changed(self, settings: dict[str, Any]) -> Self:
        if unknown := settings.keys() - {field.name for field in fields(self)}:
            raise InputError(
                f"Training has no {min(unknown)!r}. docs/training.md lists the settings."
            )
        return replace(self, **settings)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The network is the chain of `blocks` with any `branches`, or else the user's `own`.

    With `tune_score`, the head's default score is chosen on the validation frames.
    """

    front_end: FrontEnd
    blocks: tuple[Block, ...] = ()
    branches: Branches | None = None
    own: "OwnNetwork | None" = None
    head: ScoredHead
    training: Training
    tune_score: bool = True
    start: Model | None = None

    @property
    def stateful(self) -> bool:
        if self.own:
            return bool(self.own.zero_state(self.front_end.grid))
        return self.branches.stateful if self.branches else self.has_memory

    @property
    def has_memory(self) -> bool:
        return any(block.memory for block in self.blocks)

    @property
    def holds(self) -> bool:
        """Whether it has a state that can keep someone who makes no events."""
        layers = self.branches.layers if self.branches else ()
        return self.has_memory or any(layer.cell == "lstm" for layer in layers)

    def output_shapes(self, grid: Size) -> list[Shape]:
        if self.branches:
            chains = ((*self.blocks[: n + 1], self.blocks[-1]) for n in self.branches.outputs)
            return [output_shape(chain, grid) for chain in chains]
        return self.own.shapes if self.own else [output_shape(self.blocks, grid)]

    @property
    def field(self) -> Field:
        """What an output position sees. Of the user's own network, that is a guess."""
        if not self.own:
            return Field.of(self.blocks)
        stride = round(self.front_end.grid.width / self.own.shapes[0].width)
        return Field(-stride, stride, 3 * stride)

    @property
    def distance_cells(self) -> float:
        """The cells in a distance of 1, as the network gives it. A chain has one scale for all."""
        if self.own or not isinstance(self.head, BoxHead):
            return 1.0
        return 1 / (self.head.logit_scale * 2**self.head.fraction_bits)

    @property
    def crop(self) -> Size:
        """The part of each frame that a stage with no state learns from."""
        return Size(*(min(side, self.training.crop) for side in self.front_end.grid))

    @property
    def head_shift(self) -> int:
        return round(-math.log2(self.head.logit_scale))


def recipe_path(recipe: str | os.PathLike[str]) -> Path:
    """The file of a shipped recipe's name, or else the path itself."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if recipe in shipped:
        return shipped[str(recipe)]
    if not Path(recipe).is_file():
        raise InputError(
            f"{recipe}: there is no such recipe file. The shipped recipes are {', '.join(shipped)}."
        )
    return Path(recipe)


def read_recipe(path: Path, load: Callable[[str], Model], start: Model | None = None) -> Recipe:
    """`load` finds the model that the recipe starts from, unless `start` takes its place."""
    try:
        with path.open("rb") as file:
            values = tomllib.load(file)
        if (name := values.pop("start", None)) and not start:
            start = load(str(path.parent / name) if (path.parent / name).is_file() else name)
        return _recipe(start=start, **values)
    except (TypeError, ValueError, AttributeError) as error:
        cause = str(error).rpartition("() ")[2].replace("got an unexpected keyword argument", "no")
        raise InputError(
            f"{path}: this is not a valid recipe: {cause.rstrip('.')}. "
            "docs/training.md lists the settings."
        ) from error


def _recipe(
    *,
    start: Model | None,
    task: str = "boxes",
    front_end: dict[str, Any] | None = None,
    network: dict[str, Any] | None = None,
    head: dict[str, Any] | None = None,
    training: dict[str, Any] | None = None,
) -> Recipe:
    head, branches = head or {}, None
    if start:
        if front_end or network:
            raise InputError("a model to start from brings its own [front_end] and [network]")
        front, blocks = start.front_end, recover(start)[0]
        kind = cast(ScoredHead, start.head)
    elif network:
        front = FrontEnd.from_dict(front_end or {})
        blocks, kind = _chain(task, **chain_settings(network))
        branches = read_branches(network, blocks)
    else:
        raise InputError("it needs a [network], or a model to start from")
    _, rows, columns = output_shape(blocks, front.frame)
    if isinstance(kind, BoxHead):
        width, height = (side / kind.strides[0] for side in front.grid)
        if max(abs(columns - width), abs(rows - height)) >= 1:
            raise InputError("anchors must cover the grid: pad the convolutions by half a kernel")
    if branches:
        if not isinstance(kind, BoxHead):
            raise InputError("beyond a chain, the task is boxes")
        kind = replace(kind, stride=tuple(branches.strides[n] for n in branches.outputs))
    if unknown := head.keys() - {"min_score", "overlap_sixteenths", "max_boxes"}:
        raise InputError(f"no {min(unknown)!r} in [head]")
    kind = replace(kind, **head)
    kind.min_logit()
    return Recipe(
        front_end=front,
        blocks=blocks,
        branches=branches,
        head=kind,
        training=Training(**training or {}),
        tune_score="min_score" not in head,
        start=start,
    )


def _chain(
    task: str,
    *,
    layers: list[dict[str, Any]],
    weight_bits: int = 4,
    activation_bits: int = 4,
    head_kernel: int = 1,
    split: int | None = None,
) -> tuple[tuple[Block, ...], ScoredHead]:
    blocks: list[Block] = []
    for layer in layers:
        # A zero is not among the values of a binary activation, so those are never padded.
        binary = bool(blocks) and blocks[-1].activation_bits == 1
        padding = 0 if binary else layer.get("kernel", 3) // 2
        values = {"weight_bits": weight_bits, "activation_bits": activation_bits} | layer
        for name, value in values.items():
            low, high = int(name not in ("padding", "memory")), {"channels": 1024}.get(name, 8)
            if not isinstance(value, int) or not low <= value <= high:
                raise InputError(f"a layer's {name} takes {low} to {high}, not {value!r}")
        settings: dict[str, Any] = {"padding": padding, **values}
        block = Block(**settings)
        if binary and block.padding:
            raise InputError("binary activations cannot be padded")
        if block.padding >= block.kernel:
            raise InputError("a layer's padding must be less than its kernel")
        if block.weight_bits == 1 != block.activation_bits:
            raise InputError("a layer with binary weights needs binary activations")
        if block.memory and (block.activation_bits not in (2, 3, 4) or block.pool > 1):
            raise InputError("a layer with a memory has activations of 2 to 4 bits, and no pool")
        blocks.append(block)
    if sum(block.memory for block in blocks) > 1:
        raise InputError("only one layer can have a memory")
    if not blocks:
        raise InputError("[network] needs at least one layer")
    if not isinstance(head_kernel, int) or not 1 <= head_kernel <= 8:
        raise InputError(f"head_kernel takes 1 to 8, not {head_kernel!r}")
    scale = 0.5 ** min(weight_bits + 1, 8)
    if weight_bits == 1:
        # Binary weights cannot shrink, so any larger scale makes the untrained logits mere noise.
        scale = 0.5 ** round(math.log2(blocks[-1].channels * head_kernel**2) / 2 + 1.4)
    head: ScoredHead
    if task == "boxes":
        stride = Field.of(tuple(blocks)).stride
        head = BoxHead(logit_scale=scale, stride=stride, split=split or 2 - stride % 2)
        channels = 5 * head.split**2
    elif task == "presence":
        head, channels = PresenceHead(logit_scale=scale), 1
    else:
        raise InputError(f"task takes boxes or presence, not {task!r}")
    last = Block(
        channels=channels,
        kernel=head_kernel,
        padding=0,
        weight_bits=weight_bits,
        activation_bits=None,
    )
    return (*blocks, last), head
