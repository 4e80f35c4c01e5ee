import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof.core.wording import count
from searchproof.core.words import graphemes, letters, phrase, phrases, word_spans, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The LORD is my shepherd;", ["the", "lord", "is", "my", "shepherd"]),
        ("beauty's snake_case", ["beauty", "s", "snake", "case"]),
        ("iPhone 14", ["iphone", "14"]),
        ("aap milaaeaa |4|12|51| rahaau |", ["aap", "milaaeaa", "rahaau"]),
        ("ਆਪਿ ਮਿਲਾਇਆ ॥੧੪॥੨॥", ["ਆਪਿ", "ਮਿਲਾਇਆ"]),
        ("Cafe\u0301 STRASSE Straße", ["café", "strasse", "strasse"]),
        ("兰叶春，abc桂", ["兰", "叶", "春", "abc", "桂"]),
        ("بِسۡمِ ٱللَّهِ", ["بِسۡمِ", "ٱللَّهِ"]),
        ("love ❤️ it", ["love", "it"]),
        ("|| ... ||", []),
    ],
)
def test_words_are_runs_of_letters_marks_and_digits(text, expected):
    assert words(text) == [unicodedata.normalize("NFC", word) for word in expected]


@given(st.text(st.sampled_from("aZ09|_ '\t-"), max_size=20))
def test_the_fast_path_for_ascii_agrees_with_the_general_rule(text):
    assert words(text) == words(text + " é")[:-1]
    assert words(text) == [text[start:end].lower() for start, end in word_spans(text)]


def test_a_letter_stays_with_its_marks():
    assert graphemes("ਕਿਰਪਾ") == ["ਕਿ", "ਰ", "ਪਾ"]


@pytest.mark.parametrize(
    ("n", "noun", "said"), [(1, "query", "1 query"), (1200, "query", "1,200 queries"), (0, "key", "0 keys")]
)
def test_a_count_has_its_plural(n, noun, said):
    assert count(n, noun) == said


@given(st.lists(st.text(st.sampled_from("aZ1 -|\0éİ中।ßx"), max_size=12), max_size=6))
def test_a_whole_column_gives_the_phrases_that_each_of_its_texts_does(texts):
    assert list(phrases(texts)) == [phrase(text).encode() for text in texts]
    plain = (filter(lambda word: "1" not in word, words(text)) for text in texts)
    assert list(letters(texts)) == ["".join(own).encode() for own in plain]
