"""The parts of a cache key that stand for code and for files."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

# Parsing every module would add a tenth of a second to each start. A test holds these to a parser.
_FROM_IMPORT = re.compile(r"^\s*from (footfall[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PLAIN_IMPORT = re.compile(r"^\s*import (footfall[\w.]*)", re.MULTILINE)
_IMPORT_BY_NAME = re.compile(r"import_module\(\s*f\"(footfall[\w.]+)\.\{")


@cache
def source_digest(*modules: str, excluding: tuple[str, ...] = ()) -> str:
    """Changes with any of `source_files`."""
    digest = hashlib.sha256()
    for path in source_files(modules, excluding):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def source_files(modules: Iterable[str], excluding: tuple[str, ...] = ()) -> list[Path]:
    """These modules of footfall, all that they import however late, and the data files they name.

    `excluding` lists modules and packages not to follow, as when their output is in the key itself.
    """
    seen: dict[str, Path | None] = {}
    data: set[Path] = set()
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name in seen or any(f"{name}.".startswith(f"{each}.") for each in excluding):
            continue
        path = seen[name] = _file_of(name)
        if path:
            imports, named = _uses(path)
            pending += imports
            data.update(named)
    return sorted(data.union(filter(None, seen.values())), key=lambda path: path.parts[::-1])


@cache
def package_versions(*packages: str) -> dict[str, str]:
    from importlib.metadata import version

    return {package: version(package) for package in packages}


def file_stamp(path: Path) -> tuple[object, ...]:
    """Changes when a file does, without reading it. No program can set the status-change time."""
    status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    return str(path.absolute()), status.st_size, status.st_ino, *times


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _uses(path: Path) -> tuple[list[str], list[Path]]:
    text = path.read_text("utf-8")
    return list(_imports(text)), [each for each in _data_files(path.parent) if each.name in text]


def _imports(text: str) -> Iterator[str]:
    """Module names, among them some that turn out to name a class or a function."""
    yield from _PLAIN_IMPORT.findall(text)
    for module, names in _FROM_IMPORT.findall(text):
        yield module
        if (path := _file_of(module)) is None or path.name == "__init__.py":
            yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))
    for package in _IMPORT_BY_NAME.findall(text):
        if path := _file_of(package):
            yield from (f"{package}.{each.stem}" for each in path.parent.iterdir())


@cache
def _file_of(module: str) -> Path | None:
    for portion in import_module("footfall").__path__:
        stem = Path(portion, *module.split(".")[1:])
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path.is_file():
                return path
    return None


@cache
def _data_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix not in ("", ".py")]
