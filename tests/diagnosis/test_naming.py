"""A run names rows by their titles."""

from pathlib import Path

import pytest

import searchproof
from searchproof.core.report import TITLED_IDS, Finding, Report, Verdict
from searchproof.diagnosis.cases import Evidence
from searchproof.diagnosis.naming import RowNames
from searchproof.render.stored import read_report
from searchproof.tools.demo import shop
from searchproof.tools.demo.command import _write_shop

TITLES = {"5": "Mug", "7": "Jug", "1042": 'Tray, 12"'}


def proof(name, *findings, title_of=lambda row: TITLES.get(row, "")):
    evidence = title_of and Evidence(lambda _: None, title_of=title_of)
    return Report(proof=name, target="", verdict=Verdict.FAIL, headline="", findings=list(findings), evidence=evidence)


def test_a_failed_run_says_which_products_broke_for_what_share_and_keeps_their_titles():
    report = searchproof.run(config=_write_shop(Path("shop")), target="released", out="out")
    titles = {row.id: row.title for row in shop.catalogue()}
    leak, lost = report.findings
    assert (leak.kind, lost.kind) == ("in-stock", "not-indexed")
    assert f"{leak.data['traffic']:.1%}" in report.headline and titles[leak.ids[0]] in report.headline
    assert titles[lost.ids[0]] in lost.message and lost.message.startswith("Rows that have category = mice are missing")
    stored = read_report(Path("out/report.json"))
    for finding in (*stored.findings, *(one for part in stored.reports for one in part.findings)):
        assert finding.titles == {row: titles[row] for row in finding.ids}
    assert "titles" not in report.summary()["findings"][0]
    rules = stored.reports[-1]
    assert len(rules.comparisons) + rules.comparisons_left_out == leak.data["cases"]


@pytest.mark.parametrize(
    ("hits", "sentence"),
    [
        (["5"], 'It is "Mug" (5).'),
        (["5", "7"], 'They are "Mug" (5) and "Jug" (7).'),
        ([*TITLES], 'They include "Mug" (5) and "Jug" (7).'),
        (["a", "b", "c"], "They are a, b and c."),
        ([*"abcdef"], "They include a, b, c, d and e."),
    ],
)
def test_a_sentence_names_rows_by_their_titles_or_else_by_more_of_their_ids(hits, sentence):
    assert RowNames([proof("rules")]).titles.naming(hits) == sentence


def test_no_word_of_a_message_is_taken_for_an_id():
    said = Finding("kind", "5 rows are lost: 5, 7, 1042.", [*TITLES], ['"1042" ends after 5 hits'])
    [finding] = RowNames([proof("rules")]).put_into([said])
    assert (finding.message, finding.examples, finding.titles) == (said.message, said.examples, TITLES)


def test_the_id_of_a_query_does_not_get_the_title_of_a_row():
    loss = Finding("significant-loss", "It is worse.", ["5"], data={"proofs": ["eval"]})
    judged = proof("eval", loss, title_of=None)
    names = RowNames([proof("rules"), judged])
    assert names.put_into([loss]) == [loss] and names.added_to(judged) == judged


def test_the_titles_that_a_report_carries_are_bounded():
    many = Finding("kind", "", [f"row-{n}" for n in range(5_000)])
    report = proof("rules", many, title_of=lambda row: "word " * 1_000)
    [finding] = RowNames([report]).added_to(report).findings
    assert len(finding.titles) == TITLED_IDS and max(map(len, finding.titles.values())) <= 120
