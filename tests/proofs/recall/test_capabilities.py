"""What an engine can do is told from the corpus alone, and a capability that is lost is named."""

import itertools
import random
import re

import pytest

from scoreboard.rows import unchanged
from scoreboard.shop.engine import SYNONYMS, WEIGHTS
from searchproof import InputError, recall_capabilities
from tests.proofs.recall.planted import corpus, engine, made_up_rows, rows_of
from tests.support.files import write, write_jsonl
from tests.support.shop import counting, of_kind, products, shop


def rates(report):
    return {name: found["rate"] for name, found in report.metrics["capabilities"].items() if found["pairs"] >= 5}


def synonyms():
    return write("synonyms.txt", "".join(f"{typed} => {meant}\n" for typed, meant in SYNONYMS.items()))


def lost(report):
    return [finding.data["capability"] for finding in report.findings if finding.kind == "capability-lost"]


def test_the_table_says_what_works_what_does_not_and_what_has_no_pairs():
    settings, asked = counting(shop(prefixes=False))
    report = recall_capabilities(**settings)
    lacking = {name for name, rate in rates(report).items() if rate < 0.5}
    assert lacking == {"prefixes", "field:category", "all-words", "phrases"} and len(rates(report)) > 12
    assert report.metrics["capabilities"]["unspaced-text"] == {"pairs": 0, "rate": None}
    assert (report.verdict, report.ungated) == ("pass", True) and len(asked) < 2000
    *_, tried, title = next(row for row in report.tables[0].rows if row[0] == "stemming")
    assert re.fullmatch(r'a word with another ending: "\w+(ed|ing)" for "\w+(ed|ing)"', tried)
    assert any(product["title"].startswith(title.rstrip("…")) for product in products())


@pytest.mark.parametrize(("build", "capability"), [
    ({"typos": False}, "typos"),
    ({"stem": unchanged}, "stemming"),
    ({"fold": unchanged}, "accents"),
    ({"lower": lambda text: text if text.isupper() else text.lower()}, "case"),
    ({"every_word": True}, "extra-words"),
    ({"split": lambda text: re.findall(r"\w+", text)}, "model-numbers"),
    ({"synonyms": {"couch": "sofa"}}, "synonyms"),
    ({"weights": {name: WEIGHTS[name] for name in ("title", "brand", "description")}}, "field:maker"),
])  # fmt: skip
def test_one_capability_that_is_taken_away_is_the_one_that_is_named(build, capability):
    recall_capabilities(**shop(), synonyms=synonyms(), save_baseline="base.json")
    report = recall_capabilities(**shop(**build), baseline="base.json")
    assert (report.verdict, lost(report)) == ("fail", [capability])


def test_neither_churn_nor_lost_rows_look_like_a_lost_capability():
    recall_capabilities(**shop(), save_baseline="base.json")
    assert recall_capabilities(**shop(products()[60:]), baseline="base.json").verdict == "pass"
    half = shop(products()[::2])["target"]
    assert lost(recall_capabilities(**shop() | {"target": half}, baseline="base.json")) == []


def test_what_is_required_must_work_and_must_be_testable():
    assert recall_capabilities(**shop(), require="typos,case").verdict == "pass"
    assert lost(recall_capabilities(**shop(typos=False), require="typos,case")) == ["typos"]
    for name, message in (("typo", 'Did you mean "typos"'), ("unspaced-text", "gives no pairs")):
        with pytest.raises(InputError, match=message):
            recall_capabilities(**shop(), require=name)


def long_rows():
    rng = random.Random(0)
    return rows_of(*(" ".join("".join(rng.choices("bcdfgklmnprstaeiou", k=8)) for _ in range(300)) for _ in range(40)))


@pytest.mark.parametrize("every_word", [False, True])
def test_the_limits_of_a_text_and_of_a_query_are_found_exactly(every_word):
    rows = long_rows()
    cut = engine(rows, lambda text: text.split()[:256], every_word=every_word)
    report = recall_capabilities(corpus=corpus(rows), target=lambda query, k: cut(" ".join(query.split()[:10]), k))
    found = report.metrics["capabilities"]
    assert (found["long-texts"]["limit"], found["long-queries"]["limit"], found["field:text"]["rate"]) == (256, 10, 1)
    found = recall_capabilities(corpus=corpus(rows), target=engine(rows, every_word=every_word)).metrics["capabilities"]
    assert [(found[name]["rate"], found[name]["limit"]) for name in ("long-texts", "long-queries")] == [(1, None)] * 2


def test_a_retriever_that_needs_a_sentence_is_asked_in_sentences():
    rows = made_up_rows(200)
    by_words = engine(rows)
    report = recall_capabilities(
        corpus=corpus(rows), target=lambda query, k: by_words(query, k) if len(query.split()) > 3 else ["r0"]
    )
    assert report.provenance["sentences"] and rates(report)["case"] == 1


@pytest.mark.parametrize("segments", [True, False])
def test_a_script_without_spaces_has_its_own_pairs(segments):
    rng = random.Random(0)
    rows = rows_of(
        *("，".join("".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(7)) for _ in range(2)) for _ in range(80))
    )

    def search(query, k):
        parts = re.findall(r"\w+", query)
        return [
            row["id"]
            for row in rows
            if any(part in (row["text"] if segments else row["text"].split("，")) for part in parts)
        ][:k]

    assert rates(recall_capabilities(corpus=corpus(rows), target=search))["unspaced-text"] == segments


