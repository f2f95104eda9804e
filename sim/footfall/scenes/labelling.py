"""Who counts as a target: those in plain view whom the events so far let one make out."""

from typing import NamedTuple

MIN_VISIBLE = 0.5
"""A person with less of their outline unhidden is ignored."""
MIN_IN_FRAME_WIDTH = 0.4
MIN_IN_FRAME_HEIGHT = 0.22
MIN_HEIGHT = 0.06
"""A person who fills less of the frame's height is ignored."""

EVIDENCE_DECAY = 0.85
"""The share of the evidence for a person that is carried to the next window."""

_UPRIGHT = 0.45


class Support(NamedTuple):
    """The events of one window in a person's box: their own, the noise, and the scenery's."""

    own: float
    noise: float
    clutter: float

    def evidence(self, height_share: float, aspect: float) -> float:
        """The person's events, over as many as it takes to trace an outline among the others.

        `aspect` is the box's width over its height.
        """
        # Only its shape tells a squat figure from any other patch, and that takes more events.
        squatness = min(max(aspect / _UPRIGHT, 1), 2.5)
        if height_share < 2 * MIN_HEIGHT and squatness > 1.5:
            return 0.0
        outline = (30 + 200 * height_share + 300 * height_share**2) * squatness**1.5
        # A tall person can be made out as a gap in the clutter, and a small one cannot.
        clutter = self.clutter * 0.12 / max(height_share, 0.1)
        return self.own / max(outline, 7 * self.noise**0.5, clutter)


class Recognition:
    """Someone is made out once their evidence adds up to 1, and stays so while they are in view."""

    def __init__(self) -> None:
        self._evidence: dict[int, float] = {}

    def update(self, evidence: dict[int, float]) -> set[int]:
        """Take a window's evidence for each track in view, and give those that are made out."""
        before = self._evidence
        self._evidence = {}
        for track, new in evidence.items():
            old = before.get(track, 0.0)
            self._evidence[track] = old if old >= 1 else old * EVIDENCE_DECAY + new
        return {track for track, total in self._evidence.items() if total >= 1}
