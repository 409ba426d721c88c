"""The review page in Chromium, and its server as another site's page would meet it."""

import http.client
import shutil
from contextlib import closing
from math import inf
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import files
from tests.support.cartoon import write_cartoon
from tests.support.reviewing import Reviewer, labels_in, serving, spans_in
from tests.support.running import needs_mediapipe, require, rows_of

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    require(chromium, "no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_tab(browser):
    """Fails on a script error, and on any request to another address."""
    trouble, context = [], browser.new_context()

    def opened(address):
        page = context.new_page()
        own = address, f"blob:{address}", "data:"
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        page.goto(address)
        expect(page.locator("#tally")).to_contain_text("spans decided")
        return page

    yield opened
    context.close()
    assert trouble == []


def press(page, *keys, until):
    """`until` is a text that the page shows once the keys have had their effect."""
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("body")).to_contain_text(until)


def wait_for_picture(page):
    page.wait_for_function("() => video.readyState >= 2 && !video.seeking")


@needs_mediapipe
def test_the_whole_loop_by_keyboard_outlasts_a_killed_server(signdet, open_tab):
    write_cartoon("in/call.mp4", 4, [(1, 3)], [], fps=10)
    write_cartoon("in/story.mp4", 4, [(1, 2)], fps=10)
    # With this threshold, each person has one span of all their time.
    signdet("predict", "builtin", "in", "--out", "out", "--people", "all", "--threshold", 0)
    least_sure = min(rows_of("out/spans.csv"), key=lambda row: float(row["confidence"]))

    with serving() as address:
        page = open_tab(address)
        name = f"{least_sure['recording']}, {least_sure['person'].replace('-', ' ')}"
        expect(page.get_by_role("heading", level=2)).to_have_text(name)
        page.wait_for_function("() => video.currentTime > 0.3")
        page.get_by_role("combobox", name="Video").select_option(index=0)
        press(page, "o", until="In order of time")
        expect(page.locator("#name")).to_have_text("call, person 1")
        press(page, "r", "u", "k", until="Saved: kept 0:00.00 to 0:04.00 in call, person 1")
        wait_for_picture(page)
        box, picture = (page.locator(one).bounding_box() for one in ("#box", "video"))
        assert box["x"] > picture["x"] + picture["width"] / 2  # person 2 is on the right
        press(page, "r", until="2 of 3 spans decided")
        wait_for_picture(page)
        # At 10 fps, a start is where the frame that shows begins, and an end is where it ends.
        keys = "0", "Shift+ArrowRight", "s", "5", "ArrowLeft", "e"
        press(page, *keys, until="moved to 0:01.00 to 0:02.00")
        keys = "5", "Shift+ArrowRight", "a", *["ArrowRight"] * 4, "a"
        press(page, *keys, until="added 0:03.00 to 0:03.50")

    press(page, "c", until="Not saved. signdet review is not running.")
    assert spans_in() == [(0, 4, "kept"), (0, 4, "rejected"), (1, 2, "moved"), (3, 3.5, "added")]
    with serving() as address:
        page = open_tab(address)
        expect(page.locator("#tally")).to_contain_text("4 of 4 spans decided")
        press(page, "o", "n", until="0:00.00 to 0:04.00")
        expect(page.locator("#about")).to_contain_text("kept")
        for verdict in ("% · rejected", "% · moved", "% · added"):
            press(page, "n", until=verdict)
        press(page, "c", until="1 of 2 videos checked")

    story = [(0, 1, "other"), (1, 2, "signing"), (2, 3, "other"), (3, 3.5, "signing")]
    assert labels_in() == [
        ("call_person-1", 0, inf, "signing"),
        ("call_person-2", 0, inf, "other"),
        *(("story_person-1", *label) for label in (*story, (3.5, inf, "other"))),
    ]
    before = spans_in()
    signdet("teach", "builtin", "out/corpus", "--out", "taught", "datamodule.min_steps=5")
    taught = {row["recording"] for row in rows_of("taught/teaching.csv")}
    assert taught == {"call_person-1", "call_person-2", "story_person-1"}
    signdet("predict", "taught", "in", "--out", "out", "--people", "all", "--force")
    assert spans_in() == before


def test_two_tabs_lose_no_decision_and_names_stay_text(signdet, open_tab):
    name = "<img src=x onerror=alert(1)>"
    for stem, seconds in {name: 2, "b": 4, "c": 6}.items():
        files.write_pose(f"in/{stem}.pose", files.skeleton(seconds))
    signdet("predict", "builtin", "in", "--out", "out", "--threshold", 0)

    with serving() as address:
        one, other = open_tab(address), open_tab(address)
        for tab in (one, other):
            press(tab, "o", until=name)
        expect(one.locator("#notice")).to_contain_text("This input holds poses")
        assert one.locator("img").count() == 0
        press(one, "k", until="1 of 3")
        press(other, "n", "r", until="2 of 3")
        press(one, "n", "k", until="3 of 3")
        assert spans_in() == [(0, 2, "kept"), (0, 4, "rejected"), (0, 6, "kept")]
        press(other, "u", until="is undone")

    assert spans_in() == [(0, 2, "kept"), (0, 4, ""), (0, 6, "kept")]


