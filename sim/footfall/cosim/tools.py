"""Find the HDL simulators, or install them into the user's cache."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, TypeVar

from filelock import FileLock

from footfall.events.errors import InputError
from footfall.system.cache import cache_folder

Simulator = Literal["verilator", "iverilog"]
T = TypeVar("T")


class _Tool(NamedTuple):
    """`needs` are the other programs that it runs, and `folder` is its place in the cache."""

    title: str
    least_version: str
    needs: tuple[str, ...]
    folder: str


_TOOLS: dict[Simulator, _Tool] = {
    "verilator": _Tool("Verilator", "5.036", ("make", "c++"), "prefix"),
    "iverilog": _Tool("Icarus Verilog", "12.0", ("vvp",), "iverilog"),
}
"""Each is installed alone: only test benches use Icarus, which conda-forge lacks for ARM."""


def system_version(simulator: Simulator) -> str | None:
    """The version of the system's own simulator, if it is new enough and can run."""
    tool = _TOOLS[simulator]
    if not all(map(shutil.which, [simulator, *tool.needs])):
        return None
    banner = subprocess.run([simulator, "-V"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"(\d+)\.(\d+)", banner)
    least = tuple(map(int, tool.least_version.split(".")))
    new_enough = match and (int(match[1]), int(match[2])) >= least
    return match[0] if match and new_enough else None


def installed_version(simulator: Simulator) -> str | None:
    """The version of the simulator in footfall's cache, if it is there."""
    if not (_prefix(simulator) / "complete").exists():
        return None
    return next(_prefix(simulator).glob(f"conda-meta/{simulator}-*.json")).name.split("-")[1]


@cache
def version(simulator: Simulator) -> str:
    """The version that `environment` gives, which is installed first if need be."""
    if found := system_version(simulator):
        return found
    with FileLock(cache_folder("locks") / "simulators.lock"):
        if not installed_version(simulator):
            _install(simulator)
    return str(installed_version(simulator))


@cache
def environment(simulator: Simulator) -> dict[str, str]:
    """Environment variables under which the simulator and its compiler are on the path."""
    version(simulator)
    # A make that started us must not lend its job server or variables to Verilator's.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    if not system_version(simulator):
        variables["PATH"] = f"{_prefix(simulator) / 'bin'}{os.pathsep}{variables.get('PATH', '')}"
        variables.pop("VERILATOR_ROOT", None)
    return variables


def packages(simulator: Simulator, platform: str) -> list[str]:
    """What to ask conda-forge for, on a platform as `sysconfig` names it."""
    wanted = [f"{simulator}>={_TOOLS[simulator].least_version}"]
    if (simulator, platform) == ("verilator", "linux-aarch64"):
        # Verilator calls conda-forge's own compiler by name, and only here does not depend on it.
        wanted.append("gxx_impl_linux-aarch64")
    return wanted


def _prefix(simulator: Simulator) -> Path:
    return cache_folder("simulators") / _TOOLS[simulator].folder


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """In a thread, since a notebook's own has an event loop running already."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def install_packages(wanted: list[str], prefix: Path) -> None:
    """From conda-forge, without root. Its errors are rattler's, which share no base class."""
    import rattler

    async def install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            wanted,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    with TemporaryDirectory(dir=prefix.parent) as downloads:
        run_to_end(install(Path(downloads)))


def _install(simulator: Simulator) -> None:
    tool, prefix = _TOOLS[simulator], _prefix(simulator)
    logging.getLogger(__name__).warning(
        "Installing %s from conda-forge into %s. This happens once, and downloads up to 250 MB.",
        tool.title,
        prefix,
    )
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        install_packages(packages(simulator, sysconfig.get_platform()), prefix)
    except Exception as error:
        raise InputError(
            f"{tool.title} could not be installed from conda-forge: {error}\n"
            f"Check the network, or install {tool.title} {tool.least_version} or later yourself, "
            f"with {' and '.join(tool.needs)} on the path."
        ) from error
    (prefix / "complete").touch()
