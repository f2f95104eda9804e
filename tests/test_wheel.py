"""The wheel holds all that runs, and works outside the checkout with no PyTorch."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]

# Python starts without the site module, so the editable install of the checkout is out of reach.
START = """
import sys
sys.modules["torch"] = sys.modules["brevitas"] = None
from footfall.cli import main
assert "unpacked" in main.__file__
main.main()
"""

USER = """
from footfall import api
reveal_type(api.detect)
api.detcet(1)
api.detect("a.raw", bakend="rtl")
"""


def test_wheel(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "unpacked")
        packed = {name for name in archive.namelist() if name.startswith("footfall/")}
    sources = [path for path in ROOT.glob("*/footfall/**/*.*") if "__pycache__" not in path.parts]
    assert packed == {"/".join(path.relative_to(ROOT).parts[1:]) for path in sources}

    paths = os.pathsep.join([str(tmp_path / "unpacked"), sysconfig.get_path("purelib")])

    def footfall(*words):
        command, variables = [sys.executable, "-S", "-c", START, *words], {"PYTHONPATH": paths}
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)

    (tmp_path / "a.csv").write_text("t,x,y,p\n" + "".join(f"{n},{n % 9},5,1\n" for n in range(99)))
    assert json.loads(footfall("detect", "a.csv", "--size", "64x48"))["t_end_us"] == 40_000

    (tmp_path / "user.py").write_text(USER)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--python-executable", bare_python(tmp_path), "user.py"],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        capture_output=True,
        text=True,
        check=False,
    )
    signature, misspelt_name, misspelt_keyword, *_, summary = checked.stdout.splitlines()
    assert "sources:" in signature and "Iterator[footfall.vision.results.Result]" in signature
    assert 'no attribute "detcet"' in misspelt_name and '"bakend"' in misspelt_keyword
    assert "2 errors" in summary


def bare_python(folder):
    """An environment that holds the unpacked wheel and nothing else."""
    venv.create(folder / "venv")
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (folder / "unpacked" / "footfall").rename(packages / "footfall")
    return folder / "venv" / "bin" / "python"
