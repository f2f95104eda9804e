"""Labelled recordings of any length, made a window at a time in constant memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.errors import InputError
from footfall.scenes.assets import Assets
from footfall.scenes.exposure import LIGHTS, grey_frame, light_at
from footfall.scenes.filming import Filming, Take
from footfall.scenes.noise import Noise
from footfall.scenes.rendering.camera import Mount
from footfall.scenes.rng import Rng
from footfall.scenes.sensor import Pixels
from footfall.scenes.world.pavement import Incidents
from footfall.scenes.world.scenarios import SCENARIOS
from footfall.spec.front_end import MAX_WINDOW_US, MIN_WINDOW_US

STEP_US = 4000
MIN_SIDE = 16
MAX_SECONDS = 86_400


def check_size(size: Size) -> None:
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise InputError(
            f"A simulated sensor has {MIN_SIDE} to {MAX_SIDE} pixels a side, not {Size(*size)}."
        )


def with_noise(pixels: Pixels, noise_hz: float | None) -> Pixels:
    """The same sensor with `noise_hz` of shot noise, and at 0 with no noise of any kind."""
    if noise_hz is None:
        return pixels
    if noise_hz == 0:
        return replace(pixels, dark_noise_hz=0, noise=Noise(shot_hz=0, leak_hz=0))
    return replace(pixels, noise=replace(pixels.noise, shot_hz=noise_hz))


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """A recording that is the same each time it is made. `seconds` rounds up to whole windows.

    `light` and `noise_hz` default to the scenario's own.
    """

    scenario: str = "street"
    size: Size = Size(346, 260)  # noqa: RUF009
    seconds: float = 4.0
    seed: int = 0
    assets: Assets | None = None
    window_us: int = 40_000
    noise_hz: float | None = None
    light: str | None = None
    grey: bool = True
    bodies: bool = False
    step_us: int = STEP_US
    """The time between renderings. Labels alone need only one a window."""
    mount: Mount = field(default_factory=Mount)

    def __post_init__(self) -> None:
        if self.scenario not in SCENARIOS:
            raise InputError(
                f"No scenario is called {self.scenario!r}. Try {', '.join(SCENARIOS)}."
            )
        if self.light not in (None, *LIGHTS):
            raise InputError(f"The light is one of {', '.join(LIGHTS)}, not {self.light!r}.")
        if not 0 < self.seconds <= MAX_SECONDS:
            raise InputError(f"A recording lasts over 0 and up to {MAX_SECONDS} seconds.")
        if not MIN_WINDOW_US <= self.window_us <= MAX_WINDOW_US:
            raise InputError(f"A window lasts {MIN_WINDOW_US} to {MAX_WINDOW_US} microseconds.")
        if self.seed < 0:
            raise InputError(f"A seed is 0 or more, not {self.seed}.")
        check_size(self.size)
        with_noise(Pixels(), self.noise_hz)

    @property
    def windows(self) -> int:
        return max(math.ceil(round(self.seconds * 1e6) / self.window_us), 1)

    def light_at(self, t_us: int) -> str:
        """`day`, `dark` or `glare`, for the window that starts at `t_us`."""
        return light_at(self.light or SCENARIOS[self.scenario].light, t_us)

    def takes(self) -> Iterator[Take]:
        """Each window in turn. The first event is at time 0, so a detector's windows are these."""
        rng, grain = Rng(f"{self.scenario} {self.seed}"), np.random.default_rng(self.seed)
        size, assets = Size(*self.size), self.assets or Assets.procedural()
        steps = math.ceil(self.window_us / self.step_us)
        scenario = SCENARIOS[self.scenario]
        now_us, end_us, tracks = 0, self.windows * self.window_us, 0
        while now_us < end_us:
            stage, pixels, seconds, flow = scenario.make(rng, assets, size, self.mount)
            pixels, start_us = with_noise(pixels, self.noise_hz), now_us
            filming = Filming(stage, pixels, size, resolution=size, start_us=start_us)
            if now_us == 0:
                filming.sensor.mark()
            while now_us < min(end_us, start_us + seconds * 1e6):
                if flow and flow.refill(stage, (now_us - start_us) / 1e6):
                    filming.recast()
                light = self.light_at(now_us)
                filming.sensor.pixels = self._in_darkness(pixels) if light == "dark" else pixels
                take = filming.take(self.window_us, steps, bodies=self.bodies)
                for labels in (take.boxes, take.ignore, take.bodies):
                    if labels is not None:
                        labels["track_id"] += tracks
                if isinstance(flow, Incidents):
                    take = replace(take, incident=flow.incident((take.t_end_us - start_us) / 1e6))
                grey = grey_frame(filming.shot.image, light, grain) if self.grey else None
                yield replace(take, grey=grey)
                now_us = take.t_end_us
            tracks += stage.tracks

    def _in_darkness(self, pixels: Pixels) -> Pixels:
        noise_hz = 0 if self.noise_hz == 0 else pixels.dark_noise_hz + 1.5
        return replace(pixels, lag_us=pixels.lag_us + 3000, dark_noise_hz=noise_hz)
