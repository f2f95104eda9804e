"""What the first use of a simulator asks conda-forge for."""

import pytest
import rattler
from rattler import BuildString, GenericVirtualPackage, PackageName, Version

from footfall.cosim import tools
from footfall.events.errors import InputError

ARM_MACHINES = {
    "linux-aarch64": {"__unix": "0", "__linux": "6.1", "__glibc": "2.36"},
    "osx-arm64": {"__unix": "0", "__osx": "14.0"},
}


def test_verilator_comes_with_a_compiler_and_without_icarus():
    assert tools.packages("verilator", "osx-arm64") == ["verilator>=5.036"]
    assert tools.packages("verilator", "linux-aarch64")[1:] == ["gxx_impl_linux-aarch64"]


@pytest.mark.parametrize("platform", ARM_MACHINES)
def test_verilator_and_its_compiler_solve_for_arm(platform, tmp_path):
    if tools.system_version("verilator"):
        pytest.skip("this machine has its own Verilator, and need not reach conda-forge")
    gateway = rattler.Gateway(cache_dir=tmp_path)
    if not any(tools.run_to_end(gateway.query(["conda-forge"], [platform], ["verilator"], False))):
        pytest.skip(f"this mirror of conda-forge has no Verilator at all for {platform}")
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
        for name, version in ARM_MACHINES[platform].items()
    ]
    wanted, platforms = tools.packages("verilator", platform), [platform, "noarch"]
    records = tools.run_to_end(
        rattler.solve(["conda-forge"], wanted, gateway, platforms, virtual_packages=system)
    )
    names = {record.name.normalized for record in records}
    assert {"verilator", "make"} <= names and "iverilog" not in names
    assert any(name.startswith(("gxx", "clangxx")) for name in names)


@pytest.mark.parametrize("simulator", ["verilator", "iverilog"])
def test_each_simulator_is_asked_for_alone(simulator, tmp_path, monkeypatch):
    async def refuse(channels, specs, **_):
        raise RuntimeError(f"no candidates for {[s for s in specs if 'gxx' not in s]}.")

    monkeypatch.setattr(rattler, "solve", refuse)
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))

    async def as_in_a_notebook():
        tools.version.__wrapped__(simulator)

    with pytest.raises(InputError, match=rf"for \['{simulator}>=[\d.]+'\]\.\n.* yourself"):
        tools.run_to_end(as_in_a_notebook())
