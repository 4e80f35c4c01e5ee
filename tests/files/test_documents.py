"""Folders of pages, feeds and a site's index, as generators write them. Each sample was written for this test."""

import json
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.analysis.chunk_text import ChunkAligner
from searchproof.files.context import reading_files
from searchproof.files.corpus import CorpusSource, read_corpus
from tests.support.files import write


def rows(path, **fields):
    corpus = read_corpus(CorpusSource(Path(path), **fields))
    return {name: " ".join(text.split()) for name, text in zip(corpus.ids, corpus.texts, strict=True)}


_HEAD = "<!DOCTYPE html><html><head><title>Oil - Bike docs</title></head><body>"
_CONTENT = '<h1>Oil<a class="headerlink" href="#oil">¶</a></h1><p>Oil the <b>ch</b>ain.</p>'
PAGES = {
    "jekyll.md": "---\n# a note\nlayout: page\ntags:\n  - a\n---\n\nOil\n\nOil the chain.\n",
    "empty.md": "---\n---\nOil\n\nOil the chain.\n",
    "hugo.md": '+++\ntitle = "Oil"\n+++\nOil\n\nOil the chain.\n',
    "hugo-json.md": '{\n  "title": "Oil"\n}\n\nOil\n\nOil the chain.\n',
    "docusaurus.mdx": "---\nid: oil\n---\n\nimport Tabs from '@theme/Tabs';\n\nOil\n\nOil the chain.\n",
    "jekyll.html": f"---\nlayout: page\n---\n{_CONTENT}",
    "mkdocs.html": f"{_HEAD}<header>Bike</header><main><nav>Home</nav><article>{_CONTENT}</article></main>Made with",
    "sphinx.html": f'{_HEAD}<div class="body" role="main">{_CONTENT}</div><div class="sphinxsidebar">Index</div>',
    "docusaurus.html": f"{_HEAD}<aside>Menu</aside><main><article><button>On this page</button><header><h1>Oil</h1>"
    "</header><p>Oil the chain.<footer>Edit this page</footer></article></main>",
    "unmarked.html": f'{_HEAD}<header>Bike</header><ul id="menu"><li>Home</ul>{_CONTENT}<footer>2026</footer>',
}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_gives_only_its_content(name):
    write(f"docs/{name}", PAGES[name])
    assert rows("docs") == {name: "Oil Oil the chain."}


def test_prose_between_two_rules_is_no_front_matter():
    write("docs/a.md", "---\nOil the chain.\n---\nRide.\n")
    assert "Oil the chain." in rows("docs")["a.md"]


def test_a_chunk_that_kept_the_front_matter_is_still_in_its_document():
    front_matter = "---\nlayout: page\ntitle: How to keep a chain\n---\n"
    write("docs/a.md", front_matter + "Oil it.\n")
    assert ChunkAligner(read_corpus(CorpusSource(Path("docs")))).align(front_matter, []).document == "a.md"


def test_links_are_followed_once_and_what_is_left_out_is_counted():
    for name in ("docs/v2/a.md", "elsewhere/b.md", "docs/c.pdf", "docs/d.PDF", "docs/e.docx", "docs/.git/f.md"):
        write(name, "Some words.")
    for link, to in {"handbook": "../elsewhere", "latest": "v2", "v2/up": "..", "gone.md": "nowhere"}.items():
        Path("docs", link).symlink_to(to)
    heard = []
    with reading_files(None, heard.append):
        assert list(rows("docs")) == ["handbook/b.md", "v2/a.md"]
    assert all(part in " ".join(heard) for part in ("2 .pdf", "1 .docx", "1 linked to nothing", "latest"))


def rss(*items):
    return f'<rss version="2.0"><channel><title>Shop</title><item>{"</item><item>".join(items)}</item></channel></rss>'


FEEDS = {
    "merchant": rss("<g:id>7</g:id><g:title>Red hat</g:title><g:description>Wool &amp; felt</g:description>"),
    "blog": rss('<title>Red hat</title><guid a="b">7</guid><description>&lt;p>Wool &amp;amp; felt</description>'),
    "wordpress": '\n<?xml version="1.0" encoding="UTF-8" ?>\n<!-- An export. -->\n'
    + rss(
        "<title>Red hat</title><guid>x</guid><description/><wp:post_id>7</wp:post_id><wp:status>publish</wp:status>"
        "<content:encoded><![CDATA[<!-- wp:paragraph --><p>Wool & felt</p>]]></content:encoded>",
        "<title>Soon</title><wp:post_id>8</wp:post_id><wp:status>draft</wp:status>",
        "<title>Home</title><wp:post_id>9</wp:post_id><wp:post_type>nav_menu_item</wp:post_type>",
    ),
    "atom": '<feed xmlns="http://www.w3.org/2005/Atom"><id>f</id><entry><id>7</id><title type="text">Red hat</title>'
    '<link href="/7"/><content type="xhtml"><div>Wool <b>&amp;</b> felt</div></content></entry></feed>',
}


@pytest.mark.parametrize("name", FEEDS)
def test_a_feed_is_a_corpus(name):
    assert rows(write("feed.xml", FEEDS[name])) == {"7": "Red hat Wool & felt"}


@pytest.mark.parametrize("prefix", ["", "g:"])
def test_a_feeds_columns_can_be_named(prefix):
    path = write("feed.xml", FEEDS["merchant"])
    assert rows(path, id_field=f"{prefix}id", text_field=f"{prefix}title") == {"7": "Red hat"}


def test_a_feed_that_was_cut_short_is_refused():
    with pytest.raises(InputError, match="not valid XML"):
        rows(write("feed.xml", FEEDS["merchant"][:-20]))


@pytest.mark.parametrize("id_field", [None, "location"])
def test_the_index_of_mkdocs_is_a_corpus(id_field):
    docs = [
        {"location": "", "title": "Home", "text": ""},
        {"location": "oil/", "title": "Oil", "text": "<p>Oil it.</p>"},
    ]
    path = write("search_index.json", json.dumps({"config": {"lang": ["en"]}, "docs": docs}))
    assert rows(path, id_field=id_field) == {"/": "Home", "oil/": "Oil it."}


def test_a_location_that_is_a_place_is_no_id():
    jobs = [{"location": place, "title": "Cook", "text": "Soup <b"} for place in ("", "Oslo")]
    assert rows(write("jobs.json", json.dumps(jobs))) == {"1": "Soup <b", "2": "Soup <b"}
