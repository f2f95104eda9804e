"""The host code against the virtual board, on a good line and on a bad one."""

import os
import signal
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from footfall import api
from footfall.boards.bitstream.top import Target
from footfall.boards.catalog import find_board
from footfall.boards.host import session
from footfall.boards.host.link import Link
from footfall.boards.host.serial_port import SerialPort, VirtualPort
from footfall.cosim.virtual_board import VirtualBoard
from footfall.events.arrays import Size
from footfall.events.errors import CheckFailedError, InputError
from footfall.events.recording import Recording
from footfall.golden.front_end.chain import windows
from footfall.golden.packetiser import frame_packets
from footfall.runner.board import connect
from footfall.runner.device import Device
from footfall.spec.wire.link import BlockKind, block
from footfall.spec.wire.packet_reader import PacketReader
from footfall.spec.wire.packets import SYNC
from tests.graphs import random_model
from tests.streams import FRONT_END, SENSOR, model, scattered

MODEL = model()
BOARD = replace(find_board("icebreaker"), buffer_bytes=256)
OPTIONS = api.Options(window_us=500, refractory_us=64, correlation_us=500)
SETTINGS = OPTIONS.settings(FRONT_END, SENSOR)
EVENTS = scattered(0, count=1200, span_us=15_000)
RECORDING = Recording.of(EVENTS, SENSOR)
GOLDEN = [p.to_bytes() for p in frame_packets(windows([EVENTS], FRONT_END, SETTINGS), MODEL)]


@pytest.fixture
def link():
    with connect(
        Device(backend="board", port="sim", design="frontend", board=BOARD), MODEL
    ) as link:
        link.port.retry_s, link.port.patience_s = 0.004, 0.1
        yield link


def replayed(link, into=None):
    into = [] if into is None else into
    link.open()
    for packet in session.replay(link, MODEL, SETTINGS, 0, [EVENTS]):
        into.append(packet.to_bytes())
    return into


def noisy(seed, one_in):
    """A function that flips a bit in, or loses, one byte in so many."""
    rng = np.random.default_rng(seed)

    def damage(data):
        data = np.frombuffer(data, np.uint8).copy()
        hit = rng.random(len(data)) < 1 / one_in
        data[hit] ^= 1 << rng.integers(0, 8, hit.sum(), np.uint8)
        return data[~hit | (rng.random(len(data)) < 0.5)].tobytes()

    return damage


@pytest.mark.parametrize("design", ["frontend", "presence", "detector"])
def test_detect_through_the_virtual_board_equals_golden(design):
    chosen = MODEL if design == "frontend" else random_model(1, design, grid=(16, 16))
    if design == "frontend":
        packets = api.board_packets("sim", MODEL, design, RECORDING, OPTIONS, board=BOARD)
        assert [packet.to_bytes() for packet in packets] == GOLDEN
        return
    recording = Recording.of(scattered(1, count=900, size=Size(64, 40)), Size(64, 40))
    options = api.Options(window_us=2000, rotate=90, neighbours=1, min_score=0.3)
    detect = partial(api.detect, recording, model=chosen, options=options)
    results = list(detect(backend="board", port="sim"))
    assert results == list(detect(backend="golden")) and len(results) == 4


def test_damage_on_the_way_up_changes_nothing(link):
    receive, damage = link.port.board.receive, noisy(0, 300)
    link.port.board.receive = lambda data: receive(damage(data))
    assert replayed(link) == GOLDEN
    assert (link.status.events, link.reader.lost) == (len(EVENTS), 0)


@pytest.mark.parametrize("seed", range(3))
def test_damage_on_the_way_down_costs_the_packets_touched_and_is_counted(link, seed, caplog):
    read, damage, line = link.port.read, noisy(seed, 500), bytearray()
    link.port.read = lambda: (line.extend(data := damage(read())), data)[1]
    packets = replayed(link)
    bodies = set(bytes(line).split(bytes([SYNC])))
    assert packets == [packet for packet in GOLDEN if packet[1:-1] in bodies]
    lost = len(GOLDEN[1:]) - sum(packet != GOLDEN[0] for packet in packets)
    assert lost and f"windows lost to damage on the link: {lost}." in caplog.text


def test_a_new_host_takes_over_in_mid_stream(link):
    link.open()
    abandoned = session.replay(link, MODEL, replace(SETTINGS, neighbours=0), 0, [EVENTS])
    for _ in range(5):
        next(abandoned)
    link.port.write(block(BlockKind.PROBE, 0, bytes(40))[:23])
    link.port.read()
    assert replayed(Link(link.port)) == GOLDEN


