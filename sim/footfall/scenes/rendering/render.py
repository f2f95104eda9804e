"""A stage at one instant, as a picture of log brightness and a map of who is seen where."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.scenes.jit import kernel
from footfall.scenes.materials import gaits
from footfall.scenes.materials.actions import RISING_S, action_poses
from footfall.scenes.materials.gaits import (
    ANKLE,
    ELBOW,
    JOINTS,
    KNEE,
    PHASES,
    RIGHT,
    SHOULDER,
    WRIST,
)
from footfall.scenes.rendering.raster import Canvas, Paint, Vector, Warp, draw_limb, draw_panel
from footfall.scenes.rendering.stage import ACTOR, BACKDROP, NONE, PANEL, PART, SOLID, Stage

NEAR_M = 0.15
STOPPING_S = 0.5
TURNING_S = 0.9
_UNWARPED = Warp()
_NO_ACTIONS = np.zeros((0, PHASES, JOINTS, 3), np.float32)
_NO_PIXELS = (1e9, 1e9, -1e9, -1e9, 0.0)


class Shot(NamedTuple):
    """One rendered instant. Row `n + 1` of the tables is about actor `n`, if that is a person."""

    image: NDArray[np.float32]
    owner: NDArray[np.int16]
    """For each pixel the row of the person who is seen there, or 0."""
    silhouettes: NDArray[np.float64]
    """Left, top, right, bottom and count of the pixels that each person covers or is hidden in."""
    extents: NDArray[np.float64]
    """Left, top, right and bottom of each whole person, inside the frame or not."""
    skeletons: NDArray[np.float64]
    """Each person's joints in the camera's frame, in metres. A photograph's are NaN."""


class Renderer:
    """Draws a stage at `size`. Call `recast` after its actors change."""

    def __init__(self, stage: Stage, size: Size) -> None:
        self.stage = stage
        self.size = size
        self._backdrop: NDArray[np.float32] | None = None
        self.recast()

    def recast(self) -> None:
        cast = self.stage.cast
        self.actors = np.array([tuple(actor) for actor, _ in cast], ACTOR)
        self._parts = np.array([part for _, parts in cast for part in parts], PART)
        self._bounds = np.cumsum([0] + [len(parts) for _, parts in cast])
        self._actions = action_poses() if (self.actors["action"] != NONE).any() else _NO_ACTIONS

    def has_outline(self, number: int) -> bool:
        """Whether this actor has its own shape, as a patch of a photograph has not."""
        part = self._parts[self._bounds[number]]
        return bool(part["kind"] < PANEL or part["outline"] != NONE)

    def shoot(self, t: float) -> Shot:
        stage, (width, height) = self.stage, self.size
        image = np.zeros((height, width), np.float32)
        rows = len(self.actors) + 1
        owner, silhouettes = np.zeros(image.shape, np.int16), np.tile(_NO_PIXELS, (rows, 1))
        skeletons = np.full((rows, JOINTS, 3), np.nan)
        shot = Shot(image, owner, silhouettes, np.zeros((rows, 4)), skeletons)
        assets, focal = stage.assets, stage.camera.focal * height
        canvas = Canvas(
            image, owner, silhouettes, assets.texels, assets.layout, focal, stage.softness
        )
        cast = self.actors, self._parts, self._bounds, assets.poses, self._actions
        scene = (shot.extents, skeletons, *cast, stage.camera.pose(t), t)
        if self._backdrop is None:
            _draw(canvas, *scene, True)
            if stage.camera.still:
                self._backdrop = image.copy()
        else:
            image[:] = self._backdrop
        _draw(canvas, *scene, False)
        return shot


@kernel
def _ramp(seconds: float) -> tuple[float, float]:
    """A rise from 0 to 1 over the time that it takes to stop, and its integral."""
    rise = min(max(seconds / STOPPING_S, 0.0), 1.0)
    return rise, rise * rise * STOPPING_S / 2 + max(seconds - STOPPING_S, 0.0)


