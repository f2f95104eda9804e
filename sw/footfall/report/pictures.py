"""Pictures of events with results drawn on them, in a small fixed palette."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from footfall.events.arrays import Events, Size
from footfall.spec.window import Window
from footfall.vision.results import Result

_PAPER, _INK = (16, 20, 28), (235, 238, 242)
_OFF, _ON = (64, 140, 255), (240, 244, 250)
_MARKS = [(70, 230, 130), (255, 190, 60), (255, 110, 150), (90, 220, 240), (200, 150, 255)]
_SHADES = 4

PALETTE = np.zeros((256, 3), np.uint8)
"""Paper, the shades of OFF, those of ON, ink, and the colours of boxes."""
_FADE = np.linspace(0.4, 1, _SHADES)[:, None]
PALETTE[: 2 * _SHADES + 2 + len(_MARKS)] = np.vstack(
    [_PAPER, *(_FADE * colour + (1 - _FADE) * _PAPER for colour in (_OFF, _ON)), _INK, *_MARKS]
)
_INK_INDEX = 2 * _SHADES + 1


def canvas_for(sensor: Size) -> Size:
    """The sensor's size, enlarged by a whole factor if small. Video codecs want even sides."""
    factor = max(720 // max(sensor), 1)
    return Size(*(side * factor + side * factor % 2 for side in sensor))


def events_picture(events: Events, sensor: Size) -> Image.Image:
    """Each pixel takes the colour of the polarity that fired more, and brightens with the count."""
    area = sensor.width * sensor.height
    places = events.p * np.int64(area) + events.y * np.int64(sensor.width) + events.x
    off, on = np.bincount(places, minlength=2 * area).reshape(2, sensor.height, sensor.width)
    return _shaded(off, on)


def frame_picture(window: Window) -> Image.Image:
    """A frame's first and last channels, turned back and laid over its region of the sensor."""
    view, off, on = window.view, window.frame[0], window.frame[-1]
    planes = np.stack([off.T, on.T] if view.transpose else [off, on]).astype(np.int64)
    planes = planes[:, :: -1 if view.mirror_y else 1, :: -1 if view.mirror_x else 1]
    picture = Image.new("P", view.sensor)
    picture.paste(_shaded(*planes).resize(view.roi[2:], Image.Resampling.NEAREST), view.roi[:2])
    return picture


def with_result(picture: Image.Image, result: Result, canvas: Size, caption: str) -> Image.Image:
    """The picture scaled to the canvas, with the boxes or the decision and a caption."""
    scale = min(canvas.width / picture.width, canvas.height / picture.height)
    size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    page = Image.new("P", canvas)
    page.paste(picture.resize(size, Image.Resampling.NEAREST))
    page.putpalette(PALETTE.tobytes())
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(14)

    def label(x: float, y: float, text: str, colour: int) -> None:
        corner = x, max(y, 0)
        draw.rectangle([*corner, x + font.getlength(text) + 7, corner[1] + 17], fill=colour)
        draw.text((x + 4, corner[1]), text, fill=0, font=font)

    for x, y, w, h, score, track_id, class_name in result.boxes or ():
        colour = _INK_INDEX + 1 + (track_id or 0) % len(_MARKS)
        draw.rectangle([v * scale for v in (x, y, x + w, y + h)], outline=colour, width=2)
        words = class_name, track_id is not None and f"#{track_id}", f"{score:.2f}"
        label(x * scale, y * scale - 17, " ".join(word for word in words if word), colour)
    if result.person:
        label(0, 0, f"person {result.score:.2f}", _INK_INDEX + 1)
    draw.text((6, canvas.height - 20), caption, fill=_INK_INDEX, font=font)
    return page


def _shaded(off: NDArray[np.int64], on: NDArray[np.int64]) -> Image.Image:
    shade = np.minimum(off + on, _SHADES)
    indices = np.where((on >= off) & (shade > 0), shade + _SHADES, shade).astype(np.uint8)
    return Image.frombytes("P", indices.shape[::-1], indices.tobytes())
