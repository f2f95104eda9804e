import logging
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from footfall.cli.main import main
from tests.programs import blocks, broker, browser, tab  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are loaded, so that its examples
# would depend on the tests that ran before. It has no setting for that.
providers._get_local_constants = providers.Constants


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def signals_as_at_a_terminal():
    """A shell's `&` and `nohup` have these ignored, and a test that sends one would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def footfall(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code, *capsys.readouterr())

    yield run
    # The command's own handler would keep later tests' notes from pytest.
    logger = logging.getLogger("footfall")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="session")
def data():
    """The folder of other people's recordings."""
    if "FOOTFALL_DATA" not in os.environ:
        pytest.skip("FOOTFALL_DATA does not name a folder of real recordings")
    return Path(os.environ["FOOTFALL_DATA"])
