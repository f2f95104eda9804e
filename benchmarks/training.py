"""A training step of each shipped recipe, with the scenes that it takes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Row, cpu_seconds
from footfall import api
from footfall.models.recipe import recipe_path
from footfall.runner.models import SHIPPED

STEPS = (10, 50)
SMALL = "[training]\nbatch = 32\nfresh = 12\nvalidation = 8\ndraft_share = 0.8\n"


def run() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        recipe, model = Path(name, "recipe.toml"), Path(name, "model.onnx")
        for shipped in SHIPPED:
            recipe.write_text(recipe_path(shipped).read_text().partition("[training]")[0] + SMALL)
            jobs = [partial(api.train, recipe, model, steps=n, workers=0) for n in STEPS]
            # The difference between two runs leaves out start-up and export.
            short, long = (cpu_seconds(job, repeats=1, warm_up=job is jobs[0]) for job in jobs)
            steps = STEPS[1] - STEPS[0]
            yield Row("Training, 32 frames a step", shipped, steps, "steps", long - short)
