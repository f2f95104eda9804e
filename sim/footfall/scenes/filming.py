"""A stage in front of a sensor, one window at a time, with the people labelled."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import LABEL, Events, Size
from footfall.scenes import labelling
from footfall.scenes.bodies import label_bodies
from footfall.scenes.jit import kernel
from footfall.scenes.labelling import Recognition, Support
from footfall.scenes.materials.backgrounds import Replay
from footfall.scenes.rendering.render import Renderer, Shot
from footfall.scenes.rendering.stage import Stage
from footfall.scenes.sensor import Pixels, Sensor

SETTLE_US = 80_000
"""How much of a past the pixels are given before the first window."""


@dataclass(frozen=True, eq=False)
class Take:
    """One window: its events, which of them are not noise, and labels in sensor pixels."""

    events: Events
    signal: NDArray[np.bool_]
    size: Size
    t_end_us: int
    boxes: NDArray[np.void]
    ignore: NDArray[np.void]
    grey: NDArray[np.uint8] | None = None
    support: dict[int, Support] = field(default_factory=dict)
    """By track, for everyone in plain view, whether or not they can be made out yet."""
    bodies: NDArray[np.void] | None = None
    """If asked for, a `BODY` for each of `boxes` and then for each of `ignore`."""
    incident: str | None = None
    """In the scenario `incidents`, what is happening: see `world.pavement`."""


class Filming:
    """Renders a stage at `resolution`, for a sensor of `size`.

    The stage's time is zero at `start_us`.
    """

    def __init__(
        self,
        stage: Stage,
        pixels: Pixels,
        size: Size,
        *,
        resolution: Size,
        start_us: int = 0,
    ) -> None:
        self.renderer = Renderer(stage, resolution)
        self._start_us = self._now_us = start_us
        past = self.renderer.shoot(-SETTLE_US / 1e6).image
        self.shot = self.renderer.shoot(0.0)
        self.sensor = Sensor(pixels, size, past, start_us - SETTLE_US, stage.rng.getrandbits(63))
        self.sensor.settle(self.shot.image, start_us)
        self._recognition = Recognition()
        self._rng = np.random.default_rng(stage.rng.getrandbits(63))

    def recast(self) -> None:
        """Take up the changes to the stage's actors."""
        self.renderer.recast()
        self.shot = self.renderer.shoot((self._now_us - self._start_us) / 1e6)

    def take(self, window_us: int, steps: int, *, bodies: bool = False) -> Take:
        """Film the next window, from `steps` renderings."""
        stage, actors = self.renderer.stage, self.renderer.actors
        keep = np.concatenate([[stage.keep], actors["keep"]])
        busiest_hz = np.concatenate([[stage.busiest_hz], actors["busiest_hz"]])
        quota = busiest_hz * window_us / 1e6 / steps / self.shot.image.size
        counts = np.zeros(len(keep), np.int64)
        silhouettes, shots = [], []
        for step in range(1, steps + 1):
            t_us = self._now_us + window_us * step // steps
            before, self.shot = self.shot, self.renderer.shoot((t_us - self._start_us) / 1e6)
            # A trailing edge fires on pixels that its owner has just left.
            owner = np.maximum(before.owner, self.shot.owner)
            counts += self.sensor.expose(self.shot.image, t_us, owner, keep, quota)
            silhouettes.append(self.shot.silhouettes)
            shots += [self.shot] * bodies
        self._now_us += window_us
        events, signal = self.sensor.read()
        noise = len(signal) - int(np.count_nonzero(signal))
        if stage.replay:
            real = self._behind_people(stage.replay, window_us)
            events, signal = (
                Events.join([events, real]),
                np.pad(signal, (0, len(real)), "constant", constant_values=True),
            )
            order = np.argsort(events.t, kind="stable")
            events, signal = events[order], signal[order]
        # A box is where its person is on average, during as much of the window as they are seen.
        edges = np.array(silhouettes)[..., :4]
        shown = edges[..., 2:3] > edges[..., :1]
        places = (edges * shown).sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
        boxes, ignore, support = self._label(events, places, counts, noise)
        take = Take(events, signal, self.sensor.size, self._now_us, boxes, ignore, None, support)
        if not bodies:
            return take
        everyone, t = np.concatenate([boxes, ignore]), (self._now_us - self._start_us) / 1e6
        return replace(take, bodies=label_bodies(self.renderer, shots, everyone, take.size, t))

    def _behind_people(self, replay: Replay, window_us: int) -> Events:
        (width, height), (rows, columns) = self.sensor.size, self.shot.owner.shape
        real = replay.between(self._now_us - window_us, self._now_us, self.sensor.size, self._rng)
        row, column = real.y.astype(int) * rows // height, real.x.astype(int) * columns // width
        return real[np.flatnonzero(self.shot.owner[row, column] == 0)]

    def _label(
        self, events: Events, places: NDArray[np.float64], counts: NDArray[np.int64], noise: int
    ) -> tuple[NDArray[np.void], NDArray[np.void], dict[int, Support]]:
        """A box holds all of a person that is in the frame, hidden or not."""
        shot, actors, (width, height) = self.shot, self.renderer.actors, self.sensor.size
        rows, columns = shot.image.shape
        visible = _tally(shot.owner, len(places))
        labels, support, evidence = {}, {}, {}
        for who in np.flatnonzero(shot.silhouettes[:, 2] > 0).tolist():
            actor, (left, top, right, bottom) = actors[who - 1], places[who].tolist()
            track = int(actor["track"])
            evidence[track] = 0.0
            if not visible[who]:
                continue
            shares = left / columns, top / rows, (right - left) / columns, (bottom - top) / rows
            box = np.multiply(shares, (width, height, width, height)).tolist()
            labels[track] = (self._now_us, *box, 0, track, 1)
            unhidden = visible[who] >= labelling.MIN_VISIBLE * shot.silhouettes[who, 4]
            if unhidden and not actor["ignored"] and _in_frame(shot, who, bottom - top):
                own, noisy = int(counts[who]), noise * shares[2] * shares[3]
                support[track] = Support(own, noisy, max(events_in(events, *box) - own - noisy, 0))
                evidence[track] = support[track].evidence(shares[3], box[2] / box[3])
        targets = self._recognition.update(evidence) & support.keys()
        return (
            np.array([row for track, row in labels.items() if track in targets], LABEL),
            np.array([row for track, row in labels.items() if track not in targets], LABEL),
            support,
        )


def _in_frame(shot: Shot, who: int, seen_height: float) -> bool:
    rows, columns = shot.image.shape
    left, top, right, bottom = shot.extents[who].tolist()
    return (
        min(right, columns) - max(left, 0) >= labelling.MIN_IN_FRAME_WIDTH * (right - left)
        and seen_height >= labelling.MIN_IN_FRAME_HEIGHT * (bottom - top)
        and seen_height >= labelling.MIN_HEIGHT * rows
    )


def events_in(events: Events, left: float, top: float, width: float, height: float) -> int:
    x, y = events.x - np.uint16(left), events.y - np.uint16(top)
    return int(np.count_nonzero((x < round(width)) & (y < round(height))))


@kernel
def _tally(owner: NDArray[np.int16], count: int) -> NDArray[np.int64]:
    """How many pixels each person is seen in."""
    pixels = np.zeros(count, np.int64)
    for who in owner.ravel():
        if who:
            pixels[who] += 1
    return pixels