@pytest.mark.parametrize(
    ("fault", "message"), [("reset", "the board has reset"), ("silence", "has gone silent")]
)
def test_record_keeps_the_windows_so_far(fault, message, monkeypatch, tmp_path):
    run = VirtualBoard.run

    def faulty(board, cycles):
        if board.cycle < 80_000:
            return run(board, cycles)
        if fault == "reset":
            return run(board, cycles, reset=board.cycle < 80_000 + cycles)
        board.cycle += 100 * cycles
        return b""

    monkeypatch.setattr(VirtualBoard, "run", faulty)
    output = tmp_path / "walk.ffp"
    with pytest.raises(CheckFailedError, match=f"{message}.* windows so far are in .*walk.ffp"):
        api.record(
            "sim", output, RECORDING, model=MODEL, design="frontend", options=OPTIONS, board=BOARD
        )
    packets = [packet.to_bytes() for packet in PacketReader("file").feed(output.read_bytes())]
    assert 2 < len(packets) < len(GOLDEN) and packets == GOLDEN[: len(packets)]


def test_ctrl_c_ends_a_live_recording_and_a_silent_sensor_is_noted(monkeypatch, tmp_path, caplog):
    port = VirtualPort(Target(board=BOARD, model=MODEL, design="frontend", sensor="aer"))
    port.retry_s, read, handler = 0.002, port.read, signal.getsignal(signal.SIGINT)

    def read_until_interrupt():
        if port.now() > 0.05 and signal.getsignal(signal.SIGINT) is not handler:
            signal.raise_signal(signal.SIGINT)
        return read()

    port.read = read_until_interrupt
    monkeypatch.setattr("footfall.runner.board.SerialPort", lambda *_: port)
    assert api.record("board", tmp_path / "live.ffp", model=MODEL) == 0
    assert (tmp_path / "live.ffp").exists() and port.now() < 0.06
    assert "no event has come from the sensor" in caplog.text


def test_a_line_that_damages_every_block_is_reported(link):
    link.open()
    receive = link.port.board.receive
    link.port.board.receive = lambda data: receive(data[:30] + data[31:] if len(data) < 99 else b"")
    with pytest.raises(CheckFailedError, match="keeps getting damaged data"):
        link.do([0xE000_0000] * 12)


def test_another_model_design_or_stride_is_refused(link):
    link.open()
    with pytest.raises(InputError, match="'frontend' of another model"):
        session.check_bitstream(link, random_model(0), None)
    with pytest.raises(InputError, match="runs the design 'frontend', not 'detector' of"):
        session.check_bitstream(link, MODEL, "detector")
    for changed, message in (({"stride_us": 250}, "2 windows open"), ({"hot_pixels": ()}, "mask")):
        with pytest.raises(InputError, match=message):
            next(session.replay(link, MODEL, replace(SETTINGS, **changed), 0, [EVENTS]))


def test_status_of_a_board_on_a_serial_port(link):
    """The host opens a port by name, and the board is on a thread at its far end."""
    assert isinstance(link.port, VirtualPort)
    replayed(link)
    far, near = os.openpty()

    def serve():
        link.port.board.receive(os.read(far, 99))
        os.write(far, link.port.board.run(20_000))

    threading.Thread(target=serve, daemon=True).start()
    status = api.board_status(os.ttyname(near), model=MODEL)
    kept = sum(window.kept for window in windows([EVENTS], FRONT_END, SETTINGS))
    expected = {"model": MODEL.name, "design": "frontend", "sensor": "none", "windows": 30}
    expected |= {"events": 1200, "filtered": 1200 - kept, "dropped": 0}
    assert {name: status[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (b"", "no board answers.* talks on the second"),
        (b"~login: ~", "not footfall's packets"),
        (GOLDEN[1], "does not hear the host"),
        (None, "was disconnected"),
    ],
    ids=["nothing", "noise", "packets", "unplugged"],
)
def test_what_is_wrong_with_a_port_is_named(sent, message):
    far, near = os.openpty()
    with SerialPort(os.ttyname(near)) as port:
        port.retry_s, port.patience_s = 0.05, 0.2
        with pytest.raises(InputError, match="another program has this port open"):
            SerialPort(os.ttyname(near))
        os.close(far) if sent is None else os.write(far, sent)
        with pytest.raises(CheckFailedError, match=message):
            Link(port).ask()


def test_a_missing_port_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"ttyNONE: there is no such port.*--port sim"):
        api.board_status(str(tmp_path / "ttyNONE"))
