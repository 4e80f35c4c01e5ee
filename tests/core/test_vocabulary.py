import json

import pytest

from searchproof.analysis.vocabulary import Vocabulary
from searchproof.core.words import terms
from searchproof.files.corpus import CorpusSource, read_corpus


def vocabulary(tmp_path, *rows):
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return Vocabulary(read_corpus(CorpusSource(path)))


def test_a_row_holds_a_word_once_whatever_its_case_and_columns(tmp_path):
    words = vocabulary(tmp_path, {"text": "Tea, tea and TEA", "title": "tea"}, {"text": "teapot", "title": "Tea set"})
    assert words.words == ["and", "set", "tea", "teapot"]
    assert [words.holders(word) for word in ("TEA", "teapot", "te")] == [2, 1, 0]
    assert words.holders_among({1}) == {"and": 0, "set": 1, "tea": 1, "teapot": 1}
    assert list(words.cells_with("Tea")) == [(0, "text"), (0, "title"), (1, "title")]
    assert list(words.cells_with("teap")) == []
    assert list(words.cells_with("teap", is_whole=False)) == [(1, "text")]


def test_rows_without_a_word_make_an_empty_vocabulary(tmp_path):
    words = vocabulary(tmp_path, {"text": "?!"})
    assert (words.words, words.holders("tea"), list(words.cells_with("tea"))) == ([], 0, [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Café”—au\u00a0lait’s 2½", ["Café", "au", "lait", "s", "2½"]),
        ("tea\ud800pot é", ["tea", "pot", "é"]),
        ("iPhone手机壳 — 新", ["iPhone", "手机壳", "新"]),
        ("ਸਚੁ ॥ ੧ ॥", ["ਸਚੁ"]),
    ],
)
def test_terms_end_at_any_mark_that_is_no_letter(text, expected):
    assert terms(text) == expected
