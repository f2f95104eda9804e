"""With a fault planted in one stage, `verify` must fail and name that stage."""

from pathlib import Path

from footfall import api
from footfall.cosim import chip
from footfall.events.recording import Recording
from footfall.gateware.front_end import filters
from footfall.gateware.link import envelope
from footfall.system.digests import source_digest
from tests.streams import SENSOR, model, scattered


def verify_with_fault(monkeypatch, name, live=False, **options):
    monkeypatch.setattr(chip, "source_digest", lambda module: f"{source_digest(module)} {name}")
    recording = Recording.of(scattered(1, count=600), SENSOR, name="walk")
    recording = api.open_recording(recording.chunks(100), size=SENSOR) if live else recording
    choices = api.Options(correlation_us=500, neighbours=2)
    return api.verify(recording, model=model(), design="frontend", options=choices, **options)


def test_a_fault_in_the_filters_is_named_and_saved_as_a_waveform(monkeypatch, tmp_path):
    monkeypatch.setattr(filters, "_count", lambda bits: bits.any() * 8)
    report = verify_with_fault(monkeypatch, "filters", waves=tmp_path / "a.vcd")
    assert (report.match, report.source) == (False, "walk")
    assert (report.mismatch.stage, report.mismatch.window) == ("filters", 0)
    assert report.mismatch.golden != report.mismatch.rtl
    assert f"#{10 * report.mismatch.cycle}\n" in Path(tmp_path / "a.vcd").read_text()


def test_a_fault_is_named_on_a_source_that_can_be_read_only_once(monkeypatch, tmp_path):
    monkeypatch.setattr(filters, "_count", lambda bits: bits.any() * 8)
    report = verify_with_fault(monkeypatch, "filters", live=True, waves=tmp_path / "a.vcd")
    assert report.mismatch.stage == "filters" and (tmp_path / "a.vcd").exists()


def test_a_fault_in_the_crc_is_named(monkeypatch):
    from amaranth.lib.crc.catalog import CRC32_BZIP2

    monkeypatch.setattr(envelope, "CRC32_ISO_HDLC", CRC32_BZIP2)
    assert verify_with_fault(monkeypatch, "crc").mismatch.stage == "envelope"
