"""A picture of how a training run is going."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from footfall.models.learning.trainer import Point
from footfall.system.output import whole_file


def plot_curves(curve: Sequence[Point], figure_name: str, path: Path) -> None:
    picture = Figure(figsize=(9, 3.2))
    picture.subplots_adjust(left=0.08, right=0.98, bottom=0.16, top=0.95, wspace=0.25)
    _, steps, losses, figures = zip(*curve, strict=True)
    panels = {"training loss": losses, f"validation {figure_name}": figures}
    for axes, (name, values) in zip(picture.subplots(1, 2), panels.items(), strict=True):
        axes.plot(steps, values, marker=".")
        axes.set(xlabel="step", ylabel=name)
        axes.grid(alpha=0.3)
    with whole_file(path) as scratch:
        picture.savefig(scratch)