@kernel
def _progress(actor: Any, t: float) -> tuple[float, float]:
    """How long the actor has been moving, and how nearly it is at rest now."""
    elapsed = t - actor.start
    if actor.repeat > 0:
        elapsed %= actor.repeat
    stopping, lost = _ramp(elapsed - actor.stop_at)
    starting, regained = _ramp(elapsed - actor.stop_at - actor.stop_for)
    return elapsed - lost + regained, stopping - starting


@kernel
def _position(actor: Any, moving_s: float) -> Vector:
    if actor.turns_back:
        moving_s = min(moving_s, 2 * actor.stop_at + STOPPING_S - moving_s)
    half_turn = actor.turn * moving_s / 2
    chord = actor.speed * moving_s * (math.sin(half_turn) / half_turn if half_turn else 1.0)
    heading = actor.heading + half_turn
    return (
        actor.x + actor.drift_x * moving_s + chord * math.sin(heading),
        actor.y + actor.climb * moving_s,
        actor.z + actor.drift_z * moving_s + chord * math.cos(heading),
    )


@kernel
def _heading(actor: Any, t: float, moving_s: float) -> float:
    turned = min(max((t - actor.start - actor.stop_at) / TURNING_S, 0.0), 1.0)
    about = math.pi * turned * turned * (3 - 2 * turned) if actor.turns_back else 0.0
    return actor.heading + actor.turn * moving_s + about


@kernel
def _fidgeting(actor: Any, t: float) -> float:
    """The cycles of someone who stands: they move in fits, and are still in between."""
    fits = 1.3 + 2 * actor.phase
    return actor.phase + 0.45 * (t + math.sin(fits * t + 9 * actor.phase) / fits)


@kernel
def action_progress(actor: Any, t: float) -> float:
    """How far down the actor is in its action, from 0 to 1 and back as it gets up."""
    elapsed = t - actor.start - actor.stop_at
    return max(min(elapsed / actor.action_s, (actor.stop_for - elapsed) / RISING_S, 1.0), 0.0)


@kernel
def _between(cycles: float) -> tuple[int, int, float]:
    """The two phases of a gait on either side, and how far it is from the first."""
    step = (cycles % 1) * PHASES
    return int(step) % PHASES, (int(step) + 1) % PHASES, step % 1


@kernel
def _pose(
    joints: NDArray[np.float64],
    actor: Any,
    poses: NDArray[np.float32],
    actions: NDArray[np.float32],
    t: float,
    cycles: float,
    rest: float,
) -> None:
    first, second, blend = _between(cycles)
    idle, idle_cycles, fidget = poses[actor.rest_gait], _fidgeting(actor, t), actor.fidget
    if actor.action != NONE:
        idle, fidget = actions[actor.action], 1.0
        idle_cycles = action_progress(actor, t) * (PHASES - 1) / PHASES
    idle_first, idle_second, idle_blend = _between(idle_cycles)
    for joint in range(JOINTS):
        gait, shoulder = actor.gait, NONE
        if actor.left_arm != NONE and ELBOW <= joint <= WRIST:
            gait, shoulder = actor.left_arm, SHOULDER
        if actor.right_arm != NONE and ELBOW <= joint - RIGHT <= WRIST:
            gait, shoulder = actor.right_arm, SHOULDER + RIGHT
        for axis in range(3):
            a, b = poses[gait, first, joint, axis], poses[gait, second, joint, axis]
            if shoulder != NONE:
                a -= poses[gait, first, shoulder, axis]
                b -= poses[gait, second, shoulder, axis]
                joints[joint, axis] = joints[shoulder, axis] + a + (b - a) * blend
            else:
                moving = a + (b - a) * blend
                a, b = idle[idle_first, joint, axis], idle[idle_second, joint, axis]
                still = idle[0, joint, axis]
                still += (a + (b - a) * idle_blend - still) * fidget
                joints[joint, axis] = moving + (still - moving) * rest
    for axis in range(3):
        joints[gaits.KNEES, axis] = (joints[KNEE, axis] + joints[KNEE + RIGHT, axis]) / 2
        joints[gaits.ANKLES, axis] = (joints[ANKLE, axis] + joints[ANKLE + RIGHT, axis]) / 2


