"""Walking gaits from motion capture in the ASF/AMC format, with the CMU skeleton's bone names."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from footfall.events.errors import InputError
from footfall.scenes.materials import gaits
from footfall.scenes.materials.gaits import ANKLE, HEAD, PELVIS, PHASES, RIGHT, TOE, Gait

FRAMES_PER_S = 120

_SIDE = ["clavicle", "humerus", "wrist", "hipjoint", "femur", "tibia", "toes"]
_ENDS = ["root", "upperback", "lowerneck", "head"] + [s + bone for s in "lr" for bone in _SIDE]
"""The bone that ends at each joint of a gait."""


class _Bone(NamedTuple):
    parent: str
    vector: NDArray[np.float64]
    axis: Rotation
    freedoms: list[str]


def read_gait(skeleton: Path, motion: Path) -> Gait | None:
    """The middle one of the clip's strides. None if it holds no steady stride."""
    strides = read_strides(skeleton, motion)
    return strides[len(strides) // 2] if strides else None


def read_strides(skeleton: Path, motion: Path) -> list[Gait]:
    """Each steady stride of the clip, made to loop on the spot."""
    try:
        joints = _joints(_read_skeleton(skeleton), _read_motion(motion))
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(
            f"{motion}: not motion capture for the CMU skeleton in {skeleton.name} ({error!r}). "
            "Take it out of the assets folder."
        ) from error
    travel = np.gradient(joints[:, PELVIS], axis=0) * (1, 0, 1)
    lead = ((joints[:, ANKLE] - joints[:, ANKLE + RIGHT]) * travel).sum(axis=1)
    passes = np.flatnonzero((lead[:-1] < 0) & (lead[1:] >= 0))
    return [
        _stride(joints, first, last)
        for first, last in pairwise(passes.tolist())
        if 0.55 < (last - first) / FRAMES_PER_S < 2
    ]


def _read_skeleton(path: Path) -> dict[str, _Bone]:
    """The bones, each after its parent."""
    bone_data, hierarchy = path.read_text("utf-8").split(":bonedata")[1].split(":hierarchy")
    described = {}
    for block in bone_data.split("begin")[1:]:
        fields = {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        described[fields["name"][0]] = fields
    bones = {}
    for parent, *children in filter(None, map(str.split, hierarchy.splitlines())):
        for name in children:
            fields = described[name]
            vector = np.array(fields["direction"], float) * float(fields["length"][0])
            axis = Rotation.from_euler("xyz", np.array(fields["axis"][:3], float), degrees=True)
            bones[name] = _Bone(parent, vector, axis, fields.get("dof", []))
    return bones


def _read_motion(path: Path) -> dict[str, NDArray[np.float64]]:
    rows: dict[str, list[list[str]]] = {}
    for words in map(str.split, path.read_text("utf-8").splitlines()):
        if len(words) > 1 and words[0][0] not in "#:":
            rows.setdefault(words[0], []).append(words[1:])
    return {name: np.array(values, float) for name, values in rows.items()}


def _joints(bones: dict[str, _Bone], motion: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    ends = {"root": motion["root"][:, :3]}
    turns = {"root": Rotation.from_euler("xyz", motion["root"][:, 3:], degrees=True)}
    for name, bone in bones.items():
        angles = np.zeros_like(ends["root"])
        for column, freedom in enumerate(bone.freedoms):
            angles[:, "xyz".index(freedom[-1])] = motion[name][:, column]
        local = bone.axis * Rotation.from_euler("xyz", angles, degrees=True) * bone.axis.inv()
        turns[name] = turns[bone.parent] * local
        ends[name] = ends[bone.parent] + turns[name].apply(bone.vector)
    # The head bone runs from the base of the skull to near the crown.
    ends["head"] = 0.6 * ends["head"] + 0.4 * ends["upperneck"]
    return np.stack([ends[name] for name in _ENDS], axis=1)


def _stride(joints: NDArray[np.float64], first: int, last: int) -> Gait:
    seconds = (last - first) / FRAMES_PER_S
    cycle = joints[np.linspace(first, last, PHASES + 1).round().astype(int)]
    step = cycle[-1, PELVIS] - cycle[0, PELVIS]
    # Taking out each joint's drift both removes the travel and closes the loop.
    cycle = (cycle - np.linspace(0, 1, PHASES + 1)[:, None, None] * (cycle[-1] - cycle[0]))[:-1]
    centre = cycle[:, PELVIS].mean(axis=0)
    centre[1] = cycle[:, [TOE, TOE + RIGHT], 1].min()
    cycle = (cycle - centre) @ Rotation.from_euler("y", np.arctan2(step[0], step[2])).as_matrix()
    scale = (gaits.HEAD_HEIGHT_M - 0.05) / cycle[:, HEAD, 1].mean()
    speed = float(np.hypot(step[0], step[2]) * scale / seconds)
    return Gait("walk", cycle * scale + (0, 0.03, 0), speed, 1 / seconds)
