"""A scene as the renderer takes it: a camera, and actors that are made of parts.

Everything is an actor, from a person to the ground. A part is a limb between two points or a flat
panel, and its points hang on the joints of the actor's gait.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from footfall.scenes.assets import Assets
from footfall.scenes.materials.backgrounds import Replay
from footfall.scenes.materials.gaits import CHEST, ORIGIN
from footfall.scenes.materials.photos import MARGIN
from footfall.scenes.rendering.camera import Camera, Point
from footfall.scenes.rng import Rng

LIMB, ROD, PANEL, FACE = range(4)
"""A limb has round ends and a rod flat ones. A face is a panel that is seen from one side only."""

BACKDROP, DECAL, SOLID, OVERLAY = range(4)
"""Layers, in drawing order. The backdrop never moves, and solids are sorted by depth."""

NONE = -1
USUAL_ROWS = 240
"""The height in pixels for which a cut-out's copy is chosen."""
HERE: Point = (0.0, 0.0, 0.0)


class Finish(NamedTuple):
    """A surface's log brightness: `level + gain * texture`, shaded across a limb."""

    level: float
    texture: int = 0
    gain: float = 0.0
    texels_per_m_u: float = 0.0
    texels_per_m_v: float = 0.0
    u: float = 0.0
    v: float = 0.0
    shade: float = 0.0
    flutter: float = 0.0
    """How far cloth slides and catches the light as its wearer moves."""
    light: bool = False
    """Add to what is behind, as light and shadow do, and do not hide it."""
    hertz: float = 0.0
    warp: float = 0.0
    """How freely a photographed figure moves its limbs."""


class Shape(NamedTuple):
    """A limb from `a` to `b`, or a panel with a corner `a` and the edges `b` and `c`."""

    kind: int
    joint_a: int
    joint_b: int
    ax: float
    ay: float
    az: float
    bx: float
    by: float
    bz: float
    cx: float
    cy: float
    cz: float
    radius_a: float
    radius_b: float
    outline: int
    anchor: int
    behind: float
    """An actor's parts are drawn by the depth of their `anchor` joint plus this, then in order."""


class Actor(NamedTuple):
    """Where a thing is at `start`, and how it moves. Times are in seconds."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    heading: float = 0.0
    scale: float = 1.0
    girth: float = 1.0
    layer: int = SOLID
    speed: float = 0.0
    drift_x: float = 0.0
    drift_z: float = 0.0
    climb: float = 0.0
    turn: float = 0.0
    start: float = 0.0
    until: float = math.inf
    repeat: float = 0.0
    """If not zero, the motion starts over after this long."""
    stop_at: float = 1e9
    stop_for: float = 0.0
    turns_back: int = 0
    """If not zero, it turns round during its stop, and leaves the way that it came."""
    rest_gait: int = 0
    fidget: float = 0.0
    """The gait that it takes while it stops, and the share of that gait's motion that is left."""
    action: int = NONE
    action_s: float = 0.0
    """One of `materials.actions` that it does as it stops, and how long that takes."""
    gait: int = 0
    left_arm: int = NONE
    right_arm: int = NONE
    """Gaits that the arms follow in place of the body's."""
    phase: float = 0.0
    cycles_per_s: float = 0.0
    sway: float = 0.0
    lean_x: float = 0.0
    lean_z: float = 0.0
    upright: float = 1.0
    """With the leans, this lays a shadow on the ground (0) or mirrors a reflection in it (-1)."""
    glow: float = 0.0
    """How fast its log brightness changes, a second, as it passes through light and shade."""
    shadow: float = 0.0
    """If not zero, every part adds this to the log brightness behind it."""
    track: int = 0
    """Not zero for a person, who is labelled."""
    ignored: int = 0
    """Not zero for a person whose label is always an ignore region."""
    keep: float = 1.0
    """The share of a person's events that survive."""
    busiest_hz: float = 1e12
    """And no more survive than this many a second, were the person to fill the frame."""


def _record(*kinds: type) -> np.dtype:
    hints = {name: hint for kind in kinds for name, hint in kind.__annotations__.items()}
    return np.dtype([(name, "f8" if hint is float else "i8") for name, hint in hints.items()])


PART = _record(Shape, Finish)
ACTOR = _record(Actor)
Part = tuple[float, ...]


def limb(
    finish: Finish,
    joints: tuple[int, int],
    radii: tuple[float, float],
    a: Point = HERE,
    b: Point = HERE,
    *,
    kind: int = LIMB,
    anchor: int = CHEST,
    behind: float = 0.0,
) -> Part:
    """A tapered limb between two joints, each moved by an offset.

    By default it is drawn at the depth of the chest, which from above covers the arms and legs.
    """
    return (kind, *joints, *a, *b, *HERE, *radii, NONE, anchor, behind, *finish)


