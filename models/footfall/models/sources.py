"""Where labelled windows come from: the simulator, and the user's recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from footfall.events.arrays import Events, Size
from footfall.events.datasets import Labelled
from footfall.events.errors import InputError
from footfall.models.recipe import Recipe
from footfall.models.samples import PERSON, Moment, Samples, plain_sample, varied_sample
from footfall.scenes.assets import Assets
from footfall.scenes.rng import Rng
from footfall.scenes.samples import sample
from footfall.spec.encodings import Grey
from footfall.spec.front_end import MAX_WINDOW_US, MIN_WINDOW_US
from footfall.spec.heads import BoxHead
from footfall.vision.fusion.grey import Aligner

BATCH_WINDOWS = 25
_WINDOWS_A_READING = 200
_LIGHTS = {"day": 13, "dark": 3, "glare": 2, None: 2}
_GREY_TOLERANCE_US = 50_000
_TRAINING_SCENES = 1 << 40
"""Scenes with seeds from here up are for training, and those below it for validation."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """Numbered batches of frames. A batch depends on nothing but its number and the recipe."""

    recipe: Recipe
    assets: Assets | None = None
    recordings: Sequence[Labelled] = ()
    held_out: Sequence[Labelled] = ()

    def training(self, number: int) -> Samples:
        training, front_end = self.recipe.training, self.recipe.front_end
        rng = Rng(f"{training.seed} {number}")
        share = training.simulated_share if self.recordings else 1
        moments = self._recorded(self.recordings, round(BATCH_WINDOWS * (1 - share)), rng)
        scenes = round(len(moments) * share / (1 - share)) if moments else BATCH_WINDOWS
        for _ in range(scenes):
            window_us = front_end.window_us
            if rng.bernoulli(0.15):
                window_us = round(window_us * rng.log_uniform(0.25, 2.5))
            seed = _TRAINING_SCENES + rng.getrandbits(60)
            moments.append(self._simulated(seed, rng.bernoulli(training.hard_share), window_us))
        samples = Samples.join(
            varied_sample(moment, front_end, rng, crop=view > 0)
            for moment in moments
            for view in range(training.views)
        )
        # Nearly blank frames with nobody in them are learnt at once, so most are left out.
        useful = (samples.boxes[..., 4] == PERSON).any(axis=1)
        useful |= np.array([np.count_nonzero(f) > f.size / 200 for f in samples.frames])
        useful[::7] = True
        return Samples(samples.frames[useful], samples.boxes[useful])

    def validation(self, number: int) -> Samples:
        """The same for every seed. Half of the simulated scenes are hard ones."""
        front_end = self.recipe.front_end
        if self.held_out:
            moments = self._recorded(self.held_out, BATCH_WINDOWS, Rng(number), BATCH_WINDOWS)
        else:
            seeds = range(number * BATCH_WINDOWS, (number + 1) * BATCH_WINDOWS)
            moments = [self._simulated(seed, seed % 2 == 1, front_end.window_us) for seed in seeds]
        return Samples.join(plain_sample(moment, front_end) for moment in moments)

    def _simulated(self, seed: int, hard: bool, window_us: int) -> Moment:
        window_us = min(max(window_us, MIN_WINDOW_US), MAX_WINDOW_US)
        empty = 0.12 if isinstance(self.recipe.head, BoxHead) else 0.4
        # Some scenes go without a grey frame, as windows do when a camera misses one.
        lit = {"light": Rng(seed).weighted(_LIGHTS)} if self._grey else {}
        take = sample(
            seed, assets=self.assets, hard=hard, empty_share=empty, window_us=window_us, **lit
        )
        return Moment(take.events, take.size, window_us, take.boxes, take.ignore, take.grey)

    @property
    def _grey(self) -> bool:
        return isinstance(self.recipe.front_end.encoding.parts[-1], Grey)

    def _recorded(
        self,
        recordings: Sequence[Labelled],
        least: int,
        rng: Rng,
        most: int = _WINDOWS_A_READING,
    ) -> list[Moment]:
        moments: list[Moment] = []
        for _ in range(100 * least):
            labelled = rng.choice(recordings)
            found = labelled_moments(labelled, self.recipe.front_end.window_us, most, rng)
            moments += _with_grey(found, labelled) if self._grey else found
            if len(moments) >= least:
                return moments
        if least and not moments:
            raise InputError(
                f"{recordings[0].path}: here and in the other recordings, no labelled time has "
                "events before it. Give the labels' times in the events' microseconds."
            )
        return moments


def labelled_moments(labelled: Labelled, window_us: int, most: int, rng: Rng) -> Iterator[Moment]:
    """Up to `most` of the labelled windows; the first ones, if the recording is free of people."""
    recording = labelled.open()
    times = labelled.times.tolist()
    ends = sorted(rng.sample(times, min(most, len(times))), reverse=True)
    recent: list[Events] = []
    for chunk in filter(len, recording.chunks()):
        if not times:
            times = ends = [int(chunk.t[0]) + window_us * n for n in range(most, 0, -1)]
        recent.append(chunk)
        while ends and ends[-1] <= chunk.t[-1]:
            yield from _moment(labelled, recording.size, recent, ends.pop(), window_us)
        if not ends:
            return
        recent = [part for part in recent if part.t[-1] >= ends[-1] - window_us]
    if recent:
        yield from _moment(labelled, recording.size, recent, ends[-1], window_us)


def _with_grey(moments: Iterator[Moment], labelled: Labelled) -> Iterator[Moment]:
    aligner = Aligner(labelled.open().grey_frames(), _GREY_TOLERANCE_US)
    for moment in moments:
        nearest = aligner.nearest(int(moment.events.t[-1]))
        yield moment._replace(grey=nearest[1]) if nearest else moment


def _moment(
    labelled: Labelled, size: Size, recent: list[Events], end_us: int, window_us: int
) -> Iterator[Moment]:
    events = Events.join(
        part[np.flatnonzero((part.t >= end_us - window_us) & (part.t < end_us))] for part in recent
    )
    if len(events):
        boxes, ignore = (rows[rows["t"] == end_us] for rows in (labelled.boxes, labelled.ignore))
        yield Moment(events, size, window_us, boxes, ignore)
