"""Batches from the pool: single windows and long sequences side by side, flipped and shifted."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.models.data.augmentation import Augmentation
from footfall.models.data.clips import HIDDEN
from footfall.models.data.pasting import Paster
from footfall.models.data.pool import Pool, Row, Span
from footfall.scenes.labelling import Recognition
from footfall.scenes.rng import Rng
from footfall.spec.front_end import FrontEnd

PERSON, IGNORED, VACATED = 1, -1, 2

REMEMBERED_WINDOWS = 1800
FORGOTTEN_WINDOWS = (6200, 9000)
"""Someone who makes no events is still a target for 72 s of 40 ms windows, and after 248 s not."""

_PAUSE_ODDS = 1 / 45
_RETRY_SHARE = 0.2
_RETRIES = (300, 5000)
"""How many windows wait for another try, at least and at most. None comes back at once."""


class Choice(NamedTuple):
    """A frame's number in the pool, and the part of it that was drawn."""

    number: int
    augmentation: Augmentation


class Batch(NamedTuple):
    """One window in each of several lanes. A lane's state is carried from one batch to the next.

    `frames` is `(lanes, height, width, channels)`. Each lane has `MAX_BOXES` rows of left, top,
    right and bottom in cells, and `PERSON`, `IGNORED`, or 0 for an unused row. For a network
    that is `holding`, the place where someone was last a target is `VACATED` once they have gone.
    """

    frames: NDArray[np.uint8]
    boxes: NDArray[np.float32]
    first: NDArray[np.bool_]
    """Where a recording begins, and the state is zero."""
    still: NDArray[np.bool_]
    """Where the frame holds only noise."""
    skipped: NDArray[np.int64]
    """How many more such windows went before it."""
    choices: tuple[Choice | None, ...]
    """For `Batches.retry`. A window of a sequence has none."""


class _Window(NamedTuple):
    frame: NDArray[np.uint8]
    boxes: NDArray[np.float32]
    first: bool = True
    still: bool = False
    skipped: int = 0
    choice: Choice | None = None


def as_targets(boxes: NDArray[np.float32], recognition: Recognition) -> NDArray[np.float32]:
    """A clip's rows for its next window, with each person's evidence replaced by their kind."""
    rows = enumerate(boxes[:, :5].tolist())
    evidence = {number: row[4] for number, row in rows if row[2] > row[0]}
    made_out = recognition.update({number: max(each, 0) for number, each in evidence.items()})
    targets = boxes.copy()
    targets[:, 4] = 0
    for number, each in evidence.items():
        targets[number, 4] = PERSON if number in made_out and each != HIDDEN else IGNORED
    return targets


