"""A whole training run, from a recipe to a model file."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from footfall.golden.huffman import fit_table
from footfall.models.data.clips import Clip
from footfall.models.data.feed import Feed
from footfall.models.data.pool import Pool
from footfall.models.data.sources import Source
from footfall.models.learning.activity import measure_activity
from footfall.models.learning.curves import plot_curves
from footfall.models.learning.trainer import Point, Trainer
from footfall.models.learning.validation import validate
from footfall.models.recipe import Recipe
from footfall.models.save import save_model
from footfall.spec.heads import BoxHead, ScoredHead
from footfall.spec.model import Model
from footfall.system.cores import usable_cores

POINTS = 20
CHECKPOINT_PERIOD_S = 60
_STEPS_AT_ONCE = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """The model as it was written, and the loss and validation figure along the way."""

    model: Model
    curve: list[Point]


def run_training(
    source: Source,
    output: Path,
    *,
    minutes: float | None = None,
    workers: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Outcome:
    """Train for the recipe's steps, or for `minutes`, going on from a checkpoint if any."""
    started, recipe = time.monotonic(), source.recipe
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    on_gpu = torch.cuda.is_available()
    if workers is None:
        workers = usable_cores() - 1 if on_gpu else usable_cores() // 2
    frames = output.with_name(f"{output.name}.frames")
    if not checkpoint.exists():
        frames.unlink(missing_ok=True)
    shape = recipe.front_end.frame
    with Feed(source, workers) as feed, Pool.open(frames, shape, recipe.training.pool) as pool:
        # The workers fork here, before CUDA starts its threads.
        held_out = feed.validation()
        device = torch.device("cuda" if on_gpu else "cpu")
        if not on_gpu:
            torch.set_num_threads(min(torch.get_num_threads(), max(usable_cores() - workers, 1)))
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")
        torch.manual_seed(recipe.training.seed)
        trainer = Trainer(recipe, pool, device)
        if checkpoint.exists():
            trainer.load(checkpoint)
            torch.manual_seed(recipe.training.seed + trainer.steps)
            log.info("going on from step %d of %s", trainer.steps, checkpoint)
        deadline = None if minutes is None else started + 60 * minutes
        _Run(source, feed, pool, trainer, held_out, output, checkpoint).go(deadline, progress)

    network = recipe.own or trainer.quantised()
    min_score = recipe.head.min_score
    if recipe.tune_score:
        min_score = validate(network.to(device), recipe, held_out).min_score
    model = _save(network, recipe, output, held_out, min_score)
    if recipe.branches:
        _note_activity(model, held_out)
    checkpoint.unlink(missing_ok=True)
    frames.unlink()
    return Outcome(model, trainer.curve)


def _note_activity(model: Model, held_out: list[Clip]) -> None:
    spikes, neurons, skipped = measure_activity(model.graph, (clip.frames for clip in held_out))
    if neurons:
        log.info("%.0f spikes a validation window, from %d neurons", spikes, neurons)
    if skipped:
        log.info("a sparse engine would skip %.0f%% of the multiply-accumulates", 100 * skipped)


def _save(
    network: Any, recipe: Recipe, output: Path, held_out: list[Clip], min_score: float
) -> Model:
    front_end, head = recipe.front_end, recipe.head
    seen = np.concatenate([clip.frames for clip in held_out])
    save = partial(
        save_model,
        recipe.own.module if recipe.own else network,
        output,
        front_end=front_end,
        state=network.zero_state(front_end.grid),
        table=recipe.start.table if recipe.start else fit_table(seen, front_end.frame),
    )
    if recipe.own:
        # Its head has gains, which follow from the scales that it has learnt.
        head = cast(ScoredHead, save().head)
    return save(head=replace(head, min_score=min_score))


@dataclass
class _Run:
    source: Source
    feed: Feed
    pool: Pool
    trainer: Trainer
    held_out: list[Clip]
    output: Path
    checkpoint: Path

    def go(self, deadline: float | None, progress: Callable[[float], None] | None) -> None:
        """By steps, each step waits for its fresh frames. By time, it takes those that are made."""
        trainer, training = self.trainer, self.source.recipe.training
        lots = self.feed.training(self.pool.lots)
        wanted = max(4 * training.batch, self.pool.added)
        last = saved = time.monotonic()
        while trainer.done < 1:
            while self.pool.added < wanted or (deadline and self.feed.ready):
                self.pool.add(next(lots))
            if deadline is None:
                steps = max(min(_STEPS_AT_ONCE, round(training.steps * (1 - trainer.done))), 1)
                done = min(round(trainer.done * training.steps) + steps, training.steps)
                trainer.advance(steps, done / training.steps)
            else:
                steps, now = _STEPS_AT_ONCE, time.monotonic()
                share = (now - last) / (deadline - last) if now < deadline else 1
                trainer.advance(steps, 1 - (1 - trainer.done) * (1 - share))
                last = now
            if deadline is None or not self.feed.workers:
                wanted += steps * training.fresh
            due = (
                int(trainer.done * POINTS)
                > (trainer.curve[-1].done if trainer.curve else 0) * POINTS
            )
            if due:
                self._record()
            if due or time.monotonic() > saved + CHECKPOINT_PERIOD_S:
                trainer.save(self.checkpoint)
                saved = time.monotonic()
            if progress:
                progress(trainer.done)

    def _record(self) -> None:
        trainer, recipe = self.trainer, self.source.recipe
        figure = validate(trainer.network, recipe, self.held_out).figure
        point = Point(trainer.done, trainer.steps, trainer.take_loss(), figure)
        trainer.curve.append(point)
        name = "AP50" if isinstance(recipe.head, BoxHead) else "balanced F1"
        log.info(
            "step %d, %d frames made: loss %.3f, validation %s %.3f",
            *(point.step, self.pool.added, point.loss, name, figure),
        )
        plot_curves(trainer.curve, name, self.output.with_name(f"{self.output.stem}_curves.png"))
