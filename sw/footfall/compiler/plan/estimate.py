"""A whole design's estimate: its parts, its layers, and what to change if it does not fit."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from footfall.compiler.plan.counter import CounterPlan
from footfall.compiler.plan.logic import Resources
from footfall.compiler.plan.network.folds import Fold
from footfall.compiler.plan.network.stages import Window
from footfall.compiler.plan.overhead import FixedOverhead
from footfall.compiler.plan.plans import Plan
from footfall.compiler.plan.search import plan_for
from footfall.compiler.plan.stores import SPRAM_BITS, SPRAM_WORDS, block_bits, ceil_log2
from footfall.compiler.variants import coarser_grids, on_grid
from footfall.spec.budgets import Budget
from footfall.spec.graph import Convolution, Layer, Pool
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
        if self.design == "frontend":
            return None
        return plan_for(self.model, self.budget, self.overhead.max_overlap)

    @cached_property
    def parts(self) -> dict[str, Resources]:
        if not (plan := self.plan):
            return self.overhead.parts | {"packets": self.overhead.packets}
        beat, sprams = plan.overhead.cells_per_beat, plan.overhead.weight_sprams
        around = replace(self.overhead, cells_per_beat=beat, weight_sprams=sprams)
        return around.parts | plan.parts | self._counter_parts

    @property
    def _counter_parts(self) -> dict[str, Resources]:
        if self.design != "counter":
            return {}
        return {"tracker": CounterPlan.of(self.model, self.budget).resources}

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
        layers = {layer.name: layer for layer in self.model.graph.layers}
        cycles = self.plan.schedule.timing.layers
        names = [*(name for name in cycles if name not in layers), *filter(cycles.get, layers)]
        return [_layer(self.plan, name, layers.get(name)) for name in names]

    @property
    def array_use(self) -> float:
        """The share of the array's products that are the network's, until the last stage ends."""
        assert self.plan
        datapath = self.plan.datapath
        macs = sum(stage.macs for stage in datapath.stages.all)
        return macs / (datapath.array.products * self.plan.schedule.timing.end)

    def could_fit(self) -> bool:
        """Whether it fits, without the search for a plan if plainly nothing would."""
        least = sum((self.overhead.parts | self._counter_parts).values(), Resources())
        if self.design != "frontend":
            least += self._least_for_weights()
        return max(least.shares(self.budget).values()) <= 1 and not self.overused

    def on_finest_grid(self) -> "Estimate":
        """This one, if it fits or no coarser grid does. Else that of the finest grid that fits."""
        if not self.overused:
            return self
        models = [on_grid(self.model, grid) for grid in coarser_grids(self.model)]
        coarser = [
            replace(self, model=model, overhead=replace(self.overhead, front_end=model.front_end))
            for model in models
        ]
        if not coarser or not coarser[-1].could_fit():
            return self
        return coarser[bisect_left(coarser, True, key=Estimate.could_fit)]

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

    def _least_for_weights(self) -> Resources:
        """Block RAMs for the weights that neither LUTs nor the SPRAMs that can be spared hold."""
        budget, layers = self.budget, self.model.graph.layers
        terms = [t for layer in layers if isinstance(layer, Convolution) for t in layer.terms]
        bits = sum(term.weights.size * ceil_log2(len(np.unique(term.weights))) for term in terms)
        elsewhere = 10 * budget.luts + budget.sprams // 2 * SPRAM_BITS * SPRAM_WORDS
        return Resources(block_rams=max(bits - elsewhere, 0) / block_bits(budget))

    def _remedy(self, part: str, resource: str) -> str | None:
        if part == "front end" and resource in ("block_rams", "sprams"):
            stride = ", or use a longer --stride" * (self.overhead.max_overlap > 1)
            return f"Train on a smaller grid than {self.model.front_end.grid}{stride}."
        if part == "hot-pixel mask":
            return "Build without one."
        if part == "tracker":
            return "Use --design detector, and count on a host."
        return _engine_remedy(part, self.plan) if self.plan else None


def _engine_remedy(part: str, plan: Plan) -> str | None:
    folds, codes = plan.datapath.folds, plan.datapath.array.codes
    if part == "weights":
        largest = max(folds, key=lambda fold: _weight_bits(plan, fold))
        own, total = _weight_bits(plan, largest), sum(_weight_bits(plan, fold) for fold in folds)
        narrower = ", or fewer bits" * (not codes.binary)
        return (
            f"Use fewer channels{narrower}. The largest layer is {largest.stage.layer}, with "
            f"{own / 1000:.0f} of {total / 1000:.0f} kbit."
        )
    if part == "maps":
        fold = max(folds, key=lambda fold: _map_bits(plan, fold))
        what = "state" if fold.stage.writes_state else "output"
        return (
            f"The largest is the {what} of {fold.stage.layer}, at "
            f"{_map_bits(plan, fold) / 1000:.0f} kbit. Give that layer fewer channels, or a stride."
        )
    searching = {fold.stage.layer: 0 for fold in folds if not fold.stage.rounding}
    if part == "activations" and searching:
        return (
            f"Tables of thresholds are needed by {', '.join(searching)}. Use fewer activation "
            "bits, or power-of-two scales with BatchNorm folded, which need only a shift."
        )
    if part == "array":
        return (
            f"It has {codes.weight_bits}-bit weights and {codes.activation_bits}-bit activations. "
            "Use fewer bits."
        )
    if part == "vector unit":
        return "Give tensors that are added the same scale, or scales a power of two apart."
    if part in ("boxes", "results"):
        return "Use a coarser output, or run --design frontend and find the boxes on the host."
    return None


def _kind(plan: Plan, layer: Layer | None) -> str:
    if layer is None:
        return "copy"
    if isinstance(layer, Pool):
        return "thresholds" if layer.kernel == (1, 1) else f"{layer.reduce} pool"
    if not isinstance(layer, Convolution):
        return "elementwise"
    if all(term.depthwise for term in layer.terms):
        return "depthwise"
    term, tensors = layer.terms[0], plan.head.model.graph.tensors
    covers = term.kernel == tensors[term.source].shape[1:] and not any(term.padding)
    return "dense" if covers else "convolution"


def _weight_bits(plan: Plan, fold: Fold) -> int:
    if fold.stage.dense:
        return fold.weight_words * fold.array.weight_word_bits
    return fold.weight_words * plan.memories.vector_weights.width


def _map_bits(plan: Plan, fold: Fold) -> int:
    """What is held of its tensor at once."""
    if fold.stage.is_output:
        return 0
    buffer = plan.schedule.buffers[fold.stage.target]
    return buffer.plane * buffer.digits * fold.array.codes.activation_bits


def _macs(plan: Plan, layer: Convolution) -> int:
    """Taps in the padding cost nothing, so they do not count as work either."""
    tensors, total = plan.head.model.graph.tensors, 0
    for term in layer.terms:
        windows = map(Window, term.kernel, term.stride, term.padding)
        sides = zip(
            windows, tensors[term.source].shape[1:], tensors[layer.name].shape[1:], strict=True
        )
        total += term.weights[..., 0, 0].size * prod(w.taps_inside(a, b) for w, a, b in sides)
    return total


def _layer(plan: Plan, name: str, layer: Layer | None) -> dict[str, Any]:
    datapath, cycles = plan.datapath, plan.schedule.timing.layers[name]
    folds = [f for f in datapath.folds[len(datapath.stages.resets) :] if f.stage.layer == name]
    on_array = sum(fold.stage.macs for fold in folds)
    return {
        "name": name,
        "kind": _kind(plan, layer),
        "output": list(plan.head.model.graph.tensors[name].shape),
        "macs": _macs(plan, layer) if isinstance(layer, Convolution) else 0,
        "cycles": cycles,
        "array_use": round(on_array / (cycles * datapath.array.products), 3),
        "weight_bits": sum(_weight_bits(plan, fold) for fold in folds),
        "map_bits": sum(_map_bits(plan, fold) for fold in folds),
    }
