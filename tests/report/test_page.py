import json
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from footfall import api
from footfall.cli.main import main
from footfall.events.arrays import LABEL, Events
from footfall.events.errors import IncompleteError, InputError
from footfall.events.writers import write_events
from footfall.golden.packetiser import result_packet
from footfall.report import digest
from footfall.runner.detector import Detector
from tests import doorway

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
    scores = api.evaluate(walk)
    mistakes = scores["labels"] - scores["hits"], scores["false_boxes"]
    assert (data["totals"]["misses"], data["totals"]["false_boxes"]) == mistakes
    labels = np.load(walk.with_name(f"{NAME}_bbox.npy"))
    assert sum(len(frame["truth"]) for frame in data["frames"]) == len(labels)


def test_a_long_recording_without_labels_has_all_its_windows(tmp_path):
    t = np.append(np.arange(700) * 40_000, 10**15)
    np.savez(tmp_path / "a.npz", t=t, x=t * 0, y=t * 0, p=t * 0, width=32, height=32)
    api.report(tmp_path / "a.npz", tmp_path / "a.html", model="presence")
    data = data_of(tmp_path / "a.html")
    assert (data["totals"]["windows"], len(data["frames"]), data["accuracy"]) == (701, 701, None)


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


def pixels(tab, red, green, blue):
    """Wait until the canvas has a pixel of this colour."""
    image = "picture.getContext('2d').getImageData(0, 0, picture.width, picture.height)"
    word = 255 << 24 | blue << 16 | green << 8 | red
    tab.wait_for_function(f"() => new Uint32Array({image}.data.buffer).includes({word})")


def in_view(tab):
    box = tab.locator("#stage").bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= tab.viewport_size["height"]


def test_the_page_is_legible_and_its_address_holds_its_state(page, tab):
    tab.goto(page.as_uri())
    pixels(tab, 244, 247, 251)
    assert tab.text_content("h1") == f"{NAME}.npz" and tab.locator("img").count() == 0
    assert tab.text_content("#timing").startswith("</script><b>top.bin runs at 100 MHz, and miss")
    assert "25.0%" in tab.text_content("#resources")
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]
    heights = "all => all.map((text) => text.getBoundingClientRect().height)"
    assert min(tab.locator("svg text").evaluate_all(heights)) >= 12

    tab.locator("figure svg").first.focus()
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        tab.keyboard.press(key)
    tab.click("#next")
    tab.check("#removed")
    tab.locator("#score").evaluate(
        "s => (s.value = 0.1, s.dispatchEvent(new Event('input', {bubbles: true})))"
    )
    tab.wait_for_url("**score=0.1")
    for leave in (tab.reload, lambda: (tab.goto("data:text/plain,away"), tab.go_back())):
        leave()
        pixels(tab, 176, 80, 106)
        assert tab.text_content("#where").startswith(f"{NAME}.npz · 0.360 s")
        assert tab.is_checked("#removed") and tab.is_visible("#score-notice")

    tags = [each.bounding_box() for each in tab.locator(".tag").all()]
    stage = tab.locator("#stage").bounding_box()
    for n, tag in enumerate(tags):
        assert stage["x"] - 1 <= tag["x"] <= stage["x"] + stage["width"] - tag["width"] + 1
        for other in tags[:n]:
            beside = (
                tag["x"] + tag["width"] <= other["x"] or other["x"] + other["width"] <= tag["x"]
            )
            assert beside or abs(tag["y"] - other["y"]) >= 16.9
    assert tags
    tab.click("#play")
    expect(tab.locator("#where")).not_to_contain_text("0.360 s", timeout=30_000)


