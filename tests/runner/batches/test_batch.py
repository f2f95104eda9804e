"""Batches over many recordings: here, in worker processes and on a Dask cluster."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

from footfall import api
from footfall.events.arrays import LABEL
from footfall.events.errors import IncompleteError, InputError
from footfall.events.writers import write_events
from footfall.runner.batches import scheduler
from footfall.runner.batches.batch import Batch
from footfall.system.output import until_failure, whole_file
from tests import doorway
from tests.runner.batches.jobs import Lines

ROOT = Path(__file__).parents[3]


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path / "cache"))
    (tmp_path / "marks").mkdir()
    return Lines(tmp_path / "marks")


def files(folder, texts):
    paths = [folder / f"f{n}" for n in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def started(job):
    """The names of the files that were started since the last call."""
    marks = list(job.marks.glob("f*"))
    for mark in marks:
        mark.unlink()
    return sorted(mark.stem for mark in marks)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.mark.parametrize("jobs", [None, 2])
def test_a_bad_file_is_reported_and_the_rest_are_kept(tmp_path, job, jobs, caplog):
    many = " ".join(map(str, range(600)))
    paths, shown = files(tmp_path, [many, "a bad b", "note", "", *"cdefghijklmn"]), []
    lines = Batch(jobs=jobs).map(job, paths, shown.append)
    with pytest.raises(IncompleteError, match="1 of 16"), until_failure(lines) as kept:
        with whole_file(tmp_path / "out") as scratch:
            scratch.write_text(" ".join(kept))
    assert (tmp_path / "out").read_text().split() == [*many.split(), "a", "note", *"cdefghijklmn"]
    assert caplog.messages == [f"{paths[1]}: bad", "f2 has a note"]
    assert shown == sorted(shown) and shown[-1] == 1
    here = {mark.suffix for mark in job.marks.iterdir()} == {f".{os.getpid()}"}
    assert here == (jobs is None)


def test_nothing_good_is_plain_bad_input(tmp_path, job):
    with pytest.raises(InputError) as caught:
        list(Batch().map(job, files(tmp_path, ["bad", "bad"])))
    assert not isinstance(caught.value, IncompleteError)


def test_a_file_that_crashes_its_worker_takes_no_other_with_it(tmp_path, job, caplog):
    found = []
    with pytest.raises(IncompleteError):
        found.extend(Batch(jobs=2).map(job, files(tmp_path, ["a", "crash", "b", "c"])))
    assert found == ["a", "b", "c"]
    assert "f1: the process that read it crashed" in caplog.text


def test_a_stopped_run_resumes_but_not_over_a_changed_file(tmp_path, job, caplog):
    paths = files(tmp_path, ["note", "b", "c " * 600, "d"])
    run = Batch().map(job, paths)
    assert len(list(islice(run, 400))) == 400
    run.close()
    assert started(job) == ["f0", "f1", "f2"]
    assert (tmp_path / "cache/runs").stat().st_mode & 0o777 == 0o700
    paths[1].write_text("changed")
    caplog.clear()
    assert list(Batch().map(job, paths)) == ["note", "changed", *"c" * 600, "d"]
    assert started(job) == ["f1", "f2", "f3"]
    assert "f0 has a note" in caplog.messages
    assert len(list((tmp_path / "cache/runs").iterdir())) == 1, "only the old f1 is left to age"


@pytest.mark.parametrize(
    "change", ["a flipped bit", "new code", "a file of the same size and date"]
)
def test_resuming_never_gives_stale_or_damaged_work(tmp_path, job, monkeypatch, change):
    paths = files(tmp_path, ["a", "b", "bad"])
    with pytest.raises(IncompleteError):
        list(Batch().map(job, paths))
    started(job)
    if change == "a flipped bit":
        for entry in (tmp_path / "cache/runs").iterdir():
            entry.write_bytes(entry.read_bytes()[:-9] + b"\1" + entry.read_bytes()[-8:])
    elif change == "new code":
        monkeypatch.setattr(scheduler, "source_digest", lambda *_: "edited")
    else:
        time.sleep(0.02)
        for path in paths[:2]:
            before = path.stat()
            path.write_text(path.read_text())
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    paths[2].write_text("c")
    assert list(Batch().map(job, paths)) == ["a", "b", "c"]
    assert started(job) == ["f0", "f1", "f2"]


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("name", ["classes.txt", "a/0.txt"])
def test_a_resumed_score_follows_labels_of_the_same_size_and_date(tmp_path, job, name):
    (folder := tmp_path / "set" / "a").mkdir(parents=True)
    write_events(tmp_path / "set/a.npz", [doorway.walk(0)[:32]], doorway.SENSOR)
    (tmp_path / "set/bad.npz").write_text("PK")
    np.save(tmp_path / "set/bad_bbox.npy", np.zeros(1, LABEL))
    (tmp_path / "set/classes.txt").write_text("person\ncar\n")
    (folder / "0.txt").write_text("0 0.37 0.5 0.15 0.5\n1 0.80 0.5 0.15 0.5\n")

    def recall():
        scoring = api.Scoring(label_rate_hz=25)
        return api.evaluate(
            folder.parent, options=doorway.OPTIONS, scoring=scoring, keep_going=True
        )["recall"]

    assert recall() == 1
    before, lines = (path := folder.parent / name).stat(), path.read_text().splitlines(True)
    path.write_text(
        "".join(lines[::-1]) if name == "classes.txt" else "".join(lines).replace("0.37", "0.07")
    )
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert recall() == 0


def test_two_runs_at_once_both_finish(tmp_path, job):
    paths = files(tmp_path, "abc")
    pairs = zip(Batch().map(job, paths), Batch().map(job, paths), strict=True)
    assert list(pairs) == [("a", "a"), ("b", "b"), ("c", "c")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_leaves_no_process_and_keeps_what_was_done(tmp_path, job, stop):
    paths = files(tmp_path, ["a", "wait", "wait"])
    script = (
        "import signal, sys, pathlib\n"
        "from footfall.runner.batches.batch import Batch\n"
        "from tests.runner.batches.jobs import Lines\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "marks, *paths = map(pathlib.Path, sys.argv[1:])\n"
        "for line in Batch(jobs=2).map(Lines(marks), paths): print(line, flush=True)"
    )
    command = [sys.executable, "-c", script, job.marks, *paths]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"a\n"
            until(lambda: len(list(job.marks.iterdir())) == 3)
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(stop)

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 2 and until(lambda: all(map(is_gone, children)))
    started(job)
    (job.marks / "go").touch()
    assert subprocess.check_output(command, cwd=ROOT).split() == [b"a", b"wait", b"wait"]
    assert started(job) == ["f1", "f2"]


def test_a_cluster_that_loses_a_worker_gives_the_serial_result(tmp_path, job):
    from distributed import LocalCluster

    paths = files(tmp_path, ["a", "b", "c wait d", *"efgh"])
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        with ThreadPoolExecutor(1) as thread:
            batch = Batch(cluster=cluster.scheduler_address)
            outputs = thread.submit(lambda: list(batch.map(job, paths)))
            try:
                (mark,) = until(lambda: list(job.marks.glob("f2.*")))
                os.kill(int(mark.suffix[1:]), signal.SIGKILL)
            finally:
                (job.marks / "go").touch()
            found = outputs.result(120)
    assert started(job).count("f2") == 2
    assert found == list(Batch(jobs=1).map(job, paths))
