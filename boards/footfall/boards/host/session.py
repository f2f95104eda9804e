"""A stream of results from a board: of a recording that is replayed, or of its own sensor."""

import logging
from collections.abc import Iterable, Iterator

from footfall.boards.host.link import Link, Status
from footfall.events.arrays import Events
from footfall.events.errors import CheckFailedError, InputError
from footfall.golden.replay import replay_words, setup_words
from footfall.spec.model import Design, Model
from footfall.spec.settings import Settings
from footfall.spec.wire.link import source
from footfall.spec.wire.packets import Packet
from footfall.spec.wire.words import Command, command

_log = logging.getLogger(__name__)


def runs(status: Status, model: Model) -> bool:
    """Whether the bitstream was built from this model, as far as its design holds the model."""
    return status.identity == model.identity_as(status.design)


def check_bitstream(link: Link, model: Model, design: Design | None) -> None:
    """Refuse a board that runs another model, or another design than the one asked for."""
    status = link.status
    if not runs(status, model) or design not in (None, status.design):
        what = f"the design '{status.design}'"
        what += "" if runs(status, model) else f" of another model ({status.identity:08x})"
        wanted = f"'{design}' of {model.name}" if design else model.name
        raise InputError(
            f"{link.port.name}: the board runs {what}, not {wanted}. Give the --model and --design "
            "that it was built with, or build and flash another bitstream."
        )


def replay(
    link: Link, model: Model, settings: Settings, min_logit: int, chunks: Iterable[Events]
) -> Iterator[Packet]:
    """The board's packets for these events. Its sensor stays shut out afterwards."""
    _check_power_up(link, live=False)
    _set_up(link, model, settings, min_logit)
    yield from _with_notes(link, link.send(replay_words(chunks, settings)))


def live(
    link: Link, model: Model, settings: Settings, min_logit: int, seconds: float | None = None
) -> Iterator[Packet]:
    """The packets of the board's sensor, for so long or for ever. The board goes on afterwards."""

    def packets() -> Iterator[Packet]:
        yield from link.send([[source(live=True)]], status_first=True)
        first_s = min(link.quiet_s, seconds or link.quiet_s)
        heard = False
        for packet in link.listen(first_s):
            heard = True
            yield packet
        _check_power_up(link, live=True)
        if not (heard or link.status.events):
            _log.warning("%s: no event has come from the sensor. Check its wiring.", link.port.name)
        yield from link.listen(None if seconds is None else seconds - first_s)
        # The status says whether the last windows came through.
        yield from link.send([[command(Command.STATUS)]])

    _check_power_up(link, live=True)
    _set_up(link, model, settings, min_logit)
    yield from _with_notes(link, packets())


def _check_power_up(link: Link, *, live: bool) -> None:
    if link.status.weights_failed or (live and link.status.script_failed):
        raise CheckFailedError(f"{link.port.name}: {link.status.error}")


def _set_up(link: Link, model: Model, settings: Settings, min_logit: int) -> None:
    name = link.port.name
    if settings.overlap > (most := link.status.max_overlap):
        raise InputError(
            f"{name}: this stride keeps {settings.overlap} windows open, and the bitstream holds "
            f"{most}. Build it with the same --window and --stride."
        )
    if settings.hot_pixels is not None and not link.status.has_mask:
        raise InputError(
            f"{name}: this bitstream has no hot-pixel mask. Build it with --hot-pixels."
        )
    link.begin([source(live=False), *setup_words(model.front_end, settings, min_logit)])


def _with_notes(link: Link, packets: Iterable[Packet]) -> Iterator[Packet]:
    """Pass packets on, and say what is missing from them however they end."""
    name, dropped = link.port.name, 0
    try:
        for packet in packets:
            dropped = packet.header["dropped"]
            yield packet
    finally:
        if lost := link.reader.lost:
            _log.warning("%s: windows lost to damage on the link: %d.", name, lost)
        if dropped:
            _log.warning("%s: events dropped by the board under overload: %d.", name, dropped)
