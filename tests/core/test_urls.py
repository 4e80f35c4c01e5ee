import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof.core.urls import on_domain, page_key, without_tracking


@pytest.mark.parametrize(
    ("url", "domain"),
    [
        ("https://x.com", "x.com"),
        ("HTTP://Help.X.com.:8080/a", "X.COM"),
        ("https://x.com/", "www.x.com"),
        ("www.x.com", "x.com"),
        ("https://xn--bcher-kva.de/", "bücher.de"),
    ],
)
def test_a_page_is_on_its_domain_and_those_above_it(url, domain):
    assert on_domain(url, domain)


@pytest.mark.parametrize(
    ("url", "domain"),
    [
        ("https://netflix.com/", "x.com"),
        ("https://x.com.example.org/", "x.com"),
        ("https://example.org/x.com?from=x.com", "x.com"),
        ("https://x.com@example.org/", "x.com"),
        ("https://example.org\\@x.com/", "x.com"),
        ("https://python.org/", "docs.python.org"),
        ("https://x.com/", "com"),
        ("old.notes.txt", "notes.txt"),
        ("https://[broken/", "x.com"),
    ],
)
def test_a_name_that_only_looks_like_the_domain_is_not_on_it(url, domain):
    assert not on_domain(url, domain)


@pytest.mark.parametrize(
    "spelling",
    [
        "http://www.A.org:80/caf%C3%A9/?y=2&x=1#top",
        "a.org/café?x=1&y=2",
        "https://a.org/caf%c3%a9?x=1&utm_source=feed&y=2",
    ],
)
def test_spellings_of_one_page_share_a_key(spelling):
    assert page_key(spelling) == page_key("https://a.org/café?x=1&y=2")


def test_a_query_string_may_be_typed_or_encoded():
    assert page_key("https://a.org/?q=café au lait") == page_key("https://a.org/?q=caf%C3%A9+au%20lait")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("https://a.org/watch?v=A", "https://a.org/watch?v=B"),
        ("https://a.org/Page", "https://a.org/page"),
        ("https://a.org/a%2Fb", "https://a.org/a/b"),
        ("https://a.org/#/one", "https://a.org/#/two"),
        ("https://a.org:8080/", "https://a.org/"),
        ("https://a.org/?q=%E9", "https://a.org/?q=%E8"),
        ("Doc#1", "Doc#2"),
        ("007", "7"),
    ],
)
def test_other_pages_and_ids_stay_apart(one, other):
    assert page_key(one) != page_key(other)


def test_only_tracking_is_taken_off():
    assert (
        without_tracking("https://a.org/p?UTM_x=1&ref=main&b=%20&fbclid=2#s:~:text=x")
        == "https://a.org/p?ref=main&b=%20#s"
    )


@given(st.text(), st.sampled_from(["", "https://", "www.", "https://a.org/", "https://a.org/?"]))
def test_any_text_can_be_compared(text, start):
    assert page_key(start + text) == page_key(without_tracking(start + text))
    assert on_domain(start + text, text) in (True, False)
