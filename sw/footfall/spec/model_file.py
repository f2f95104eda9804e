"""The model file: a QONNX network whose metadata holds the front end, code table and head."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.events.errors import InputError
from footfall.spec import graph_cache
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Graph
from footfall.spec.heads import BoxHead, Head, PresenceHead, RawHead
from footfall.spec.model import Model
from footfall.spec.settings import Settings
from footfall.spec.wire.code_table import CONTEXTS, CodeTable, Symbols
from footfall.system.cache import Entry
from footfall.system.digests import package_versions, source_digest
from footfall.system.output import whole_file

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 1
METADATA_KEY = "footfall"
MAX_FILE_BYTES = 64 << 20
MAX_NAME = 64

_HEADS: dict[str, type[Head]] = {"boxes": BoxHead, "presence": PresenceHead, "raw": RawHead}


def write_model(
    path: Path | str,
    network: "onnx.ModelProto",
    *,
    name: str,
    front_end: FrontEnd,
    table: CodeTable,
    head: Head | None = None,
) -> Model:
    """Save a QONNX `network` as a model file, and return the model as `read_model` will.

    Without a `head`, `head_for` makes one. Raises `InputError`, and writes nothing, if footfall
    cannot run the network.
    """
    import onnx

    from footfall.compiler.lowering import head_for, lower

    graph = lower(network, front_end.frame)
    text = metadata(name=name, front_end=front_end, table=table, head=head or head_for(graph))
    model = _assemble(graph, _parse(text))
    labelled = onnx.ModelProto()
    labelled.CopyFrom(network)
    others = {entry.key: entry.value for entry in network.metadata_props}
    onnx.helper.set_model_props(labelled, others | {METADATA_KEY: text})
    _check_size(labelled.ByteSize())
    with whole_file(Path(path)) as scratch:
        scratch.write_bytes(labelled.SerializeToString())
    return model


def read_model(path: Path | str) -> Model:
    """Read and lower a model file. Raises `InputError` if it is not one that footfall can run."""
    path = Path(path)
    try:
        if not path.is_file():
            raise InputError("There is no such file. Give a model file, or a shipped model's name.")
        _check_size(path.stat().st_size)
        data = path.read_bytes()
        code = source_digest(__name__), package_versions("onnx", "qonnx")
        graph, text = graph_cache.unpack(Entry("graphs", code, data).data(lambda: _lowered(data)))
        return _assemble(graph, _parse(text))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the file's permissions.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def metadata(*, name: str, front_end: FrontEnd, table: CodeTable, head: Head) -> str:
    """The JSON text that a model file holds under `METADATA_KEY`."""
    kind = next(kind for kind, head_type in _HEADS.items() if isinstance(head, head_type))
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "name": name,
            "front_end": json.loads(front_end.to_json()),
            "code_table": table.to_text(),
            "head": {"kind": kind, **asdict(head)},
        },
        default=lambda number: number.item(),
    )


def _lowered(data: bytes) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        network = onnx.ModelProto.FromString(data)
    except DecodeError:
        network = onnx.ModelProto()
    if not network.graph.node:
        raise InputError("This is not a whole ONNX file. Give a model file from `footfall train`.")
    texts = [entry.value for entry in network.metadata_props if entry.key == METADATA_KEY]
    if not texts:
        raise InputError(
            "This ONNX file names no front end or head, so it is not a footfall model. Save the "
            "network with footfall.api.save_model, as docs/your-network.md shows."
        )
    front_end = _parse(texts[0])["front_end"]

    from footfall.compiler.lowering import lower

    return graph_cache.pack(lower(network, front_end.frame), texts[0])


def _parse(text: str) -> dict[str, Any]:
    """The parts of a `Model` other than its graph."""
    try:
        values = json.loads(text)
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model has format version {values['format_version']}, and this footfall "
                f"reads up to {FORMAT_VERSION}. Upgrade footfall."
            )
        name, front_end = values["name"], FrontEnd.from_dict(values["front_end"])
        _check_integers(front_end)
        Settings.of(front_end, front_end.grid)
        table = CodeTable.from_text(values["code_table"])
        head = _HEADS[values["head"].pop("kind")](**values["head"])
        if not (name.isprintable() and 1 <= len(name) <= MAX_NAME):
            raise InputError(f"A model's name has 1 to {MAX_NAME} printable characters.")
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise InputError(
            f"The model's metadata is damaged ({error!r:.200}). Save the model again."
        ) from error
    if len(table.lengths) != CONTEXTS * Symbols.of(front_end.frame).tokens:
        raise InputError("The code table is for another front end. Fit one to this front end.")
    return {"name": name, "front_end": front_end, "table": table, "head": head}


def _check_integers(front_end: FrontEnd) -> None:
    """JSON has one kind of number, but the front end's arithmetic is in integers."""
    filters = *astuple(front_end.refractory), *astuple(front_end.correlation)
    for value in (*front_end.grid, front_end.window_us, *filters):
        if not isinstance(value, int):
            raise TypeError(f"{value!r} is not a whole number")


def _assemble(graph: Graph, parts: dict[str, Any]) -> Model:
    model = Model(graph=graph, **parts)
    model.head.check(graph)
    return model


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"A model file has at most {MAX_FILE_BYTES >> 20} MiB, not {size / 2**20:,.0f}. "
            "Use a smaller network."
        )
