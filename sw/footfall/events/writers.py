"""Writing recordings as `.npz`, EVT2 RAW or CSV, in constant memory."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.source import GreyFrame
from footfall.system.output import whole_file


class RecordingWriter:
    """Takes a recording piece by piece. Only `.npz` keeps grey frames and `signal`."""

    def __init__(self, stream: IO[bytes], size: Size) -> None:
        self._stream, self._size = stream, size

    def add(self, events: Events, signal: NDArray[np.bool_] | None = None) -> None:
        """Append events, with a flag for each that tells signal from noise, always or never."""
        raise NotImplementedError

    def add_grey(self, t_us: int, frame: NDArray[np.uint8]) -> None:
        """Append a `(height, width)` grey frame."""

    def finish(self) -> None:
        """Complete the file."""


class _NpzWriter(RecordingWriter):
    """A zip archive takes one array at a time, so each waits in a scratch file until the end."""

    def __init__(self, stream: IO[bytes], size: Size, stack: ExitStack, compress: bool) -> None:
        super().__init__(stream, size)
        self._stack = stack
        self._method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self._spools: dict[str, tuple[IO[bytes], NDArray[Any]]] = {}
        # Beside the output, because the system's temporary folder may be small or in memory.
        target = Path(stream.name)
        self._folder = target.parent if target.is_file() else None
        self.add(Events.empty(0))

    def add(self, events: Events, signal: NDArray[np.bool_] | None = None) -> None:
        events = Events.of(events.t, events.x, events.y, events.p)
        for name in "txyp":
            self._append(name, getattr(events, name))
        if signal is not None:
            self._append("signal", np.asarray(signal, np.bool_))

    def add_grey(self, t_us: int, frame: NDArray[np.uint8]) -> None:
        self._append("grey_t", np.array([t_us], np.int64))
        self._append("grey", np.asarray(frame, np.uint8)[None])

    def _append(self, name: str, rows: NDArray[Any]) -> None:
        if name not in self._spools:
            file = self._stack.enter_context(TemporaryFile(dir=self._folder))  # noqa: SIM115
            self._spools[name] = file, rows[:0].copy()
        spool, kind = self._spools[name]
        if rows.shape[1:] != kind.shape[1:]:
            raise InputError("The grey frames differ in size, so .npz cannot hold them.")
        spool.write(np.ascontiguousarray(rows).data)

    def finish(self) -> None:
        with zipfile.ZipFile(self._stream, "w", self._method, compresslevel=1) as archive:
            # The size goes first, so that a file that is cut short still has it.
            for name, side in self._size._asdict().items():
                with archive.open(f"{name}.npy", "w") as member:
                    npy_format.write_array(member, np.array(side))
            for name, (spool, kind) in self._spools.items():
                count = spool.tell() // (kind.itemsize * int(np.prod(kind.shape[1:])))
                shape = (count, *kind.shape[1:])
                header = {"descr": kind.dtype.str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy_format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member, 1 << 20)
                spool.close()


class _RawWriter(RecordingWriter):
    def __init__(self, stream: IO[bytes], size: Size) -> None:
        from footfall.events.codecs.evt2 import Evt2Encoder

        super().__init__(stream, size)
        self._encoder = Evt2Encoder()
        self._begun = False

    def add(self, events: Events, signal: NDArray[np.bool_] | None = None) -> None:
        if len(events):
            self._begin(int(events.t[0]))
            self._stream.write(self._encoder.feed(events).data)

    def finish(self) -> None:
        self._begin(0)

    def _begin(self, t_us: int) -> None:
        from footfall.events.codecs.evt2 import WRAP_US
        from footfall.events.formats.raw import TIME_BASE_KEY

        if not self._begun:
            self._begun = True
            width, height = self._size
            base_us = t_us - t_us % WRAP_US
            lines = [
                "evt 2.0",
                f"format EVT2;height={height};width={width}",
                f"geometry {self._size}",
                *([f"{TIME_BASE_KEY} {base_us}"] if base_us else []),
                "end",
            ]
            self._stream.write("".join(f"% {line}\n" for line in lines).encode())


class _CsvWriter(RecordingWriter):
    def __init__(self, stream: IO[bytes], size: Size) -> None:
        super().__init__(stream, size)
        stream.write(f"# geometry {size}, time in us\nt,x,y,p\n".encode())

    def add(self, events: Events, signal: NDArray[np.bool_] | None = None) -> None:
        import polars

        table = polars.DataFrame({name: getattr(events, name) for name in "txyp"})
        self._stream.write(table.write_csv(include_header=False).encode())


@contextmanager
def recording_writer(
    path: Path, size: Size, *, compress: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[RecordingWriter]:
    """A writer for the format that `path`'s suffix names. The file appears when the block ends."""
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".raw", ".csv"):
        raise InputError(f"{path}: cannot write this format. End the name in .npz, .raw or .csv.")
    with ExitStack() as stack:
        scratch = stack.enter_context(whole_file(path, inputs=inputs))
        stream = stack.enter_context(scratch.open("wb"))
        writer: RecordingWriter
        if suffix == ".npz":
            writer = _NpzWriter(stream, Size(*size), stack, compress)
        else:
            writer = (_RawWriter if suffix == ".raw" else _CsvWriter)(stream, Size(*size))
        yield writer
        writer.finish()


def write_events(
    path: Path,
    chunks: Iterable[Events],
    size: Size,
    *,
    grey: Iterable[GreyFrame] = (),
    compress: bool = False,
    inputs: Iterable[Path] = (),
) -> int:
    """Write a whole recording and return its number of events. `compress` applies to `.npz`."""
    count = 0
    with recording_writer(Path(path), size, compress=compress, inputs=inputs) as writer:
        for events in chunks:
            writer.add(events)
            count += len(events)
        for t_us, frame in grey:
            writer.add_grey(t_us, frame)
    return count
