import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from searchproof import InputError, recall_casual
from searchproof.core.rng import SeededRng
from searchproof.core.words import graphemes, words
from searchproof.proofs.recall.cases.perturb.keyboard import add_typos, neighbours
from searchproof.proofs.recall.cases.perturb.rules import load_profile
from searchproof.proofs.recall.commands import casual_case
from tests.proofs.recall.planted import corpus, engine, made_up_rows, queries, rows_of
from tests.support.files import write

PROFILES = {name: load_profile(name) for name in ("english", "gurmukhi-roman")}


def spellings(profile, text, typos=0):
    """Every way in which 200 people type it."""
    rules = PROFILES[profile]
    return [casual_case("row", text, rules, seed=seed, most_words=6, typos=typos).query for seed in range(200)]


def typed_with(rules, *texts, **settings):
    rows = rows_of(*texts)
    return recall_casual(corpus=corpus(rows), target=engine(rows), profile=write("mine.toml", rules), **settings)


def test_romanised_gurbani_gets_modern_postpositions_fewer_aspirates_and_short_vowels():
    assert "ka ki kelio kul" in spellings("gurmukhi-roman", "kai kee; khelio kool |1|")


def test_english_gets_modern_words_and_loses_small_ones():
    typed = spellings("english", "And thou hast made the heavens, and the earth")
    assert "you have made heavens" in typed
    assert not any("earth" in query for query in typed)


@pytest.mark.parametrize("word", ["believed", "commandment", "necessary", "righteousness", "received"])
def test_an_english_misspelling_is_about_one_edit(word):
    distances = {OSA.distance(word, query) for query in spellings("english", word)}
    assert 1 in distances
    assert max(distances) <= 2


def test_dropping_words_always_leaves_something_to_search_for():
    assert min(len(query.split()) for query in spellings("english", "and of the a")) == 3


@pytest.mark.parametrize("typos", [1, 2, 3])
def test_each_typo_is_one_more_edit_on_top_of_the_same_quote(typos):
    text = "surely goodness and mercy shall follow me"
    distances = list(map(OSA.distance, spellings("english", text), spellings("english", text, typos)))
    assert min(distances) >= 1
    assert max(distances) == typos
    assert distances.count(typos) > 190


def test_a_typo_lands_on_a_key_that_touches_the_right_one():
    assert set(neighbours()["s"]) == set("adwezx")


@given(st.sampled_from(["ਪ੍ਰਸਾਦਿ", "किताबें", "ٱلرَّحِيمِ", "книга", "ありがとう", "明月光"]), st.integers())
def test_a_typo_changes_any_script_and_never_strands_a_mark(word, seed):
    [mistyped] = add_typos([word], 1, SeededRng(seed))
    assert mistyped != word
    assert {cluster[1:] for cluster in graphemes(mistyped)} <= {"", *(cluster[1:] for cluster in graphemes(word))}


@given(st.text(max_size=60).filter(words), st.sampled_from(["english", "gurmukhi-roman"]), st.integers(0, 3))
def test_any_text_with_a_word_gives_a_query(text, profile, typos):
    assert casual_case("row", text, PROFILES[profile], seed=0, most_words=6, typos=typos).query.strip()


def test_a_rule_matches_whole_clusters_unless_it_names_a_mark():
    letter = '[[rules]]\nname = "k"\nreplace = { "ਕ" = "ਖ" }'
    assert queries(typed_with(letter, "ਕਰ ਕਿਰਪਾ")) == ["ਖਰ ਕਿਰਪਾ"]
    mark = '[[rules]]\nname = "i"\nat = "mark"\nreplace = { "ਿ" = "ੀ" }'
    assert queries(typed_with(mark, "ਕਰ ਕਿਰਪਾ")) == ["ਕਰ ਕੀਰਪਾ"]


@pytest.mark.parametrize(
    ("at", "typed"),
    [("word", "x abab"), ("start", "x xab"), ("end", "ab abx"), ("inside", "ab abx"), ("anywhere", "x xx")],
)
def test_a_rule_applies_where_it_says(at, typed):
    assert queries(typed_with(f'[[rules]]\nname = "x"\nat = "{at}"\nreplace = {{ ab = "x" }}', "AB, abab")) == [typed]


def test_unchanged_cases_are_counted_and_ambiguity_is_judged_before_the_change():
    rules = '[[rules]]\nname = "ou"\nreplace = { ou = "o" }'
    report = typed_with(rules, "colour of night falls", "the colour of night", "plain day breaks now", max_words=3)
    assert [report.metrics[name] for name in ("unchanged", "ambiguous", "changed_by_rule")] == [1, 1, {"ou": 2}]


@pytest.mark.parametrize("typos", [0, 1])
def test_a_profile_that_changes_almost_nothing_is_an_error(typos):
    with pytest.raises(InputError, match="changed 0 of the 2 cases"):
        recall_casual(corpus=corpus(rows_of("床前明月光", "疑是地上霜")), profile="english", typos=typos)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('[[rules]]\nname = "x"\nreplace = { a = "b" }\nchanse = 1', r'(?s)rule 1 has an unknown key "chanse".*chance'),
        ('[[rules]]\nname = "x"\nreplace = { "" = "b" }', "rule 1 cannot be used"),
        ("format = 2", "newer searchproof"),
        ("[[rules]", "not valid TOML"),
        ("", "rules"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(rules, message):
    with pytest.raises(InputError, match=message):
        typed_with(rules, "a line")


def test_the_default_is_600_rows_and_the_profile_that_suits_the_corpus():
    rows = [row | {"text": row["text"].replace("a", "aa")} for row in made_up_rows(700)]
    report = recall_casual(corpus=corpus(rows), target=engine(rows))
    assert (report.metrics["cases"], report.provenance["profile"]) == (600, "gurmukhi-roman")


def test_a_rows_query_does_not_depend_on_which_other_rows_are_probed():
    rows = [row | {"text": f"and thou {row['text']}"} for row in made_up_rows(100)]
    few, many = (queries(recall_casual(corpus=corpus(rows), target=engine(rows), sample=n, typos=1)) for n in (10, 80))
    assert set(few) < set(many)
