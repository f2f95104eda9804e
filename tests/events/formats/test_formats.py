"""Every format: whole, cut short and mangled, and then what is particular to each."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import aedat
import h5py
import numpy as np
import pytest

from benchmarks import containers
from benchmarks.streams import write_file
from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.open import find_recordings, open_recording
from footfall.events.options import ReadOptions
from footfall.events.sensors import DAVIS346
from footfall.events.source import Damage
from footfall.events.writers import recording_writer, write_events

PLAIN = ["evt2", "evt21", "evt21-legacy", "evt3", "dat", "aedat2", "aedat3", "npz", "csv"]
BAGS = [
    *("bag", "bag-evt3", "bag-mono", "bag-libcaer-lz4"),
    *("mcap", "mcap-libcaer_cmp", "db3-libcaer"),
]
FORMATS = [*PLAIN, "npy", "zipped", "dsec", "metavision", "ecf", "aedat4", *BAGS]


@pytest.fixture(scope="module")
def files(tmp_path_factory, events):
    folder = tmp_path_factory.mktemp("formats")
    made = {format: write_file(folder, events, DAVIS346, format) for format in PLAIN}
    made |= {"npy": folder / "a.npy", "zipped": folder / "zipped.npz"}
    np.save(made["npy"], containers.table(events))
    write_events(made["zipped"], [events], DAVIS346, compress=True)
    for name in ("dsec", "metavision", "ecf", "aedat4"):
        made[name] = folder / f"{name}.{'aedat4' if name == 'aedat4' else 'h5'}"
        getattr(containers, name)(made[name], events)
    for name in BAGS:
        storage, encoding, compress = [*name.split("-"), None, None][:3]
        path = folder / (f"{name}.bag" if storage == "bag" else name)
        made[name] = containers.bag(path, events, storage, encoding, compress=compress)
    return made


def test_real_files_read_to_their_values(data):
    for name, expected in json.loads((data / "formats/expected.json").read_text()).items():
        recording = open_recording(data / "formats" / name)
        events = recording.read()
        found = {
            "events": len(events),
            "on_events": events.p.sum(),
            "t_first_us": events.t[0],
            "t_last_us": events.t[-1],
            "sum_t_minus_first": (events.t - events.t[0]).sum(),
            "sum_x": events.x.sum(),
            "sum_y": events.y.sum(),
            **recording.size._asdict(),
        }
        assert {key: found[key] for key in expected} == expected, name
        for chunk_events in (1 if len(events) <= 5000 else 333, 1 << 22):
            assert Events.join(recording.chunks(chunk_events)) == events, name


def test_real_grey_frames_survive_conversion(data, tmp_path):
    recording = open_recording(data / "formats/real/room_davis346.aedat4")
    write_events(tmp_path / "a.npz", [], recording.size, grey=recording.grey_frames())
    t_us, frame = next(open_recording(tmp_path / "a.npz").grey_frames())
    assert (t_us, frame.shape, frame[0, :3].tolist()) == (
        1633953690978904,
        (260, 346),
        [101, 98, 106],
    )


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_gives_its_events_at_any_chunk_size(files, events, format):
    recording = open_recording(files[format])
    for chunk_events in (17, 1 << 15):
        assert Events.join(recording.chunks(chunk_events)) == events
        assert (recording.size, recording.damage, recording.progress) == (DAVIS346, Damage(), 1)


@pytest.mark.parametrize(
    "format", [f for f in FORMATS if not f.startswith(("db3", "dsec", "npz", "zip"))]
)
def test_a_cut_file_gives_the_events_before_the_cut(files, events, format, tmp_path, caplog):
    whole, path = files[format].read_bytes(), tmp_path / files[format].name
    length = len(whole) - len(whole) // 4
    if format.startswith(("evt", "aedat2")):
        length += 1 - (len(whole) - length) % 2
    elif format == "csv":
        length = whole.index(b"\n", length) + 10
    path.write_bytes(whole[:length])
    found = open_recording(path, size=DAVIS346).read()
    assert len(events) // 5 < len(found) < len(events)
    assert found == events[: len(found)]
    assert "cut short" in caplog.text


@pytest.mark.parametrize("format", ["evt2", "dat", "aedat2", "aedat3", "npy"])
def test_a_cut_inside_the_last_event_loses_only_that(files, events, format, tmp_path):
    path = tmp_path / files[format].name
    path.write_bytes(files[format].read_bytes()[:-1])
    assert open_recording(path).read() == events[:-1]


def mangled(whole, rng):
    data = bytearray(whole)
    for _ in range(rng.integers(1, 4)):
        at = int(
            rng.integers(min(len(data), 300) if rng.random() < 0.6 else len(data)) if data else 0
        )
        junk = [rng.bytes(1), rng.bytes(8), b"\xff\xff\xff\x7f", b"\0" * 4, b"9" * 30, b"\n", b""]
        data[at : len(data) if rng.random() < 0.15 else at + rng.integers(5)] = junk[
            rng.integers(7)
        ]
    return data


@pytest.mark.parametrize("format", [*PLAIN, "npy", "zipped", "aedat4", "bag-evt3", "mcap"])
def test_a_mangled_file_is_read_or_refused(files, format, tmp_path, rounds=40):
    rng, path = np.random.default_rng(0), tmp_path / files[format].name
    for _ in range(rounds):
        path.write_bytes(mangled(files[format].read_bytes(), rng))
        try:
            recording = open_recording(path)
            found = recording.read()
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            assert (found.x < recording.size.width).all() and (found.p <= 1).all()


def test_a_mangled_ecf_block_is_read_or_refused(events, rounds=300):
    from footfall.events.codecs.ecf import decode_ecf

    rng, refused = np.random.default_rng(0), 0
    blocks = [containers.ecf_block(events[1900:2200], form) for form in range(3)]
    for n in range(rounds):
        try:
            assert len(decode_ecf(bytes(mangled(blocks[n % 3], rng)))) < 1 << 16
        except InputError:
            refused += 1
    assert 0 < refused < rounds


def npy_header(shape):
    stream = io.BytesIO()
    header = {"descr": "<i8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def lying_npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in "txyp":
            archive.writestr(f"{name}.npy", npy_header((10**12,)) + bytes(64))


def hollow_hdf5(path):
    with h5py.File(path, "w") as file:
        for name in "txyp":
            file.create_dataset(f"events/{name}", (10**12,), "i8", chunks=(1000,))


COLUMNS = {"t": [1, 2], "x": [1, 2], "y": [1, 2]}
AEDAT3 = b"#!AER-DAT3.1\r\n#!END-HEADER\r\n"
REFUSED = {
    "missing.raw": (lambda path: None, "no such file"),
    "empty.raw": (b"", "empty"),
    "photo.png": (b"\x89PNG\r\n", "not a recording"),
    "prose.txt": (b"Dear reader,\nthis is no table.\n", "not a table"),
    "bare.raw": (b"\x01\x00\x00\x80", "--word-format"),
    "histo.raw": (b"% format HISTO3D;width=64;height=64\n% end\n", "histo3d"),
    "huge.raw": (b"% evt 2.0\n% geometry 99999999x99999999\n% end\n", "1 to 2048"),
    "huge.npz": (lambda p: np.savez(p, **COLUMNS, p=[0, 1], width=10**9, height=1), "1 to 2048"),
    "three.npz": (lambda p: np.savez(p, **COLUMNS, p=[0, 3]), "polarity of 3"),
    "three.csv": (b"1000,5,5,1\n2000,6,6,3\n", "polarity of 3"),
    "three.dat": (b"% Version 2\n\x0c\x08" + struct.pack("<Q", 3 << 60), "polarity of 3"),
    "triggers.dat": (b"% Version 2\n\x0e\x08", "not pixel events"),
    "uneven.npz": (lambda p: np.savez(p, **COLUMNS, p=[0]), "of one length"),
    "pickle.npy": (lambda p: np.save(p, np.array([{}]), allow_pickle=True), "pickled"),
    "pickle.npz": (lambda p: np.savez(p, **COLUMNS, p=np.array([{}, {}])), "pickled"),
    "lie.npy": (npy_header((10**12, 4)) + bytes(64), "promises"),
    "long.npy": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "claims"),
    "lie.npz": (lying_npz, "promises"),
    "lie.h5": (hollow_hdf5, "promises"),
    "lie.aedat": (AEDAT3 + struct.pack("<2h6i", 1, 1, 8, 4, 0, *[2**31 - 1] * 3), "impossible"),
    "lie.aedat4": (b"#!AER-DAT4.0\r\n\xff\xff\xff\xff" + bytes(64), "claims"),
    "lie.bag": (b"#ROSBAG V2.0\n\xff\xff\xff\xff" + bytes(64), "impossible"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_recording_is_refused_with_the_cause(name, tmp_path):
    content, cause = REFUSED[name]
    path = tmp_path / name
    path.write_bytes(content) if isinstance(content, bytes) else content(path)
    with pytest.raises(InputError) as caught:
        open_recording(path).read()
    assert cause in str(caught.value).removeprefix(f"{path}: ")
    assert str(caught.value).count(str(path)) == 1


def test_a_cut_npz_is_refused(files, tmp_path):
    (tmp_path / "a.npz").write_bytes(files["npz"].read_bytes()[:-1500])
    with pytest.raises(InputError, match="cut short"):
        open_recording(tmp_path / "a.npz")


def test_aedat4_reads_as_the_aedat_package_does(data):
    path = data / "formats/real/room_davis346.aedat4"
    frames = [packet["frame"] for packet in aedat.Decoder(path) if "frame" in packet]
    ours = list(open_recording(path).grey_frames())
    assert [t_us for t_us, _ in ours] == [frame["t"] for frame in frames]
    assert np.array_equal([pixels for _, pixels in ours], [frame["pixels"] for frame in frames])


def test_a_flipped_bit_in_npz_is_found(files, tmp_path):
    data = bytearray(files["npz"].read_bytes())
    data[2000] ^= 1
    (tmp_path / "a.npz").write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        open_recording(tmp_path / "a.npz").read()


@pytest.mark.parametrize(
    ("header", "size", "origin"),
    [
        ("% plugin_name hal_plugin_gen41_evk3", (1280, 720), "camera"),
        ("% system_ID 21", (640, 480), "camera"),
        ("% sensor_name GenX320\r\n% system_ID 21\r", (320, 320), "camera"),
        ("% plugin_name hal_plugin_gen41_evk3\n% geometry 640x512", (640, 512), "file"),
        ("% Date 2020", (304, 240), "events"),
    ],
)
@pytest.mark.parametrize("time_word", [0x80000001, 0x80000025, 0x80000A25, 0x80412025])
def test_a_raw_header_with_no_end_line(tmp_path, caplog, header, size, origin, time_word):
    path = tmp_path / "a.raw"
    words = struct.pack("<2I", time_word, 250 << 11 | 10)
    path.write_bytes(f"% evt 2.0\n{header}\n".encode() + words)
    recording = open_recording(path)
    assert recording.read() == Events.of([(time_word & 0xFFFFFFF) << 6], [250], [10], [0])
    assert (recording.size, recording.size_from) == (size, origin)
    assert ("smallest known sensor" in caplog.text) == (origin == "events")


@pytest.mark.parametrize("format", ["evt21", "evt21-legacy"])
def test_evt21_shows_its_word_order_when_the_header_does_not(files, events, format, tmp_path):
    words = files[format].read_bytes().partition(b"% end\n")[2]
    (tmp_path / "a.raw").write_bytes(b"% evt 2.1\n" + words)
    (tmp_path / "b.bin").write_bytes(words)
    assert open_recording(tmp_path / "a.raw").read() == events
    options = ReadOptions(word_format=format)
    assert open_recording(tmp_path / "b.bin", options=options).read() == events


@pytest.mark.parametrize("chip", ["# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n", ""])
def test_a_dvs128_is_turned_upright(tmp_path, chip):
    records = np.array([[10 << 8 | 20 << 1, 7], [0x8000, 8], [1, 9]], ">u4")
    (tmp_path / "a.aedat").write_bytes(f"#!AER-DAT2.0\r\n{chip}".encode() + records.tobytes())
    recording = open_recording(tmp_path / "a.aedat")
    assert recording.read() == Events.of([7, 9], [107, 127], [117, 127], [1, 0])


def test_a_davis_with_no_name_skips_other_records(files, events, tmp_path):
    records = files["aedat2"].read_bytes()[-8 * len(events) :]
    others = np.array([[0x80001234, 1], [0x00400400, 2]], ">u4").tobytes()
    (tmp_path / "a.aedat").write_bytes(b"#!AER-DAT2.0\r\n" + others + records)
    assert open_recording(tmp_path / "a.aedat").read() == events


def test_two_cameras_need_a_choice(tmp_path, events):
    with h5py.File(tmp_path / "mvsec.hdf5", "w") as file:
        rows = np.c_[events.x, events.y, 1.5e9 + events.t / 1e6, 2.0 * events.p - 1]
        file["davis/left/events"], file["davis/right/events"] = rows, rows[:5]
    containers.bag(tmp_path / "a.bag", events[:50], "bag", topics=["/left/events", "/right/events"])
    for name in ("mvsec.hdf5", "a.bag"):
        with pytest.raises(InputError, match="--stream"):
            open_recording(tmp_path / name)
    left = ReadOptions(stream="left")
    assert open_recording(tmp_path / "a.bag", options=left).read() == events[:50]
    found = open_recording(tmp_path / "mvsec.hdf5", options=left).read()
    assert found == Events(events.t + 15 * 10**14, events.x, events.y, events.p)


def test_arrays_of_other_libraries(events, tmp_path):
    layouts = [
        [("x", "<i2"), ("y", "<i2"), ("t", "<i8"), ("p", "?")],
        [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), (("p", "on"), "?")],
        [("timestamp", ">i8"), ("x", ">i2"), ("y", "<i2"), ("polarity", "i1")],
    ]
    plain = np.c_[events.t, events.x, events.y, events.p]
    arrays = [plain, plain.T.copy(), np.asfortranarray(plain[:, [1, 2, 3, 0]]), plain / 1.0]
    for layout in layouts:
        arrays.append(np.zeros(len(events), layout))
        for name in arrays[-1].dtype.names:
            arrays[-1][name] = getattr(events, {"on": "p"}.get(name, name[0]))
    for array in arrays:
        np.save(tmp_path / "a.npy", array)
        np.savez_compressed(tmp_path / "a.npz", events=array)
        for source in (array, tmp_path / "a.npy", tmp_path / "a.npz"):
            assert Events.join(open_recording(source).chunks(700)) == events


def test_wide_coordinates_do_not_wrap_into_the_sensor():
    rows = np.array([[1, 5, 5, 1], [2, 65536 + 5, 5, 1], [3, -65531, 5, 1]])
    recording = open_recording(rows, options=ReadOptions(columns="txyp"))
    assert (len(recording.read()), recording.damage.outside) == (1, 2)


@pytest.mark.parametrize("name", ["a.npz", "a.raw", "a.csv"])
@pytest.mark.parametrize("start_us", [-7_000_000, 1_633_953_690_975_950])
@pytest.mark.parametrize("count", [0, 100])
def test_what_is_written_reads_back(tmp_path, events, name, start_us, count):
    moved = Events(events.t + start_us, events.x, events.y, events.p)[:count]
    assert write_events(tmp_path / name, [moved[:9], moved[9:]], Size(400, 300)) == count
    recording = open_recording(tmp_path / name)
    assert (recording.read(), recording.size) == (moved, (400, 300))


@pytest.mark.parametrize("compress", [False, True])
def test_a_written_npz_is_a_sound_zip_file_even_through_a_pipe(tmp_path, events, compress):
    os.mkfifo(tmp_path / "a.npz")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit((tmp_path / "a.npz").read_bytes)
        write_events(tmp_path / "a.npz", [events[:9], events[9:]], DAVIS346, compress=compress)
    write_events(tmp_path / "b.npz", [events[:9], events[9:]], DAVIS346, compress=compress)
    assert piped.result() == (tmp_path / "b.npz").read_bytes()
    with zipfile.ZipFile(tmp_path / "b.npz") as archive, np.load(tmp_path / "b.npz") as stored:
        assert archive.testzip() is None
        assert Events(*(stored[name] for name in "txyp")) == events


def test_npz_carries_grey_frames_and_signal(tmp_path, events):
    frames = np.random.default_rng(0).integers(256, size=(2, 260, 346), dtype=np.uint8)
    with recording_writer(tmp_path / "a.npz", DAVIS346, compress=True) as writer:
        for n, part in enumerate([events[:1000], events[1000:]]):
            writer.add(part, part.x > 100)
            writer.add_grey(n, frames[n])
    recording, stored = open_recording(tmp_path / "a.npz"), np.load(tmp_path / "a.npz")
    assert np.array_equal(recording.signal(), events.x > 100)
    assert np.array_equal([frame for _, frame in recording.grey_frames()], frames)
    assert (stored["width"], stored["grey_t"].tolist(), stored["t"][0]) == (
        346,
        [0, 1],
        events.t[0],
    )


def test_a_folder_gives_recordings_and_not_labels(tmp_path):
    wanted = ["a.raw", "b_td.dat", "c/metadata.yaml", "d/events.txt"]
    others = [
        "a.txt",
        "a_bbox.npy",
        "a/1.txt",
        "b.txt",
        "c/0.mcap",
        "yolo/x.txt",
        "info.txt",
        ".e.raw",
    ]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "d/loop").symlink_to(tmp_path)
    found = [str(path.relative_to(tmp_path)) for path in find_recordings([tmp_path])]
    assert found == ["a.raw", "b_td.dat", "c", "d/events.txt"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no recording"):
        find_recordings([tmp_path / "empty"])


def test_a_missing_extra_gives_the_install_command(files, monkeypatch):
    for format, module, reader in (("dsec", "h5py", "hdf5"), ("bag", "rosbags", "ros")):
        monkeypatch.setitem(sys.modules, module, None)
        monkeypatch.delitem(sys.modules, f"footfall.events.formats.{reader}", raising=False)
        with pytest.raises(InputError, match=rf'pip install ".\[{reader}\]"'):
            open_recording(files[format])


def run(*arguments, **details):
    command = [sys.executable, "-X", "importtime", "-m", "footfall.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=120, **details)


def test_the_command_line_converts_a_cut_pipe_with_no_heavy_import(files, events, tmp_path):
    done = run("convert", "-", tmp_path / "a.npz", input=files["evt2"].read_bytes()[:-1])
    assert done.returncode == 0 and b"cut short" in done.stderr
    assert not any(name in done.stderr for name in (b" polars", b" h5py", b" rosbags", b" torch"))
    facts = json.loads(run("info", tmp_path / "a.npz", "--json").stdout)
    assert (facts["format"], facts["width"], facts["events"]) == ("npz", 346, len(events) - 1)
    assert (facts["t_first_us"], facts["t_last_us"]) == (events.t[0], events.t[-2])
    assert run("convert", tmp_path / "a.npz", tmp_path / "a.npz").returncode == 2
