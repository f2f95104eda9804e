import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from footfall.events.arrays import LABEL, Events, Size
from footfall.events.errors import InputError
from footfall.events.writers import write_events
from footfall.scenes.assets import Assets
from footfall.scenes.filming import Filming
from footfall.scenes.materials.gaits import ANKLE, HEAD, PHASES, RIGHT, TOE
from footfall.scenes.materials.mocap import read_gait
from footfall.scenes.materials.photos import read_coco, read_panorama
from footfall.scenes.noise import unpack
from footfall.scenes.rendering.camera import Camera, Swing
from footfall.scenes.rendering.stage import Stage
from footfall.scenes.rng import Rng
from footfall.scenes.samples import sample
from footfall.scenes.sensor import Pixels
from footfall.scenes.world import collage


def write_walk(folder, *, swing_degrees=25):
    """A stiff-legged figure that walks along x, one stride a second."""
    up, down = (0, 1, 0), (0, -1, 0)
    bones = [("upperback", "root", up, 3), ("lowerneck", "upperback", up, 2)]
    bones += [("upperneck", "lowerneck", up, 1), ("head", "upperneck", up, 1)]
    for side, out in (("l", (1, 0, 0)), ("r", (-1, 0, 0))):
        bones += [
            (f"{side}clavicle", "lowerneck", out, 2),
            (f"{side}humerus", f"{side}clavicle", down, 3),
            (f"{side}wrist", f"{side}humerus", down, 3),
            (f"{side}hipjoint", "root", out, 1),
            (f"{side}femur", f"{side}hipjoint", down, 4),
            (f"{side}tibia", f"{side}femur", down, 4),
            (f"{side}toes", f"{side}tibia", (0, 0, 1), 1),
        ]
    lines = [":bonedata"]
    for name, _, (x, y, z), length in bones:
        lines += ["begin", f"name {name}", f"direction {x} {y} {z}", f"length {length}"]
        lines += ["axis 0 0 0 XYZ", "dof rx" * ("femur" in name), "end"]
    lines += [":hierarchy", "begin", *(f"{parent} {name}" for name, parent, *_ in bones), "end"]
    (folder / "a.asf").write_text("\n".join(lines))
    lines = [":DEGREES"]
    for frame in range(400):
        angle = swing_degrees * np.sin(2 * np.pi * frame / 120)
        lines += [str(frame + 1), f"root {frame / 10} 8 0 0 90 0"]
        lines += [f"lfemur {angle}", f"rfemur {-angle}"]
    (folder / "a_01.amc").write_text("\n".join(lines))
    return folder / "a.asf", folder / "a_01.amc"


def write_panorama(path):
    """The right half is four times as bright as the left."""
    exponents = bytes([128] * 8 + [130] * 8)
    row = b"\x02\x02\x00\x10" + b"\x90\x80" * 3 + b"\x10" + exponents
    path.write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 8 +X 16\n" + row * 8)
    return path


def write_coco(folder):
    """One photo with a person, and one with a box."""
    (folder / "images").mkdir()
    picture = np.random.default_rng(0).integers(256, size=(160, 200), dtype=np.uint8)
    Image.fromarray(picture).save(folder / "images" / "a.png")
    triangle = {"segmentation": [[20, 130, 45, 10, 70, 130]], "bbox": [20, 10, 50, 120]}
    coco = {
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "box"}],
        "images": [{"id": number, "file_name": "a.png"} for number in (1, 2)],
        "annotations": [
            triangle | {"image_id": number, "category_id": number, "area": 3000, "iscrowd": 0}
            for number in (1, 2)
        ],
    }
    (folder / "instances.json").write_text(json.dumps(coco))
    return folder / "instances.json"


def test_motion_capture_becomes_a_loop_that_faces_forward(tmp_path):
    gait = read_gait(*write_walk(tmp_path))
    assert gait.cycles_per_s == pytest.approx(1, abs=0.02)
    metres = gait.poses[:, HEAD, 1].mean() / 14.6
    assert gait.speed == pytest.approx(12 * metres, rel=0.05)
    assert np.ptp(gait.poses[:, ANKLE], axis=0)[[0, 2]] == pytest.approx(
        [0, 6.76 * metres], abs=0.05
    )
    assert (gait.poses[:, TOE, 2] > gait.poses[:, ANKLE, 2]).all()
    assert read_gait(*write_walk(tmp_path, swing_degrees=0)) is None


def test_a_panorama_keeps_its_ratios_of_light(tmp_path):
    texels = read_panorama(write_panorama(tmp_path / "a.hdr")).texels.astype(int)
    assert (texels[100, 800] - texels[100, 200]) / 32 == pytest.approx(np.log(4), abs=0.07)


