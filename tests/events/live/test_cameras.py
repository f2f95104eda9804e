"""The camera code, with stand-ins for the devices. All else is the libraries' own: their status
and property classes, their event store, and the signatures of their functions."""

import inspect
import sys
import time
from types import SimpleNamespace

import pytest

from benchmarks.streams import raw_words
from footfall.events.arrays import Events
from footfall.events.errors import InputError, SourceLostError
from footfall.events.open import open_recording
from footfall.events.sensors import DAVIS346, HD


@pytest.fixture
def dv(monkeypatch):
    module = pytest.importorskip("dv_processing")
    monkeypatch.setattr(module.io.camera, "discover", list)
    return module


@pytest.fixture
def drivers(monkeypatch):
    module = pytest.importorskip("neuromorphic_drivers")
    monkeypatch.setattr(module, "list_devices", list)
    return module


def read_until_lost(recording):
    chunks = []
    with pytest.raises(SourceLostError, match="the camera is lost"):
        chunks.extend(recording.chunks())
    return Events.join(chunks)


def test_an_inivation_camera(dv, drivers, events, monkeypatch):
    stores = [dv.EventStore(), dv.EventStore(), dv.EventStore()]
    for n, row in enumerate(zip(*(getattr(events, c).tolist() for c in "txyp"), strict=True)):
        stores[n // 2000 * 2].push_back(*row[:3], bool(row[3]))
    methods = {
        "getNextEventBatch": lambda: stores.pop(0) if stores else None,
        "getEventResolution": lambda: (346, 260),
        "isRunning": lambda: False,
    }
    assert set(methods) <= set(dir(dv.io.camera.CameraInputBase))
    assert hasattr(dv.io.camera.USBDevice.DeviceDescriptor, "serialNumber")
    attached = [SimpleNamespace(serialNumber=number) for number in ("A1", "B2")]
    monkeypatch.setattr(dv.io.camera, "discover", lambda: attached)
    opened = {"B2": SimpleNamespace(**methods)}
    monkeypatch.setattr(dv.io.camera, "open", lambda found: opened[found.serialNumber])
    recording = open_recording("camera:B2")
    assert (recording.size, read_until_lost(recording)) == (DAVIS346, events)
    with pytest.raises(SourceLostError, match="Those attached are A1, B2"):
        open_recording("camera:C3")


def test_a_prophesee_camera(dv, drivers, events, monkeypatch):
    data, closed = raw_words(events, "evt3").tobytes(), []
    status = drivers.status

    class Device:
        properties = drivers.prophesee_evk4.Properties
        packets = iter([(data[:1000], []), (None, None), (data[1000:], [0])])

        def __next__(self):
            time.sleep(0.001)
            if not (packet := next(self.packets, None)):
                raise RuntimeError("Usb(NoDevice)")
            ring = packet[0] and status.RawRingStatus(0.0, 0, 1, False, packet[1], 0)
            return status.RawStatus(0.0, ring), packet[0]

        def close(self):
            closed.append(True)

    def open_device(signature=inspect.signature(drivers.open), **keywords):  # noqa: B008
        assert signature.bind(**keywords).arguments["raw"]
        return Device()

    usb = drivers.Connection.USB_SUPER
    listed = [drivers.ListedDevice(drivers.Name.PROPHESEE_EVK4, usb, "", "00050423", None)]
    monkeypatch.setattr(drivers, "list_devices", lambda: listed)
    monkeypatch.setattr(drivers, "open", open_device)
    recording = open_recording("camera")
    assert (recording.size, read_until_lost(recording)) == (HD, events)
    assert closed and recording.health.overruns == 1


def test_no_camera_and_no_library(dv, drivers, monkeypatch):
    with pytest.raises(SourceLostError, match="no such camera is attached"):
        open_recording("camera")
    for name in ("dv_processing", "neuromorphic_drivers"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=r'pip install "\.\[camera\]"'):
        open_recording("camera")
