"""People who cross a fixed view, and the incidents that can happen among them."""

import math
from dataclasses import dataclass

from footfall.scenes.materials.actions import RISING_S
from footfall.scenes.rendering.stage import Actor, Stage
from footfall.scenes.world import people, things

INCIDENTS = ("runner", "vehicle", "fall")
UNCLEAR = "unclear"
"""In place of an incident's name while it is partly in view, or someone lies still or gets up."""

_SUN = (0.5, 0.0, 0.6)
_CALM_S = (2.0, 4.0)


def cast(stage: Stage, actor: Actor) -> None:
    """Add a person in dark clothes, with their shadow."""
    parts = people.dress(stage, 1.1, stage.rng.uniform(-1.9, -1.0))
    people.add_shadow(stage, actor, parts, _SUN, 0.05)
    stage.add(actor, parts)


@dataclass(frozen=True)
class Pavement:
    """People who cross a fixed view, each replaced on leaving it."""

    count: int
    shares: tuple[float, float]
    """The least and the most of the frame's height that a person fills."""
    stopping: float = 0.0
    """The share of them who stand for a while on the way."""
    actions: tuple[str, ...] = ()
    """If there are any, those who stop do one of these, and get up again."""

    def refill(self, stage: Stage, t: float) -> bool:
        """Bring the stage up to time `t`, and say whether its actors changed."""
        stage.cast = [member for member in stage.cast if member[0].until > t]
        missing = self.count - sum(actor.track > 0 for actor, _ in stage.cast)
        for number in range(missing):
            # At the start people are already spread along the way.
            cast(stage, self.walker(stage, t, (number + 1) / (missing + 2) if t == 0 else 0.0))
        return missing > 0

    def way_in(self, stage: Stage, margin_m: float = 0.8) -> tuple[float, float, int]:
        """A path's depth, half its length from `margin_m` outside the view, and its direction."""
        rng, camera = stage.rng, stage.camera
        depth = camera.focal * people.HEIGHT_M / rng.log_uniform(*self.shares)
        reach = depth
        if camera.looks_down:
            waist = min(people.HEIGHT_M, camera.height) / 2
            depth = camera.on_plane(0.5, rng.uniform(0.25, 0.8), waist)[2]
            reach = camera.locate((0, 0, depth))[2]
        return depth, reach * camera.aspect / camera.focal / 2 + margin_m, rng.sign()

    def walker(
        self, stage: Stage, t: float, head_start: float = 0.0, motion: str = "walk"
    ) -> Actor:
        rng, (depth, half, way) = stage.rng, self.way_in(stage)
        place, heading = (-way * half, 0.0, depth), way * math.pi / 2 + rng.symmetric(0.05)
        actor = people.person(stage, place, heading, motion)
        hurry = max(rng.uniform(1.0, 1.4) / actor.speed, 1)
        speed = actor.speed * hurry
        crossing_s = 2.1 * half / speed
        stop_for = rng.uniform(1, 3) if rng.bernoulli(self.stopping) else 0.0
        actor = actor._replace(
            speed=speed,
            cycles_per_s=actor.cycles_per_s * hurry,
            start=t - head_start * crossing_s,
            stop_at=rng.uniform(max(head_start, 0.25), 0.8) * crossing_s,
            stop_for=stop_for,
        )
        if stop_for and self.actions:
            # Near the middle, someone who lies down is still whole in the view.
            stop_at = (max(head_start, 0.35) + rng.uniform(0, 0.2)) * crossing_s
            actor = people.acting(stage, actor, rng.choice(self.actions), stop_at, stop_for)
        return actor._replace(until=actor.start + crossing_s + actor.stop_for)


@dataclass
class Incidents:
    """A pavement on which, with a few calm seconds before each, one of `INCIDENTS` happens."""

    pavement: Pavement
    _count: int = 0
    _over: float = 0.0
    _due: float = _CALM_S[0]
    _plain: tuple[float, float] = (0.0, 0.0)
    _begun: float = 0.0

    def incident(self, t: float) -> str | None:
        """What is happening at time `t`."""
        if self._plain[0] < t < self._plain[1]:
            return INCIDENTS[(self._count - 1) % len(INCIDENTS)]
        return UNCLEAR if self._begun < t < self._over else None

    def refill(self, stage: Stage, t: float) -> bool:
        changed = self.pavement.refill(stage, t)
        if t < self._due:
            return changed
        kind = INCIDENTS[self._count % len(INCIDENTS)]
        self._count, self._begun = self._count + 1, t
        {"runner": self._runner, "vehicle": self._vehicle, "fall": self._fall}[kind](stage, t)
        self._due = self._over + stage.rng.uniform(*_CALM_S)
        return True

    def _runner(self, stage: Stage, t: float) -> None:
        cast(stage, actor := self.pavement.walker(stage, t, motion="run"))
        self._passing(actor, 1.0, 1.3)

    def _vehicle(self, stage: Stage, t: float) -> None:
        """From far enough out for a bus to be unseen. It is plain while its middle is in view."""
        margin_m, speed = 6.0, stage.rng.uniform(3, 8)
        depth, half, way = self.pavement.way_in(stage, margin_m)
        until = t + 2 * half / speed
        actor = Actor(-way * half, 0, depth, way * math.pi / 2, speed=speed, start=t, until=until)
        stage.add(actor, things.vehicle(stage).parts)
        self._passing(actor, margin_m, margin_m)

    def _passing(self, actor: Actor, in_m: float, out_m: float) -> None:
        self._plain = actor.start + in_m / actor.speed, actor.until - out_m / actor.speed
        self._over = actor.until

    def _fall(self, stage: Stage, t: float) -> None:
        falling = Pavement(1, self.pavement.shares, stopping=1, actions=("fall",))
        cast(stage, actor := falling.walker(stage, t))
        self._begun = t + actor.stop_at
        # For the first half of its time, a fall is a mere lean.
        self._plain = self._begun + actor.action_s / 2, self._begun + actor.action_s
        self._over = self._begun + actor.stop_for + RISING_S / 4
