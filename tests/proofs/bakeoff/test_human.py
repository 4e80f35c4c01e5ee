import http.client
import json
import queue
import socket
import threading
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import searchproof
from searchproof import InputError
from searchproof.runner.grading_page import server
from tests.support.bakeoff import blinded, finding, hit, label_of, number, stored
from tests.support.browser import chromium, new_page
from tests.support.web import free_port, web_server


def request(url, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    sent = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), sent)
    with connection.getresponse() as response:
        status, content = response.status, response.read()
    connection.close()
    return status, json.loads(content) if content.startswith(b"{") else content


@pytest.fixture
def sitting(monkeypatch):
    """A context manager that starts the judge, and yields its address and the report to come."""
    notices = queue.Queue()
    monkeypatch.setattr(server, "notice", lambda text, always: notices.put(text.split()[2]))
    monkeypatch.setattr(server.webbrowser, "open", lambda url: None)

    @contextmanager
    def start(judge="human", **settings):
        report = Future()
        thread = threading.Thread(
            target=lambda: report.set_result(searchproof.bakeoff_judge(judge=judge, **settings)), daemon=True
        )
        thread.start()
        url = notices.get(timeout=60)
        try:
            yield url, report
        finally:
            with suppress(OSError):
                request(url, "/stop", {})
            thread.join(60)

    return start


def click(url, query, column, grade):
    sitting = request(url, "/overview")[1]["sitting"]
    return request(url, "/grade", {"sitting": sitting, "query": query, "column": column, "grade": grade})


def good_column(url, query):
    return [listing["hits"][0]["title"] for listing in request(url, f"/queries/{query}")[1]["lists"]].index("The page")


def test_each_click_is_saved_and_each_named_judge_resumes_their_own(sitting):
    blinded({"good": finding(), "poor": finding([])}, queries=2)
    with sitting("human:Ann") as (url, report):
        column = good_column(url, 0)
        click(url, 0, column, 3)
        [saved] = Path("bakeoff/scores").iterdir()
        assert stored(f"scores/{saved.name}")["scores"] == {"1": {label_of("good"): 1}}
        click(url, 0, 1 - column, 1)
    assert (report.result().verdict, report.result().metrics["unjudged"]) == ("inconclusive", 2)

    with sitting("human:Ann") as (ann, _), sitting("human:../Bo") as (bo, _):
        assert [request(url, "/overview")[1]["done"] for url in (ann, bo)] == [[True, False], [False, False]]
        assert request(ann, "/queries/0")[1]["lists"][column]["grade"] == 3
        click(bo, 0, 0, 2)
    assert len(list(Path("bakeoff/scores").iterdir())) == 2


def test_columns_change_places_between_queries_and_carry_no_letter(sitting):
    blinded({"good": finding(), "poor": finding([])}, queries=40)
    with sitting() as (url, _):
        assert {good_column(url, query) for query in range(40)} == {0, 1}
        assert [set(listing) for listing in request(url, "/queries/0")[1]["lists"]] == [{"hits", "grade"}] * 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Sec_Fetch_Site": "cross-site"},
    ],
)
def test_requests_from_other_origins_are_refused(sitting, headers):
    blinded(queries=1)
    with sitting() as (url, _):
        grade = {"sitting": request(url, "/overview")[1]["sitting"], "query": 0, "column": 0, "grade": 3}
        assert url.startswith("http://127.0.0.1:")
        assert request(url, "/grade", grade, **headers)[0] == request(url, "/queries/0", **headers)[0] == 403
        assert request(url, "/grade", grade, Content_Type="text/plain")[0] == 403
    assert not Path("bakeoff/scores").exists()


def test_a_click_that_fits_no_list_or_comes_too_late_is_not_saved(sitting):
    blinded(queries=1)
    with sitting() as (url, _):
        assert [click(url, *cell)[0] for cell in [(1, 0, 0), (0, 2, 0), (0, -1, 0), (0, 0, 4)]] == [400] * 4
        assert request(url, "/grade", {"sitting": "an old page", "query": 0, "column": 0, "grade": 0})[0] == 400
        assert request(url, "/../key.json")[0] == 404
        searchproof.bakeoff_judge(judge="expected")
        searchproof.bakeoff_reveal()
        status, reply = click(url, 0, 0, 3)
    assert status == 409 and "frozen" in reply["error"] and not Path("bakeoff/scores/human.json").exists()


