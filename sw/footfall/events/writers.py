"""Writing recordings as `.npz`, EVT2 RAW or CSV, in constant memory."""

import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.source import GreyFrame
from footfall.system.output import whole_file

_BLOCK_BYTES = 1 << 20
"""The system writes a large block for about half as much a byte as a chunk's short columns."""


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


class _Member:
    """One array of a `.npz`, written before its length is known, to be given its headers last.

    `zipfile` would need the length first, and its checksum takes longer than the writing.
    """

    def __init__(self, name: str, rows: NDArray[Any], file: IO[bytes], compress: bool) -> None:
        self.file = file
        self.info = zipfile.ZipInfo(f"{name}.npy")
        self.info.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self.row_shape, self._dtype = rows.shape[1:], rows.dtype
        self._deflater = zlib_ng.compressobj(2, wbits=-15) if compress else None
        self._rows = self._crc = self._plain_bytes = self._stored_bytes = 0

    def append(self, rows: NDArray[Any]) -> None:
        data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
        self._rows, self._plain_bytes = self._rows + len(rows), self._plain_bytes + len(data)
        self._crc = zlib_ng.crc32(data, self._crc)
        self._stored_bytes += self.file.write(
            self._deflater.compress(data) if self._deflater else data
        )

    def end(self) -> None:
        if self._deflater:
            self._stored_bytes += self.file.write(self._deflater.flush())

    def headers(self) -> bytes:
        """What goes before the rows so far. NumPy pads its header, so the length never changes."""
        about = {"descr": self._dtype.str, "fortran_order": False}
        npy_format.write_array_header_1_0(
            buffer := BytesIO(), about | {"shape": (self._rows, *self.row_shape)}
        )
        plain = stored = buffer.getvalue()
        if self._deflater:
            unpacked = zlib_ng.compressobj(0, wbits=-15)
            stored = unpacked.compress(plain) + unpacked.flush(zlib_ng.Z_SYNC_FLUSH)
        self.info.CRC = zlib_ng.crc32_combine(zlib_ng.crc32(plain), self._crc, self._plain_bytes)
        self.info.file_size = len(plain) + self._plain_bytes
        self.info.compress_size = len(stored) + self._stored_bytes
        return self.info.FileHeader(zip64=True) + stored


class _NpzWriter(RecordingWriter):
    """A zip archive takes one array at a time. The times, which are most of the bytes, go straight
    into it, and each other array waits in a scratch file until the end."""

    def __init__(self, stream: IO[bytes], size: Size, stack: ExitStack, compress: bool) -> None:
        super().__init__(stream, size)
        # Beside the output, because the system's temporary folder may be small or in memory.
        is_file = Path(stream.name).is_file()
        folder = Path(stream.name).parent if is_file else None

        def temporary() -> IO[bytes]:
            return TemporaryFile(buffering=_BLOCK_BYTES, dir=folder)

        self._scratch = lambda: stack.enter_context(temporary())
        self._compress, self._file = compress, stream if is_file else self._scratch()
        self._archive = stack.enter_context(zipfile.ZipFile(self._file, "w"))
        # With the size first, a reader knows the file for ours, and so its unit of time.
        for name, side in size._asdict().items():
            with self._archive.open(f"{name}.npy", "w") as member:
                npy_format.write_array(member, np.array(side))
        times = _Member("t", Events.empty(0).t, self._file, compress)
        times.info.header_offset = self._file.tell()
        self._file.write(times.headers())
        self._members = {"t": times}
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
        if name not in self._members:
            self._members[name] = _Member(name, rows, self._scratch(), self._compress)
        if rows.shape[1:] != self._members[name].row_shape:
            raise InputError("The grey frames differ in size, so .npz cannot hold them.")
        self._members[name].append(rows)

    def finish(self) -> None:
        file = self._file
        for member in self._members.values():
            member.end()
            if member.file is file:
                file.seek(member.info.header_offset)
                file.write(member.headers())
                file.seek(0, os.SEEK_END)
            else:
                member.info.header_offset = file.tell()
                file.write(member.headers())
                _move(member.file, file)
            self._archive.filelist.append(member.info)
        self._archive.start_dir = file.tell()
        self._archive.close()
        if file is not self._stream:
            _move(file, self._stream)


def _move(scratch: IO[bytes], target: IO[bytes]) -> None:
    scratch.seek(0)
    shutil.copyfileobj(scratch, target, _BLOCK_BYTES)
    scratch.close()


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
