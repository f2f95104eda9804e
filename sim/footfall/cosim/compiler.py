"""Verilog and a C++ harness to a shared library, cached by design and tool version."""

import ctypes
import hashlib
import logging
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from footfall.cosim import tools
from footfall.events.errors import CheckFailedError
from footfall.system.cache import cache_folder
from footfall.system.cores import usable_cores
from footfall.system.output import whole_file

_VERILATOR = [
    *("verilator", "--cc", "--exe", "--top-module", "top", "-o", "top.so", "-O3"),
    *("--x-assign", "fast", "--x-initial", "fast", "--no-assert", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("-CFLAGS", "-fPIC -fvisibility=hidden", "-LDFLAGS", "-shared -static-libstdc++"),
]


def library(
    verilog: Callable[[], str], harness: str, *, key: str | None = None, flags: Sequence[str] = ()
) -> ctypes.CDLL:
    """The harness, compiled around the module `top`.

    `key` names the design, so that a cached library spares making the Verilog. Without it, the
    Verilog itself is the key.
    """
    text = verilog() if key is None else None
    arguments = [*_VERILATOR, *flags]
    identity = repr((text or key, harness, arguments, tools.version("verilator")))
    path = cache_folder("verilator") / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.so"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            logging.getLogger(__name__).info("Compiling the RTL. This design is cached afterwards.")
            with TemporaryDirectory() as folder, whole_file(path) as scratch:
                (Path(folder) / "top.v").write_text(text or verilog())
                (Path(folder) / "harness.cpp").write_text(harness)
                shutil.copy(_build(Path(folder), arguments), scratch)
    return ctypes.CDLL(str(path))


def _build(folder: Path, arguments: list[str]) -> Path:
    _run([*arguments, "top.v", "harness.cpp"], folder)
    # Verilator's run-time library takes longer to compile than a small design, and never changes.
    runtime_key = hashlib.sha256(repr((arguments, tools.version("verilator"))).encode())
    runtime = cache_folder("verilator") / f"runtime-{runtime_key.hexdigest()[:16]}"
    objects = folder / "obj_dir"
    for compiled in runtime.glob("*.o"):
        shutil.copy(compiled, objects)
    levels = ["OPT_FAST=-O1", "OPT_SLOW=-O0", "OPT_GLOBAL=-O1"]
    _run(["make", "-f", "Vtop.mk", f"-j{usable_cores()}", *levels], objects)
    for compiled in objects.glob("verilated*.o"):
        with whole_file(runtime / compiled.name) as scratch:
            shutil.copy(compiled, scratch)
    return objects / "top.so"


def _run(command: list[str], folder: Path) -> None:
    environment = tools.environment("verilator")
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise CheckFailedError(f"The RTL did not compile:\n{done.stderr[-4000:]}")
