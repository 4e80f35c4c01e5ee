"""The page in a real Chromium."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from searchproof.core.evidence import Axis, Chart, Comparison, Marker, Point, Ranked, Ranking, Review, Series, Table
from searchproof.core.report import Finding, Verdict
from searchproof.core.terminal import visible
from searchproof.render.html.page import page_html
from tests.support.browser import chromium, new_page
from tests.support.reports import ARABIC, CHINESE, GURMUKHI, HOSTILE, demo_report, full_report, report, report_of

pytestmark = pytest.mark.engines

# The lowest WCAG contrast of any text, with each colour painted over those behind it.
LOWEST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const paint = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => (node && behind(node.parentElement), node && paint(getComputedStyle(node).backgroundColor));
  const all = [...document.querySelectorAll("main *:not(title, .off)")];
  return Math.min(...all.filter((each) => each.firstChild?.data?.trim()).map((each) => {
    const back = behind(each), front = paint(getComputedStyle(each)[each.ownerSVGElement ? "fill" : "color"]);
    return Math.max(back / front, front / back);
  }));
}"""
LEFT_OF = """(element, words) => words.map((word) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = document.createRange();
  while (walker.nextNode() && !walker.currentNode.data.includes(word));
  const start = walker.currentNode.data.indexOf(word);
  range.setStart(walker.currentNode, start);
  range.setEnd(walker.currentNode, start + word.length);
  return range.getBoundingClientRect().left;
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@contextmanager
def opened(browser, of, **options):
    """The report's page, which must ask for nothing but itself."""
    path = Path("report.html").resolve()
    path.write_text(page_html(of), encoding="utf-8")
    with new_page(browser, **options) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert asked == [path.as_uri()]


