"""People who pass under a camera: singly, abreast, close behind, or both ways at once."""

import math
from dataclasses import dataclass

from footfall.scenes.rendering.camera import Camera
from footfall.scenes.rendering.render import TURNING_S
from footfall.scenes.rendering.stage import Actor, Stage
from footfall.scenes.world import people

_BEYOND_VIEW_M = 0.8
_LONGEST_VIEW = 6
"""People cross the picture sideways if it shows more floor than this many camera heights."""
_WIDEST_LANE_M = 0.7


@dataclass(frozen=True)
class Passage:
    """A straight way through `x`, `z` along `heading`, from `first` to `last` metres past it."""

    x: float
    z: float
    heading: float
    first: float
    last: float

    @classmethod
    def under(cls, camera: Camera) -> "Passage":
        """The way that runs through the middle of the picture, and out of it at both ends."""
        waist = min(people.HEIGHT_M, camera.height) / 2
        middle = min(camera.on_plane(0.5, 0.5, waist)[2], 2 * max(camera.height, 2))
        heights = (0, min(people.HEIGHT_M * 1.1, camera.height * 0.9))
        ends = [camera.on_plane(0.5, v, y)[2] - middle for v in (0, 1) for y in heights]
        if max(ends) < _LONGEST_VIEW * camera.height and camera.height > 2.1:
            return cls(0, middle, 0, min(ends) - _BEYOND_VIEW_M, max(ends) + _BEYOND_VIEW_M)
        depth = camera.locate((0, 0, middle + _WIDEST_LANE_M))[2]
        half = depth * camera.aspect / camera.focal / 2 + _BEYOND_VIEW_M
        return cls(0, middle, math.pi / 2, -half, half)


@dataclass
class Doorway:
    """One party after another, each of which enters as the last has left."""

    passage: Passage
    contrast: float = 1.1
    """How much darker than the floor people are, or if negative how much brighter."""
    shadow: float = 0.05
    next_s: float = 0.0

    def refill(self, stage: Stage, t: float) -> bool:
        """Bring the stage up to time `t`, and say whether its actors changed."""
        if t < self.next_s:
            return False
        stage.cast = [member for member in stage.cast if member[0].until > t]
        self.next_s = self.enter(stage, t) + stage.rng.uniform(0, 1)
        return True

    def enter(self, stage: Stage, t: float) -> float:
        """Cast a party that sets out at `t`, and give the time by which it has gone."""
        rng, passage = stage.rng, self.passage
        kind = rng.weighted({"single": 38, "abreast": 25, "file": 25, "passing": 12})
        count = {"single": 1, "passing": 2}.get(kind) or rng.choice([2, 2, 3])
        way, speed = rng.sign(), rng.uniform(0.7, 1.6)
        stop_for = rng.uniform(TURNING_S, 4) if rng.bernoulli(0.25) else 0.0
        turns_back = bool(stop_for) and kind != "passing" and rng.bernoulli(0.45)
        stop_m = rng.symmetric(0.9)
        gap = rng.uniform(0.6, 1.0) if kind == "file" else rng.uniform(0.55, 0.7)
        half_width = gap * (count - 1) / 2 * (kind != "file")
        centre = rng.symmetric(max(_WIDEST_LANE_M - half_width, 0))
        gone = t
        for number in range(count):
            lane, behind = centre - half_width + gap * number, rng.uniform(0, 0.3)
            if kind == "file":
                lane, behind = centre + rng.symmetric(0.12), gap * number
            elif kind == "passing":
                way, behind = -way, rng.uniform(0, 1.5)
            lead_in = -passage.first if way > 0 else passage.last
            actor = self._walker(stage, lane, -way * (lead_in + behind), way, speed)
            stop_at = (lead_in + stop_m) / speed - 0.25
            if stop_for:
                actor = people.pausing(stage, actor, stop_at, stop_for)
            crossing_s = (passage.last - passage.first + behind) / speed
            until = t + stop_for + (2 * stop_at + 0.5 if turns_back else crossing_s)
            actor = actor._replace(start=t, until=until, turns_back=turns_back)
            parts = people.dress(stage, abs(self.contrast), rng.uniform(-1.7, -0.7) * self.contrast)
            people.add_shadow(stage, actor, parts, (0.5, 0.0, 0.6), self.shadow)
            stage.add(actor, parts)
            gone = max(gone, until)
        return gone

    def _walker(self, stage: Stage, lane: float, along: float, way: int, speed: float) -> Actor:
        sin, cos = math.sin(self.passage.heading), math.cos(self.passage.heading)
        place = (
            self.passage.x + along * sin + lane * cos,
            0.0,
            self.passage.z + along * cos - lane * sin,
        )
        actor = people.person(stage, place, self.passage.heading + (way < 0) * math.pi)
        hurry = (speed / actor.speed) ** 0.7
        return actor._replace(speed=speed, cycles_per_s=actor.cycles_per_s * hurry)
