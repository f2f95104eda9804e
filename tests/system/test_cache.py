"""The cache gives what was made, once, and nothing that has been damaged."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from footfall.system import cache
from footfall.system.cache import Entry


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))
    return tmp_path


def write(text):
    return lambda folder: (folder / "a").write_text(text)


def test_a_key_keeps_its_parts_apart():
    assert Entry("kind", b"ab", b"c").data(lambda: b"first") == b"first"
    assert Entry("kind", b"ab", b"c").data(lambda: b"second") == b"first"
    assert Entry("kind", b"a", b"bc").data(lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[::-1], lambda _: b""])
def test_a_damaged_entry_is_made_again(damage):
    file, folder = Entry("kind", 1), Entry("kind", 2)
    file.data(lambda: b"old")
    file.path.write_bytes(damage(file.path.read_bytes()))
    assert file.data(lambda: b"new") == b"new"
    for name in ("a", "checksums.json"):
        path = folder.folder(write("old")) / name
        path.write_bytes(damage(path.read_bytes()))
        assert (folder.folder(write(name)) / "a").read_text() == name


def test_a_failure_leaves_its_log_but_no_entry():
    entry = Entry("kind", 1)
    with pytest.raises(ZeroDivisionError):
        entry.folder(lambda folder: write("log")(folder) / 0)
    assert (entry.path / "a").read_text() == "log"
    assert (entry.folder(write("made")) / "a").read_text() == "made"


def test_a_folder_is_made_by_one_at_a_time():
    makers = []

    def use(number):
        Entry("kind").folder(lambda _: (makers.append(number), time.sleep(0.1)))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(use, range(3)))
    assert len(makers) == 1


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    (folder / "kind").touch()
    assert Entry("kind", 1).data(lambda: b"made") == b"made"
    assert (Entry("kind", 2).folder(write("made")) / "a").read_text() == "made"


def test_the_old_and_the_least_recently_used_go(monkeypatch):
    entries = [Entry("kind", number) for number in range(4)]
    for entry, days in zip(entries, (1, 2, 3, 31), strict=True):
        entry.data(lambda: bytes(68))
        os.utime(entry.path, (0, time.time() - days * 86400))
    for limit, kept in ((1000, [True, True, True, False]), (200, [True, False, True, False])):
        monkeypatch.setattr(cache, "MAX_BYTES", limit)
        entries[2].data(bytes)
        cache._prune.__wrapped__(entries[0].path.parent)
        assert [entry.path.exists() for entry in entries] == kept