@pytest.mark.parametrize("make", [full_report, demo_report, lambda: report_of("unbroken" * 40)])
def test_a_phone_needs_no_sideways_scrolling(browser, make):
    with opened(browser, make(), viewport={"width": 360, "height": 740}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_verdict_and_the_first_finding_are_on_a_phones_first_screen(browser):
    with opened(browser, full_report(), viewport={"width": 360, "height": 740}) as page:
        assert page.inner_text("main").startswith("FAIL")
        box = page.locator(".finding").first.bounding_box()
        assert box["y"] + box["height"] < 740


@pytest.mark.parametrize(
    ("scheme", "media", "paper"), [("light", "screen", 255), ("dark", "screen", 18), ("dark", "print", 255)]
)
def test_all_text_is_legible_in_light_and_dark_and_on_paper(browser, scheme, media, paper):
    with opened(browser, demo_report(), color_scheme=scheme) as page:
        page.emulate_media(media=media)
        assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor").startswith(f"rgb({paper},")
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_a_search_finds_rows_beyond_the_first_in_any_script(browser):
    with opened(browser, full_report()) as page:
        rows = page.locator(".detail tbody tr:visible")
        assert rows.count() == 25
        page.get_by_role("button", name="Show more").click()
        assert rows.count() == 100
        for typed, found in [("QUERY 299", "row299"), ("بسم", ARABIC), ("ਸੋਚੈ", GURMUKHI), ("明月", CHINESE)]:
            page.get_by_label("Search rows").fill(typed)
            assert found in rows.inner_text()
        page.get_by_label("Search rows").fill("(.*")
        assert rows.count() == 0


def test_on_a_phone_each_cell_of_a_wordy_row_is_named_and_in_view(browser):
    with opened(browser, full_report(), viewport={"width": 360, "height": 740}) as page:
        page.get_by_label("Search rows").fill("明月")
        cells = page.locator(".detail td:visible").all()
        assert [cell.get_attribute("data-label") for cell in cells] == ["id", "typed", "wanted", "rank"]
        assert page.locator(".detail .scroll").evaluate("box => box.scrollWidth == box.clientWidth")


def test_without_scripts_every_row_is_there(browser):
    with opened(browser, full_report(), java_script_enabled=False) as page:
        assert "row299" in page.inner_text("main")


@pytest.mark.parametrize("width", [360, 1200])
def test_a_move_is_drawn_from_where_a_hit_was_to_where_it_is(browser, width):
    with opened(browser, full_report(), viewport={"width": width, "height": 800}) as page:
        ends = page.locator(".moves .up").evaluate(
            "move => [0, 1e6].map(at => move.getPointAtLength(at).matrixTransform(move.getScreenCTM()).y)"
        )
        boxes = [hit.bounding_box() for hit in page.locator(".pair li", has_text="The text of c").all()]
        assert ends == pytest.approx([box["y"] + box["height"] / 2 for box in boxes], abs=2)


def test_right_to_left_words_run_leftwards_and_leave_the_sentence_around_them_in_order(browser):
    first, *_, last = ARABIC.split()
    with opened(browser, report(findings=[Finding("kind", f"typed {ARABIC} (12 times)")])) as page:
        places = page.locator(".message").evaluate(LEFT_OF, ["typed", last, first, "12", "times"])
        assert places == sorted(places)


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_is_shown_and_does_nothing(browser, text):
    with opened(browser, report_of(text), bypass_csp=True) as page:
        assert page.text_content("h1") == page.locator(".detail td").first.text_content() == visible(text)
        assert page.locator("img, script, [onload], [onerror]").count() == 1  # the page's own script


def test_printing_opens_what_is_folded(browser):
    with opened(browser, report(reports=[report(findings=[Finding("kind", "folded away")])])) as page:
        assert "folded away" not in page.inner_text("main")
        page.evaluate("addEventListener('beforeprint', () => window.printed = document.body.innerText)")
        assert page.pdf().startswith(b"%PDF")
        assert "folded away" in page.evaluate("window.printed")


def test_in_a_notebook_it_styles_itself_and_nothing_else(browser):
    with new_page(browser) as page:
        styles = "each => [...getComputedStyle(each)].map(name => getComputedStyle(each).getPropertyValue(name))"
        page.set_content("<h1 id=own class=note>The notebook</h1>")
        before = page.locator("#own").evaluate(styles)
        page.set_content(f"<h1 id=own class=note>The notebook</h1>{full_report()._repr_html_()}")
        assert page.locator("#own").evaluate(styles) == before
        assert page.locator(".plot svg").first.bounding_box()["height"] > 150


@pytest.mark.parametrize(
    ("typed", "marked"),
    [
        ("الله", ["ٱللَّهِ"]),
        ("ਹੀਰਾ", ["ਹੀਰਾ"]),
        ("lord’s", ["LORD'S", "Lord’s"]),
        ("zebra", ["zebra"]),
        ("cafe caf", ["Café"]),
    ],
)
def test_a_search_finds_and_marks_the_rows_that_hold_a_word_and_no_others(browser, typed, marked):
    texts = ["بِسۡمِ ٱللَّهِ ٱلرَّحۡمَٰنِ", "ਹੀਰਾ ਲਾਲੁ", "ਹਰਿ ਹਰਾ", "the LORD'S day", "the Lord’s", "word " * 900 + "zebra", "Café"]
    table = Table("Rows", ["text"], [[text] for text in texts], detail=True)
    with opened(browser, report(tables=[table])) as page:
        assert "zebra" not in page.inner_text("main")
        page.get_by_label("Search rows").fill(typed)
        rows = page.locator(".detail tbody tr:visible").all()
        assert ["".join(row.locator("mark:visible").all_inner_texts()) for row in rows] == marked
        page.get_by_label("Search rows").fill("")
        assert page.locator("mark").count() == 0 and page.locator("td").all_text_contents() == texts


@pytest.mark.parametrize("width", [360, 1200])
def test_a_small_gap_to_a_floor_is_visible_and_no_label_lies_on_a_line(browser, width):
    recall = Series("recall", [Point(100, 0.9775, 0.975, 0.98), Point(200, 0.9775, 0.975, 0.98)])
    markers = [Marker("y", 0.99, "floor, 0.99"), Marker("x", 100, "knee, 100 qps")]
    chart = Chart("Recall", "lines", [recall], Axis("qps", "log"), Axis("recall"), markers)
    with opened(browser, report(charts=[chart]), viewport={"width": width, "height": 800}) as page:
        floor, dot, plot = (page.locator(part).first.bounding_box() for part in ("line.limit", "circle", ".plot > svg"))
        assert dot["y"] - floor["y"] > 60
        knee, key = (page.get_by_text(marker.label).bounding_box() for marker in reversed(markers))
        assert knee["y"] + knee["height"] <= plot["y"] and key["y"] >= plot["y"] + plot["height"]


def test_rivals_are_not_shown_as_a_before_and_an_after(browser):
    sides = [Ranking("leader", [Ranked("a", good=True)]), Ranking("other", [Ranked("b")])]
    with opened(browser, report(comparisons=[Comparison("query", sides, rivals=True)])) as page:
        assert page.locator(".comparison em").all_inner_texts() == ["✓ right"]


PHONE = {"viewport": {"width": 390, "height": 700}}
COMMAND = "searchproof query 'steel kettle' --param sort=price --config shop/searchproof.toml --target staging"


def test_a_failed_run_opens_on_its_causes_and_leads_on_to_their_evidence(browser):
    titles = {f"sku-{n}": f"Steel kettle {n}, with a long name that no phone has room for" for n in range(40)}
    data = {"traffic": 0.85, "next": "Check the stock filter.", "proofs": ["rules"]}
    leak = Finding(
        "in-stock",
        "Sold-out rows show. All are kettles.",
        [*titles],
        [f"sku-0: {COMMAND}"],
        data,
        titles=titles,
        subhead="All are kettles.",
    )
    lost = Finding("not-indexed", "Every mouse is missing.", ["m"], [], {"next": "Index."}, titles={"m": "Mouse"})
    parts = [report(proof=name, findings=[Finding("kind", "Its own finding.")]) for name in ("recall", "rules")]
    change = Comparison("kettle", [Ranking("before", [Ranked("a")]), Ranking("after", [Ranked("b")])])
    review = Review("The answer changes for 9% of searches.", [change], [("With clicks", "searchproof eval CLICKS")])
    run = report(
        Verdict.FAIL,
        headline="Sold-out rows show",
        findings=[leak, lost],
        reports=parts,
        covered="Sent 9.",
        review=review,
    )
    with opened(browser, run, **PHONE) as page:
        said = [
            "Sold-out rows show",
            "All are kettles.",
            "85.0% of searches",
            "Steel kettle 0",
            "Check the stock",
            "Every mouse",
            "Index.",
        ]
        below = ["Sent 9.", "changes for 9%", "searchproof eval CLICKS", "The proofs"]
        tops = [page.get_by_text(text).first.bounding_box()["y"] for text in (*said, *below)]
        assert tops == sorted(tops) and tops[len(said)] < 700
        page.get_by_text("List all 40").click()
        assert page.get_by_text("Steel kettle 39").is_visible()

        page.get_by_text("The evidence").first.click()
        command = page.locator("header .command")
        assert command.inner_text() == COMMAND and "monospace" in command.evaluate(
            "e => getComputedStyle(e).fontFamily"
        )
        assert command.bounding_box()["height"] < 40 and page.evaluate("document.documentElement.scrollWidth") <= 390
        for _ in range(2):  # the second time, the address already names the part
            page.locator("header a").click()
            assert page.locator("#part-1 .message").is_visible()
            assert page.locator("#part-1").bounding_box()["y"] == pytest.approx(0, abs=2)
            page.locator("#part-1 > summary").click()


def test_arabic_is_found_as_it_is_typed_and_a_long_hit_reads_in_order(browser):
    spelt = {"الكتاب": "ذَٰلِكَ ٱلۡكِتَٰبُ", "الصلاة": "وَيُقِيمُونَ ٱلصَّلَوٰةَ", "الرحمن": "ٱلرَّحۡمَٰنِ", "السماوات": "ٱلسَّمَٰوَٰتِ"}
    long = "بداية " + "كلمة " * 45 + "قبل الطي ثم بعده " + "كلمة " * 5 + "نهاية"
    table = Table(
        "Rows", ["text"], [[text] for text in (*spelt.values(), "كتب صلوة", long, f"2:1 {long}")], detail=True
    )
    with opened(browser, report(tables=[table])) as page:
        rows = page.locator("tbody tr:visible")
        for typed, text in spelt.items():
            page.get_by_label("Search rows").fill(typed)
            assert rows.all_inner_texts() == [text] and page.locator("mark").count() == 1
        page.get_by_label("Search rows").fill("نهاية")
        page.add_style_tag(content="td { white-space: pre !important }")
        for cell in page.locator("td:visible").all():
            places = cell.evaluate(LEFT_OF, ["نهاية", "بعده", "قبل", "بداية"])
            assert places == sorted(places)


def test_comparisons_say_what_is_left_out_show_a_deep_answer_and_can_list_only_losses(browser):
    deep = Ranking("now", [Ranked(f"p{rank}", good=rank == 35) for rank in range(1, 41)], left_out=10)
    comparisons = [Comparison(f"query {n}", [deep], worse=n % 4 == 0) for n in range(8)]
    with opened(browser, report(comparisons=comparisons, comparisons_left_out=145)) as page:
        assert page.get_by_role("status").inner_text() == "Showing 5 of 8; 145 more left out of this page"
        first = page.locator(".comparison").first.inner_text()
        assert "p35" in first and "15 more hits" in first
        page.get_by_label("Only those that got worse").check()
        assert page.locator("h4:visible").all_inner_texts() == ["query 0", "query 4"]


def test_bad_news_that_is_no_failure_is_not_green_and_runs_are_whole_numbers(browser):
    chart = Chart("Trend", "lines", [Series("found", [Point(run, 0.5) for run in range(1, 13)])], Axis("run"))
    with opened(browser, report(alert="lasting drop", charts=[chart])) as page:
        assert page.inner_text("header.inconclusive .badge") == "LASTING DROP"
        labels = page.locator(".plot").text_content()
        assert "10" in labels and "2.5" not in labels