@needs_mediapipe
def test_moved_and_damaged_videos_get_a_line_and_the_rest_is_checked(signdet, open_tab):
    for number, name in enumerate(("a-damaged", "b-moved", "c-good")):
        write_cartoon(f"in/{name}.mp4", 0.5 + number / 10, [], fps=10)
    files.write("in/d-empty.mp4", "")
    signdet.run("predict", "builtin", "in", "--out", "out", "--threshold", 0, "--min-signing", 0)
    Path("in/b-moved.mp4").rename("elsewhere.mp4")
    files.write("in/a-damaged.mp4", Path("in/a-damaged.mp4").read_bytes()[:2000])

    with serving() as address:
        page = open_tab(address)
        page.get_by_role("combobox").select_option(index=0)
        expect(page.locator("#notice")).to_contain_text("a-damaged.mp4: is damaged")
        press(page, "k", until="cannot be checked")
        expect(page.get_by_role("listitem")).to_contain_text(
            ["a-damaged.mp4: is damaged", "b-moved.mp4: has moved", "d-empty.mp4: "]
        )
        press(page, "n", "k", until="in c-good")

    assert [decision for *_, decision in spans_in()] == ["", "", "kept"]


SHOWS_GREY_ABOVE_BLACK = """(grey) => {
  const pen = new OffscreenCanvas(2, 2).getContext("2d");
  pen.imageSmoothingEnabled = false;
  pen.drawImage(video, 0, 0, 2, 2);
  const greens = pen.getImageData(0, 0, 2, 2).data.filter((_, at) => at % 4 === 1);
  return [grey, grey, 0, 0].every((expected, at) => Math.abs(greens[at] - expected) < 8);
}"""


@needs_mediapipe
def test_any_video_plays_upright_and_on_the_detectors_clock(signdet, open_tab):
    def picture(second):
        """Its top half tells the second."""
        return np.vstack([files.plain(40 + 40 * int(second), (24, 64)), files.plain(0, (24, 64))])

    even, uneven = np.arange(50) / 10, np.r_[np.arange(10) / 10, 1, 2.5, np.arange(30, 50) / 10]
    files.write_video("in/a.avi", list(map(picture, even)), 10)
    files.write_video("in/late.ts", list(map(picture, even)), 10, times=even + 77.7)
    files.write_video("in/phone.mov", [np.rot90(picture(t), -1) for t in even], 10, rotation=90)
    files.write_video("in/uneven.mkv", list(map(picture, uneven)), 10, times=uneven)
    signdet("predict", "builtin", "in", "--out", "out")

    with serving() as address:
        page = open_tab(address)
        for name in ("a", "late", "phone", "uneven"):
            expect(page.locator("#name")).to_have_text(name)
            wait_for_picture(page)
            # The first frame of second 4, and the last of second 3.
            to_second_4 = ["0", *["Shift+ArrowRight"] * 4]
            for keys, clock, grey in (
                (to_second_4, "0:04.05", 200),
                (["ArrowLeft"], "0:03.95", 160),
            ):
                press(page, *keys, until=clock)
                wait_for_picture(page)
                page.wait_for_function(SHOWS_GREY_ABOVE_BLACK, arg=grey)
            shown = page.locator("video").bounding_box()
            assert shown["width"] / shown["height"] == pytest.approx(64 / 48, abs=0.01)
            page.keyboard.press(" ")
            page.wait_for_function("() => video.ended")
            page.keyboard.press("v")


def test_only_the_page_itself_gets_an_answer(signdet, browser):
    files.write_pose("in/a.pose", files.skeleton())
    signdet("predict", "builtin", "in", "--out", "out", "--threshold", 0)
    keep = f'{{"lane": "{Reviewer().lane("a")["key"]}", "name": "keep", "span": [0, 2]}}'

    with serving() as address:
        port = urlsplit(address).port

        def status(path, body=None, **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                method = "POST" if body else "GET"
                connection.request(
                    method, path, body, {"Content-Type": "application/json"} | headers
                )
                return connection.getresponse().status

        sockets = (one for child in psutil.Process().children() for one in child.net_connections())
        assert {one.laddr.ip for one in sockets if one.laddr.port == port} == {"127.0.0.1"}
        for foreign in (
            {"Host": f"elsewhere.invalid:{port}"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert status("/state", **foreign) == status("/actions", keep, **foreign) == 403
        assert status("/actions", keep, Content_Type="text/plain") == 415
        assert status("/actions", "[1]") == 400 and status("/actions", " " * 20_000) == 413
        for path in ("/spans.csv", "/../server.py", "/%2e%2e/server.py", "/videos/..%2fspans.csv"):
            assert status(path) == 404

        # By another name, the same server is another site.
        page, answers = browser.new_page(), []
        page.route(
            "**/other",
            lambda route: route.fulfill(
                body=f'<iframe src="{address}"></iframe>', content_type="text/html"
            ),
        )
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page.goto(f"http://localhost:{port}/other")
        post = "([to, body]) => fetch(to, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
        page.evaluate(post, [f"{address}actions", keep])
        assert (address, 200) not in answers and page.frames[1].locator("#tally").count() == 0
        page.close()

        assert spans_in() == [(0, 2, "")]
        assert status("/actions", keep, Origin=address[:-1], Sec_Fetch_Site="same-origin") == 200
        assert f"Port {port} cannot be used" in signdet.fails("review", "out", "--port", port)
