import hashlib

import pytest

from searchproof import InputError, recall_roundtrip
from searchproof.diagnosis.experiments import DEPTHS
from tests.proofs.recall.planted import (
    answering,
    corpus,
    engine,
    finding,
    kinds,
    made_up_rows,
    queries,
    records,
    rows_of,
)
from tests.support.cli import searchproof

REFRAINS = rows_of("Sing, O heart |1|", "sing o heart |2|", "sing o heart |2|", "another line")


def test_a_row_with_the_same_words_is_right_and_the_ceiling_by_id_is_given():
    report = recall_roundtrip(corpus=corpus(REFRAINS), target=engine(REFRAINS))
    figures = [report.metrics[name] for name in ("pass_at_1", "pass_at_1_by_id", "pass_at_1_by_id_ceiling")]
    assert (figures, report.findings) == ([1, 0.5, 0.75], [])
    assert report.intervals["pass_at_1"].n == 4


def test_match_id_demands_the_row_and_calls_its_twins_indistinguishable():
    report = recall_roundtrip(corpus=corpus(REFRAINS), target=engine(REFRAINS), match="id")
    assert report.metrics["pass_at_1"] == 0.5
    assert (kinds(report), report.findings[0].ids) == (["indistinguishable"], ["r1", "r2"])


def test_a_row_is_never_found_only_if_absent_deeper_than_its_identical_rows():
    rows = rows_of(*["the same refrain"] * 25, *(f"the verse {n}" for n in range(30)))
    search, depths = engine(rows[:20] + rows[21:]), []
    report = recall_roundtrip(corpus=corpus(rows), target=lambda q, k: depths.append(k) or search(q, k), match="id")
    assert finding(report, "never-found").ids == ["r20"]
    assert len(finding(report, "indistinguishable").ids) == 23
    assert [k for k in depths if k not in (10, DEPTHS[0])] == [35]  # identical rows share one deeper query
    assert len(records(report)) == len(rows)


@pytest.mark.parametrize("deeper", ["capped", "refused"])
def test_identical_rows_past_a_targets_page_limit_are_not_called_missing(deeper):
    rows = rows_of(*["the same refrain"] * 25)
    search = engine(rows)

    def target(query, k):
        if k > 20 and deeper == "refused":
            raise ValueError("k is too large")
        return search(query, min(k, 20))

    report = recall_roundtrip(corpus=corpus(rows), target=target, match="id")
    assert "never-found" not in kinds(report)
    assert report.metrics["errors"] == 0


def test_when_part_is_typed_any_row_that_holds_those_words_in_order_is_right():
    rows = rows_of("Bless the Lord, O my soul", "and I will bless the LORD always", "the lord bless thee and keep thee")
    target = answering({"Bless the Lord": ["r2", "r1"], "and I will": ["r1"], "the lord bless": ["r2"]})
    report = recall_roundtrip(corpus=corpus(rows), target=target, max_words=3)
    assert (report.metrics["pass_at_1"], report.metrics["pass_at_3"]) == (pytest.approx(2 / 3), 1)
    assert report.metrics["ambiguous"] == 1


def test_when_all_is_typed_a_longer_row_is_not_right():
    target = answering({"praise him": ["r1"], "praise him all": ["r1"]})
    report = recall_roundtrip(
        corpus=corpus(rows_of("praise him", "praise him all ye stars")), target=target, max_words=3
    )
    assert finding(report, "never-found").ids == ["r0"]


def test_each_character_of_an_unspaced_script_is_a_word():
    rows = rows_of("床前明月光，疑是地上霜。")
    assert queries(recall_roundtrip(corpus=corpus(rows), target=engine(rows), max_words=6)) == ["床前明月光，疑"]


def test_hits_below_k_do_not_count_even_if_the_target_sends_them():
    rows = rows_of("a", "b", "c", "d")
    report = recall_roundtrip(corpus=corpus(rows), target=lambda query, k: ["r0", "r1", "r2", "r3"], k=3)
    assert finding(report, "never-found").ids == ["r3"]


def test_a_small_k_still_measures_the_top_three():
    report = recall_roundtrip(corpus=corpus(rows_of("a", "b")), target=lambda query, k: ["r0", "r1"][:k], k=1)
    assert report.metrics["pass_at_3"] == 1


def test_a_sample_depends_on_the_seed_alone():
    rows = made_up_rows(300)
    path, target = corpus(rows), engine(rows)
    first, again, other = (queries(recall_roundtrip(corpus=path, target=target, sample=20, seed=n)) for n in (1, 1, 2))
    assert len(first) == 20
    assert first == again != other


