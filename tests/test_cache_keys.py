"""A change to the code that makes a cached thing gives it a new key."""

from pathlib import Path

import pytest

from footfall.cosim.verilog import source_digest
from footfall.runner.models import model_path
from footfall.spec.model_file import read_model


def pretend_edit(monkeypatch, name):
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(name))


@pytest.mark.parametrize(
    "name", ["spec/wire/kept_tables.json", "compiler/plan/schedule.py", "gateware/lib/delays.py"]
)
def test_the_gateware_is_compiled_again(name, monkeypatch):
    before = source_digest.__wrapped__()
    pretend_edit(monkeypatch, name)
    assert source_digest.__wrapped__() != before


def test_a_model_is_lowered_again(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))
    read_model(model_path("presence"))
    pretend_edit(monkeypatch, "compiler/lowering/chain.py")
    read_model(model_path("presence"))
    assert len(list((tmp_path / "networks").iterdir())) == 2
