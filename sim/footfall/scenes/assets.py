"""What scenes are made from: textures, gaits and real events, procedural or read from folders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.errors import InputError
from footfall.scenes.materials.backgrounds import Background, read_backgrounds
from footfall.scenes.materials.gaits import JOINTS, PHASES, Gait, procedural_gaits
from footfall.scenes.materials.mocap import read_gait
from footfall.scenes.materials.photos import Photo, Placement, read_coco, read_panorama
from footfall.scenes.materials.textures import procedural_textures
from footfall.scenes.noise import Packed
from footfall.scenes.rng import Rng
from footfall.system.output import whole_file

FORMAT_VERSION = 2
"""Version 1 lacks the fields that have a default."""

_PLACEMENT_COLUMNS = 1 + len(Placement._fields)


@dataclass(frozen=True, eq=False)
class Assets:
    """Textures packed end to end, and gaits, each tagged with the group that it belongs to."""

    texels: NDArray[np.uint8]
    layout: NDArray[np.int64]
    """For each texture its offset in `texels`, its width and its height."""
    aspects: NDArray[np.float64]
    texture_groups: NDArray[np.str_]
    poses: NDArray[np.float32]
    paces: NDArray[np.float64]
    """For each gait its metres and its cycles a second."""
    gait_groups: NDArray[np.str_]
    placements: NDArray[np.float64] = field(
        default_factory=lambda: np.empty((0, _PLACEMENT_COLUMNS))
    )
    """For each person in a photograph: that photograph's texture, and their `Placement`."""
    held_back: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """The textures that training leaves for validation."""
    background_events: Packed = field(default_factory=lambda: np.empty(0, np.int64))
    background_layout: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """For each background the end of its events, and its sensor's width and height."""

    @classmethod
    @cache
    def procedural(cls) -> Self:
        """A small set that needs no files. It is the same every time."""
        rng = Rng(0)
        plain = Photo(list(procedural_textures(rng, 6)), [], False)
        return cls._pack([plain], procedural_gaits(rng, 96), [])

    @classmethod
    def from_folders(cls, folders: Iterable[Path]) -> Self:
        """A large procedural set, and whatever is found anywhere under `folders`.

        That is `*.amc` motion capture beside its `*.asf` skeleton, `*.hdr` panoramas, COCO
        `instances*.json` files beside their `images` folder, and recordings without people.
        """
        photos: list[Photo] = []
        gaits: list[Gait] = []
        backgrounds: list[Background] = []
        for folder in folders:
            before = len(photos) + len(gaits) + len(backgrounds)
            photos += (Photo([read_panorama(p)], [], False) for p in sorted(folder.rglob("*.hdr")))
            for instances in sorted(folder.rglob("instances*.json")):
                photos += read_coco(instances)
            for skeleton in sorted(folder.rglob("*.asf")):
                clips = sorted(skeleton.parent.glob(f"{skeleton.stem}*.amc"))
                gaits += filter(None, (read_gait(skeleton, clip) for clip in clips))
            backgrounds += read_backgrounds(folder)
            if len(photos) + len(gaits) + len(backgrounds) == before:
                raise InputError(
                    f"{folder}: no scene material here. Give a folder with *.asf and *.amc walks, "
                    "*.hdr panoramas, a COCO instances.json, or recordings with an empty "
                    "NAME_bbox.npy."
                )
        rng = Rng(1)
        photos.append(Photo(list(procedural_textures(rng, 24)), [], False))
        return cls._pack(photos, procedural_gaits(rng, 320) + gaits, backgrounds)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        try:
            with np.load(path) as saved:
                if saved["version"] not in (1, FORMAT_VERSION):
                    raise ValueError(f"version {saved['version']}")
                assets = cls(**{name: saved[name] for name in saved if name != "version"})
            assets._check()
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path}: not scene assets of format 1 to {FORMAT_VERSION} ({error}). "
                "Pack them again from their folders."
            ) from error
        return assets

    def save(self, path: Path) -> None:
        """Write one compressed `.npz`, which loads without the folders or a video library."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, version=FORMAT_VERSION, **arrays)

    def split(self) -> tuple[Self, Self]:
        """These assets for training and for validation, which share no photograph."""
        held = np.zeros(len(self.layout), np.bool_)
        held[self.held_back] = True
        groups = self.texture_groups
        pickable = groups != "smaller"
        photographic = np.isin(groups, groups[held])
        return (
            replace(self, texture_groups=np.where(pickable & held, "", groups)),
            replace(self, texture_groups=np.where(pickable & photographic & ~held, "", groups)),
        )

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The numbers of the textures, or of the gaits, in each group that has any."""
        groups: dict[str, list[int]] = {}
        for names in (self.texture_groups, self.gait_groups):
            for number, name in enumerate(names.tolist()):
                groups.setdefault(name, []).append(number)
        return groups

    @cached_property
    def backgrounds(self) -> list[Background]:
        parts = np.split(self.background_events, self.background_layout[:, 0])
        sizes = self.background_layout[:, 1:].tolist()
        return [Background(part, Size(*size)) for part, size in zip(parts, sizes, strict=False)]

    def pick(self, rng: Rng, *groups: str) -> int:
        """A member of one of those `groups` that these assets have."""
        return rng.choice(self.groups[rng.choice([name for name in groups if name in self.groups])])

    def people_in(self, photo: int) -> list[Placement]:
        """The people of the photograph with this texture, each with their texture's own number."""
        rows = self.placements[self.placements[:, 0] == photo, 1:].tolist()
        return [
            Placement(photo + int(texture), left, top, wide, tall, level, bool(cut), bool(ignored))
            for texture, left, top, wide, tall, level, cut, ignored in rows
        ]

    def at_height(self, texture: int, pixels: float, *, outlined: bool = True) -> int:
        """The copy of a cut-out that suits a drawing so many pixels tall."""
        smaller = texture + 1 + outlined
        while self.layout[texture, 2] > 2.2 * pixels and smaller < len(self.layout):
            if self.texture_groups[smaller] != "smaller":
                break
            texture, smaller = smaller, smaller + 1
        return texture

    def _check(self) -> None:
        # The renderer indexes these without bounds checks.
        offset, width, height = self.layout.T
        last_textures = self.placements[:, 0] + self.placements[:, 1] + 1
        sizes = self.background_layout[:, 1:]
        if (
            (self.layout < (0, 1, 1)).any()
            or (offset + width * height > len(self.texels)).any()
            or self.poses.shape != (len(self.gait_groups), PHASES, JOINTS, 3)
            or not np.isfinite(self.poses).all()
            or len(self.layout) != len(self.texture_groups)
            or not ((self.placements[:, :2] >= 0).all() and (last_textures < len(offset)).all())
            or not ((sizes > 0) & (sizes <= MAX_SIDE)).all()
            or not all(len(background.packed) for background in self.backgrounds)
        ):
            raise ValueError("its arrays disagree")

    @classmethod
    def _pack(
        cls, photos: Sequence[Photo], gaits: Sequence[Gait], backgrounds: Sequence[Background]
    ) -> Self:
        textures = [texture for photo in photos for texture in photo.textures]
        heights, widths = np.array([texture.texels.shape for texture in textures]).T
        counts = [len(photo.textures) for photo in photos]
        placements = [
            (first, *person)
            for first, photo in zip(np.cumsum([0, *counts]), photos, strict=False)
            for person in photo.people
        ]
        ends = np.cumsum([len(background.packed) for background in backgrounds])
        layout = [(end, *each.size) for end, each in zip(ends, backgrounds, strict=True)]
        return cls(
            np.concatenate([texture.texels.ravel() for texture in textures]),
            np.stack([np.cumsum(widths * heights) - widths * heights, widths, heights], axis=1),
            np.array([texture.aspect for texture in textures]),
            np.array([texture.group for texture in textures]),
            np.array([gait.poses for gait in gaits], np.float32),
            np.array([(gait.speed, gait.cycles_per_s) for gait in gaits]),
            np.array([gait.kind for gait in gaits]),
            np.array(placements, np.float64).reshape(-1, _PLACEMENT_COLUMNS),
            np.flatnonzero(np.repeat([photo.held_back for photo in photos], counts)),
            np.concatenate([np.empty(0, np.int64), *(each.packed for each in backgrounds)]),
            np.array(layout, np.int64).reshape(-1, 3),
        )
