import json
import logging
import shutil

import numpy as np
import pytest

from footfall import api
from footfall.cli.main import main
from footfall.events.arrays import LABEL


class Scene:
    """Copies of a recording of 25 windows. The detector's own boxes serve as its true labels."""

    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys
        self.boxes = np.load(path.with_name("own.npy"))

    def copy(self, to):
        to.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(self.path, to)

    def in_frames(self, frames):
        return self.boxes[np.isin(self.boxes["t"] // 40_000, frames)]

    def run(self, *words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *self._capsys.readouterr()

    def scores(self, *words):
        status, out, err = self.run("eval", *words, "--json", "--no-resume")
        assert status == 0, err
        return json.loads(out)

    def is_perfect(self, *words, windows=25):
        scores = self.scores(*words)
        assert [scores[name] for name in ("ap50", "precision", "recall")] == [1, 1, 1]
        assert scores["windows"] == windows

    def refuses(self, *words, naming):
        status, _, err = self.run(*words)
        assert (status, naming in err) == (2, True), err


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    [path] = api.simulate(tmp_path_factory.mktemp("scene") / "walk.npz", seconds=1, grey=False)
    rows = [(r.t_end_us, *box[:4], 0, 0, 1) for r in api.detect(path) for box in r.boxes]
    assert len({row[0] for row in rows}) == 25
    np.save(path.with_name("own.npy"), np.array(rows, LABEL))
    return path


@pytest.fixture
def scene(recorded, capsys):
    yield Scene(recorded, capsys)
    # The command's own handler would keep later tests' notes from pytest.
    logger = logging.getLogger("footfall")
    logger.handlers, logger.propagate = [], True
