"""A compiled kernel is made again when what it takes from another file changes."""

import ast
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from footfall.system.kernels import FOLLOWED

ROOT = Path(__file__).parents[2]
KERNEL = """
from numba import njit
from footfall.trial.constant import VALUE

@njit(cache=True)
def kernel():
    return VALUE

print(kernel(), len(kernel.stats.cache_hits))
"""


def test_a_changed_constant_is_compiled_in(tmp_path):
    (package := tmp_path / "footfall/trial").mkdir(parents=True)
    (package / "__init__.py").write_text((ROOT / "sw/footfall/golden/__init__.py").read_text())
    (package / "kernel.py").write_text(KERNEL)
    outputs = []
    for value in (1, 1, 22):
        (package / "constant.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "-c", "import footfall.trial.kernel"]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, env=os.environ, text=True))
    assert outputs == ["1 0\n", "1 1\n", "22 0\n"]


def names_in(*nodes):
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def test_every_kernel_that_takes_from_another_file_is_followed():
    for path in ROOT.glob("*/footfall/**/*.py"):
        if not re.search("cache=True|@kernel", text := path.read_text()):
            continue
        imported, used = set(), set()
        for node in ast.parse(text).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("footfall"):
                imported |= {alias.asname or alias.name for alias in node.names}
            elif isinstance(node, ast.Assign) and names_in(node.value) & imported:
                imported |= names_in(*node.targets)
            elif isinstance(node, ast.FunctionDef) and node.decorator_list:
                is_compiled = re.search("jit|kernel", ast.unparse(node.decorator_list))
                used |= names_in(*node.body) if is_compiled else set()
        if used & imported:
            module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts[1:]))
            assert f"{module.__name__}.".startswith(tuple(FOLLOWED)), f"{path}: call follow_imports"