def stick(finish: Finish, a: Point, b: Point, radius: float, taper: float = 1.0) -> Part:
    """A rigid limb with round ends."""
    return limb(finish, (ORIGIN, ORIGIN), (radius, radius * taper), a, b, anchor=ORIGIN)


def rod(finish: Finish, a: Point, b: Point, radius: float, taper: float = 1.0) -> Part:
    """A rigid limb with flat ends."""
    return limb(finish, (ORIGIN, ORIGIN), (radius, radius * taper), a, b, kind=ROD, anchor=ORIGIN)


def panel(
    finish: Finish,
    corner: Point,
    across: Point,
    down: Point,
    outline: int = NONE,
    kind: int = PANEL,
) -> Part:
    """A parallelogram, cut to `outline` if there is one."""
    return (kind, ORIGIN, ORIGIN, *corner, *across, *down, 0, 0, outline, ORIGIN, 0, *finish)


def board(finish: Finish, centre: Point, width: float, height: float, outline: int = NONE) -> Part:
    """An upright panel that faces along z."""
    x, y, z = centre
    corner = (x - width / 2, y + height / 2, z)
    return panel(finish, corner, (width, 0, 0), (0, -height, 0), outline)


@dataclass(eq=False)
class Stage:
    """A scene under construction, or in progress: actors may come and go between windows."""

    rng: Rng
    assets: Assets
    camera: Camera
    contrast: float = 1.0
    """Scales the brightness differences of the scenery."""
    keep: float = 1.0
    busiest_hz: float = 1e12
    """These two thin the events of everything but people, as an actor's do a person's."""
    softness: float = 1.0
    """The width of an edge in rendered pixels."""
    replay: Replay | None = None
    """Real events that are seen wherever no person is."""
    acting: float = 0.0
    """The share of a random crowd who bend, sit down or fall."""
    cast: list[tuple[Actor, list[Part]]] = field(default_factory=list)
    tracks: int = 0

    def add(self, actor: Actor, parts: list[Part]) -> None:
        self.cast.append((actor, parts))

    def new_track(self) -> int:
        self.tracks += 1
        return self.tracks

    def finish(self, *groups: str, span_m: float = 2.0, gain: float = 0.3) -> Finish:
        """A random surface of the scenery, whose texture spans about `span_m`."""
        rng = self.rng
        level, shade = rng.gauss(-0.1, 0.75) * self.contrast, rng.symmetric(0.3) * self.contrast
        if not groups:
            return Finish(level, shade=shade)
        density = 256 / span_m * rng.log_uniform(0.5, 2)
        return Finish(
            level,
            self.assets.pick(rng, *groups),
            gain * self.contrast * rng.log_uniform(0.45, 1.9),
            density,
            density * rng.log_uniform(0.7, 1.4),
            rng.uniform(0, 1024),
            rng.uniform(0, 256),
            shade,
        )

    def cut_out(
        self, group: str, height: float, share: float, level: float, gain: float, warp: float = 0.0
    ) -> Part:
        """A photographed thing on the actor's origin, about `share` of the frame tall."""
        texture, tall = self.assets.pick(self.rng, group), height * (1 + 2 * MARGIN[1])
        wide = tall * float(self.assets.aspects[texture]) * self.rng.log_uniform(0.9, 1.15)
        copy = self.assets.at_height(texture, share * USUAL_ROWS)
        finish = self.stretched(copy, wide, tall, level, gain)._replace(warp=warp)
        return board(finish, (0, height / 2, 0), wide * self.rng.sign(), tall, texture + 1)

    def stretched(
        self, texture: int, width: float, height: float, level: float, gain: float
    ) -> Finish:
        """A texture that covers a panel of this size once."""
        _, across, down = self.assets.layout[texture].tolist()
        return Finish(level, texture, gain, (across - 1) / width, (down - 1) / height)

    def spot(self, height: float, share: float, *, afloat: bool = False, t: float = 0.0) -> Point:
        """Somewhere in view at which a thing `height` tall fills about `share` of the frame.

        It is on the ground unless `afloat`. A camera that looks down sees the ground at one range
        of distances only, so there `share` gives way.
        """
        rng, camera = self.rng, self.camera
        u = 0.5 + rng.symmetric(0.43 if rng.bernoulli(0.6) else 0.53)
        depth = camera.focal * height / share
        if afloat:
            # The frame cuts off feet more often than heads.
            v = share * 0.42 + rng.random() * max(1 - share * 0.7, 0.3)
            x, y, z = camera.point(u, v, depth, t)
            return x, y - height / 2, z
        if camera.looks_down:
            x, _, z = camera.on_plane(u, rng.uniform(0.0, 1.05), min(height, camera.height) / 2, t)
        else:
            x, _, z = camera.point(u, 0.5, depth, t)
        return x, 0.0, z
