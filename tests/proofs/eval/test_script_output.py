import csv
import io
from pathlib import Path

import pytest

import searchproof
from tests.support import cli
from tests.support.files import write


@pytest.fixture(autouse=True)
def files():
    write("qrels.txt", "1 0 a 2\n1 0 b 1\n2 0 c 1\n")
    write("bm25.run", "1 Q0 b 1 2.0 mine\n1 Q0 a 2 1.0 mine\n")


def test_the_trec_layout_is_three_columns_and_traps_go_to_stderr():
    done = cli.searchproof(
        "eval", "qrels.txt", "bm25.run", "--format", "trec", "-q", "-l", 2, "-m", "map", "-m", "num_ret"
    )
    rows = [("map", 1, "0.5000"), ("num_ret", 1, 2), ("map", 2, "0.0000"), ("num_ret", 2, 0)]
    rows += [("map", "all", "0.2500"), ("num_ret", "all", 2)]
    assert done.out == "".join(f"{name:<22}\t{query}\t{value}\n" for name, query, value in rows)
    assert "missing-query" in done.err


def test_the_trec_layout_defaults_to_trec_evals_own_measures():
    lines = searchproof.evaluate("qrels.txt", "bm25.run", format="trec").plain.splitlines()
    assert [line.split() for line in lines[:2]] == [["runid", "all", "mine"], ["num_q", "all", "2"]]
    assert len(lines) == 30


def test_a_config_sets_the_files_and_a_failed_floor_exits_1():
    write(
        "searchproof.toml", '[eval]\nqrels = "qrels.txt"\nruns = ["bm25.run"]\nmin = { "P@1" = 0.6 }\nmeasures = ["RR"]'
    )
    done = cli.searchproof("eval", "--json", "-")
    assert (done.code, done.summary["metrics"]["runs"]) == (1, {"bm25.run": {"RR": 0.5, "P@1": 0.5}})
    assert done.summary["intervals"]["bm25.run RR"]["n"] == 2


def test_csv_has_a_row_for_each_run_or_each_query():
    assert searchproof.evaluate("qrels.txt", "bm25.run", m="RR", format="csv").plain == "run,RR\nbm25.run,0.5\n"
    report = searchproof.evaluate("qrels.txt", "bm25.run", m="RR", format="csv", per_query=True, out="out")
    assert report.plain == Path("out/per-query.csv").read_text() == "run,query,RR\nbm25.run,1,1.0\nbm25.run,2,0.0\n"


def test_formulas_stay_text_in_csv():
    queries = ["=1+1", "@SUM(A1)", 'a,"b"\r=2', "x;=3"]
    qrels, run = {query: {"a": 1} for query in queries}, {query: ["a"] for query in queries}
    text = searchproof.evaluate(qrels, {"+run": run}, m="RBP(p=0.5,rel=1)", format="csv", per_query=True).plain
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["run", "query", "RBP(p=0.5,rel=1)"]
    assert [row[:2] for row in rows] == [["'+run", query] for query in ("'=1+1", "'@SUM(A1)", r'a,"b"\r=2', "x;=3")]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [((), "no judgments"), (("qrels.txt",), "no run to score"), (("bm25.run", "qrels.txt"), "come before runs")],
)
def test_missing_or_swapped_files_get_the_next_step(arguments, said):
    with pytest.raises(searchproof.InputError, match=said):
        searchproof.evaluate(*arguments)
