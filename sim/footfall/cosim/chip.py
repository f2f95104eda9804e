"""A whole design in simulation: a recording in, the link's bytes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footfall.cosim.verilator import StreamSimulator, Transfers
from footfall.events.arrays import Events
from footfall.gateware.core import DEFAULT_SENSOR, Core
from footfall.golden.replay import Words, replay_words, setup_words
from footfall.spec.budgets import Budget
from footfall.spec.model import Design, Model
from footfall.spec.registers import register_values
from footfall.spec.settings import Settings
from footfall.spec.wire.packets import SYNC
from footfall.system.digests import source_digest


class Sent(NamedTuple):
    """A packet's bytes, sync marks included, and the cycle in which each one left."""

    data: bytes
    cycles: list[int]


@dataclass(frozen=True, kw_only=True)
class Chip:
    """A design as a board's budget shapes it, and what its registers are to hold."""

    model: Model
    design: Design
    budget: Budget
    settings: Settings
    min_logit: int

    def __post_init__(self) -> None:
        # Settings that no chip can hold are refused here, before anything is compiled.
        register_values(self.model.front_end, self.settings, self.min_logit)

    def core(self) -> Core:
        front_end, mask = self.model.front_end, self.settings.hot_pixels
        plain = Settings.of(front_end, DEFAULT_SENSOR, hot_pixels=None if mask is None else ())
        return Core(
            self.model,
            self.design,
            self.budget,
            defaults=register_values(front_end, plain, 0),
            max_overlap=self.settings.overlap,
        )

    @property
    def key(self) -> str:
        """Names the RTL. The settings are run-time inputs, so one compilation serves them all."""
        model = self.model
        identity = model.identity_as(self.design)
        parts = (model.front_end, identity, self.design, self.budget, self.settings.overlap)
        return repr((source_digest(__name__), *parts, self.settings.hot_pixels is None))

    def simulator(self, *, traced: bool = False) -> StreamSimulator:
        return StreamSimulator(self.core, key=self.key, traced=traced)

    def words(self, chunks: Iterable[Events]) -> Iterator[Words]:
        yield setup_words(self.model.front_end, self.settings, self.min_logit)
        yield from replay_words(chunks, self.settings)

    def run(self, simulator: StreamSimulator, chunks: Iterable[Events]) -> Iterator[Sent]:
        """Each packet that leaves a fresh simulator for this recording."""
        data, cycles = bytearray(), []
        for transfers in transfers_of(simulator, self.words(chunks)):
            data += transfers.payloads.astype(np.uint8).tobytes()
            cycles += transfers.cycles.tolist()
            while end := data.find(SYNC, 1) + 1:
                yield Sent(bytes(data[:end]), cycles[:end])
                del data[:end], cycles[:end]
        if data:
            yield Sent(bytes(data), cycles)


def transfers_of(simulator: StreamSimulator, words: Iterable[np.ndarray]) -> Iterator[Transfers]:
    """Let the design clear its memories after power-up, feed it, and let it finish."""
    simulator.feed([], until_idle=True)
    for part in words:
        yield simulator.feed(part)
    yield simulator.feed([], until_idle=True)
