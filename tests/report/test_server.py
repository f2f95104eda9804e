"""The live page's server, and the page in a real browser."""

import json
import socket
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from footfall import api
from footfall.events.errors import InputError
from footfall.report.server import Endpoint
from tests.doorway import LINE, counting, free_port, until

pytestmark = pytest.mark.usefixtures("blocks")

NAME = "<img src=x onerror=alert(1)>$data"
JSON = {"Content-Type": "application/json"}
MOVE = json.dumps({"kind": "line", "name": "door", "points": [60, 0, 60, 120]})


def ask(port, path, body=None, headers=JSON):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def places(port):
    return {place["name"]: place for place in json.loads(ask(port, "/state")[1])["places"]}


def test_no_other_site_can_read_or_change_a_line():
    with counting(lines={"door": LINE}, serve=(port := free_port())):
        for headers in (
            {"Content-Type": "text/plain"},
            JSON | {"Origin": "http://127.0.0.1:1"},
            JSON | {"Sec-Fetch-Site": "same-site"},
            JSON | {"Host": f"elsewhere.test:{port}", "Origin": f"http://elsewhere.test:{port}"},
        ):
            assert ask(port, "/places", MOVE, headers)[0] == 403
        assert ask(port, "/state", headers={"Host": "elsewhere.test"})[0] == 403
        assert "frame-ancestors 'none'" in ask(port, "/")[2]["Content-Security-Policy"]
        for body in (
            "{",
            "[]",
            MOVE.replace("60", '"a"'),
            MOVE.replace("60", "NaN"),
            MOVE.replace("line", "x"),
        ):
            assert ask(port, "/places", body)[0] == 400
        assert places(port)["door"]["points"] == list(LINE)
        assert ask(port, "/places", MOVE)[0] == 200
        assert places(port)["door"]["points"][0] == 60


def test_the_default_is_loopback_and_any_other_address_needs_a_token():
    assert Endpoint.of(8080, None) == ("127.0.0.1", 8080, None)
    assert Endpoint.of("[::1]:80", None).host == "::1"
    for serve, token in (
        ("0.0.0.0:80", None),
        ("[::]:80", None),
        ("host:80", "short"),
        (99999, None),
    ):
        with pytest.raises(InputError, match="--serve"):
            Endpoint.of(serve, token)


def test_a_token_guards_every_address():
    with counting(lines={"door": LINE}, serve=(port := free_port()), token="a" * 12):
        for path, body in (
            ("/", None),
            ("/state", None),
            ("/history?token=b", None),
            ("/places", MOVE),
        ):
            assert ask(port, path, body)[0] == 403
        status, _, headers = ask(port, f"/?token={'a' * 12}")
        assert status == 303 and "HttpOnly" in headers["Set-Cookie"]
        cookie = {"Cookie": headers["Set-Cookie"].split(";")[0]}
        assert ask(port, "/places", MOVE, JSON | cookie)[0] == 200


def test_a_browser_that_stops_reading_or_writing_delays_nothing():
    with counting(lines={"door": LINE}, serve=(port := free_port())) as (camera, crossings):
        deaf, mute = (socket.create_connection(("127.0.0.1", port)) for _ in range(2))
        deaf.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 400)
        head = "POST /places HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        mute.sendall(f"{head}Content-Length: 99\r\n\r\n{{".encode())
        camera.pass_by(21)
        until(lambda: len(crossings) >= 20)
        assert places(port)["door"]["backward"] == 10
    deaf.close(), mute.close()


def drag(tab, start, end):
    """By finger on a phone. The points are fractions of the picture."""
    box = tab.locator("#stage").bounding_box()
    points = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
    if tab.viewport_size["width"] > 400:
        tab.mouse.move(*points[0])
        tab.mouse.down()
        tab.mouse.move(*points[1], steps=3)
        return tab.mouse.up()
    screen = tab.context.new_cdp_session(tab)
    for kind, touched in (("Start", points[:1]), ("Move", points[1:]), ("End", [])):
        touches = [{"x": x, "y": y} for x, y in touched]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})


def test_the_installer_draws_and_moves_lines_and_zones_and_they_last(tab, tmp_path):
    expect.set_options(timeout=30_000)
    options = api.Options(size=(160, 120), denoise=False, rotate=180)
    arguments = {"serve": (port := free_port()), "database": tmp_path / "a.db", "options": options}
    line = tab.locator("[data-forward]")
    with counting(**arguments) as (camera, _):
        tab.goto(f"http://127.0.0.1:{port}/")
        expect(tab.locator("#status")).to_have_text("No line yet")
        tab.click("#add-line")
        tab.fill("#name", NAME)
        drag(tab, (0.3, 0.95), (0.5, 0.05))
        drag(tab, (0.3, 0.95), (0.5, 0.95))
        tab.click("#editor .primary")
        expect(line).to_have_attribute("data-name", NAME)
        assert places(port)[NAME]["points"] == pytest.approx([80, 6, 80, 114], abs=1)

        tab.click("#add-zone")
        tab.fill("#points", "300,0,9,9")
        tab.click("#editor .primary")
        expect(tab.locator("#refusal")).to_contain_text("holds no pixel")
        drag(tab, (0.1, 0.1), (0.9, 0.9))
        tab.click("#editor .primary")
        expect(tab.locator("[data-occupancy]")).to_have_attribute("data-occupancy", "0")

        camera.pass_by(3)
        expect(line).to_have_attribute("data-forward", "2")
        expect(line).to_have_attribute("data-backward", "1")
        expect(line.locator(".forward")).to_contain_text("←")
        expect(tab.locator("[data-occupancy]")).to_have_attribute("data-occupancy", "1")
        expect(tab.locator("#chart title", has_text=": 1 backward")).to_have_count(1)
        expect(tab.locator("#crossing-list tr")).to_have_count(4)
        assert tab.locator("img").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]
    expect(tab.locator("#status")).to_have_text("Offline")

    with counting(**arguments) as (camera, _):
        expect(tab.locator("#status")).to_have_text("Counting")
        camera.pass_by(2)
        expect(line).to_have_attribute("data-forward", "3")
        stage = tab.locator("#stage")
        middle = {"x": stage.bounding_box()["width"] / 2, "y": 60}
        touch = stage.click if tab.viewport_size["width"] > 400 else stage.tap
        # A tap becomes a click a moment later, and a drag that comes first would cancel it.
        until(lambda: touch(position=middle) or tab.locator("#editor").is_visible())
        drag(tab, (0.5, 0.5), (0.4, 0.5))
        tab.click("#editor .primary")
        until(lambda: places(port)[NAME]["points"][::2] == pytest.approx([96, 96], abs=1))
        tab.get_by_label("Edit zone 1").click()
        tab.click("#remove")
        expect(tab.locator("[data-occupancy]")).to_have_count(0)