def test_a_port_in_use_is_explained():
    blinded(queries=1)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        searchproof.bakeoff_judge(judge="human", port=taken.getsockname()[1])


@pytest.mark.engines
def test_a_person_judges_by_keyboard_and_mouse_in_a_real_browser(sitting):
    planted = "<img src=x onerror=alert(1)><script>alert(2)</script>"

    def odd(query, k):
        return [] if number(query) == 2 else [hit("javascript:alert(3)", planted, planted)]

    blinded({"good": finding(), "poor": finding([]), "odd": odd}, queries=3, open_ones=[3])

    def grade_by_keyboard(page, query):
        page.get_by_role("heading", name=query).wait_for()
        texts = [text for text in page.locator("section").all_inner_texts() if "No results" not in text]
        page.keyboard.type("".join("3" if "The page" in text else "0" for text in texts))

    with chromium() as browser, new_page(browser) as page:
        with sitting("human:Ann") as (url, report):
            page.goto(url)
            page.get_by_text("Expected: site1.org").wait_for()
            boxes = [section.bounding_box() for section in page.locator("section").all()]
            assert len({box["y"] for box in boxes}) == 1 and len({box["x"] for box in boxes}) == 3
            assert page.get_by_text(planted).count() == 2 and page.locator("a").count() == 2
            grade_by_keyboard(page, "topic 1")
            page.get_by_role("heading", name="topic 2").wait_for()

            with web_server(lambda seen: (200, b"<p>Another site", {"Content-Type": "text/html"})) as elsewhere:
                page.goto(elsewhere)
                page.evaluate(
                    "url => fetch(url + 'stop', {method: 'POST', mode: 'no-cors', body: '{}'}).then(() => 0)", url
                )
            page.goto(url)
            page.get_by_role("heading", name="topic 2").wait_for()
            request(url, "/stop", {})
            report.result(60)
            page.keyboard.press("3")
            page.get_by_text("Not saved").wait_for()

        with sitting("human:Ann") as (url, report):
            page.goto(url)
            grade_by_keyboard(page, "topic 2")
            page.get_by_text("Open query").wait_for()
            grade_by_keyboard(page, "topic 3")
            page.get_by_text("All graded by Ann").wait_for()
            page.keyboard.press("p")
            page.get_by_role("heading", name="topic 2").wait_for()
            for key, at in (("ArrowRight", -1), ("ArrowLeft", 0)):
                page.keyboard.press(key)
                graded = page.locator("section", has=page.get_by_role("button")).nth(at)
                graded.and_(page.locator("[aria-current=true]")).wait_for()
            page.locator("section", has_text="other.example/2/1").get_by_role("button", name="2").click()
            page.get_by_role("button", name="Finish").click()
            page.get_by_text("Your grades are saved").wait_for()

    assert report.result().verdict == "pass"
    scores = {name: figures["score"] for name, figures in searchproof.bakeoff_reveal().metrics["contenders"].items()}
    assert scores == pytest.approx({"good": 1, "poor": 2 / 9, "odd": 0})


@pytest.mark.engines
def test_on_a_phone_the_lists_have_room_scroll_by_key_and_each_starts_at_its_top(sitting):
    def long(name):
        return lambda query, k: [hit(f"https://{name}.example/{n}", f"Title {n}", "word " * 60) for n in range(k)]

    blinded({"one": long("a"), "other": long("b")}, queries=2)
    phone = {"viewport": {"width": 390, "height": 700}}
    with chromium() as browser, new_page(browser, **phone) as page, sitting() as (url, _):
        page.goto(url)
        page.get_by_text("Expected:").evaluate("line => line.append(' and much more'.repeat(200))")
        assert page.locator("#lists").bounding_box()["height"] > 300
        for key in ("ArrowDown", "Space", "End"):
            before = page.evaluate("lists.scrollTop")
            page.keyboard.press(key)
            page.wait_for_function("before => lists.scrollTop > before", arg=before)
        page.wait_for_function("() => lists.scrollTop + lists.clientHeight >= lists.scrollHeight - 1")
        page.keyboard.press("2")
        page.locator("section:last-child[aria-current=true]").wait_for()
        assert page.evaluate("lists.scrollTop") == 0