@kernel
def _seen(camera: NDArray[np.float64], x: float, y: float, z: float) -> Vector:
    """A direction of the world in the camera's frame."""
    return (
        camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z,
        camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z,
        camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z,
    )


@kernel
def _place(basis: Any, x: float, y: float, z: float, point: float) -> Vector:
    """A point of the actor, or with `point` 0 a direction, in the camera's frame."""
    a, b, c, origin = basis
    return (
        a[0] * x + b[0] * y + c[0] * z + origin[0] * point,
        a[1] * x + b[1] * y + c[1] * z + origin[1] * point,
        a[2] * x + b[2] * y + c[2] * z + origin[2] * point,
    )


@kernel
def _project(canvas: Canvas, point: Vector, radius: float) -> Vector:
    zoom = canvas.focal / max(point[2], NEAR_M)
    height, width = canvas.image.shape
    return width / 2 + point[0] * zoom, height / 2 + point[1] * zoom, radius * zoom


@kernel
def _include(extent: NDArray[np.float64], circle: Vector) -> None:
    x, y, radius = circle
    extent[0], extent[1] = min(extent[0], x - radius), min(extent[1], y - radius)
    extent[2], extent[3] = max(extent[2], x + radius), max(extent[3], y + radius)


@kernel
def _order(keys: NDArray[np.float64]) -> NDArray[np.int64]:
    """A stable argsort. The lists are short, and numba takes seconds to compile its own."""
    order = np.empty(len(keys), np.int64)
    for item in range(len(keys)):
        slot = item
        while slot > 0 and keys[order[slot - 1]] > keys[item]:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = item
    return order


@kernel
def _warp(actor: Any, freedom: float, t: float, cycles: float, rest: float) -> Warp:
    """A step of a photographed figure. Its `phase` also stands for its own way of walking."""
    turn, style = 2 * math.pi * cycles, 40 * actor.phase
    idle = 2 * math.pi * _fidgeting(actor, t)
    walking, standing = freedom * (1 - rest), freedom * rest * actor.fidget
    return Warp(
        0.11 * walking * math.sin(2 * turn) * (0.6 + 0.4 * math.sin(style)),
        0.05 * walking * math.sin(turn + style),
        0.028 * walking * math.cos(turn),
        0.12 * (walking * math.sin(turn + 2 * style) + standing * math.sin(2 * idle + style)),
        0.04 * (walking * math.cos(turn + 3 * style) + standing * math.sin(idle)),
        0.009 * walking * math.cos(2 * turn) + 0.004 * standing * math.cos(idle),
        0.008 * freedom * (1 + math.sin(5 * style)),
        cycles + actor.fidget * rest * math.sin(idle) / 4,
    )


@kernel
def _paint(
    actor: Any, part: Any, who: int, t: float, cycles: float, rest: float, heading: float
) -> Paint:
    warp = _warp(actor, part.warp, t, cycles, rest) if part.warp != 0 else _UNWARPED
    if actor.shadow != 0:
        return Paint(actor.shadow, 0.0, 0.0, 0.0, 0.0, True, who, warp)
    wave = math.sin(2 * math.pi * part.hertz * t + part.u) if part.hertz else 1.0
    # Each part flutters in its own time, and cloth goes round with a body that turns.
    stride = 2 * math.pi * cycles + part.u + 1.3 * part.joint_b
    slide, ride = part.flutter * math.sin(stride), part.flutter * math.sin(2 * stride)
    u = part.u + (0.04 * slide + heading * part.radius_a) * part.texels_per_m_u
    v = part.v + 0.015 * ride * part.texels_per_m_v
    level = (
        part.level * wave + 0.1 * ride / max(part.flutter, 1.0) + actor.glow * math.sin(6 * t) / 6
    )
    shade = part.shade + 0.2 * slide / max(part.flutter, 1.0)
    return Paint(level, part.gain * wave, u, v, shade, part.light != 0, who, warp)


