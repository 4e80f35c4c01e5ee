"""Random judgments and runs, with many ties, against pytrec_eval."""

import random
from pathlib import Path

import pytest
import pytrec_eval

import searchproof
from searchproof.proofs.eval.measures import ordering

LEVELS = [step / 10 for step in range(11)]
NAMES = {"map": "AP", "recip_rank": "RR", "Rprec": "Rprec", "bpref": "Bpref", "set_recall": "R", "ndcg": "nDCG"}
NAMES |= {"num_rel": "NumRel", "num_ret": "NumRet", "num_rel_ret": "NumRelRet"}
for theirs, ours in {"P": "P", "recall": "R", "ndcg_cut": "nDCG", "map_cut": "AP", "success": "Success"}.items():
    NAMES |= {f"{theirs}_{k}": f"{ours}@{k}" for k in (1, 3, 10, 50)}
NAMES |= {f"iprec_at_recall_{level:.2f}": f"IPrec(trec_eval=9)@{level}" for level in LEVELS}


def random_inputs(rng):
    docs = [
        *map(str, range(30)),
        "007",
        "1e5",
        "NA",
        "é",
        "Z",
        "z",
        "文",
        "a-long-document-id-1",
        "a-long-document-id-2",
    ]
    qrels, run = {}, {}
    for query in map(str, range(25)):
        judged = rng.sample(docs, rng.randint(1, 25))
        # pytrec_eval crashes on a query whose grades are all negative.
        qrels[query] = {doc: rng.choice([-1, 0, 0, 1, 1, 2, 3]) for doc in judged} | {judged[0]: rng.randint(0, 2)}
        spread = rng.choice([0, 3, 1000])
        run[query] = {doc: rng.randint(-spread, spread) / 4 for doc in rng.sample(docs, rng.randint(1, len(docs)))}
    return qrels, run | {"unjudged": {"1": 1.0}}


@pytest.mark.parametrize("seed", range(24))
def test_every_value_agrees_with_pytrec_eval(seed, monkeypatch):
    rng, rel = random.Random(seed), 1 + seed % 2
    monkeypatch.setattr(ordering, "_BATCH", rng.choice([40, 10_000]))
    qrels, run = random_inputs(rng)
    lines = [(query, doc, score) for query, docs in run.items() for doc, score in docs.items()]
    if seed % 3 == 1:
        rng.shuffle(lines)
    if seed % 3 == 2:
        lines.sort(key=lambda line: (line[0], -line[2]))
    Path("run").write_text("".join(f"{q} Q0 {doc} 0 {score} x\n" for q, doc, score in lines), encoding="utf-8")
    report = searchproof.evaluate(qrels, "run", measures=list(NAMES.values()), rel=rel, per_query=True)
    requested = {name for name in NAMES if "iprec" not in name} | {"iprec_at_recall"}
    expected = pytrec_eval.RelevanceEvaluator(qrels, requested, relevance_level=rel).evaluate(run)
    for name, values in zip(NAMES, report.metrics["per_query"]["run"].values(), strict=True):
        assert values == pytest.approx({query: expected[query][name] for query in qrels}, abs=1e-9), name
