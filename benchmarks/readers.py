"""Reading each format beside the public readers. `python -m benchmarks.readers csv` times one."""

import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import containers
from benchmarks.streams import CASES, repeated, stream, write_file
from benchmarks.timing import HEADING, Row, in_turns
from footfall import api
from footfall.events.arrays import Events, Size
from footfall.events.open import open_recording
from footfall.events.options import ReadOptions
from footfall.events.recording import Recording

COUNT = 2_000_000
FORMATS = {
    "evt2": "EVT2",
    "evt21-legacy": "EVT2.1",
    "evt3": "EVT3",
    "dat": "DAT",
    "aedat2": "AEDAT 2",
    "aedat3": "AEDAT 3.1",
    "aedat4": "AEDAT 4",
    "npz": ".npz",
    "csv": "CSV",
    "seconds": "Text in seconds",
    "dsec": "HDF5 columns",
    "ecf": "HDF5 with ECF",
    "bag": "ROS EventArray",
    "mcap": "ROS EventPacket",
}
TOPIC = "/davis/left/events"

Reader = Callable[[], int]


def peers(path: Path, format: str, size: Size) -> dict[str, Reader]:
    """Each reads the whole file in its quickest way, and returns the number of events."""
    import aedat
    import dv_processing
    import eventcv
    import evt3
    import expelliarmus
    import faery
    import h5py
    import polars
    from evutils.io import EventReader

    def with_evutils() -> int:
        with EventReader(path, n_events=1 << 18) as reader:
            return sum(map(len, reader))

    def with_eventcv() -> int:
        unit = {"seconds": "s", "bag": None}.get(format, "us")
        return len(eventcv.load(str(path), sensor_size=size, time_unit=unit))

    def with_evlib() -> int:
        import evlib

        return len(evlib.formats.load_events(str(path)).collect())

    def with_h5py() -> int:
        with h5py.File(path) as file:
            return max(len(file["events"][name][:]) for name in "txyp")

    def with_dv() -> int:
        recording = dv_processing.io.MonoCameraRecording(str(path))
        return sum(map(len, iter(recording.getNextEventBatch, None)))

    def with_polars() -> int:
        separator, header = (",", True) if format == "csv" else (" ", False)
        return len(polars.read_csv(path, separator=separator, has_header=header))

    readers: dict[str, tuple[Reader, str]] = {
        "evutils": (with_evutils, "evt2 evt21-legacy evt3 dat aedat2 aedat3 npz csv"),
        "faery": (lambda: sum(map(len, faery.events_stream_from_file(path))), "evt2 evt3 dat"),
        "expelliarmus": (lambda: len(expelliarmus.Wizard(format).read(path)), "evt2 evt3 dat"),
        "evt3": (lambda: sum(map(len, evt3.decode_file_batches(str(path), 1 << 16))), "evt3"),
        "numpy": (lambda: max(array.size for array in np.load(path).values()), "npz"),
        "aedat": (lambda: sum(len(part["events"]) for part in aedat.Decoder(path)), "aedat4"),
        "dv-processing": (with_dv, "aedat4"),
        "eventcv": (with_eventcv, "aedat4 csv seconds bag"),
        "evlib": (with_evlib, "ecf"),
        "h5py": (with_h5py, "dsec"),
        "polars": (with_polars, "csv seconds"),
    }
    return {name: read for name, (read, formats) in readers.items() if format in formats.split()}


def run(formats: Collection[str] = FORMATS) -> Iterator[Row]:
    # Once a large block has been freed, glibc stops mapping fresh pages for each one. Without
    # this, peers with large buffers would be timed on page faults.
    np.ones(30 << 20, np.uint8)
    for size, kind in CASES:
        events = stream(size, kind, COUNT)
        # evlib cannot read ECF whose clock starts near 0.
        events.t[:] += 5_000_000
        for format in formats:
            if format in ("aedat2", "aedat3") and size.width > 640:
                continue
            yield _reading(events, size, kind, format)
        if "npz" in formats:
            yield _conversion(events, size, kind)
    if "dsec" in formats:
        # Opening an HDF5 file takes milliseconds, which a recording of real length hides.
        period_us = int(events.t[-1] - events.t[0]) + 1
        long = Events.join(repeated(events, 8, period_us))
        yield _reading(long, size, f"{kind}, 8 times as long", "dsec")


