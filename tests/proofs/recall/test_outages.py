"""Wrong mappings, outages and interruptions are never reported as lost rows, nor as a pass."""

from pathlib import Path

import pytest

from searchproof import InputError, recall_casual, recall_roundtrip
from searchproof.core.report import Interrupted
from tests.proofs.recall.planted import corpus, engine, finding, ids, kinds, made_up_rows, records, rows_of
from tests.support.cli import searchproof
from tests.support.files import write
from tests.support.web import refusing_url, web_server

ROWS = made_up_rows(200)
SOUND = engine(ROWS)
RENAMED = [row | {"id": f"doc-{row['id']}"} for row in ROWS]


class Target:
    """A sound engine, until `trouble(number of calls)` gives something to raise."""

    def __init__(self, trouble=lambda calls: None):
        self.trouble, self.asked = trouble, []

    def __call__(self, query, k):
        self.asked.append(query)
        if error := self.trouble(len(self.asked)):
            raise error
        return SOUND(query, k)


def roundtrip(target, **settings):
    return recall_roundtrip(corpus=corpus(ROWS), target=target, **settings)


def test_a_wrong_mapping_stops_the_run_early_with_the_next_step():
    search, asked = engine(RENAMED), []
    with pytest.raises(InputError, match=r'(?s)"doc-r0".*"r0".*--id-field'):
        roundtrip(lambda query, k: asked.append(query) or search(query, k))
    assert len(asked) <= 20


def test_hits_with_other_ids_are_matched_by_their_text():
    report = roundtrip(engine(RENAMED, carry=["text"]))
    assert (report.metrics["pass_at_1"], report.metrics["pass_at_1_by_id"], report.findings) == (1, None, [])
    with pytest.raises(InputError, match="no hit of"):
        roundtrip(engine(RENAMED, carry=["text"]), match="id")


def test_a_target_that_lacks_the_start_of_the_corpus_and_holds_other_rows_is_not_a_wrong_mapping():
    report = roundtrip(engine(RENAMED[:100] + ROWS[100:], every_word=True))
    assert finding(report, "never-found").ids == ids(ROWS[:100])


def test_a_target_with_no_hits_at_all_fails_even_with_no_gate():
    report = roundtrip(lambda query, k: [], save_baseline="base.json")
    assert (report.verdict, report.findings[0].kind) == ("fail", "no-results")
    assert not Path("base.json").exists()


def test_an_engine_that_only_finds_exact_text_is_measured_not_called_empty():
    rows = rows_of("thou hast made thy house", "unto thee will I cry")
    report = recall_casual(corpus=corpus(rows), target=engine(rows, every_word=True), typos=2)
    assert (report.verdict, report.ungated, report.metrics["pass_at_3"]) == ("pass", True, 0)


def test_a_refused_connection_is_inconclusive():
    with refusing_url() as url:
        report = roundtrip(url, min_pass_at_1=0.9)
    assert (report.verdict, kinds(report), report.metrics["errors"]) == ("inconclusive", ["error"], 200)


@pytest.mark.parametrize(("floor", "verdict"), [(0.9, "pass"), (0.95, "inconclusive"), (None, "inconclusive")])
def test_errors_stay_in_the_denominator_and_apart_from_misses(floor, verdict):
    report = roundtrip(Target(lambda calls: calls % 10 == 0 and ValueError("no")), min_pass_at_1=floor)
    assert (report.verdict, report.metrics["pass_at_1"], kinds(report)) == (verdict, 0.9, ["error"])


def test_a_partial_answer_is_an_error_and_not_a_miss():
    with web_server(lambda seen: {"partial": True, "results": SOUND(seen.query["q"], 10)[1:]}) as url:
        report = roundtrip(url, min_pass_at_1=0.9)
    assert (report.verdict, kinds(report)) == ("inconclusive", ["error"])


def test_over_http_the_result_is_the_same_and_connections_are_kept():
    faulty, connections = engine(ROWS[5:]), []

    def reply(seen):
        connections.append(seen.connection)
        return {"results": faulty(seen.query["q"], int(seen.query["k"]))}

    with web_server(reply) as url:
        report = roundtrip(url + "/search?q={query}&k={k}")
    assert report.findings == roundtrip(faulty).findings
    assert len(set(connections)) < 50


def test_an_interrupted_run_keeps_its_records_and_resume_finishes_it():
    with pytest.raises(Interrupted) as stopped:
        roundtrip(Target(lambda calls: calls == 81 and KeyboardInterrupt()), min_pass_at_1=0.1, save_baseline="b.json")
    assert (stopped.value.report.verdict, stopped.value.report.metrics["errors"]) == ("inconclusive", 120)
    assert not Path("b.json").exists()
    target = Target()
    report = roundtrip(target, resume=True)
    assert (len(target.asked), report.metrics["pass_at_1"]) == (120, 1)
    assert [record["n"] for record in records(report)] == list(range(200))


def test_a_killed_run_is_resumed_from_what_reached_the_disk():
    write(
        "app.py",
        """
        import os, time
        def search(query, k):
            time.sleep(0.3 if query == "line 50" else 0)  # records are flushed a few times a second
            if query == "line 55" and os.environ.get("DIE"):
                os._exit(9)
            return ["r" + query.split()[1]]
        """,
    )
    path = corpus(rows_of(*(f"line {n}" for n in range(100))))
    command = ["recall", "roundtrip", "--corpus", path, "--target", "python:app:search", "--resume"]
    assert searchproof(*command, env={"DIE": "1"}).code == 9
    result = searchproof(*command)
    assert (result.code, "100% first" in result.out, "Kept from the earlier run" in result.out) == (0, True, True)


def test_resume_asks_again_only_what_erred():
    roundtrip(Target(lambda calls: calls > 150 and ValueError("down")))
    target = Target()
    assert roundtrip(target, resume=True).verdict == "pass"
    assert len(target.asked) == 50


def test_resume_refuses_the_records_of_other_cases():
    roundtrip(Target(), sample=50)
    with pytest.raises(InputError, match="cannot be resumed"):
        roundtrip(Target(), sample=50, seed=1, resume=True)


def test_without_resume_everything_is_asked_afresh():
    roundtrip(Target())
    roundtrip(target := Target())
    assert len(target.asked) == 200
