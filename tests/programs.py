"""Fixtures for the real programs that the live features are tested against, on loopback."""

import os
import shutil
import subprocess

import pytest

from footfall.cosim.tools import install_packages
from footfall.system.cache import Entry
from tests.doorway import find_block, free_port, listens, until

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def missing(reason):
    """CI sets the variable, so that it cannot pass by skipping."""
    (pytest.fail if os.environ.get("FOOTFALL_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture
def blocks(monkeypatch):
    monkeypatch.setattr("footfall.runner.detector.Detector.find", find_block)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as driver:
        try:
            # With no path, Playwright takes its own.
            path = next(filter(None, map(shutil.which, names)), None)
            chromium = driver.chromium.launch(executable_path=path, args=_QUIET)
        except Error:
            missing(
                "There is no Chromium. Without root, run: .venv/bin/playwright install chromium"
            )
        yield chromium
        chromium.close()


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def tab(browser, request):
    """Any script error, alert or request to elsewhere fails the test."""
    context, trouble = browser.new_context(**request.param), []
    page = context.new_page()
    page.set_default_timeout(30_000)
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda d: d.accept() if d.type == "confirm" else trouble.append(d.message))
    own = ("data:", "file:", "http://127.0.0.1:")
    page.on("request", lambda each: each.url.startswith(own) or trouble.append(each.url))
    yield page
    context.close()
    assert trouble == []


class Mosquitto:
    def __init__(self, program, folder):
        self.port, self._program, self._settings = free_port(), program, folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, anonymous="true"):
        self._settings.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous {anonymous}\n")
        command = [self._program, "-c", self._settings]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def broker(tmp_path):
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        try:
            prefix = Entry("programs", "mosquitto").folder(
                lambda to: install_packages(["mosquitto"], to)
            )
        except Exception as error:  # rattler's errors share no base class
            missing(f"mosquitto could not be installed from conda-forge: {error}")
        program = next(prefix.glob("*bin/mosquitto"))
    broker = Mosquitto(program, tmp_path)
    broker.start()
    yield broker
    broker.stop()
