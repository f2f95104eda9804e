"""A model's identity changes with everything that can change a result, and with nothing else."""

from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path

import numpy as np

from footfall.spec.graph import Pool
from footfall.spec.model_file import read_model
from footfall.system.canonical import digest
from tests.branching_graphs import branching_graph
from tests.graphs import random_model

STORED = Path(__file__).parent / "stored"


def changes(value):
    """`value` with one of its numbers changed, for each in turn. Names are left alone."""
    if is_dataclass(value):
        for field in fields(value):
            for changed in changes(getattr(value, field.name)):
                copy = object.__new__(type(value))
                vars(copy).update({f.name: getattr(value, f.name) for f in fields(value)})
                vars(copy)[field.name] = changed
                yield copy
    elif isinstance(value, tuple):
        for n, part in enumerate(value):
            yield from ((*value[:n], changed, *value[n + 1 :]) for changed in changes(part))
    elif isinstance(value, np.ndarray):
        yield value + np.arange(value.size, 0, -1).reshape(value.shape).clip(max=2) % 2
        yield value[None]
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield value + 1
    elif value in ("max", "sum"):
        yield "sum" if value == "max" else "max"


def test_every_number_of_every_part_counts():
    graph = branching_graph(2, ["gated", "squeeze", "concat"])
    model = replace(random_model(0), graph=graph)
    digests = [digest(one) for one in (model, *changes(model))]
    assert len(set(digests)) == len(digests) > 200


def test_a_layers_kind_and_its_sources_count_but_names_do_not():
    model = random_model(0)
    graph = model.graph
    assert replace(model, name="b", graph=graph.renamed({"conv0": "x"})).identity == model.identity
    first, second, pool, *rest = graph.layers
    assert isinstance(pool, Pool)
    others = [replace(pool, source=first.name), replace(pool, reduce="sum"), pool.as_convolution(4)]
    graphs = [replace(graph, layers=(first, second, other, *rest)) for other in others]
    models = [model, *(replace(model, graph=graph) for graph in graphs)]
    models.append(replace(model, head=replace(model.head, classes=("dog",))))
    assert len({one.identity for one in models}) == 5


def test_a_new_field_counts_once_it_is_used():
    def kind(**more):
        space = {"__annotations__": dict.fromkeys(["size", *more], int), **more}
        return dataclass(type("Part", (), space))

    before, after = kind(), kind(depth=1)
    assert digest(before(3)) == digest(after(3)) != digest(after(3, depth=2))


def test_an_identity_outlives_changes_to_the_code():
    """Result packets hold it. If it has to change, keep the old one in `first_identities`."""
    assert read_model(STORED / "detector.onnx").identity == 0xC847996D
