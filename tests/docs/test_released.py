"""The examples in the manual of the last release still run. It is read from the history."""

import subprocess

import pytest

from tests.docs import test_examples as today
from tests.docs.test_examples import ROOT, blocks, walk  # noqa: F401

RELEASE = "b285808"
UPGRADES = {
    "your-network.md": (
        'api.frames("walk.npz")',
        'api.frames("walk.npz", options=api.Options(grid=(144, 112)))',
    ),
}
"""The changelog's steps, for the programs that need one."""


@pytest.fixture(scope="session")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "archive", RELEASE, "README.md", "docs"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    for name, (old, new) in UPGRADES.items():
        page = folder / "docs" / name
        page.write_text(page.read_text().replace(old, new))
    return sorted(folder.rglob("*.md"))


def test_its_commands_and_options_are_still_there(manual):
    assert len(manual) > 20
    for page in manual:
        today.test_commands_have_the_options_that_examples_give(page)


def test_its_programs_still_run(manual, walk, tmp_path, monkeypatch):  # noqa: F811
    """A page whose programs are all still in today's manual runs there."""
    current = [blocks(page, "python") for page in today.PAGES]
    for page in manual:
        if blocks(page, "python") not in [[], *current]:
            today.test_python_examples_run(page, walk, tmp_path / page.stem, monkeypatch)
