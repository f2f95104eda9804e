"""The names of live sources."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.events.options import ReadOptions
from footfall.events.source import Source

STANDARD_INPUT = "-"

# A name that has been through `Path` has lost one of its two slashes.
_URL = re.compile(r"(tcp|udp|dv):[/\\]{1,2}(.*)", re.IGNORECASE | re.DOTALL)
_CAMERA = re.compile(r"camera(?::(.+))?")


@dataclass(frozen=True)
class Address:
    """`kind` is `pipe`, `tcp`, `udp`, `dv` or `camera`, and `place` the rest of the name."""

    kind: str
    place: str
    name: str

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> "Address | None":
        """None for a file or a folder, even one that is named `camera`."""
        text, path = os.fspath(source), Path(source)
        if text == STANDARD_INPUT:
            return cls("pipe", text, text)
        if url := _URL.fullmatch(text):
            kind, place = url[1].lower(), url[2].rstrip("/")
            return cls(kind, place, f"{kind}://{place}")
        if path.is_fifo() or path.is_char_device():
            return cls("pipe", text, path.name)
        if (camera := _CAMERA.fullmatch(text)) and not path.exists():
            return cls("camera", camera[1] or "", text)
        return None

    def open(self, size: Size | None, options: ReadOptions) -> Source:
        if self.kind == "camera":
            from footfall.events.live.cameras import open_camera

            return open_camera(self.place or None)
        from footfall.events.live import streams

        if self.place == STANDARD_INPUT:
            if sys.stdin is None:
                raise InputError("it is closed. Pipe a RAW recording into it.")
            return streams.open_raw(streams.Pipe(sys.stdin.buffer, owned=False), size, options)
        if self.kind == "pipe":
            return streams.open_raw(streams.Pipe(Path(self.place).open("rb")), size, options)
        if self.kind == "udp":
            from footfall.events.live.datagrams import open_udp

            return open_udp(*self._host_and_port(), size, options)
        peer = streams.Connection(*self._host_and_port())
        if self.kind == "dv":
            return streams.open_dv(peer, options)
        return streams.open_raw(peer, size, options)

    def _host_and_port(self) -> tuple[str, int]:
        match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/\s]+)):([0-9]{1,5})", self.place)
        if not match or not 0 < int(match[3]) < 1 << 16:
            raise InputError(
                f"give a host and a port from 1 to 65535, as in {self.kind}://127.0.0.1:7777."
            )
        return match[1] or match[2], int(match[3])
