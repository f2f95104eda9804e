import json
import re
import shutil

import numpy as np
import pytest

from footfall import api
from footfall.cli.main import main
from footfall.events.errors import InputError
from footfall.golden.packetiser import result_packet
from footfall.runner.detector import Detector

NAME = "<img src=x onerror=alert(1)><!--<script>$data&amp;"
BUILD = {
    "bitstream": "</script><b>top.bin",
    "clock_mhz": 100,
    "fmax_mhz": 91.25,
    "resources": {"LUT": {"used": 1000, "available": 4000}},
}


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    [path] = api.simulate(tmp_path_factory.mktemp("walk") / f"{NAME}.npz", seconds=0.4)
    return path


@pytest.fixture(scope="module")
def page(walk):
    walk.with_name("report.json").write_text(json.dumps(BUILD))
    with pytest.raises(SystemExit, match="0"):
        main(
            ["report", str(walk), "-o", str(walk.with_name("a.html")), "--build", str(walk.parent)]
        )
    return walk.with_name("a.html")


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page.read_text())[1])


def test_the_figures_are_those_of_the_other_commands(walk, page, tmp_path):
    data, windows = data_of(page), list(api.frames(walk))
    assert data["totals"]["events"] == api.info(walk)["events"]
    assert data["totals"]["kept"] == sum(window.kept for window in windows)
    assert data["totals"]["packet_bytes"] == api.encode(walk, tmp_path / "a.ffp")
    assert data["timeline"]["people"] == [len(result.boxes) for result in api.detect(walk)]
    assert data["accuracy"]["rows"][0][:2] == ["AP50", f"{api.evaluate(walk)['ap50']:.3f}"]
    labels = np.load(walk.with_name(f"{NAME}_bbox.npy"))
    assert sum(len(frame["truth"]) for frame in data["frames"]) == len(labels)


def test_a_long_recording_without_labels_makes_a_small_page(tmp_path):
    t = np.append(np.arange(700) * 40_000, 10**15)
    np.savez(tmp_path / "a.npz", t=t, x=t * 0, y=t * 0, p=t * 0, width=32, height=32)
    api.report(tmp_path / "a.npz", tmp_path / "a.html", model="presence")
    data = data_of(tmp_path / "a.html")
    assert (data["totals"]["windows"], len(data["frames"]), data["accuracy"]) == (701, 351, None)


@pytest.mark.parametrize("kind", ["frames", "results"])
def test_packets_give_the_boxes_of_their_recording(walk, page, tmp_path, kind):
    packets, expected = tmp_path / "a.ffp", data_of(page)
    if kind == "frames":
        api.encode(walk, packets)
    else:
        golden = Detector(api.load_model(), min_score=0.01)
        sent = (
            result_packet(number, window, golden.find(window), golden.model)
            for number, window in enumerate(api.frames(walk))
        )
        packets.write_bytes(b"".join(packet.to_bytes() for packet in sent))
    api.report(packets, tmp_path / "a.html")
    data = data_of(tmp_path / "a.html")
    assert data["totals"]["packet_bytes"] == packets.stat().st_size
    assert [f["boxes"] for f in data["frames"]] == [f["boxes"] for f in expected["frames"]]
    pictures = {frame["png"] for frame in data["frames"]}
    assert len(pictures) == (10 if kind == "frames" else 1)
    assert len(list(api.with_video(api.detect(packets), packets, tmp_path / "a.gif"))) == 10


def test_a_bad_build_or_output_is_refused(walk, tmp_path):
    (tmp_path / "report.json").write_text("{}")
    with pytest.raises(InputError, match="not a build's report"):
        api.report(walk, tmp_path / "a.html", build=tmp_path)
    with pytest.raises(InputError, match="would replace an input"):
        api.report(walk, walk.with_name(f"{NAME}_bbox.npy"))
    assert not (tmp_path / "a.html").exists()


def test_the_page_works_in_a_browser(page):
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page()
        trouble = []
        for event in ("pageerror", "dialog"):
            tab.on(event, lambda what: trouble.append(what))
        tab.on("request", lambda r: r.url.startswith(("data:", "file:")) or trouble.append(r.url))
        tab.goto(page.as_uri())

        def shows(red, green, blue):
            """Wait until the canvas has a pixel of this colour."""
            image = "picture.getContext('2d').getImageData(0, 0, 1100, 900)"
            pixels = f"new Uint32Array({image}.data.buffer)"
            tab.wait_for_function(
                f"() => {pixels}.includes({255 << 24 | blue << 16 | green << 8 | red})"
            )

        shows(255, 201, 51)
        tab.check("#removed")
        shows(255, 84, 112)
        assert tab.text_content("h1") == f"{NAME}.npz"
        assert tab.text_content("#where").startswith(f"{NAME}.npz · 0.04 s")
        assert tab.text_content("#timing").startswith(
            "</script><b>top.bin runs at 100 MHz, and miss"
        )
        assert "25.0%" in tab.text_content("#resources")
        assert tab.locator("img").count() == 0
        assert tab.locator("svg").count() == 5
        tab.click("#play")
        playwright.expect(tab.locator("#where")).not_to_contain_text("0.04 s", timeout=30_000)
        assert trouble == []
