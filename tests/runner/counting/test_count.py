"""`count` on files: its lines, its database, and what it refuses."""

import csv
import io
import json
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from footfall import api
from footfall.events.errors import InputError
from footfall.events.writers import write_events
from footfall.runner.counting.database import Database
from footfall.runner.counting.places import Place
from tests.doorway import LINE, OPTIONS, SENSOR, WALK_US, counting, until, walks

pytestmark = pytest.mark.usefixtures("blocks")

ROOT = Path(__file__).parents[3]
NAME = "=1+1,\"<b>'); DROP TABLE crossings; --/#é"
WORDS = ["--no-denoise", "--count-line", "door=80,0,80,120"]


@pytest.fixture
def door(tmp_path):
    write_events(tmp_path / "door.npz", [walks(5)], SENSOR)
    return tmp_path / "door.npz"


def count(source, **arguments):
    return list(api.count(source, **{"lines": {"door": LINE}, "options": OPTIONS} | arguments))


def query(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_the_lines_are_the_steps_of_detects_totals(footfall, door):
    words = [*WORDS, "--count-line", "70,120,70,0"]
    lines = [json.loads(line) for line in footfall("count", door, *words).out.splitlines()]
    results = map(json.loads, footfall("detect", door, *words).out.splitlines())
    expected, before = [], [{"forward": 0, "backward": 0}] * 2
    for result in results:
        for name, was, now in zip(("door", "2"), before, result["crossings"], strict=True):
            ways = [way for way in now if now[way] > was[way]]
            expected += [
                {"t_us": result["t_end_us"], "line": name, "direction": w, **now} for w in ways
            ]
        before = result["crossings"]
    assert lines == expected and before[0] == {"forward": 3, "backward": 2}


def test_a_file_is_counted_once_in_any_format_and_a_new_line_alone(door, tmp_path, caplog):
    database = tmp_path / "a.db"
    assert len(count(door, database=database)) == 5
    api.convert(door, tmp_path / "copy.raw")
    assert count(tmp_path / "copy.raw", database=database) == []
    assert "already in the database" in caplog.text
    again = count(door, database=database, lines={"door": LINE, "new": LINE})
    assert [crossing.line for crossing in again] == ["new"] * 5
    assert count(walks(1), database=database)[0][2:5] == ("forward", 4, 2)


def test_a_file_goes_by_the_option_its_own_dates_or_its_last_change(door, tmp_path):
    def seconds(source, **arguments):
        (tmp_path / "a.db").unlink(missing_ok=True)
        crossing = count(source, database=tmp_path / "a.db", **arguments)[0]
        return crossing.time.timestamp() - crossing.t_us / 1e6

    start = datetime(2024, 5, 1, tzinfo=UTC)
    assert seconds(door, start=start) == pytest.approx(start.timestamp(), abs=0.01)
    assert seconds(walks(1, start_us=1_700_000_000 * 10**6)) == pytest.approx(0, abs=0.001)
    os.utime(door, (0, 1_600_000_000))
    assert seconds(door) == pytest.approx(1_600_000_000 - 5 * WALK_US / 1e6, abs=0.01)


def test_a_name_stays_text_and_a_zone_gives_its_dwell_time(footfall, door):
    words = [
        "--count-line",
        f"{NAME}=80,0,80,120",
        "--zone",
        "mat=0,0,160,120",
        "--zone",
        "0,0,9,9",
    ]
    footfall(
        "count", door, "--no-denoise", *words, "--database", "a.db", "--start", "2024-05-01T09:30Z"
    )
    assert query("a.db", "SELECT DISTINCT line FROM crossings") == [(NAME,)]
    table = footfall("totals", "a.db", "--timezone", "Asia/Kathmandu").out
    head, line, zone, empty = csv.reader(io.StringIO(table))
    assert head[:5] == ["start", "kind", "name", "forward", "backward"]
    assert line == ["2024-05-01T15:00+05:45", "line", f"'{NAME}", "3", "2", "", "", "3"]
    results = api.detect(door, options=OPTIONS, stages=api.Stages(track=True))
    ids = [box.track_id for result in results for box in result.boxes]
    assert (zone[2], int(zone[5]), empty[2], empty[5]) == ("mat", len(set(ids)), "2", "0")
    assert float(zone[6]) == pytest.approx(0.04 * len(ids) / len(set(ids)), abs=0.06)
    assert footfall("totals", "a.db", "-o", "a.db").status == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to count"),
        (["--count-line", "300,0,300,99"], "outside"),
        (["--zone", "300,0,9,9"], "holds no pixel"),
        (["--zone", "1,1,5,5,9"], "each of 3"),
        ([*WORDS, "--count-line", "door=9,0,9,99"], "of its own"),
        (["--count-line", "a\nb=80,0,80,120"], "printable"),
        ([*WORDS, "--database", "door.npz"], "not a database"),
        ([*WORDS, "--model", "presence"], "gives no boxes"),
    ],
)
def test_a_bad_option_is_named(footfall, door, words, message):
    before, done = door.read_bytes(), footfall("count", door, *words)
    assert (done.status, done.out, door.read_bytes()) == (2, "", before)
    assert message in done.err


