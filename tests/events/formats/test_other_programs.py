"""Recordings as other programs write them. Each must give its events with no option."""

import bz2
import gc
import gzip
import json
import lzma
import struct
import tempfile
import zipfile
from datetime import datetime

import h5py
import numpy as np
import pytest
import scipy.io
import zstandard

from benchmarks import containers
from benchmarks.streams import raw_words, write_file
from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.open import find_recordings, open_recording
from footfall.events.options import ReadOptions
from footfall.events.sensors import DAVIS346, GEN1, GENX320, HD, VGA
from footfall.events.writers import write_events


def scene(size=DAVIS346, count=3000, span_us=200_000):
    rng = np.random.default_rng(0)
    t, x, y = np.sort(rng.integers(span_us, size=count)), *rng.integers(size, size=(count, 2)).T
    x[5:7], y[5:7] = (0, size[0] - 1), (0, size[1] - 1)
    return Events.of(t, x, y, rng.integers(2, size=count))


def wide(events):
    return [getattr(events, name).astype(np.int64) for name in "txyp"]


T, X, Y, P = wide(scene())


def test_the_shared_samples_read_to_their_values(data, caplog):
    folder = data / "faults/recordings"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        try:
            recording = open_recording(folder / name)
            events = recording.read()
        except InputError as error:
            assert expected["or_refuse_naming"] in str(error).replace(name, "")
            continue
        if name.startswith("nanoseconds"):
            assert "--time-unit ns" in caplog.text
            continue
        found = {"events": len(events), "on_events": events.p.sum(), **recording.size._asdict()}
        found |= {"t_first_us": events.t[0], "t_last_us": events.t[-1]}
        found |= {"sum_x": events.x.sum(), "sum_y": events.y.sum()}
        assert all(found[key] == expected[key] for key in found.keys() & expected.keys()), name


def text(path, header, *columns, separator=",", format="%d"):
    np.savetxt(path, np.c_[columns], format, separator, header=header, comments="")


def hdf5(path, arrays, userblock=0, **attributes):
    with h5py.File(path, "w", userblock_size=userblock) as file:
        file.update(arrays)
        file.attrs.update(attributes)


