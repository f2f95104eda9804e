"""`python -m benchmarks.sparsity INPUT...`: what skipping zeros could save the `yolo` engine."""

import sys

import numpy as np

from footfall import api
from footfall.compiler.plan.search import plan_for
from footfall.events.open import find_recordings
from footfall.golden.network import NetworkModel
from footfall.spec.budgets import ULX3S_85F


def main(inputs: list[str]) -> None:
    model = api.load_model("yolo")
    network, datapath = NetworkModel(model.graph), plan_for(model, ULX3S_85F).datapath
    lanes, readers = datapath.array.inputs, [fold for fold in datapath.dense if not fold.patches]
    cycles = [fold.cycles for fold in readers]
    rows = []
    for path in find_recordings(inputs):
        for window in api.frames(path):
            tensors = network.trace(window.frame)
            maps = [tensors[fold.stage.reads[0]].transpose(1, 2, 0) for fold in readers]
            values = [np.mean(one == 0) for one in maps]
            words = [np.mean(~one.reshape(-1, lanes).any(axis=1)) for one in maps]
            # A map counts by the cycles of the layer that reads it.
            shares = np.average([values, words], axis=1, weights=cycles)
            rows.append([np.mean(window.frame == 0), *shares])
    print(f"{len(rows)} windows")
    names = ("frame values", "activations", f"words of {lanes} activations")
    for name, shares in zip(names, np.transpose(rows), strict=True):
        print(f"{name} that are zero: {shares.mean():.1%} on average, {shares.min():.1%} at least")


if __name__ == "__main__":
    main(sys.argv[1:])
