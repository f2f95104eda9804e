"""Plant each fault of `faults/*.toml` in a copy of the tree, and see that its test fails.

A fault is the text to replace, what replaces it, and the `pytest -k` selection within its group's
`test` that must catch it.

Usage: python -m tests.mutation [PART_OF_A_FILE_NAME...]
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PORTIONS = ("hw", "sw", "sim", "models", "boards")
TESTS_FAILED = 1


class Fault(NamedTuple):
    file: str
    test: str
    old: str
    new: str
    selection: str

    def planted_in(self, source):
        assert source.count(self.old) == 1, f"{self.file} must hold {self.old!r} once"
        return source.replace(self.old, self.new)


FAULTS = [
    Fault(group["file"], group["test"], *fault)
    for path in sorted(ROOT.glob("tests/faults/*.toml"))
    for group in tomllib.loads(path.read_text())["group"]
    for fault in group["faults"]
]


def pytest(tree, *arguments):
    # Python's bytecode cache would take a fault of the same length, within a second, for no change.
    variables = {"PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}
    variables["PYTHONPATH"] = os.pathsep.join(str(tree / portion) for portion in PORTIONS)
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "--tb=line", "--disable-warnings", *arguments],
        cwd=tree,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=1800,
        check=False,
    )


def main(parts):
    faults = [fault for fault in FAULTS if not parts or any(part in fault.file for part in parts)]
    missed = 0
    with TemporaryDirectory() as folder:
        tree = Path(folder)
        for name in (*PORTIONS, "tests", "benchmarks"):
            shutil.copytree(ROOT / name, tree / name)
        shutil.copy(ROOT / "pyproject.toml", tree)

        # A test that fails anyway catches nothing.
        for test in dict.fromkeys(fault.test for fault in faults):
            chosen = " or ".join({f"({f.selection})" for f in faults if f.test == test})
            if (clean := pytest(tree, test, "-k", chosen)).returncode:
                sys.exit(f"{clean.stdout}\n{test} fails with no fault planted.")

        for fault in faults:
            path = tree / fault.file
            source = path.read_text()
            path.write_text(fault.planted_in(source))
            done = pytest(tree, fault.test, "-k", fault.selection)
            path.write_text(source)
            # A fault that stops the design from elaborating would say nothing about the test.
            behaved = any(sign in done.stdout for sign in ("assert", "Assert", "CheckFailedError"))
            caught = done.returncode == TESTS_FAILED and behaved
            missed += not caught
            verdict = "caught" if caught else "MISSED"
            print(f"{verdict}  {path.name}: {fault.old!r} -> {fault.new!r}", flush=True)
    print(f"{len(faults) - missed} of {len(faults)} faults caught.")
    return 1 if missed or not faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
