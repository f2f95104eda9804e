"""A whole design's estimate: its parts, its layers, and what to change if it does not fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from footfall.compiler.plan.chain import Convolution, Pool
from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.overhead import FixedOverhead
from footfall.compiler.plan.schedule import Fold
from footfall.compiler.plan.search import Plan, plan_for
from footfall.compiler.plan.stages import Stage
from footfall.spec.budgets import Budget
from footfall.spec.model import Design, Model

_NAMES = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "block_rams": "block RAMs",
    "multipliers": "multipliers",
    "sprams": "SPRAMs",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    model: Model
    design: Design
    overhead: FixedOverhead

    @property
    def budget(self) -> Budget:
        return self.overhead.budget

    @property
    def plan(self) -> Plan | None:
        return None if self.design == "frontend" else plan_for(self.model, self.budget)

    @cached_property
    def parts(self) -> dict[str, Resources]:
        own = self.plan.parts if self.plan else {"packets": self.overhead.packets}
        return self.overhead.parts | own

    @property
    def total(self) -> Resources:
        return sum(self.parts.values(), Resources())

    @property
    def overused(self) -> list[str]:
        return [name for name, share in self.total.shares(self.budget).items() if share > 1]

    @property
    def layers(self) -> list[dict[str, Any]]:
        """The layers share the logic, so each has only cycles and memory of its own."""
        if not self.plan:
            return []
        folds = zip(self.plan.schedule.folds, self.plan.stage_cycles, strict=True)
        return [_layer(fold, cycles) for fold, cycles in folds]

    def advice(self) -> Iterator[str]:
        """For each resource that runs out: by how much, and how to shrink its largest users."""
        for name in self.overused:
            used = {part: getattr(resources, name) for part, resources in self.parts.items()}
            available = getattr(self.budget, name)
            yield (
                f"The design needs {getattr(self.total, name):.0f} {_NAMES[name]}, and "
                f"{self.budget.name} has {available}."
            )
            for part in sorted(used, key=used.__getitem__, reverse=True)[:3]:
                if used[part] >= max(used.values()) / 4 and (remedy := self._remedy(part, name)):
                    yield f"{used[part]:.0f} are for the {part}. {remedy}"

    def _remedy(self, part: str, resource: str) -> str | None:
        if part == "front end" and resource in ("block_rams", "sprams"):
            stride = ", or use a longer --stride" * (self.overhead.max_overlap > 1)
            return f"Train on a smaller grid than {self.model.front_end.grid}{stride}."
        if part == "hot-pixel mask":
            return "Build without one."
        return _engine_remedy(part, self.plan) if self.plan else None


def _engine_remedy(part: str, plan: Plan) -> str | None:
    folds, codes = plan.schedule.folds, plan.schedule.array.codes
    if part == "weights":
        largest = max(folds, key=lambda fold: fold.weight_words)
        own, total = _weight_bits(largest) / 1000, sum(map(_weight_bits, folds)) / 1000
        narrower = f", or fewer than {codes.weight_bits} bits in every layer" * (not codes.binary)
        return (
            f"Use fewer channels{narrower}. The largest layer is {largest.stage.layer.name}, with "
            f"{own:.0f} of {total:.0f} kbit."
        )
    if part == "maps":
        fold = max(folds, key=_map_bits)
        return (
            f"The largest is the output of {fold.stage.layer.name}, at "
            f"{_map_bits(fold) / 1000:.0f} kbit. Give that layer fewer channels, or a stride in "
            "place of any pooling after it."
        )
    searching = [stage.layer.name for stage in plan.schedule.stages if stage.searches]
    if part == "activations" and searching:
        return (
            f"Tables of thresholds are needed by {', '.join(searching)}. Use fewer activation "
            "bits, or power-of-two scales with BatchNorm folded, which need only a shift."
        )
    if part == "array":
        return (
            f"It has the widest layer's {codes.weight_bits}-bit weights and "
            f"{codes.activation_bits}-bit activations. Use fewer bits."
        )
    if part in ("boxes", "results"):
        return "Use a coarser output, or run --design frontend and find the boxes on the host."
    return None


def _kind(stage: Stage) -> str:
    layer = stage.layer
    if isinstance(layer, Pool):
        kind = "thresholds" if layer.kernel == (1, 1) else f"{layer.reduce} pool"
        return "copy" if stage.index is None else kind
    if layer.depthwise:
        return "depthwise"
    return "dense" if layer.kernel == stage.source[1:] and not any(layer.padding) else "convolution"


def _weight_bits(fold: Fold) -> int:
    array = fold.array
    return fold.weight_words * array.inputs * array.outputs * array.codes.weight_bits


def _map_bits(fold: Fold) -> int:
    return 0 if fold.stage.last else fold.positions * fold.target_words * fold.array.word_bits


def _layer(fold: Fold, cycles: int) -> dict[str, Any]:
    stage, array = fold.stage, fold.array
    macs = 0
    if isinstance(stage.layer, Convolution):
        # Taps in the padding cost nothing, so they do not count as work either.
        rows, columns = (sum(span.count * len(span.taps) for span in axis) for axis in stage.spans)
        macs = rows * columns * stage.layer.weights[..., 0, 0].size
    return {
        "name": stage.layer.name,
        "kind": _kind(stage),
        "output": list(stage.target),
        "macs": macs,
        "cycles": cycles,
        "array_use": round(macs / (cycles * array.inputs * array.outputs), 3),
        "weight_bits": _weight_bits(fold),
        "map_bits": _map_bits(fold),
    }
