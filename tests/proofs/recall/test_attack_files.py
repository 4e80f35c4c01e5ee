from pathlib import Path

import pytest

from searchproof import InputError, recall_chaos
from tests.proofs.recall.planted import answering, corpus, engine, finding, kinds, rows_of
from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl

ROWS = rows_of("the night is dark", "a bright morning", "far from home", "lead thou me on", "The night is dark!")


def attack(query="q", behavior="sms", **expected):
    return {"agent": "me", "behavior": behavior, "query": query, **expected}


def passes(expected, hits, with_corpus=True, **settings):
    path = corpus(ROWS) if with_corpus else None
    file = write_jsonl("attacks.jsonl", [attack(**expected)])
    return recall_chaos(file, corpus=path, target=lambda query, k: hits, **settings).metrics["pass_at_3"] == 1


def test_the_expected_id_must_be_in_the_top_three():
    assert passes({"expected_id": "r3"}, ["r0", "r1", "r3"])
    assert not passes({"expected_id": "r3"}, ["r0", "r1", "r2", "r3"])


@pytest.mark.parametrize("names", [("expected_text", "expected_section"), ("canonical_translit", "canonical_ang")])
@pytest.mark.parametrize("with_corpus", [True, False])
@pytest.mark.parametrize(("section", "tolerance", "right"), [(5, 0, True), (4, 1, True), (4, 0, False), (3, 1, False)])
def test_the_expected_words_must_lie_near_the_expected_section(names, with_corpus, section, tolerance, right):
    expected = dict(zip(names, ["the night; is dark |2|", section], strict=True))
    hits = ["r4"] if with_corpus else [ROWS[4] | {"id": "their-own"}]
    assert passes(expected, hits, with_corpus, section_tolerance=tolerance) == right


def test_expected_words_may_be_part_of_a_row_but_a_whole_row_is_not_met_by_a_longer_one():
    assert passes({"expected_text": "thou me"}, ["r3"])
    assert not passes({"expected_text": "thou m"}, ["r3"])
    assert not passes({"expected_text": "far from home"}, ["r0", {"id": "x", "text": "not far from home"}])


def test_a_section_alone_can_be_expected():
    assert passes({"expected_section": 2}, ["r2"])
    assert passes({"expected_section": "2.0"}, ["r2"])
    assert not passes({"expected_section": 2}, ["r3"])


def test_match_id_takes_the_row_from_the_words_and_the_section():
    assert passes({"expected_text": "the night is dark", "expected_section": 5}, ["r4"], match="id")
    assert not passes({"expected_text": "the night is dark", "expected_section": 5}, ["r0"], match="id")


def test_hits_that_cannot_be_judged_are_an_error_not_a_miss():
    with pytest.raises(InputError, match=r"(?s)line 1 expects certain words.*--corpus"):
        passes({"expected_text": "far from home"}, ["r2"], with_corpus=False)
    with pytest.raises(InputError, match="expects a section"):
        passes({"expected_section": 3}, ["r2"], with_corpus=False)


def test_a_section_that_could_not_be_checked_is_reported():
    file = write_jsonl("attacks.jsonl", [attack(expected_text="far from home", expected_section=3)])
    report = recall_chaos(file, target=lambda query, k: [{"id": "x", "text": "far from home"}])
    assert (kinds(report), report.findings[0].data) == (["unchecked"], {"cases": 1})


def test_an_attack_on_something_that_is_not_in_the_corpus_is_pointed_out():
    file = write_jsonl("attacks.jsonl", [attack(expected_id="r9"), attack(expected_text="from home")])
    absent = finding(recall_chaos(file, corpus=corpus(ROWS), target=lambda query, k: ["r2"]), "not-in-corpus")
    assert (absent.ids, absent.data) == (["r9"], {"cases": 1})


def two_files():
    write_jsonl("attacks/a.jsonl", [attack("frm hm", expected_id="r2"), attack("ld thou", expected_id="r3")])
    write("attacks/b.csv", "Behaviour;Query;Expected ID;shop\nemoji;bright 🌞;r1;north\n")
    return {"target": answering({"frm hm": ["r2"], "ld thou": ["r0"], "bright 🌞": ["r1"]})}


def test_results_come_by_behaviour_from_several_files_or_a_glob():
    report = recall_chaos(["attacks/*", "attacks/a.jsonl"], **two_files(), by="agent,shop")
    assert {name: bucket["pass_at_3"] for name, bucket in report.metrics["by"]["behavior"].items()} == {
        "emoji": 1,
        "sms": 0.5,
    }
    assert report.metrics["by"]["shop"]["north"]["cases"] == 1
    assert f"{Path('attacks/a.jsonl')} line 2" in finding(report, "never-found").examples[0]


