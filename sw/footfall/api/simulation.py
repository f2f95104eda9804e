"""Make labelled recordings of simulated scenes, and events from ordinary video."""

from __future__ import annotations

import logging
import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from footfall.events.arrays import LABEL, Size
from footfall.events.errors import InputError
from footfall.events.labels.bodies import BODY
from footfall.events.labels.guard import check_own_labels
from footfall.events.writers import recording_writer
from footfall.system.output import whole_file
from footfall.system.progress import Progress, part_of

if TYPE_CHECKING:
    from footfall.scenes.assets import Assets
    from footfall.scenes.filming import Take
    from footfall.scenes.recordings import Simulation

MAX_COUNT = 1_000_000
_LABEL_FILES = ("bbox", "ignore", "windows")


def simulate(
    output: str | os.PathLike[str],
    *,
    scenario: str = "street",
    size: tuple[int, int] = (346, 260),
    seconds: float = 4.0,
    seed: int = 0,
    count: int = 1,
    window_us: int = 40_000,
    noise_hz: float | None = None,
    light: str | None = None,
    grey: bool = True,
    bodies: bool = False,
    camera_height_m: float | None = None,
    camera_pitch_degrees: float | None = None,
    assets: Iterable[str | os.PathLike[str]] = (),
    progress: Progress | None = None,
) -> list[Path]:
    """Write `count` recordings, with seeds from `seed` up, and return their paths.

    `output` is a `.npz`, `.raw` or `.csv` file, or a folder for `.npz` files. Beside each go its
    boxes (`NAME_bbox.npy`), its ignore regions (`NAME_ignore.npy`) and the end of each window
    (`NAME_windows.npy`). Only `.npz` holds the grey frames, and which events are noise.
    With `bodies`, `NAME_bodies.npy` has each person's keypoints, outline and distance.
    The camera's pitch runs from 0 for level to 90 for straight down. `assets` are folders of
    motion capture, photographs and recordings without people, or one file that `Assets.save` wrote.
    """
    from footfall.scenes.recordings import Simulation
    from footfall.scenes.rendering.camera import Mount

    output = Path(output)
    folder = output.is_dir() or not output.suffix
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"--count takes 1 to {MAX_COUNT}, not {count}.")
    if count > 1 and not folder:
        raise InputError(f"{output}: {count} recordings need a folder. Give -o a folder's name.")
    simulation = Simulation(
        scenario=scenario,
        size=Size(*size),
        seconds=seconds,
        seed=seed,
        window_us=window_us,
        noise_hz=noise_hz,
        light=light,
        grey=grey and (folder or output.suffix.lower() == ".npz"),
        bodies=bodies,
        mount=Mount(height_m=camera_height_m, pitch_degrees=camera_pitch_degrees),
    )
    sources = [Path(source) for source in assets]
    simulation = replace(simulation, assets=load_assets(sources))
    paths: list[Path] = []
    for number in range(count):
        paths.append(output / f"{scenario}_{seed + number:04}.npz" if folder else output)
        advance = part_of(progress, number, count)
        takes = _reported(replace(simulation, seed=seed + number), advance)
        _write(paths[-1], simulation.size, takes, sources, _LABEL_FILES + ("bodies",) * bodies)
    return paths


def simulate_video(
    video: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    size: tuple[int, int] | None = None,
    seconds: float | None = None,
    seed: int = 0,
    noise_hz: float | None = None,
    grey: bool = True,
    frame_model: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write the events of a video, or of its first `seconds`. Its first frame is at time 0.

    With `frame_model`, a YOLO detector's ONNX file, labels go beside them as with `simulate`.
    """
    from footfall.scenes.video import Video
    from footfall.scenes.video_labels import with_labels

    if seed < 0 or not (seconds is None or seconds > 0):
        raise InputError("--seconds must be over 0, and --seed 0 or more.")
    source = Video(Path(video), size=Size(*size) if size else None, noise_hz=noise_hz, seed=seed)
    output, end_us = Path(output), float("inf") if seconds is None else seconds * 1e6
    if output.is_dir() or not output.suffix:
        output /= f"{source.path.stem}.npz"
    takes, inputs = source.takes(), [source.path]
    if frame_model:
        takes, inputs = with_labels(takes, Path(frame_model)), [source.path, Path(frame_model)]

    def until_end() -> Iterator[Take]:
        for take in takes:
            yield take if grey else replace(take, grey=None)
            if progress and source.duration_us:
                progress(take.t_end_us / min(source.duration_us, end_us))
            if take.t_end_us >= end_us:
                return

    _write(output, source.size, until_end(), inputs, _LABEL_FILES * bool(frame_model))
    if not frame_model and (labels := _beside(output, "bbox")).exists():
        logging.getLogger(__name__).warning(
            "%s was already there. Remove it unless it labels this video.", labels
        )
    return output


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f"{path.stem}_{kind}.npy")


def load_assets(sources: list[Path]) -> Assets | None:
    """The assets in these folders or in one packed file. None stands for the procedural ones."""
    from footfall.scenes.assets import Assets

    if len(sources) == 1 and sources[0].is_file():
        return Assets.load(sources[0])
    return Assets.from_folders(sources) if sources else None


def _reported(simulation: Simulation, progress: Progress) -> Iterator[Take]:
    for number, take in enumerate(simulation.takes(), 1):
        yield take
        progress(number / simulation.windows)


def _write(
    path: Path, size: Size, takes: Iterable[Take], inputs: list[Path], kinds: tuple[str, ...]
) -> None:
    """Write a recording and these `kinds` of labels, all or none."""
    boxes, ignore, bodies, ends = bytearray(), bytearray(), bytearray(), array("q")
    with ExitStack() as stack:
        scratches = [stack.enter_context(whole_file(_beside(path, kind))) for kind in kinds]
        writer = stack.enter_context(recording_writer(path, size, inputs=inputs))
        for take in takes:
            writer.add(take.events, take.signal)
            if take.grey is not None:
                writer.add_grey(take.t_end_us, take.grey)
            boxes += take.boxes.tobytes()
            ignore += take.ignore.tobytes()
            bodies += b"" if take.bodies is None else take.bodies.tobytes()
            ends.append(take.t_end_us)
        if kinds:
            labels = (np.frombuffer(boxes, LABEL), np.frombuffer(ignore, LABEL), np.array(ends))
            for scratch, values in zip(
                scratches, (*labels, np.frombuffer(bodies, BODY)), strict=False
            ):
                np.save(scratch, values)
            check_own_labels(path, _beside(path, "bbox"), scratches[0])
    if kinds == _LABEL_FILES:
        # Those of an earlier recording of this name would pass for this one's.
        _beside(path, "bodies").unlink(missing_ok=True)