def openmv(types=P):
    rows = np.c_[types, T // 10**6, T // 1000 % 1000, T % 1000, X, Y]
    triggers = rows[::100] * [0, 1, 1, 1, 0, 0] + [3, 0, 0, 0, 0, 0]
    return np.insert(rows, np.arange(0, len(rows), 100), triggers, axis=0)


def folder_of(path, **arrays):
    path.mkdir()
    for name, values in arrays.items():
        np.save(path / name, values)


def packed(opener):
    def write(path):
        with opener(path, "wb") as stream:
            text(stream, "t,x,y,p", T, X, Y, P)

    return write


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("walk/calib.txt", "walk/images/0.png", "__MACOSX/._events.txt"):
            archive.writestr(name, "1")
        with archive.open("walk/events.txt", "w") as stream:
            text(stream, "", T, X, Y, P)


def event_stream(flag_bits):
    def write(path):
        longest, out = (
            0xFF >> flag_bits,
            [b"Event Stream", struct.pack("<4B2H", 2, 0, 0, flag_bits, 346, 260)],
        )
        for step, x, y, p in zip(np.diff(T, prepend=0).tolist(), X, Y, P, strict=True):
            out.append(bytes([longest << flag_bits | 1]) * (step // longest))
            out.append(struct.pack("<B2H", (step % longest << 1 | p) << flag_bits - 1, x, 259 - y))
            out.append(struct.pack("<B2H", 1, x, y) if flag_bits == 2 else b"")
        path.write_bytes(b"".join(out))

    return write


SECONDS = ["%.6f", "%d", "%d", "%d"]
PROSE = "# Format is time (float s), x, y, polarity (0=off, 1=on)"
STRUCT = {"x": X, "y": Y, "p": 2 * P - 1, "ts": T}
WRITERS = {
    "faery.csv": lambda f: text(f, "t,x@346,y@260,on", T, X, Y, P),
    "one_two.csv": lambda f: text(f, "x,y,p,ts", X, Y, P + 1, T),
    "one_two_bare.csv": lambda f: text(f, "", X, Y, P + 1, T),
    "bytes.csv": lambda f: text(f, "", T, X, Y, 255 * P),
    "y_first.csv": lambda f: text(f, "", T, Y, X, P),
    "y_first_sized.csv": lambda f: text(f, "346 260", T, Y, X, P),
    "ros.csv": lambda f: text(f, "x,y,secs,nsecs,pol", X, Y, T // 10**6, T % 10**6 * 1000, P),
    "two_units.csv": lambda f: text(f, "t_ms,t_us,x,y,p", T // 1000, T, X, Y, P),
    "openmv.csv": lambda f: text(f, "type,sec,ms,us,x,y", openmv()),
    "openmv_bare.csv": lambda f: text(f, "", openmv()),
    "openmv.npy": lambda f: np.save(f, openmv().astype("u2")),
    "v2e.txt": lambda f: text(
        f,
        f"#!events.txt\n{PROSE} as specified at a page\n# Creation time: 1",
        T / 1e6,
        X,
        Y,
        P,
        separator=" ",
        format=SECONDS,
    ),
    "v2e_labelled.txt": lambda f: text(
        f,
        f"{PROSE}, signal/noise (1/0)",
        T / 1e6,
        X,
        Y,
        P,
        X % 2,
        separator=" ",
        format=[*SECONDS, "%d"],
    ),
    "prose.txt": lambda f: text(
        f, "% each line: y, x, polarity and time in us", Y, X, P, T, separator=" "
    ),
    "unsigned.h5": lambda f: hdf5(f, {"events": np.c_[T, X, Y, 2 * P - 1].astype("u4")}),
    "unsigned.npz": lambda f: np.savez(f, t=T, x=X, y=Y, p=(2 * P - 1).astype("u1")),
    "unsigned64.npy": lambda f: np.save(f, np.c_[T, X, Y, 2 * P - 1].astype("u8")),
    "height_first.h5": lambda f: hdf5(
        f, {"e/ts": T / 1e6, "e/xs": X, "e/ys": Y, "e/ps": P > 0}, sensor_resolution=(260, 346)
    ),
    "stated_unit.h5": lambda f: hdf5(f, {"t": T * 1000, "xy": np.c_[X, Y], "p": P}, time_unit="ns"),
    "height_first.npz": lambda f: np.savez(
        f, t=T, xy=np.array([X, Y]), p=P, sensor_size=(260, 346)
    ),
    "from_one.npz": lambda f: np.savez(f, t=T, x=X + 1, y=Y + 1, p=P, width=346, height=260),
    "struct.mat": lambda f: scipy.io.savemat(f, {"TD": STRUCT}, do_compression=True),
    "nested.mat": lambda f: scipy.io.savemat(f, {"aedat": {"data": {"polarity": STRUCT}}}),
    "variables.mat": lambda f: scipy.io.savemat(
        f, STRUCT | {"x": X + 1.0, "y": Y + 1.0}, oned_as="column"
    ),
    "matrix.mat": lambda f: scipy.io.savemat(f, {"data": np.c_[X, Y, P, T] / 1}),
    "struct73.mat": lambda f: hdf5(f, {f"TD/{k}": v[None] / 1 for k, v in STRUCT.items()}, 512),
    "matrix73.mat": lambda f: hdf5(f, {"data": np.array([T, X, Y, P]) / 1}, 512),
    "evimo": lambda f: folder_of(
        f, dataset_events_t=T / 1e6, dataset_events_xy=np.c_[X, Y], dataset_events_p=P
    ),
    "memmap": lambda f: folder_of(
        f, t=T[:, None] / 1e6, xy=np.c_[X, Y], p=P[:, None], images=np.zeros((2, 3, 3))
    ),
    "a.csv.gz": packed(gzip.open),
    "a.csv.bz2": packed(bz2.open),
    "a.csv.xz": packed(lzma.open),
    "a.csv.zst": packed(zstandard.open),
    "rpg.zip": zipped,
    "dvs.es": event_stream(1),
    "atis.es": event_stream(2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_its_events_with_no_option(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert find_recordings([tmp_path]) == [tmp_path / name]
    recording = open_recording(tmp_path / name)
    assert (Events.join(recording.chunks(700)), recording.size) == (scene(), DAVIS346)


def refiring():
    """Milliseconds at five events a tick, where each pixel fires again a tick later."""
    n = np.arange(20_000)
    t, place = n // 5, n % 5 + n // 10 * 5
    return {"t": t, "x": place % 346, "y": place // 346, "p": t % 2}


def arrays(**changed):
    return lambda path: np.savez(path, **{"t": T, "x": X, "y": Y, "p": P} | changed)


REFUSED = {
    "dense milliseconds": (arrays(t=T // 5000), "ms or us.*--time-unit"),
    "very dense milliseconds": (
        arrays(t=np.arange(30_000) // 9000, x=X.repeat(10), y=Y.repeat(10), p=P.repeat(10)),
        "ms or us",
    ),
    "brief milliseconds": (arrays(t=T // 1000, width=346, height=260), "ms or us.*--time-unit"),
    "longer milliseconds": (
        arrays(t=np.arange(9000) // 30, x=np.tile(X, 3), y=np.tile(Y, 3), p=np.tile(P, 3)),
        "ms or us",
    ),
    "refiring milliseconds": (arrays(**refiring()), "ms or us.*--time-unit"),
    "dates in milliseconds": (arrays(t=T + 1_700_000_000_000), "ms or us.*--time-unit"),
    "nanoseconds of a camera": (arrays(t=T * 1000), "us or ns.*--time-unit"),
    "fine milliseconds": (arrays(t=T / 1e4 + 1e-6), "s, ms or us.*--time-unit"),
    "float32 seconds": (arrays(t=(1.5e9 + T / 1e6).astype("f4")), "dates rounded"),
    "float32 microseconds": (arrays(t=(1.5e15 + T).astype("f4")), "times are float32"),
    "whole seconds": (arrays(t=1_500_000_000 + T // 10**5), "dates rounded"),
    "scaled pixels": (arrays(x=X * 32, y=Y * 32), "coordinates"),
    "scaled pixels on a sensor": (arrays(x=X * 4, y=Y * 4, width=346, height=260), "coordinates"),
    "fractions of the sensor": (arrays(x=X / 346, y=Y / 260), "coordinates are fractions"),
    "no ON": (arrays(p=P - 1), "polarity"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_rightly_is_refused(name, tmp_path):
    write, cause = REFUSED[name]
    write(tmp_path / "a.npz")
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "a.npz").read()


def test_seconds_that_begin_with_a_frame_at_zero_are_not_rounded_to_microseconds():
    rows = np.tile(np.c_[T / 1e6, X, Y, P], (3, 1))
    rows[:6000, 0] = 0
    with pytest.raises(InputError, match="--time-unit"):
        open_recording(rows, options=ReadOptions(columns="txyp")).read()


def test_nanoseconds_from_zero_get_a_note(tmp_path, caplog):
    arrays(t=T * 1000 + T % 1000)(tmp_path / "a.npz")
    open_recording(tmp_path / "a.npz", size=DAVIS346)
    assert "--time-unit ns" in caplog.text
    assert open_recording(tmp_path / "a.npz", options=ReadOptions(time_unit="ns")).read() == scene()


@pytest.mark.parametrize("t", [T * 1000, T // 5000])
def test_our_own_files_are_in_microseconds(t, tmp_path, caplog):
    write_events(tmp_path / "a.npz", [Events.of(t, X, Y, P)], DAVIS346)
    assert np.array_equal(open_recording(tmp_path / "a.npz").read().t, t) and not caplog.text


def test_rows_of_neither_polarity_are_no_events(tmp_path):
    text(tmp_path / "celex.csv", "", Y, X, X + Y, (2 * P - 1) * (X % 5 > 0), T)
    recording = open_recording(tmp_path / "celex.csv", options=ReadOptions(columns="y,x,_,p,t"))
    assert recording.read() == scene()[X % 5 > 0]


@pytest.mark.parametrize("header", ["", "# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n"])
def test_v2e_s_aedat_of_a_dvs640(header, tmp_path):
    t, x, y, p = wide(scene(VGA))
    records = np.c_[(479 - y) << 11 | (639 - x) << 1 | p, t].astype(">u4").tobytes()
    (tmp_path / "a.aedat").write_bytes(f"#!AER-DAT2.0\r\n{header}".encode() + records)
    assert open_recording(tmp_path / "a.aedat").read() == scene(VGA)


@pytest.mark.parametrize(
    ("line", "bits"), [("", (9, 8)), ("% Version 1\n", (9, 8)), ("", (14, 14))]
)
def test_a_dat_file_of_any_version(line, bits, tmp_path):
    t, x, y, p = wide(scene(GEN1))
    records = np.c_[t, x | y << bits[0] | p << sum(bits)].astype("<u4").tobytes()
    header = f"% Data file containing TD events.\n{line}% Date 2015-01-02 03:04:05\n".encode()
    (tmp_path / "a.dat").write_bytes(header + b"\0\x08" + records)
    recording = open_recording(tmp_path / "a.dat")
    assert (recording.read(), recording.date) == (scene(GEN1), datetime(2015, 1, 2, 3, 4, 5))


@pytest.mark.parametrize(
    ("header", "word_format", "size"),
    [
        ("system_ID 21", "evt2", VGA),
        ("system_ID 0x9A", "evt2", HD),
        ("system_ID 46", "evt3", HD),
        ("system_ID 59", "evt21", GENX320),
        ("format EVT4;height=720;width=1280", "evt4", HD),
    ],
)
def test_a_raw_header_of_one_line(header, word_format, size, tmp_path):
    words = raw_words(scene(size), word_format).tobytes()
    (tmp_path / "a.raw").write_bytes(f"% {header}\n".encode() + words)
    recording = open_recording(tmp_path / "a.raw")
    assert (recording.read(), recording.size) == (scene(size), size)


def test_n_caltech_s_five_bytes_an_event(tmp_path):
    t, x, y, p = wide(events := scene((240, 180)))
    rows = np.c_[x, y, p << 7 | t >> 16, t >> 8 & 255, t & 255]
    np.insert(rows, 2000, [0, 240, 0, 0, 0], axis=0).astype("u1").tofile(tmp_path / "a.bin")
    events.t[2000:] += 1 << 13
    assert Events.join(open_recording(tmp_path / "a.bin").chunks(700)) == events


def test_a_ros2_bag_that_is_compressed_whole(tmp_path):
    plain = containers.bag(tmp_path / "bag", scene(), "db3")
    file = plain.with_name(f"{plain.name}.zstd")
    file.write_bytes(zstandard.compress(plain.read_bytes()))
    plain.unlink()
    about = (tmp_path / "bag/metadata.yaml").read_text().replace(plain.name, file.name)
    about = about.replace("format: ''", "format: zstd").replace("mode: ''", "mode: file")
    (tmp_path / "bag/metadata.yaml").write_text(about)
    assert find_recordings([tmp_path]) == [tmp_path / "bag"]
    assert open_recording(tmp_path / "bag").read() == open_recording(file).read() == scene()


def test_an_unpacked_copy_goes_with_its_recording(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    plain = write_file(tmp_path, scene(), DAVIS346, "evt3").read_bytes()
    (tmp_path / "a.raw.gz").write_bytes(gzip.compress(plain))
    chunks = open_recording(tmp_path / "a.raw.gz").chunks()
    gc.collect()
    assert Events.join(chunks) == scene()
    refused = {"too large": bytes(1 << 24), "another gzip": gzip.compress(plain)}
    for cause, content in refused.items():
        (tmp_path / "b.gz").write_bytes(gzip.compress(content))
        with pytest.raises(InputError, match=cause):
            open_recording(tmp_path / "b.gz")
    gc.collect()
    assert not list(scratch.iterdir())


def test_one_column_of_a_folder_names_the_folder(tmp_path):
    WRITERS["evimo"](tmp_path / "a")
    with pytest.raises(InputError, match="Give their folder"):
        open_recording(tmp_path / "a/dataset_events_t.npy")


def test_an_unknown_file_says_what_to_try(tmp_path):
    (tmp_path / "a.bin").write_bytes(np.random.default_rng(0).bytes(9000))
    with pytest.raises(InputError, match=r"\.csv.*--word-format.*\.npz"):
        open_recording(tmp_path / "a.bin")
