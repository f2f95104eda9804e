"""Turn PETS 2009 S2L1 into a labelled event recording.

    python -m benchmarks.pets vtest.avi PETS2009-S2L1.xml pets/s2l1.npz
    footfall eval pets

The video is the University of Reading's, for research; Debian's opencv-doc has it as vtest.avi.
The boxes are from milanton.de.
"""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import typer
from numpy.typing import NDArray

from footfall.api.simulation import simulate_video
from footfall.cli.progress import progress_bar
from footfall.events.arrays import LABEL
from footfall.system.output import whole_file

FRAME_US = 100_000
WINDOW_US = 40_000
WIDTH, HEIGHT = 768, 576


def read_labels(xml: Path) -> tuple[NDArray[np.void], NDArray[np.int64]]:
    """Boxes at the middle of each window, between those of the frames, and the windows' ends."""
    tracks: dict[int, list[list[float]]] = {}
    for frame in ElementTree.parse(xml).iter("frame"):
        for person in frame.iter("object"):
            box = next(person.iter("box")).attrib
            row = [int(frame.attrib["number"]) * FRAME_US]
            row += [float(box[name]) for name in ("xc", "yc", "w", "h")]
            tracks.setdefault(int(person.attrib["id"]), []).append(row)
    last_us = int(max(rows[-1][0] for rows in tracks.values()))
    ends = np.arange(WINDOW_US, last_us + 1, WINDOW_US)
    middles, boxes = ends - WINDOW_US / 2, []
    for track, rows in tracks.items():
        times, *columns = np.array(rows).T
        present = (middles >= times[0]) & (middles <= times[-1])
        x, y, w, h = (np.interp(middles[present], times, column) for column in columns)
        left, right = np.clip([x - w / 2, x + w / 2], 0, WIDTH)
        top, bottom = np.clip([y - h / 2, y + h / 2], 0, HEIGHT)
        corners = zip(ends[present], left, top, right - left, bottom - top, strict=True)
        boxes += [(*box, 0, track, 1) for box in corners if min(box[3:]) > 0]
    return np.array(sorted(boxes), LABEL), ends


def main(video: Path, xml: Path, output: Path) -> None:
    """Write OUTPUT, and its boxes and labelled windows beside it."""
    labels = read_labels(xml)
    with progress_bar("simulating") as progress:
        output = simulate_video(video, output, size=(WIDTH, HEIGHT), progress=progress)
    for kind, array in zip(("bbox", "windows"), labels, strict=True):
        with whole_file(output.with_name(f"{output.stem}_{kind}.npy")) as scratch:
            np.save(scratch, array)


if __name__ == "__main__":
    typer.run(main)