def test_a_person_is_one_judge_however_they_type_their_name(sitting):
    blinded(queries=2)
    for name, query in (("human:dee", 0), ("human: Dee", 1)):
        with sitting(name) as (url, _):
            click(url, query, 0, 3)
    [saved] = Path("bakeoff/scores").iterdir()
    assert stored(f"scores/{saved.name}")["scores"].keys() == {"1", "2"}


def grades(url, query):
    return [listing["grade"] for listing in request(url, f"/queries/{query}")[1]["lists"]]


@pytest.mark.engines
def test_every_grade_lands_on_the_list_that_the_judge_meant(sitting):
    blinded({"good": finding(), "poor": finding([])}, queries=3)
    with chromium() as browser, new_page(browser) as page, sitting() as (url, _):
        page.goto(url)
        left, right = page.locator("section").first, page.locator("section").last
        right.locator(".title").first.click()
        page.keyboard.press("3")
        right.locator("[aria-pressed=true]").wait_for()
        assert grades(url, 0) == [None, 3]
        left.get_by_role("button", name="1").hover()
        for nth in (1, 2):  # a double-click, with time between for the next query to appear
            page.mouse.down(click_count=nth), page.mouse.up(click_count=nth)
            page.get_by_role("heading", name="topic 2").wait_for()
        page.keyboard.type("p21")
        right.locator("[aria-pressed=true]", has_text="1").wait_for()
        assert (grades(url, 0), grades(url, 1)) == ([2, 1], [None, None])


@pytest.mark.engines
def test_on_a_phone_the_scale_and_the_buttons_stay_in_view(sitting):
    def long_list(query, k):
        return [hit(f"https://site.org/{n}", "A title", "Many words. " * 20) for n in range(10)]

    blinded({"one": long_list, "two": long_list}, queries=1)
    with (
        chromium() as browser,
        new_page(browser, viewport={"width": 360, "height": 640}) as page,
        sitting() as (url, _),
    ):
        page.goto(url)
        for item in (0, -1):
            page.locator("section").first.locator("li").nth(item).scroll_into_view_if_needed()
            for part in (".grades", "#scale span >> nth=-1", "#query"):
                box = page.locator(part).first.bounding_box()
                assert box["y"] >= 0 and box["y"] + box["height"] <= 640


@pytest.mark.engines
def test_stop_in_an_old_tab_ends_only_that_tab(sitting):
    blinded(queries=1)
    port = free_port()
    with chromium() as browser, new_page(browser) as page:
        with sitting("human:Ann", port=port) as (url, _):
            page.goto(url)
            page.get_by_role("heading", name="topic 1").wait_for()
        with sitting("human:Bo", port=port) as (url, report):
            page.get_by_role("button", name="Stop for now").click()
            page.get_by_text("Your grades are saved").wait_for()
            assert not futures.wait([report], timeout=1).done and click(url, 0, 0, 3)[0] == 200


@pytest.mark.parametrize("open_ones", [range(1, 7), [1, 2], []], ids=["open", "mixed", "expected"])
@pytest.mark.parametrize("graded", [0, 1])
def test_a_judge_who_stops_early_is_not_told_to_reveal_and_reveal_refuses(sitting, open_ones, graded):
    blinded(queries=6, open_ones=open_ones)
    with sitting() as (url, report):
        for column in range(2 * graded):
            click(url, 0, column, 3)
    assert [found.kind for found in report.result().findings] == ["missing-scores"]
    assert (report.result().verdict, report.result().metrics["missing"]) == ("inconclusive", 6 - graded)
    with pytest.raises(InputError, match="scores are missing"):
        searchproof.bakeoff_reveal()
    assert not Path("bakeoff/revealed.json").exists()
    if graded:
        assert searchproof.bakeoff_reveal(partial=True).metrics["partial"]
