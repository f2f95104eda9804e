"""What the front end makes of one window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from footfall.spec.view import View


@dataclass(frozen=True, kw_only=True, eq=False)
class Window:
    """The frame of the events in `[t_start_us, t_end_us)`, as `view` saw them.

    `dropped` counts the events that a sensor port has lost since the stream began. `events` and
    `kept` count the window's events before the crop and after the filters; packets do not carry
    them, so they are 0 in a window that was unpacked. `restarts` is set on the first one
    after a stream of packets has begun again.
    """

    t_start_us: int
    t_end_us: int
    view: View
    frame: NDArray[np.uint8]
    dropped: int = 0
    events: int = 0
    kept: int = 0
    restarts: bool = False
