"""Cadence on motion capture: `python -m benchmarks.cadence FOLDER [MODEL]`.

FOLDER holds ASF/AMC walks. Training takes the middle stride of a clip, so this takes the first of
each clip that has several. Without a model, it goes by the simulator's own keypoints.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bodies import NOISES, SMALL, USUAL, WINDOW_US, true_tracks
from footfall import api
from footfall.events.arrays import Events
from footfall.scenes.assets import Assets
from footfall.scenes.filming import Filming
from footfall.scenes.materials.gaits import Gait
from footfall.scenes.materials.mocap import read_strides
from footfall.scenes.rendering.camera import Camera
from footfall.scenes.rendering.stage import Actor, Stage
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import people, places
from footfall.spec.view import View
from footfall.vision.bodies.kinematics import Kinematics

SECONDS = 3.2


def first_strides(folder: Path) -> list[Gait]:
    clips = (
        read_strides(skeleton, clip)
        for skeleton in sorted(folder.rglob("*.asf"))
        for clip in sorted(skeleton.parent.glob(f"{skeleton.stem}*.amc"))
    )
    return [strides[0] for strides in clips if len(strides) > 1]


def walking(gait: Gait, number: int) -> Stage:
    """Someone who passes a place 7 m away, seen from one of eight sides."""
    assets = Assets.procedural()
    assets = replace(assets, poses=np.concatenate([assets.poses, [gait.poses]], dtype=np.float32))
    camera = Camera(aspect=4 / 3, focal=1.3, height=1.7, pitch=0.05)
    stage = Stage(Rng(number), assets, camera, contrast=0.85)
    places.street(stage, kerb=24, heading=math.pi / 2)
    actor = Actor(0, 0, 7, number * math.pi / 4, speed=gait.speed, start=SECONDS / 2, track=1)
    actor = actor._replace(gait=len(assets.poses) - 1, cycles_per_s=gait.cycles_per_s)
    stage.add(actor, people.dress(stage))
    return stage


def events_of(stage: Stage) -> Iterator[Events]:
    filming = Filming(stage, Pixels(mismatch=0.15), USUAL, resolution=USUAL)
    return (filming.take(WINDOW_US, 10).events for _ in range(round(SECONDS * 1e6 / WINDOW_US)))


def cadence_errors(
    gaits: Sequence[Gait], model: str | None = None, noise: float = 0.0
) -> list[float]:
    """Of the median cadence that is given during each walk. Where there is none it is 1."""
    errors = []
    for number, gait in enumerate(gaits):
        stage = walking(gait, number)
        if model:
            given = {"options": api.Options(size=USUAL), "stages": api.Stages(kinematics=True)}
            windows = [each.boxes for each in api.detect(events_of(stage), model=model, **given)]
        else:
            motion = Kinematics(View.of(SMALL))
            windows = [motion.feed(*each) for each in true_tracks(stage, SMALL, SECONDS, noise)]
        found = (box.body.steps_per_minute for boxes in windows for box in boxes if box.body)
        median = np.median(list(filter(None, found)) or 0)
        errors.append(abs(median / (120 * gait.cycles_per_s) - 1))
    return errors


def main(folder: str, model: str | None = None) -> None:
    gaits = first_strides(Path(folder))
    for noise in (0.0,) if model else NOISES:
        errors = np.array(cadence_errors(gaits, model, noise))
        print(
            f"{model or f'true keypoints, noise of {noise}'}: {np.sum(errors <= 0.1)} of "
            f"{len(errors)} walks within 10%, {np.sum(errors == 1)} with no cadence, "
            f"median error {np.median(errors):.1%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:3])
