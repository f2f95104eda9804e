"""How a network's outputs become boxes or a decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.graph import Graph

LOGIT_BITS = 16
"""A logit is the head's integer, saturated to this many signed bits."""

LOGIT_LIMIT = 1 << (LOGIT_BITS - 1)

GAIN_BITS = 16
GAIN_CYCLES = 6
"""The clocks that gains take on the chip."""

PERSON = ("person",)
"""The classes of a model that names none."""

MAX_CLASSES = 256
MAX_CLASS_NAME = 64

_BOX_LIMITS = {
    "stride": (1, 512),
    "split": (1, 8),
    "fraction_bits": (0, 16),
    "overlap_sixteenths": (0, 16),
    "max_boxes": (1, 255),
}


class Box(NamedTuple):
    """A box as the chip gives it: whole sensor pixels from the top-left corner, and a logit."""

    x: int
    y: int
    w: int
    h: int
    logit: int
    class_index: int = 0


class Decision(NamedTuple):
    """Whether a person is in view, as the chip gives it."""

    person: bool
    logit: int


@dataclass(frozen=True, kw_only=True)
class _Scored:
    """A score is `sigmoid(logit * logit_scale)`. The chip ranks and thresholds the logits.

    With `gains`, the head first turns each value of channel `c` into
    `(value * gains[c] + half) >> gain_shift`, which rounds half up. That is how a network with
    float or per-channel scales gives logits and distances in the head's units. The channels of
    several outputs are counted one after the other.
    """

    logit_scale: float
    min_score: float = 0.5
    gains: tuple[int, ...] = ()
    gain_shift: int = 0

    def __post_init__(self) -> None:
        if not (1e-12 <= self.logit_scale < math.inf and 0 <= self.min_score <= 1):
            raise InputError("A head has a positive logit_scale, and a min_score of 0 to 1.")
        object.__setattr__(self, "gains", tuple(self.gains))
        limits = [
            (self.gain_shift, 47 if self.gains else 1),
            *((n, 1 << GAIN_BITS) for n in self.gains),
        ]
        if not all(isinstance(n, int) and 0 <= n < limit for n, limit in limits):
            raise InputError(f"A head's gains have {GAIN_BITS} bits, and their shift is 0 to 46.")

    def _check_scales(self, graph: Graph, count: int) -> None:
        """For a head that reads the first `count` outputs."""
        outputs = graph.outputs[:count]
        uneven = any(one.channel_scales or one.scale != outputs[0].scale for one in outputs)
        channels = sum(shape.channels for shape in graph.output_shapes[:count])
        if len(self.gains) != channels and (self.gains or uneven):
            raise InputError(
                "The head needs a gain for each of the network's output channels. Leave the head "
                "out when you save the model, and one is made to fit."
            )

    def score(self, logit: int) -> float:
        return 0.5 + 0.5 * math.tanh(logit * self.logit_scale / 2)

    def min_logit(self, min_score: float | None = None) -> int:
        """The least logit that scores `min_score`, or the head's own default."""
        score = self.min_score if min_score is None else min_score
        if not 0 <= score <= 1:
            raise InputError(f"--min-score takes 0 to 1, not {score}.")
        odds = math.log(max(score, 1e-300) / max(1 - score, 1e-300))
        return min(max(math.ceil(odds / self.logit_scale), -LOGIT_LIMIT), LOGIT_LIMIT - 1)


