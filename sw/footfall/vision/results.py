"""What footfall says about a window, and the JSON line that carries it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from footfall.events.errors import InputError
from footfall.spec.heads import BoxHead, Decision, Head, RawHead
from footfall.spec.lines import Line
from footfall.spec.wire.packets import Found

Point = tuple[float, float]


class Body(NamedTuple):
    """A person's keypoints by name and the polygon around them, in sensor pixels.

    The fields that have a default are those of `Stages(kinematics=True)`. `fall` is set in the one
    window in which a fall is noticed.
    """

    keypoints: dict[str, Point]
    outline: tuple[Point, ...]
    distance_m: float
    steps_per_minute: float | None = None
    limb_rad_s: dict[str, float] | None = None
    fall: bool | None = None


class Detection(NamedTuple):
    """A box in sensor pixels from the top-left corner, with a score from 0 to 1.

    It has a `class_name` only where its model has several classes, and a `body` only where its
    model gives those.
    """

    x: float
    y: float
    w: float
    h: float
    score: float
    track_id: int | None = None
    class_name: str | None = None
    body: Body | None = None


_KEYS = ("x", "y", "w", "h", "score", "track_id", "class")
"""What JSON calls the fields of a `Detection`. Those of its `body` follow them."""


class Cuboid(NamedTuple):
    """A patch of a window in sensor pixels, and how far it is from the place's normal traffic."""

    x: float
    y: float
    w: float
    h: float
    score: float


class Anomaly(NamedTuple):
    """A window's score, which over 1 is unusual, and the cuboids that give it, the worst first."""

    score: float
    cuboids: tuple[Cuboid, ...]


@dataclass(frozen=True, slots=True)
class Result:
    """One window of one recording: `boxes` from a detector, or else `person` and `score`.

    A raw head gives `outputs` in their place: the network's integers by channel, row and column.
    `dropped` counts the events that a sensor port lost under overload. `crossings` holds, for each
    counting line, the people who have crossed it so far, forward and backward. Where a chip counted
    them, `lines` says which lines those are.
    """

    source: str
    t_start_us: int
    t_end_us: int
    boxes: tuple[Detection, ...] | None = None
    person: bool | None = None
    score: float | None = None
    dropped: int = 0
    crossings: tuple[tuple[int, int], ...] = ()
    outputs: tuple[list[list[list[int]]], ...] | None = None
    lines: tuple[Line, ...] = field(default=(), compare=False)
    anomaly: Anomaly | None = None

    @classmethod
    def of(
        cls,
        source: str,
        t_start_us: int,
        t_end_us: int,
        found: Found,
        head: Head,
        *,
        dropped: int = 0,
    ) -> Self:
        """Turn the chip's integers for a window into a result."""
        times = int(t_start_us), int(t_end_us)
        if isinstance(head, RawHead):
            outputs = tuple(np.asarray(output).tolist() for output in found)
            return cls(source, *times, outputs=outputs, dropped=dropped)
        if isinstance(found, Decision):
            person, score = bool(found.person), head.score(found.logit)
            return cls(source, *times, person=person, score=score, dropped=dropped)
        names = head.classes if isinstance(head, BoxHead) and len(head.classes) > 1 else (None,)
        boxes = tuple(
            Detection(float(x), float(y), float(w), float(h), head.score(logit), None, names[index])
            for x, y, w, h, logit, index in found
        )
        return cls(source, *times, boxes, dropped=dropped)

    def to_json(self) -> str:
        """One line, without its newline. Scores keep every digit, so they read back exactly."""
        line: dict[str, Any] = {
            "source": self.source,
            "t_start_us": self.t_start_us,
            "t_end_us": self.t_end_us,
        }
        if self.boxes is not None:
            line["boxes"] = list(map(_box_fields, self.boxes))
        elif self.outputs is not None:
            line["outputs"] = self.outputs
        else:
            line |= {"person": self.person, "score": self.score}
        if self.crossings:
            line["crossings"] = [{"forward": f, "backward": b} for f, b in self.crossings]
        if self.anomaly:
            cuboids = [cuboid._asdict() for cuboid in self.anomaly.cuboids]
            line["anomaly"] = {"score": self.anomaly.score, "cuboids": cuboids}
        if self.dropped:
            line["dropped"] = self.dropped
        return json.dumps(line)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`. Keys that it does not know are passed over."""
        line = json.loads(text)
        window = str(line["source"]), int(line["t_start_us"]), int(line["t_end_us"])
        more: dict[str, Any] = {"dropped": int(line.get("dropped", 0))}
        if unusual := line.get("anomaly"):
            cuboids = tuple(Cuboid(**cuboid) for cuboid in unusual["cuboids"])
            more["anomaly"] = Anomaly(float(unusual["score"]), cuboids)
        if "outputs" in line:
            return cls(*window, outputs=tuple(line["outputs"]), **more)
        if "boxes" not in line:
            person, score = bool(line["person"]), float(line["score"])
            return cls(*window, person=person, score=score, **more)
        boxes = tuple(map(_detection, line["boxes"]))
        crossings = tuple(
            (int(c["forward"]), int(c["backward"])) for c in line.get("crossings", ())
        )
        return cls(*window, boxes, crossings=crossings, **more)


def _box_fields(box: Detection) -> dict[str, Any]:
    fields = {key: value for key, value in zip(_KEYS, box, strict=False) if value is not None}
    if box.body:
        fields |= {key: value for key, value in box.body._asdict().items() if value is not None}
    return fields


def _body(box: dict[str, Any]) -> Body | None:
    if not {"keypoints", "outline", "distance_m"} <= box.keys():
        return None
    keypoints = {name: (x, y) for name, (x, y) in dict(box["keypoints"]).items()}
    outline = tuple((x, y) for x, y in box["outline"])
    return Body(keypoints, outline, box["distance_m"], *map(box.get, Body._fields[3:]))


def _detection(box: dict[str, Any]) -> Detection:
    x, y, w, h, score = (float(box[key]) for key in ("x", "y", "w", "h", "score"))
    return Detection(x, y, w, h, score, box.get("track_id"), box.get("class"), _body(box))


def read_results(path: Path) -> Iterator[Result]:
    """The results in a file of JSON lines, such as `footfall detect` writes."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                yield Result.from_json(line)
            except (ValueError, KeyError, TypeError, OverflowError) as error:
                raise InputError(
                    f"{path}, line {number}: not a result ({type(error).__name__}: {error}). "
                    "Give a file that `footfall detect -o` wrote."
                ) from error
