"""The last release's examples still run, and its models are no slower. See its git history."""

import subprocess

import pytest

from footfall import api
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


MODELS = "models/footfall/models/shipped"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "archive", RELEASE, "README.md", "docs", f"{MODELS}/*.onnx"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.fixture(scope="session")
def manual(release):
    for name, (old, new) in UPGRADES.items():
        page = release / "docs" / name
        page.write_text(page.read_text().replace(old, new))
    return sorted(release.rglob("*.md"))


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


@pytest.mark.parametrize(
    ("name", "board", "most_cycles"),
    [
        ("yolo", "ulx3s-85f", 45_000),
        ("presence", "ulx3s-85f", 23_700),
        ("presence", "icebreaker", 240_627),
        ("presence", "tangnano9k", 37_809),
    ],
)
def test_its_models_take_no_more_cycles_and_its_yolo_under_half(release, name, board, most_cycles):
    model = api.load_model(release / MODELS / f"{name}.onnx")
    report = api.fit(model=model, board=board)
    assert report["fits"] and report["grid"] == list(model.front_end.grid)
    assert report["latency_cycles"] <= most_cycles