@dataclass(frozen=True, kw_only=True)
class BoxHead(_Scored):
    """Each position of an output holds `split` x `split` anchors, row by row.

    An anchor's channels are a logit for each of `classes`, then the distances from its centre to
    the box's left, top, right and bottom, in cells with `fraction_bits` binary places. They are
    signed, so that a box can lie between anchors. Anchors are `stride / split` cells apart, the
    first half that from the corner. With a tuple of strides, the network has an output for each.
    The head passes over any further outputs.

    An anchor gives one box, of the class with the largest logit (the first on a tie), clipped to
    the grid. NMS takes boxes by falling logit, and on a tie by output, row, column and anchor. A
    box drops the later ones of its class that it overlaps by an IoU above
    `overlap_sixteenths / 16`. At most `max_boxes` are kept.
    """

    stride: int | tuple[int, ...] = 16
    split: int = 2
    fraction_bits: int = 3
    overlap_sixteenths: int = 8
    max_boxes: int = 32
    classes: tuple[str, ...] = PERSON

    def __post_init__(self) -> None:
        super().__post_init__()
        strides = tuple(self.stride) if isinstance(self.stride, Sequence) else (self.stride,)
        object.__setattr__(self, "stride", strides[0] if len(strides) == 1 else strides)
        object.__setattr__(self, "classes", class_names(self.classes))
        for name, (low, high) in _BOX_LIMITS.items():
            for value in (strides or [()]) if name == "stride" else [getattr(self, name)]:
                if not (isinstance(value, int) and low <= value <= high):
                    raise InputError(
                        f"A box head's {name} is a whole {low} to {high}, not {value}."
                    )
        for stride in strides:
            if (stride << self.fraction_bits) % (2 * self.split):
                raise InputError(
                    f"With stride {stride} and split {self.split}, anchors' centres do not fall "
                    f"on {self.fraction_bits} binary places. Change split or raise fraction_bits."
                )

    @property
    def strides(self) -> tuple[int, ...]:
        """One for each output that holds boxes."""
        return self.stride if isinstance(self.stride, tuple) else (self.stride,)

    @property
    def anchor_channels(self) -> int:
        return len(self.classes) + 4

    def check(self, graph: Graph) -> None:
        """Refuse a network whose outputs this head cannot read."""
        if len(graph.outputs) < len(self.strides):
            raise InputError(
                f"The head has {len(self.strides)} strides, but the network gives "
                f"{len(graph.outputs)} output(s). Give it one stride for each."
            )
        self._check_scales(graph, len(self.strides))
        grid = Size(graph.input_shape.width, graph.input_shape.height)
        for output, stride in zip(graph.output_shapes, self.strides, strict=False):
            if output.channels != (wanted := self.anchor_channels * self.split**2):
                raise InputError(
                    f"The network gives {output.channels} channels, but a box head with split "
                    f"{self.split} and {len(self.classes)} class(es) reads {wanted}. Change the "
                    "last layer, split or classes."
                )
            covered = Size(output.width * stride, output.height * stride)
            if any(abs(a - b) >= stride for a, b in zip(covered, grid, strict=True)):
                raise InputError(
                    f"At stride {stride}, the network's {output.width}x{output.height} output "
                    f"covers {covered} cells, but the grid is {grid}. Give the head the network's "
                    "total stride, and pad the convolutions."
                )


@dataclass(frozen=True, kw_only=True)
class PresenceHead(_Scored):
    """The output has one channel. Its largest value is the logit that a person is in view."""

    def check(self, graph: Graph) -> None:
        """Refuse a network whose output this head cannot read."""
        self._check_scales(graph, 1)
        if (channels := sum(shape.channels for shape in graph.output_shapes)) != 1:
            raise InputError(
                f"The network gives {channels} channels, but a presence head reads one "
                "logit. Give the last layer one output."
            )


@dataclass(frozen=True)
class RawHead:
    """For a network that is no detector: the outputs' integers, as they are."""

    gains: ClassVar[tuple[int, ...]] = ()
    gain_shift: ClassVar[int] = 0
    min_score: ClassVar[float] = 0.0

    def min_logit(self, min_score: float | None = None) -> int:
        """What the chip's register holds, which this head does not read."""
        if min_score is not None:
            raise InputError("A model with a raw head gives no scores. Leave out --min-score.")
        return 0

    def check(self, graph: Graph) -> None:
        """Any outputs will do."""


ScoredHead = BoxHead | PresenceHead
Head = ScoredHead | RawHead


def class_names(classes: Sequence[str]) -> tuple[str, ...]:
    """`classes` as a tuple, if they are fit to be names."""
    names = (classes,) if isinstance(classes, str) else tuple(classes)
    fit = all(
        isinstance(n, str) and n.isprintable() and 0 < len(n) <= MAX_CLASS_NAME for n in names
    )
    if not (fit and 1 <= len(set(names)) == len(names) <= MAX_CLASSES):
        raise InputError(
            f"A model has 1 to {MAX_CLASSES} classes, each with its own name of 1 to "
            f"{MAX_CLASS_NAME} printable characters, not {classes!r:.200}."
        )
    return names