def test_a_foreign_newer_or_busy_database_is_refused(door, tmp_path):
    query(tmp_path / "other.db", "CREATE TABLE mine (a)")
    with pytest.raises(InputError, match="another program's"):
        count(door, database=tmp_path / "other.db")
    with counting(lines={"door": LINE}, database=tmp_path / "a.db") as (camera, crossings):
        camera.pass_by(2)
        until(lambda: crossings)
        with pytest.raises(InputError, match="in use by another"):
            count(door, database=tmp_path / "a.db")
        assert sum(row.forward for row in api.totals(tmp_path / "a.db")) == 1
    assert query(tmp_path / "a.db", "PRAGMA user_version") == [(1,)]
    query(tmp_path / "a.db", "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        api.totals(tmp_path / "a.db")


def test_an_edit_lasts_until_the_command_line_says_otherwise(tmp_path):
    def settled(*lines):
        with closing(Database(tmp_path / "a.db")) as database:
            places = [Place.of("line", name, (x, 0, x, 9)) for name, x in lines]
            return {place.name: place.points[0] for place in database.merge_places(places)}

    assert settled(("a", 1), ("b", 2), ("c", 3)) == {"a": 1, "b": 2, "c": 3}
    with closing(Database(tmp_path / "a.db")) as database:
        for name, points in (("a", (7, 0, 7, 9)), ("b", None), ("drawn", (8, 0, 8, 9))):
            database.edit_place(("line", name), points)
    assert settled(("a", 1), ("b", 2), ("c", 3)) == settled() == {"a": 7, "c": 3, "drawn": 8}
    assert settled(("a", 4), ("b", 5)) == {"a": 4, "b": 5, "drawn": 8}


def test_a_line_that_is_refused_does_not_replace_the_one_kept(door, tmp_path):
    count(door, database=tmp_path / "a.db")
    with pytest.raises(InputError, match="outside"):
        count(walks(1), database=tmp_path / "a.db", lines={"door": (800, 0, 800, 120)})
    assert len(count(walks(2), database=tmp_path / "a.db", lines={})) == 2


def test_a_full_disk_is_named_and_loses_nothing_that_was_printed(tmp_path):
    printed, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    run = api.count([walks(40)], lines={"door": LINE}, options=OPTIONS, database=tmp_path / "a.db")
    try:
        with pytest.raises(InputError, match=r"a\.db: .* full"):
            for crossing in run:
                printed.append(crossing.t_us)
                resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [t_us for (t_us,) in query(tmp_path / "a.db", "SELECT t_us FROM crossings")] == printed


def test_fifty_kills_lose_nothing_printed_and_count_nothing_twice(tmp_path):
    source, database = tmp_path / "door.npz", tmp_path / "a.db"
    write_events(source, [walks(90)], SENSOR)
    words = ["count", source, *WORDS, "--zone", "0,0,70,120", "--database", database]
    command = [sys.executable, "-m", "tests.runner.counting.killing", "50", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    printed = [tuple(json.loads(line).values())[:5] for line in done.stdout.splitlines()]
    assert len(printed) >= 30
    zones, whole = {"1": (0, 0, 70, 120)}, tmp_path / "whole.db"
    printed += [crossing[:5] for crossing in count(source, zones=zones, database=database)]
    expected = [crossing[:5] for crossing in count(source, zones=zones, database=whole)]
    assert printed == [each for each in expected if each in printed] and len(expected) == 90
    assert query(database, "PRAGMA integrity_check") == [("ok",)]
    for table in ("crossings", "visits", "spans"):
        rows = query(database, f"SELECT * FROM {table}")
        assert rows and rows == query(whole, f"SELECT * FROM {table}")