def test_another_languages_endings_are_learnt_from_the_corpus():
    rng = random.Random(0)
    stems = ["".join(rng.choices("бвгдклмнпрстаоу", k=6)) for _ in range(200)]
    rows = rows_of(*(f"{stem}ами" for stem in stems), *(f"{stem}ой" for stem in stems[:40]))

    def stemming(query, k):
        return [row["id"] for row in rows if row["text"][:6] == query.lower()[:6]]

    assert rates(recall_capabilities(corpus=corpus(rows), target=stemming))["stemming"] == 1
    assert rates(recall_capabilities(corpus=corpus(rows), target=engine(rows)))["stemming"] == 0


def test_an_outage_is_inconclusive_and_saves_nothing():
    def down(query, k):
        raise ConnectionError("down")

    report = recall_capabilities(**shop() | {"target": down}, require="typos", save_baseline="base.json")
    assert (report.verdict, of_kind(report, "baseline-not-saved").data["reason"]) == ("inconclusive", "too-few-answers")


def test_every_synonym_of_a_long_list_is_tried():
    rows = made_up_rows(400)
    meanings = {f"zq{n:03}".translate(str.maketrans("0123456789", "abcdefghij")): row for n, row in enumerate(rows)}
    meanings = {typed: row["text"].split()[0] for typed, row in meanings.items()}
    listed = write("synonyms.txt", "".join(f"{typed} => {meant}\n" for typed, meant in meanings.items()))

    def knowing(known):
        search = engine(rows)
        return lambda query, k: search(" ".join(known.get(word, word) for word in query.split()), k)

    settings = {"corpus": corpus(rows), "synonyms": listed}
    report = recall_capabilities(**settings, target=knowing(meanings), save_baseline="base.json")
    assert report.metrics["capabilities"]["synonyms"] == {"pairs": 400, "rate": 1}
    last = meanings.popitem()
    report = recall_capabilities(**settings, target=knowing(meanings), baseline="base.json")
    assert of_kind(report, "capability-lost").data["synonyms"] == [list(last)]


def test_a_capability_that_rose_is_news_and_fails_nothing():
    recall_capabilities(**shop(typos=False), save_baseline="base.json")
    report = recall_capabilities(**shop(), baseline="base.json")
    gained = [finding.data["capability"] for finding in report.findings if finding.kind == "capability-gained"]
    assert report.verdict == "pass" and "typos" in gained


def test_variants_that_hide_each_other_are_no_lost_capability():
    def one_of_each_brand(hits):
        return list({hit["title"].split()[0]: hit for hit in reversed(hits)}.values())[::-1]

    recall_capabilities(**shop(), save_baseline="base.json")
    assert lost(recall_capabilities(**shop(ranking=one_of_each_brand), baseline="base.json")) == []


NAMED = [
    row | {"title": f"{row['title']} {name}"}
    for row, name in zip(products(), itertools.cycle(["", "for C++", "for C#", "for .NET", "for C", "for NET"]))
]


def demanding(*, phrases=True, symbols=True, stop_words=("the", "of", "for"), longest_prefix=99):
    """An engine that wants every word, reads quotes and symbols, and completes the last word."""

    def split(text):
        return re.findall(r"\.?\w+[+#]*" if symbols else r"\w+", text.lower())

    texts = {row["id"]: split(row["title"]) for row in NAMED}

    def search(query, k):
        *first, last = [word for word in split(query) if word not in stop_words] or [""]
        quoted = " ".join(split(query)) if phrases and query.startswith('"') else ""

        def matches(words):
            is_begun = last in words or any(word[:longest_prefix].startswith(last) for word in words)
            return last and is_begun and set(first) <= set(words) and quoted in " ".join(words)

        return sorted((row for row, words in texts.items() if matches(words)), key=lambda row: len(texts[row]))[:k]

    return {"corpus": write_jsonl("named.jsonl", NAMED), "text_field": "title", "target": search}


@pytest.mark.parametrize(("change", "capability"), [
    ({"phrases": False}, "phrases"),
    ({"symbols": False}, "symbols"),
    ({"stop_words": ()}, "stop-words"),
    ({"longest_prefix": 5}, "prefixes"),
])  # fmt: skip
@pytest.mark.slow
def test_quotes_symbols_stop_words_and_long_prefixes_are_guarded(change, capability):
    sound = recall_capabilities(**demanding(), save_baseline="base.json")
    assert rates(sound)[capability] > 0.9
    assert lost(recall_capabilities(**demanding(**change), baseline="base.json")) == [capability]


def test_and_that_has_become_or_is_a_loss():
    recall_capabilities(**shop(every_word=True), save_baseline="base.json")
    assert lost(recall_capabilities(**shop(), baseline="base.json")) == ["all-words"]


@pytest.mark.parametrize(("indexed", "rate"), [(40, 1), (20, 0)])
def test_a_last_word_is_indexed_even_if_other_rows_with_its_stem_fill_the_page(indexed, rate):
    chance = random.Random(0)
    texts = [["".join(chance.choices("bcdfgklmnp", k=8)) for _ in range(30)] for _ in range(12)]
    texts += [[f"{words[-1]}{ending}"] for words in texts for ending in "abcdefghijkl"]
    write_jsonl("rows.jsonl", [{"id": str(n), "text": " ".join(words)} for n, words in enumerate(texts)])

    def shortest_first(query, k):
        typed = {word[:8] for word in query.split()}
        matching = [n for n, words in enumerate(texts) if typed <= {word[:8] for word in words[:indexed]}]
        return list(map(str, matching[::-1]))[:k]

    assert rates(recall_capabilities(corpus="rows.jsonl", target=shortest_first))["long-texts"] == rate