@pytest.mark.parametrize(("sections", "cases"), [("9-11", 15), ("9", 5), ("1-2,59-99", 20), (7, 5)])
def test_sections_go_by_number(sections, cases):
    rows = made_up_rows(300)
    report = recall_roundtrip(corpus=corpus(rows), target=engine(rows), section_field="ang", sections=sections)
    assert report.metrics["cases"] == cases


@pytest.mark.parametrize(("section", "cited"), [("12", "Chapter 12"), ("XIV", "Chapter XIV"), ("Psalm 23", "Psalm 23")])
def test_a_section_is_cited_by_its_column_unless_it_names_itself(section, cited):
    path = corpus([{"id": "a", "chapter": section, "text": "a line"}])
    report = recall_roundtrip(corpus=path, section_field="chapter", target=lambda query, k: [])
    assert finding(report, "no-results").examples[0].startswith(f"{cited}, id a")


def test_named_sections_go_by_corpus_order_and_may_hold_a_dash():
    names = ["Genesis", "1-Kings", "Ezra", "Amos"]
    rows = [row | {"section": name} for row, name in zip(rows_of("a", "b", "c", "d"), names, strict=True)]
    assert queries(recall_roundtrip(corpus=corpus(rows), target=engine(rows), sections="1-Kings-Amos")) == list("bcd")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sections": "900-999"}, "no row to probe lies in"),
        ({"sections": "3-1"}, "not a range"),
        ({"by": "colour"}, 'no column "colour"'),
    ],
)
def test_a_request_that_leaves_nothing_to_prove_is_an_error(settings, message):
    with pytest.raises(InputError, match=message):
        recall_roundtrip(corpus=corpus(REFRAINS), target=engine(REFRAINS), **settings)


def test_rows_without_words_are_counted_and_not_probed():
    rows = rows_of("a line", "", "* * *")
    report = recall_roundtrip(corpus=corpus(rows), target=engine(rows))
    assert (report.metrics["cases"], report.metrics["wordless_rows"], report.findings) == (1, 2, [])


def test_each_tiers_share_and_time_is_reported():
    def target(query, k):
        return {"tier": "fuzzy" if query == "d" else "exact", "results": [f"r{'abcd'.index(query)}"]}

    tiers = recall_roundtrip(corpus=corpus(rows_of(*"abcd")), target=target).metrics["tiers"]
    assert {name: tier["share"] for name, tier in tiers.items()} == {"exact": 0.75, "fuzzy": 0.25}
    assert tiers["exact"]["mean_ms"] > 0


def test_the_tables_stay_small_however_many_cases_miss():
    rows = rows_of(*(f"line {n}" for n in range(5000)))
    report = recall_roundtrip(corpus=corpus(rows), target=lambda query, k: ["r0"], by="id")
    [misses] = [table for table in report.tables if "came back" in table.columns]
    assert len(misses.rows) + misses.left_out == 4999
    assert max(len(table.rows) for table in report.tables) <= 1500
    assert max(len(series.points) for chart in report.charts for series in chart.series) <= 200


def test_the_command_line_gates_and_records_where_the_result_came_from():
    path = corpus(REFRAINS)
    result = searchproof("recall", "roundtrip", "--corpus", path, "--match", "id", "--min-pass-at-1", 1, "--json", "-")
    assert (result.code, result.summary["verdict"]) == (1, "fail")
    assert result.summary["provenance"]["dataset_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert {"date", "git_commit"} <= result.summary["provenance"].keys()


@pytest.mark.parametrize(
    ("text", "most", "typed"),
    [
        ("voici le guide d'entretien du four", 4, "voici le guide d'entretien"),
        ("firmware for 4.2.17, an upgrade", 3, "firmware for 4.2.17"),
        ("over 1,000 at 10:30 today", 2, "over 1,000"),
        ("learn C++ in a day", 2, "learn C++"),
        ("ask help@example.org", 2, "ask help@example.org"),
        ("one, two, three", 2, "one, two"),
        ("床前明月光", 3, "床前明"),
    ],
)
def test_max_words_never_cuts_inside_a_word(text, most, typed):
    sent = []
    recall_roundtrip(corpus=[{"id": "a", "text": text}], target=lambda q, k: sent.append(q) or ["a"], max_words=most)
    assert sent[0] == typed
