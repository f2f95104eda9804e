"""What scenes are made from: textures and gaits, procedural or read from folders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.scenes.gaits import JOINTS, PHASES, Gait, procedural_gaits
from footfall.scenes.rng import Rng
from footfall.scenes.textures import Texture, procedural_textures
from footfall.system.output import whole_file

FORMAT_VERSION = 1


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

    @classmethod
    @cache
    def procedural(cls) -> Self:
        """A small set that needs no files. It is the same every time."""
        rng = Rng(0)
        return cls._pack(list(procedural_textures(rng, 6)), procedural_gaits(rng, 96))

    @classmethod
    def from_folders(cls, folders: Iterable[Path]) -> Self:
        """A large procedural set, and whatever is found anywhere under `folders`.

        That is `*.amc` motion capture beside its `*.asf` skeleton, `*.hdr` panoramas, and COCO
        `instances*.json` files beside their `images` folder.
        """
        from footfall.scenes.mocap import read_gait
        from footfall.scenes.photos import read_coco, read_panorama

        textures: list[Texture] = []
        gaits: list[Gait] = []
        for folder in folders:
            before = len(textures) + len(gaits)
            textures += map(read_panorama, sorted(folder.rglob("*.hdr")))
            for instances in sorted(folder.rglob("instances*.json")):
                textures += read_coco(instances)
            for skeleton in sorted(folder.rglob("*.asf")):
                clips = sorted(skeleton.parent.glob(f"{skeleton.stem}*.amc"))
                gaits += filter(None, (read_gait(skeleton, clip) for clip in clips))
            if len(textures) + len(gaits) == before:
                raise InputError(
                    f"{folder}: no scene material here. Give a folder with *.asf and *.amc walks, "
                    "*.hdr panoramas or a COCO instances.json."
                )
        rng = Rng(1)
        textures += procedural_textures(rng, 24)
        return cls._pack(textures, procedural_gaits(rng, 320) + gaits)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        try:
            with np.load(path) as saved:
                if saved["version"] != FORMAT_VERSION:
                    raise ValueError(f"version {saved['version']}")
                assets = cls(*(saved[field.name] for field in fields(cls)))
            assets._check()
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path}: not scene assets of format {FORMAT_VERSION} ({error}). "
                "Pack them again from their folders."
            ) from error
        return assets

    def save(self, path: Path) -> None:
        """Write one compressed `.npz`, which loads without the folders or a video library."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, version=FORMAT_VERSION, **arrays)

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The numbers of the textures, or of the gaits, in each group that has any."""
        groups: dict[str, list[int]] = {}
        for names in (self.texture_groups, self.gait_groups):
            for number, name in enumerate(names.tolist()):
                groups.setdefault(name, []).append(number)
        return groups

    def pick(self, rng: Rng, *groups: str) -> int:
        """A member of one of those `groups` that these assets have."""
        return rng.choice(self.groups[rng.choice([name for name in groups if name in self.groups])])

    def _check(self) -> None:
        # The renderer indexes these without bounds checks.
        offset, width, height = self.layout.T
        if (
            (self.layout < (0, 1, 1)).any()
            or (offset + width * height > len(self.texels)).any()
            or self.poses.shape != (len(self.gait_groups), PHASES, JOINTS, 3)
            or not np.isfinite(self.poses).all()
            or len(self.layout) != len(self.texture_groups)
        ):
            raise ValueError("its arrays disagree")

    @classmethod
    def _pack(cls, textures: Sequence[Texture], gaits: Sequence[Gait]) -> Self:
        heights, widths = np.array([texture.texels.shape for texture in textures]).T
        return cls(
            np.concatenate([texture.texels.ravel() for texture in textures]),
            np.stack([np.cumsum(widths * heights) - widths * heights, widths, heights], axis=1),
            np.array([texture.aspect for texture in textures]),
            np.array([texture.group for texture in textures]),
            np.array([gait.poses for gait in gaits], np.float32),
            np.array([(gait.speed, gait.cycles_per_s) for gait in gaits]),
            np.array([gait.kind for gait in gaits]),
        )