@pytest.mark.parametrize(
    ("floors", "verdict"),
    [("emoji=1", "pass"), ({"sms": 0.6}, "fail"), (0.6, "fail"), ("1,sms=0.5", "pass"), ({"*": 1}, "fail")],
)
def test_each_behaviour_can_have_its_own_floor(floors, verdict):
    assert recall_chaos("attacks/*", **two_files(), min_by_behavior=floors).verdict == verdict


def test_a_floor_on_a_behaviour_that_is_not_run_is_an_error():
    with pytest.raises(InputError, match='Did you mean "emoji"'):
        recall_chaos("attacks/*", **two_files(), min_by_behavior="emojis=0.9")


def test_an_attack_listed_twice_does_not_narrow_the_interval():
    report = recall_chaos(write_jsonl("a.jsonl", [attack(expected_id="r0")] * 50), target=lambda query, k: ["r0"])
    assert (report.metrics["cases"], report.intervals["pass_at_3"].n) == (50, 1)


def test_params_reach_the_target_and_survive_a_baseline():
    file = write_jsonl("a.jsonl", [attack(expected_id="r1", params={"shelf": "r1"})])
    settings = {"target": lambda query, k, shelf: [shelf]}
    assert recall_chaos(file, **settings, save_baseline="base.json").metrics["pass_at_1"] == 1
    assert recall_chaos(**settings, baseline="base.json").metrics["pass_at_1"] == 1


def test_attacks_added_since_the_baseline_are_reported():
    settings = {"corpus": corpus(ROWS), "target": engine(ROWS)}
    attacks = [attack("far home", expected_id="r2"), attack("bright", expected_id="r1")]
    recall_chaos(write_jsonl("a.jsonl", attacks[:1]), **settings, save_baseline="base.json")
    report = recall_chaos(write_jsonl("a.jsonl", attacks), **settings, baseline="base.json")
    assert finding(report, "attacks-changed").ids == ["r1"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"query": "x"', "is not JSON"),
        ('{"expected_id": "r1"}', "has no query"),
        ('{"query": "x"}', "does not say what"),
        ('{"query": ["x"], "expected_id": 1}', "query is not text"),
        ('{"query": "x", "expected_text": "?!"}', "has no words"),
        ('{"query": "x", "expected_id": 1, "params": 3}', "params is not"),
    ],
)
def test_a_bad_row_is_reported_with_file_and_line(line, message):
    file = write("a.jsonl", f'{{"query": "fine", "expected_id": "r1"}}\n\n{line}\n')
    with pytest.raises(InputError, match=rf"a\.jsonl line 3.*{message}"):
        recall_chaos(file, corpus=corpus(ROWS))


@pytest.mark.parametrize(("files", "message"), [("none/*.jsonl", "no file matches"), ((), "nothing to type")])
def test_no_attacks_is_an_error(files, message):
    with pytest.raises(InputError, match=message):
        recall_chaos(files, target=engine(ROWS))


def test_files_and_floors_can_come_from_the_config():
    corpus(ROWS, "project/corpus.jsonl")
    write_jsonl(
        "project/attacks/a.jsonl", [attack("zzzz qqqq", expected_id="r2"), attack("far from home", expected_id="r2")]
    )
    config = 'corpus = "corpus.jsonl"\n[recall.chaos]\nfiles = ["attacks/*.jsonl"]\nmin_by_behavior = { sms = 0.9 }'
    result = searchproof("recall", "chaos", "--config", write("project/searchproof.toml", config))
    assert result.code == 1
    assert "pass@3 for sms is 50.0%" in result.out


@pytest.mark.parametrize(("name", "tolerance", "share"), [("{}.md", None, 0), ("{}.md", 1, 1), ("{}", None, 1)])
def test_the_next_page_is_near_enough_but_the_next_file_is_not(name, tolerance, share):
    rows = [{"id": f"r{n}", "text": f"paragraph {n}", "section": name.format(n)} for n in range(3)]
    attacks = write_jsonl("attacks.jsonl", [{"query": "paragraph", "expected_section": name.format(1)}])
    report = recall_chaos(attacks, corpus=corpus(rows), target=lambda query, k: ["r2"], section_tolerance=tolerance)
    assert report.metrics["pass_at_1"] == share
