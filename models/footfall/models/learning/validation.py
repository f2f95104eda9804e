"""Scores on held-out frames, through the decoding that the chip does."""

from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.models.agreement import tensors_in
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
    network: Any, recipe: Recipe, frames: NDArray[np.uint8]
) -> list[list[NDArray[np.int32]]]:
    """For each window of `(clips, windows, ...)` frames, the outputs in the units of the head."""
    device, was_training = next(network.parameters()).device, network.training
    head, zeros = recipe.head, network.zero_state(recipe.front_end.grid)
    gains = torch.tensor([1 / head.logit_scale])
    if isinstance(head, BoxHead):
        gains = torch.cat([gains, torch.full([4], recipe.distance_cells * 2**head.fraction_bits)])
        gains = gains.repeat(head.split**2)
    network.eval()
    found: list[list[NDArray[np.int32]]] = []
    for clips in torch.from_numpy(frames).split(_CLIPS_AT_ONCE):
        state, steps = [each.to(device).repeat_interleave(len(clips), 0) for each in zeros], []
        for window in clips.unbind(1):
            outputs = network(window.to(device).float(), *state)
            if state:
                outputs, state = outputs
            scales = tensors_in(outputs)[: len(head.strides) if isinstance(head, BoxHead) else 1]
            scaled = (each.cpu() * gains[:, None, None] for each in scales)
            steps.append([each.round().int().numpy() for each in scaled])
        found += ([each[clip] for each in step] for clip in range(len(clips)) for step in steps)
    network.train(was_training)
    return found


def validate(network: Any, recipe: Recipe, clips: list[Clip]) -> Validation:
    head, grid = recipe.head, recipe.front_end.grid
    clips = sorted(clips, key=lambda clip: len(clip.frames))
    outputs = []
    for _, alike in groupby(clips, key=lambda clip: len(clip.frames)):
        outputs += integers(network, recipe, np.stack([clip.frames for clip in alike]))
    targets = np.concatenate([_targets(clip) for clip in clips])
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
        values = [head.score(decide(each[0], 0).logit) for each in compress(outputs, clear)]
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
