"""A pinhole camera and its motion. The world has x to the right, y up and z ahead, in metres."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.scenes.rng import Rng

Point = tuple[float, float, float]


class Swing(NamedTuple):
    """A sinusoidal turn about one axis (0 yaw, 1 pitch, 2 roll) that is zero at time zero."""

    axis: int
    peak_rate: float
    hertz: float
    phase: float


@dataclass(frozen=True, kw_only=True)
class Camera:
    """`focal` is in frame heights, `aspect` is width over height, and `pitch` looks down."""

    aspect: float
    focal: float
    height: float
    pitch: float = 0.0
    roll: float = 0.0
    velocity: Point = (0.0, 0.0, 0.0)
    swings: tuple[Swing, ...] = ()

    @property
    def still(self) -> bool:
        return not self.swings and not any(self.velocity)

    @property
    def looks_down(self) -> bool:
        """Whether the ground fills most of the view."""
        return self.pitch > 0.25

    def position(self, t: float) -> Point:
        x, y, z = self.velocity
        return x * t, self.height + y * t, z * t

    def axes(self, t: float) -> tuple[Point, Point, Point]:
        """The directions of the picture's right, its down, and the line of sight."""
        angles = [0.0, self.pitch, self.roll]
        for axis, peak_rate, hertz, phase in self.swings:
            omega = math.tau * hertz
            angles[axis] += peak_rate / omega * (math.sin(omega * t + phase) - math.sin(phase))
        sy, sp, sr = map(math.sin, angles)
        cy, cp, cr = map(math.cos, angles)
        return (
            (cy * cr - sy * sp * sr, -cp * sr, -sy * cr - cy * sp * sr),
            (-cy * sr - sy * sp * cr, -cp * cr, sy * sr - cy * sp * cr),
            (sy * cp, -sp, cy * cp),
        )

    def pose(self, t: float) -> NDArray[np.float64]:
        """The three axes and the position, as rows."""
        return np.array([*self.axes(t), self.position(t)])

    def point(self, u: float, v: float, depth: float, t: float = 0.0) -> Point:
        """What is seen `depth` ahead at `u`, `v`, which run from 0 to 1 across and down."""
        right, down = (u - 0.5) * self.aspect / self.focal, (v - 0.5) / self.focal
        x, y, z = (
            origin + depth * (right * a + down * b + c)
            for origin, a, b, c in zip(self.position(t), *self.axes(t), strict=True)
        )
        return x, y, z

    def on_plane(self, u: float, v: float, height: float, t: float = 0.0) -> Point:
        """What is seen at `u`, `v` and lies `height` above the ground, or far away."""
        drop = self.height - self.point(u, v, 1.0, t)[1]
        return self.point(u, v, (self.height - height) / max(drop, 0.08), t)

    def locate(self, point: Point) -> Point:
        """The `u`, `v` and `depth` of a point at time zero."""
        x, y, z = point[0], point[1] - self.height, point[2]
        right, down, depth = (a * x + b * y + c * z for a, b, c in self.axes(0))
        zoom = self.focal / max(depth, 0.01)
        return 0.5 + right * zoom / self.aspect, 0.5 + down * zoom, depth


@dataclass(frozen=True, kw_only=True)
class Mount:
    """A camera's height in metres and its degrees below level, where they are not the scene's."""

    height_m: float | None = None
    pitch_degrees: float | None = None

    def __post_init__(self) -> None:
        if not (self.height_m is None or 0.2 <= self.height_m <= 30):
            raise InputError(f"--camera-height takes 0.2 to 30 metres, not {self.height_m}.")
        if not (self.pitch_degrees is None or 0 <= self.pitch_degrees <= 90):
            raise InputError(
                "--camera-pitch takes 0 degrees for level to 90 for straight down, "
                f"not {self.pitch_degrees}."
            )

    def apply(self, camera: Camera) -> Camera:
        """A camera that is only told to look down is also raised above people's heads."""
        if self.pitch_degrees is not None:
            camera = replace(camera, pitch=math.radians(self.pitch_degrees))
            camera = replace(camera, height=max(camera.height, 3.0 * camera.looks_down))
        return camera if self.height_m is None else replace(camera, height=self.height_m)


def hand_swings(rng: Rng, rate: float) -> tuple[Swing, ...]:
    """A slow pan under the shake of a hand, at about `rate` radians a second."""
    return (
        Swing(0, rate * rng.log_uniform(0.3, 1.6), rng.uniform(0.1, 0.3), rng.angle()),
        Swing(0, rate * rng.log_uniform(0.1, 0.7), rng.uniform(0.8, 2.5), rng.angle()),
        Swing(1, rate * rng.log_uniform(0.15, 1.3), rng.uniform(1.2, 3.5), rng.angle()),
        Swing(2, rate * rng.log_uniform(0.1, 1.0), rng.uniform(0.7, 2.0), rng.angle()),
    )