def test_only_photos_without_people_become_backgrounds(tmp_path):
    peopled, empty = read_coco(write_coco(tmp_path))
    assert [texture.group for texture in peopled.textures[:3]] == ["peopled photo", "person", "cut"]
    assert [texture.group for texture in empty.textures[:3]] == ["photo", "object", "cut"]
    assert (peopled.textures[2].texels > 128).mean() == pytest.approx(0.5 / 1.4 / 1.08, abs=0.03)


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({}, (1, 0)),
        ({"segmentation": []}, (1, 0)),
        ({"iscrowd": 1}, (0, 1)),
        ({"torso": False}, (0, 1)),
    ],
)
def test_a_photographs_label_stays_on_its_person(tmp_path, change, kinds):
    coco = json.loads(write_coco(tmp_path).read_text())
    coco["annotations"][0] |= change
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    assets = Assets.from_folders([tmp_path])
    stage = Stage(Rng(0), assets, Camera(aspect=1.25, focal=1, height=1))
    collage.hang(stage, assets.groups["peopled photo"][0], (-0.625, -0.5, 1.25, 1), strolling=False)
    stage.camera = replace(stage.camera, swings=(Swing(0, 0.2, 0.1, 0),))
    take = Filming(stage, Pixels(), Size(200, 160), resolution=Size(200, 160)).take(40_000, 4)
    assert (len(take.boxes), len(take.ignore)) == kinds
    x, y, w, h = np.concatenate([take.boxes, take.ignore])[["x", "y", "w", "h"]][0]
    assert [min(x, 200 - x - w), y, w, h] == pytest.approx([20, 10, 50, 120], abs=6)


def test_training_and_validation_share_no_photograph(tmp_path):
    coco = json.loads(write_coco(tmp_path).read_text())
    coco["images"] = [{"id": 1, "file_name": f"{number}.png"} for number in range(40)]
    for image in coco["images"]:
        shutil.copy(tmp_path / "images" / "a.png", tmp_path / "images" / image["file_name"])
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    assets = Assets.from_folders([tmp_path])
    training, validation = (part.groups for part in assets.split())
    for group in ("peopled photo", "person"):
        assert sorted(training[group] + validation[group]) == assets.groups[group]
    assert training["natural"] == validation["natural"]


def test_recordings_without_people_become_backgrounds(tmp_path):
    events = Events.of([7, 9, 20], [1, 2, 3], [4, 5, 6], [0, 1, 0])
    for name, boxes in (("empty", []), ("peopled", [(20, 1, 1, 2, 2, 0, 0, 1)])):
        write_events(tmp_path / f"{name}.npz", [events], Size(16, 8))
        np.save(tmp_path / f"{name}_bbox.npy", np.array(boxes, LABEL))
    Assets.from_folders([tmp_path]).save(tmp_path / "packed.npz")
    ((packed, size),) = Assets.load(tmp_path / "packed.npz").backgrounds
    assert (unpack(packed, 7)[0], size) == (events, (16, 8))


def test_assets_of_format_1_still_open(tmp_path):
    assets = Assets.procedural()
    names = ["texels", "layout", "aspects", "texture_groups", "poses", "paces", "gait_groups"]
    np.savez(tmp_path / "old.npz", version=1, **{name: getattr(assets, name) for name in names})
    assert sample(3, assets=Assets.load(tmp_path / "old.npz")).events == sample(3).events


def test_folders_pack_into_one_file_that_gives_the_same_samples(tmp_path):
    write_walk(tmp_path), write_panorama(tmp_path / "a.hdr"), write_coco(tmp_path)
    assets = Assets.from_folders([tmp_path])
    assert {"panorama", "photo", "person", "object"} <= set(assets.groups)
    assets.save(tmp_path / "packed.npz")
    loaded = Assets.load(tmp_path / "packed.npz")
    for seed in range(40):
        assert sample(seed, assets=assets).events == sample(seed, assets=loaded).events


@pytest.mark.parametrize("name", ["a.hdr", "instances.json", "a_01.amc", "a.asf"])
def test_a_broken_file_is_named(tmp_path, name):
    write_walk(tmp_path)
    (tmp_path / name).write_bytes(b"\xff not this")
    with pytest.raises(InputError, match=name):
        Assets.from_folders([tmp_path])


def test_other_files_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no scene material"):
        Assets.from_folders([tmp_path])
    np.savez(tmp_path / "other.npz", version=3)
    with pytest.raises(InputError, match="version 3"):
        Assets.load(tmp_path / "other.npz")


def test_procedural_walkers_keep_a_foot_down_and_alternate():
    assets = Assets.procedural()
    walks = assets.poses[assets.groups["walk"]]
    lowest = walks[:, :, [ANKLE, TOE, ANKLE + RIGHT, TOE + RIGHT], 1].min(axis=2)
    assert np.abs(lowest - 0.04).max() < 0.02
    assert np.allclose(
        walks[:, :, ANKLE, 2], np.roll(walks[:, :, ANKLE + RIGHT, 2], PHASES // 2, 1), atol=1e-5
    )


def test_real_motion_capture_walks_at_a_human_pace(data):
    folder = data / "scenes" / "cmu-walks" / "02"
    gait = read_gait(folder / "02.asf", folder / "02_01.amc")
    assert 1 < gait.speed < 1.6 and 0.8 < gait.cycles_per_s < 1.1
