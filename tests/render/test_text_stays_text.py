"""Whatever text a report holds, every output shows it, and none acts on it."""

import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from searchproof.api.outputs import keep
from searchproof.core.terminal import visible
from searchproof.render.html.page import notebook_html, page_html
from searchproof.render.junit import junit_xml
from searchproof.render.markdown import markdown
from searchproof.render.stored import read_report
from searchproof.render.terminal import print_report
from tests.support.reports import ARABIC, CHINESE, GURMUKHI, HOSTILE, report_of

SYNTAX = [*"<>&\"'`*_[]()!|\\~#$@:.-+= \t\n{}/a1ب", "<b>", "&lt;", "</td>", "www.", "http://", "1. ", "    ", "\x1b[1m"]
TEXTS = st.one_of(
    st.sampled_from([*HOSTILE, ARABIC, GURMUKHI, CHINESE, f'typed "{ARABIC}" & <i>']),
    st.lists(st.sampled_from(SYNTAX), min_size=1, max_size=12).map("".join),
    st.text(st.characters(exclude_categories=()), min_size=1, max_size=30),
)
PLAIN = "PLACEHOLDER"


class Document(HTMLParser):
    """The elements of some HTML, and its text. What only keeps text inert (`bdi`, `code`, `br`) is no element."""

    def __init__(self, markup):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attrs):
        if tag == "br":
            self.text += "\n"
        elif tag not in ("bdi", "code"):
            self.elements.append((tag, [name for name, _ in attrs if name != "class"]))  # long text is styled so

    def handle_data(self, data):
        self.text += data


def as_github_renders(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def printed(report):
    print_report(report, stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.parametrize("render", [page_html, notebook_html])
@settings(max_examples=40)
@given(text=TEXTS)
def test_text_adds_no_element_or_attribute_to_html(render, text):
    found, plain = Document(render(report_of(text))), Document(render(report_of(PLAIN)))
    assert found.elements == plain.elements
    # Labels on charts are clipped, and provenance shows lists as JSON; everywhere else the text is whole.
    assert found.text.count(visible(text)) >= 100


@settings(max_examples=120)
@given(TEXTS)
@example("\n")
def test_markdown_renders_text_as_itself(text):
    found, plain = (Document(as_github_renders(markdown(report_of(source)))) for source in (text, PLAIN))
    assert found.elements == plain.elements
    assert found.text == plain.text.replace(PLAIN, visible(text))


@pytest.mark.parametrize(
    "text", ["@someone", "@org/team", "#12", ":smile:", ":100:", "https://example.org/a", "www.example.org"]
)
def test_markdown_mentions_and_links_nothing_on_github(text):
    outside_code = re.sub("<code>.*?</code>", "", as_github_renders(markdown(report_of(text))))
    assert text not in outside_code


@settings(max_examples=60)
@given(TEXTS)
def test_junit_stays_well_formed_and_literal(text):
    case = ElementTree.fromstring(junit_xml(report_of(text)).encode()).find("testsuite/testcase")
    assert case.get("name") == case[0].get("message") == visible(text)
    assert visible(text) in case[0].text


@settings(max_examples=40)
@given(TEXTS)
def test_the_terminal_gets_no_control_character_and_every_word(text):
    output = printed(report_of(text))
    assert output == visible(output)
    assert all(word in output for word in visible(text).split())
    assert not re.search(r" $", output, re.MULTILINE)


@pytest.mark.parametrize("text", HOSTILE)
def test_the_stored_files_hold_text_as_it_was(text):
    keep(report_of(text), Path("out"))
    stored = text.encode(errors="backslashreplace").decode()  # JSON in UTF-8 cannot hold a stray byte
    assert json.loads(Path("out/summary.json").read_bytes())["headline"] == stored
    assert read_report(Path("out/report.json")) == report_of(stored)
