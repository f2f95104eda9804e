"""Windows to the packets that the chip sends for them."""

from collections.abc import Iterable, Iterator

from footfall.golden.huffman import compress
from footfall.spec.model import Model
from footfall.spec.tracker import Tracks
from footfall.spec.window import Window
from footfall.spec.wire.packets import (
    SEQUENCE_BITS,
    TABLE_PERIOD,
    VERSION,
    Found,
    Kind,
    Packet,
    kept_tables,
    result_payload,
    tracks_payload,
    window_kind,
)


def frame_packets(windows: Iterable[Window], model: Model, *, first: int = 0) -> Iterator[Packet]:
    """The packets of the `frontend` design: a frame a window, and the table if it is not kept."""
    identity = model.frame_identity
    for sequence, window in enumerate(windows, first):
        header = _header(Kind.FRAME, sequence, identity, window, model)
        if sequence % TABLE_PERIOD == 0 and identity not in kept_tables():
            yield Packet(header | {"kind": Kind.TABLE}, model.table.lengths)
        yield Packet(header, compress(window.frame, model.front_end.frame, model.table))


def result_packet(sequence: int, window: Window, result: Found, model: Model) -> Packet:
    """The packet of a design that runs the whole model."""
    header = _header(
        window_kind(model, model.whole_design), sequence, model.identity, window, model
    )
    return Packet(header, result_payload(result, model))


def tracks_packet(sequence: int, window: Window, tracks: Tracks, model: Model) -> Packet:
    """The packet of the design `counter`."""
    header = _header(Kind.TRACKS, sequence, model.identity, window, model)
    return Packet(header, tracks_payload(tracks))


def _header(
    kind: Kind, sequence: int, identity: int, window: Window, model: Model
) -> dict[str, int]:
    return {
        "kind": kind,
        "version": VERSION,
        "sequence": sequence % (1 << SEQUENCE_BITS),
        "identity": identity,
        "dropped": window.dropped,
        "t_end_us": window.t_end_us,
        "window_us": window.t_end_us - window.t_start_us,
        **window.view.fields(),
        **model.front_end.frame._asdict(),
    }