def _reading(events: Events, size: Size, kind: str, format: str) -> Row:
    with TemporaryDirectory() as folder:
        path = _write(Path(folder), events, size, format)
        assert _open(path, size).read() == events
        readers = {"footfall": _footfall(path, size), **peers(path, format, size)}
        seconds = _race(readers, len(events))
    ours, polars = seconds.pop("footfall"), seconds.get("polars")
    peer = min(seconds.items(), key=lambda item: item[1], default=())
    case = f"{size} {kind}"
    if polars and peer[0] != "polars":
        case += f" ({polars / ours:.2f} of polars alone)"
    return Row(f"Read {FORMATS[format]}", case, len(events), "events", ours, *peer)


def _conversion(events: Events, size: Size, kind: str) -> Row:
    """`convert` beside the least that it could take: reading, and a plain write of its bytes."""
    with TemporaryDirectory() as folder:
        source, output = write_file(Path(folder), events, size, "evt2"), Path(folder) / "a.npz"

        def plainly() -> None:
            output.unlink(missing_ok=True)
            with output.open("wb") as file:
                for chunk in open_recording(source).chunks():
                    file.writelines(getattr(chunk, name).data for name in "txyp")

        def converting() -> None:
            output.unlink(missing_ok=True)
            api.convert(source, output)

        ours, least = in_turns(converting, plainly)
    work = "Convert EVT2 to .npz"
    return Row(work, f"{size} {kind}", COUNT, "events", ours, "read and plain write", least)


def _write(folder: Path, events: Events, size: Size, format: str) -> Path:
    """As the usual recorder of each format would: its compression, and its size of a piece."""
    import dv_processing
    import polars

    path = folder / {"csv": "a.csv", "seconds": "a.txt", "aedat4": "a.aedat4"}.get(format, "a.h5")
    table = polars.DataFrame({name: getattr(events, name) for name in "txyp"})
    if format == "csv":
        table.write_csv(path)
    elif format == "seconds":
        table = table.with_columns(polars.col("t") / 1e6)
        table.write_csv(path, separator=" ", include_header=False, float_precision=9)
    elif format == "aedat4":
        kind = dv_processing.io.MonoCameraWriter
        writer = kind(str(path), kind.EventOnlyConfig("camera", size))
        for part in table.iter_slices(10_000):
            store = dv_processing.EventStore()
            for t, x, y, p in part.iter_rows():
                store.push_back(t, x, y, bool(p))
            writer.writeEvents(store)
    elif format == "dsec":
        containers.dsec(path, events, size, 1 << 15)
    elif format == "ecf":
        containers.ecf(path, events, size, 1 << 14, forms=[2])
    elif format in ("bag", "mcap"):
        encoding, path = "evt3" if format == "mcap" else None, folder / f"a.{format}"
        return containers.bag(
            path, events, format, encoding, [TOPIC], size=size, piece=10_000, chunk_bytes=768 << 10
        )
    else:
        return write_file(folder, events, size, format)
    return path


def _open(path: Path, size: Size) -> Recording:
    options = ReadOptions(time_unit="s" if path.suffix == ".txt" else None)
    return open_recording(path, size=size, options=options)


def _footfall(path: Path, size: Size) -> Reader:
    return lambda: sum(map(len, _open(path, size).chunks()))


def _race(readers: dict[str, Reader], count: int) -> dict[str, float]:
    """The least time of each reader that counts right."""
    right = {name: reader for name, reader in readers.items() if reader() == count}
    return dict(zip(right, in_turns(*right.values()), strict=True))


if __name__ == "__main__":
    print(*[HEADING, *run(sys.argv[1:] or FORMATS)], sep="\n")
