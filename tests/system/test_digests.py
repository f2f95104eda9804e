"""A change to the code that shapes a cached thing gives it a new key, and no other change does."""

from pathlib import Path

import grimp
import pytest

from footfall.runner.models import model_path
from footfall.spec.model_file import read_model
from footfall.system import digests
from footfall.system.digests import source_digest, source_files
from footfall.vision.runtime import OnnxNetwork

ROOT = Path(__file__).parents[2]
CHIP, DETECT = "footfall.cosim.chip", "footfall.api.detection"


@pytest.fixture
def edit(monkeypatch):
    """Pretends that a source file has changed."""

    def edit(name):
        assert list(ROOT.glob(f"*/footfall/{name}"))
        read = Path.read_bytes
        monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(name))
        source_digest.cache_clear()

    yield edit
    source_digest.cache_clear()


def test_every_import_that_a_parser_finds_is_followed():
    packages = [f"footfall.{path.parent.name}" for path in ROOT.glob("*/footfall/*/__init__.py")]
    graph = grimp.build_graph(*packages, cache_dir=None)
    assert len(graph.modules) > 300
    for module in graph.modules:
        found = set(digests._imports(digests._file_of(module).read_text()))
        assert graph.find_modules_directly_imported_by(module) <= found, module


@pytest.mark.parametrize(
    ("module", "name", "shapes"),
    [
        (CHIP, "gateware/lib/delays.py", True),
        (CHIP, "events/arrays.py", True),
        (CHIP, "system/errors.py", True),
        (CHIP, "spec/wire/kept_tables.json", True),
        (CHIP, "report/page.py", False),
        (CHIP, "events/formats/dat.py", False),
        ("footfall.models.hls", "models/nnet_thresholds.h", True),
        ("footfall.boards.bitstream.builder", "boards/bitstream/placer/anneal.py", True),
        (DETECT, "events/formats/dat.py", True),
        (DETECT, "golden/network.py", True),
        (DETECT, "cli/main.py", False),
    ],
)
def test_a_digest_covers_what_shapes_its_entry(module, name, shapes, edit):
    before = source_digest(module)
    edit(name)
    assert (source_digest(module) != before) == shapes


def test_what_is_excluded_is_not_followed():
    files = source_files([CHIP], excluding=("footfall.gateware",))
    assert files and not [path for path in files if "gateware" in path.parts]


def test_a_model_is_lowered_and_exported_again(tmp_path, monkeypatch, edit):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))
    counts = []
    for name in ("report/page.py", "cli/main.py", "spec/graph.py"):
        edit(name)
        OnnxNetwork(read_model(model_path("presence")).graph)
        counts.append(
            [len(list((tmp_path / kind).iterdir())) for kind in ("graphs", "onnxruntime")]
        )
    assert counts == [[1, 1], [1, 1], [2, 2]]
