import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof import InputError
from searchproof.reference.verse.engine import VerseEngine
from searchproof.reference.verse.reader import Reader
from searchproof.reference.verse.verify import verify
from tests.support.serve import changed


@pytest.mark.parametrize(
    ("quotation", "section", "verdict", "line", "whole"),
    [
        ("The LORD is my shepherd; I shall not want.", "23", "verbatim", "shepherd", True),
        ("the lord is my shepherd, i shall not want", None, "verbatim", "shepherd", True),
        ("beside the still waters", "23", "verbatim", "pastures", False),
        ("रहिमन पानी राखिये बिन पानी सब सून", "5", "verbatim", "water", True),
        ("For his mercy endureth for ever", "137", "verbatim", "mercy-2", True),
        ("For his mercy endures for ever", "137", "variant", "mercy-2", True),
        ("The LORD is my shepherd; I shall not want.", "18", "wrong-section", "shepherd", True),
        ("The LORD is my shepherd; I shall not want.", "9999", "wrong-section", "shepherd", True),
        ("Shall I compare you to a summer's day?", "23", "wrong-section", "summer", True),
    ],
)
def test_a_quotation_is_judged_and_the_true_line_given(engine, quotation, section, verdict, line, whole):
    judgment = verify(engine, quotation, section)
    assert (judgment.verdict, judgment.line.id, judgment.whole) == (verdict, line, whole)


@pytest.mark.parametrize(
    ("quotation", "differences"),
    [
        ("The LORD is my shepherd; I shall want.", [("", "not")]),
        ("The LORD is my Good shepherd; I will not want.", [("Good", ""), ("will", "shall")]),
        ("Rough winds do shake the darling buds of June", [("June", "May")]),
        ("Cold winds do shake the darling buds of May", [("Cold", "Rough")]),
        ("he leads me beside the still waters", [("leads", "leadeth")]),
        ("rahiman pani raakhiye", [("pani", "paanee")]),
        ("床前明月光，疑是地下霜。", [("下", "上")]),
    ],
)
def test_a_variant_shows_its_differences_verbatim(engine, quotation, differences):
    judgment = verify(engine, quotation)
    assert judgment.verdict == "variant"
    assert [(each.quoted, each.true) for each in judgment.differences] == differences


@pytest.mark.parametrize("quotation", ["The LORD helps those who help themselves", "Shall we dance", "", "!!!"])
def test_an_invented_quotation_is_not_found(engine, quotation):
    judgment = verify(engine, quotation, "23")
    assert (judgment.verdict, judgment.line) == ("not-found", None)


@given(st.text(max_size=12), st.integers(0, 40), st.integers(0, 6))
def test_a_variant_always_has_a_difference_and_a_verbatim_quotation_none(engine, noise, at, cut):
    line = "Rough winds do shake the darling buds of May,"
    judgment = verify(engine, line[:at] + noise + line[at + cut :])
    assert bool(judgment.differences) == (judgment.verdict == "variant")


def test_a_citation_is_never_passed_unchecked(corpus):
    with pytest.raises(InputError, match="--section-field"):
        verify(VerseEngine(changed(corpus, sections=None)), "darling buds", "18")


def test_the_reader_gives_lines_in_corpus_order(engine):
    assert [line.id for line in engine.reader.section("23")] == ["shepherd", "pastures"]
    assert [line.section for line in engine.reader.group("thanks")] == ["136", "137"]
    assert engine.reader.group("doha")[0].fields == {"original": "रहिमन पानी राखिये बिन पानी सब सून"}


def test_a_seed_picks_one_whole_group_and_always_the_same(corpus):
    picks = [Reader(corpus).pick(str(seed)) for seed in range(20)]
    assert picks == [Reader(corpus).pick(str(seed)) for seed in range(20)]
    assert all(lines == Reader(corpus).group(lines[0].group) for lines in picks)
    assert len({lines[0].id for lines in picks}) > 3


def test_with_no_groups_or_sections_a_line_is_picked(corpus):
    assert len(Reader(changed(corpus, groups=None, sections=None)).pick("1")) == 1
