"""Give the people of a COCO file that has only boxes their outlines, with Segment Anything.

    pip install transformers contourpy
    python models/outline_photos.py PHOTOS/instances.json OUT

OUT gets an `instances.json` and a link to the images. The new outlines are model-labelled.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from contourpy import contour_generator
from PIL import Image
from transformers import SamModel

SIDE, TILES = 1024, 3
"""The model takes pictures of one size, so small photographs go through it nine at a time."""
TILE = SIDE // TILES
LEAST_HEIGHT = 40
LEAST_QUALITY = 0.85
MEAN, DEVIATION = 114.5, 57.6


@torch.no_grad()
def outline_sheet(model: SamModel, photos: list[tuple[Image.Image, list[dict[str, Any]]]]) -> None:
    """Add a `segmentation` to each of these photographs' people whom the model is sure of."""
    sheet = Image.new("RGB", (SIDE, SIDE), (round(MEAN),) * 3)
    prompts = []
    for number, (photo, people) in enumerate(photos):
        corner, zoom = np.array(divmod(number, TILES)) * TILE, TILE / max(photo.size)
        sheet.paste(photo.resize([int(side * zoom) for side in photo.size]), corner.tolist())
        prompts += [(person, corner, zoom) for person in people]
    pixels = (torch.tensor(np.asarray(sheet)).permute(2, 0, 1)[None] - MEAN) / DEVIATION
    embedding = model.get_image_embeddings(pixels)
    for person, corner, zoom in prompts:
        low, size = np.reshape(person["bbox"], (2, 2))
        box = torch.tensor(np.concatenate([low * zoom + corner, (low + size) * zoom + corner]))
        found = model(
            image_embeddings=embedding, input_boxes=box[None, None].float(), multimask_output=False
        )
        logits = np.pad(found.pred_masks[0, 0, 0].numpy(), 1, constant_values=-20)
        lines: list[Any] = list(contour_generator(z=logits).lines(0))
        if lines and found.iou_scores.item() >= LEAST_QUALITY:
            line = (max(lines, key=len) - 0.5) * SIDE / (len(logits) - 2)
            line = (line - corner) / zoom
            # An outline that falls well short of the box has missed the legs or the head.
            if abs(np.ptp(line[:, 1]) / size[1] - 1) < 0.15 and np.ptp(line[:, 0]) < 1.2 * size[0]:
                person["segmentation"] = [line.round(1).ravel().tolist()]


def main(instances: Path, out: Path) -> None:
    coco = json.loads(instances.read_bytes())
    wanted: dict[int, list[dict[str, Any]]] = {}
    for person in coco["annotations"]:
        plain = not person["iscrowd"] and person.get("torso", True)
        if plain and person["bbox"][3] >= LEAST_HEIGHT and not person.get("segmentation"):
            wanted.setdefault(person["image_id"], []).append(person)
    images = instances.resolve().with_name("images")
    photos = [photo for photo in coco["images"] if photo["id"] in wanted]
    model = SamModel.from_pretrained("facebook/sam-vit-base").eval()
    for first in range(0, len(photos), TILES**2):
        sheet = photos[first : first + TILES**2]
        outline_sheet(
            model, [(Image.open(images / p["file_name"]), wanted[p["id"]]) for p in sheet]
        )
        print(f"{first + len(sheet)} of {len(photos)} photographs", file=sys.stderr)
    out.mkdir(parents=True)
    (out / "images").symlink_to(images)
    (out / "instances.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
