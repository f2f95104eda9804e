"""The labels of one recording, and how a data set wants to be scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import LABEL
from footfall.events.errors import InputError

ProtocolName = Literal["auto", "none", "gen1", "1mpx"]

ALL_TIME = (-(1 << 62), 1 << 62)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Prophesee's rules for scoring, as RVT applies them. Only `classes` are kept, by number."""

    name: str
    classes: tuple[str, ...]
    min_diagonal: int
    min_side: int
    skip_us: int = 500_000
    tolerance_us: int = 50_000
    """A detection may be this far in time from the label that it is matched with."""

    def is_large(self, w: NDArray[Any], h: NDArray[Any]) -> NDArray[np.bool_]:
        """Which boxes of these sides count, be they labels or detections."""
        return (w**2 + h**2 >= self.min_diagonal**2) & (np.minimum(w, h) >= self.min_side)


GEN1_PROTOCOL = Protocol(name="GEN1", classes=("car", "pedestrian"), min_diagonal=30, min_side=10)
MEGAPIXEL_PROTOCOL = Protocol(
    name="1Mpx", classes=("pedestrian", "two wheeler", "car"), min_diagonal=60, min_side=20
)
PROTOCOLS = {"none": None, "gen1": GEN1_PROTOCOL, "1mpx": MEGAPIXEL_PROTOCOL}


class FrameClock(NamedTuple):
    """Numbered frames: the one numbered `first` ends one period after `start_us`."""

    start_us: int
    period_us: float
    first: int = 1

    def ends_us(self, numbers: NDArray[Any]) -> NDArray[np.int64]:
        return self.start_us + np.rint((numbers - self.first + 1) * self.period_us).astype(np.int64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels:
    """The people and the ignore regions as `LABEL` arrays in order of time.

    `times` are the ends of the labelled windows, which may hold no person. With none at all, nobody
    is in the recording. Some formats cannot list a window without people; `span_us` then bounds the
    times at which a lack of labels may mean that nobody is there. It is None if `times` has all.

    `passed_over` names the file's classes if none is known to be the pedestrian. `by_class` has the
    boxes and ignore regions of each of `LabelOptions.classes`.
    """

    boxes: NDArray[Any]
    times: NDArray[np.int64]
    ignore: NDArray[Any] = field(default_factory=lambda: np.empty(0, LABEL))
    span_us: tuple[int, int] | None = ALL_TIME
    frames: FrameClock | None = None
    has_ids: bool = False
    protocol: Protocol | None = None
    passed_over: tuple[str, ...] = ()
    by_class: Mapping[str, tuple[NDArray[Any], NDArray[Any]]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """What settles labels that leave open which class is wanted, or when their frames are.

    `classes` are those of the detector, in its order, unless it finds only people.
    """

    person_class: str | None = None
    label_rate_hz: float | None = None
    protocol: ProtocolName = "auto"
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.label_rate_hz is not None and not 1e-3 <= self.label_rate_hz <= 1e6:
            raise InputError(f"--label-rate takes frames a second, not {self.label_rate_hz}.")
        if self.protocol not in ("auto", *PROTOCOLS):
            raise InputError(f"--protocol takes auto, none, gen1 or 1mpx, not {self.protocol}.")
