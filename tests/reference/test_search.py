import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof.reference.verse import index
from searchproof.reference.verse.align import distances
from searchproof.reference.verse.engine import VerseEngine
from searchproof.reference.verse.fold import Fold, plain
from tests.support.cli import searchproof
from tests.support.serve import VERSES, changed


def ids(found):
    return [match.id for match in found.results]


def cached():
    return list(Path(os.environ["SEARCHPROOF_CACHE"], "verse").iterdir())


@pytest.mark.parametrize(
    ("query", "tier", "line"),
    [
        ("the lord is my shepherd i shall not want", "exact", "shepherd"),
        ("beside the still waters", "exact", "pastures"),
        ("पानी राखिये", "exact", "water"),
        ("地上霜", "exact", "moon"),
        ("mon coeur d'une langueur monotone deja", "folded", "violins"),
        ("dire dire re mana", "folded", "slowly"),
        ("على قدر اهل العزم", "folded", "resolve"),
        ("r w d s t d", "initials", "buds"),
        ("tlimsisnw", "initials", "shepherd"),
        ("darling buds", "exact", "buds"),
        ("rough wimds do shskr the darlign buds", "fuzzy", "buds"),
        ("shallicomparetheetoasumersday", "fuzzy", "summer"),
        ("rgh wnds d shk th drlng bds", "fuzzy", "buds"),
        ("please sir find 🙏 still waters green pastures thanks", "fuzzy", "pastures"),
        ("rahiman pani राखिये बिन पानी sab sun", "fuzzy", "water"),
        ("举头忘明月低头思古乡", "fuzzy", "home"),
    ],
)
def test_a_line_is_found_by_the_first_tier_that_can(engine, query, tier, line):
    found = engine.search(query)
    assert (found.tier, ids(found)[0]) == (tier, line)


def test_every_line_comes_first_and_verbatim_for_its_own_text(engine):
    for line, section, _, text, _ in VERSES:
        first = engine.search(text).results[0]
        assert (first.id, first.text, first.section) == (line, text, section)


@pytest.mark.parametrize("query", ["for his mercy endureth for ever", "his mercy", "hiz mercy", "his mersy indureth"])
def test_ties_go_by_corpus_order(engine, query):
    first, second, *_ = engine.search(query).results
    assert (first.id, second.id, first.score) == ("mercy-1", "mercy-2", second.score)


@pytest.mark.parametrize("query", ["", "   ", "🙏", '"', "\0", "\ud800", "qqqq xxxx 999", "\u0301"])
def test_a_query_like_nothing_finds_nothing(engine, query):
    found = engine.search(query)
    assert (found.tier, found.results) == ("none", [])


@pytest.mark.parametrize("query", ['NEAR("a" OR b*)', "b OR a", "=SUM(1) {query}", "'; DROP TABLE entries; -- ${HOME}"])
def test_syntax_is_read_as_words(engine, query):
    assert "shepherd" not in ids(engine.search(query, 1))
    assert ids(engine.search('NEAR("a" OR b*)'))[0] == "markup"


_PIECES = st.sampled_from([word for row in VERSES for word in f"{row[3]} {row[4]}".split()])


@given(st.lists(_PIECES | st.text(max_size=8), max_size=9).map(" ".join), st.integers(1, 20))
def test_any_query_gives_at_most_k_distinct_lines_with_falling_scores(engine, query, k):
    results = engine.search(query, k).results
    scores = [match.score for match in results]
    assert len({match.id for match in results}) == len(results) <= k
    assert scores == sorted(scores, reverse=True)
    assert results == engine.search(query, 50).results[:k]


def test_a_huge_query_is_answered(engine):
    assert ids(engine.search("green pastures " * 100_000))[0] == "pastures"


def test_threads_get_the_same_answers(engine):
    queries = [row[3][:25] + "x" for row in VERSES] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(engine.search, queries)) == list(map(engine.search, queries))


@pytest.mark.parametrize(
    "spellings",
    ["khelio kelio khelyo", "kool kul", "kee ki", "vaah wah", "phal fal", "Straße STRASSE", "ΟΔΌΣ οδος", "ｆｉｎ ﬁn"],
)
def test_spellings_share_a_key(spellings):
    assert len(set(map(Fold().key, spellings.split()))) == 1


def test_different_words_keep_different_keys():
    assert len(set(map(Fold().key, ["naam", "raam", "kaam", "man", "100", "1000", "月", "光"]))) == 8
    assert plain("ਸਤਿਗੁਰੁ") == "ਸਤਗਰ"


def test_a_likely_slip_costs_less_than_an_unlikely_one():
    rows = [[[word]] for word in ("sand", "saand", "dand", "pand")]
    costs = distances(["sand"], rows)
    assert costs == sorted(set(costs))


def test_a_row_costs_the_same_whatever_is_aligned_beside_it():
    rows = [[["green"]], [["pastures", "new"]], [["green", "pastures"], ["other", "field"]], [["a"]]]
    query = ["gren", "pastrues"]
    assert distances(query, rows) == [distances(query, [row])[0] for row in rows]


def test_the_index_is_built_once(corpus, engine, monkeypatch):
    monkeypatch.setattr(index, "_build", None)
    assert VerseEngine(corpus).search("stil waters") == engine.search("stil waters")


def test_a_changed_corpus_or_fold_never_meets_the_old_index(corpus, engine):
    edited = changed(corpus, texts=["a brand new line", *corpus.texts[1:]])
    assert VerseEngine(edited).search("a brand new line").tier == "exact"
    assert VerseEngine(corpus, rules=()).search("dire dire re mana").tier == "fuzzy"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"junk" * 999, lambda data: data[: len(data) // 2]])
def test_a_damaged_cache_is_rebuilt(corpus, damage):
    VerseEngine(corpus).close()
    [path] = cached()
    path.write_bytes(damage(path.read_bytes()))
    assert ids(VerseEngine(corpus).search("beside the still waters")) == ["pastures"]


def test_a_cache_that_cannot_be_written_is_no_error(corpus, monkeypatch):
    monkeypatch.setenv("SEARCHPROOF_CACHE", str(corpus.source.path))
    assert ids(VerseEngine(corpus).search("beside the still waters")) == ["pastures"]


def test_the_cache_does_not_grow_without_end(corpus):
    for number in range(20):
        VerseEngine(changed(corpus, texts=[str(number), *corpus.texts[1:]])).close()
    assert len(cached()) == 16


def test_the_embedded_target_searches_rows_that_where_leaves_out(corpus):
    result = searchproof("query", "darling buds", "--corpus", corpus.source.path, "--where", "group=psalm")
    assert result.code == 0
    assert "Rough winds" in result.out


def test_the_embedded_target_asks_for_a_corpus():
    result = searchproof("query", "anything")
    assert result.code == 2
    assert "--corpus" in result.err


def test_prose_is_ranked_by_keywords_unless_it_is_quoted(corpus):
    padding = " ".join(f"filler{n}" for n in range(40))
    prose = changed(corpus, texts=[f"{text} {padding}" for text in corpus.texts])
    for engine in VerseEngine(prose), VerseEngine(prose):  # built, and then from the cache
        asked = engine.search("which poem mentions a pasture or some water")
        assert (asked.tier, ids(asked)[0]) == ("keywords", "pastures")
        for query, line in ("rough wimds do shskr the darlign buds of may", "buds"), ("shephard", "shepherd"):
            quoted = engine.search(query)
            assert (quoted.tier != "keywords", ids(quoted)[0]) == (True, line)
