"""A video's picture: the events enlarged, under the boxes, the lines and their counts."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from footfall.events.arrays import Size
from footfall.events.labels.bodies import BONES
from footfall.report.pictures import SHADES, Picture
from footfall.vision.results import Body, Point, Result

_PAPER, _WHITE, _LILAC = (16, 20, 28), (235, 238, 242), (217, 160, 255)
_OFF, _ON = (64, 140, 255), (240, 244, 250)
_BOXES = [(70, 230, 130), (255, 190, 60), (255, 110, 150), (90, 220, 240), (230, 240, 90)]
_FADE = np.linspace(0.4, 1, SHADES)[:, None]
_EVENTS = [_FADE * colour + (1 - _FADE) * _PAPER for colour in (_OFF, _ON)]

INK, LINE, FIRST_BOX = range(2 * SHADES + 1, 2 * SHADES + 4)
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[: FIRST_BOX + len(_BOXES)] = np.vstack([_PAPER, *_EVENTS, _WHITE, _LILAC, *_BOXES])

_TAG_HEIGHT = 18
_ARROW = 26


def canvas_for(sensor: Size) -> Size:
    """The sensor's size, enlarged by a whole factor if small. Video codecs want even sides."""
    factor = max(720 // max(sensor), 1)
    return Size(*(side * factor + side * factor % 2 for side in sensor))


def overlaid(
    picture: Picture, result: Result, canvas: Size, lines: Sequence[tuple[str, Sequence[float]]]
) -> Picture:
    """Indices into `PALETTE`. `lines` are named, in the order of the result's `crossings`."""
    height, width = picture.shape
    scale = min(canvas.width / width, canvas.height / height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    page = Image.fromarray(picture).resize(size, Image.Resampling.NEAREST)
    page = page if size == canvas else page.crop((0, 0, *canvas))
    draw, tags = ImageDraw.Draw(page), []
    for (name, ends), (forward, backward) in zip(lines, result.crossings, strict=False):
        x, y = _draw_line(draw, *(scale * end for end in ends))
        tags.append((f"{name}: {forward} forward, {backward} back", x + 6, y, LINE))
    for box in result.boxes or ():
        x, y, colour = box.x * scale, box.y * scale, FIRST_BOX + (box.track_id or 0) % len(_BOXES)
        draw.rectangle([x, y, x + box.w * scale, y + box.h * scale], outline=colour, width=2)
        words = [
            box.class_name,
            box.track_id is not None and f"#{box.track_id}",
            f"{box.score:.2f}",
        ]
        if box.body:
            for stroke in strokes(box.body):
                draw.line([(scale * u, scale * v) for u, v in stroke], fill=colour, width=2)
            words += [f"{box.body.distance_m:.1f} m", box.body.fall and "fall"]
        tags.append((" ".join(filter(None, words)), x, y - _TAG_HEIGHT, colour))  # type: ignore[arg-type]
    if result.anomaly and result.anomaly.score > 1:
        for x, y, w, h, _ in np.multiply(result.anomaly.cuboids, scale).tolist():
            draw.rectangle([x, y, x + w, y + h], outline=LINE, width=2)
        tags.append((f"unusual {result.anomaly.score:.1f}", canvas.width, 0, LINE))
    if result.person:
        tags.append((f"person {result.score:.2f}", 0, 0, FIRST_BOX))
    tags.append((f"{result.source}  {result.t_end_us / 1e6:.2f} s", 0, canvas.height, 0))
    pixels = np.array(page)
    _place_tags(pixels, tags)
    return pixels


def strokes(body: Body) -> list[Sequence[Point]]:
    """The lines that draw a body: its outline, and a stick figure."""
    bones = [[body.keypoints[end] for end in bone] for bone in BONES]
    return [body.outline + body.outline[:1], *bones]


def _draw_line(draw: ImageDraw.ImageDraw, x1: float, y1: float, x2: float, y2: float) -> Any:
    """With an arrow that points forward. Returns its upper end."""
    length = math.hypot(x2 - x1, y2 - y1)
    forward, middle = complex(y2 - y1, x1 - x2) / length, complex(x1 + x2, y1 + y2) / 2
    tail, tip, left, right = (
        ((at := middle + forward * _ARROW * offset).real, at.imag)
        for offset in (0, 1, 0.6 + 0.3j, 0.6 - 0.3j)
    )
    for points in ([(x1, y1), (x2, y2)], [tail, tip], [left, tip, right]):
        draw.line(points, fill=LINE, width=3)
    return min((x1, y1), (x2, y2), key=lambda end: end[::-1])


def _place_tags(pixels: Picture, tags: list[tuple[str, float, float, int]]) -> None:
    """Each stays inside the picture, and moves down past any that it would cover."""
    height, width = pixels.shape
    placed: list[tuple[int, int, int]] = []
    for text, wanted_x, wanted_y, colour in tags:
        mask = np.hstack([_glyph(letter) for letter in f" {text} "])[:height, :width]
        x = max(min(int(wanted_x), width - mask.shape[1]), 0)
        y, right = max(int(wanted_y), 0), x + mask.shape[1]
        for top, other_x, other_right in sorted(placed):
            if abs(y - top) < _TAG_HEIGHT and x < other_right and other_x < right:
                y = top + _TAG_HEIGHT
        y = min(y, height - len(mask))
        placed.append((y, x, right))
        pixels[y : y + len(mask), x:right] = np.where(mask, 0 if colour else INK, colour)


@lru_cache(maxsize=512)
def _glyph(letter: str) -> Any:
    """Setting a whole text anew for each picture would cost more than all the rest."""
    image = Image.new(
        "1", (max(round(_font().getlength(letter, "1")), 1 if letter.strip() else 6), _TAG_HEIGHT)
    )
    ImageDraw.Draw(image).text((0, 0), letter, fill=1, font=_font())
    return np.asarray(image)


@cache
def _font() -> Any:
    return ImageFont.load_default(14)
