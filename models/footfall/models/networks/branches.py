"""The shape of a recipe's network where it is more than a chain."""

from dataclasses import dataclass, fields
from itertools import accumulate
from operator import mul
from typing import Any, Literal

from footfall.events.errors import InputError
from footfall.models.networks.architecture import Block

_SETTINGS = ("sparse", "forecast", "body")
_PARTS = ("cell", "output", "shallow", "attend", "reuse")


@dataclass(frozen=True, kw_only=True)
class Layer:
    """A block, and what docs/methods.md lets a recipe add to it."""

    block: Block
    cell: Literal["lstm", "lif"] | None = None
    output: bool = False
    shallow: bool = False
    attend: bool = False
    reuse: bool = False

    def __post_init__(self) -> None:
        block = self.block
        _check_switches(self)
        if self.cell not in (None, "lstm", "lif"):
            raise InputError(f"a layer's cell takes lstm or lif, not {self.cell!r}")
        if block.memory or block.pool > 1 or block.stride > 2 or block.activation_bits != 4:
            raise InputError(
                "beyond a chain, layers have 4-bit activations, a stride of 1 or 2, and no pool or "
                "memory"
            )
        if block.kernel != 2 * block.padding + 1:
            raise InputError("beyond a chain, a kernel is odd, and padded by half")
        if self.cell == "lstm" and block.stride > 1:
            raise InputError("an lstm has a stride of 1")
        if self.cell and (self.reuse or self.attend):
            raise InputError("a layer with a cell takes neither reuse nor attend")


@dataclass(frozen=True, kw_only=True)
class Branches:
    """Layers in a row. The last, and each other `output`, has a `head` of its own."""

    layers: tuple[Layer, ...]
    head: Block
    sparse: bool = False
    forecast: bool = False
    body: tuple[Block, ...] = ()
    """The layers that lead to the map of `spec.body`."""

    def __post_init__(self) -> None:
        _check_switches(self)
        shallow = [n for n, layer in enumerate(self.layers) if layer.shallow]
        attending = [n for n, layer in enumerate(self.layers) if layer.attend]
        if (shallow or attending) and not (len(shallow) == 1 and attending[:1] > shallow):
            raise InputError("attention needs one shallow layer, and later ones that attend")
        if self.layers[0].reuse:
            raise InputError("the first layer has no features before it to reuse")
        if self.forecast and not self.stateful:
            raise InputError("a forecast needs a layer with a state")
        if self.head.kernel > 1:
            raise InputError("beyond a chain, head_kernel is 1")

    @property
    def stateful(self) -> bool:
        return any(layer.cell or layer.reuse for layer in self.layers)

    @property
    def strides(self) -> list[int]:
        """The cells between the positions of each layer's output."""
        return list(accumulate((layer.block.stride for layer in self.layers), mul))

    @property
    def fine(self) -> int:
        """The layer that `body` reads beside the last: the deepest of a stride up to 8."""
        return max(n for n, stride in enumerate(self.strides) if stride <= 8)

    @property
    def outputs(self) -> list[int]:
        """The numbers of the layers that give boxes."""
        last = len(self.layers) - 1
        return [n for n, layer in enumerate(self.layers) if layer.output or n == last]


def chain_settings(network: dict[str, Any]) -> dict[str, Any]:
    """A recipe's `[network]` without what goes beyond a chain."""
    chain = {name: value for name, value in network.items() if name not in _SETTINGS}
    if "layers" in chain:
        chain["layers"] = [
            {name: value for name, value in layer.items() if name not in _PARTS}
            for layer in chain["layers"]
        ]
    return chain


def read_branches(network: dict[str, Any], blocks: tuple[Block, ...]) -> Branches | None:
    """The rest of it, around the chain's `blocks`. None if there is none."""
    if chain_settings(network) == network:
        return None
    layers = tuple(
        Layer(block=block, **{name: layer[name] for name in _PARTS if name in layer})
        for block, layer in zip(blocks, network["layers"], strict=False)
    )
    settings = {name: network[name] for name in _SETTINGS if name in network}
    if "body" in settings:
        settings["body"] = tuple(_body_block(blocks[-1], **layer) for layer in settings["body"])
    return Branches(layers=layers, head=blocks[-1], **settings)


def _body_block(head: Block, *, channels: int) -> Block:
    if not isinstance(channels, int) or not 1 <= channels <= 1024:
        raise InputError(f"a layer's channels takes 1 to 1024, not {channels!r}")
    return Block(channels=channels, weight_bits=head.weight_bits)


def _check_switches(settings: Any) -> None:
    for field in fields(settings):
        if field.type is bool and not isinstance(value := getattr(settings, field.name), bool):
            raise InputError(f"{field.name} takes true or false, not {value!r}")
