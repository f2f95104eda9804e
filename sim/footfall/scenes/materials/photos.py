"""Textures from pictures: HDR panoramas, and photographs labelled in COCO's format."""

import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from footfall.events.errors import InputError
from footfall.scenes.materials.brightness import log_brightness
from footfall.scenes.materials.textures import Picture, Texture, outline, surface

MARGIN = (0.2, 0.04)
"""The room around a cut-out's outline for its limbs to swing, as shares of its width and height."""

HELD_BACK_ONE_IN = 12
"""One photograph in so many is kept for validation, by a checksum of its name."""

_LEAST_AREA = 1200
_LEAST_OUTLINED_HEIGHT = 40
_LEAST_KEYPOINTS = 12
_SMALLEST_COPY = 32


class Placement(NamedTuple):
    """Where a person belongs in their photograph, in shares of its sides.

    `texture` counts from the photograph's own. It has an outline after it if `outlined`.
    """

    texture: int
    left: float
    top: float
    width: float
    height: float
    level: float
    """The mean log brightness, less the photograph's."""
    outlined: bool
    ignored: bool


class Photo(NamedTuple):
    """A photograph's texture, followed by those of its cut-outs."""

    textures: list[Texture]
    people: list[Placement]
    held_back: bool


def read_panorama(path: Path) -> Texture:
    """The band around the horizon of an equirectangular Radiance `.hdr` file."""
    import av

    try:
        # Straight to the decoder: the demuxer splits a file that repeats its first line.
        frames = av.CodecContext.create("hdr", "r").decode(av.Packet(path.read_bytes()))
        light = frames[0].to_ndarray(format="gbrpf32le").mean(axis=2)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(
            f"{path}: not a Radiance HDR picture. Take it out of the assets folder."
        ) from error
    band = light[len(light) // 4 : -len(light) // 4]
    return surface("panorama", _resized(np.log(band + 0.02 * np.median(band) + 1e-9), (1024, 256)))


def read_coco(path: Path) -> Iterator[Photo]:
    """The photographs in the folder `images` beside this file, with their people and things."""
    try:
        coco = json.loads(path.read_bytes())
        person = {kind["id"] for kind in coco["categories"] if kind["name"].lower() == "person"}
        by_photo: dict[int, list[dict[str, Any]]] = {}
        for annotation in coco["annotations"]:
            by_photo.setdefault(annotation["image_id"], []).append(annotation)
        for photo in coco["images"]:
            with Image.open(path.parent / "images" / photo["file_name"]) as image:
                picture = log_brightness(np.asarray(image.convert("L")))
            annotations = by_photo.get(photo["id"], [])
            people = [each for each in annotations if each["category_id"] in person]
            things = [each for each in annotations if each["category_id"] not in person]
            held_back = zlib.crc32(Path(photo["file_name"]).name.encode()) % HELD_BACK_ONE_IN == 0
            yield Photo(*_take_apart(picture, people, things), held_back)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise InputError(
            f"{path}: not COCO instances with their photos in images/ ({error!r}). "
            "Take it out of the assets folder."
        ) from error


def _take_apart(
    picture: Picture, people: list[dict[str, Any]], things: list[dict[str, Any]]
) -> tuple[list[Texture], list[Placement]]:
    height, width = picture.shape
    masks = [_mask(person, picture.shape) for person in people]
    lifted = [mask for mask in masks if mask is not None]
    behind = _inpainted(picture, np.any(lifted, axis=0)) if lifted else picture
    group = "peopled photo" if people else "photo"
    textures = [surface(group, _resized(behind, _sides(picture, 512, 256)), width / height)]
    placements = []
    for person, mask in zip(people, masks, strict=True):
        if mask is None:
            left, top, wide, tall = (round(value) for value in person["bbox"])
            if min(wide, tall) < 2:
                continue
            region, group = (left, top, wide, tall), "boxed person"
        else:
            region = _with_margin(mask)
            group = "person" if _stands_alone(person, mask) else "part of a person"
        crop = _crop(behind if mask is None else picture, region)
        u, v, across, down = np.divide(region, (width, height, width, height)).tolist()
        level = float(crop.mean() - behind.mean())
        placements.append(
            Placement(
                len(textures), u, v, across, down, level, mask is not None, _is_ignored(person)
            )
        )
        textures += _cut_out(group, crop, None if mask is None else _crop(mask, region))
    outlines = [_mask(thing, picture.shape) for thing in things]
    for mask in outlines if things or people else _blotches(picture):
        if mask is not None and mask.sum() >= _LEAST_AREA:
            region = _with_margin(mask)
            textures += _cut_out("object", _crop(picture, region), _crop(mask, region))
    return textures, placements


def _blotches(picture: Picture) -> list[NDArray[np.bool_] | None]:
    """The largest dark and light patch that the frame hardly cuts: things that nobody outlined."""
    smooth, found = ndimage.gaussian_filter(picture, 2), []
    low, high = np.quantile(smooth, [0.3, 0.7])
    for patches in (smooth < low, smooth > high):
        labels, _ = ndimage.label(ndimage.binary_opening(patches, iterations=2))
        areas = np.bincount(labels.ravel())
        edge = np.concatenate([labels[2], labels[-3], labels[:, 2], labels[:, -3]])
        areas[np.bincount(edge, minlength=len(areas)) > 0.3 * areas**0.5] = areas[0] = 0
        found.append(ndimage.binary_fill_holes(labels == areas.argmax()) if areas.any() else None)
    return found


def _is_ignored(annotation: dict[str, Any]) -> bool:
    """Crowds, those who sit or lie, and lone hands and the like, whose `torso` is false."""
    _, _, wide, tall = annotation["bbox"]
    return bool(annotation.get("iscrowd")) or not annotation.get("torso", True) or wide > 0.8 * tall


def _mask(annotation: dict[str, Any], shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """The outline, if it is given as polygons and is large enough to cut along."""
    polygons = annotation.get("segmentation")
    small = annotation["bbox"][3] < _LEAST_OUTLINED_HEIGHT
    if small or _is_ignored(annotation) or not isinstance(polygons, list):
        return None
    image = Image.new("1", (shape[1], shape[0]))
    for polygon in polygons:
        ImageDraw.Draw(image).polygon(polygon, 1)
    mask = np.asarray(image)
    return mask if mask.any() and not mask.all() else None


def _stands_alone(annotation: dict[str, Any], mask: NDArray[np.bool_]) -> bool:
    """Whether this is a whole, upright person. A fragment would mislead away from its photo."""
    _, _, wide, tall = annotation["bbox"]
    return (
        tall >= 1.7 * wide
        and len(annotation["segmentation"]) == 1
        and annotation.get("num_keypoints", _LEAST_KEYPOINTS) >= _LEAST_KEYPOINTS
        and not mask[-2:].any()
    )


def _with_margin(mask: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    rows, columns = ndimage.find_objects(mask.astype(np.uint8))[0]
    wide, tall = columns.stop - columns.start, rows.stop - rows.start
    across, down = math.ceil(wide * MARGIN[0]), math.ceil(tall * MARGIN[1])
    return columns.start - across, rows.start - down, wide + 2 * across, tall + 2 * down


def _crop(picture: NDArray[Any], region: tuple[int, int, int, int]) -> NDArray[Any]:
    """Beyond its edges a picture repeats them, and a mask is empty."""
    left, top, wide, tall = region
    rows, columns = np.arange(top, top + tall), np.arange(left, left + wide)
    inner_rows, inner_columns = rows.clip(0, len(picture) - 1), columns.clip(0, len(picture[0]) - 1)
    crop = picture[np.ix_(inner_rows, inner_columns)]
    if picture.dtype == np.bool_:
        crop &= np.outer(rows == inner_rows, columns == inner_columns)
    return crop


def _inpainted(picture: Picture, mask: NDArray[np.bool_]) -> Picture:
    """The picture with the masked part filled from around it, so that people can step aside."""
    hole = ndimage.binary_dilation(mask, iterations=2)
    nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
    return np.where(hole, ndimage.uniform_filter(picture[tuple(nearest)], 5), picture)


def _cut_out(group: str, crop: Picture, mask: NDArray[np.bool_] | None) -> list[Texture]:
    """The texture, its outline if any, and then ever smaller copies for drawing it far away."""
    wide, tall = _sides(crop, 128, 256)
    textures = [surface(group, _resized(crop, (wide, tall)), crop.shape[1] / crop.shape[0])]
    if mask is not None:
        textures.append(outline("cut", _resized(mask, (wide, tall)) > 0.5))
    while tall > _SMALLEST_COPY and wide > 4:
        wide, tall = wide // 2, tall // 2
        textures.append(surface("smaller", _resized(crop, (wide, tall))))
    return textures


def _sides(picture: Picture, widest: int, tallest: int) -> tuple[int, int]:
    """The powers of two that are nearest to the picture's width and height."""
    height, width = (1 << max(round(math.log2(side)), 2) for side in picture.shape)
    return min(width, widest), min(height, tallest)


def _resized(picture: NDArray[Any], size: tuple[int, int]) -> Picture:
    image = Image.fromarray(picture.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC))
