from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof import InputError
from searchproof.core.jsonpath import finder
from searchproof.core.jsontext import parse_json
from searchproof.core.templates import fill_json, fill_url


@given(st.text(min_size=1) | st.sampled_from(["{k}", "a&k=1#x", "${HOME}", "100% + \\1"]))
def test_any_query_arrives_as_it_was_typed(text):
    values = {"query": text, "k": 3}
    assert parse_qs(urlsplit(fill_url("http://h/s?q={query}&k={k}", values)).query) == {"q": [text], "k": ["3"]}
    assert fill_json({"a": ["{query}", "x {query}"], "k": "{k}"}, values) == {"a": [text, f"x {text}"], "k": 3}


def test_a_hole_with_no_value_is_named():
    with pytest.raises(InputError, match=r"\{tenant\}"):
        fill_url("http://h/{tenant}", {"query": "x"})


def test_a_dotted_path_finds_what_the_full_jsonpath_does():
    for document in ({"a": {"b": None}}, {"a": [1]}, {"a": {}}, [1]):
        assert finder("$.a.b")(document) == finder("$['a']['b']")(document)


def test_json_keeps_every_digit_and_refuses_endless_nesting():
    assert parse_json(f"[{10**30 + 1}]") == [10**30 + 1]
    assert parse_json('["' + "[" * 500 + '"]') == ["[" * 500]
    with pytest.raises(ValueError, match="nested deeper"):
        parse_json("[" * 100_000 + "]" * 100_000)
