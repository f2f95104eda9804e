"""The model file: a QONNX network whose metadata holds the front end, code table and head."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from footfall.events.errors import InputError
from footfall.spec import graph_cache
from footfall.spec.encodings import Encoding
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Graph
from footfall.spec.heads import BoxHead, Head, PresenceHead, RawHead, class_names
from footfall.spec.model import Model
from footfall.spec.settings import Settings
from footfall.spec.wire.code_table import CONTEXTS, CodeTable, Symbols
from footfall.system.cache import Entry
from footfall.system.digests import package_versions, source_digest
from footfall.system.output import whole_file

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 2
METADATA_KEY = "footfall"
CHECKSUM_KEY = "footfall_checksum"
MAX_FILE_BYTES = 64 << 20
MAX_NAME = 64

_HEADS: dict[str, type[Head]] = {"boxes": BoxHead, "presence": PresenceHead, "raw": RawHead}

HeadLike = Head | Literal["raw"] | None


def write_model(
    path: Path | str,
    network: "onnx.ModelProto",
    *,
    name: str,
    front_end: FrontEnd,
    table: CodeTable,
    head: HeadLike = None,
    classes: Sequence[str] | None = None,
) -> Model:
    """Save a QONNX `network` as a model file, and return the model as `read_model` will.

    Without a `head`, `head_for` makes one. Raises `InputError`, and writes nothing, if footfall
    cannot run the network.
    """
    model = _model_of(network, name, front_end, table, head, classes)
    _write(Path(path), labelled(network, model))
    return model


def read_model(
    path: Path | str,
    *,
    encoding: Encoding | None = None,
    classes: Sequence[str] | None = None,
    head: Literal["raw"] | None = None,
) -> Model:
    """Read and lower a model file. Raises `InputError` if it is not one that footfall can run.

    It also takes a plain QONNX file, for which the keywords say what such a file cannot.
    """
    path = Path(path)
    with _naming(path):
        data, name = _read(path), "".join(filter(str.isprintable, path.stem))[:MAX_NAME] or "model"
        code = source_digest(__name__), package_versions("onnx", "qonnx")
        entry = Entry("graphs", code, data, repr((name, encoding, classes, head)))
        graph, text = graph_cache.unpack(
            entry.data(lambda: _lowered(data, name, encoding, classes, head))
        )
        label, assumed = json.loads(text)
        model = _assemble(graph, _parse(label))
    if assumed:
        _note_once(f"{path}: {assumed}")
    return model


def update_checksum(path: Path | str) -> Model:
    """Accept a deliberate edit of a model file, and return the model."""
    path = Path(path)
    with _naming(path):
        network = _decoded(_read(path))
        model = _model_of(network, **_parse(_properties(network).get(METADATA_KEY, "")))
    _write(path, labelled(network, model))
    return model


def labelled(network: "onnx.ModelProto", model: Model) -> bytes:
    """The file of `network`, with the rest of `model` and a checksum in its metadata."""
    import onnx

    text = _metadata(model)
    copy = onnx.ModelProto()
    copy.CopyFrom(network)
    ours = {METADATA_KEY: text, CHECKSUM_KEY: _checksum(network, text)}
    onnx.helper.set_model_props(copy, _properties(network) | ours)
    return copy.SerializeToString()


@cache
def _note_once(text: str) -> None:
    """One command can read its model several times."""
    logging.getLogger(__name__).warning("%s", text)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the file's permissions.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("There is no such file. Give a model file, or a shipped model's name.")
    _check_size(path.stat().st_size)
    return path.read_bytes()


def _write(path: Path, data: bytes) -> None:
    _check_size(len(data))
    with whole_file(path) as scratch:
        scratch.write_bytes(data)


def _decoded(data: bytes) -> "onnx.ModelProto":
    import onnx
    from google.protobuf.message import DecodeError

    try:
        network = onnx.ModelProto.FromString(data)
    except DecodeError:
        network = onnx.ModelProto()
    if not network.graph.node:
        raise InputError("This is not a whole ONNX file. Give a model file from `footfall train`.")
    return network


def _properties(network: "onnx.ModelProto") -> dict[str, str]:
    return {entry.key: entry.value for entry in network.metadata_props}


def _checksum(network: "onnx.ModelProto", text: str) -> str:
    parts = [part.SerializeToString() for part in (network.graph, *network.opset_import)]
    return hashlib.sha256(b"".join([*parts, text.encode()])).hexdigest()


def _model_of(
    network: "onnx.ModelProto",
    name: str,
    front_end: FrontEnd,
    table: CodeTable,
    head: HeadLike,
    classes: Sequence[str] | None = None,
) -> Model:
    """Its parts pass through their JSON, so that they meet the checks of a file that is read."""
    from footfall.compiler.lowering import head_for, lower

    head = RawHead() if head == "raw" else head
    if not isinstance(head, Head | None):
        raise InputError(f'head takes a head such as model.head, or "raw", not {head!r:.80}.')
    if head and classes is not None:
        if not isinstance(head, BoxHead):
            raise InputError("Only a head of boxes has classes. Leave them out.")
        head = replace(head, classes=class_names(classes))
    graph = lower(network, front_end.frame, raw=isinstance(head, RawHead))
    head = head or head_for(graph, classes)
    model = Model(name=name, front_end=front_end, table=table, graph=graph, head=head)
    return _assemble(graph, _parse(_metadata(model)))


def _lowered(
    data: bytes,
    name: str,
    encoding: Encoding | None,
    classes: Sequence[str] | None,
    head: HeadLike,
) -> bytes:
    """The packed graph, with its metadata and what had to be assumed."""
    network = _decoded(data)
    properties, assumed = _properties(network), ""
    if properties.keys().isdisjoint((METADATA_KEY, CHECKSUM_KEY)):
        from footfall.compiler.lowering import assumptions, front_end_for

        front_end = front_end_for(network, encoding)
        model = _model_of(network, name, front_end, CodeTable.plain(front_end.frame), head, classes)
        assumed = assumptions(model, encoding=encoding is None, head=not (head or classes))
    else:
        parts = _parse(text := properties.get(METADATA_KEY, ""))
        # The first format had no checksum.
        has_checksum = json.loads(text)["format_version"] != 1 or CHECKSUM_KEY in properties
        if has_checksum and properties.get(CHECKSUM_KEY) != _checksum(network, text):
            raise InputError(
                "The model does not match its checksum, so the file is damaged or was edited. "
                "Copy it again or, to accept an edit, call footfall.api.update_checksum(path)."
            )
        if encoding or classes is not None:
            raise InputError(
                "A model file names its own encoding and classes. --encoding and --classes are "
                "for a plain QONNX file."
            )
        parts["head"] = head or parts["head"]
        model = _model_of(network, **parts)
    return graph_cache.pack(model.graph, json.dumps([_metadata(model), assumed]))


def _metadata(model: Model) -> str:
    kind = next(kind for kind, head_type in _HEADS.items() if isinstance(model.head, head_type))
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "name": model.name,
            "front_end": json.loads(model.front_end.to_json()),
            "code_table": model.table.to_text(),
            "head": {"kind": kind, **asdict(model.head)},
        },
        default=lambda number: number.item(),
    )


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
    for value in (front_end.window_us, *filters):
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
