"""Photographs hung before a camera. Each person is lifted out, and moves on their own."""

import math

from footfall.scenes.materials.photos import Placement
from footfall.scenes.rendering.stage import (
    BACKDROP,
    NONE,
    SOLID,
    USUAL_ROWS,
    Actor,
    Stage,
    board,
)
from footfall.scenes.world import people

_WALL_M = 40.0
"""How far away the photographs hang, under a focal length of one frame height."""


def add_photos(stage: Stage, *, peopled: bool, strolling: bool) -> None:
    """Fill the view of a level camera with one row of photographs, or with two smaller ones.

    Without `strolling`, the people stay in their places.
    """
    rng, aspect = stage.rng, stage.camera.aspect
    rows = rng.choice([1, 1, 2])
    height = rng.log_uniform(1.0, 1.6) if rows == 1 else rng.uniform(0.53, 0.8)
    top = -0.52 - rng.random() * (rows * height - 1.04) * 0.7
    for row in range(rows):
        left = -aspect / 2 - 0.05 - rng.uniform(0, 0.15)
        while left < aspect / 2 + 0.05:
            photo = stage.assets.pick(rng, *["peopled photo"] * 5 * peopled, "photo")
            width = height * float(stage.assets.aspects[photo]) * rng.log_uniform(0.88, 1.14)
            hang(stage, photo, (left, top + row * height, width, height), strolling=strolling)
            left += width * 0.995


def hang(stage: Stage, photo: int, frame: tuple[float, ...], *, strolling: bool) -> None:
    """`frame` is the left, top, width and height, in frame heights from the middle of the view."""
    rng, (left, top, width, height) = stage.rng, frame
    gain, mirror = rng.uniform(0.55, 1.2), rng.sign()
    level = rng.gauss(0, 0.15)
    finish = stage.stretched(photo, width, height, level, gain)
    wall = _facing(stage, left + width / 2, top + height / 2, _WALL_M)
    stage.add(wall._replace(layer=BACKDROP), [board(finish, (0, 0, 0), width * mirror, height)])
    for person in stage.assets.people_in(photo):
        x = left + width * (0.5 + mirror * (person.left + person.width / 2 - 0.5))
        y = top + height * (person.top + person.height / 2)
        wide, tall = width * person.width, height * person.height
        # Someone with no outline takes their surroundings along, so they stay on the wall.
        distance = min(people.HEIGHT_M / tall, 0.9 * _WALL_M) if person.outlined else 0.99 * _WALL_M
        copy = stage.assets.at_height(person.texture, tall * USUAL_ROWS, outlined=person.outlined)
        finish = stage.stretched(copy, wide, tall, level + gain * person.level, gain)
        finish = finish._replace(warp=rng.log_uniform(0.2, 1.3) * (not person.ignored))
        outline = person.texture + 1 if person.outlined else NONE
        actor = _alive(stage, _facing(stage, x, y, distance), person, strolling)
        stage.add(actor, [board(finish, (0, 0, 0), wide * mirror, tall, outline)])


def _facing(stage: Stage, x: float, y: float, distance: float) -> Actor:
    """An actor whose unit of length is a frame height, with its origin here in the view."""
    camera = stage.camera
    return Actor(
        x * distance, camera.height - y * distance, distance * camera.focal, scale=distance
    )


def _alive(stage: Stage, actor: Actor, person: Placement, strolling: bool) -> Actor:
    rng = stage.rng
    actor = actor._replace(
        layer=SOLID,
        track=stage.new_track(),
        ignored=int(person.ignored),
        phase=rng.random(),
        cycles_per_s=rng.log_uniform(0.35, 1.1),
    )
    if not (person.outlined and strolling and rng.bernoulli(0.8)):
        return actor
    speed, heading = rng.log_uniform(0.08, 1.6), rng.angle()
    return actor._replace(drift_x=speed * math.sin(heading), drift_z=speed * math.cos(heading))
