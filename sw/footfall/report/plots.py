"""The precision-recall and miss-rate plots of `footfall eval`."""

from pathlib import Path

import numpy as np

from footfall.events.errors import InputError
from footfall.runner.scoring import Evaluation
from footfall.system.output import whole_file

_LEAST_MISS_RATE = 0.005


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name ends in .png, .svg or .pdf.")


def plot_curves(evaluation: Evaluation, path: Path) -> None:
    """Both curves side by side, with a dot on each at the score that the figures are for."""
    from matplotlib.figure import Figure

    curve, figures = evaluation.scores.curve, evaluation.scores.figures
    figure = Figure(figsize=(9, 4), dpi=120, layout="constrained")
    figure.suptitle(evaluation.model, parse_math=False)
    left, right = figure.subplots(1, 2)
    at = np.flatnonzero(curve.score >= evaluation.min_score)[-1:].tolist()
    style = {"marker": "o", "markevery": at, "label": f"score {evaluation.min_score:.3g}"}

    def title(text: str, name: str) -> str:
        return "" if figures.get(name) is None else f"{text} {figures[name]:.3f}"

    left.plot(curve.recall, curve.precision, **style)
    left.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    left.set_title(title("AP50", "ap50") or title("Class-balanced F1", "balanced_f1"))
    left.legend(loc="lower left")
    right.set(xscale="log", yscale="log", xlim=(1e-3, 10), ylim=(0.9 * _LEAST_MISS_RATE, 1.1))
    missed = np.maximum(1 - curve.recall, _LEAST_MISS_RATE)
    right.plot(np.maximum(curve.false_per_window, 1e-3), missed, drawstyle="steps-post", **style)
    false = "False boxes per window" if "ap50" in figures else "False alarms per empty window"
    right.set(xlabel=false, ylabel="Miss rate")
    right.set_title(title("Log-average miss rate", "log_average_miss_rate"))
    for axes in (left, right):
        axes.grid(alpha=0.3)
    with whole_file(path) as scratch:
        figure.savefig(scratch)
