"""Find the HDL simulators, or install them into the user's cache."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock

from footfall.events.errors import InputError
from footfall.system.cache import cache_folder

Simulator = Literal["verilator", "iverilog"]

_PACKAGES = ["verilator>=5.036", "iverilog>=12"]
_LEAST_VERSION = {"verilator": (5, 36), "iverilog": (12, 0)}
_NEEDS = {"verilator": ["make", "c++"], "iverilog": ["vvp"]}


def system_version(simulator: Simulator) -> str | None:
    """The version of the system's own simulator, if it is new enough and can run."""
    if not all(map(shutil.which, [simulator, *_NEEDS[simulator]])):
        return None
    banner = subprocess.run([simulator, "-V"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"(\d+)\.(\d+)", banner)
    new_enough = match and (int(match[1]), int(match[2])) >= _LEAST_VERSION[simulator]
    return match[0] if match and new_enough else None


def installed_version(simulator: Simulator) -> str | None:
    """The version of the simulator in footfall's cache, if it is there."""
    if not (_prefix() / "complete").exists():
        return None
    return next(_prefix().glob(f"conda-meta/{simulator}-*.json")).name.split("-")[1]


@cache
def version(simulator: Simulator) -> str:
    """The version that `environment` gives, which is installed first if need be."""
    if found := system_version(simulator):
        return found
    with FileLock(cache_folder("locks") / "simulators.lock"):
        if not installed_version(simulator):
            _install()
    return str(installed_version(simulator))


@cache
def environment(simulator: Simulator) -> dict[str, str]:
    """Environment variables under which the simulator and its compiler are on the path."""
    version(simulator)
    # A make that started us must not lend its job server or variables to Verilator's.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    if not system_version(simulator):
        variables["PATH"] = f"{_prefix() / 'bin'}{os.pathsep}{variables.get('PATH', '')}"
        variables.pop("VERILATOR_ROOT", None)
    return variables


def _prefix() -> Path:
    return cache_folder("simulators") / "prefix"


def _install() -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, _prefix(), cache_dir=downloads, show_progress=False)

    downloads = _prefix().with_name("downloads")
    logging.getLogger(__name__).warning(
        "Installing Verilator and Icarus Verilog from conda-forge into %s. This happens once, and "
        "downloads about 250 MB.",
        _prefix(),
    )
    shutil.rmtree(_prefix(), ignore_errors=True)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise InputError(
            f"Verilator could not be installed from conda-forge: {error}\n"
            "Check the network, or install Verilator 5.036 or later, make and a C++ compiler."
        ) from error
    shutil.rmtree(downloads)
    (_prefix() / "complete").touch()
