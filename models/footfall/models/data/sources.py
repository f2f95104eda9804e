"""Where labelled windows come from: the simulator, and the user's recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from footfall.events.arrays import LABEL, Events
from footfall.events.datasets import Labelled
from footfall.events.errors import InputError
from footfall.models.data.bodies import body_targets
from footfall.models.data.clips import Clip, Moment, plain_clip, varied_clip
from footfall.models.data.recorded import labelled_runs
from footfall.models.recipe import Recipe
from footfall.scenes.assets import Assets
from footfall.scenes.noise import NoiseSource, unpack
from footfall.scenes.rng import Rng
from footfall.scenes.samples import sequence
from footfall.scenes.world.variety import SENSORS, random_pixels
from footfall.spec.encodings import Grey
from footfall.spec.front_end import MAX_WINDOW_US, MIN_WINDOW_US
from footfall.spec.heads import PresenceHead

LOT_WINDOWS = 25
SEQUENCE_WINDOWS = 96
_WINDOWS_A_READING = 200
_LIGHTS = {"day": 13, "dark": 3, "glare": 2, None: 2}
_TRAINING_SCENES = 1 << 40
"""Scenes with seeds from here up are for training, and those below it for validation."""


class Lot(NamedTuple):
    """Clips that are made together. `noise` holds frames in which nothing happens."""

    clips: list[Clip]
    noise: list[Clip]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Numbered lots of frames. A lot depends on nothing but its number and the recipe."""

    recipe: Recipe
    assets: Assets | None = None
    recordings: Sequence[Labelled] = ()
    held_out: Sequence[Labelled] = ()

    def training(self, number: int) -> Lot:
        """Single windows, each seen in several ways, and for a network with a state a sequence."""
        training, front_end = self.recipe.training, self.recipe.front_end
        rng = Rng(f"{training.seed} {number}")
        clips = [
            varied_clip(run, front_end, rng, crop=view > 0)
            for run in self._runs(LOT_WINDOWS, 1, rng)
            for view in range(training.views)
        ]
        if not self.recipe.stateful:
            return Lot(clips, [])
        for run in self._runs(1, SEQUENCE_WINDOWS, rng):
            clips.append(varied_clip(run, front_end, rng, crop=rng.bernoulli(0.4)))
        return Lot(clips, [self._noise(rng)])

    def validation(self, number: int) -> list[Clip]:
        """The same for every seed. Half of the simulated scenes are hard ones.

        For a network with a state, every other lot is one sequence.
        """
        front_end = self.recipe.front_end
        length = LOT_WINDOWS if self.recipe.stateful and number % 2 else 1
        if self.held_out:
            runs = self._recorded(self.held_out, LOT_WINDOWS, length, Rng(number), LOT_WINDOWS)
        else:
            seeds = range(number * LOT_WINDOWS, (number + 1) * LOT_WINDOWS, length)
            hard = [(seed + number // 2) % 2 == 1 for seed in seeds]
            runs = [
                self._simulated(seed, length, each, front_end.window_us)
                for seed, each in zip(seeds, hard, strict=True)
            ]
        return [plain_clip(run, front_end) for run in runs]

    def _runs(self, count: int, length: int, rng: Rng) -> list[list[Moment]]:
        """At least `count` runs of `length` windows, recorded and simulated in their shares."""
        training = self.recipe.training
        share = training.simulated_share if self.recordings else 1
        least = int(count * (1 - share) + rng.random())
        runs = self._recorded(self.recordings, least, length, rng)
        for _ in range(int(len(runs) * share / (1 - share) + rng.random()) if runs else count):
            window_us = self.recipe.front_end.window_us
            if rng.bernoulli(0.15):
                window_us = round(window_us * rng.log_uniform(0.25, 2.5 if length == 1 else 1.5))
            seed = _TRAINING_SCENES + rng.getrandbits(60)
            runs.append(
                self._simulated(seed, length, rng.bernoulli(training.hard_share), window_us)
            )
        return runs

    def _simulated(self, seed: int, length: int, hard: bool, window_us: int) -> list[Moment]:
        window_us = min(max(window_us, MIN_WINDOW_US), MAX_WINDOW_US)
        grid = self.recipe.front_end.grid
        takes = sequence(
            seed,
            length,
            assets=self._assets[seed < _TRAINING_SCENES],
            hard=hard,
            empty_share=0.4 if isinstance(self.recipe.head, PresenceHead) else 0.25,
            window_us=window_us,
            # Some scenes go without a grey frame, as windows do when a camera misses one.
            light=Rng(seed).weighted(_LIGHTS) if self._grey else None,
            cells=max(grid.width * grid.height, 12_000),
            bodies=self._bodies,
        )
        moments = []
        for take in takes:
            t, x, y, p = (getattr(take.events, name) for name in "txyp")
            events = Events(t - (take.t_end_us - window_us), x, y, p)
            labels = take.boxes, take.ignore, take.grey, take.support
            bodies = None
            if take.bodies is not None:
                bodies = {int(body["track_id"]): body_targets(body) for body in take.bodies}
            moments.append(Moment(events, take.size, window_us, *labels, bodies))
        return moments

    def _noise(self, rng: Rng) -> Clip:
        """Two windows of a sensor that looks at nothing. The second has the filter's noisy mode."""
        size, front_end = rng.weighted(SENSORS), self.recipe.front_end
        noise = random_pixels(rng, size, hard=True).noise
        source = NoiseSource(noise, size, np.random.default_rng(rng.getrandbits(63)))
        nobody, window_us = np.empty(0, LABEL), front_end.window_us
        packed = (np.sort(source.between(n * window_us, (n + 1) * window_us)) for n in (0, 1))
        moments = [Moment(unpack(each, 0)[0], size, window_us, nobody, nobody) for each in packed]
        return varied_clip(moments, front_end, rng, crop=False)

    @cached_property
    def _assets(self) -> tuple[Assets, Assets]:
        """For training, and for validation."""
        return (self.assets or Assets.procedural()).split()

    @property
    def _bodies(self) -> bool:
        return bool(self.recipe.branches and self.recipe.branches.body)

    @property
    def _grey(self) -> bool:
        return isinstance(self.recipe.front_end.encoding.parts[-1], Grey)

    def _recorded(
        self,
        recordings: Sequence[Labelled],
        least: int,
        length: int,
        rng: Rng,
        most: int = _WINDOWS_A_READING,
    ) -> list[list[Moment]]:
        runs: list[list[Moment]] = []
        window_us = self.recipe.front_end.window_us
        for _ in range(100 * least):
            labelled = rng.choice(recordings)
            found = labelled_runs(labelled, window_us, most, rng, length=length, grey=self._grey)
            unknown: dict | None = {} if self._bodies else None
            runs += ([moment._replace(bodies=unknown) for moment in run] for run in found)
            if sum(map(len, runs)) >= least:
                return runs
        if least and not runs:
            raise InputError(
                f"{recordings[0].path}: here and in the other recordings, no labelled time has "
                "events before it. Give the labels' times in the events' microseconds."
            )
        return runs