class Batches:
    """`sequences` of the `lanes` play sequences. Without `forgetting`, no windows are skipped.

    There are `groups` such sets of lanes, which take turns.
    """

    def __init__(
        self,
        pool: Pool,
        front_end: FrontEnd,
        rng: Rng,
        *,
        lanes: int,
        sequences: int = 0,
        groups: int = 1,
        crop: Size | None = None,
        holding: bool = False,
        forgetting: bool = False,
        pause_share: float = 0.0,
        paste_share: float = 0.0,
    ) -> None:
        self._pool, self._rng, self._forgetting = pool, rng, forgetting
        self._holding, self._pause_share = holding, pause_share
        self._grid, self._crop = front_end.grid, crop or front_end.grid
        paired = [p.polarities for p in front_end.encoding.parts for _ in range(p.channels)]
        # The second order swaps ON with OFF, as a negative of the scene or its reversal would.
        swapped = [n + pair * (1 - sum(paired[:n]) % 2 * 2) for n, pair in enumerate(paired)]
        self._orders = [np.arange(len(paired)), np.array(swapped)]
        self._paster, self._paste_share = Paster(rng) if paste_share else None, paste_share
        self._retries: list[Choice] = []
        self._groups = deque(
            [self._sequences() if n < sequences else self._singles() for n in range(lanes)]
            for _ in range(groups)
        )

    def draw(self) -> Batch:
        *fields, choices = zip(*map(next, self._groups[0]), strict=True)
        return Batch._make([*map(np.array, fields), choices])

    def next_group(self) -> None:
        self._groups.rotate(-1)

    def retry(self, choices: Iterable[Choice | None]) -> None:
        """Have these single windows drawn once more, later."""
        self._retries = [*self._retries, *filter(None, choices)][-_RETRIES[1] :]

    def _singles(self) -> Iterator[_Window]:
        while True:
            yield (window := self._single())
            may_pause = self._pause_share and self._pool.spans["noise"]
            if may_pause and self._rng.bernoulli(self._pause_share):
                # Sequences have too few people to teach that those who stop are to be kept.
                yield next(self._pause(window.boxes, 0))

    def _retried(self) -> tuple[Choice, Row] | None:
        """Now and then a window that was mistaken, unless the pool has dropped it since."""
        rng, retries = self._rng, self._retries
        if len(retries) <= _RETRIES[0] or not rng.bernoulli(_RETRY_SHARE):
            return None
        number, augmentation = retries.pop(rng.randrange(len(retries)))
        left, top = (each + rng.randint(-4, 4) for each in augmentation.corner)
        choice = Choice(number, augmentation._replace(corner=(left, top)))
        return next(((choice, row) for row in self._pool.read(Span(number, 1))), None)

    def _fresh(self) -> tuple[Choice, Row]:
        rng, spans = self._rng, self._pool.spans
        kind = spans["sequence"] and (rng.bernoulli(0.15) or not spans["single"])
        first, length = rng.choice(spans["sequence" if kind else "single"])
        number = first + rng.randrange(length)
        (row,) = self._pool.read(Span(number, 1))
        return Choice(number, Augmentation.random(row[1], self._grid, self._crop, rng)), row

    def _single(self) -> _Window:
        choice, (cells, boxes) = self._retried() or self._fresh()
        rng, augmentation = self._rng, choice.augmentation
        frame = augmentation.frame(self._pool.unpack(cells), rng.choice(self._orders))
        boxes = augmentation.boxes(boxes, self._grid)
        if self._paster:
            self._paster.collect(frame, boxes)
            if rng.bernoulli(self._paste_share):
                self._paster.paste(frame, boxes)
        return _Window(frame, as_targets(boxes, Recognition()), choice=choice)

    def _sequences(self) -> Iterator[_Window]:
        """When everyone has left, the next clip mostly meets the state that they left behind."""
        vacant = False
        while True:
            going_on = vacant and self._holding and self._rng.bernoulli(0.7)
            for window in self._sequence() if self._pool.spans["sequence"] else [self._single()]:
                yield window._replace(first=window.first and not going_on)
                nobody = not np.isin(window.boxes[:, 4], (PERSON, IGNORED)).any()
                going_on, vacant = False, vacant if window.still else nobody

    def _sequence(self) -> Iterator[_Window]:
        rng, recognition = self._rng, Recognition()
        clip = self._pool.read(rng.choice(self._pool.spans["sequence"]))
        everyone = np.concatenate([boxes for _, boxes in clip])
        augmentation = Augmentation.random(everyone, self._grid, self._crop, rng)
        negative, last_seen = rng.bernoulli(0.5), np.zeros_like(clip[0][1])
        for number, (index, backwards) in enumerate(_playlist(len(clip), rng)):
            cells, boxes = clip[index]
            frame = augmentation.frame(
                self._pool.unpack(cells), self._orders[negative != backwards]
            )
            targets = as_targets(augmentation.boxes(boxes, self._grid), recognition)
            if self._holding:
                seen, gone = targets[:, 4] == PERSON, targets[:, 4] == 0
                last_seen[seen], last_seen[seen, 4] = targets[seen], VACATED
                targets[gone] = last_seen[gone]
            yield _Window(frame, targets, first=number == 0)
            if self._pool.spans["noise"] and rng.bernoulli(_PAUSE_ODDS):
                skipped = self._skipped()
                forgotten = skipped > REMEMBERED_WINDOWS
                yield from self._pause(targets * (not forgotten), skipped)
                if forgotten:
                    recognition = Recognition()
                # Pauses add up, and only one of them is known to be short enough.
                if skipped and rng.bernoulli(0.7):
                    return

    def _skipped(self) -> int:
        rng = self._rng
        spans = {(0, 0): 3, (0, REMEMBERED_WINDOWS): 5, FORGOTTEN_WINDOWS: 2}
        return rng.randint(*rng.weighted(spans)) * self._forgetting

    def _pause(self, targets: NDArray[np.float32], skipped: int) -> Iterator[_Window]:
        """Everything stands still for a while, and the sensor sends only its noise."""
        rng = self._rng
        for number in range(rng.randint(2, 4)):
            cells, _ = rng.choice(self._pool.read(rng.choice(self._pool.spans["noise"])))
            shift = [rng.randrange(side) for side in self._pool.shape[:2]]
            frame = np.roll(self._pool.unpack(cells), shift, (0, 1))
            frame = frame[: self._crop.height, : self._crop.width]
            yield _Window(frame, targets, False, True, skipped * (number == 0))


def _playlist(length: int, rng: Rng) -> list[tuple[int, bool]]:
    """A clip's frames, and whether each plays backwards. Going to and fro makes a long sequence."""
    start = rng.randrange(length // 2) * rng.bernoulli(0.5)
    playlist = [(index, False) for index in range(start, length)]
    # The end of a clip is where its people stand about.
    for _ in range(rng.choice([0, 0, 0, 1, 1, 4])):
        turn = rng.randrange(length // 2, length) * rng.bernoulli(0.75)
        playlist += [(index, True) for index in range(length - 1, turn - 1, -1)]
        if turn == 0:
            break
        playlist += [(index, False) for index in range(turn, length)]
    return playlist