@pytest.fixture(scope="module", params=[None, 0.7])
def long_run(request, tmp_path_factory):
    """A crowd, again and again on a clock that does not start at 0, with room for few pictures."""
    folder = tmp_path_factory.mktemp("crowd")
    crowd = api.open_input(
        api.simulate(folder / "a.npz", scenario="crowd", seconds=1.2, size=(192, 144), grey=False)[
            0
        ]
    )
    events = crowd.read()
    again = (replace(events, t=events.t + 1_800_000_000 + n * 1_600_000) for n in range(20))
    write_events(folder / "long.npz", again, crowd.size)
    lines = [(x, 0, x, 144) for x in range(16, 192, 16)]
    arguments = {
        "options": api.Options(min_score=request.param),
        "stages": api.Stages(count_lines=lines),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(digest, "MAX_FRAMES", 400)
        api.report(folder / "long.npz", folder / "long.html", **arguments)
    return folder / "long.html", list(api.detect(folder / "long.npz", **arguments))


def test_a_long_report_has_the_counts_ids_and_times_of_detect(long_run, tab):
    page, results = long_run
    data, least = data_of(page), data_of(page)["min_score"]
    assert 200 < len(data["frames"]) < len(results)
    for frame in data["frames"]:
        shown = [(*box[:4], box[5]) for box in frame["boxes"] if box[4] >= least]
        assert shown == [(*box[:4], box.track_id) for box in results[frame["window"]].boxes]
    tab.goto(page.as_uri())
    read = "all => all.map((line) => [+line.dataset.forward, +line.dataset.backward])"
    assert tab.locator("[data-forward]").evaluate_all(read) == list(
        map(list, results[-1].crossings)
    )
    crossed = [now for was, now in pairwise(results) if now.crossings != was.crossings]
    links = tab.locator("#crossing-list button")
    assert links.count() == sum(map(sum, results[-1].crossings)) > 0
    links.last.click()
    expect(tab.locator("#where")).to_contain_text(f"{crossed[-1].t_end_us // 1000 / 1000:.3f}")
    expect(tab.locator("#stage text", has_text=f"#{crossed[-1].boxes[0].track_id} ")).to_have_count(
        1
    )
    assert in_view(tab) and re.match(r"18\d\d\b", tab.locator("figure text").nth(3).text_content())

    tab.get_by_text("Go to the peak").first.click()
    expect(tab.locator("#where")).to_contain_text(f"{max(len(r.boxes) for r in results)} found")
    chart = tab.locator("figure svg").nth(1)
    x, y = min(
        chart.locator("polyline").first.evaluate("p => [...p.points].map((q) => [q.x, q.y])"),
        key=lambda p: p[1],
    )
    chart.click(position={"x": x, "y": y})
    timeline, window = data["timeline"], int(tab.url.split("window=")[1]) - 1
    assert timeline["events"][window // timeline["run"]] == max(timeline["events"]) and in_view(tab)


@pytest.mark.usefixtures("blocks")
def test_a_folder_lists_each_file_its_mistakes_and_its_failures(tab, tmp_path):
    for name, shift in (("day1/a", 0), ("day2/a", 60)):
        write_events(tmp_path / f"{name}.npz", [doorway.walks(1)], doorway.SENSOR)
        boxes = [
            ((n + 1) * 40_000, doorway.LEFTS[n] - shift * (n == 9), 30, 24, 60, 0, 1, 1)
            for n in range(15)
        ]
        np.save(tmp_path / f"{name}_bbox.npy", np.array(boxes, LABEL))
    (tmp_path / "day2/bad.npz").write_text("PK\3\4")
    with pytest.raises(IncompleteError, match="1 of 3"):
        api.report(tmp_path, tmp_path / "a.html", options=doorway.OPTIONS)
    tab.goto((tmp_path / "a.html").as_uri())
    _, bad, worst, good = (
        row.split("\t") for row in tab.locator("#file-list tr").all_inner_texts()
    )
    assert (worst, good) == (["day2/a.npz", "15", "1", "1"], ["day1/a.npz", "15", "0", "0"])
    assert bad[0].startswith("day2/bad.npz") and tab.is_visible("#failures")
    tab.locator("#file-list button").first.click()
    expect(tab.locator("#where")).to_contain_text(
        "0.400500 s · 1 found · 1 missed label · 1 false box"
    )
    expect(tab.locator("#stage .missed, #stage .wrong")).to_have_count(2)


def test_the_settings_and_the_player_show_the_view_and_the_windows(tab, tmp_path):
    hot = Events.of(np.arange(0, 600_000, 100), np.full(6000, 90), np.full(6000, 20), np.ones(6000))
    events = Events.join([doorway.walks(1), hot])
    options = api.Options(
        size=doorway.SENSOR, rotate=90, roi=(20, 10, 120, 100), hot_pixels=True, window_events=500
    )
    write_events(tmp_path / "a.npz", [events[np.argsort(events.t, kind="stable")]], doorway.SENSOR)
    api.report(tmp_path / "a.npz", tmp_path / "a.html", options=options)
    tab.goto((tmp_path / "a.html").as_uri())
    for text in ("ends at 500 events", "turned 90° clockwise", "120x100 at 20,10", "1 masked"):
        assert text in tab.text_content("#settings")
    ring, stage = tab.locator(".hot-pixel"), tab.locator("#stage").bounding_box()
    place = [float(ring.get_attribute(name)) * 120 / stage["width"] for name in ("cx", "cy")]
    assert place == pytest.approx([99.5, 90.5], abs=0.5) and stage["height"] > stage["width"]
    assert tab.locator(".region").count() == 1
