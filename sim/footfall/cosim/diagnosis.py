"""After a packet differs: the first stage, window and value in which the RTL leaves the model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile, zip_longest
from pathlib import Path

import numpy as np

from footfall.compiler.plan.search import plan_for
from footfall.cosim.chip import Chip, Sent, transfers_of
from footfall.cosim.layers import first_difference
from footfall.cosim.taps import TAPS, Tapped, golden_tap
from footfall.cosim.verilator import StreamSimulator
from footfall.events.arrays import Events
from footfall.events.errors import CheckFailedError
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.golden.front_end.chain import windows
from footfall.spec.window import Window
from footfall.spec.wire.packets import Kind, Packet
from footfall.system.digests import source_digest
from footfall.system.output import whole_file

Chunks = Callable[[], Iterator[Events]]

_WAVE_CYCLES = (2000, 200)
"""How much of a waveform lies before and after the mismatch."""


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """`window` counts from 0. `cycle` is that of the waveform, where the value shows."""

    stage: str
    window: int
    where: str
    golden: str
    rtl: str
    cycle: int


def diagnose(
    chip: Chip, chunks: Chunks, number: int, window: Window | None, golden: bytes, sent: Sent
) -> Mismatch:
    """Why the packet of window `number` was `sent` and not `golden`. Either may be empty."""

    def needed() -> Iterator[Events]:
        return takewhile(lambda events: not window or events.t[0] < window.t_end_us, chunks())

    for stage in TAPS:
        if found := _tap_mismatch(chip, stage, needed):
            return found
    pairs = zip_longest(golden, sent.data)
    offset = next(n for n, (ours, theirs) in enumerate(pairs) if ours != theirs)
    # A network with a state needs every frame so far, and any other only this one.
    so_far = islice(windows(chunks(), chip.model.front_end, chip.settings), number + 1)
    frames = (each.frame for each in (so_far if chip.model.graph.states else [window]) if each)
    stage, where, ours, theirs = _packet_mismatch(chip, frames, golden, sent.data, offset)
    cycle = sent.cycles[min(offset, len(sent.cycles) - 1)] if sent.cycles else 0
    return Mismatch(stage=stage, window=number, where=where, golden=ours, rtl=theirs, cycle=cycle)


def save_waves(chip: Chip, chunks: Chunks, mismatch: Mismatch, path: Path) -> None:
    """Simulate again, and write the cycles around the mismatch as a VCD file."""
    before, after = _WAVE_CYCLES
    tapped = mismatch.stage in TAPS
    words = _tap_words(chip, mismatch.stage, chunks) if tapped else chip.words(chunks())
    with whole_file(path) as scratch:
        with _tapped(chip, traced=True) if tapped else chip.simulator(traced=True) as simulator:
            simulator.record(
                scratch, range(max(mismatch.cycle - before, 0), mismatch.cycle + after)
            )
            for _ in transfers_of(simulator, words):
                if simulator.cycle >= mismatch.cycle + after:
                    break


def _tapped(chip: Chip, *, traced: bool = False) -> StreamSimulator:
    front = replace(chip, design="frontend")
    key = f"{source_digest(Tapped.__module__)} {front.key}"
    return StreamSimulator(lambda: Tapped(front.core()), key=key, traced=traced)


def _tap_words(chip: Chip, stage: str, chunks: Chunks) -> Iterator[np.ndarray]:
    return (words | np.uint64(TAPS.index(stage) << 32) for words in chip.words(chunks()))


def _tap_mismatch(chip: Chip, stage: str, chunks: Chunks) -> Mismatch | None:
    frame = chip.model.front_end.frame
    parts = golden_tap(stage, chunks(), chip.model.front_end, chip.settings)
    golden = (value for part in parts for value in part.tolist())
    window = place = 0
    with _tapped(chip) as simulator:
        transfers = transfers_of(simulator, _tap_words(chip, stage, chunks))
        shown = (pair for part in transfers for pair in np.stack(part, axis=1).tolist())
        try:
            for ours, pair in zip_longest(golden, shown):
                theirs, cycle = pair or (None, simulator.cycle)
                if ours != theirs:
                    break
                place += 1
                if stage == "accumulator":
                    closes = place == frame.height * frame.width
                else:
                    closes = ours & 3 == TokenKind.CLOSE.value
                window, place = window + closes, 0 if closes else place
            else:
                return None
        except CheckFailedError:
            return None

    def described(value: int | None) -> str:
        if value is None:
            return "nothing"
        if stage == "accumulator":
            return str(
                [value >> n * frame.bits & ~(-1 << frame.bits) for n in range(frame.channels)]
            )
        token = TOKEN.from_bits(value)
        fields = (f"{name}={token[name]}" for name in TOKEN.members if name != "kind")
        return " ".join([token.kind.name.lower(), *fields])

    row, column = divmod(place, frame.width)
    where = f"cell x={column} y={row}" if stage == "accumulator" else f"token {place}"
    values = {"golden": described(ours), "rtl": described(theirs)}
    return Mismatch(stage=stage, window=window, where=where, cycle=cycle, **values)


def _packet_mismatch(
    chip: Chip, frames: Iterator[np.ndarray], golden: bytes, sent: bytes, offset: int
) -> tuple[str, str, str, str]:
    ours, theirs = Packet.from_bytes(golden[1:-1]), Packet.from_bytes(sent[1:-1])
    byte = (
        f"byte {offset}",
        golden[offset:][:1].hex() or "nothing",
        sent[offset:][:1].hex() or "nothing",
    )
    if not (ours and ours.is_window and theirs):
        return "envelope" if golden and sent else "packetiser", *byte
    for name, value in theirs.header.items():
        if ours.header.get(name) != value:
            return "packetiser", name, str(ours.header.get(name)), str(value)
    if ours.payload == theirs.payload:
        return "envelope", *byte
    if chip.design == "frontend":
        return "huffman" if ours.kind == Kind.FRAME else "packetiser", *byte
    graph = chip.model.graph
    plan = plan_for(chip.model, chip.budget, chip.settings.overlap)
    if found := first_difference(graph, plan.memories, frames):
        names = [layer.name for layer in graph.layers]
        stage = (
            f"layer {names.index(found.name)} ({found.name})" if found.name in names else found.name
        )
        where = f"channel {found.channel} x={found.column} y={found.row}"
        earlier = f" in window {found.frame}" * bool(graph.states)
        return stage, where + earlier, str(found.golden), str(found.rtl)
    if chip.design == "raw":
        return "raw head", *byte
    same_length = len(ours.payload) == len(theirs.payload)
    if chip.design == "counter":
        rtl = str(theirs.tracks) if same_length else theirs.payload.hex()
        only_totals = same_length and ours.tracks.tracks == theirs.tracks.tracks
        return "lines" if only_totals else "boxes or tracker", "result", str(ours.tracks), rtl
    rtl = str(theirs.result) if same_length else theirs.payload.hex()
    return "decision" if chip.design == "presence" else "boxes", "result", str(ours.result), rtl
