"""Scores on held-out frames, through the decoding that the chip does."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.models.data.batches import IGNORED, PERSON, as_targets
from footfall.models.data.clips import Clip
from footfall.models.recipe import Recipe
from footfall.scenes.labelling import Recognition
from footfall.spec.heads import BoxHead
from footfall.spec.view import View
from footfall.vision.metrics.scores import Sample, score_boxes, score_presence

_LOWEST_SCORE = 0.05
_CLIPS_AT_ONCE = 64


class Validation(NamedTuple):
    """`figure` is AP50, or for presence the balanced F1. `min_score` separates best."""

    figure: float
    min_score: float


@torch.no_grad()
def integers(
    network: torch.nn.Module,
    frames: NDArray[np.uint8],
    shift: int,
    state: tuple[torch.Tensor, ...] = (),
) -> NDArray[np.int32]:
    """The head's integers for `(clips, windows, ...)` frames. Each clip starts from `state`."""
    device, was_training = next(network.parameters()).device, network.training
    network.eval()
    clips = []
    for part in torch.from_numpy(frames).split(_CLIPS_AT_ONCE):
        now, outputs = [each.to(device).repeat(len(part), 1, 1, 1) for each in state], []
        for window in part.unbind(1):
            output = network(window.to(device).float(), *now)
            if state:
                output, now = output
            outputs.append(output)
        clips.append(torch.stack(outputs, 1))
    network.train(was_training)
    return (torch.cat(clips) * 2**shift).round().int().numpy(force=True)


def validate(network: Any, recipe: Recipe, clips: list[Clip]) -> Validation:
    head, grid = recipe.head, recipe.front_end.grid
    clips = sorted(clips, key=lambda clip: len(clip.frames))
    parts = []
    for _, alike in groupby(clips, key=lambda clip: len(clip.frames)):
        frames = np.stack([clip.frames for clip in alike])
        parts += list(integers(network, frames, recipe.head_shift, network.zero_state(grid)))
    outputs, targets = np.concatenate(parts), np.concatenate([_targets(clip) for clip in clips])
    kinds = targets[..., 4]
    if isinstance(head, BoxHead):
        # Boxes come in whole pixels, so the frames are scored as those of a finer sensor.
        zoom = 4
        view = View.of(grid._replace(width=grid.width * zoom, height=grid.height * zoom))
        low, high = targets[..., :2] * zoom, targets[..., 2:4] * zoom
        windows = []
        for output, boxes, kind in zip(outputs, np.dstack([low, high - low]), kinds, strict=True):
            found = find_boxes(output, head, grid, view, head.min_logit(_LOWEST_SCORE))
            rows = [(*box[:4], head.score(box.logit)) for box in found]
            windows.append(Sample(rows, boxes[kind == PERSON], boxes[kind == IGNORED]))
        scores = score_boxes(windows)
        curve = scores.curve
        merit = 2 * curve.precision * curve.recall / (curve.precision + curve.recall + 1e-12)
        figure = scores["ap50"] or 0.0
    else:
        truth = (kinds == PERSON).any(axis=1)
        clear = truth | (kinds == 0).all(axis=1)
        values = [head.score(decide(output, 0).logit) for output in outputs[clear]]
        curve = score_presence(values, truth[clear]).curve
        f1 = 2 * curve.recall / (1 + curve.recall + curve.false_per_window)
        # Always saying yes has a balanced F1 of 2/3, so the threshold goes by balanced accuracy.
        figure, merit = float(f1.max(initial=0)), (1 + curve.recall - curve.false_per_window) / 2
    if not merit.any():
        return Validation(figure, head.min_score)
    # The peak is flat, and a false alarm costs most where people are rare.
    best = curve.score[merit >= merit.max() - 0.003].max()
    return Validation(figure, max(float(np.floor(best * 1000) / 1000), 0.001))


def _targets(clip: Clip) -> list[NDArray[np.float32]]:
    recognition = Recognition()
    return [as_targets(boxes, recognition) for boxes in clip.boxes]
