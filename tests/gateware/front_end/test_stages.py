"""Each stage of the front end under cocotb against its golden model, idle and stalled too."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.cosim.layers import cells_of
from footfall.cosim.testbench.bench import Run, simulate, under_pressure
from footfall.events.arrays import Events
from footfall.events.codecs import evt2
from footfall.gateware.control import Control
from footfall.gateware.front_end.evt2 import DECODED, Evt2Decoder, WordKind
from footfall.gateware.front_end.hot_pixels import HotPixelMask
from footfall.gateware.front_end.mapping import Mapping
from footfall.gateware.front_end.tokens import TOKEN, TokenKind
from footfall.gateware.front_end.windower import Windower
from footfall.gateware.link.envelope import Envelope
from footfall.gateware.link.huffman import HuffmanEncoder
from footfall.gateware.link.packetiser import Packetiser
from footfall.golden.front_end.chain import windows
from footfall.golden.huffman import compress, fit_table
from footfall.golden.packetiser import frame_packets
from footfall.spec.front_end import FrameShape
from footfall.spec.registers import HOT_SLOTS, configuration, register_values
from footfall.spec.view import Region, View
from footfall.spec.wire.packets import framed
from footfall.spec.wire.words import Command, command
from tests.gateware.front_end.cases import check, is_full_rate, meant, registers, tap
from tests.streams import FRONT_END, SENSOR, model, scattered, settings

DEPTHS = pytest.mark.parametrize("deep", [True, False])


def with_last(data):
    return [byte | (n == len(data) - 1) << 8 for n, byte in enumerate(data)]


def test_decoder():
    words = evt2.Evt2Encoder().feed(scattered(1, start_us=2**33)).tolist()
    words = [words[1], 0xA000_0000, *words[:50], 0xE123_4567, *words[50:]]
    golden = evt2.Evt2Decoder().feed(np.array(words, np.uint32))
    run = Run(inputs={"i": words}, expect={"o": len(words) - 3})
    for trace in simulate(Evt2Decoder(), under_pressure(run)):
        decoded = map(DECODED.from_bits, trace.payloads["o"])
        rows = [(d.t, d.x, d.y, d.p) for d in decoded if d.kind == WordKind.EVENT]
        assert Events.of(*np.array(rows).T) == golden


@DEPTHS
@pytest.mark.parametrize("overlap", [1, 3])
def test_windower(deep, overlap):
    events = scattered(2, count=120, start_us=2**34 - 9000)
    events.t[60:] += 30_000
    events.t[90:] += 2**31
    events.t[5::9] -= 400
    how = settings(window_us=1000 * overlap, stride_us=1000)
    columns = zip(*(getattr(events, name).tolist() for name in "txyp"), strict=True)
    words = [{"t": t % 2**34, "x": x, "y": y, "p": p} for t, x, y, p in columns]
    words = [words[0] | {"kind": WordKind.TIME}, *words, words[-1] | {"kind": WordKind.FLUSH}]
    tokens = tap("windower", events, how)
    ends = [window.t_end_us for window in windows([events], FRONT_END, how)]
    run = Run(
        inputs={"i": [DECODED.const(word).as_bits() for word in words]},
        expect={"o": len(tokens), "closed": len(ends)},
        ports={"registers": registers(how), "hold": 0},
    )
    for trace in simulate(Windower(deep=deep), under_pressure(run)):
        assert (meant(trace.payloads["o"]), trace.payloads["closed"]) == (tokens, ends)


@DEPTHS
def test_hot_pixel_mask(deep):
    events = scattered(3, count=150)
    how = settings(hot_pixels=((int(events.x[4]), int(events.y[4])), (30, 21), (0, 0)))
    tokens = tap("windower", events, how)
    kept = [
        token.as_bits()
        for token in map(TOKEN.from_bits, tokens)
        if token.kind != TokenKind.EVENT or (token.x, token.y) not in how.hot_pixels
    ]
    slots = [register_values(FRONT_END, how, 0)[name] for name in HOT_SLOTS[:4]]
    cases = [(tokens, kept, {"registers": registers(how)})]
    cases += [(tokens, tokens, {"registers": registers(settings())})]
    assert len(kept) < len(tokens)
    assert is_full_rate(check(HotPixelMask(slots, deep=deep), cases))


@DEPTHS
def test_mapping(deep):
    events, cases = scattered(4, count=150), []
    for rotate, flip in ((0, "none"), (90, "none"), (180, "vertical"), (270, "both")):
        how = settings(View.of(SENSOR, roi=Region(2, 3, 25, 12), rotate=rotate, flip=flip))
        given, wanted = (
            [token for token in tap(stage, events, how) if token & 3 == TokenKind.EVENT.value]
            for stage in ("windower", "mapping")
        )
        cases.append((given, wanted, {"registers": registers(how)}))
    trace = check(Mapping(FRONT_END, deep=deep), cases)
    assert set(np.diff(trace.cycles["i"])) == {1 if deep else 4}


@pytest.mark.parametrize(
    ("shape", "deep"),
    [
        (FrameShape(2, 6, 7, 3), True),
        (FrameShape(1, 8, 12, 1), False),
        (FrameShape(3, 4, 5, 8), True),
    ],
)
def test_huffman(shape, deep):
    rng = np.random.default_rng(5)
    values = rng.integers(1, 1 << shape.bits, shape[:3], np.uint8)
    frames = [values * (rng.random(shape[:3]) < share) for share in (0.2, 0, 1, 0.02)]
    table = fit_table(frames[:1] * 300, shape)
    cells = np.concatenate([cells_of(frame, shape.bits) for frame in frames])
    payloads = [byte for frame in frames for byte in with_last(compress(frame, shape, table))]
    check(HuffmanEncoder(shape, table, deep=deep), [(cells, payloads, {})])


def test_huffman_ends_the_longest_run():
    shape = FrameShape(2, 65, 64, 3)
    frame = np.zeros(shape[:3], np.uint8)
    table = fit_table([frame], shape)
    expected = with_last(compress(frame, shape, table))
    run = Run(inputs={"i": cells_of(frame, 3)}, expect={"o": len(expected)})
    (trace,) = simulate(HuffmanEncoder(shape, table, deep=False), [run])
    assert trace.payloads["o"] == expected


def test_envelope():
    # Among these one-byte packets, some CRCs hold the bytes that need an escape.
    bodies = [b"\x7e\x7d\x5e\x7e", *(bytes([n]) for n in range(0, 256, 2)), b"\x7d"]
    given = [byte for body in bodies for byte in with_last(body)]
    wanted = [byte for body in bodies for byte in with_last(framed(body))]
    assert any(len(framed(body)) > 7 for body in bodies[1:60])
    check(Envelope(), [(given, wanted, {})])


def test_packetiser():
    coded, how = model(), settings(View.of(SENSOR, roi=Region(1, 2, 20, 9), rotate=270))
    found = [replace(w, dropped=70_000) for w in windows([scattered(6)], FRONT_END, how)]
    packets = list(frame_packets(found, coded))
    wanted = [byte for packet in packets for byte in with_last(packet.body)]
    payloads = [byte for p in packets if p.is_window for byte in with_last(p.payload)]
    run = Run(
        inputs={"i": payloads, "closed": [window.t_end_us for window in found], "status": []},
        expect={"o": len(wanted)},
        ports={"registers": registers(how), "dropped": 70_000}
        | dict.fromkeys(("events", "kept", "shell", "restart"), 0),
    )
    for trace in simulate(Packetiser(coded, "frontend"), under_pressure(run)):
        assert trace.payloads["o"] == wanted


def test_control_flushes_before_it_writes_a_register():
    how = settings(View.of(SENSOR, rotate=90), window_us=777)
    writes, flush = configuration(register_values(FRONT_END, how, 0)), command(Command.FLUSH)
    words = [0x1234, *writes, command(Command.MARK), command(Command.STATUS, 9), 0x8000_0001]
    passed = [0x1234, *[flush] * len(writes), command(Command.MARK), 0x8000_0001]
    run = Run(inputs={"i": words}, expect={"o": len(passed), "status": 1}, ports={"drained": 1})
    *traces, waiting = simulate(
        Control({}), [*under_pressure(run), replace(run, ports={"drained": 0}, patience=50)]
    )

    def obeyed(given):
        return [flush if word >> 24 == flush >> 24 else word for word in given]

    for trace in traces:
        assert (obeyed(trace.payloads["o"]), trace.payloads["status"]) == (passed, [9])
        assert trace.ports["registers"] == registers(how)
    assert (obeyed(waiting.payloads["o"]), waiting.ports["registers"]) == (passed[:2], 0)
