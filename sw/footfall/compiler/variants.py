"""A model made from another, on its integer graph: on another grid, or without its memory."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from footfall.compiler.regrid import resized
from footfall.compiler.stateless import without_states
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.spec.wire.code_table import CodeTable, Symbols

_GRID_STEP = 8
"""Between the coarser grids of a model whose head has no stride."""


@lru_cache(maxsize=16)
def on_grid(model: Model, grid: tuple[int, int]) -> Model:
    """The same weights on `grid`. Raises `InputError` unless the model is fully convolutional."""
    front_end = replace(model.front_end, grid=Size(*grid))
    if front_end == model.front_end:
        return model
    try:
        graph = resized(model.graph, front_end.grid)
        model.head.check(graph)
    except InputError as error:
        raise InputError(
            f"The model {model.name} cannot run on {front_end.grid} cells in place of its own "
            f"{model.front_end.grid}. {error}"
        ) from None
    # Symbols pack the cells that divide a row, so another width can need other codes.
    same_symbols = Symbols.of(front_end.frame).bits == Symbols.of(model.front_end.frame).bits
    table = model.table if same_symbols else CodeTable.plain(front_end.frame)
    return replace(model, front_end=front_end, table=table, graph=graph)


def coarser_grids(model: Model) -> Iterator[Size]:
    """The grids below its own that `model` can take, finest first, and of about the same shape."""
    step = max(model.head.strides) if isinstance(model.head, BoxHead) else _GRID_STEP
    own = model.front_end.grid
    for width in range((own.width - 1) // step * step, 0, -step):
        height = min(int(width * own.height / own.width / step + 0.5) * step, own.height)
        with suppress(InputError):
            yield on_grid(model, (width, height)).front_end.grid


@lru_cache(maxsize=16)
def without_memory(model: Model) -> Model:
    """The model whose state is always zero. A plain chain is left wherever that allows."""
    return replace(model, graph=without_states(model.graph)) if model.graph.states else model
