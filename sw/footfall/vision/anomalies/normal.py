"""A place's normal traffic, as a codebook of descriptors, and how far a window lies from it."""

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from footfall.events.errors import InputError
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.view import View
from footfall.vision.anomalies.cuboids import LENGTH, SIDE, WEIGHTS, Floats
from footfall.vision.coordinates import to_sensor
from footfall.vision.results import Anomaly, Cuboid

FORMAT = 1
CODES = 128
TOP = 8
"""A window's score is the mean distance of so many of its cuboids, those furthest from normal."""
USUAL_SHARE = 0.99
"""Scores are scaled so that this share of the active windows that were learnt lie below 1."""

MIN_WINDOWS, MAX_WINDOWS = 100, 5000
_MAX_CUBOIDS = 30_000


def sampled(windows: Iterable[Floats], seed: int = 0) -> list[Floats]:
    """Up to `MAX_WINDOWS` of those with an active cuboid, each as likely as any other."""
    rng, kept = np.random.default_rng(seed), list[Floats]()
    for count, descriptors in enumerate(filter(len, windows), 1):
        if count <= MAX_WINDOWS:
            kept.append(descriptors)
        elif (slot := rng.integers(count)) < MAX_WINDOWS:
            kept[slot] = descriptors
    return kept


@dataclass(frozen=True, kw_only=True, eq=False)
class Normal:
    """It holds for one `view` and one length and stride of window. `unit` is a score of 1."""

    front_end: FrontEnd
    view: View
    window_us: int
    stride_us: int
    codebook: Floats
    unit: float

    @classmethod
    def fit(cls, windows: Sequence[Floats], front_end: FrontEnd, settings: Settings) -> Self:
        cuboids = np.vstack([np.empty((0, LENGTH), np.float32), *windows])
        if len(windows) < MIN_WINDOWS or len(cuboids) < 2 * CODES:
            raise InputError(
                f"Something moves in only {len(windows)} windows, in {len(cuboids)} cuboids, and "
                f"learning needs {MIN_WINDOWS} and {2 * CODES}. Give a minute or more of traffic."
            )
        rng = np.random.default_rng(0)
        drawn = rng.permutation(cuboids)[:_MAX_CUBOIDS] * WEIGHTS
        # A code that is left with no cuboid stays where it began, on one.
        with warnings.catch_warnings(action="ignore"):
            codebook, _ = kmeans2(drawn, drawn[:CODES].copy(), minit="matrix")
        usual = np.quantile([_furthest(each, codebook)[0] for each in windows], USUAL_SHARE)
        return cls(
            front_end=front_end,
            view=settings.view,
            window_us=settings.window_us,
            stride_us=settings.stride_us,
            codebook=codebook,
            unit=max(float(usual), 0.1),
        )

    def check(self, settings: Settings, name: str) -> None:
        """Raises `InputError` unless these settings see the place as it was learnt."""
        if settings.by_activity:
            raise InputError("Anomalies need even windows. Leave out --window-events and its gap.")
        if settings.view != self.view:
            raise InputError(
                f"{name}: the normal traffic is that of another view, on a {self.view.sensor} "
                "sensor. Use the same camera, --roi, --rotate and --flip for both."
            )
        if (settings.window_us, settings.stride_us) != (self.window_us, self.stride_us):
            raise InputError(
                f"{name}: the normal traffic was learnt with --window {self.window_us}us and "
                f"--stride {self.stride_us}us. Give the same here."
            )

    def judge(self, descriptors: Floats) -> Anomaly:
        if not len(descriptors):
            return Anomaly(0.0, ())
        mean, rows, distances = _furthest(descriptors, self.codebook)
        side = SIDE / np.array(self.front_end.grid)
        places = np.c_[descriptors[rows, :2] * side, np.tile(side, (len(rows), 1)), rows * 0]
        cuboids = zip(to_sensor(places, self.view), (distances / self.unit).tolist(), strict=False)
        return Anomaly(
            round(mean / self.unit, 3),
            tuple(Cuboid(*box[:4], round(score, 3)) for box, score in cuboids),
        )

    def to_json(self) -> str:
        return json.dumps(
            {
                "footfall_normal": FORMAT,
                "front_end": json.loads(self.front_end.to_json()),
                "view": self.view.fields(),
                "window_us": self.window_us,
                "stride_us": self.stride_us,
                "unit": self.unit,
                "codebook": self.codebook.astype(float).round(4).tolist(),
            }
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = json.loads(path.read_bytes())
            if stored["footfall_normal"] != FORMAT:
                raise ValueError(f"its format is {stored['footfall_normal']}, not {FORMAT}")
            codebook, unit = np.array(stored["codebook"], np.float32), float(stored["unit"])
            if codebook.shape[1:] != (LENGTH,) or not (np.isfinite(codebook).all() and unit > 0):
                raise ValueError("its codebook is damaged")
            return cls(
                front_end=FrontEnd.from_dict(stored["front_end"]),
                view=View.from_fields(stored["view"]),
                window_us=stored["window_us"],
                stride_us=stored["stride_us"],
                codebook=codebook,
                unit=unit,
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path}: not a place's normal traffic ({error!r}). Make it with `footfall normal`."
            ) from error


def _furthest(descriptors: Floats, codebook: Floats) -> tuple[float, np.ndarray, Floats]:
    """The mean distance of the `TOP` cuboids, with 0 for any missing, and which they are."""
    distances = vq(descriptors * WEIGHTS, codebook, check_finite=False)[1]
    rows = np.argsort(-distances, kind="stable")[:TOP]
    return float(distances[rows].sum()) / TOP, rows, distances[rows]
