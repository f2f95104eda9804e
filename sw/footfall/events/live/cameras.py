"""USB cameras: iniVation's through dv-processing, and Prophesee's through neuromorphic-drivers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from footfall.events.arrays import Events, Size
from footfall.events.errors import SourceLostError, missing_extra
from footfall.events.formats.raw import RawHeader
from footfall.events.live.polling import POLL_S, Backlog, blocks_of
from footfall.events.live.words import RawStream
from footfall.events.options import NO_OPTIONS
from footfall.events.source import Damage, Source

_EVT3_CAMERAS = ("PROPHESEE", "CENTURYARKS")
_INIVATION_POLL_S = 0.001

_Found = list[tuple[str, Callable[[], Source]]]
"""Each camera's serial number, and what opens it."""


def open_camera(serial: str | None) -> Source:
    """The camera with this serial number, or else the first that is found."""
    found: _Found = []
    makers = {"iniVation": _find_inivation, "Prophesee": _find_prophesee}
    hints, missing = [], 0
    for maker, find in makers.items():
        try:
            found += find()
        except ImportError:
            hints.append(f"{maker}'s cameras need footfall's 'camera' extra.")
            missing += 1
        except RuntimeError as error:
            hints.append(f"{maker}'s driver cannot list USB devices ({error}).")
    if missing == len(makers):
        raise missing_extra("camera", "reading a camera")
    for number, open_it in found:
        if serial in (None, number):
            with _as_lost("cannot open the camera"):
                return open_it()
    if found:
        hints.append(f"Those attached are {', '.join(number for number, _ in found)}.")
    advice = "no such camera is attached. Check the cable, and the udev rules that give you access."
    raise SourceLostError(" ".join([advice, *hints]))


@contextmanager
def _as_lost(what: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError) as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise SourceLostError(f"{what} ({cause}). Check its cable and its driver.") from error


def _find_inivation() -> _Found:
    cameras = import_module("dv_processing").io.camera
    return [
        (each.serialNumber, partial(_open_inivation, partial(cameras.open, each)))
        for each in cameras.discover()
    ]


def _open_inivation(connect: Callable[[], Any]) -> Source:
    # The library closes a camera when the last reference to it goes.
    camera = [connect()]

    def receive() -> tuple[Any, int] | None:
        with _as_lost("the camera is lost"):
            if (store := camera[0].getNextEventBatch()) is not None:
                rows = store.numpy()
                return rows, 4 * len(rows)
            if not camera[0].isRunning():
                raise SourceLostError("the camera is lost. Check its cable.")
        time.sleep(_INIVATION_POLL_S)
        return None

    def decode(batches: list[Any]) -> Events:
        return Events.join(
            Events.of(rows["timestamp"], rows["x"], rows["y"], rows["polarity"]) for rows in batches
        )

    size = Size(*camera[0].getEventResolution())
    blocks = blocks_of(Backlog(receive, decode, camera.clear, Damage()))
    return Source(format="inivation", blocks=blocks, size=size, size_from="camera", live=True)


def _find_prophesee() -> _Found:
    drivers = import_module("neuromorphic_drivers")
    connect = partial(drivers.open, raw=True, iterator_timeout=5 * POLL_S)
    return [
        (each.serial, partial(_open_prophesee, partial(connect, serial=each.serial)))
        for each in drivers.list_devices()
        if each.serial and each.name.name.startswith(_EVT3_CAMERAS)
    ]


def _open_prophesee(connect: Callable[[], Any]) -> Source:
    """The driver hands over the camera's own EVT3 words, so they are decoded as a file's are."""
    device = connect()
    size = Size(device.properties().width, device.properties().height)
    header = RawHeader(word_format="evt3", size=size, size_from="camera")
    stream = RawStream(size, NO_OPTIONS, header)

    def receive() -> tuple[bytes, int] | None:
        with _as_lost("the camera is lost"):
            status, data = next(device)
        if status.ring:
            stream.damage.overruns += len(status.ring.overflow_indices or ())
        return (data, len(data)) if data else None

    def decode(packets: list[bytes]) -> Events:
        return stream.feed(b"".join(packets))

    blocks = blocks_of(Backlog(receive, decode, device.close, stream.damage))
    return header.source(blocks=blocks, live=True)
