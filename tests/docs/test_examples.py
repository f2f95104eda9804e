"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from footfall import api
from footfall.cli.main import COMMANDS, make_app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = [page for page in PAGES if page.name.startswith("tutorial-")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    api.simulate(folder / "walk.npz", scenario="street", seconds=0.2)
    return folder


@each(TUTORIALS)
def test_a_tutorial_runs_from_top_to_bottom(page, footfall):
    """Its `console` blocks need a camera, a board or root."""
    names, steps = {}, re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.S | re.M)
    assert steps
    for language, block in steps:
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            done = footfall(*words)
            assert (program, done.status) == ("footfall", 0), done.err


@each(page for page in PAGES if blocks(page, "python") and page not in TUTORIALS)
def test_python_examples_run(page, walk, tmp_path, monkeypatch):
    shutil.copytree(walk, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 2


@each(page for page in PAGES if blocks(page, "(?:sh|bash|console|shell)"))
def test_commands_have_the_options_that_examples_give(page):
    root = typer.main.get_command(make_app())
    text = "\n".join(blocks(page, "(?:sh|bash|console|shell)")).replace("\\\n", " ")
    unknown = []
    for line in re.findall(r"(?:^|[|/$] ?)footfall ([^|>#\n]*)", text, re.MULTILINE):
        command, words = root, shlex.split(line)
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {"--help"} | {name for p in command.params for name in p.opts + p.secondary_opts}
        unknown += [(line, w) for w in words if re.fullmatch(r"--?[a-z-]+", w) and w not in known]
        unknown += [line] * (command is root and not line.startswith("-"))
    assert not unknown


@each(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_references_name_every_command_call_and_page():
    commands, calls = ((ROOT / "docs" / name).read_text() for name in ("commands.md", "python.md"))
    assert not [name for name in COMMANDS if f"`{name}" not in commands]
    assert not [name for name in api.__all__ if f"`{name}" not in calls]
    assert not [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()]
