"""A run names what its minimal examples share, gives each cause only its own cases, and counts the rest."""

import random
import re

import pytest

import searchproof
from scoreboard.shop.engine import Build
from tests.support.files import write
from tests.support.shop import of_kind, products, shop

CONFIG = """
run.proofs = ["contract.check"]
contract.suites.top.queries = "log.csv"
"""
TITLES = [row["title"].split() for row in products()]


def run_after(today, queries, config=CONFIG, before=None):
    write("searchproof.toml", config)
    counts = queries if isinstance(queries, dict) else dict.fromkeys(queries, 1)
    write("log.csv", "query,count\n" + "".join(f"{query},{times}\n" for query, times in counts.items()))
    searchproof.contract_record(**before or shop())
    return searchproof.run(**today)


def names(form="{0} {1}"):
    return [form.format(*(word.lower() for word in words[:2])) for words in TITLES if "".join(words[:2]).isascii()]


def causes(report):
    return [(finding.kind, finding.data.get("by")) for finding in report.findings]


def test_a_character_is_named_with_the_share_of_searches_that_it_touches():
    broken = shop(query=lambda query: re.sub(r"\S+-\S+", "", query))
    hyphenated, plain = (dict.fromkeys(names(form)) for form in ("{0}-{1}", "{0} {1}"))
    report = run_after(broken, dict.fromkeys(hyphenated, 1) | dict.fromkeys(plain, 3))
    assert causes(report) == [("query-words", "character")]
    found = report.findings[0]
    assert (found.data["characters"], found.data["cases"], found.data["traffic"]) == (["-"], len(hyphenated), 0.25)
    assert report.headline.startswith("Queries with a hyphen (-) do not find their rows") and found.data["next"]


def test_capitals_are_named():
    broken = shop(query=lambda query: re.sub("[A-Z]", "7", query), typos=False)
    queries = [*names(), *map(str.upper, names())]
    assert causes(run_after(broken, queries, before=shop(typos=False))) == [("query-words", "capitals")]


def test_a_character_that_makes_the_search_fail_is_named():
    def refusing(query):
        if ":" in query:
            raise ValueError("no such field")
        return query

    report = run_after(shop(query=refusing), [*names(), *names("{0}:{1}")[:20]])
    assert of_kind(report, "query-error").data["characters"] == [":"]


def test_new_stop_words_are_named():
    stopped = {"bamboo", "steel"}
    broken = shop(query=lambda query: " ".join(word for word in query.split() if word not in stopped))
    queries = [f"{words[0]} {words[3]}".lower() for words in TITLES]
    assert set(of_kind(run_after(broken, queries), "ignored-in-query").data["values"]) == stopped


def test_a_word_that_finds_nothing_alone_is_no_stop_word_if_it_loses_the_row_beside_others_too():
    accented = {word.lower() for words in TITLES for word in words[:2] if not word.isascii()}
    exact = {"every_word": True, "typos": False, "prefixes": False}
    broken = shop(query=lambda query: re.sub(r"[^ -~]", "q", query), **exact)
    report = run_after(broken, [*names(), *sorted(accented)], before=shop(**exact))
    assert causes(report) == [("query-words", "own-word")]
    assert set(report.findings[0].data["words"]) == accented


def test_answers_that_leave_out_matching_rows_are_not_blamed_on_the_rows_or_the_words():
    def one_of_each_brand(hits):
        return list({hit["title"].split()[0]: hit for hit in reversed(hits)}.values())[::-1]

    report = run_after(shop(ranking=one_of_each_brand), [words[4].lower() for words in TITLES])
    assert {finding.kind for finding in report.findings} - {"unexplained"} == {"collapsed"}
    assert of_kind(report, "collapsed").data["column"] == "brand"


def test_a_cut_of_the_candidates_before_they_are_ranked_is_named():
    def the_first_indexed(hits):
        kept = sorted(hit["id"] for hit in hits)[:11]
        return [hit for hit in hits if hit["id"] in kept] if hits and hits[0]["score"] < 20 else hits

    report = run_after(shop(ranking=the_first_indexed), [words[3].lower() for words in TITLES])
    assert report.findings[0].kind == "matches-dropped"


def test_two_faults_keep_their_own_cases_and_the_commoner_comes_first():
    gone = {row["id"] for row in products() if row["family"] == products()[0]["family"]}
    broken = shop(
        rows=None, query=lambda query: re.sub(r"\S+-\S+", "", query), allowed=lambda row, _: row["id"] not in gone
    )
    first, hyphenated = names()[0], [name for name in names("{0}-{1}") if not name.startswith(TITLES[0][0].lower())]
    for times, order in (1, ["query-words", "not-indexed"]), (1000, ["not-indexed", "query-words"]):
        report = run_after(broken, {first: times} | dict.fromkeys(hyphenated, 1))
        assert [finding.kind for finding in report.findings] == order
        assert set(of_kind(report, "not-indexed").ids) <= gone
        assert of_kind(report, "query-words").data["cases"] == len(set(hyphenated))


def test_each_broken_rule_has_a_finding_and_they_come_before_any_other_cause():
    config = CONFIG.replace('"]', '", "rules"]') + "rules.every = { cheap = 'price < 400', seen = 'views > 3' }\n"
    broken = shop(query=lambda query: re.sub(r"\S+-\S+", "", query))
    kinds = [finding.kind for finding in run_after(broken, names("{0}-{1}"), config).findings]
    assert (set(kinds[:2]), kinds[2:]) == ({"cheap", "seen"}, ["query-words"])


def test_what_no_experiment_explains_is_counted_and_no_cause_is_claimed():
    shuffled = shop(boost=lambda row: Build().boost(row) * (1 + hash(row["views"] * 7919) % 5))
    report = run_after(shuffled, [words[4].lower() for words in TITLES])
    [left] = report.findings
    assert left.kind == "unexplained" and left.examples
    assert left.data["cases"] == report.reports[0].metrics["changed"]


@pytest.mark.parametrize(
    ("build", "queries"),
    [
        ({"lower": lambda text: text}, [f"{words[4]}s".lower() for words in TITLES]),
        ({"split": lambda text: re.findall(r"[^\W\d]+", text)}, [words[5].lower() for words in TITLES]),
        ({"query": lambda query: " ".join(query.split()[:4])}, [" ".join(words) for words in TITLES[:80]]),
    ],
    ids=["case, and not the ending", "digits", "long queries"],
)
def test_a_lost_capability_accounts_for_the_cases_that_it_broke(build, queries):
    config = CONFIG.replace('"]', '", "recall.capabilities"]') + 'recall.capabilities.baseline = "can.json"\n'
    searchproof.recall_capabilities(**shop(), save_baseline="can.json")
    report = run_after(shop(**build), queries, config)
    assert {finding.kind for finding in report.findings} <= {"capability-lost", "unexplained"}
    explained = sum(
        f.data["cases"] for f in report.findings if f.data["proofs"] == ["recall.capabilities", "contract.check"]
    )
    assert explained > report.reports[0].metrics["changed"] / 2


@pytest.mark.parametrize("seed", range(4))
def test_a_query_that_passes_by_chance_once_it_is_changed_shows_no_cause(seed):
    sound, rng = shop()["target"], random.Random(seed)

    def varying(query, k, store):
        return sound(query, k, store=store) if rng.random() < 0.5 else []

    report = searchproof.recall_roundtrip(**shop() | {"target": varying}, param_field="store", min_pass_at_3=0.9)
    assert report.verdict == "fail"
    assert {"filtered-out", "query-words"}.isdisjoint(finding.kind for finding in report.findings)
