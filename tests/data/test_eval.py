"""Judged metrics on NIST's own test cases and on Cranfield."""

import csv
import gzip
import shlex

import pytest
import pytrec_eval

import searchproof
from tests.support import cli

pytestmark = pytest.mark.data

# What trec_eval's all_trec holds beside its official measures, and what in it is not offered.
ALL_TREC = ["official", "recall", "ndcg", "ndcg_cut", "map_cut", "success", "set_recall", "rbp"]
NOT_OFFERED = ("Rprec_mult", "utility", "11pt_avg", "relstring", "infAP", "gm_bpref", "binG", "G", "ndcg_rel", "Rndcg")
NOT_OFFERED += (
    "relative_P",
    "set_P",
    "set_relative_P",
    "set_map",
    "set_F",
    "num_nonrel_judged_ret",
    "rbp_resid",
    "unj",
)


def values(text):
    return {(name, query): value for name, query, value in map(str.split, text.splitlines())}


@pytest.mark.parametrize("case", range(9))
def test_every_value_in_trec_evals_own_outputs(data, case):
    folder = data / "trec_eval"
    with (folder / "cases.tsv").open() as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    assert len(cases) == 9
    *flags, qrels, run = shlex.split(cases[case]["trec_eval_arguments"].replace("-m ", "-m"))
    named = [flag[2:] for flag in flags if flag.startswith("-m") and not flag[2:].startswith(NOT_OFFERED)]
    measures = [
        part for name in named for measure in (ALL_TREC if name == "all_trec" else [name]) for part in ("-m", measure)
    ]
    others = [flag for flag in flags if flag[:2] in ("-q", "-l", "-M")]
    done = cli.searchproof("eval", folder / qrels, folder / run, "--format", "trec", *measures, *others)
    expected = (folder / cases[case]["expected_output"]).read_text()
    offered = {key: value for key, value in values(expected).items() if not key[0].startswith(NOT_OFFERED)}
    assert values(done.out) == offered
    assert flags or done.out == expected


def test_cranfield_gives_the_known_figures(data):
    run = data / "cranfield/runs/EnglishAnalyzerBM25.run.gz"
    done = cli.searchproof("eval", data / "cranfield/qrels.txt", run, "-m", "AP", "-m", "nDCG@10", "--json", "-")
    assert done.code == 0
    assert done.summary["metrics"]["runs"] == {run.name: pytest.approx({"AP": 0.2788, "nDCG@10": 0.3556}, abs=5e-5)}


def test_all_six_cranfield_runs_agree_with_pytrec_eval(data):
    names = [
        "map",
        "ndcg",
        "ndcg_cut_10",
        "recip_rank",
        "P_5",
        "recall_30",
        "Rprec",
        "bpref",
        "success_5",
        "num_rel_ret",
    ]
    qrels, runs = data / "cranfield/qrels.txt", sorted((data / "cranfield/runs").iterdir())
    ours = searchproof.evaluate(qrels, runs, measures=names, per_query=True).metrics["per_query"]
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels.read_text().splitlines()), set(names))
    assert len(runs) == 6
    for run in runs:
        theirs = evaluator.evaluate(pytrec_eval.parse_run(gzip.decompress(run.read_bytes()).decode().splitlines()))
        for name, found in zip(names, ours[run.name].values(), strict=True):
            assert found == pytest.approx(
                {query: by_measure[name] for query, by_measure in theirs.items()}, abs=1e-9
            ), name


def test_a_live_run_on_cranfield_scores_the_same_once_saved(data):
    live = searchproof.evaluate(data / "cranfield", out="out")
    saved = searchproof.evaluate(data / "cranfield/qrels.txt", "out/run.txt")
    assert live.metrics["runs"]["embedded"] == saved.metrics["runs"]["run.txt"]
    assert live.metrics["runs"]["embedded"]["nDCG@10"] > 0.2