@kernel
def _draw(
    canvas: Canvas,
    extents: NDArray[np.float64],
    skeletons: NDArray[np.float64],
    actors: NDArray[Any],
    parts: NDArray[Any],
    bounds: NDArray[np.int64],
    poses: NDArray[np.float32],
    actions: NDArray[np.float32],
    camera: NDArray[np.float64],
    t: float,
    backdrop: bool,
) -> None:
    """Draw either the backdrop or everything else, from back to front."""
    keys, origins = np.empty(len(actors)), np.empty((len(actors), 3))
    for number in range(len(actors)):
        actor = actors[number]
        x, y, z = _position(actor, _progress(actor, t)[0])
        x, y, z = x - camera[3, 0], y - camera[3, 1], z - camera[3, 2]
        origins[number, 0], origins[number, 1], origins[number, 2] = _seen(camera, x, y, z)
        keys[number] = actor.layer * 1e6 - (math.hypot(x, z) if actor.layer == SOLID else 0.0)
    joints = np.zeros((JOINTS + 3, 3))
    for number in _order(keys):
        actor = actors[number]
        if (actor.layer == BACKDROP) != backdrop:
            continue
        moving_s, rest = _progress(actor, t)
        cycles = actor.phase + actor.cycles_per_s * moving_s
        heading = _heading(actor, t, moving_s)
        _pose(joints, actor, poses, actions, t, cycles, rest)
        scale, wide = actor.scale, actor.scale * actor.girth
        sin, cos = math.sin(heading), math.cos(heading)
        lean_x = actor.lean_x + actor.sway * math.sin(2 * math.pi * cycles)
        basis = (
            _seen(camera, cos * wide, 0.0, -sin * wide),
            _seen(camera, lean_x * scale, actor.upright * scale, actor.lean_z * scale),
            _seen(camera, sin * scale, 0.0, cos * scale),
            (origins[number, 0], origins[number, 1], origins[number, 2]),
        )
        who = number + 1 if actor.track else 0
        extent = extents[who]
        extent[0], extent[1], extent[2], extent[3] = 1e9, 1e9, -1e9, -1e9
        own = parts[bounds[number] : bounds[number + 1]]
        if who and len(own) and own[0].kind < PANEL:
            for joint in range(JOINTS):
                at, seen = joints[joint], skeletons[who, joint]
                seen[0], seen[1], seen[2] = _place(basis, at[0], at[1], at[2], 1.0)
        depths = np.empty(len(own))
        for index in range(len(own)):
            at = joints[own[index].anchor]
            depths[index] = -_place(basis, at[0], at[1], at[2], 1.0)[2] - own[index].behind * scale
        for index in _order(depths):
            part = own[index]
            paint = _paint(actor, part, who, t, cycles, rest, heading)
            ja, jb = joints[part.joint_a], joints[part.joint_b]
            a = _place(basis, ja[0] + part.ax, ja[1] + part.ay, ja[2] + part.az, 1.0)
            if part.kind >= PANEL:
                across = _place(basis, part.bx, part.by, part.bz, 0.0)
                down = _place(basis, part.cx, part.cy, part.cz, 0.0)
                draw_panel(canvas, part, paint, a, across, down)
                x, y, z = part.ax + part.bx, part.ay + part.cy, part.az
                _include(extent, _project(canvas, a, 0.0))
                _include(extent, _project(canvas, _place(basis, x, y, z, 1.0), 0.0))
                continue
            b = _place(basis, jb[0] + part.bx, jb[1] + part.by, jb[2] + part.bz, 1.0)
            if min(a[2], b[2]) > NEAR_M:
                length = math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
                a = _project(canvas, a, part.radius_a * wide)
                b = _project(canvas, b, part.radius_b * wide)
                draw_limb(canvas, part, paint, a, b, length / scale)
                _include(extent, a)
                _include(extent, b)
